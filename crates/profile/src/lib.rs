//! Turns perf recordings and stored profiles into counts on a binary's functions, blocks and edges.
//!
//! ```no_run
//! use exegete_profile::{Binary, Input, Options, load};
//!
//! let file = std::fs::read("server")?;
//! let binary = Binary::parse(&file)?;
//! let inputs = vec![Input::Path("perf.data".into())];
//! // Samples by address, then by name: this is fdata.
//! let mut loaded = load(&binary, "server".as_ref(), inputs, &Options::default())?;
//! loaded.profile().write(std::io::stdout())?;
//! // Only the functions that have counts are decoded.
//! for hot in loaded.attach().hot_loops().iter().take(20) {
//!     println!("{:#x} {}", hot.blocks[0].address, hot.weight);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aggregated;
mod attach;
mod binary;
mod convert;
mod cursor;
mod error;
mod graph;
mod hits;
mod input;
mod load;
mod options;
pub mod perf;
mod recording;
mod sorted;
mod usage;
mod watched;
mod yaml;

pub use attach::{
    Access, Attached, BlockCounts, Call, Density, Fit, FunctionCounts, HotBlock, HotLoop,
};
pub use binary::{Binary, Function, FunctionId};
pub use error::{BinaryError, Error, InputError, PerfError, Warning};
pub use graph::{Block, Graph, Instruction, Role};
pub use input::{Input, Opened};
pub use load::{Loaded, load};
pub use options::Options;
pub use usage::{Unused, Usage};
pub use watched::WatchedFile;
