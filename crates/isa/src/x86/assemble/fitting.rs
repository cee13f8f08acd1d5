//! Fits a statement to one opcode's template.

use exegete_model::schema::Piece;
use exegete_model::x86::{Codec, Comparison, Field};
use exegete_model::{Flags, Opcode, OpcodeId, Reg};

use super::cursor::Cursor;
use super::{PlainAssembler, is_reversed};
use crate::x86::Address;
use crate::x86::print::{CONDITIONS, ROUNDINGS, comparison_name};
use crate::{Inst, Operand};

/// The other names of conditions, with their numbers.
const SYNONYMS: [(&str, i64); 14] = [
    ("c", 2),
    ("nae", 2),
    ("nb", 3),
    ("nc", 3),
    ("z", 4),
    ("nz", 5),
    ("na", 6),
    ("nbe", 7),
    ("pe", 10),
    ("po", 11),
    ("nge", 12),
    ("nl", 13),
    ("ng", 14),
    ("nle", 15),
];

type Operands = [Option<Operand>; Inst::MAX_OPERANDS];

impl PlainAssembler<'_> {
    /// The instance of the opcode that prints as the text at `cursor`. It may have no encoding.
    pub(super) fn fit(
        &self,
        id: OpcodeId,
        mut cursor: Cursor<'_>,
        displacement: &dyn Fn(&str) -> Option<i64>,
    ) -> Option<Inst> {
        let [template, _] = self.engine.templates.get(id.index())?;
        cursor.literal(template.head.of(self.isa.strings()))?;
        let mut operands = Operands::default();
        for piece in template.pieces.of(self.engine.pieces) {
            let slots = operands.get_mut(usize::from(piece.operand)..)?;
            self.read(piece, &mut cursor, slots, displacement)?;
            cursor.literal(piece.text.of(self.isa.strings()))?;
        }
        let opcode = self.isa.get_opcode(id).filter(|_| cursor.is_at_end())?;
        is_known(opcode).then(|| complete(opcode, operands))?
    }

    /// Reads the operand of `piece` into the start of `slots`.
    fn read(
        &self,
        piece: &Piece,
        cursor: &mut Cursor<'_>,
        slots: &mut [Option<Operand>],
        displacement: &dyn Fn(&str) -> Option<i64>,
    ) -> Option<()> {
        // A name within a mnemonic counts only if the rest of the mnemonic follows it.
        let mut named = |mut names: &mut dyn Iterator<Item = (&[u8], i64)>| {
            let (name, value) = Iterator::find(&mut names, |(name, _)| {
                let mut ahead = *cursor;
                ahead.skip(name) && ahead.skip(piece.text.of(self.isa.strings()))
            })?;
            cursor.literal(name).map(|()| value)
        };
        let operand: Operand = match Codec::from_byte(piece.codec.get() as u8) {
            Codec::Register => self.register(cursor)?.into(),
            Codec::Immediate | Codec::Byte => cursor.number()?.into(),
            Codec::PcRelative => displacement(cursor.rest())?.into(),
            Codec::Memory => {
                let parts = slots.get_mut(..5)?.iter_mut().zip(self.address(cursor)?);
                parts.for_each(|(slot, part)| *slot = Some(part));
                return Some(());
            }
            Codec::Condition => {
                let own = CONDITIONS.iter().map(|name| name.trim_ascii_end()).zip(0..);
                named(&mut own.chain(SYNONYMS.map(|(name, code)| (name.as_bytes(), code))))?.into()
            }
            Codec::Rounding => {
                named(&mut ROUNDINGS.into_iter().map(|name| &name[..]).zip(0..))?.into()
            }
            Codec::ComparisonName => {
                let numbering = Comparison::from_byte(piece.argument);
                let name = |number| Some((comparison_name(numbering, number)?.as_bytes(), number));
                *slots.first_mut()? = named(&mut (0..32).filter_map(name)).map(Operand::Imm);
                return Some(());
            }
            Codec::ComparisonNumber if slots.first()?.is_some() => return cursor.literal(b" "),
            Codec::ComparisonNumber => {
                let number = cursor.literal(b" $").and_then(|()| cursor.number())?;
                cursor.literal(b",").map(|()| number)?.into()
            }
            _ => return None,
        };
        (*slots.first_mut()?.get_or_insert(operand) == operand).then_some(())
    }

    fn register(&self, cursor: &mut Cursor<'_>) -> Option<Reg> {
        let name = Some(cursor.word()).filter(|name| !name.is_empty())?;
        self.registers.get(name.as_bytes()).copied()
    }

    fn address(&self, cursor: &mut Cursor<'_>) -> Option<Address> {
        let mut address = Address::new(Reg::NONE, 0);
        if cursor.skip(b"%") {
            address.segment = self.register(cursor)?;
            cursor.literal(b":")?;
        }
        if !cursor.skip(b"(") {
            address.displacement = cursor.number()?;
            if !cursor.skip(b"(") {
                return Some(address);
            }
        }
        if cursor.skip(b"%") {
            address.base = self.register(cursor)?;
        }
        if cursor.skip(b",%") {
            address.index = self.register(cursor)?;
            address.scale = if cursor.skip(b",") {
                cursor.number()?
            } else {
                1
            };
        }
        cursor.literal(b")")?;
        Some(address).filter(|address| (address.base, address.index) != (Reg::NONE, Reg::NONE))
    }
}

/// Whether LLVM's assembler has the opcode. Some that it cannot match, it turns others into.
fn is_known(opcode: Opcode<'_>) -> bool {
    !opcode.is(Flags::CODEGEN_ONLY)
        || is_reversed(opcode)
        || opcode.name() == "JMP_4"
        || opcode
            .operands()
            .any(|info| info.x86_field() == Field::Condition)
}

/// The instruction with these operands and those that are tied to them, if each suits its place.
fn complete(opcode: Opcode<'_>, mut operands: Operands) -> Option<Inst> {
    for [first, second] in opcode.ties() {
        let [first, second] = operands.get_disjoint_mut([first, second]).ok()?;
        (*first, *second) = (first.or(*second), second.or(*first));
    }
    // A push of 64 bits has the prefixes of 32.
    let bits =
        (opcode.x86()?.operand_bits()).filter(|&bits| bits == 16 || opcode.mnemonic() != "push");
    for info in opcode.operands() {
        match operands.get_mut(info.flat_index())?.as_mut()? {
            Operand::Reg(reg) if info.class().is_some_and(|class| !class.contains(*reg)) => {
                return None;
            }
            // A branch of 16 bits would cut the instruction pointer.
            Operand::Imm(_) if opcode.label().is_some() && bits == Some(16) => return None,
            // A number as wide as the operation may stand for a short negative one.
            Operand::Imm(value)
                if info.x86_field() == Field::Immediate && info.row().coding != 0 =>
            {
                if let Some(bits) = bits.filter(|&bits| *value >> (bits - 1) == 1) {
                    *value -= 1 << bits;
                }
            }
            _ => {}
        }
    }
    let mut operands = operands.into_iter().take(opcode.flat_operand_count());
    operands.try_fold(Inst::new(opcode), |inst, operand| Some(inst.with(operand?)))
}
