//! Finds the stores that loads wait for, by running the code on arbitrary numbers.
//!
//! Copies and sums are computed, and any other result is a hash of its inputs. So two addresses
//! meet if the code makes them meet, and pointers that it does not relate never do.

use std::hash::BuildHasher;

use exegete_isa::x86::Address;
use exegete_isa::{Arch, Inst, Isa, Operand, OperandKind};
use exegete_model::bitfield::Role;
use rustc_hash::FxBuildHasher;

use crate::Line;
use crate::wiring::{Arithmetic, File, Homes, Use};

/// A load finds a store of up to one less than this many passes before.
pub(crate) const PASSES: u32 = 5;
/// An older store than this has left any core's queue.
const STORE_QUEUE: usize = 96;
pub(crate) const LINE: u64 = 64;

/// One load or store.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// Only its distance from the others has a meaning.
    pub address: u64,
    pub bytes: u64,
    pub mode: Mode,
    /// The same for two addresses of the same registers, with no write to those in between.
    pub registers: u64,
    pub is_vector: bool,
    /// Its instruction both loads and stores there.
    pub is_update: bool,
}

/// How an address is formed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// Relative to x86's stack pointer, which some cores alone follow in their renamer.
    Stack,
    Based,
    Indexed,
    /// Relative to the instruction, or absolute.
    Global,
}

impl Mode {
    pub(crate) const ALL: [Self; 4] = [Self::Stack, Self::Based, Self::Indexed, Self::Global];
}

impl Access {
    fn overlaps(&self, other: &Self) -> bool {
        other.address.wrapping_sub(self.address) < self.bytes
            || self.address.wrapping_sub(other.address) < other.bytes
    }

    pub fn contains(&self, other: &Self) -> bool {
        let offset = other.address.wrapping_sub(self.address);
        offset < self.bytes && offset + other.bytes <= self.bytes
    }
}

/// A load, and the latest store that it overlaps. Each comes with its instruction's position.
pub(crate) struct Meeting {
    pub store: (usize, Access),
    pub load: (usize, Access),
    pub passes: u32,
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FxBuildHasher
        .hash_one(value)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        / LINE
        * LINE
}

struct Machine<'a> {
    isa: &'a Isa,
    homes: &'a Homes,
    /// How far each register is from its first value, and how often it was written.
    changes: Vec<(u64, u64)>,
}

/// One store of one pass.
pub(crate) struct Store {
    pass: u32,
    pub position: usize,
    pub access: Access,
    value: u64,
}

/// Both are in order. They are empty if no store has another access to meet.
#[derive(Default)]
pub(crate) struct Traffic {
    /// The loads of a pass that meet a store.
    pub meetings: Vec<Meeting>,
    /// Those of [`PASSES`] passes.
    pub stores: Vec<Store>,
}

pub(crate) fn traffic(isa: &Isa, homes: &Homes, lines: &[Line]) -> Traffic {
    let wirings = || lines.iter().map(|line| &line.cost.wiring);
    let storing = wirings().filter(|wiring| wiring.stores).count();
    if storing == 0 || storing == 1 && !wirings().any(|wiring| wiring.loads) {
        return Traffic::default();
    }
    let mut machine = Machine {
        isa,
        homes,
        changes: vec![(0, 0); homes.count],
    };
    let (mut meetings, mut stores) = (Vec::new(), Vec::<Store>::with_capacity(16));
    for pass in 1..=PASSES {
        for (position, line) in lines.iter().enumerate() {
            let wiring = &line.cost.wiring;
            let access = (wiring.loads || wiring.stores)
                .then(|| machine.access(line))
                .flatten();
            let loaded = access.filter(|_| wiring.loads).map(|load| {
                let mut recent = stores.iter().rev().take(STORE_QUEUE);
                let Some(store) = recent.find(|store| store.access.overlaps(&load)) else {
                    return hash(load.address);
                };
                meetings.extend((pass == PASSES).then_some(Meeting {
                    store: (store.position, store.access),
                    load: (position, load),
                    passes: pass - store.pass,
                }));
                if store.access.address == load.address {
                    store.value
                } else {
                    hash((store.value, load.address))
                }
            });
            let value = machine.run(line, loaded);
            if let Some(access) = access.filter(|_| wiring.stores) {
                stores.push(Store {
                    pass,
                    position,
                    access,
                    value,
                });
            }
        }
    }
    Traffic { meetings, stores }
}

