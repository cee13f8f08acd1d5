//! Writes the fields of an instruction out, with the prefixes that they need.

use std::hint::select_unpredictable;

use exegete_model::x86::{Attributes, Map, ModRm, Space};

use super::{Encoder, Fields, Result};
use crate::x86::MAX_BYTES;
use crate::{EncodeError, Prefixes};

/// Enough for eight bytes at any place in an instruction.
const ROOM: usize = MAX_BYTES + 1 + 8;

/// Bytes that are appended with no branch: what is absent is written too, and not counted.
pub(super) struct Out<'a> {
    room: &'a mut [u8; ROOM],
    len: usize,
}

impl Out<'_> {
    /// Appends the instruction that `write` writes, or nothing.
    #[inline(always)]
    pub fn append(bytes: &mut Vec<u8>, write: impl FnOnce(&mut Out<'_>) -> Result) -> Result {
        let start = bytes.len();
        bytes.extend_from_slice(&[0; ROOM]);
        let written = bytes.last_chunk_mut().map_or(
            Ok(0),
            #[inline(always)]
            |room| {
                let mut out = Out { room, len: 0 };
                write(&mut out)?;
                Some(out.len)
                    .filter(|&len| len <= MAX_BYTES)
                    .ok_or(TOO_LONG)
            },
        );
        bytes.truncate(start + written.unwrap_or(0));
        written.map(drop)
    }

    /// Appends the first `len` of `bytes`.
    #[inline(always)]
    pub fn first<const N: usize>(&mut self, bytes: [u8; N], len: usize) {
        self.room[self.len % (MAX_BYTES + 1)..][..N].copy_from_slice(&bytes);
        self.len += len;
    }

    #[inline(always)]
    fn all<const N: usize>(&mut self, bytes: [u8; N]) {
        self.first(bytes, N);
    }

    #[inline(always)]
    pub fn byte_if(&mut self, condition: bool, byte: u8) {
        self.first([byte], condition.into());
    }
}

impl Encoder<'_> {
    #[inline(always)]
    pub(super) fn write(&self, out: &mut Out<'_>) -> Result {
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
        let has_modrm = encoding.modrm() != ModRm::None;
        let (has_segment, segment) = (fields.segment.is_some(), fields.segment.unwrap_or(0));
        let leading = [
            (has_segment & has_modrm, segment),
            (rep, 0xf3),
            (repne, 0xf2),
            (address32, 0x67),
            (has_segment & !has_modrm, segment),
            (is_legacy & data16, 0x66),
            (lock, 0xf0),
            (notrack, 0x3e),
        ];
        if has_segment | rep | repne | address32 | data16 | lock | notrack {
            for (is_present, byte) in leading {
                out.byte_if(is_present, byte);
            }
        }
        if is_legacy {
            self.write_legacy_prefix(out)?;
        } else if fields.has_high_byte {
            return Err(HIGH_BYTE);
        } else {
            self.write_vector_prefix(out);
        }

        let is_3dnow = encoding.map() == Map::ThreeDNow;
        out.all([if is_3dnow {
            0x0f
        } else {
            encoding.opcode_byte() | fields.opcode_offset
        }]);
        let is_register = encoding.modrm() == ModRm::Register;
        let mod_rm = select_unpredictable(is_register, 0xc0 | fields.rm & 7, fields.mod_rm);
        out.byte_if(
            has_modrm,
            encoding.modrm_bits() | (fields.reg & 7) << 3 | mod_rm,
        );
        out.byte_if(fields.sib.is_some(), fields.sib.unwrap_or(0));
        for (value, bytes) in [
            fields.displacement,
            fields.immediates[0],
            fields.immediates[1],
        ] {
            out.first(value.to_le_bytes(), bytes.into());
        }
        out.byte_if(is_3dnow, encoding.opcode_byte());
        Ok(())
    }

    /// One bit of the reg, index and r/m numbers, as the three bits R, X and B.
    fn extension(&self, bit: u8) -> u8 {
        let Fields { reg, index, rm, .. } = self.fields;
        (reg >> bit & 1) << 2 | (index >> bit & 1) << 1 | rm >> bit & 1
    }

    #[inline(always)]
    fn write_legacy_prefix(&self, out: &mut Out<'_>) -> Result {
        let encoding = self.encoding;
        let prefix = encoding.prefix().byte();
        out.byte_if(prefix.is_some(), prefix.unwrap_or(0));
        let w = encoding.has(Attributes::W) || self.inst.prefixes().contains(Prefixes::REX_W);
        let rex = u8::from(w) << 3 | self.extension(3);
        let has_rex2 = self.extension(4) != 0 || encoding.has(Attributes::REX2);
        let has_rex = rex != 0 || self.fields.needs_rex;
        if self.fields.has_high_byte && (has_rex || has_rex2) {
            return Err(HIGH_BYTE);
        }
        if has_rex2 {
            out.all([
                0xd5,
                u8::from(encoding.map() == Map::Map0F) << 7 | self.extension(4) << 4 | rex,
            ]);
            return Ok(());
        }
        out.byte_if(has_rex, 0x40 | rex);
        // 3DNow! has one escape too, and then `0f` in place of its opcode byte.
        let escapes = encoding.map().escapes().unwrap_or(&[0x0f]);
        escapes.iter().for_each(|&escape| out.all([escape]));
        Ok(())
    }

    #[inline(always)]
    fn write_vector_prefix(&self, out: &mut Out<'_>) {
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
                out.all([
                    0x62,
                    rxb_map | (!high & 4) << 2 | (high & 1) << 3,
                    w_vvvv_pp | (!high & 2) << 1,
                    modes | (!fields.vvvv & 16) >> 1 | aaa,
                ]);
            }
            Space::Vex if rxb_map & 0x7f == 0x61 && !encoding.has(Attributes::W) => {
                out.all([0xc5, rxb_map & 0x80 | w_vvvv_pp | length << 2]);
            }
            Space::Vex => out.all([0xc4, rxb_map, w_vvvv_pp | length << 2]),
            _ => out.all([0x8f, rxb_map, w_vvvv_pp | length << 2]),
        }
    }
}

const TOO_LONG: EncodeError =
    EncodeError::Conflict("the instruction would be longer than 15 bytes");
const HIGH_BYTE: EncodeError =
    EncodeError::Conflict("ah, bh, ch and dh cannot be used with a REX, VEX or EVEX prefix");
