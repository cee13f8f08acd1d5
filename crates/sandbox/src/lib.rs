//! Times machine code in an isolated process.
