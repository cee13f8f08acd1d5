//! A target's scheduling models, read in place from its scheduling pack.
//!
//! The pack keeps the shape of the `.td` files (writes, sequences, variants) and not their
//! expansion, so every figure can be traced to the statement that set it. Opcodes are numbered
//! as in the target's instruction pack.

mod pool;
mod predicate;

pub use pool::{List, Pool};
use pool::{node, tag};
pub use predicate::{Predicate, PredicateWords, Test};

node! {
    /// All the scheduling models of one target.
    Schedule, ScheduleWords {
        /// In the order of their names.
        cpus: List<'a, Cpu<'a>>,
        /// For each opcode, its index in [`Model::classes`].
        opcode_groups: List<'a, u32>,
    }
}

impl<'a> Schedule<'a> {
    /// Views `pack`, if it is a scheduling pack.
    pub fn new(pack: &'a [u8]) -> Option<Self> {
        pool::Node::root(pack).map(Self)
    }

    /// The CPU with this name, in any letter case.
    pub fn cpu(self, name: &str) -> Option<Cpu<'a>> {
        let mut cpus = self.cpus().iter();
        cpus.find(|cpu| cpu.name().eq_ignore_ascii_case(name))
    }

    /// What `model` says of an opcode, if anything.
    pub fn class(self, model: Model<'a>, opcode: u32) -> Option<Class<'a>> {
        let group = self.opcode_groups().get(opcode as usize)?;
        model.classes().get(group as usize)?
    }
}

node! {
    /// The start of a statement in a `.td` file.
    Place, PlaceWords {
        /// From the root of the LLVM tree, such as `llvm/lib/Target/X86/X86.td`.
        file: &'a str,
        line: u32,
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file(), self.line())
    }
}

node! {
    /// A name that `-mcpu` takes.
    Cpu, CpuWords {
        name: &'a str,
        model: Model<'a>,
        /// Those of its features that some predicate tests.
        features: List<'a, &'a str>,
        place: Place<'a>,
    }
}

node! {
    /// A `SchedMachineModel`.
    Model, ModelWords {
        name: &'a str,
        issue_width: u32,
        /// 0 or 1 for a core that runs in order.
        micro_op_buffer_size: u32,
        load_latency: u32,
        mispredict_penalty: u32,
        /// In LLVM's order, whose indices start at 1.
        resources: List<'a, Resource<'a>>,
        /// Empty for a model that describes no instruction.
        classes: List<'a, Option<Class<'a>>>,
        /// Also those that no instruction uses, but not statements that only mark writes as unsupported.
        definitions: List<'a, Definition<'a>>,
        idioms: List<'a, Idiom<'a>>,
        place: Place<'a>,
    }
}

node! {
    /// A `ProcResource` or a `ProcResGroup`.
    Resource, ResourceWords {
        name: &'a str,
        /// For a group, the sum over its members.
        units: u32,
        /// A group's members as listed, by index in [`Model::resources`].
        members: List<'a, u32>,
        /// The index of the resource that this one is a part of, or -1.
        part_of: i32,
        buffer_size: i32,
        place: Place<'a>,
    }
}

node! {
    /// The writes and reads that a model gives to an opcode.
    Class, ClassWords {
        /// One for each result, in order.
        writes: List<'a, Access<'a>>,
        /// One for each input, in order.
        reads: List<'a, Access<'a>>,
        /// The `InstRW` that gave them, unless they are the instruction's own.
        place: Option<Place<'a>>,
    }
}

tag! {
    /// The cases of an [`Access`].
    AccessKind {
        /// The model does not describe it.
        Unsupported,
        /// A write with a [`Definition`].
        Write,
        /// A read with its advances, if any.
        Read,
        /// Its parts, one after the other. An alias is a sequence of one.
        Sequence,
        /// The first of its cases that holds.
        Variant,
        /// A variant whose chosen parts stand for one operand each.
        Variadic,
    }
}

node! {
    /// A `SchedWrite` or a `SchedRead`, as one model defines it.
    Access, AccessWords {
        kind: AccessKind,
        /// Empty for an anonymous record.
        name: &'a str,
        definition: Option<Definition<'a>>,
        advances: List<'a, Advance<'a>>,
        parts: List<'a, Access<'a>>,
        cases: List<'a, Case<'a>>,
        /// Where a variant is defined.
        place: Option<Place<'a>>,
    }
}

node! {
    /// A `SchedVar`.
    Case, CaseWords {
        predicate: Predicate<'a>,
        selected: List<'a, Access<'a>>,
    }
}

node! {
    /// How much later than the start an input is needed.
    Advance, AdvanceWords {
        cycles: i32,
        /// The write that the input must come from, or any.
        write: Option<&'a str>,
    }
}

node! {
    /// A `WriteRes` or a `SchedWriteRes`.
    Definition, DefinitionWords {
        /// The write that it defines. Empty for an anonymous record.
        name: &'a str,
        latency: i32,
        uops: u32,
        /// As written, so a group has only the cycles that none of its members accounts for.
        uses: List<'a, Use<'a>>,
        place: Place<'a>,
        /// It is a `SchedWriteRes`: the write and its definition in one record.
        declares_write: bool,
        is_unsupported: bool,
        begins_group: bool,
        ends_group: bool,
        retires_out_of_order: bool,
    }
}

node! {
    /// The cycles for which a write holds a resource.
    Use, UseWords {
        /// The index in [`Model::resources`].
        resource: u32,
        release: u32,
        acquire: u32,
    }
}

tag! {
    /// What an [`Idiom`] does.
    IdiomKind {
        /// The result does not depend on the inputs.
        BreaksDependency,
        /// The result is zero, whatever the inputs.
        Zero,
        /// The renamer may eliminate the move.
        Move,
    }
}

node! {
    /// Instructions that the renamer treats specially.
    Idiom, IdiomWords {
        kind: IdiomKind,
        opcodes: List<'a, u32>,
        predicate: Predicate<'a>,
        /// The inputs that it frees, counted from the first input. Empty for all explicit ones.
        inputs: List<'a, u32>,
    }
}
