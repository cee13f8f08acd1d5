//! The way through any instruction.

use exegete_model::x86::decoding::{Context, Recipe, SPARE_SLOT};
use exegete_model::x86::modrm::{
    self, LAYOUTS, Layout, MODRMS, NO_BASE, NO_INDEX, NO_SIB, RIZ_INDEX,
};
use exegete_model::x86::{Bank, Field, Map, Space};
use exegete_model::{Opcode, Pack, Reg};

use super::prefixes::Head;
use super::{Window, put_address, put_rest};
use crate::x86::Engine;
use crate::{Inst, Prefixes};

impl Engine {
    /// The size of the instruction, or the number of bytes that show it to be invalid.
    #[inline(always)]
    pub(super) fn decode_general(
        &self,
        pack: &Pack<'_>,
        window: Window<'_>,
        available: usize,
        inst: &mut Inst,
    ) -> Result<usize, usize> {
        let head = Head::read(window, available)?;
        let (word, mut opcode) = (window.word(head.end + 1), window.byte(head.end));
        let mut end = head.end + 1;
        let modrm = word as u8;
        let facts = &MODRMS[usize::from(modrm)];
        let mut column = opcode;
        match head.context.map {
            // Its opcode byte comes last.
            Map::ThreeDNow => {
                end += 1;
                opcode = window.byte(head.end + 1 + facts.bytes(word));
                column = opcode;
            }
            // `nop` is `xchg` once a prefix extends its register.
            Map::OneByte if opcode == 0x90 && head.b != 0 => column = 0x91,
            _ => {}
        }
        let cell = self.tables.cell(head.context, column).ok_or(end)?;
        let has_modrm = cell.split != 0;
        let chosen = self
            .tables
            .choose(cell, modrm)
            .filter(|(choice, _)| choice.opcode != 0);
        let chosen @ (_, recipe) = chosen.ok_or(end + usize::from(has_modrm))?;
        end += usize::from(has_modrm) * facts.bytes(word);
        put_rest(inst, chosen, opcode, window.word(end));
        end += usize::from(recipe.immediate_bytes);
        inst.add_prefixes(head.prefixes);

        let mut rm = if has_modrm { modrm } else { opcode } & 7 | head.b;
        if head.context.space == Space::Evex && recipe.rm.bank > Bank::Gpr64 as u8 {
            rm += head.x << 1 & 16;
        }
        let mut is_valid =
            self.put_register(inst, &recipe.reg, modrm >> 3 & 7 | head.r, head.has_rex)
                & self.put_register(inst, &recipe.rm, rm, head.has_rex)
                & self.put_register(inst, &recipe.vvvv, head.vvvv, true)
                & self.put_register(inst, &recipe.mask, head.aaa, true)
                & (rm < 32)
                & (head.vvvv & recipe.unused_vvvv == 0);
        let mut shows_address_size = recipe.is_address32 != 0;
        if recipe.memory != SPARE_SLOT {
            let layout = &LAYOUTS[facts.layout(word) % LAYOUTS.len()];
            is_valid &= recipe.needs_sib == 0 || layout.index != NO_SIB;
            is_valid &= recipe.index_bank == Bank::Gpr64 as u8 || head.x & head.vvvv & 16 == 0;
            let address = self.address(&head, recipe, layout, word);
            shows_address_size |=
                layout.base != NO_BASE || address[2] != 0 && recipe.index_bank == Bank::Gpr64 as u8;
            put_address(inst, recipe.memory, address);
        }
        if recipe.has_rare_fields != 0 {
            let has_index;
            (end, has_index) =
                self.put_rare_fields(pack.opcode(inst.opcode()), &head, window, end, inst);
            shows_address_size |= has_index;
        }
        if head.has(Context::ADDRESS_SIZE) && !shows_address_size {
            inst.add_prefixes(Prefixes::ADDR32);
        }
        inst.head.size = end as u8;
        if is_valid { Ok(end) } else { Err(end) }
    }

