//! Instructions to bytes. Operands are first sorted into fields, then the fields are written out.
//! What compilers mostly emit takes [`plain`] instead.

mod form;
mod plain;
mod write;

use exegete_model::x86::modrm::{RIP, RIZ};
use exegete_model::x86::stencil::address;
use exegete_model::x86::{Attributes, Bank, Encoding, Field, SEGMENT_PREFIXES, Space, immediates};
use exegete_model::{Opcode, OperandInfo};

use self::form::Form;
pub(crate) use self::plain::Plain;
use super::banks::Banks;
use super::{Address, Engine};
use crate::{EncodeError, Inst, Reg};

type Result<T = ()> = std::result::Result<T, EncodeError>;

/// The index number that means none.
const NO_INDEX: u8 = 4;
/// The r/m or base number that, with no displacement, means no base.
const NO_BASE: u8 = 5;

/// The values that an instruction's operands give to the parts of its encoding.
#[derive(Default)]
struct Fields {
    reg: u8,
    /// The r/m register, the base, or the register in the opcode byte.
    rm: u8,
    /// The X3 and X4 bits, as bits 3 and 4.
    index: u8,
    vvvv: u8,
    aaa: u8,
    rounding: Option<u8>,
    opcode_offset: u8,
    /// ModRM's mod and r/m, for memory.
    mod_rm: u8,
    sib: Option<u8>,
    /// A value and its size, as are the immediates.
    displacement: (i64, u16),
    immediates: [(i64, u16); 2],
    segment: Option<u8>,
    address32: Option<bool>,
    needs_rex: bool,
    has_high_byte: bool,
}

impl Engine {
    pub(crate) fn encode(&self, opcode: Opcode<'_>, inst: &Inst, bytes: &mut Vec<u8>) -> Result {
        let encoding = opcode.x86().ok_or(EncodeError::NoEncoding)?;
        let mut encoder = Encoder {
            banks: self.banks,
            encoding,
            inst,
            fields: Fields::default(),
        };
        encoder.fields.address32 = encoding.address_bits().map(|bits| bits == 32);
        opcode
            .operands()
            .try_for_each(|operand| encoder.place(operand))?;
        write::Out::append(bytes, |out| encoder.write(out))
    }
}

struct Encoder<'a> {
    banks: Banks,
    encoding: Encoding<'a>,
    inst: &'a Inst,
    fields: Fields,
}

