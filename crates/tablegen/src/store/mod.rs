//! The tables that hold every name, type, value and record. Everything is an index into one of them.

mod anonymous;
mod bits;
mod failure;
mod layout;
mod nodes;
mod op;
mod pages;
mod places;
mod records;
mod recovery;
mod strings;
mod table;
mod text;
mod types;
mod value;

use rustc_hash::FxHashMap;

pub use bits::Run;
pub use failure::{Res, Stop};
pub use layout::{Declaration, Layout};
pub use nodes::{Node, Stamp};
pub use op::Op;
pub use places::{Origin, OriginId, PlaceId, Span};
pub use records::{
    Check, Class, ClassId, Def, DefId, Draft, Head, Name, Parameter, ParentsId, TemplateId,
    compare_names,
};
pub use recovery::Loss;
pub use strings::{Strings, Sym};
pub use types::Ty;
pub use value::{Needs, Summary, Val};

use self::pages::Arena;
use crate::Diagnostic;

#[derive(Default)]
pub struct Store {
    pub strings: strings::Strings,
    pub nodes: nodes::Nodes,
    types: types::Types,
    pub layouts: layout::Layouts,
    pub places: places::Places,

    pub classes: Vec<Class>,
    pub class_ids: FxHashMap<Sym, ClassId>,
    pub templates: Vec<Vec<Parameter>>,
    parents: Vec<records::Parents>,
    parent_steps: FxHashMap<(ParentsId, ClassId), ParentsId>,
    pub defs: Arena<Def>,
    /// The values of all defs.
    pub values: Arena<Val>,
    pub anonymous: anonymous::Anonymous,
    serials: u32,
    /// Top-level `defvar`s and `defset`s.
    pub globals: FxHashMap<Sym, Val>,

    /// Operands of the nodes that are being built.
    pub stack: Vec<Val>,
    /// Warnings, the output of `dump`, and the errors that reading went on after.
    pub warnings: Vec<Diagnostic>,
    pub unused_arguments: Vec<Diagnostic>,
    budget: failure::Budget,
    /// The error under way. There is none if it only follows from an earlier one.
    failure: Option<Diagnostic>,
    recovery: recovery::Recovery,
}

impl Store {
    pub fn new() -> Self {
        Self {
            templates: vec![Vec::new()],
            parents: vec![records::Parents {
                direct: Vec::new(),
                ty: Ty::RECORD,
                defs: Vec::new(),
            }],
            ..Self::default()
        }
    }

    fn bytes(&self) -> usize {
        let records = size_of_val(&self.defs[..])
            + size_of_val(&self.values[..])
            + size_of_val(&self.stack[..]);
        records
            + self.anonymous.bytes()
            + self.strings.bytes()
            + self.nodes.bytes()
            + self.layouts.bytes()
            + self.places.bytes()
    }
}
