//! Reads TableGen (`.td`) files into records, with the results of LLVM 22's `llvm-tblgen`.
//!
//! ```
//! use exegete_tablegen::{Bit, Options, load_text};
//!
//! let source = r#"
//!     class Inst<bits<4> opcode, string mnemonic> {
//!       bits<4> rd;
//!       bits<8> Encoding = { opcode, rd };
//!       string Assembly = mnemonic # " $rd";
//!     }
//!     def INC : Inst<3, "inc">;
//! "#;
//! let records = load_text("toy.td", source, &Options::default())?;
//! for inst in records.derived_from("Inst") {
//!     assert_eq!(inst.string("Assembly")?, "inc $rd");
//!     assert_eq!(inst.bits("Encoding")?.get(2), Some(Bit::Field { name: "rd", index: 2 }));
//!     assert_eq!(inst.location().line(), 7);
//! }
//! # Ok::<(), exegete_tablegen::Diagnostic>(())
//! ```
//!
//! `lex` turns files into tokens. `syntax` parses each statement and has `eval` carry it out. Both
//! write to the tables of `store`, which `view` and `dump` then read.
#![warn(missing_docs)]

mod diagnostic;
mod dump;
mod eval;
mod lex;
pub mod limits;
mod location;
mod regex;
mod store;
mod syntax;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use diagnostic::{Diagnostic, Label, Severity};
pub use dump::{write_detailed_records, write_json, write_records};
pub use location::{Location, SourceFile};
pub use view::{
    Bit, Bits, Class, Dag, DagArg, Field, FromValue, List, Record, Records, Unresolved, Value,
};

/// The result of loading or reading records.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Where [`load`] looks for files, and which macros are set.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Directories searched for included files, in order, after the working directory.
    pub include_dirs: Vec<PathBuf>,
    /// Macros that `#ifdef` finds defined.
    pub defines: Vec<String>,
    /// Text that stands in for files, keyed by [`SourceFile::path`]. The files need not exist.
    pub overlay: BTreeMap<PathBuf, String>,
}

/// Room for the deepest evaluation that [`limits`] allows. Only the part that is used takes memory.
const STACK_BYTES: usize = 128 << 20;

/// Reads the file at `path`, and all that it includes.
///
/// The error is the first one. [`Diagnostic::later`] has the others.
pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Records> {
    let path = path.as_ref();
    let (sender, batches) = std::sync::mpsc::sync_channel(lex::BATCHES_AHEAD);
    let read = move || {
        let mut eval = eval::Evaluator::new();
        // The store holds whatever error stopped the parser.
        let _ = syntax::parse(&mut eval, batches);
        eval.store.finish().map(|store| Records { store })
    };
    std::thread::scope(|scope| {
        let reader = std::thread::Builder::new()
            .name("tablegen".into())
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, read);
        let reader = reader.map_err(|cause| {
            Diagnostic::error(format!("cannot start reading {}: {cause}", path.display())).help(
                format!(
                    "it takes a thread, and {} MiB of address space for its stack",
                    STACK_BYTES >> 20
                ),
            )
        })?;
        lex::run(path, options, sender);
        reader
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Reads `text` as if it were the file at `path`.
pub fn load_text(path: impl AsRef<Path>, text: &str, options: &Options) -> Result<Records> {
    let mut options = options.clone();
    options
        .overlay
        .insert(path.as_ref().to_owned(), text.to_owned());
    load(path, &options)
}
