//! Evaluates expressions and builds records.
//!
//! TableGen evaluates in stages: template arguments when a class or multiclass is instantiated, loop
//! variables when a loop is unrolled, and fields last. Each `Class<...>` becomes a def at the first
//! stage that knows its arguments, even if its value is dropped later, so the stages show in the
//! records and are kept as LLVM has them. A stage is cheap because it visits only the nodes that
//! wait for what it binds, and each of those once for all the records that share it.

mod convert;
mod dags;
mod draft;
mod expand;
mod finish;
mod fold;
mod lists;
mod patterns;
mod resolve;
mod strings;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use draft::Let;
pub use expand::{Entry, Loop, Target};

use crate::regex::Regex;
use crate::store::{DefId, Layout, Needs, Span, Stamp, Store, Summary, Sym, TemplateId, Ty, Val};

/// The value of a template argument.
#[derive(Clone, Copy)]
struct Binding {
    value: Val,
    /// A default is in terms of the other arguments, and is evaluated only if it is used.
    is_default: bool,
}

/// The variables that a stage binds.
#[derive(Clone, Copy)]
enum Bound {
    /// The arguments of `template`, from `first` in the bindings, and all loop variables.
    Arguments {
        template: TemplateId,
        first: usize,
    },
    /// The variables of one iterator.
    Items([Val; 2]),
    /// The fields of `def`. Those that were evaluated are on the stack, from `cache`.
    Fields {
        def: DefId,
        cache: usize,
        provisional_name: Val,
    },
    Nothing,
}

/// When an operator is folded, which matters to those that look defs up.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub in_record: bool,
    /// No later stage follows, so a def that is missing now is missing for good.
    pub is_final: bool,
    /// The def that is being finished, which may refer to itself by name.
    this: Option<DefId>,
}

impl Moment {
    pub fn parsing(in_record: bool) -> Self {
        Self {
            in_record,
            ..Self::default()
        }
    }
}

/// One stage of evaluation.
#[derive(Clone, Copy)]
struct Stage {
    bound: Bound,
    /// What the nodes that it changes wait for.
    provides: Needs,
    summary: Summary,
    stamp: Stamp,
    moment: Moment,
    /// Whether a bit that refers to an unset bit stays a reference, as `Inst{3} = rd{3}` must.
    keeps_references: bool,
}

/// A `defset` that is collecting defs.
pub struct Collector {
    pub span: Span,
    pub element: Ty,
    pub defs: Vec<Val>,
}

pub struct Evaluator {
    pub store: Store,
    pub collectors: Vec<Collector>,
    bindings: Vec<Binding>,
    loop_values: Vec<(Sym, Val)>,
    /// By a record's layout and that of a class which it inherits.
    merges: FxHashMap<[Layout; 2], draft::Merge>,
    patterns: FxHashMap<Sym, Rc<Regex>>,
    stamps: u32,
    depth: usize,
    /// Whether the expression being evaluated is in a branch that may not be taken.
    speculating: bool,
    /// Whether a def was looked up in vain, so that remembered results may change when one is added.
    missed_def: bool,
}

/// The stamps of one stage: its own, and those of iterator bodies and call arguments within it.
const STAMPS_PER_STAGE: u32 = 3;

impl Evaluator {
    pub fn new() -> Self {
        Self {
            store: Store::new(),
            collectors: Vec::new(),
            bindings: Vec::new(),
            loop_values: Vec::new(),
            merges: FxHashMap::default(),
            patterns: FxHashMap::default(),
            stamps: 0,
            depth: 0,
            speculating: false,
            missed_def: false,
        }
    }

    /// Forgets the evaluations that an error cut short. None is under way between statements.
    pub fn abandon_statement(&mut self) {
        self.store.stack.clear();
        self.bindings.clear();
        self.loop_values.clear();
        (self.depth, self.speculating) = (0, false);
    }

    fn next_stamp(&mut self) -> Stamp {
        // Reusing a stamp would recall stale results, so input that needs them all is refused.
        if self.stamps > u32::MAX - 3 * STAMPS_PER_STAGE {
            self.store.exhaust();
        } else {
            self.stamps += STAMPS_PER_STAGE;
        }
        Stamp(self.stamps)
    }

    fn stage(&mut self, bound: Bound, provides: Needs, moment: Moment) -> Stage {
        let summary = provides.summary();
        Stage {
            bound,
            provides: provides | Needs::ANY,
            summary,
            stamp: self.next_stamp(),
            moment,
            keeps_references: false,
        }
    }
}
