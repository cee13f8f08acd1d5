//! An instruction's encoding, from the fields of `X86Inst`.

use exegete_model::Flags;
use exegete_model::container::Span;
use exegete_model::x86::{Attributes, EncodingRow, Map, ModRm, Prefix, Space};
use exegete_tablegen::{Record, Result};

use crate::pack::opcodes::Opcode;

const STATED: [(&str, Attributes); 11] = [
    ("hasREX_W", Attributes::W),
    ("IgnoresW", Attributes::IGNORES_W),
    ("ignoresVEX_L", Attributes::IGNORES_L),
    ("hasEVEX_K", Attributes::MASKED),
    ("hasEVEX_Z", Attributes::ZEROING),
    ("hasEVEX_RC", Attributes::ROUNDING),
    ("hasEVEX_NF", Attributes::NF),
    ("hasEVEX_U", Attributes::CLEAR_U),
    ("hasLockPrefix", Attributes::LOCK),
    ("hasREPPrefix", Attributes::REP),
    ("hasNoTrackPrefix", Attributes::NOTRACK),
];

/// LLVM's names for the maps, in the order of [`Map`].
const MAPS: [&str; 12] = [
    "OB",
    "TB",
    "T8",
    "TA",
    "T_MAP4",
    "T_MAP5",
    "T_MAP6",
    "T_MAP7",
    "XOP8",
    "XOP9",
    "XOPA",
    "ThreeDNow",
];

pub struct Encoding<'a> {
    pub record: Record<'a>,
    pub form: &'a str,
    pub attributes: Attributes,
    pub space: Space,
    pub map: Map,
    pub prefix: Prefix,
    pub opcode: u8,
    pub modrm: ModRm,
    /// The bits of ModRM's reg and r/m fields that are fixed, and which bits those are.
    pub modrm_bits: u8,
    pub modrm_mask: u8,
    pub vector_length: u8,
    pub operand_bits: u8,
    pub address_bits: u8,
    /// `vex`, `evex` or nothing: the pseudo-prefix that tells it from a like instruction.
    pub explicit_prefix: Option<&'static str>,
    /// Whether `66`, `F3` and `F2` make it another instruction, or none.
    pub forbids_prefixes: bool,
    /// Whether it is `ccmp` or `ctest`.
    pub has_source_condition: bool,
    pub disp8_shift: u8,
    domain: u8,
    fp_form: u8,
}

impl<'a> Encoding<'a> {
    /// `None` for a pseudo-instruction.
    pub fn read(opcode: &Opcode<'a>) -> Result<Option<Self>> {
        let record = opcode.record;
        if !record.is_a("X86Inst") || opcode.flags.contains(Flags::PSEUDO) {
            return Ok(None);
        }
        let name = |field| record.def(field).map(Record::name);
        let value = |field| record.def(field)?.get::<u8>("Value");
        let form = name("Form")?;
        if form == "Pseudo" {
            return Ok(None);
        }
        let map = name("OpMap")?;
        let map = MAPS
            .iter()
            .position(|&known| known == map)
            .ok_or_else(|| record.error(format!("`{map}` is an unknown opcode map")))?;
        let (modrm, modrm_bits, modrm_mask) = modrm_of(form);
        let explicit = name("explicitOpPrefix")?;
        let mut encoding = Self {
            record,
            form,
            attributes: Attributes::empty(),
            space: Space::from_byte(value("OpEnc")?),
            map: Map::ALL[map],
            prefix: Prefix::from_byte(value("OpPrefix")?),
            opcode: record.get("Opcode")?,
            modrm,
            modrm_bits,
            modrm_mask,
            vector_length: if record.bit("hasEVEX_L2")? {
                2
            } else {
                record.bit("hasVEX_L")?.into()
            },
            operand_bits: value("OpSize")? * 16,
            address_bits: [0, 16, 32, 64][usize::from(value("AdSize")? % 4)],
            explicit_prefix: match explicit {
                "ExplicitVEX" => Some("vex"),
                "ExplicitEVEX" => Some("evex"),
                _ => None,
            },
            forbids_prefixes: name("OpPrefix")? == "PS",
            has_source_condition: record.bit("hasTwoConditionalOps")?,
            disp8_shift: record.get::<u8>("CD8_Scale")?.checked_ilog2().unwrap_or(0) as u8,
            domain: value("ExeDomain")?,
            fp_form: value("FPForm")?,
        };
        encoding.attributes = encoding.read_attributes()?;
        encoding
            .attributes
            .set(Attributes::REX2, explicit == "ExplicitREX2");
        Ok(Some(encoding))
    }

    fn read_attributes(&self) -> Result<Attributes> {
        let mut attributes = Attributes::empty();
        for (field, attribute) in STATED {
            attributes.set(attribute, self.record.bit(field)?);
        }
        if self.record.bit("hasEVEX_B")? {
            attributes |= match (self.map, self.modrm) {
                (Map::Map4, _) => Attributes::ND,
                (_, ModRm::Memory) => Attributes::BROADCAST,
                _ => Attributes::SAE,
            };
        }
        let saves_state = ["XSAVE", "XRSTOR"]
            .iter()
            .any(|name| self.record.name().starts_with(name));
        let takes_rex2 = self.space == Space::Legacy && self.map <= Map::Map0F && !saves_state;
        attributes.set(
            Attributes::EXTENDED_GPRS,
            takes_rex2 || self.space == Space::Evex,
        );
        attributes.set(Attributes::SIB, self.form.ends_with("FSIB"));
        attributes.set(Attributes::PREFIX_ONLY, self.form == "PrefixByte");
        let is_32_bit = self.requires("Not64BitMode") || self.requires("In32BitMode");
        attributes.set(Attributes::NOT_64_BIT, is_32_bit || self.address_bits == 16);
        Ok(attributes)
    }

    /// Whether it lists this predicate.
    pub fn requires(&self, predicate: &str) -> bool {
        self.record
            .defs("Predicates")
            .is_ok_and(|all| all.iter().any(|one| one.name() == predicate))
    }

    pub fn has(&self, attributes: Attributes) -> bool {
        self.attributes.intersects(attributes)
    }

    pub fn row(&self, form: Span) -> EncodingRow {
        EncodingRow {
            form,
            attributes: self.attributes.bits().into(),
            space: self.space as u8,
            map: self.map as u8,
            prefix: self.prefix as u8,
            modrm: self.modrm as u8,
            modrm_bits: self.modrm_bits,
            vector_length: self.vector_length,
            operand_bits: self.operand_bits,
            address_bits: self.address_bits,
            disp8_shift: self.disp8_shift,
            domain: self.domain,
            fp_form: self.fp_form,
        }
    }
}

/// What a form's ModRM byte holds, its fixed bits, and which bits those are.
fn modrm_of(form: &str) -> (ModRm, u8, u8) {
    let Some(rest) = form.strip_prefix("MRM") else {
        return (ModRm::None, 0, 0);
    };
    if let Some(Ok(byte)) = rest
        .strip_prefix('_')
        .map(|hex| u8::from_str_radix(hex, 16))
    {
        return (ModRm::Register, byte & 0x3f, 0x3f);
    }
    let modrm = if rest.contains('m') {
        ModRm::Memory
    } else {
        ModRm::Register
    };
    match rest.as_bytes() {
        [digit @ b'0'..=b'7', _] => (modrm, (digit - b'0') << 3, 0x38),
        b"r0" => (modrm, 0, 0x07),
        _ => (modrm, 0, 0),
    }
}
