//! The flags of llvm-tblgen that do nothing here: its other back ends, and their options.

use clap::{Arg, ArgAction, ArgMatches, Command};

const BACK_ENDS: &str = "gen-arm-target-def gen-asm-matcher gen-asm-writer gen-attrs gen-automata \
    gen-callingconv gen-compress-inst-emitter gen-ctags gen-dag-isel gen-dfa-packetizer \
    gen-directive-decl gen-directive-impl gen-dxil-operation gen-emitter gen-exegesis gen-fast-isel \
    gen-global-isel gen-global-isel-combiner gen-instr-docs gen-instr-info gen-intrinsic-enums \
    gen-intrinsic-impl gen-macro-fusion-pred gen-opt-parser-defs gen-opt-rst gen-pseudo-lowering \
    gen-register-bank gen-register-info gen-riscv-target-def gen-runtime-libcalls gen-sd-node-info \
    gen-searchable-tables gen-subtarget gen-target-features gen-target-library-info gen-vt \
    gen-x86-fold-tables gen-x86-instr-mapping gen-x86-mnemonic-tables print-enums print-sets";

/// LLVM's build passes some of these to every back end.
const SWITCHES: &str = "gicombiner-debug-cxxpreds gicombiner-debug-typeinfer gicombiner-stop-after-parse \
    instr-info-expand-mi-operand-info instrument-coverage instrument-gisel-coverage \
    long-string-literals omit-comments optimize-match-table register-info-debug \
    warn-on-skipped-nodes warn-on-skipped-patterns";

const SETTINGS: &str = "asmparsernum asmwriternum class combiners gisel-coverage-file intrinsic-prefix \
    match-prefix sdnode-namespace";

pub struct Flags {
    back_end: Option<&'static str>,
}

impl Flags {
    /// Fails if a back end was asked for that only llvm-tblgen has.
    pub fn refuse(&self) -> anyhow::Result<()> {
        match self.back_end {
            None => Ok(()),
            Some(name) => anyhow::bail!(
                "exegete has no -{name} back end\n  help: run llvm-tblgen for it. The back ends here are \
                 --print-records, --print-detailed-records, --dump-json, --null-backend, \
                 --gen-disassembler and --gen-rust-decoder"
            ),
        }
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let hidden = |names: &'static str| {
            names
                .split(' ')
                .map(|name| Arg::new(name).long(name).hide(true))
        };
        command
            .args(hidden(BACK_ENDS).map(|flag| flag.action(ArgAction::SetTrue)))
            .args(hidden(SWITCHES).map(|flag| flag.num_args(0..=1).require_equals(true)))
            .args(hidden(SETTINGS))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            back_end: BACK_ENDS.split(' ').find(|name| matches.get_flag(name)),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
