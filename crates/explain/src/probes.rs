//! Experiments on the core: what it does to instructions together, or to special operands.

use std::collections::{BTreeMap, BTreeSet};

use exegete_isa::x86::Address;
use exegete_isa::{Arch, Flags, Inst, Isa, Opcode, OpcodeId, OperandKind, Reg};
use exegete_measure::block::{Block, Staging};
use exegete_measure::{Error, Session};

use crate::memory::{LINE, Mode};
use crate::wiring::{File, Wiring};

/// A short piece of x86-64 code whose cycles, repeated back to back, tell one trait of the core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    Compare,
    ZeroAmongCompares,
    Load,
    IndexedLoad,
    /// To a vector register and back.
    RoundTrip,
    TakenBranch,
    /// A compare, or else an add, with a branch right after it or not.
    Fusion {
        compares: bool,
        is_adjacent: bool,
    },
    /// A load, an add and a store; or an add to memory.
    Forward {
        mode: Mode,
        is_update: bool,
    },
    ForwardByte,
    ForwardVector,
    /// A load that is wider than the store before it.
    ForwardFails,
    /// A store of so many bytes, and one of eight at this distance.
    Stores {
        bytes: u8,
        distance: u8,
    },
    StackSync,
    /// A copy, and an add to the copy.
    CopyAndAdd,
    /// Two simple instructions, the second of which needs the first.
    DependentPair,
    /// A line of code that holds this many NOPs.
    Fetch(u8),
    /// An opcode whose inputs and output are all one register.
    SameRegister(OpcodeId),
    Lea {
        shape: Shape,
        is_chain: bool,
    },
}

/// The parts of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    Relative,
    Base,
    Index,
    Sum { is_scaled: bool, is_displaced: bool },
}

impl Shape {
    /// The shape of the address that `inst` computes, if it is a `lea`.
    pub(crate) fn of(isa: &Isa, inst: &Inst) -> Option<Self> {
        let operand = isa.opcode(inst.opcode()).operands().nth(1)?;
        let address = Address::of(inst, 1).filter(|_| operand.kind() == OperandKind::Address)?;
        Some(match (address.base.get(), address.index.get()) {
            (Some(base), None) if isa.register(base).name() == "RIP" => Self::Relative,
            (_, None) => Self::Base,
            (None, Some(_)) => Self::Index,
            // An encoding with a displacement of zero, which `rbp` needs, counts as having one.
            (Some(base), Some(_)) => Self::Sum {
                is_scaled: address.scale > 1,
                is_displaced: address.displacement != 0 || isa.register(base).encoding() & 7 == 5,
            },
        })
    }

    fn all() -> impl Iterator<Item = Self> {
        let sums = BOTH.map(|is_scaled| {
            BOTH.map(|is_displaced| Self::Sum {
                is_scaled,
                is_displaced,
            })
        });
        [Self::Relative, Self::Base, Self::Index]
            .into_iter()
            .chain(sums.into_iter().flatten())
    }
}

/// The instructions in a line for which fetching is timed.
pub(crate) const DENSITIES: [u8; 20] = [
    8, 10, 12, 13, 14, 15, 16, 17, 18, 19, 20, 22, 24, 25, 26, 27, 28, 30, 32, 64,
];

/// The NOPs of one to eight bytes that the manuals recommend.
const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

const BOTH: [bool; 2] = [false, true];

/// Whether the result of `opcode` is a constant, or nearly, if its two sources are one register.
pub(crate) fn may_be_idiom(opcode: Opcode) -> bool {
    let mnemonic = opcode.mnemonic();
    let bare = mnemonic
        .trim_start_matches(['v', 'k'])
        .trim_start_matches('p');
    let is_listed = ["xor", "andn", "cmpeq", "cmpgt"]
        .iter()
        .any(|start| bare.starts_with(start))
        || ["sub", "sbb"].contains(&mnemonic)
        || mnemonic.contains("psub");
    is_listed && !opcode.is(Flags::MAY_LOAD) && opcode.is_encodable()
}

/// Whether `inst` has a result and two sources, and they are one register.
pub(crate) fn has_one_source_twice(inst: &Inst) -> bool {
    inst.operands().len() == 3 && inst.reg(1).is_some() && inst.reg(1) == inst.reg(2)
}

