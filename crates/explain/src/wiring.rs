//! The inputs and outputs of an opcode, as the renamer sees them.

use exegete_isa::{Arch, Flags, Inst, Isa, Opcode, OperandKind, Reg};
use exegete_model::bitfield::Role;
use rustc_hash::FxHashMap;

use crate::cost::Link;

/// Where an instruction names a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Operand(usize),
    Implicit(Reg),
    /// x86's carry flag, which is renamed apart from the other flags.
    Carry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Use {
    Data,
    Address,
    /// The old value of a register that is only partly written.
    Merge,
    /// x86's stack pointer, which `push` and `pop` move without an execution unit.
    Stack,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wire {
    pub place: Place,
    /// What measured paths call it.
    pub name: &'static str,
    pub usage: Use,
    pub file: File,
    /// Its place among the reads or the writes of a scheduling class.
    pub ordinal: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum File {
    /// With the flags.
    Integer,
    Mask,
    Vector,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Wiring {
    pub inputs: Vec<Wire>,
    pub outputs: Vec<Wire>,
    pub loads: bool,
    pub stores: bool,
    pub arithmetic: Arithmetic,
}

/// What is known of the first result's value, which is enough to follow pointers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    #[default]
    Opaque,
    Copy,
    /// The first input plus so many times the second, or times one if there is none.
    Add(i64),
    ShiftLeft,
    Address,
    Push,
    Pop,
}

impl Wiring {
    pub fn of(isa: &'static Isa, opcode: Opcode<'static>) -> Self {
        let mut wiring = Self {
            loads: opcode.is(Flags::MAY_LOAD),
            stores: opcode.is(Flags::MAY_STORE),
            ..Self::default()
        };
        let file_of = |name: &str| match name.as_bytes() {
            [b'G', b'R', ..] | [b'R' | b'E' | b'A'..=b'D', ..] => File::Integer,
            [b'V', b'K', ..] | [b'K', ..] => File::Mask,
            _ => File::Vector,
        };
        let mut reads = 0;
        for operand in opcode.operands() {
            let first = operand.flat_index();
            let class = operand.class().map(|class| file_of(class.name()));
            for index in operand.flat_range() {
                let (name, usage) = match (operand.kind(), index - first) {
                    (OperandKind::Address, 0) => ("base", Use::Data),
                    (OperandKind::Address, 2) => ("index", Use::Data),
                    (OperandKind::Memory { .. }, 0 | 2) => ("address", Use::Address),
                    (OperandKind::Register(_) | OperandKind::Other, _) => match operand.role() {
                        Role::Base | Role::Index => ("address", Use::Address),
                        _ => (operand.name(), Use::Data),
                    },
                    _ => continue,
                };
                let (list, ordinal) = match operand.is_def() {
                    true => (&mut wiring.outputs, index),
                    false => (&mut wiring.inputs, reads + index - first),
                };
                list.push(Wire {
                    place: Place::Operand(index),
                    name,
                    usage,
                    file: class.unwrap_or(File::Integer),
                    ordinal,
                });
            }
            reads += if operand.is_def() {
                0
            } else {
                operand.flat_range().len()
            };
        }
        let implicit = |(ordinal, reg): (usize, Reg)| {
            let name = isa.register(reg).name();
            Wire {
                place: Place::Implicit(reg),
                name,
                usage: Use::Data,
                file: file_of(name),
                ordinal,
            }
        };
        // Rounding modes and sticky exception flags hold nothing up.
        let is_renamed = |wire: &Wire| {
            ![
                "MXCSR", "FPCW", "FPSW", "FPCR", "FPSR", "FRM", "FFLAGS", "SSP", "RIP",
            ]
            .contains(&wire.name)
        };
        let writes = wiring.outputs.len();
        (wiring.inputs).extend(
            (reads..)
                .zip(opcode.implicit_uses())
                .map(implicit)
                .filter(is_renamed),
        );
        (wiring.outputs).extend(
            (writes..)
                .zip(opcode.implicit_defs())
                .map(implicit)
                .filter(is_renamed),
        );
        if isa.arch() == Arch::X86_64 {
            wiring.refine_x86(isa, opcode);
        }
        wiring
    }

    /// What LLVM's descriptions leave out.
    fn refine_x86(&mut self, isa: &Isa, opcode: Opcode) {
        let mnemonic = opcode.mnemonic();
        self.arithmetic = match mnemonic {
            "mov" | "movabs" | "movsxd" | "cdqe" => Arithmetic::Copy,
            "add" | "inc" => Arithmetic::Add(1),
            "sub" | "dec" => Arithmetic::Add(-1),
            "shl" => Arithmetic::ShiftLeft,
            "lea" => Arithmetic::Address,
            "push" => Arithmetic::Push,
            "pop" => Arithmetic::Pop,
            _ => Arithmetic::Opaque,
        };
        match mnemonic {
            "cwd" | "cdq" | "cqo" => self.outputs.retain(|wire| !wire.name.ends_with("AX")),
            "nop" | "vzeroupper" | "vzeroall" | "endbr64" => *self = Self::default(),
            _ if mnemonic.starts_with("prefetch") => (self.loads, self.stores) = (false, false),
            _ => {}
        }
        if matches!(mnemonic, "push" | "pop" | "call" | "ret") {
            let wires = self.inputs.iter_mut().chain(&mut self.outputs);
            wires
                .filter(|wire| wire.name == "RSP")
                .for_each(|wire| wire.usage = Use::Stack);
        }
        // Whether it touches the carry, and the other flags.
        let (read, written) = match mnemonic {
            "inc" | "dec" => ((false, false), (false, true)),
            "adox" => ((false, true), (false, true)),
            "adcx" | "cmc" => ((true, false), (true, false)),
            "clc" | "stc" => ((false, false), (true, false)),
            "adc" | "sbb" => ((true, false), (true, true)),
            _ => ((true, true), (true, true)),
        };
        for (wires, (carry, others)) in [(&mut self.inputs, read), (&mut self.outputs, written)] {
            if let Some(at) = wires.iter().position(|wire| wire.name == "EFLAGS") {
                let flags = wires.remove(at);
                wires.extend(others.then_some(flags));
                wires.extend(carry.then_some(Wire {
                    place: Place::Carry,
                    ..flags
                }));
            }
        }
        for output in self
            .outputs
            .iter()
            .filter(|wire| wire.file == File::Integer)
        {
            let is_partial = match output.place {
                Place::Operand(index) => opcode.operands().any(|operand| {
                    operand.flat_index() == index
                        && operand.class().is_some_and(|class| class.bits() < 32)
                }),
                Place::Implicit(reg) => (8..32).contains(&isa.register(reg).bits()),
                Place::Carry => false,
            };
            self.inputs.extend(is_partial.then_some(Wire {
                usage: Use::Merge,
                ..*output
            }));
        }
    }

    /// A link for each pair that `cycles` has a figure for. `None` stands for the value in memory.
    pub fn links(&self, cycles: impl Fn(Option<&Wire>, Option<&Wire>) -> Option<f64>) -> Vec<Link> {
        let ends =
            |count: usize, has_memory: bool| (0..count).map(Some).chain(has_memory.then_some(None));
        let mut links = Vec::new();
        for to in ends(self.outputs.len(), self.stores) {
            for from in ends(self.inputs.len(), self.loads) {
                let (input, output) = (
                    from.map(|at| &self.inputs[at]),
                    to.map(|at| &self.outputs[at]),
                );
                let cycles = match (input.map(|wire| wire.usage), output.map(|wire| wire.usage)) {
                    (Some(Use::Stack), Some(Use::Stack)) => Some(0.0),
                    (_, Some(Use::Stack)) | (Some(Use::Stack), _) => None,
                    // Loads are predicted to meet a store, or to pass it, before its address is known.
                    (Some(Use::Address), None) => None,
                    (Some(Use::Merge), _) if input.map(|w| w.place) != output.map(|w| w.place) => {
                        None
                    }
                    _ => cycles(input, output),
                };
                links.extend(cycles.map(|cycles| Link { from, to, cycles }));
            }
        }
        links
    }

    /// The explicit inputs that are data.
    pub fn sources(&self) -> impl Iterator<Item = &Wire> + Clone {
        let is_source =
            |wire: &&Wire| wire.usage == Use::Data && matches!(wire.place, Place::Operand(_));
        self.inputs.iter().filter(is_source)
    }
}

/// Numbers the registers so that those that overlap have one number.
pub(crate) struct Homes {
    of_register: Vec<u16>,
    pub count: usize,
}

impl Homes {
    const NONE: u16 = u16::MAX;
    const CARRY: usize = 0;

    pub fn new(isa: &Isa) -> Self {
        let (mut of_register, mut count) = (vec![Self::NONE; isa.registers().len() + 1], 1);
        let mut by_name = FxHashMap::default();
        for register in isa
            .registers()
            .filter(|register| register.id() != Reg::NONE)
        {
            // These hold constants.
            if ["XZR", "WZR", "RIP", "EIP", "IP", "HIP"].contains(&register.name())
                || register.asm_name() == "x0" && isa.arch() != Arch::AArch64
            {
                continue;
            }
            // A tuple stands for its first member.
            let mut parts = register.sub_registers().map(|reg| isa.register(reg));
            let named = match register.asm_name().is_empty() {
                true => parts
                    .find(|part| !part.asm_name().is_empty())
                    .unwrap_or(register),
                false => register,
            };
            let widest = match isa.arch() {
                Arch::X86_64 | Arch::AArch64 => named.widest().index(),
                // RISC-V's tuples have names in assembly, which are those of their first members.
                _ => *by_name
                    .entry(named.asm_name())
                    .or_insert(named.id().index()),
            };
            if of_register[widest] == Self::NONE {
                of_register[widest] = count;
                count += 1;
            }
            of_register[register.id().index()] = of_register[widest];
        }
        Self {
            of_register,
            count: count.into(),
        }
    }

    pub fn of_register(&self, reg: Reg) -> Option<usize> {
        let home = *self.of_register.get(reg.index())?;
        (home != Self::NONE).then_some(home.into())
    }

    pub fn of(&self, place: Place, inst: &Inst) -> Option<usize> {
        match place {
            Place::Operand(index) => self.of_register(inst.reg(index)?),
            Place::Implicit(reg) => self.of_register(reg),
            Place::Carry => Some(Self::CARRY),
        }
    }
}
