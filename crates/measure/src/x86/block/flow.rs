//! Follows values through a block, to learn which registers it reads and which must be pointers.
//!
//! Branches are taken to fall through. A wrong guess costs a fault and another attempt.

use exegete_isa::x86::{Address, Space};
use exegete_isa::{Flags, Inst, Opcode, Operand, OperandKind, Prefixes, Reg};

use crate::plan::{File, View};
use crate::x86::{RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP, X86};

/// A set of the places that a value can come from: bit `n` is integer register `n` on entry.
pub type Origins = u64;
pub const REGISTERS: Origins = u32::MAX as u64;
pub const MEMORY: Origins = 1 << 32;
/// An address that is valid whatever the registers hold.
const FIXED: Origins = 1 << 33;

/// The numbers of the registers in `origins`.
pub fn numbers(origins: Origins) -> impl Iterator<Item = u8> + Clone {
    (0..32).filter(move |number| origins >> number & 1 == 1)
}

/// What is known of an integer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Known {
    pub origins: Origins,
    /// The one origin that is the pointer, if this is an address.
    pub base: Origins,
    /// Its distance from that origin, if that is constant.
    pub offset: Option<i64>,
}

impl Known {
    fn exactly(origin: Origins) -> Self {
        Self {
            origins: origin,
            base: origin,
            offset: Some(0),
        }
    }

    fn plus(self, distance: i64) -> Self {
        Self {
            offset: self.offset.map(|offset| offset.wrapping_add(distance)),
            ..self
        }
    }

    /// A sum, or a choice.
    fn with(self, other: Self) -> Self {
        let is_first = self.base != 0 && other.base != FIXED;
        Self {
            origins: self.origins | other.origins,
            base: if is_first { self.base } else { other.base },
            offset: None,
        }
    }

    fn scrambled(self) -> Self {
        Self {
            origins: self.origins,
            ..Self::default()
        }
    }
}

/// An access at a known distance from a register's value on entry.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub base: Origins,
    pub offset: i64,
    pub bytes: i64,
    pub must_align: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Flow {
    /// The integer registers that the block names at all.
    pub mentioned: Origins,
    pub live: Origins,
    pub written: Origins,
    /// The origins of addresses, and among them those that must be pointers.
    pub addressing: Origins,
    pub pointers: Origins,
    /// The origins of a division's inputs, and among them those of a dividend's upper half.
    pub dividing: Origins,
    pub upper_halves: Origins,
    /// The origins of the count of a string instruction, which it uses up.
    pub counting: Origins,
    /// Every other register, at its greatest width, with the first opcode that names it.
    pub others: Vec<(View, Opcode<'static>)>,
    pub segments: Vec<Reg>,
    pub reads_flags_first: bool,
    pub accesses: Vec<Access>,
    /// Each integer register after one pass.
    pub after: [Known; 32],
    /// The index of the last instruction that gave the stack pointer a value that is no address.
    pub lost_stack: Option<usize>,
}

struct Walk<'a> {
    x86: &'a X86,
    flow: Flow,
    values: [Known; 32],
    flags_written: bool,
}

impl X86 {
    pub(super) fn flow(&self, instructions: &[(usize, Inst)]) -> Flow {
        let mut walk = Walk {
            x86: self,
            flow: Flow::default(),
            values: std::array::from_fn(|number| Known::exactly(1 << number)),
            flags_written: false,
        };
        let mut lost_stack = None;
        for (index, (_, inst)) in instructions.iter().enumerate() {
            walk.step(inst);
            lost_stack = (walk.values[RSP as usize].base == 0).then(|| lost_stack.unwrap_or(index));
        }
        let (after, accesses) = (walk.values, walk.flow.accesses.len());
        // What one pass leaves in a register may be an address in the next.
        instructions.iter().for_each(|(_, inst)| walk.step(inst));
        walk.flow.accesses.truncate(accesses);
        Flow {
            after,
            lost_stack,
            ..walk.flow
        }
    }

    /// Like `names.view`, with `bh`, `ch` and `dh` too.
    pub(super) fn any_view(&self, reg: Reg) -> Option<View> {
        let high_byte = || {
            let whole = self.names.view(self.isa.get_register(reg)?.widest())?;
            (whole.file == File::Integer).then(|| whole.with_bytes(1))
        };
        self.names.view(reg).or_else(high_byte)
    }
}