impl Probe {
    /// Its key in a results file.
    pub fn name(self, isa: &Isa) -> String {
        let pick = |condition, yes, no| if condition { yes } else { no };
        match self {
            Self::Compare => "compare".into(),
            Self::ZeroAmongCompares => "zero among compares".into(),
            Self::Load => "load".into(),
            Self::IndexedLoad => "indexed load".into(),
            Self::RoundTrip => "round trip".into(),
            Self::TakenBranch => "taken branch".into(),
            Self::Fusion {
                compares,
                is_adjacent,
            } => {
                let distance = pick(is_adjacent, "beside", "apart from");
                format!("{} {distance} branch", pick(compares, "compare", "add"))
            }
            Self::Forward { mode, is_update } => {
                let mode = ["stack", "based", "indexed", "global"][mode as usize];
                format!("{} {mode}", pick(is_update, "update", "forward"))
            }
            Self::ForwardByte => "forward byte".into(),
            Self::ForwardVector => "forward vector".into(),
            Self::ForwardFails => "forward fails".into(),
            Self::Stores { bytes, distance } => format!("store of {bytes}, and {distance} apart"),
            Self::CopyAndAdd => "copy and add".into(),
            Self::DependentPair => "dependent pair".into(),
            Self::Fetch(count) => format!("line of {count}"),
            Self::StackSync => "stack sync".into(),
            Self::SameRegister(opcode) => format!("same register {}", isa.opcode(opcode).name()),
            Self::Lea { shape, is_chain } => {
                let shape = match shape {
                    Shape::Relative => "rip".to_owned(),
                    Shape::Base => "base".to_owned(),
                    Shape::Index => "index".to_owned(),
                    Shape::Sum {
                        is_scaled,
                        is_displaced,
                    } => {
                        format!(
                            "base+index{}{}",
                            pick(is_scaled, "*2", ""),
                            pick(is_displaced, "+8", "")
                        )
                    }
                };
                format!("lea {shape} {}", pick(is_chain, "latency", "throughput"))
            }
        }
    }

    /// Those that hold for all opcodes.
    pub(crate) fn general() -> impl Iterator<Item = Self> {
        use Probe::*;
        let fusions = BOTH.map(|compares| {
            BOTH.map(|is_adjacent| Fusion {
                compares,
                is_adjacent,
            })
        });
        let forwards = Mode::ALL.map(|mode| BOTH.map(|is_update| Forward { mode, is_update }));
        [
            Compare,
            ZeroAmongCompares,
            Load,
            IndexedLoad,
            RoundTrip,
            TakenBranch,
        ]
        .into_iter()
        .chain([
            ForwardByte,
            ForwardVector,
            ForwardFails,
            StackSync,
            CopyAndAdd,
            DependentPair,
        ])
        .chain([(8, 32), (8, 64), (1, 64)].map(|(bytes, distance)| Stores { bytes, distance }))
        .chain(DENSITIES.map(Fetch))
        .chain(fusions.into_iter().flatten())
        .chain(forwards.into_iter().flatten())
    }

    /// All that any code of these opcodes can need.
    pub fn for_opcodes(opcodes: &[Opcode]) -> BTreeSet<Self> {
        let idioms = opcodes.iter().filter(|opcode| may_be_idiom(**opcode));
        let shapes =
            Shape::all().filter(|_| opcodes.iter().any(|opcode| opcode.mnemonic() == "lea"));
        (Self::general())
            .chain(idioms.map(|opcode| Self::SameRegister(opcode.id())))
            .chain(shapes.flat_map(|shape| BOTH.map(|is_chain| Self::Lea { shape, is_chain })))
            .collect()
    }

