//! The form that an address takes in the ModRM byte and after it.

use exegete_model::x86::stencil::address::{BASELESS, BYTE, COUNT, FULL, RELATIVE, SIB};

#[derive(Clone, Copy)]
#[repr(align(4))]
pub(super) struct Form {
    /// The bits of the ModRM byte that stay, and those that the form sets.
    keep: u8,
    set: u8,
    /// The bytes of ModRM and SIB.
    pub head_bytes: u8,
    /// [`Form::IMPOSSIBLE`] if there is no such form.
    pub displacement_bytes: u8,
}

impl Form {
    /// More bytes than any instruction has.
    pub const IMPOSSIBLE: u8 = 16;

    /// For the `address` bits of its registers, and a displacement that is a byte if `scaled` is.
    #[inline(always)]
    pub fn of(registers: u8, scaled: i64) -> &'static Self {
        static FORMS: [Form; COUNT] = {
            let mut forms = [Form::new(0); _];
            let mut bits = 0;
            while bits < COUNT {
                forms[bits] = Form::new(bits as u8);
                bits += 1;
            }
            forms
        };
        let is_wide = i8::try_from(scaled).is_err();
        let size = (u8::from(scaled != 0) * BYTE) | (u8::from(is_wide) * (FULL - BYTE));
        &FORMS[usize::from(registers | size) % COUNT]
    }

    /// `modrm`, whose r/m field holds the base, in this form.
    #[inline(always)]
    pub fn modrm(&self, modrm: u8) -> u8 {
        modrm & self.keep | self.set
    }

    const fn new(bits: u8) -> Self {
        let has_sib = bits & SIB != 0;
        let (mode, displacement_bytes) = match bits & FULL {
            _ if has_sib && bits & RELATIVE == RELATIVE => (0, Self::IMPOSSIBLE),
            _ if bits & BASELESS == BASELESS => (0, 4),
            0 => (0, 0),
            BYTE => (0x40, 1),
            _ => (0x80, 4),
        };
        Self {
            keep: if has_sib { !7 } else { !0 },
            set: mode | if has_sib { 4 } else { 0 },
            head_bytes: 1 + has_sib as u8,
            displacement_bytes,
        }
    }
}
