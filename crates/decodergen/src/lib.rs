//! Turns instruction encodings into decoders.
