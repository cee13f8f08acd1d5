//! Everything before the opcode byte.

use exegete_model::x86::decoding::Context;
use exegete_model::x86::{Map, Prefix, Space};

use super::{MAX_BYTES, Window};
use crate::Prefixes;

/// What the prefixes of an instruction say.
pub struct Head {
    pub context: Context,
    /// The place of the opcode byte.
    pub end: usize,
    /// The prefixes to show.
    pub prefixes: Prefixes,
    /// The number of the segment register.
    pub segment: Option<u8>,
    pub has_rex: bool,
    /// Bits 3 and 4 of the numbers in ModRM.reg, SIB.index and ModRM.r/m.
    pub r: u8,
    pub x: u8,
    pub b: u8,
    pub vvvv: u8,
    pub aaa: u8,
}

impl Head {
    /// Reads the prefixes, or gives the number of bytes that show them to be invalid. As in LLVM,
    /// the last byte of the input is an opcode even if it is a prefix.
    #[inline(always)]
    pub fn read(window: Window<'_>, available: usize) -> Result<Self, usize> {
        let context = Context {
            space: Space::Legacy,
            map: Map::OneByte,
            bits: 0,
        };
        let prefixes = Prefixes::empty();
        let mut head = Self {
            context,
            end: 0,
            prefixes,
            segment: None,
            has_rex: false,
            r: 0,
            x: 0,
            b: 0,
            vvvv: 0,
            aaa: 0,
        };
        let (mut rex, mut repeat, mut is_mandatory) = (0, Prefix::None, false);
        let (mut has_ds, mut other_segment) = (false, None);
        while available > 1 && head.end < MAX_BYTES {
            let (byte, next) = (window.byte(head.end), window.byte(head.end + 1));
            match byte {
                0x40..=0x4f => {}
                0x66 => head.context.bits |= Context::OPERAND_SIZE,
                0x67 => head.context.bits |= Context::ADDRESS_SIZE,
                0xf0 => head.prefixes |= Prefixes::LOCK,
                0x3e => (head.segment, has_ds) = (Some(3), true),
                0x26 | 0x2e | 0x36 | 0x64 | 0x65 => {
                    head.segment = Some(if byte < 0x40 { byte >> 3 & 3 } else { byte & 7 });
                    other_segment = head.segment;
                }
                0xf2 if matches!(next, 0xf0 | 0x86 | 0x87 | 0x90..=0x97) => {
                    head.prefixes |= Prefixes::XACQUIRE;
                    // Of `F2` and `F3` the last counts, so an earlier `F3` makes no `pause`.
                    if repeat == Prefix::PF3 && next == 0x90 {
                        head.prefixes |= Prefixes::REP;
                        repeat = Prefix::None;
                    }
                }
                0xf3 if matches!(next, 0xf0 | 0x86..=0x89 | 0x91..=0x97 | 0xc6 | 0xc7) => {
                    head.prefixes |= Prefixes::XRELEASE
                }
                0xf2 | 0xf3 => {
                    repeat = if byte == 0xf2 {
                        Prefix::PF2
                    } else {
                        Prefix::PF3
                    };
                    is_mandatory |= matches!(next, 0x0f | 0x40..=0x4f | 0x66 | 0xd5);
                }
                _ => break,
            }
            // Only a REX that comes last counts.
            rex = if byte & 0xf0 == 0x40 { byte } else { 0 };
            head.end += 1;
        }
        let word = window.word(head.end);
        let [lead, first, second, ..] = word.to_le_bytes();
        match lead {
            // The two-byte VEX is the three-byte one with X, B, W and the map implied.
            0xc5 => head.vex(2, first & 0x80 | 0x61, first & 0x7f, 1..=1)?,
            0xc4 => head.vex(3, first, second, 1..=7)?,
            0x8f if first & 0x38 != 0 => head.vex(3, first, second, 8..=10)?,
            0x62 => head.evex(word),
            _ => head.legacy(window, rex, repeat),
        }
        // On a near indirect call or jump, the prefix of `ds` means `notrack`.
        if has_ds
            && head.context.map == Map::OneByte
            && matches!(window.word(head.end) & 0x38ff, 0x10ff | 0x20ff)
        {
            head.prefixes |= Prefixes::NOTRACK;
            head.segment = other_segment;
        }
        if !is_mandatory || head.context.map == Map::OneByte {
            head.prefixes |= match repeat {
                Prefix::PF2 => Prefixes::REPNE,
                Prefix::PF3 if window.byte(head.end) != 0x90 => Prefixes::REP,
                _ => Prefixes::empty(),
            };
        }
        Ok(head)
    }

