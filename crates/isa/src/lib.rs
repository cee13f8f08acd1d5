//! Decodes, encodes and prints machine instructions.
