//! What llvm-exegesis's configurations need to know of x86-64.

use exegete_isa::x86::{Address, Attributes};
use exegete_isa::{Flags, Inst, Opcode, OperandKind, Reg};

use super::{RDX, X86, values, x87};
use crate::Error;
use crate::plan::{File, Form, Snippet, Vary};

const CONDITIONS: i64 = 16;
/// llvm-exegesis's, which scripts know from `config`.
const DISPLACEMENTS: [i64; 2] = [0, 42];

impl X86 {
    fn touches(&self, opcode: Opcode, name: &str) -> Option<Reg> {
        let mut implicit = opcode.implicit_uses().chain(opcode.implicit_defs());
        implicit.find(|&reg| self.isa.register(reg).name() == name)
    }
}

/// The first flat operand of the address that `opcode` computes.
fn computed_address(opcode: Opcode) -> Option<usize> {
    let found = opcode
        .operands()
        .find(|operand| operand.kind() == OperandKind::Address);
    found.map(|operand| operand.flat_index())
}

impl Vary for X86 {
    fn withheld(&self, opcode: Opcode) -> Option<&'static str> {
        let leaves = opcode.is(Flags::BRANCH | Flags::CALL | Flags::RETURN);
        match opcode.mnemonic() {
            "syscall" | "sysenter" | "int" | "int3" => Some("it enters the kernel"),
            "wrfsbase" => Some("it moves the thread pointer"),
            _ if leaves || opcode.x86()?.has(Attributes::PREFIX_ONLY) => self.refusal(opcode),
            _ => None,
        }
    }

    fn enumerate(&self, form: &Form, is_latency: bool) -> Vec<Form> {
        let opcode = self.isa.opcode(form.opcode());
        let with = |form: &Form, changes: &[(usize, i64)]| {
            let mut variant = form.clone();
            changes
                .iter()
                .for_each(|&(operand, value)| variant.template.set(operand, value));
            variant
        };
        if let Some(condition) = opcode
            .operands()
            .find(|operand| operand.type_name() == "ccode")
        {
            let operand = condition.flat_index();
            let usual = form.template.imm(operand).unwrap_or(0);
            return (usual..usual + CONDITIONS)
                .map(|code| with(form, &[(operand, code % CONDITIONS)]))
                .collect();
        }
        let Some(first) = computed_address(opcode) else {
            return vec![form.clone()];
        };
        let mut form = form.clone();
        let slot_of = |operand| {
            form.slots
                .iter()
                .position(|slot| slot.operands == [operand])
        };
        if let (Some(base), Some(index), true) = (slot_of(first), slot_of(first + 2), is_latency) {
            form.slots[base].operands.push(first + 2);
            form.slots.remove(index);
        }
        // Its copies do not wait for each other, so one stands for them all.
        let results = form
            .slots
            .iter_mut()
            .filter(|slot| !is_latency && slot.is_written() && !slot.carries());
        results.for_each(|slot| slot.choices = 1 << RDX);
        let shapes = [1, 2, 4, 8]
            .into_iter()
            .flat_map(|scale| DISPLACEMENTS.map(|displacement| (scale, displacement)));
        shapes
            .map(|(scale, displacement)| {
                with(&form, &[(first + 1, scale), (first + 3, displacement)])
            })
            .collect()
    }

    fn is_early_clobber(&self, form: &Form) -> bool {
        self.isa
            .opcode(form.opcode())
            .operands()
            .any(|operand| operand.is_early_clobber())
    }

    fn configuration_name(&self, inst: &Inst) -> String {
        let address = computed_address(self.isa.opcode(inst.opcode()))
            .and_then(|first| Address::of(inst, first));
        address.map_or(String::new(), |address| {
            let [base, index] =
                [address.base, address.index].map(|reg| self.isa.register(reg).name());
            format!(
                "{}(%{base}, %{index}, {})",
                address.displacement, address.scale
            )
        })
    }

    fn set_state(&self, opcode: Opcode, snippet: &mut Snippet) {
        // A branch's experiment depends on the flags that the harness leaves.
        if self.touches(opcode, "EFLAGS").is_some() && !opcode.is(Flags::BRANCH) {
            snippet
                .prologue
                .splice(..0, self.set_flags(0).into_iter().flatten());
        }
    }

    fn initial_values(&self, opcode: Opcode, snippet: &Snippet) -> Vec<(Reg, Vec<u8>)> {
        let live = snippet
            .definitions
            .iter()
            .filter(|definition| definition.is_live);
        let mut all: Vec<_> = live
            .map(|definition| {
                let view = definition.register;
                let bytes =
                    usize::from(view.bytes).min(if view.file == File::Mask { 8 } else { 64 });
                (
                    self.names.register(view),
                    super::harness::bytes_of(definition.value)[..bytes].to_vec(),
                )
            })
            .collect();
        let has_vectors = snippet
            .definitions
            .iter()
            .any(|definition| definition.register.file == File::Vector);
        let state = [
            ("EFLAGS", Some(0).filter(|_| !opcode.is(Flags::BRANCH))),
            ("MXCSR", has_vectors.then_some(values::MXCSR)),
            ("FPCW", Some(x87::CONTROL_WORD.into())),
        ];
        for (name, value) in state {
            all.extend(
                self.touches(opcode, name)
                    .zip(value.map(|value: u64| value.to_le_bytes().to_vec())),
            );
        }
        all
    }

    fn snippet_excerpt(&self, snippet: &Snippet) -> Result<Vec<u8>, Error> {
        let mut unit = Vec::new();
        self.append_steps(&snippet.unit, &mut unit)?;
        self.excerpt(
            snippet,
            &unit.repeat(4usize.div_ceil(snippet.instructions().count().max(1))),
        )
    }

    fn keep_to_low_vectors(&mut self) {
        self.vectors = 0xff;
    }
}
