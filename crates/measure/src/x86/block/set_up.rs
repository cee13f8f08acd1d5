//! Gives registers the values that annotations ask for, and chosen ones to the rest.

use exegete_isa::x86::Space;
use exegete_isa::{Inst, Reg};
use exegete_sandbox::Fill;
use exegete_sandbox::layout::HARNESS;

use super::Subject;
use super::choices::other_value;
use super::flow::{Flow, Origins, numbers};
use crate::block::addresses::SEGMENTS;
use crate::block::{Initial, Problem};
use crate::plan::{File, Value, View};
use crate::x86::harness::{Counter, absolute, load_opcode};
use crate::x86::{RAX, RCX, RSP, X86, values};

/// Past what the harness keeps for itself, with room for every register.
const CONSTANTS: u64 = HARNESS.start + 0x100;
/// The flags that code can test. The trap and alignment flags would only make it fault.
const STATUS_FLAGS: u64 = 0xcd5;

#[derive(Default)]
pub struct SetUp {
    pub code: Vec<Inst>,
    /// The values of [`SetUp::code`], for people.
    pub registers: Vec<(Reg, Vec<u8>)>,
    pub integers: [u64; 32],
    /// The integer registers whose values the user gave.
    pub given: Origins,
    constants: Vec<u8>,
}

impl SetUp {
    pub fn memory(&self) -> Vec<Fill> {
        let fill = Fill {
            address: CONSTANTS,
            length: self.constants.len() as u32,
            pattern: self.constants.clone(),
        };
        Vec::from_iter((fill.length > 0).then_some(fill))
    }

    /// Appends `start` with the address of `value`.
    fn load(&mut self, start: Inst, register: Reg, value: &[u8]) {
        self.code
            .push(start.with_all(absolute(CONSTANTS + self.constants.len() as u64)));
        self.constants.extend_from_slice(value);
        self.registers.push((register, value.to_vec()));
    }
}

/// The value of an annotation at the width of its register.
fn widened(
    initial: &Initial,
    value: &[u8],
    bytes: usize,
    extends_sign: bool,
) -> Result<Vec<u8>, Problem> {
    if value.iter().skip(bytes).any(|&byte| byte != 0) {
        return Err(problem(
            initial,
            format!("the value does not fit the register's {} bits", bytes * 8),
        ));
    }
    let mut wide = value.to_vec();
    let is_extended = extends_sign && initial.is_negative;
    if let Some(top @ ..0x10) = wide.last_mut().filter(|_| is_extended) {
        *top |= 0xf0;
    }
    wide.resize(bytes, if is_extended { 0xff } else { 0 });
    Ok(wide)
}

fn problem(initial: &Initial, message: String) -> Problem {
    Problem {
        line: Some(initial.line),
        message,
    }
}

fn word(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .rev()
        .fold(0, |word, &byte| word << 8 | u64::from(byte))
}

impl X86 {
    /// `integers` has a value for each register that needs one and has no annotation.
    pub(super) fn block_set_up(
        &self,
        subject: &Subject,
        flow: &Flow,
        integers: [u64; 32],
        counter: Counter,
    ) -> Result<SetUp, Problem> {
        let mut set_up = SetUp {
            integers,
            ..SetUp::default()
        };
        let mut order = Vec::new();
        let mut others: Vec<(View, Vec<u8>)> = Vec::new();
        let mut special: Vec<(&str, u64)> = Vec::new();
        for initial in &subject.block.annotations.registers {
            let register = self.isa.register(initial.register);
            let (name, view) = (register.name(), self.any_view(initial.register));
            let Some(value) = &initial.value else {
                continue;
            };
            match view {
                Some(View {
                    file: File::Integer,
                    number,
                    bytes,
                    ..
                }) => {
                    let shift = if name.ends_with('H') { 8 } else { 0 };
                    let value = word(&widened(initial, value, bytes.into(), false)?) << shift;
                    let kept = if set_up.given >> number & 1 == 1 && bytes < 4 {
                        !((u64::MAX >> (64 - 8 * bytes)) << shift)
                    } else {
                        0
                    };
                    let whole = &mut set_up.integers[usize::from(number)];
                    *whole = *whole & kept | value;
                    order.extend((set_up.given >> number & 1 == 0).then_some(number));
                    set_up.given |= 1 << number;
                }
                Some(view) if view.file != File::Flags => {
                    others.retain(|(known, _)| {
                        (known.file, known.number) != (view.file, view.number)
                    });
                    others.push((
                        view,
                        widened(initial, value, view.bytes.into(), view.file != File::Mask)?,
                    ));
                }
                _ if matches!(name, "EFLAGS" | "DF" | "MXCSR" | "FPCW" | "FS" | "GS") => {
                    special.insert(0, (name, word(&widened(initial, value, 8, false)?)));
                }
                // The x87 stack is filled with ones, as deep as the code allows.
                _ if name.starts_with("ST") || name.starts_with("FP") => {}
                _ => return Err(problem(initial, format!("{name} cannot be given a value"))),
            }
        }
        for &(view, opcode) in &flow.others {
            if !others
                .iter()
                .any(|(known, _)| (known.file, known.number) == (view.file, view.number))
            {
                let Value::Bits(bits) = other_value(view, opcode) else {
                    continue;
                };
                others.push((view, bits.to_le_bytes().repeat(usize::from(view.bytes / 8))));
            }
        }
        order.extend(numbers(flow.live & !set_up.given));
        let built = self
            .set_other_state(&mut set_up, subject, flow, &special, counter)
            .and_then(|()| self.set_registers(&mut set_up, subject, &others, &order));
        built
            .ok_or_else(|| Problem::anywhere("the instruction set lacks what the set-up needs"))?;
        Ok(set_up)
    }

