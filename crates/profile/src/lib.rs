//! Attaches perf samples to the functions, blocks and edges of a binary.