impl Walk<'_> {
    fn step(&mut self, inst: &Inst) {
        let opcode = self.x86.isa.opcode(inst.opcode());
        let mnemonic = opcode.mnemonic();
        let (mut inputs, mut outputs, mut address) = (Vec::new(), Vec::new(), None);
        for operand in opcode.operands() {
            let at = operand.flat_index();
            match operand.kind() {
                OperandKind::Register(_) if operand.is_def() => outputs.extend(inst.reg(at)),
                OperandKind::Register(_) => inputs.extend(inst.reg(at)),
                OperandKind::Address => {
                    address = Address::of(inst, at).map(|found| self.address(found, opcode))
                }
                // A long NOP has an address and no access.
                OperandKind::Memory { .. } if mnemonic.starts_with("nop") => {}
                OperandKind::Memory { bytes, .. } => {
                    let address = Address::of(inst, at).map(|found| self.address(found, opcode));
                    self.access(address.unwrap_or_default(), bytes, opcode);
                }
                OperandKind::Absolute { .. } | OperandKind::SourceIndex { .. } => {
                    self.flow
                        .segments
                        .extend(inst.reg(at + 1).and_then(Reg::get));
                }
                _ => {}
            }
        }
        inputs.extend(opcode.implicit_uses());
        outputs.extend(opcode.implicit_defs());
        let is_zeroing =
            matches!(mnemonic, "xor" | "sub") && inputs.len() == 2 && inputs[0] == inputs[1];
        inputs.retain(|_| !is_zeroing);
        let mut sources: Vec<Known> = inputs
            .iter()
            .filter_map(|&reg| self.read(reg, opcode))
            .collect();
        if self.moves_pointers(inst, opcode) {
            outputs.retain(|&reg| !self.is_moved(reg, opcode));
            sources.clear();
        }
        if opcode.is(Flags::MAY_LOAD) || mnemonic == "pop" {
            sources.push(Known::exactly(MEMORY));
        }
        let all = sources
            .iter()
            .fold(Known::default(), |all, &next| all.with(next));
        if matches!(mnemonic, "div" | "idiv") {
            self.flow.dividing |= all.origins;
            let has_upper_half = outputs.iter().any(|&reg| self.number(reg) == Some(RDX));
            self.flow.upper_halves |= if has_upper_half {
                self.values[RDX as usize].base
            } else {
                0
            };
        }
        let immediate = inst.operands().next_back().and_then(|last| match last {
            Operand::Imm(value) if !opcode.is(Flags::MAY_LOAD) => Some(value),
            _ => None,
        });
        let result = match (mnemonic, &sources[..], immediate) {
            ("lea", ..) => address.unwrap_or_default(),
            ("mov" | "movabs", [], Some(0x1_0000..)) => Known::exactly(FIXED),
            ("mov" | "movabs" | "pop", &[source], _) => source,
            ("add", &[source], Some(distance)) => source.plus(distance),
            ("sub", &[source], Some(distance)) => source.plus(distance.wrapping_neg()),
            ("inc", &[source], _) => source.plus(1),
            ("dec", &[source], _) => source.plus(-1),
            ("sub", &[first, second], _) => first.with(second.scrambled()),
            ("and", _, Some(0..)) => all.scrambled(),
            ("add" | "adc" | "and" | "or" | "xor" | "cmovcc" | "xchg" | "xadd", ..) => all,
            _ => all.scrambled(),
        };
        for reg in outputs {
            self.write(reg, result, opcode);
        }
    }

    /// Follows what the stack and string instructions do to their implicit pointers.
    fn moves_pointers(&mut self, inst: &Inst, opcode: Opcode<'static>) -> bool {
        let mnemonic = opcode.mnemonic();
        let repeats = inst.prefixes().intersects(Prefixes::REP | Prefixes::REPNE);
        let mut moved = false;
        let mut advance = |walk: &mut Self, number: u8, distance: Option<i64>| {
            let pointer = walk.integer(number);
            walk.access(pointer, 1, opcode);
            let unknown = Known {
                offset: None,
                ..pointer
            };
            walk.set(
                number,
                distance.map_or(unknown, |distance| pointer.plus(distance)),
            );
            moved = true;
        };
        let slot = if opcode.name().contains("16") {
            2
        } else if opcode.name().contains('2') && !opcode.name().contains("32") {
            16
        } else {
            8
        };
        match mnemonic {
            "leave" => {
                let frame = self.integer(RBP);
                self.set(RSP, frame);
                advance(self, RSP, Some(8));
                self.set(RBP, Known::exactly(MEMORY));
            }
            "enter" => advance(self, RSP, None),
            "xlatb" => advance(self, RBX, Some(0)),
            "maskmovq" | "maskmovdqu" | "vmaskmovdqu" => advance(self, RDI, Some(0)),
            "loop" | "loope" | "loopne" | "jrcxz" | "jecxz" => _ = self.integer(RCX),
            _ if mnemonic.starts_with("push") || opcode.is(Flags::CALL) => {
                advance(self, RSP, Some(-slot))
            }
            _ if mnemonic.starts_with("pop") && mnemonic != "popcnt"
                || opcode.is(Flags::RETURN) =>
            {
                advance(self, RSP, Some(slot))
            }
            _ => {}
        }
        for operand in opcode.operands() {
            let (number, bytes) = match operand.kind() {
                OperandKind::SourceIndex { bytes } => (RSI, bytes),
                OperandKind::DestinationIndex { bytes } => (RDI, bytes),
                _ => continue,
            };
            advance(self, number, (!repeats).then_some(bytes.into()));
            if repeats {
                self.flow.counting |= self.integer(RCX).origins;
                self.flow.written |= 1 << RCX;
            }
        }
        moved
    }

    /// Whether [`Walk::moves_pointers`] has dealt with this output.
    fn is_moved(&self, reg: Reg, opcode: Opcode) -> bool {
        let is_pointer = self.number(reg).is_some_and(|number| number != RAX);
        is_pointer && opcode.implicit_defs().any(|implicit| implicit == reg)
    }

    fn address(&mut self, address: Address, opcode: Opcode<'static>) -> Known {
        let is_relative = self.x86.is_instruction_pointer(address.base);
        let segment = address.segment.get().filter(|&reg| self.x86.has_base(reg));
        self.flow.segments.extend(segment);
        let base = self.read(address.base, opcode).unwrap_or_default();
        let mut sum = base.plus(address.displacement);
        if let Some(index) = self.read(address.index, opcode) {
            sum = sum.with(if address.scale == 1 {
                index
            } else {
                index.scrambled()
            });
        }
        if is_relative
            || segment.is_some()
            || address.base == Reg::NONE && address.displacement >= 0x1_0000
        {
            sum = sum.with(Known::exactly(FIXED));
        }
        sum
    }

    fn access(&mut self, address: Known, bytes: u16, opcode: Opcode) {
        let flow = &mut self.flow;
        flow.addressing |= address.origins;
        flow.pointers |= address.base;
        let mnemonic = opcode.mnemonic();
        let is_legacy = opcode
            .x86()
            .is_some_and(|encoding| encoding.space() == Space::Legacy);
        let has = |parts: &[&str]| parts.iter().any(|part| mnemonic.contains(part));
        flow.accesses.extend(address.offset.map(|offset| Access {
            base: address.base,
            offset,
            bytes: if bytes == 0 {
                64
            } else {
                bytes.next_power_of_two().min(64).into()
            },
            must_align: has(&["movap", "movdqa", "movnt", "xsave", "xrstor"])
                || is_legacy && bytes == 16 && !has(&["movu", "dqu", "str"]),
        }));
    }

    fn number(&self, reg: Reg) -> Option<u8> {
        let view = self.x86.any_view(reg)?;
        (view.file == File::Integer).then_some(view.number)
    }

    /// The value of `reg`, if it is an integer register.
    fn read(&mut self, reg: Reg, opcode: Opcode<'static>) -> Option<Known> {
        let view = self.x86.any_view(reg)?;
        match view.file {
            File::Integer => return Some(self.integer(view.number)),
            File::Flags => self.flow.reads_flags_first |= !self.flags_written,
            _ => self.mention(view, opcode),
        }
        None
    }

    fn integer(&mut self, number: u8) -> Known {
        self.flow.mentioned |= 1 << number;
        self.flow.live |= 1 << number & !self.flow.written;
        self.values[usize::from(number)]
    }

    fn write(&mut self, reg: Reg, value: Known, opcode: Opcode<'static>) {
        let Some(view) = self.x86.any_view(reg) else {
            return;
        };
        match (view.file, view.bytes) {
            (File::Integer, 8) => self.set(view.number, value),
            (File::Integer, 4) if value.base == FIXED => self.set(view.number, value),
            (File::Integer, 4) => self.set(view.number, value.scrambled()),
            (File::Integer, _) => {
                let merged = self.integer(view.number).with(value.scrambled());
                self.set(view.number, merged);
            }
            // These leave the carry as it is.
            (File::Flags, _) => self.flags_written |= !matches!(opcode.mnemonic(), "inc" | "dec"),
            _ => self.mention(view, opcode),
        }
    }

    fn set(&mut self, number: u8, value: Known) {
        self.flow.mentioned |= 1 << number;
        self.flow.written |= 1 << number;
        self.values[usize::from(number)] = value;
    }

    fn mention(&mut self, view: View, opcode: Opcode<'static>) {
        let is_same =
            |(known, _): &&mut (View, _)| (known.file, known.number) == (view.file, view.number);
        match self.flow.others.iter_mut().find(is_same) {
            Some((known, _)) => known.bytes = known.bytes.max(view.bytes),
            None => self.flow.others.push((view, opcode)),
        }
    }
}