impl Machine<'_> {
    fn get(&self, home: Option<usize>) -> u64 {
        home.map_or(0, |home| hash(home + 1).wrapping_add(self.changes[home].0))
    }

    fn set(&mut self, home: Option<usize>, value: u64) {
        home.inspect(|&home| self.changes[home].0 = value.wrapping_sub(hash(home + 1)));
    }

    fn x86_address(&self, line: &Line, first: usize) -> Option<(u64, Mode)> {
        let address = Address::of(&line.inst, first)?;
        let [base, index] = [address.base, address.index].map(|reg| self.homes.of_register(reg));
        let start = match (base, address.base.get()) {
            (None, Some(_)) => line.address.wrapping_add(line.inst.size() as u64),
            _ => self.get(base),
        };
        let sum = start
            .wrapping_add(self.get(self.homes.of_register(address.segment)))
            .wrapping_add(self.get(index).wrapping_mul(address.scale as u64))
            .wrapping_add_signed(address.displacement);
        let mode = match (base, index) {
            (_, Some(_)) => Mode::Indexed,
            (Some(_), None) if self.isa.register(address.base).name() == "RSP" => Mode::Stack,
            (Some(_), None) => Mode::Based,
            (None, None) => Mode::Global,
        };
        Some((sum, mode))
    }

    fn access(&self, line: &Line) -> Option<Access> {
        let (wiring, inst) = (&line.cost.wiring, &line.inst);
        let mut wires = wiring.inputs.iter().chain(&wiring.outputs);
        let is_vector = wires.any(|wire| wire.file != File::Integer);
        let is_update = wiring.loads && wiring.stores;
        let addressing = wiring
            .inputs
            .iter()
            .filter(|wire| matches!(wire.usage, Use::Address | Use::Stack));
        let homes = addressing.filter_map(|wire| self.homes.of(wire.place, inst));
        let registers = homes.fold(0, |sum, home| hash((sum, home, self.changes[home].1)));
        if let Arithmetic::Push | Arithmetic::Pop = wiring.arithmetic {
            let stack = wiring.inputs.iter().find(|wire| wire.usage == Use::Stack)?;
            let below = if wiring.arithmetic == Arithmetic::Push {
                8
            } else {
                0
            };
            let address = self
                .get(self.homes.of(stack.place, inst))
                .wrapping_sub(below);
            return Some(Access {
                address,
                bytes: 8,
                mode: Mode::Stack,
                registers,
                is_vector,
                is_update,
            });
        }
        let memory = self.isa.effects(inst).memory().next()?;
        let (address, mode) = match memory.operand.kind() {
            OperandKind::Memory { .. } => self.x86_address(line, memory.operand.flat_index())?,
            _ if self.isa.arch() == Arch::X86_64 => return None,
            // The unit of an offset is the opcode's own, so only like addresses can be told to meet.
            _ => {
                let operands = self.isa.opcode(inst.opcode()).operands();
                let parts = operands.filter(|operand| operand.role() != Role::Other);
                let values = parts.map(|part| self.operand(inst, part.flat_index()));
                (values.fold(1, |sum, value| hash((sum, value))), Mode::Based)
            }
        };
        let bytes = memory.bytes.unwrap_or(1).into();
        Some(Access {
            address,
            bytes,
            mode,
            registers,
            is_vector,
            is_update,
        })
    }

    fn operand(&self, inst: &Inst, index: usize) -> u64 {
        match inst.operand(index) {
            Some(Operand::Reg(reg)) => self.get(self.homes.of_register(reg)),
            Some(Operand::Imm(value)) => value as u64,
            None => 0,
        }
    }

    /// Gives the outputs their values, and returns the result.
    fn run(&mut self, line: &Line, loaded: Option<u64>) -> u64 {
        let (wiring, inst) = (&line.cost.wiring, &line.inst);
        let data = wiring.inputs.iter().filter(|wire| wire.usage == Use::Data);
        let registers = data.map(|wire| self.get(self.homes.of(wire.place, inst)));
        let last = inst.operands().len().wrapping_sub(1);
        let immediate = inst.imm(last).map(|value| value as u64);
        // What is updated in memory is the first operand, and what is only read there the second.
        let (updated, read) = if wiring.stores {
            (loaded, None)
        } else {
            (None, loaded)
        };
        let mut values = updated
            .into_iter()
            .chain(registers)
            .chain(read)
            .chain(immediate);
        let result = match wiring.arithmetic {
            Arithmetic::Copy | Arithmetic::Push | Arithmetic::Pop => values.next().unwrap_or(0),
            Arithmetic::Add(times) => {
                let first = values.next().unwrap_or(0);
                first.wrapping_add(values.next().unwrap_or(1).wrapping_mul(times as u64))
            }
            Arithmetic::ShiftLeft => {
                let first = values.next().unwrap_or(0);
                first.wrapping_shl(values.next().unwrap_or(1) as u32)
            }
            Arithmetic::Address => self.x86_address(line, 1).map_or(0, |address| address.0),
            Arithmetic::Opaque if wiring.outputs.is_empty() && loaded.is_none() => {
                values.next().unwrap_or(0)
            }
            Arithmetic::Opaque => values.fold(hash(inst.opcode()), |sum, value| hash((sum, value))),
        };
        for (rank, output) in wiring.outputs.iter().enumerate() {
            let home = self.homes.of(output.place, inst);
            let value = match (output.usage, wiring.arithmetic) {
                (Use::Stack, Arithmetic::Push) => self.get(home).wrapping_sub(8),
                (Use::Stack, Arithmetic::Pop) => self.get(home).wrapping_add(8),
                (Use::Stack, _) => continue,
                // A base that is written back moves, whatever is loaded or stored.
                _ if output.name == "wback" => hash(self.get(home)),
                _ if rank == 0 => result,
                _ => hash((result, rank)),
            };
            self.set(home, value);
            home.inspect(|&home| self.changes[home].1 += u64::from(output.usage != Use::Stack));
        }
        result
    }
}
