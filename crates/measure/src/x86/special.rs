//! What LLVM's descriptions do not say of an instruction: the values that it needs, the registers
//! that it really touches, and the variants worth timing.

use exegete_isa::x86::{Address, Attributes, Field};
use exegete_isa::{Flags, Opcode, OperandKind};
use exegete_sandbox::Fill;
use exegete_sandbox::layout::PAGE;

use super::form::is_register;
use super::values::{self, DATA, DATA_SELECTOR, DESTINATION, STACK_POINTER, STATE};
use super::{RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP, X86};
use crate::plan::{File, Form, Reach, Role, Slot};

const SLOW: &[&str] = &[
    "cpuid", "mwaitx", "rdrand", "rdseed", "sgdt", "sidt", "sldt", "smsw", "str", "tpause",
    "umwait",
];

/// These retire long before their work is done, so the clock would miss it.
const POSTED: &[&str] = &[
    "cldemote",
    "clflush",
    "clflushopt",
    "clwb",
    "clzero",
    "movdir64b",
    "movdiri",
];

/// The cache lines between two fences. With a few dozen, or with one line for all copies, the figure
/// would be the latency of memory, which other cores and the power state of the bus change.
const LINES: i64 = 512;
/// The bytes or words that a `rep` instruction moves.
const REPEATS: u64 = 16;
/// Linux's default: every protection key but the first denies access.
const PKRU: u64 = 0x5555_5554;
/// The x87, SSE and AVX parts of the state.
const SAVED_STATE: u64 = 0b111;

impl X86 {
    pub(super) fn correct(&self, form: &mut Form, opcode: Opcode<'static>) -> Option<()> {
        let (name, mnemonic) = (opcode.name(), opcode.mnemonic());
        form.is_slow = SLOW.contains(&mnemonic);
        if ["push", "pop", "enter"]
            .iter()
            .any(|start| mnemonic.starts_with(start))
            && mnemonic != "popcnt"
        {
            form.tail.push(
                self.op("MOV32ri")?
                    .with(self.gpr(RSP, 4))
                    .with(STACK_POINTER as i64),
            );
            form.fewest_copies = 32;
            // Their memory operand is not the one that the flags describe.
            form.access
                .iter_mut()
                .for_each(|access| (access.loads, access.stores) = (false, false));
        }
        if let Some(access) = &mut form.access {
            // LLVM marks hints and masked stores as both loading and storing, to keep their order.
            access.stores &= !mnemonic.starts_with("prefetch") && !mnemonic.ends_with("ldmxcsr");
            access.loads &=
                !(access.stores && (mnemonic.starts_with('v') || mnemonic.contains("movnt")));
        }
        if mnemonic.contains("gather") || mnemonic.contains("scatter") {
            let mask = form
                .slots
                .iter_mut()
                .find(|slot| slot.input == Some("mask"))?;
            (mask.output, mask.is_consumed, mask.role) = (None, true, Role::WriteMask);
            mask.pin(u64::MAX);
        }
        if opcode
            .implicit_uses()
            .any(|reg| self.isa.register(reg).name() == "DF")
            || name.starts_with("REP_")
        {
            pin(form, &[(RSI, DATA), (RDI, DESTINATION), (RCX, REPEATS)]);
        }
        match mnemonic {
            // LLVM lists registers that these do not touch, and omits some that they do.
            "cwd" | "cdq" | "cqo" => fixed(form, RAX)?.output = None,
            "clc" | "stc" => flags(form)?.input = None,
            "vzeroupper" | "vzeroall" | "emms" | "femms" => form.slots.clear(),
            "cmpxchg" if form.access.is_none() => form.slots[0].input = Some("dst"),
            "rol" | "ror" | "shl" | "shr" | "sar" | "shld" | "shrd" => {
                // A count of zero leaves the flags as they were, and a rotate leaves most of them.
                let keeps_flags = name.contains("CL") || mnemonic.starts_with("ro");
                flags(form)
                    .into_iter()
                    .for_each(|flags| flags.merges = keeps_flags);
            }
            "div" | "idiv" => set_division(form, true),

            "vmaskmovps" | "vmaskmovpd" | "vpmaskmovd" | "vpmaskmovq" => {
                let mask = opcode
                    .operands()
                    .find(|operand| operand.x86_field() == Field::Vvvv)?
                    .flat_index();
                form.slots
                    .iter_mut()
                    .find(|slot| slot.operands.contains(&mask))?
                    .pin(u64::MAX);
            }
            "maskmovq" | "maskmovdqu" | "vmaskmovdqu" => {
                form.slots[1].pin(u64::MAX);
                pin(form, &[(RDI, DATA)]);
            }
            "xlatb" | "xlat" => pin(form, &[(RBX, DATA)]),
            "clzero" | "monitorx" => pin(form, &[(RAX, DATA), (RCX, 0), (RDX, 0)]),
            "mwaitx" => pin(form, &[(RAX, 0), (RCX, 2), (RBX, 1)]),
            "umonitor" | "wrfsbase" | "wrgsbase" | "movdir64b" => form.slots[0].pin(DESTINATION),
            "tpause" | "umwait" | "cpuid" | "xgetbv" | "rdpkru" | "rdpru" => pin_inputs(form, 0),
            "wrpkru" => pin(form, &[(RAX, PKRU), (RCX, 0), (RDX, 0)]),
            "ldmxcsr" | "vldmxcsr" => {
                form.memory = vec![values::data(&values::MXCSR.to_le_bytes())]
            }

            "enter" => {
                form.template.set(0, 0);
                form.template.set(1, 0);
                self.add_implicit(form, opcode, self.gpr(RBP, 8), true);
            }
            "leave" => {
                pin(form, &[(RBP, DATA)]);
                form.memory.push(values::data(&DATA.to_le_bytes()));
            }
            _ if mnemonic.starts_with("popf") => {
                form.memory.push(stack(if name.ends_with("16") {
                    &[2, 2]
                } else {
                    &[2, 2, 0, 0, 0, 0, 0, 0]
                }));
            }
            _ if name.starts_with("POPFS") || name.starts_with("POPGS") => {
                form.memory.push(stack(&[0]))
            }

            "lar" | "lsl" | "verr" | "verw" => set_selector(form, 0),
            "lfs" | "lgs" | "lss" => set_selector(form, form.slots[0].bytes),
            "mov" if opcode.operand(0).type_name() == "SEGMENT_REG" => set_selector(form, 0),
            _ if mnemonic.contains("xsave") || mnemonic.contains("xrstor") => set_state_area(form),
            _ => {}
        }
        // Stores around the cache merge in a buffer, which goes out to memory when its line is whole.
        let streamed =
            (form.access.as_mut()).filter(|access| access.stores && mnemonic.contains("movnt"));
        match streamed {
            // With one line for all, a core that merges two a cycle may or may not keep that up.
            Some(access) if access.bytes != 64 => access.cells = vec![0, 64],
            None if !POSTED.contains(&mnemonic) => {}
            _ => self.spread_over_lines(form, mnemonic)?,
        }
        let has_effects = opcode.is(Flags::SIDE_EFFECTS)
            || opcode.x86()?.has(Attributes::LOCK)
            || mnemonic == "xchg"
            || mnemonic.contains("movnt");
        let needs_values = form
            .slots
            .iter()
            .any(|slot| slot.is_pinned && slot.role != Role::Address);
        form.is_special = has_effects
            || needs_values
            || form.is_slow
            || form.slots.is_empty()
            || !form.tail.is_empty();
        if opcode.x86()?.has(Attributes::REP) {
            form.note = "for 16 elements";
        }
        if matches!(mnemonic, "sgdt" | "sidt" | "sldt" | "smsw" | "str") {
            form.note = "the kernel emulates it if the CPU has UMIP";
        }

        Some(())
    }

