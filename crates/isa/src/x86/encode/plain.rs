//! Encodes the commonest instructions with no branch that depends on the instruction.

use exegete_model::container::Container;
use exegete_model::reach::Reach;
use exegete_model::x86::stencil::{self, OpcodeStencil, Place, Stencil, Term, Terms, VALUES};
use exegete_model::{NEAR_SLOTS, PackError};

use super::form::Form;
use super::write::Out;
use crate::Inst;

pub(crate) struct Plain {
    by_opcode: &'static [OpcodeStencil],
    stencils: Reach<'static, Stencil>,
    terms: &'static Terms,
}

impl Plain {
    pub fn new(container: Container<'static>) -> Result<Self, PackError> {
        Ok(Self {
            by_opcode: container.section(stencil::OPCODE_STENCILS)?,
            stencils: container.reach(stencil::STENCILS)?,
            terms: container.single(stencil::TERMS)?,
        })
    }

    /// Appends the bytes of `inst`, unless it is rare or wrong.
    #[inline(always)]
    pub fn encode(&self, inst: &Inst, bytes: &mut Vec<u8>) -> Option<()> {
        let opcode = self.by_opcode.get(inst.opcode().index())?;
        let stencil = self.stencils.at(opcode.stencil);
        let from = |slot: u8| &inst.values[usize::from(slot % NEAR_SLOTS)..];
        let value = |slot: u8| from(slot)[0];
        let head = &inst.head;
        let shape = u32::from(head.registers.get()) | u32::from(head.prefixes.get()) << 16;
        let immediate = value(stencil.immediate_slot).cast_unsigned();
        let condition = value(stencil.condition_slot) & i64::from(stencil.condition_mask);
        let is_fit = shape == stencil.registers.get()
            && head.count == stencil.count
            && value(stencil.tie[0]) == value(stencil.tie[1])
            && immediate.wrapping_sub(stencil.least.get()) <= stencil.range.get()
            && (0..16).contains(&condition);
        is_fit.then_some(())?;

        let [reg, rm] =
            [0, 1].map(|at| value(stencil.slots[at]) & i64::from(stencil.masks[at].get()));
        let &[base, scale, index, displacement, segment] =
            from(stencil.memory_slot).first_chunk()?;
        let if_memory = i64::from(stencil.memory_mask);
        let all = reg | rm | (base | scale | index | segment) & if_memory;
        let displacement = i32::try_from(displacement & if_memory).ok();
        let displacement = displacement.filter(|_| (0..VALUES as i64).contains(&all))?;
        let term =
            |place: Place, value: i64| self.terms[place as usize][value as usize % VALUES].bits();
        let address = term(Place::Base, base)
            | term(Place::Scale, scale)
            | term(Place::Index, index)
            | term(Place::Segment, segment);
        let operands =
            term(Place::Reg, reg) | term(Place::Rm, rm) | address & if_memory.cast_unsigned();
        let misfit = Term::from_bits(operands ^ stencil.term.bits());
        let term = Term::from_bits(operands | stencil.term.bits());
        (term.is_declined == 0 && misfit.banks == [0; 2]).then_some(())?;

        let form = Form::of(term.address, displacement.into());
        let opcode_byte = opcode.byte | condition as u8;
        let modrm = form.modrm(term.modrm) | opcode_byte & stencil.shared_bits;
        let written = Out::append(
            bytes,
            #[inline(always)]
            |out| {
                out.byte_if(term.segment != 0, term.segment);
                out.first(stencil.prefixes, stencil.lengths[0].into());
                out.byte_if(term.rex != 0, term.rex);
                out.first(stencil.escapes, stencil.lengths[1].into());
                out.first([opcode_byte], stencil.has_modrm.into());
                out.first([modrm, term.sib], form.head_bytes.into());
                out.first(displacement.to_le_bytes(), form.displacement_bytes.into());
                out.first(immediate.to_le_bytes(), stencil.immediate_bytes.into());
                Ok(())
            },
        );
        written.ok()
    }
}

#[cfg(test)]
mod tests {
    use exegete_model::x86::Space;

    use super::*;
    use crate::isa::Engine;
    use crate::{Isa, Operand, Reg};

    #[test]
    fn what_it_encodes_the_general_encoder_encodes_alike() {
        const NUMBERS: [i64; 12] = [
            0,
            1,
            2,
            4,
            8,
            15,
            127,
            255,
            0x7fff,
            0xffff,
            0x7fff_ffff,
            0xffff_ffff,
        ];
        let isa = Isa::x86_64();
        let Engine::X86(engine) = &isa.engine else {
            unreachable!()
        };
        let mut random = fastrand::Rng::with_seed(1);
        let (mut legacy, mut plain) = (0, 0);
        for _ in 0..100_000 {
            let code: [u8; 15] = std::array::from_fn(|at| match at {
                0 => [0x66, 0x41, 0x48, 0x4e, 0x64, 0x0f, random.u8(..)][random.usize(..7)],
                1 if random.u8(..3) == 0 => 0x0f,
                _ => random.u8(..),
            });
            let Ok(mut inst) = isa.decode(&code) else {
                continue;
            };
            let is_taken = |inst: &Inst| {
                let (mut quick, mut general) = (Vec::new(), Vec::new());
                let is_taken = engine.plain_encoder.encode(inst, &mut quick).is_some();
                let outcome = isa.encode_any(inst, &mut general);
                assert!(
                    if is_taken {
                        outcome.is_ok() && quick == general
                    } else {
                        quick.is_empty()
                    },
                    "{inst:?}"
                );
                is_taken
            };
            let encoding = isa.opcode(inst.opcode()).x86();
            legacy += u32::from(encoding.is_some_and(|encoding| encoding.space() == Space::Legacy));
            plain += u32::from(is_taken(&inst));
            // Operands at and past every limit, and of the wrong kind.
            for index in 0..inst.head.count.into() {
                let number = NUMBERS[random.usize(..NUMBERS.len())] + random.i64(0..2);
                let kept = inst.operand(index).unwrap();
                let register = Reg(random.u16(..isa.registers().len() as u16 + 9));
                for operand in [
                    Reg::NONE.into(),
                    register.into(),
                    Operand::Imm(number),
                    Operand::Imm(-number),
                    kept,
                ] {
                    inst.set(index, operand);
                    is_taken(&inst);
                }
            }
        }
        assert!(plain > legacy / 2, "{plain} of {legacy}");
    }
}
