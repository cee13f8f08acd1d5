//! BOLT's profile formats: fdata, YAML and pre-aggregated text.
//!
//! A [`Sum`] reads any number of fdata files and yields one [`Profile`], which is canonical:
//! equal counts give equal bytes, in whatever order or grouping they were added.
//!
//! ```
//! let mut sum = exegete_fdata::Sum::default();
//! sum.read(&b"1 main 4 1 f 0 0 2\n"[..])?;
//! sum.read(&b"1 main 4 1 f 0 1 3\n"[..])?;
//! let mut text = Vec::new();
//! sum.finish().write(&mut text)?;
//! assert_eq!(text, b"1 main 4 1 f 0 1 5\n");
//! # Ok::<(), exegete_fdata::Error>(())
//! ```

mod digits;
mod entry;
mod error;
mod format;
mod lines;
pub mod preaggregated;
mod profile;
mod sum;
mod write;
pub mod yaml;

pub use error::Error;
pub use format::Format;
pub use profile::{
    Access, Branch, Builder, Counts, Header, Kind, Location, Name, Profile, Sample, coalesce,
    lto_prefix,
};
pub use sum::Sum;