    pub fn has(&self, bits: u16) -> bool {
        self.context.bits & bits != 0
    }

    /// Adds R, X and B from the low bits of `rxb`, as bit `bit` of their numbers.
    #[inline(always)]
    fn extend(&mut self, rxb: u8, bit: u8) {
        self.r |= (rxb >> 2 & 1) << bit;
        self.x |= (rxb >> 1 & 1) << bit;
        self.b |= (rxb & 1) << bit;
    }

    #[inline(always)]
    fn legacy(&mut self, window: Window<'_>, mut rex: u8, repeat: Prefix) {
        self.has_rex = rex != 0;
        if window.byte(self.end) == 0xd5 {
            rex = window.byte(self.end + 1);
            self.end += 2;
            self.has_rex = true;
            self.context.bits |= Context::REX2;
            self.context.map = Map::from_byte(rex >> 7);
            self.extend(rex >> 4, 4);
        }
        self.extend(rex, 3);
        self.context.bits |= Context::prefix(repeat) | u16::from(rex >> 3 & 1);
        if self.context.map == Map::OneByte && window.byte(self.end) == 0x0f {
            let (map, escapes) = match window.byte(self.end + 1) {
                0x38 => (Map::Map0F38, 2),
                0x3a => (Map::Map0F3A, 2),
                0x0f => (Map::ThreeDNow, 1),
                _ => (Map::Map0F, 1),
            };
            self.context.map = map;
            self.end += escapes;
        }
    }

    /// Reads the two bytes that VEX, XOP and EVEX have in common.
    #[inline(always)]
    fn vector(&mut self, space: Space, len: usize, map: u8, rxb: u8, w_vvvv_pp: u8) {
        let bits = self.context.bits & Context::ADDRESS_SIZE
            | u16::from(w_vvvv_pp >> 7 | (w_vvvv_pp & 3) << 1);
        self.context = Context {
            space,
            map: Map::from_byte(map),
            bits,
        };
        self.end += len;
        self.has_rex = true;
        self.vvvv = !w_vvvv_pp >> 3 & 15;
        self.extend(!rxb >> 5, 3);
    }

    #[inline(always)]
    fn vex(
        &mut self,
        len: usize,
        rxb_map: u8,
        w_vvvv_l_pp: u8,
        maps: std::ops::RangeInclusive<u8>,
    ) -> Result<(), usize> {
        if !maps.contains(&(rxb_map & 31)) {
            return Err(self.end + 2);
        }
        self.vector(Space::Vex, len, rxb_map & 31, rxb_map, w_vvvv_l_pp);
        self.context.bits |= u16::from(w_vvvv_l_pp >> 2 & 1) * Context::L;
        Ok(())
    }

    #[inline(always)]
    fn evex(&mut self, word: u64) {
        let [_, p0, p1, p2, _, modrm, ..] = word.to_le_bytes();
        self.vector(Space::Evex, 4, p0 & 7, p0, p1);
        self.extend(!p0 >> 2 & 4 | !p1 >> 1 & 2 | p0 >> 3 & 1, 4);
        self.vvvv |= !p2 << 1 & 16;
        self.aaa = p2 & 7;
        let bit = |is_set: bool, bit: u16| u16::from(is_set) * bit;
        self.context.bits |= (u16::from(p2 >> 5 & 3) * Context::L)
            | bit(p2 & 0x10 != 0, Context::B)
            | bit(p2 & 0x80 != 0, Context::Z)
            | bit(p2 & 3 != 0, Context::MASK)
            | bit(p2 & 4 != 0, Context::NF)
            | bit(
                (p2 & 0x10 != 0) & (p1 & 4 == 0) & (modrm >= 0xc0),
                Context::CLEAR_U,
            );
    }
}
