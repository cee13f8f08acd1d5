//! The meaning of a field, in both directions.

use exegete_model::bitfield::{self, CODECS, GATES, Gate, I32, REFUSED, Sections, VALUES};
use exegete_model::container::Container;
use exegete_model::decode_table::OperandView;
use exegete_model::{PackError, Reg};

use super::Selection;
use crate::Operand;

pub(super) struct Codecs {
    rows: &'static [bitfield::Codec],
    values: &'static [I32],
    gates: &'static [Gate],
}

impl Codecs {
    pub fn new(container: Sections<Container<'static>>) -> Result<Self, PackError> {
        Ok(Self {
            rows: container.section(CODECS)?,
            values: container.section(VALUES)?,
            gates: container.section(GATES)?,
        })
    }

    pub fn of(&self, operand: OperandView<'_>) -> Option<Codec> {
        let row = self.rows.get(usize::from(operand.hook()?))?;
        let values = match row.scale.get() {
            0 => self
                .values
                .get(row.values.get() as usize..)?
                .get(..1usize.checked_shl(row.bits.into())?)?,
            _ => &[],
        };
        Some(Codec {
            row,
            values,
            gates: row.gates.of(self.gates),
        })
    }
}

/// The codec of one operand.
#[derive(Clone, Copy, Debug)]
pub(super) struct Codec {
    row: &'static bitfield::Codec,
    values: &'static [I32],
    gates: &'static [Gate],
}

impl Codec {
    /// How many raw values the field has.
    pub fn count(self) -> u64 {
        1 << (self.row.bits % 64)
    }

    pub fn is_register(self) -> bool {
        self.row.is_register != 0
    }

    /// The operand that a raw value stands for.
    pub fn decode(self, raw: u64) -> Option<Operand> {
        let value = match i64::from(self.row.scale.get()) {
            0 => Some(self.values.get(raw as usize)?.get())
                .filter(|&value| value != REFUSED)?
                .into(),
            _ if raw == 0 && self.row.refuses_zero != 0 => return None,
            scale if self.row.is_signed != 0 && raw >= self.count() / 2 => {
                (raw.wrapping_sub(self.count()) as i64).wrapping_mul(scale)
            }
            scale => (raw as i64).wrapping_mul(scale),
        };
        Some(if self.is_register() {
            Operand::Reg(Reg(value as u16))
        } else {
            Operand::Imm(value)
        })
    }

    /// The raw value that decodes to `operand`.
    pub fn encode(self, operand: Operand) -> Option<u64> {
        let value = number(operand);
        // Most lists count up from their first value.
        let guess = match (self.row.scale.get(), self.values.first()) {
            (0, first) => value.wrapping_sub(first.map_or(0, |first| first.get().into())),
            (scale, _) => value.wrapping_div(scale.into()),
        } as u64
            % self.count();
        let mut raws = std::iter::once(guess).chain(0..self.values.len() as u64);
        raws.find(|&raw| self.decode(raw) == Some(operand))
    }

    /// Whether the processor has this value of the operand.
    pub fn allows(self, operand: Operand, selection: &Selection) -> bool {
        let mut gates = self.gates.iter();
        gates.all(|gate| {
            i64::from(gate.value.get()) != number(operand) || selection.holds(gate.condition)
        })
    }
}

fn number(operand: Operand) -> i64 {
    match operand {
        Operand::Reg(reg) => reg.0.into(),
        Operand::Imm(value) => value,
    }
}
