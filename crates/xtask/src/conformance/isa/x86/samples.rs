//! Instructions of every opcode, with random operands.

use anyhow::{Result, bail};
use exegete_isa::x86::{Address, Attributes, Field};
use exegete_isa::{
    EncodeError, Inst, Isa, Opcode, Operand, OperandInfo, OperandKind, Reg, RegClass,
};
use fastrand::Rng;

pub struct Sample {
    pub inst: Inst,
    pub bytes: Vec<u8>,
}

/// `count` instructions of each opcode that is valid in 64-bit mode. The first of each has none of
/// APX's registers.
pub fn of_every_opcode(isa: &Isa, count: usize) -> Result<Vec<Vec<Sample>>> {
    let named = |names: &str| {
        names
            .split(' ')
            .flat_map(|name| isa.register_named(name))
            .map(Reg::from)
            .collect()
    };
    let (segments, high_bytes): (_, Vec<Reg>) = (named("ES CS SS FS GS"), named("AH BH CH DH"));
    let mut picker = Picker {
        isa,
        dice: Rng::with_seed(86),
        extended: false,
        is_32: false,
        segments,
    };
    let samples_of = |opcode: Opcode<'_>| {
        let mut samples = Vec::new();
        for _ in 0..100 * count {
            let inst = picker.inst(opcode, !samples.is_empty());
            let has_high_byte = high_bytes
                .iter()
                .any(|&reg| inst.operands().any(|operand| operand == reg.into()));
            let mut bytes = Vec::new();
            match isa.encode(&inst, &mut bytes) {
                Ok(()) => samples.push(Sample { inst, bytes }),
                Err(EncodeError::Conflict(why)) if has_high_byte || why.contains("15 bytes") => {}
                Err(error) => bail!("{opcode} {inst:?}: {error}"),
            }
            if samples.len() == count {
                return Ok(samples);
            }
        }
        bail!("{opcode} is hardly ever encoded")
    };
    isa.opcodes()
        .filter(|opcode| opcode.is_encodable())
        .map(samples_of)
        .collect()
}

struct Picker<'a> {
    isa: &'a Isa,
    dice: Rng,
    /// Whether this instruction may name r16 to r31, and whether its addresses have 32 bits.
    extended: bool,
    is_32: bool,
    segments: Vec<Reg>,
}

impl Picker<'_> {
    fn inst(&mut self, opcode: Opcode<'_>, may_extend: bool) -> Inst {
        let has = |attribute| opcode.x86().is_some_and(|encoding| encoding.has(attribute));
        self.extended = may_extend && has(Attributes::EXTENDED_GPRS) && self.dice.bool();
        let fixed = opcode.x86().and_then(|encoding| encoding.address_bits());
        self.is_32 = fixed.map_or(self.dice.u8(..8) == 0, |bits| bits == 32);
        let mut inst = Inst::new(opcode);
        for operand in opcode.operands() {
            match operand
                .tied_to()
                .and_then(|other| inst.operand(opcode.operand(other).flat_index()))
            {
                Some(same) => inst.push(same),
                None => inst.extend(self.operand(operand, has(Attributes::SIB))),
            }
        }
        inst
    }

    fn operand(&mut self, operand: OperandInfo<'_>, needs_sib: bool) -> Vec<Operand> {
        let number = match (operand.kind(), operand.x86_field()) {
            (OperandKind::Register(class), _) => {
                return vec![self.register(class, operand.x86_bank().is_gpr()).into()];
            }
            (OperandKind::Memory { vector_index, .. }, _) => {
                return self.address(vector_index, needs_sib);
            }
            (OperandKind::Address, _) => return self.address(None, false),
            (OperandKind::SourceIndex { .. }, _) => {
                return vec![self.pointer("SI").into(), self.segment().into()];
            }
            (OperandKind::DestinationIndex { .. }, _) => return vec![self.pointer("DI").into()],
            (OperandKind::Absolute { .. }, _) => {
                return vec![
                    self.signed(if self.is_32 { 4 } else { 8 }).into(),
                    self.segment().into(),
                ];
            }
            (
                OperandKind::Immediate { bytes } | OperandKind::PcRelative { bytes },
                Field::Immediate,
            ) => match operand.name() {
                "cc" => self.dice.i64(0..40) >> self.dice.u8(..3),
                _ => self.signed(bytes.into()),
            },
            (_, Field::Rounding) => self.dice.i64(0..4),
            _ => self.dice.i64(0..16),
        };
        vec![number.into()]
    }

    /// A number that fits in `bytes`, as likely to be short as long.
    fn signed(&mut self, bytes: u32) -> i64 {
        self.dice.i64(..) >> self.dice.u32(64 - 8 * bytes..64)
    }

    /// The register of the address size whose name ends so.
    fn pointer(&self, ending: &str) -> Reg {
        let name = format!("{}{ending}", if self.is_32 { 'E' } else { 'R' });
        self.isa.register_named(&name).map_or(Reg::NONE, Reg::from)
    }

    fn segment(&mut self) -> Reg {
        self.segments
            .get(self.dice.usize(..32))
            .copied()
            .unwrap_or_default()
    }

    fn register(&mut self, class: RegClass<'_>, is_gpr: bool) -> Reg {
        let is_usable = |&reg: &Reg| {
            let register = self.isa.register(reg);
            register.name() != "RIP" && (!is_gpr || self.extended || register.encoding() < 16)
        };
        let members: Vec<Reg> = class.members().filter(is_usable).collect();
        self.dice.choice(members).unwrap_or_default()
    }

    /// Mostly a register of this class in the address size, and else none.
    fn address_register(&mut self, suffix: &str) -> Reg {
        let isa = self.isa;
        let class = isa.class_named(&format!("GR{}{suffix}", if self.is_32 { 32 } else { 64 }));
        class
            .filter(|_| self.dice.u8(..4) != 0)
            .map_or(Reg::NONE, |class| self.register(class, true))
    }

    fn address(&mut self, vector_index: Option<RegClass<'_>>, needs_sib: bool) -> Vec<Operand> {
        let displacement = match self.dice.u8(..4) {
            0 => 0,
            1 => self.signed(4),
            _ => self.signed(1) << self.dice.u8(..8),
        };
        let mut address = Address::new(self.address_register(""), displacement);
        address.segment = self.segment();
        address.index = match vector_index {
            Some(class) => self.register(class, false),
            None => self.address_register("_NOSP"),
        };
        if address.index != Reg::NONE {
            address.scale = 1 << self.dice.u8(..4);
        } else if !needs_sib && self.dice.u8(..4) == 0 {
            address.base = self.pointer("IP");
        }
        address.into_iter().collect()
    }
}
