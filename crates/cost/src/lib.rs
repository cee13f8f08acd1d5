//! What an instruction costs, from LLVM's model or from measurements.
