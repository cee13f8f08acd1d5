//! Scheduling packs.