    /// Gives each copy a cache line of its own, and waits for them all.
    fn spread_over_lines(&self, form: &mut Form, mnemonic: &str) -> Option<()> {
        form.tail.push(self.op("MFENCE")?);
        (form.is_slow, form.note) = (true, "with a share of the fence that waits for it");
        form.fewest_copies = LINES as usize;
        // Pages that nothing has written are all one page of zeros, with an eighth of the lines.
        let pages = (DATA + PAGE..=DATA + 64 * LINES as u64).step_by(PAGE as usize);
        form.memory.extend(pages.map(|address| Fill {
            address,
            length: 1,
            pattern: vec![0],
        }));
        let (pointer, start) = match mnemonic {
            "clzero" => (RAX, DATA),
            "movdir64b" => (RDI, DESTINATION),
            _ => {
                let access = form.access.as_mut()?;
                (access.cells, access.stores) = ((0..LINES).map(|line| line * 64).collect(), false);
                return Some(());
            }
        };
        form.slots[0].choices = 1 << pointer;
        form.access
            .iter_mut()
            .for_each(|source| source.cells = vec![0]);
        let (whole, low) = (self.gpr(pointer, 8), self.gpr(pointer, 4));
        form.advance = Some(
            self.op("LEA64r")?
                .with(whole)
                .with_all(Address::new(whole, 64)),
        );
        form.tail
            .push(self.op("MOV32ri")?.with(low).with(start as i64));
        Some(())
    }

