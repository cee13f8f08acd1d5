//! The tests of llvm-exegesis that exegete cannot pass as they are. Each must pass after changes
//! that put our behaviour in the place of the difference.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Wording,
    Registers,
    SetUpBytes,
    SystemCall,
    Hardware,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Reason::Wording => "the wording of a message",
            Reason::Registers => "the choice of registers",
            Reason::SetUpBytes => "LLVM's exact set-up bytes",
            Reason::SystemCall => "the snippet makes a system call",
            Reason::Hardware => "hardware that this machine lacks",
        })
    }
}

/// A regular expression, and what takes its place.
type Change = (&'static str, &'static str);

const MESSAGE: &str = "llvm-exegesis error: .*";
const NEEDS_SUBPROCESS: &[Change] = &[(MESSAGE, "needs --execution-mode=subprocess")];
const ANNOTATION_NEEDS_SUBPROCESS: &[Change] = &[(MESSAGE, "need --execution-mode=subprocess")];
const MISALIGNED: &[Change] = &[("invalid comment .*", "is not a multiple of the page size")];
/// These snippets exit with R15, which is not zero if a register was wrong. They trap instead.
const WITHOUT_EXIT: &[Change] = &[
    (
        r"movq \$60, %rax\s+movq %r15, %rdi\s+syscall",
        "testq %r15, %r15; jz 1f; ud2; 1:",
    ),
    ("CHECK-NOT: .*", "CHECK: key: latency"),
];
const REFUSED: Change = ("RUN: llvm-exegesis", "RUN: not llvm-exegesis");

#[rustfmt::skip]
pub const WAIVERS: &[(&str, Reason, &[Change])] = &[
    ("dummy-perf-counters-subprocess.s", Reason::Wording, &[(MESSAGE, "needs --execution-mode=inprocess")]),
    ("mcpu_not_set_during_cross_compilation.s", Reason::Wording, &[(MESSAGE, "name a CPU")]),
    ("cpu-pinning-execution-mode.s", Reason::Wording, NEEDS_SUBPROCESS),
    ("memory-annotations-unsupported.s", Reason::Wording, ANNOTATION_NEEDS_SUBPROCESS),
    ("snippet-address-annotations-unsupported.s", Reason::Wording, ANNOTATION_NEEDS_SUBPROCESS),
    ("memory-annotations-alignment-page-boundary.s", Reason::Wording, MISALIGNED),
    ("memory-annotations-snippet-alignment-page-boundary.s", Reason::Wording, MISALIGNED),
    ("uops-misspelled-div.s", Reason::Wording, &[(MESSAGE, "error: cannot assemble")]),
    ("snippet-generator-seed.test", Reason::Registers, &[
        ("ADD64rr RCX RCX RAX", "ADD64rr {{R..}} {{R..}} {{R..}}"), ("R.X=0x0", "{{R..}}=0x2"),
    ]),
    // Only for Windows, where LLVM's code saves two more registers.
    ("print-assembled-snippet.s", Reason::SetUpBytes, &[("5657", ""), ("5F5EC3", "C3")]),
    ("segment-registers-subprocess.asm", Reason::SystemCall, WITHOUT_EXIT),
    ("subprocess-address-annotation.s", Reason::SystemCall, WITHOUT_EXIT),
    ("subprocess-preserved-registers.s", Reason::SystemCall, WITHOUT_EXIT),
    ("subprocess-abnormal-exit-code.s", Reason::SystemCall, &[("RUN: not", "RUN:"), (MESSAGE, "forbids the system call at `syscall`")]),
    ("validation-counters.asm", Reason::Hardware, &[
        REFUSED, (r"\| FileCheck", "2>&1 | FileCheck"), ("CHECK: .*", "CHECK: cannot count instructions-retired"),
    ]),
    ("mov-add.s", Reason::Hardware, &[
        REFUSED, (r"\.att", ".att 2>&1 | grep 'cannot sample the last branches'"),
    ]),
];
