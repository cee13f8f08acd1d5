//! Instructions to bytes. Operands are first sorted into fields, then the fields are written out.

use exegete_model::x86::{Attributes, Bank, Encoding, Field, Map, ModRm, Prefix, Space};
use exegete_model::{Opcode, OperandInfo};

use super::banks::{Banks, RIP, RIZ, SEGMENT_PREFIXES};
use super::{Address, Engine};
use crate::{EncodeError, Inst, Prefixes, Reg};

type Result<T = ()> = std::result::Result<T, EncodeError>;

/// The r/m or base number that calls for a SIB byte, and the index number that means none.
const SIB: u8 = 4;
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
        let start = bytes.len();
        let mut result = encoder.write(bytes);
        if bytes.len() - start > 15 {
            result = Err(EncodeError::Conflict(
                "the instruction would be longer than 15 bytes",
            ));
        }
        result.inspect_err(|_| bytes.truncate(start))
    }
}

struct Encoder<'a> {
    banks: Banks,
    encoding: Encoding<'a>,
    inst: &'a Inst,
    fields: Fields,
}

impl Encoder<'_> {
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
    fn number(&self, bank: Bank, reg: Reg) -> Option<u8> {
        let extended = match bank.is_gpr() {
            true => self.encoding.has(Attributes::EXTENDED_GPRS),
            false => self.encoding.space() == Space::Evex,
        };
        self.banks
            .number(bank, reg)
            .filter(|&number| number < 16 || extended)
    }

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

    /// One that the CPU sign-extends must fit as signed; any other may also fit as unsigned.
    fn immediate(&mut self, at: usize, bytes: u16, extended: bool) -> Result {
        let half = 1i128 << (8 * bytes.clamp(1, 8) - 1);
        let range = -half..if extended { half } else { 2 * half };
        let value = self
            .inst
            .imm(at)
            .filter(|&value| range.contains(&value.into()));
        let slot = usize::from(self.fields.immediates[0].1 != 0);
        self.fields.immediates[slot] = (value.ok_or(EncodeError::Immediate(at))?, bytes);
        Ok(())
    }

    fn segment(&mut self, at: usize) -> Result {
        if self.inst.reg(at) != Some(Reg::NONE) {
            let number = self.register(at, Bank::Segment)?;
            self.fields.segment = SEGMENT_PREFIXES.get(usize::from(number)).copied();
        }
        Ok(())
    }

    fn address_size(&mut self, at: usize, is_32: bool) -> Result {
        match self.fields.address32.replace(is_32) {
            Some(other) if other != is_32 => Err(EncodeError::Register(at)),
            _ => Ok(()),
        }
    }

    /// The number of a base or an index, which also sets the address size.
    fn address_register(&mut self, at: usize, reg: Reg) -> Result<u8> {
        let wide = self.number(Bank::Gpr64, reg);
        self.address_size(at, wide.is_none())?;
        wide.or_else(|| self.number(Bank::Gpr32, reg))
            .ok_or(EncodeError::Register(at))
    }

    /// Whether `reg` is the register at `place` in [`Bank::Address`], in either size.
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
            return Ok(Some(SIB));
        }
        self.fields.index = self.address_register(at, reg)?;
        if self.fields.index == SIB {
            return Err(EncodeError::Register(at));
        }
        Ok(Some(self.fields.index & 7))
    }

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
        self.fields.displacement = (displacement, 4);
        if self.is_special(at, base, RIP)? {
            self.fields.mod_rm = NO_BASE;
            return match has_sib {
                true => Err(EncodeError::Conflict(
                    "an address relative to rip has no index",
                )),
                false => Ok(()),
            };
        }
        let mut base_field = NO_BASE;
        if base != Reg::NONE {
            self.fields.rm = self.address_register(at, base)?;
            base_field = self.fields.rm & 7;
            let shift = self.encoding.disp8_shift();
            let scaled = displacement >> shift;
            (self.fields.mod_rm, self.fields.displacement) =
                if displacement == 0 && base_field != NO_BASE {
                    (0x00, (0, 0))
                } else if scaled << shift == displacement && i8::try_from(scaled).is_ok() {
                    (0x40, (scaled, 1))
                } else {
                    (0x80, (displacement, 4))
                };
        }
        if has_sib || base_field == SIB || base == Reg::NONE {
            self.fields.sib =
                Some((scale.ilog2() as u8) << 6 | index.unwrap_or(SIB) << 3 | base_field);
            base_field = SIB;
        }
        self.fields.mod_rm |= base_field;
        Ok(())
    }

    fn write(&self, out: &mut Vec<u8>) -> Result {
        let (fields, encoding, prefixes) = (&self.fields, self.encoding, self.inst.prefixes());
        let rep = encoding.has(Attributes::REP)
            || prefixes.intersects(Prefixes::REP | Prefixes::XRELEASE);
        let repne = prefixes.intersects(Prefixes::REPNE | Prefixes::XACQUIRE);
        let address32 = fields
            .address32
            .unwrap_or(prefixes.contains(Prefixes::ADDR32));
        let lock = encoding.has(Attributes::LOCK) || prefixes.contains(Prefixes::LOCK);
        let notrack = encoding.has(Attributes::NOTRACK) || prefixes.contains(Prefixes::NOTRACK);
        let data16 = encoding.operand_bits() == Some(16) || prefixes.contains(Prefixes::DATA16);
        let is_legacy = encoding.space() == Space::Legacy;
        // The order is LLVM's. A string instruction has its segment after the address size.
        let (early, late) = match encoding.modrm() {
            ModRm::None => (None, fields.segment),
            _ => (fields.segment, None),
        };
        let leading = [
            early,
            rep.then_some(0xf3),
            repne.then_some(0xf2),
            address32.then_some(0x67),
            late,
            (is_legacy && data16).then_some(0x66),
            lock.then_some(0xf0),
            notrack.then_some(0x3e),
        ];
        out.extend(leading.into_iter().flatten());
        if is_legacy {
            self.write_legacy_prefix(out)?;
        } else if fields.has_high_byte {
            return Err(HIGH_BYTE);
        } else {
            self.write_vector_prefix(out);
        }

        let is_3dnow = encoding.map() == Map::ThreeDNow;
        out.push(if is_3dnow {
            0x0f
        } else {
            encoding.opcode_byte() | fields.opcode_offset
        });
        let reg = encoding.modrm_bits() | (fields.reg & 7) << 3;
        match encoding.modrm() {
            ModRm::None => {}
            ModRm::Register => out.push(0xc0 | reg | fields.rm & 7),
            ModRm::Memory => out.push(reg | fields.mod_rm),
        }
        out.extend(fields.sib);
        for (value, bytes) in [
            fields.displacement,
            fields.immediates[0],
            fields.immediates[1],
        ] {
            out.extend(value.to_le_bytes().into_iter().take(bytes.into()));
        }
        out.extend(is_3dnow.then_some(encoding.opcode_byte()));
        Ok(())
    }

    /// One bit of the reg, index and r/m numbers, as the three bits R, X and B.
    fn extension(&self, bit: u8) -> u8 {
        let Fields { reg, index, rm, .. } = self.fields;
        (reg >> bit & 1) << 2 | (index >> bit & 1) << 1 | rm >> bit & 1
    }

    fn write_legacy_prefix(&self, out: &mut Vec<u8>) -> Result {
        let encoding = self.encoding;
        out.extend(match encoding.prefix() {
            Prefix::None => None,
            Prefix::P66 => Some(0x66),
            Prefix::PF3 => Some(0xf3),
            Prefix::PF2 => Some(0xf2),
        });
        let w = encoding.has(Attributes::W) || self.inst.prefixes().contains(Prefixes::REX_W);
        let rex = u8::from(w) << 3 | self.extension(3);
        let has_rex2 = self.extension(4) != 0 || encoding.has(Attributes::REX2);
        let has_rex = rex != 0 || self.fields.needs_rex;
        if self.fields.has_high_byte && (has_rex || has_rex2) {
            return Err(HIGH_BYTE);
        }
        if has_rex2 {
            out.extend([
                0xd5,
                u8::from(encoding.map() == Map::Map0F) << 7 | self.extension(4) << 4 | rex,
            ]);
            return Ok(());
        }
        out.extend(has_rex.then_some(0x40 | rex));
        out.extend(match encoding.map() {
            Map::OneByte => &[][..],
            Map::Map0F38 => &[0x0f, 0x38],
            Map::Map0F3A => &[0x0f, 0x3a],
            _ => &[0x0f],
        });
        Ok(())
    }

    fn write_vector_prefix(&self, out: &mut Vec<u8>) {
        let (fields, encoding) = (&self.fields, self.encoding);
        let bit = |attributes| u8::from(encoding.has(attributes));
        let rxb_map = (!self.extension(3) & 7) << 5 | encoding.map() as u8;
        let w_vvvv_pp =
            bit(Attributes::W) << 7 | (!fields.vvvv & 15) << 3 | encoding.prefix() as u8;
        // Suppressing exceptions implies the longest vectors, and frees the bits for a rounding mode.
        let length = match encoding.has(Attributes::SAE) {
            true => fields.rounding.unwrap_or(0),
            false => (encoding.vector_bits() / 256) as u8,
        };
        match encoding.space() {
            Space::Evex => {
                let high = self.extension(4) | bit(Attributes::CLEAR_U) << 1;
                let aaa = fields.aaa | bit(Attributes::NF) << 2;
                let modes =
                    bit(Attributes::ZEROING) << 7 | length << 5 | bit(Attributes::EVEX_B) << 4;
                out.extend([
                    0x62,
                    rxb_map | (!high & 4) << 2 | (high & 1) << 3,
                    w_vvvv_pp | (!high & 2) << 1,
                    modes | (!fields.vvvv & 16) >> 1 | aaa,
                ]);
            }
            Space::Vex if rxb_map & 0x7f == 0x61 && !encoding.has(Attributes::W) => {
                out.extend([0xc5, rxb_map & 0x80 | w_vvvv_pp | length << 2]);
            }
            Space::Vex => out.extend([0xc4, rxb_map, w_vvvv_pp | length << 2]),
            _ => out.extend([0x8f, rxb_map, w_vvvv_pp | length << 2]),
        }
    }
}

const HIGH_BYTE: EncodeError =
    EncodeError::Conflict("ah, bh, ch and dh cannot be used with a REX, VEX or EVEX prefix");
