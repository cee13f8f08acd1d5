//! What an instruction costs under LLVM's scheduling model of a CPU.
//!
//! [`Scheduler::resolve`] takes a concrete instruction to its [`Resolved`] class, choosing among
//! variants. A class has a [`Cost`], which a [`Machine`] turns into throughput and pressure.

mod conventions;
mod instance;
mod machine;
pub mod pressure;
mod resolve;

pub use instance::{Argument, Instance};
pub use machine::{Cost, Hold, Machine, Resource};
pub use resolve::{Resolved, Scheduler, Unresolved};
