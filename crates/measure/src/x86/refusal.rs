//! Instructions that a CPU has, and a user's process still cannot repeat.

use exegete_isa::x86::Attributes;
use exegete_isa::{Opcode, OperandKind};

use super::X86;

#[rustfmt::skip]
const BY_MNEMONIC: &[(&str, &[&str])] = &[
    ("privileged", &[
        "clac", "clgi", "cli", "clrssbsy", "clts", "encls", "enclv", "enqcmds", "erets", "eretu", "getsec", "hlt", "hreset",
        "invd", "invept", "invlpg", "invlpga", "invlpgb", "invpcid", "invvpid", "lgdt", "lidt", "lkgs", "lldt", "lmsw",
        "loadiwkey", "ltr", "monitor", "mwait", "pbndkb", "pconfig", "psmash", "pvalidate", "rdmsr", "rdmsrlist", "rmpadjust",
        "rmpquery", "rmpupdate", "rsm", "seamcall", "seamops", "seamret", "setssbsy", "skinit", "stac", "stgi", "sti", "swapgs",
        "sysexit", "sysexitq", "sysret", "sysretq", "tdcall", "tlbsync", "vmclear", "vmfunc", "vmlaunch", "vmload", "vmptrld",
        "vmptrst", "vmread", "vmresume", "vmrun", "vmsave", "vmwrite", "vmxoff", "vmxon", "wbinvd", "wbnoinvd", "wrmsr",
        "wrmsrlist", "wrmsrns", "wrussd", "wrussq", "xrstors", "xrstors64", "xsaves", "xsaves64", "xsetbv",
    ]),
    ("port I/O is privileged", &["in", "insb", "insd", "insw", "out", "outsb", "outsd", "outsw"]),
    ("it enters the kernel", &["int", "int3", "syscall", "sysenter"]),
    ("it calls the hypervisor", &["vmcall", "vmmcall"]),
    ("it always traps", &["ud1", "ud2", "udb"]),
];

/// These matter only on a CPU that has the instruction.
#[rustfmt::skip]
const IF_SUPPORTED: &[(&str, &[&str])] = &[
    ("the kernel must enable it for the process", &[
        "clui", "enclu", "enqcmd", "incsspd", "incsspq", "llwpcb", "lwpins", "lwpval", "rdpmc", "rstorssp", "saveprevssp",
        "senduipi", "slwpcb", "stui", "testui", "uiret", "urdmsr", "uwrmsr", "wrssd", "wrssq",
    ]),
    ("it starts or ends a transaction", &["xbegin", "xend"]),
];

impl X86 {
    pub(super) fn refusal(&self, opcode: Opcode) -> Option<&'static str> {
        let encoding = opcode.x86()?;
        let (name, mnemonic) = (opcode.name(), opcode.mnemonic());
        let has_type = |names: &[&str]| {
            opcode
                .operands()
                .any(|operand| names.contains(&operand.type_name()))
        };
        let is_short_branch = opcode
            .operands()
            .any(|operand| operand.kind() == OperandKind::PcRelative { bytes: 2 });
        let sets_thread_pointer = name.starts_with("POPFS") || name.starts_with("LFS");
        let is_supported = opcode.runs_with(&self.features);
        let listed = BY_MNEMONIC
            .iter()
            .chain(IF_SUPPORTED.iter().filter(|_| is_supported))
            .find(|(_, mnemonics)| mnemonics.contains(&mnemonic));
        Some(match listed {
            Some((reason, _)) => reason,
            None if encoding.has(Attributes::PREFIX_ONLY) => "a prefix, not an instruction",
            None if has_type(&["CONTROL_REG", "DEBUG_REG"]) => "privileged",
            None if ["FAR", "LRET", "IRET"]
                .iter()
                .any(|far| name.starts_with(far)) =>
            {
                "it loads the code segment"
            }
            None if is_short_branch || name.starts_with("RET") && name.ends_with("16") => {
                "it cuts the instruction pointer to 16 bits"
            }
            None if is_supported
                && opcode
                    .features()
                    .any(|feature| feature.name().starts_with("amx")) =>
            {
                "it needs AMX tiles, which exegete does not configure"
            }
            None if sets_thread_pointer && self.op("WRFSBASE64").is_none() => {
                "it destroys the thread pointer"
            }
            None => return None,
        })
    }
}