    fn bytes(self, isa: &'static Isa) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Self::Fetch(count) = self {
            for left in (1..=usize::from(count)).rev() {
                bytes.extend(NOPS[(LINE as usize - bytes.len()) / left - 1]);
            }
            return Some(bytes);
        }
        for inst in self.code(isa)? {
            isa.encode(&inst, &mut bytes).ok()?;
        }
        Some(bytes)
    }

    fn code(self, isa: &'static Isa) -> Option<Vec<Inst>> {
        let op = |name| isa.opcode_named(name).map(Inst::new);
        let [rax, eax, al, rbx, ebx, rsi, rdi, rsp, rip, r8d, xmm0] = [
            "RAX", "EAX", "AL", "RBX", "EBX", "RSI", "RDI", "RSP", "RIP", "R8D", "XMM0",
        ]
        .map(|name| {
            isa.register_named(name)
                .map_or(Reg::NONE, |register| register.id())
        });
        let cell = Address::new(rdi, 0);
        let load = |name, to: Reg, from: Address| Some(op(name)?.with(to).with_all(from));
        let store = |name, to: Address, from: Reg| Some(op(name)?.with_all(to).with(from));
        let add = op("ADD64rr")?.with(rax).with(rax).with(rbx);
        let compare = op("TEST64rr")?.with(rsi).with(rsi);
        Some(match self {
            Self::Compare => vec![compare],
            Self::ZeroAmongCompares => {
                vec![
                    op("XOR32rr")?.with(eax).with(eax).with(eax),
                    compare,
                    compare,
                    compare,
                ]
            }
            Self::Load => vec![load("MOV64rm", rdi, cell)?],
            Self::IndexedLoad => vec![load("MOV64rm", rdi, cell.indexed(rsi, 8))?],
            Self::RoundTrip => vec![
                op("MOV64toPQIrr")?.with(xmm0).with(rax),
                op("MOVPQIto64rr")?.with(rax).with(xmm0),
            ],
            Self::TakenBranch => vec![
                op("JMP_1")?.with(0),
                op("NOOPL")?.with_all(Address::new(rax, 64)),
            ],
            Self::Fusion {
                compares,
                is_adjacent,
            } => {
                const EQUAL: i64 = 4;
                // Neither is ever taken.
                let branch = op("JCC_1")?.with(0).with(EQUAL);
                let mut code = vec![op("MOV32ri")?.with(r8d).with(1); 7];
                code[0] = if compares { compare } else { add };
                code.insert(if is_adjacent { 1 } else { 2 }, branch);
                code
            }
            Self::Forward { mode, is_update } => {
                // The store ends 10 bytes after the load.
                let [from, to] = match mode {
                    Mode::Stack => [Address::new(rsp, 8); 2],
                    Mode::Based => [cell; 2],
                    Mode::Indexed => [cell.indexed(rsi, 8); 2],
                    Mode::Global => [4106, 4096].map(|distance| Address::new(rip, distance)),
                };
                match is_update {
                    true => vec![store("ADD64mr", to, rbx)?],
                    false => vec![load("MOV64rm", rax, from)?, add, store("MOV64mr", to, rax)?],
                }
            }
            Self::ForwardByte => vec![
                load("MOVZX32rm8", eax, cell)?,
                add,
                store("MOV8mr", cell, al)?,
            ],
            Self::ForwardVector => vec![
                load("MOVUPSrm", xmm0, cell)?,
                store("MOVUPSmr", cell, xmm0)?,
            ],
            Self::ForwardFails => vec![load("MOV64rm", rax, cell)?, store("MOV32mr", cell, ebx)?],
            Self::Stores { bytes, distance } => vec![
                match bytes {
                    1 => store("MOV8mr", cell, al)?,
                    _ => store("MOV64mr", cell, rax)?,
                },
                store("MOV64mr", Address::new(rdi, distance.into()), rax)?,
            ],
            Self::StackSync => vec![
                op("POP64r")?.with(rax),
                op("SUB64ri8")?.with(rsp).with(rsp).with(8),
            ],
            Self::CopyAndAdd => vec![op("MOV64rr")?.with(rax).with(rsi), add],
            Self::DependentPair => vec![
                op("MOV32ri")?.with(eax).with(1),
                op("CMP64rr")?.with(rax).with(rbx),
            ],
            Self::Fetch(_) => return None,
            Self::SameRegister(opcode) => {
                let opcode = isa.opcode(opcode);
                let wiring = Wiring::of(isa, opcode);
                // A comparison into a mask has no chain to break.
                let file = wiring
                    .outputs
                    .first()
                    .map_or(File::Integer, |wire| wire.file);
                if wiring.sources().count() != 2 || wiring.sources().any(|wire| wire.file != file) {
                    return None;
                }
                let mut inst = Inst::new(opcode);
                for operand in opcode.operands() {
                    inst.push(operand.class()?.members().nth(1)?);
                }
                // The carry of `sbb` would be a chain of its own.
                Vec::from_iter(
                    (opcode.mnemonic() == "sbb")
                        .then_some(compare)
                        .into_iter()
                        .chain([inst]),
                )
            }
            Self::Lea { shape, is_chain } => {
                let address = match shape {
                    Shape::Relative => Address::new(rip, 4096),
                    Shape::Base => Address::new(rdi, 4096),
                    Shape::Index => Address::new(Reg::NONE, 0).indexed(rdi, 2),
                    Shape::Sum {
                        is_scaled,
                        is_displaced,
                    } => Address::new(rdi, 8 * i64::from(is_displaced))
                        .indexed(rsi, 1 + i64::from(is_scaled)),
                };
                vec![load("LEA64r", if is_chain { rdi } else { rax }, address)?]
            }
        })
    }
}

/// The cycles of each of `probes` that the host can run, by name.
pub fn measure_probes(
    session: &mut Session,
    isa: &'static Isa,
    probes: &BTreeSet<Probe>,
) -> Result<BTreeMap<String, f64>, Error> {
    let block = |probe: &Probe| Some((probe.name(isa), Block::new(&probe.bytes(isa)?)));
    let (names, blocks): (Vec<String>, Vec<Block>) = probes
        .iter()
        .filter(|_| isa.arch() == Arch::X86_64)
        .filter_map(block)
        .unzip();
    let measured = session.measure_blocks(&blocks, Staging::default())?;
    let figures = names.into_iter().zip(measured);
    Ok(figures
        .filter_map(|(name, found)| Some((name, found?.row.rthroughput?.value)))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_probe_has_code_and_a_name_of_its_own() {
        let isa = Isa::x86_64();
        let opcodes = ["LEA64r", "XOR32rr", "VPXORYrr"].map(|name| isa.opcode_named(name).unwrap());
        let mut names = BTreeSet::new();
        for probe in Probe::for_opcodes(&opcodes) {
            assert!(probe.bytes(isa).is_some(), "{probe:?}");
            assert!(names.insert(probe.name(isa)), "{probe:?}");
        }
        assert!(names.contains("same register VPXORYrr"));
    }
}
