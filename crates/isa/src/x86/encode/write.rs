//! Writes the fields of an instruction out, with the prefixes that they need.

use exegete_model::x86::{Attributes, Map, ModRm, Prefix, Space};

use super::{Encoder, Fields, Result};
use crate::{EncodeError, Prefixes};

impl Encoder<'_> {
    pub(super) fn write(&self, out: &mut Vec<u8>) -> Result {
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