impl Encoder<'_> {
    #[inline(always)]
    fn place(&mut self, operand: OperandInfo<'_>) -> Result {
        let (at, bank) = (operand.flat_index(), operand.x86_bank());
        match operand.x86_field() {
            Field::None => return Err(EncodeError::NoEncoding),
            Field::Reg => self.fields.reg = self.register(at, bank)?,
            Field::Rm => {
                self.fields.rm = self.register(at, bank)?;
                if !bank.is_gpr() {
                    // A vector register's fifth bit is X3, not B4.
                    self.fields.index = self.fields.rm >> 1 & 8;
                    self.fields.rm &= 15;
                }
            }
            Field::OpcodeReg => {
                self.fields.rm = self.register(at, bank)?;
                self.fields.opcode_offset = self.fields.rm & 7;
            }
            Field::Vvvv => self.fields.vvvv = self.register(at, bank)?,
            Field::Mask => {
                self.fields.aaa = match self.register(at, bank)? {
                    // k0 would mean no mask, which is another opcode.
                    0 => return Err(EncodeError::Register(at)),
                    number => number,
                }
            }
            Field::ImmediateReg => {
                let high = i64::from(self.register(at, bank)? << 4);
                self.fields.immediates[0] = (self.fields.immediates[0].0 | high, 1);
            }
            Field::ImmediateLow => self.fields.immediates[0].0 |= i64::from(self.below(at, 16)?),
            Field::Memory => self.memory(at, bank)?,
            Field::Immediate => {
                self.immediate(at, operand.row().bytes.get(), operand.row().coding != 0)?
            }
            Field::Condition => self.fields.opcode_offset = self.below(at, 16)?,
            // EVEX stores vvvv inverted, but these two as they are.
            Field::DefaultFlags => self.fields.vvvv |= !self.below(at, 16)? & 15,
            Field::SourceCondition => {
                let condition = self.below(at, 16)?;
                self.fields.aaa = condition & 7;
                self.fields.vvvv |= (!condition & 8) << 1;
            }
            Field::Rounding => self.fields.rounding = Some(self.below(at, 4)?),
            Field::Absolute => {
                self.immediate(
                    at,
                    if self.fields.address32 == Some(true) {
                        4
                    } else {
                        8
                    },
                    false,
                )?;
                self.segment(at + 1)?;
            }
            Field::SourceIndex => {
                self.string_register(at, 6)?;
                self.segment(at + 1)?;
                self.fields.segment.take_if(|prefix| *prefix == 0x3e);
            }
            Field::DestinationIndex => self.string_register(at, 7)?,
        }
        Ok(())
    }

    /// The number of a register in `bank`, if this encoding has the bits for it.
    #[inline(always)]
    fn number(&self, bank: Bank, reg: Reg) -> Option<u8> {
        let extended = match bank.is_gpr() {
            true => self.encoding.has(Attributes::EXTENDED_GPRS),
            false => self.encoding.space() == Space::Evex,
        };
        self.banks
            .number(bank, reg)
            .filter(|&number| number < 16 || extended)
    }

    #[inline(always)]
    fn register(&mut self, at: usize, bank: Bank) -> Result<u8> {
        let reg = self.inst.reg(at).unwrap_or_default();
        if bank != Bank::Gpr8 {
            return self.number(bank, reg).ok_or(EncodeError::Register(at));
        }
        let (plain, with_rex) = (self.number(bank, reg), self.number(Bank::Gpr8Rex, reg));
        self.fields.needs_rex |= plain.is_none();
        self.fields.has_high_byte |= with_rex.is_none();
        plain.or(with_rex).ok_or(EncodeError::Register(at))
    }

    fn below(&self, at: usize, limit: i64) -> Result<u8> {
        let value = self.inst.imm(at).filter(|value| (0..limit).contains(value));
        value
            .map(|value| value as u8)
            .ok_or(EncodeError::Immediate(at))
    }

    #[inline(always)]
    fn immediate(&mut self, at: usize, bytes: u16, extended: bool) -> Result {
        let value = self
            .inst
            .imm(at)
            .filter(|value| immediates(bytes, extended).contains(value));
        let slot = usize::from(self.fields.immediates[0].1 != 0);
        self.fields.immediates[slot] = (value.ok_or(EncodeError::Immediate(at))?, bytes);
        Ok(())
    }

    #[inline(always)]
    fn segment(&mut self, at: usize) -> Result {
        if self.inst.reg(at) != Some(Reg::NONE) {
            let number = self.register(at, Bank::Segment)?;
            self.fields.segment = SEGMENT_PREFIXES.get(usize::from(number)).copied();
        }
        Ok(())
    }

    #[inline(always)]
    fn address_size(&mut self, at: usize, is_32: bool) -> Result {
        match self.fields.address32.replace(is_32) {
            Some(other) if other != is_32 => Err(EncodeError::Register(at)),
            _ => Ok(()),
        }
    }

    /// The number of a base or an index, which also sets the address size.
    #[inline(always)]
    fn address_register(&mut self, at: usize, reg: Reg) -> Result<u8> {
        let wide = self.number(Bank::Gpr64, reg);
        self.address_size(at, wide.is_none())?;
        wide.or_else(|| self.number(Bank::Gpr32, reg))
            .ok_or(EncodeError::Register(at))
    }

    /// Whether `reg` is the register at `place` in [`Bank::Address`], in either size.
    #[inline(always)]
    fn is_special(&mut self, at: usize, reg: Reg, place: u8) -> Result<bool> {
        let is_32 = reg == self.banks.register(Bank::Address, place + 1);
        if !is_32 && reg != self.banks.register(Bank::Address, place) {
            return Ok(false);
        }
        self.address_size(at, is_32).map(|()| true)
    }

    fn string_register(&mut self, at: usize, number: u8) -> Result {
        let found = self.address_register(at, self.inst.reg(at).unwrap_or_default())?;
        if found == number {
            Ok(())
        } else {
            Err(EncodeError::Register(at))
        }
    }

    /// The index field of the SIB byte, if the address names an index.
    #[inline(always)]
    fn index(&mut self, at: usize, reg: Reg, bank: Bank) -> Result<Option<u8>> {
        if !bank.is_gpr() {
            let number = self.register(at, bank)?;
            self.fields.index = number & 8;
            self.fields.vvvv |= number & 16;
            return Ok(Some(number & 7));
        }
        if reg == Reg::NONE {
            return Ok(None);
        }
        if self.is_special(at, reg, RIZ)? {
            return Ok(Some(NO_INDEX));
        }
        self.fields.index = self.address_register(at, reg)?;
        if self.fields.index == NO_INDEX {
            return Err(EncodeError::Register(at));
        }
        Ok(Some(self.fields.index & 7))
    }

    #[inline(always)]
    fn memory(&mut self, at: usize, index_bank: Bank) -> Result {
        let address = Address::of(self.inst, at).ok_or(EncodeError::Register(at))?;
        let Address {
            base,
            scale,
            displacement,
            ..
        } = address;
        if !matches!(scale, 1 | 2 | 4 | 8) {
            return Err(EncodeError::Immediate(at + 1));
        }
        if i32::try_from(displacement).is_err() {
            return Err(EncodeError::Immediate(at + 3));
        }
        self.segment(at + 4)?;
        let index = self.index(at + 2, address.index, index_bank)?;
        let has_sib = index.is_some() || self.encoding.has(Attributes::SIB);
        let (base, registers) = if self.is_special(at, base, RIP)? {
            (NO_BASE, address::RELATIVE)
        } else if base == Reg::NONE {
            (NO_BASE, address::BASELESS | address::SIB)
        } else {
            self.fields.rm = self.address_register(at, base)?;
            (self.fields.rm & 7, address::of_base(self.fields.rm))
        };
        let shift = self.encoding.disp8_shift();
        let scaled = Some(displacement >> shift).filter(|scaled| scaled << shift == displacement);
        let scaled = scaled.unwrap_or(i64::MAX);
        let form = Form::of(registers | (u8::from(has_sib) * address::SIB), scaled);
        self.fields.displacement = match form.displacement_bytes {
            Form::IMPOSSIBLE => {
                return Err(EncodeError::Conflict(
                    "an address relative to rip has no index",
                ));
            }
            1 => (scaled, 1),
            bytes => (displacement, bytes.into()),
        };
        let sib = (scale.ilog2() as u8) << 6 | index.unwrap_or(NO_INDEX) << 3 | base;
        self.fields.mod_rm = form.modrm(base);
        self.fields.sib = (form.head_bytes == 2).then_some(sib);
        Ok(())
    }
}
