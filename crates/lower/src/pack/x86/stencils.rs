//! Derives the tables for encoding the commonest instructions.

use exegete_model::container::ContainerWriter;
use exegete_model::reach::ReachPool;
use exegete_model::x86::modrm::{RIP, RIZ};
use exegete_model::x86::stencil::{self, OpcodeStencil, Place, Stencil, Term, Terms, address};
use exegete_model::x86::{Attributes, Bank, Field, ModRm, SEGMENT_PREFIXES, Space, immediates};
use exegete_model::{Flags, NEAR_SLOTS, PackError};

use super::encoding::Encoding;
use super::recipes::recipe;
use crate::pack::opcodes::Opcode;

const REX: u8 = 0x40;
const NO_INDEX: u8 = 4;
const NO_BASE: u8 = 5;

pub struct Stencils {
    rows: ReachPool<Stencil>,
    by_opcode: Vec<OpcodeStencil>,
}

impl Stencils {
    pub fn new(opcodes: usize) -> Self {
        let mut rows = ReachPool::default();
        rows.place(&[Stencil {
            term: Term::DECLINED,
            ..Stencil::default()
        }]);
        Self {
            rows,
            by_opcode: vec![OpcodeStencil::default(); opcodes],
        }
    }

    pub fn add(
        &mut self,
        number: usize,
        opcode: &Opcode<'_>,
        encoding: &Encoding<'_>,
    ) -> Result<(), PackError> {
        if let Some(stencil) = stencil(opcode, encoding) {
            self.by_opcode[number] = OpcodeStencil {
                stencil: self.rows.place16(&[stencil])?,
                byte: encoding.opcode,
            };
        }
        Ok(())
    }

    /// `numbers` has each register's number in each bank.
    pub fn write(&self, numbers: &[[u8; Bank::ALL.len()]], sections: &mut ContainerWriter) {
        let terms: Terms = std::array::from_fn(|place| {
            std::array::from_fn(|value| {
                term(Place::ALL[place], value, numbers.get(value)).unwrap_or(Term::DECLINED)
            })
        });
        sections.section(stencil::OPCODE_STENCILS, &self.by_opcode);
        sections.reach(stencil::STENCILS, &self.rows);
        sections.section(stencil::TERMS, &[terms]);
    }
}

fn stencil(opcode: &Opcode<'_>, encoding: &Encoding<'_>) -> Option<Stencil> {
    let rare = Attributes::REP
        | Attributes::LOCK
        | Attributes::NOTRACK
        | Attributes::REX2
        | Attributes::SIB;
    let recipe = recipe(opcode, encoding);
    let is_plain = opcode.flags.contains(Flags::ENCODABLE)
        && encoding.space == Space::Legacy
        && !encoding.has(rare)
        && encoding.address_bits != 32
        && recipe.count <= NEAR_SLOTS;
    let escapes = encoding.map.escapes().filter(|_| is_plain)?;
    let data16 = (encoding.operand_bits == 16).then_some(0x66);
    let prefixes: Vec<u8> = data16.into_iter().chain(encoding.prefix.byte()).collect();
    let padded = |bytes: &[u8]| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    let has_modrm = encoding.modrm != ModRm::None;
    let mut stencil = Stencil {
        term: Term {
            modrm: match encoding.modrm {
                ModRm::None => 0,
                ModRm::Register => encoding.modrm_bits | 0xc0,
                ModRm::Memory => encoding.modrm_bits,
            },
            rex: u8::from(encoding.has(Attributes::W)) * (REX | 8),
            ..Term::default()
        },
        range: u64::MAX.into(),
        registers: u32::from(recipe.registers.get()).into(),
        count: recipe.count,
        prefixes: padded(&prefixes),
        escapes: padded(escapes),
        lengths: [prefixes.len() as u8, escapes.len() as u8],
        has_modrm: has_modrm.into(),
        shared_bits: if has_modrm { 0 } else { u8::MAX },
        ..Stencil::default()
    };
    for operand in &opcode.operands {
        let slot = operand.first;
        if let Some(tie) = operand.tie {
            let other = opcode.operands[usize::from(tie)].first;
            let pair = [slot.min(other), slot.max(other)];
            if ![[0, 0], pair].contains(&std::mem::replace(&mut stencil.tie, pair)) {
                return None;
            }
        }
        let bank = Bank::from_byte(operand.coding);
        match Field::from_byte(operand.field) {
            field @ (Field::Reg | Field::Rm | Field::OpcodeReg) => {
                let place = usize::from(field != Field::Reg);
                (stencil.slots[place], stencil.masks[place]) = (slot, u16::MAX.into());
                stencil.term.banks[place] = 1 + bank.max(Bank::Gpr8Rex) as u8;
            }
            Field::Memory if bank.is_gpr() => {
                (stencil.memory_slot, stencil.memory_mask) = (slot, -1)
            }
            Field::Condition => (stencil.condition_slot, stencil.condition_mask) = (slot, -1),
            Field::Immediate if stencil.immediate_bytes == 0 => {
                let values = immediates(operand.bytes, operand.coding != 0);
                (stencil.immediate_slot, stencil.immediate_bytes) = (slot, operand.bytes as u8);
                stencil.least = values.start().cast_unsigned().into();
                stencil.range = values.end().abs_diff(*values.start()).into();
            }
            _ => return None,
        }
    }
    Some(stencil)
}

