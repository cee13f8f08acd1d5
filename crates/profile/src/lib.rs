//! Turns perf recordings and stored profiles into counts on a binary's functions, blocks and edges.
//!
//! ```no_run
//! use exegete_profile::{Binary, Input, Options, attach, load};
//!
//! let file = std::fs::read("server")?;
//! let binary = Binary::parse(&file)?;
//! let inputs = vec![Input::Path("perf.data".into())];
//! // Samples by address, then by name: this is fdata.
//! let loaded = load(&binary, "server".as_ref(), inputs, &Options::default())?;
//! // Only the functions that have counts are decoded.
//! let attached = attach(&binary, &loaded.profile);
//! for hot in attached.hot_loops().iter().take(20) {
//!     println!("{:#x} {}", hot.blocks[0].address, hot.weight);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attach;
mod binary;
mod convert;
mod cursor;
mod error;
mod graph;
mod hits;
mod load;
mod options;
pub mod perf;
mod recording;
mod yaml;

pub use attach::{
    Access, Attached, BlockCounts, Call, Density, Fit, FunctionCounts, HotBlock, HotLoop, attach,
};
pub use binary::{Architecture, Binary, Function, FunctionId};
pub use error::{BinaryError, Error, InputError, PerfError, Warning};
pub use graph::{Block, Graph, Graphs, Instruction, Role};
pub use hits::{Unused, Usage};
pub use load::{Input, Loaded, Opened, load};
pub use options::Options;
pub use yaml::to_yaml;