    /// An instruction that the CPU may lack. The block then has one that it lacks too.
    pub(super) fn any_op(&self, name: &str) -> Option<Inst> {
        self.isa.opcode_named(name).map(Inst::new)
    }

    fn set_other_state(
        &self,
        set_up: &mut SetUp,
        subject: &Subject,
        flow: &Flow,
        given: &[(&str, u64)],
        counter: Counter,
    ) -> Option<()> {
        let given = |name| {
            given
                .iter()
                .find(|(known, _)| *known == name)
                .map(|&(_, value)| value)
        };
        let named = |name| Some(self.isa.register_named(name)?.id());
        let spare = self.gpr(
            if counter == Counter::Register(RAX) {
                RCX
            } else {
                RAX
            },
            8,
        );
        for (name, write, base) in [
            ("FS", "WRFSBASE64", SEGMENTS),
            ("GS", "WRGSBASE64", SEGMENTS + 0x10_0540),
        ] {
            let is_used = flow.segments.contains(&named(name)?) && self.op(write).is_some();
            if let Some(base) = given(name).or(is_used.then_some(base)) {
                set_up.code.extend([
                    self.op("MOV64ri")?.with(spare).with(base as i64),
                    self.any_op(write)?.with(spare),
                ]);
                set_up
                    .registers
                    .push((named(name)?, base.to_le_bytes().to_vec()));
            }
        }
        let uses_vectors = flow
            .others
            .iter()
            .any(|(view, _)| view.file == File::Vector);
        if let Some(control) = given("MXCSR").or(uses_vectors.then_some(values::MXCSR)) {
            set_up.load(
                self.any_op("LDMXCSR")?,
                named("MXCSR")?,
                &control.to_le_bytes(),
            );
        }
        if let Some(control) = given("FPCW") {
            set_up.load(
                self.any_op("FLDCW16m")?,
                named("FPCW")?,
                &control.to_le_bytes(),
            );
        }
        set_up
            .code
            .extend(vec![self.any_op("LD_F1")?; subject.x87_depth]);
        let direction = given("DF").map(|bit| (bit & 1) << 10);
        if let Some(flags) = given("EFLAGS")
            .or(direction)
            .map(|flags| (flags | direction.unwrap_or(0)) & STATUS_FLAGS)
        {
            set_up.code.extend(self.set_flags(flags)?);
            set_up
                .registers
                .push((named("EFLAGS")?, flags.to_le_bytes().to_vec()));
        }
        Some(())
    }

    fn set_registers(
        &self,
        set_up: &mut SetUp,
        subject: &Subject,
        others: &[(View, Vec<u8>)],
        integers: &[u8],
    ) -> Option<()> {
        let has_vex = subject.instructions.iter().any(|(_, inst)| {
            self.isa
                .opcode(inst.opcode())
                .x86()
                .is_some_and(|encoding| encoding.space() != Space::Legacy)
        });
        for (view, value) in others {
            let is_wide = others
                .iter()
                .any(|(view, _)| view.file == File::Vector && view.bytes > 16);
            let view = if view.file == File::Mask {
                view.with_bytes(8)
            } else {
                *view
            };
            let name = match view.file {
                File::Mask if self.op("KMOVQkm").is_none() => "KMOVWkm",
                _ => load_opcode(view, has_vex && is_wide),
            };
            let register = self.names.register(view);
            set_up.load(self.any_op(name)?.with(register), register, value);
        }
        for &number in integers
            .iter()
            .filter(|&&number| number != RSP)
            .chain(integers.iter().filter(|&&number| number == RSP))
        {
            let (register, value) = (self.gpr(number, 8), set_up.integers[usize::from(number)]);
            set_up
                .code
                .push(self.op("MOV64ri")?.with(register).with(value as i64));
            set_up
                .registers
                .push((register, value.to_le_bytes().to_vec()));
        }
        Some(())
    }
}
