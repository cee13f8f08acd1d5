//! Helper instructions: those that close a chain, and those that cut one.

use exegete_isa::x86::{Address, Domain};
use exegete_isa::{Inst, Opcode, OperandKind};

use super::X86;
use crate::plan::{Architecture, Draft, File, Form, Link, Slot, Value, View};

const OVERFLOW: i64 = 0;
const CARRY: i64 = 2;
const ZERO: i64 = 4;
/// The comparison of `vpcmp` that holds between equal lanes. Equality itself is an idiom.
const LESS_OR_EQUAL: i64 = 2;
/// The immediate of `pshufd` that leaves each lane in place.
const SAME_LANES: i64 = 0xe4;

/// Collects the instructions of a link.
struct Joiner<'a, 'd> {
    x86: &'a X86,
    draft: &'a mut Draft<'d>,
    code: Vec<Inst>,
    /// Legacy SSE and VEX code must not mix.
    is_legacy: bool,
}

impl X86 {
    pub(super) fn join(
        &self,
        draft: &mut Draft,
        form: Option<&Form>,
        link: Link,
        from: View,
        to: View,
    ) -> Option<Vec<Inst>> {
        let opcode = form.map(|form| self.isa.opcode(form.opcode()));
        let is_legacy = opcode.is_none_or(|opcode| self.is_legacy(opcode));
        let mut joiner = Joiner {
            x86: self,
            draft,
            code: Vec::new(),
            is_legacy,
        };
        let flag = match opcode.map_or("", |opcode| opcode.mnemonic()) {
            "adox" => OVERFLOW,
            "adc" | "adcx" | "sbb" | "bt" | "btc" | "btr" | "bts" | "cmc" | "imul" | "mul"
            | "rcl" | "rcr" | "rol" | "ror" => CARRY,
            _ => ZERO,
        };
        match link {
            Link::Pin(value) => joiner.pin(from, to, value),
            Link::Add | Link::SetFlags => joiner.set_flags(from),
            Link::Select(value) => joiner.select(flag, to, value),
            Link::VectorPin(value) => joiner.vector_pin(from, to, value),
            Link::VectorCopy => joiner.vector_copy(from, to),
            Link::FloatCopy if opcode.is_none_or(is_float) => joiner.float_copy(from, to),
            Link::FloatCopy => None,
            Link::Cross => joiner.cross(from, to),
        }?;
        Some(joiner.code)
    }

    pub(super) fn fresh_value(
        &self,
        draft: &mut Draft,
        slot: &Slot,
        register: View,
    ) -> Option<Inst> {
        let (name, bytes) = match (register.file, register.bytes) {
            (File::Flags, _) => return self.op_on("XOR32rr", &[draft.spare(File::Integer, 4)?; 3]),
            (File::Mask, _) => {
                let ones = draft.constant(File::Mask, 8, slot.value)?;
                return self.all_ones(register.with_bytes(8), ones);
            }
            (File::Mmx, _) => return self.op_on("MMX_PXORrr", &[register; 3]),
            (File::Integer, _) => ("MOV64rr", 8),
            (File::Vector, 16) if slot.is_fixed() => ("MOVAPSrr", 16),
            (File::Vector, 16) => ("VMOVAPSrr", 16),
            (File::Vector, 32) => ("VMOVAPSYrr", 32),
            (File::Vector, _) => ("VMOVAPSZrr", 64),
            (File::Float, _) => return None,
        };
        // A copy of a constant needs no port on a core that eliminates moves.
        self.op_on(
            name,
            &[
                register.with_bytes(bytes),
                draft.constant(register.file, bytes, slot.value)?,
            ],
        )
    }

    /// Sets every bit of `mask`, reading only `source`.
    pub(super) fn all_ones(&self, mask: View, source: View) -> Option<Inst> {
        ["KXNORQkk", "KXNORWkk"]
            .into_iter()
            .find_map(|name| self.op_on(name, &[mask, source, source]))
    }

    pub(super) fn load_back(&self, form: &Form, store: &Inst, register: View) -> Option<Inst> {
        let opcode = self.isa.opcode(form.opcode());
        // These bypass the cache, so the load would time the memory system.
        if opcode.mnemonic().contains("movnt") {
            return None;
        }
        let memory = opcode
            .operands()
            .find(|operand| matches!(operand.kind(), OperandKind::Memory { .. }))?;
        let is_legacy = self.is_legacy(opcode);
        let (legacy, vex, bytes) = match (register.file, form.access.as_ref()?.bytes) {
            (File::Integer, 1) => ("MOVZX32rm8", "MOVZX32rm8", 4),
            (File::Integer, 2) => ("MOVZX32rm16", "MOVZX32rm16", 4),
            (File::Integer, 4) => ("MOV32rm", "MOV32rm", 4),
            (File::Integer, 8) => ("MOV64rm", "MOV64rm", 8),
            (File::Vector, 4) => ("MOVDI2PDIrm", "VMOVDI2PDIrm", 16),
            (File::Vector, 8) => ("MOVQI2PQIrm", "VMOVQI2PQIrm", 16),
            (File::Vector, 16) => ("MOVUPSrm", "VMOVUPSrm", 16),
            (File::Vector, 32) => ("", "VMOVUPSYrm", 32),
            (File::Vector, 64) => ("", "VMOVUPSZrm", 64),
            _ => return None,
        };
        let load = self.op_on(
            if is_legacy { legacy } else { vex },
            &[register.with_bytes(bytes)],
        )?;
        Some(load.with_all(Address::of(store, memory.flat_index())?))
    }
}

