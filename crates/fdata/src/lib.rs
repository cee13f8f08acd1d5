//! Reads, writes and merges BOLT profiles.
