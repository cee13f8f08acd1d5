//! Tests that run no snippet, and so hold for CPUs that are not the host.

mod dataflow;
mod hidden;
mod machine;
mod neoverse;
mod planning;
mod simulated;
