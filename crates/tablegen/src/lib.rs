//! Reads TableGen files into records.
