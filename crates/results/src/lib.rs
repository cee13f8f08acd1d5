//! Instruction measurements and their files.