    #[inline(always)]
    fn address_register(&self, code: u8, extension: u8, is_32: bool) -> Reg {
        modrm::register(code, extension, is_32).map_or(Reg::NONE, |(bank, number)| {
            self.banks.register(bank, number)
        })
    }

    #[inline(always)]
    fn segment(&self, head: &Head) -> i64 {
        head.segment.map_or(0, |number| {
            self.banks.register(Bank::Segment, number).0.into()
        })
    }

    #[inline(always)]
    fn address(&self, head: &Head, recipe: &Recipe, layout: &Layout, word: u64) -> [i64; 5] {
        let register = |code, extension| {
            self.address_register(code, extension, head.has(Context::ADDRESS_SIZE))
        };
        let index = match layout.index {
            code if recipe.index_bank != Bank::Gpr64 as u8 => {
                let low = if code < 8 { code } else { 4 };
                self.banks
                    .by_byte(recipe.index_bank, low | head.x | head.vvvv & 16)
            }
            NO_INDEX | RIZ_INDEX if recipe.needs_sib != 0 && head.x == 0 => Reg::NONE,
            // LLVM knows that `rsp` and `r12` need a SIB byte, but not that `r20` and `r28` do.
            NO_INDEX if head.b >= 16 && layout.base != NO_BASE => register(RIZ_INDEX, head.x),
            code => register(code, head.x),
        };
        let after = word >> (8 * layout.head);
        let displacement = match layout.displacement_bytes {
            0 => 0,
            1 => i64::from(after as i8) << (recipe.disp8_shift % 8),
            _ => i64::from(after as i32),
        };
        let base = register(layout.base, head.b);
        [
            base.0.into(),
            layout.scale.into(),
            index.0.into(),
            displacement,
            self.segment(head),
        ]
    }

    /// Stores the fields that recipes leave out, given where the first immediate ends. It returns
    /// where the instruction ends, and whether it has a string operand.
    #[inline(always)]
    fn put_rare_fields(
        &self,
        opcode: Opcode<'_>,
        head: &Head,
        window: Window<'_>,
        mut end: usize,
        inst: &mut Inst,
    ) -> (usize, bool) {
        let is_32 = head.has(Context::ADDRESS_SIZE);
        let (mut has_index, mut has_immediate) = (false, false);
        for operand in opcode.operands() {
            let (slot, field) = (operand.flat_index() as u8, operand.x86_field());
            let mut take = |bytes| {
                end += bytes;
                window.word(end - bytes)
            };
            let value = match field {
                Field::Immediate if !std::mem::replace(&mut has_immediate, true) => continue,
                // Only `enter` has a second immediate that is signed.
                Field::Immediate if operand.type_name() == "i8imm" => (take(1) as i8).into(),
                Field::Immediate => (take(1) as u8).into(),
                Field::ImmediateReg => self
                    .banks
                    .register(operand.x86_bank(), take(1) as u8 >> 4)
                    .0
                    .into(),
                Field::ImmediateLow => (window.byte(end - 1) & 15).into(),
                Field::DefaultFlags => (!head.vvvv & 15).into(),
                Field::SourceCondition => (!head.vvvv >> 1 & 8 | head.aaa).into(),
                Field::Rounding => (head.context.bits / Context::L % 4).into(),
                Field::Absolute if is_32 => (take(4) as u32).into(),
                Field::Absolute => take(8) as i64,
                Field::SourceIndex => self.address_register(6, 0, is_32).0.into(),
                Field::DestinationIndex => self.address_register(7, 0, is_32).0.into(),
                _ => continue,
            };
            inst.put(slot, value);
            has_index |= matches!(field, Field::SourceIndex | Field::DestinationIndex);
            if matches!(field, Field::Absolute | Field::SourceIndex) {
                inst.put(slot + 1, self.segment(head));
            }
        }
        (end, has_index)
    }
}