/// `numbers` are those of the register that `value` names, in each bank.
fn term(place: Place, value: usize, numbers: Option<&[u8; Bank::ALL.len()]>) -> Option<Term> {
    let number = |bank: Bank| Some(numbers?[bank as usize]).filter(|&number| number < 16);
    let extended = |number: u8, bit: u8| u8::from(number >= 8) * (REX | bit);
    let mut term = Term::default();
    match (place, value) {
        (Place::Scale, 1 | 2 | 4 | 8) => term.sib = (value.ilog2() as u8) << 6,
        (Place::Scale, _) => return None,
        (Place::Base, 0) => (term.sib, term.address) = (NO_BASE, address::BASELESS | address::SIB),
        (Place::Index, 0) => term.sib = NO_INDEX << 3,
        (_, 0) => {}
        (Place::Reg | Place::Rm, _) => {
            let mut banks = Bank::ALL.iter().filter(|&&bank| bank != Bank::Gpr8);
            let (bank, found) = banks.find_map(|&bank| Some((bank, number(bank)?)))?;
            let (shift, bit) = if place == Place::Reg { (3, 4) } else { (0, 1) };
            let needs_rex = bank == Bank::Gpr8Rex && number(Bank::Gpr8).is_none();
            term.modrm = (found & 7) << shift;
            term.rex = extended(found, bit) | (u8::from(needs_rex) * REX);
            term.banks[place as usize] = 1 + bank as u8;
        }
        (Place::Base, _) if number(Bank::Address) == Some(RIP) => {
            (term.modrm, term.address) = (NO_BASE, address::RELATIVE);
        }
        (Place::Base, _) => {
            let base = number(Bank::Gpr64)?;
            (term.modrm, term.sib) = (base & 7, base & 7);
            (term.rex, term.address) = (extended(base, 1), address::of_base(base));
        }
        (Place::Index, _) => {
            let index = match number(Bank::Address) {
                Some(RIZ) => NO_INDEX,
                _ => number(Bank::Gpr64).filter(|&index| index != NO_INDEX)?,
            };
            (term.sib, term.rex) = ((index & 7) << 3, extended(index, 2));
            term.address = address::SIB;
        }
        (Place::Segment, _) => {
            term.segment = *SEGMENT_PREFIXES.get(usize::from(number(Bank::Segment)?))?;
        }
    }
    Some(term)
}