    pub(super) fn with_variants(&self, form: Form, opcode: Opcode) -> Vec<Form> {
        let variant = |varies, reach, change: &dyn Fn(&mut Form)| {
            let mut variant = Form {
                varies,
                reach,
                ..form.clone()
            };
            change(&mut variant);
            variant
        };
        let mut variants = Vec::new();
        if matches!(opcode.mnemonic(), "div" | "idiv") {
            variants.push(variant("the data", Reach::EveryPath, &|form| {
                set_division(form, false)
            }));
        }
        if matches!(opcode.mnemonic(), "pdep" | "pext") {
            // Zen 1 and 2 take a step for each bit of the mask.
            variants.push(variant("the data", Reach::EveryPath, &|form| {
                pin_inputs(form, u64::MAX);
                form.memory
                    .iter_mut()
                    .for_each(|fill| fill.pattern = vec![0xff]);
            }));
        }
        let has_vectors = form.slots.iter().any(|slot| slot.file == File::Vector);
        for operand in opcode.operands() {
            let first = operand.flat_index();
            match operand.kind() {
                OperandKind::Address => {
                    variants.push(variant("the address", Reach::EveryPath, &|form| {
                        form.template.set(first + 1, 4);
                        form.template.set(first + 3, 8);
                    }))
                }
                OperandKind::Immediate { bytes: 1 } if has_vectors => {
                    for value in [0, 3] {
                        variants.push(variant("the immediate", Reach::DataPaths, &|form| {
                            form.template.set(first, value)
                        }));
                    }
                }
                _ => {}
            }
        }
        variants.insert(0, form);
        variants
    }
}

fn fixed(form: &mut Form, number: u8) -> Option<&mut Slot> {
    form.slots
        .iter_mut()
        .find(|slot| is_register(slot, File::Integer, number))
}

fn flags(form: &mut Form) -> Option<&mut Slot> {
    form.slots.iter_mut().find(|slot| slot.file == File::Flags)
}

/// Pins those of the implicit registers that the form has.
fn pin(form: &mut Form, values: &[(u8, u64)]) {
    for &(number, value) in values {
        fixed(form, number)
            .into_iter()
            .for_each(|slot| slot.pin(value));
    }
}

fn pin_inputs(form: &mut Form, value: u64) {
    let is_integer_input = |slot: &&mut Slot| {
        slot.file == File::Integer && slot.role == Role::Data && slot.input.is_some()
    };
    form.slots
        .iter_mut()
        .filter(is_integer_input)
        .for_each(|slot| slot.pin(value));
}

/// A division by 3 whose quotient is as long as fits, signed or not, or else one digit.
fn set_division(form: &mut Form, is_long: bool) {
    let bits = 8 * form
        .access
        .as_ref()
        .map_or(u32::from(form.slots[0].bytes), |access| access.bytes.into());
    pin_inputs(form, 3);
    form.memory
        .iter_mut()
        .for_each(|fill| fill.pattern = 3u64.to_le_bytes().to_vec());
    let (high, low) = if is_long {
        (1, (1 << (bits - 2)) - 1)
    } else {
        (0, 5)
    };
    pin(
        form,
        &[
            (RAX, if bits == 8 { high << 8 | low } else { low }),
            (RDX, high),
        ],
    );
}

/// A valid selector in the register input, or in memory after an offset of `offset_bytes`.
fn set_selector(form: &mut Form, offset_bytes: u8) {
    pin_inputs(form, DATA_SELECTOR);
    let mut pattern = [0; 16];
    // AMD reads a 32-bit offset where Intel reads a 64-bit one.
    for offset in [offset_bytes, offset_bytes.min(4)] {
        pattern[usize::from(offset)] = DATA_SELECTOR as u8;
    }
    let pattern = if offset_bytes == 0 {
        &pattern[..8]
    } else {
        &pattern
    };
    form.memory
        .iter_mut()
        .for_each(|fill| fill.pattern = pattern.to_vec());
}

/// An area to save to, which also holds a valid state to restore.
fn set_state_area(form: &mut Form) {
    form.is_slow = true;
    form.slots[0].pin(STATE);
    pin(form, &[(RAX, SAVED_STATE), (RDX, 0)]);
    let mut legacy = vec![0; 576];
    legacy[..2].copy_from_slice(&super::x87::CONTROL_WORD.to_le_bytes());
    legacy[24..28].copy_from_slice(&(values::MXCSR as u32).to_le_bytes());
    form.memory = vec![Fill {
        address: STATE,
        length: legacy.len() as u32,
        pattern: legacy,
    }];
    if form.slots.len() > 1 {
        form.note = "for the x87, SSE and AVX state";
    }
}

/// What an iteration's pops find.
fn stack(pattern: &[u8]) -> Fill {
    Fill {
        address: STACK_POINTER,
        length: 2048,
        pattern: pattern.to_vec(),
    }
}
