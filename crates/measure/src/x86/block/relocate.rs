//! Lets a block run wherever it is copied to: its branches stay inside, and each address that is
//! relative to the instruction pointer means the same memory in every copy.

use std::collections::HashMap;

use exegete_isa::x86::Address;
use exegete_isa::{Flags, Inst, OperandKind, Reg};

use super::Subject;
use crate::block::Problem;
use crate::block::addresses::{CODE, GLOBALS, SECTIONS, SYMBOLS};
use crate::x86::X86;

/// Each global has a cache line of its own, which also aligns it.
const GLOBAL_SPACING: u64 = 64;

pub struct Relocated {
    code: Vec<u8>,
    references: Vec<Reference>,
    pub has_branches: bool,
    /// It branches backwards, so one pass may take any time.
    pub has_loop: bool,
    pub notes: Vec<String>,
}

/// A displacement at `field`, which counts from `end`, and must reach `target`.
struct Reference {
    field: usize,
    end: usize,
    target: u64,
}

impl Relocated {
    /// Appends a copy to a program that will lie at `origin`.
    pub fn append_to(&self, program: &mut Vec<u8>, origin: u64) {
        let start = program.len();
        program.extend_from_slice(&self.code);
        for reference in &self.references {
            let distance = reference
                .target
                .wrapping_sub(origin + (start + reference.end) as u64);
            program[start + reference.field..][..4]
                .copy_from_slice(&(distance as u32).to_le_bytes());
        }
    }
}

impl X86 {
    pub(super) fn relocate(&self, subject: &Subject) -> Result<Relocated, Problem> {
        let Subject {
            block,
            instructions,
            ..
        } = subject;
        let mut relocated = Relocated {
            code: block.code.clone(),
            references: Vec::new(),
            has_branches: false,
            has_loop: false,
            notes: Vec::new(),
        };
        let inside = 0..=block.code.len() as i64;
        let mut globals = HashMap::new();
        let (mut knows_own_address, mut computed_branch, mut redirected) =
            (false, None, Vec::new());
        for (index, (offset, inst)) in instructions.iter().enumerate() {
            let (opcode, end) = (self.isa.opcode(inst.opcode()), offset + inst.size());
            let mut is_direct = false;
            for operand in opcode.operands() {
                let at = operand.flat_index();
                if let OperandKind::PcRelative { bytes } = operand.kind() {
                    let target = end as i64 + inst.imm(at).unwrap_or(0);
                    let is_conditional = !opcode.is(Flags::BARRIER | Flags::CALL);
                    // The next copy starts as this one does, so the loop's own branch may go there.
                    let closes_loop =
                        target == 0 && end == block.code.len() && is_conditional && index > 0;
                    if inside.contains(&target) && !closes_loop {
                        relocated.has_branches = true;
                        relocated.has_loop |= target < end as i64;
                        knows_own_address |= opcode.is(Flags::CALL);
                    } else if opcode.is(Flags::CALL) {
                        return Err(subject
                            .problem(index, "calls code outside the snippet\n  help: remove it"));
                    } else {
                        relocated.code[end - usize::from(bytes)..end].fill(0);
                        redirected.push(index);
                    }
                    is_direct = true;
                } else if let Some(address) = self.relative_address(inst, operand.kind(), at) {
                    let target = end as i64 + address.displacement;
                    if operand.kind() == OperandKind::Address && inside.contains(&target) {
                        knows_own_address = true;
                    } else if block.annotations.address.is_none() {
                        let linked = CODE.wrapping_add_signed(target);
                        let next = GLOBALS + globals.len() as u64 * GLOBAL_SPACING;
                        let field = self.displacement_field(&block.code[*offset..end], at, address);
                        relocated.references.extend(field.map(|field| Reference {
                            field: offset + field,
                            end,
                            target: if (SECTIONS..SYMBOLS.end).contains(&linked) {
                                linked
                            } else {
                                *globals.entry(target).or_insert(next)
                            },
                        }));
                    }
                }
            }
            if !is_direct && opcode.is(Flags::BRANCH | Flags::CALL | Flags::RETURN) {
                relocated.has_branches = true;
                computed_branch.get_or_insert(index);
            }
        }
        if let Some(index) = computed_branch.filter(|_| !knows_own_address) {
            let cause = if self
                .isa
                .opcode(instructions[index].1.opcode())
                .is(Flags::RETURN)
            {
                "takes its target from a stack that holds none, and leaves the snippet"
            } else {
                "jumps out of the snippet"
            };
            return Err(subject.problem(index, &format!("{cause}\n  help: remove it")));
        }
        relocated.notes.extend(match redirected[..] {
            [] => None,
            [only] => Some(format!(
                "{} goes to the next instruction",
                subject.quote(only)
            )),
            _ => Some(format!(
                "{} branches out of the code go to the next instruction",
                redirected.len()
            )),
        });
        Ok(relocated)
    }

    pub(super) fn is_instruction_pointer(&self, reg: Reg) -> bool {
        self.is_named(reg, &["RIP", "EIP"])
    }

    /// Whether a segment register adds to an address.
    pub(super) fn has_base(&self, reg: Reg) -> bool {
        self.is_named(reg, &["FS", "GS"])
    }

    fn is_named(&self, reg: Reg, names: &[&str]) -> bool {
        reg.get()
            .is_some_and(|reg| names.contains(&self.isa.register(reg).name()))
    }

    fn relative_address(&self, inst: &Inst, kind: OperandKind, at: usize) -> Option<Address> {
        let has_address = matches!(kind, OperandKind::Memory { .. } | OperandKind::Address);
        Address::of(inst, at)
            .filter(|address| has_address && self.is_instruction_pointer(address.base))
    }

    /// Where in `bytes` the displacement lies. Only immediates follow it, so it is at the one of
    /// a few places where a changed bit changes it by one.
    fn displacement_field(&self, bytes: &[u8], at: usize, address: Address) -> Option<usize> {
        let mut places = [4, 5, 6, 8]
            .into_iter()
            .filter_map(|back| bytes.len().checked_sub(back));
        places.find(|&place| {
            let mut changed = bytes.to_vec();
            changed[place] ^= 1;
            let found = self
                .isa
                .decode(&changed)
                .ok()
                .and_then(|inst| Address::of(&inst, at));
            found.is_some_and(|found| found.displacement == address.displacement ^ 1)
        })
    }
}
