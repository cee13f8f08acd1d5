//! Plans, times and reduces instruction measurements.
//!
//! ```text
//! opcode ─► Planner ─► snippets ─► programs ─► Lab ─► cycles ─► Row
//!                                               │
//!                                           Executor
//! ```
//!
//! A [`Planner`] needs no host. A [`Session`] adds executors, and measures:
//!
//! ```no_run
//! # use exegete_measure::{Error, Planner, Request, Session};
//! # fn run(planner: &Planner, executor: Box<dyn exegete_sandbox::Executor + Send>) -> Result<(), Error> {
//! let opcodes: Vec<_> = planner.isa().opcode_named("IMUL64rr").into_iter().collect();
//! let mut session = Session::new(planner, vec![executor])?;
//! for row in session.measure(&opcodes, &Request::default())?.into_iter().flatten() {
//!     println!("{}: {:?}", row.opcode, row.latency());
//! }
//! # Ok(())
//! # }
//! ```

pub mod block;
pub mod counters;
mod figures;
pub mod host;
pub mod lab;
pub mod plan;
mod ports;
mod reduce;
pub mod repeat;
mod risc;
mod session;
mod x86;

use exegete_isa::{Arch, EncodeError, Syntax};

pub use crate::plan::Planner;
pub use crate::reduce::{named_operands, unmeasured};
pub use crate::session::{Session, Watcher};

/// Which figures to measure, and how to print code.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub latency: bool,
    pub throughput: bool,
    pub uops: bool,
    pub ports: bool,
    pub syntax: Syntax,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            latency: true,
            throughput: true,
            uops: false,
            ports: false,
            syntax: Syntax::default(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("exegete builds snippets for x86_64, aarch64 and riscv64, not for {0}")]
    Unplanned(Arch),
    #[error("cannot build snippets for {0} with these features")]
    Architecture(Arch),
    #[error("cannot encode {opcode}: {cause}")]
    Encoding {
        opcode: &'static str,
        cause: EncodeError,
    },
    #[error("cannot start a thread for another core")]
    Thread(#[source] std::io::Error),
    #[error(transparent)]
    Sandbox(#[from] exegete_sandbox::Error),
}