fn is_float(opcode: Opcode) -> bool {
    let domain = opcode.x86().map(|encoding| encoding.domain());
    matches!(domain, Some(Domain::PackedSingle | Domain::PackedDouble))
}

impl Joiner<'_, '_> {
    fn push(&mut self, name: &'static str, registers: &[View]) -> Option<()> {
        self.code.push(self.x86.op_on(name, registers)?);
        Some(())
    }

    /// Clears `from` with a register, which no core can see through, and adds the value.
    fn pin(&mut self, from: View, to: View, value: Value) -> Option<()> {
        let (from, to) = (from.with_bytes(8), to.with_bytes(8));
        let zero = self.draft.constant(File::Integer, 8, Value::Bits(0))?;
        let value = self.draft.constant(File::Integer, 8, value)?;
        self.push("AND64rr", &[from, from, zero])?;
        // `rbp` or `r13` as the base would need a displacement, which slows the `lea`.
        let (base, index) = if from.number & 7 == super::RBP {
            (value, from)
        } else {
            (from, value)
        };
        let sum = Address::new(self.x86.register(base), 0).indexed(self.x86.register(index), 1);
        self.code
            .push(self.x86.op_on("LEA64r", &[to])?.with_all(sum));
        Some(())
    }

    fn set_flags(&mut self, from: View) -> Option<()> {
        let from = from.with_bytes(8);
        // Not zero: a core may know that a register is.
        let one = self.draft.constant(File::Integer, 8, Value::Bits(1))?;
        self.push("ADD64rr", &[from, from, one])
    }

    /// Chooses between two copies of the value, so that `to` waits for the flags alone.
    fn select(&mut self, flag: i64, to: View, value: Value) -> Option<()> {
        let (to, value) = (
            to.with_bytes(8),
            self.draft.constant(File::Integer, 8, value)?,
        );
        self.push("MOV64rr", &[to, value])?;
        self.code
            .push(self.x86.op_on("CMOV64rr", &[to, to, value])?.with(flag));
        Some(())
    }

    fn vector_pin(&mut self, from: View, to: View, value: Value) -> Option<()> {
        let (and, or) = match to.bytes {
            16 => ("VANDPSrr", "VORPSrr"),
            32 => ("VANDPSYrr", "VORPSYrr"),
            _ => ("VANDPSZrr", "VORPSZrr"),
        };
        let zero = self
            .draft
            .constant(File::Vector, to.bytes, Value::Bits(0))?;
        let value = self.draft.constant(File::Vector, to.bytes, value)?;
        self.push(and, &[to, from.with_bytes(to.bytes), zero])?;
        self.push(or, &[to, to, value])
    }

    /// A shuffle, since a move may or may not be eliminated. Only SSE has implicit vector operands.
    fn vector_copy(&mut self, from: View, to: View) -> Option<()> {
        self.code.push(
            self.x86
                .op_on("PSHUFDri", &[to.with_bytes(16), from.with_bytes(16)])?
                .with(SAME_LANES),
        );
        Some(())
    }

    /// An OR into a fresh zero, since even `movsldup` runs in an integer unit of some cores.
    fn float_copy(&mut self, from: View, to: View) -> Option<()> {
        let (from, to) = (from.with_bytes(16), to.with_bytes(16));
        let zero = self.draft.constant(File::Vector, 16, Value::Bits(0))?;
        if from.number == to.number {
            return self.push("ORPSrr", &[to, to, zero]);
        }
        self.push("MOVAPSrr", &[to, zero])?;
        self.push("ORPSrr", &[to, to, from])
    }

    /// One instruction from one register file to another.
    fn cross(&mut self, from: View, to: View) -> Option<()> {
        use File::*;
        let by_width = |names: [&'static str; 3], bytes: u8| names[usize::from(bytes / 32)];
        let (name, to_bytes, from_bytes) = match (from.file, to.file) {
            (Integer, Vector) => (
                if self.is_legacy {
                    "MOV64toPQIrr"
                } else {
                    "VMOV64toPQIrr"
                },
                16,
                8,
            ),
            (Vector, Integer) => (
                if self.is_legacy {
                    "MOVPQIto64rr"
                } else {
                    "VMOVPQIto64rr"
                },
                8,
                16,
            ),
            (Integer, Mmx) => ("MMX_MOVD64to64rr", 8, 8),
            (Mmx, Integer) => ("MMX_MOVD64from64rr", 8, 8),
            (Mmx, Vector) => ("MMX_MOVQ2DQrr", 16, 8),
            (Vector, Mmx) => ("MMX_MOVDQ2Qrr", 8, 16),
            (Integer, Mask) => ("KMOVWkr", 8, 4),
            (Mask, Integer) => ("KMOVWrk", 4, 8),
            (Mask, Vector) => (
                by_width(
                    ["VPMOVM2BZ128rk", "VPMOVM2BZ256rk", "VPMOVM2BZrk"],
                    to.bytes,
                ),
                to.bytes,
                8,
            ),
            (Vector, Mask) => (
                by_width(
                    ["VPCMPUBZ128rri", "VPCMPUBZ256rri", "VPCMPUBZrri"],
                    from.bytes,
                ),
                8,
                from.bytes,
            ),
            (Mask, Mask) => ("KMOVWkk", 8, 8),
            _ => return None,
        };
        let mut inst = self.x86.op_on(
            name,
            &[to.with_bytes(to_bytes), from.with_bytes(from_bytes)],
        )?;
        if (from.file, to.file) == (Vector, Mask) {
            inst = inst.with(self.x86.register(from)).with(LESS_OR_EQUAL);
        }
        self.code.push(inst);
        Some(())
    }
}
