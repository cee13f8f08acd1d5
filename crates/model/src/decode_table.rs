//! The decision table of a bit-field decoder.
