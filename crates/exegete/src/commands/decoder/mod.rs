//! The decoder back ends of `tblgen`.

pub mod hex;
mod trace;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction};
use exegete_decodergen::{CppOptions, Decoder};
use exegete_lower::encodings::{self, Duplicates};
use exegete_tablegen::{Diagnostic, Records};

use crate::failure::Reported;
use crate::stopwatch::Stopwatch;

/// The most conflicts, and the most warnings, that one run prints.
const SHOWN: usize = 20;

#[derive(clap::Args)]
#[group(id = "decoder")]
#[command(next_help_heading = "Decoders")]
pub struct Options {
    /// Generate the C++ tables of an LLVM disassembler
    #[arg(long, group = "action")]
    gen_disassembler: bool,
    /// Generate a decoder as a Rust module with no dependencies
    #[arg(long, group = "action")]
    gen_rust_decoder: bool,
    /// Print each field test, predicate and hook that these bytes meet
    #[arg(long, group = "action", value_name = "HEX", value_parser = hex::parse)]
    trace_decode: Option<hex::Bytes>,
    /// How the traced bytes form a word [default: the target's order if it has only one, or little]
    #[arg(
        long,
        value_name = "ORDER",
        ignore_case = true,
        requires = "trace_decode"
    )]
    byte_order: Option<trace::Order>,
    /// Which hardware modes get a copy of the encodings that all share
    #[arg(long, value_name = "LEVEL", ignore_case = true, default_value = "O0")]
    suppress_per_hwmode_duplicates: Suppression,
    /// Leave out operands that have no field, instead of failing
    #[arg(long, llvm_switch = ())]
    ignore_non_decodable_operands: bool,
    /// Leave out operands whose bits are all fixed
    #[arg(long, llvm_switch = ())]
    ignore_fully_defined_operands: bool,
    /// Compile each width's hooks only for the C++ type whose InsnBitWidth is that width
    #[arg(long, llvm_switch = ())]
    specialize_decoders_per_bitwidth: bool,
    /// Emit many small C++ functions instead of one large switch
    #[arg(long, llvm_switch = ())]
    use_fn_table_in_decode_to_mcinst: bool,
}

trait LlvmSwitch {
    /// LLVM's switches may be given a value, as in `-flag=false`.
    fn llvm_switch(self, _: ()) -> Self;
}

impl LlvmSwitch for Arg {
    fn llvm_switch(self, (): ()) -> Self {
        self.action(ArgAction::Set)
            .value_parser(BoolishValueParser::new())
            .value_name("BOOL")
            .hide_possible_values(true)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .default_value("false")
            .hide_default_value(true)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
enum Suppression {
    /// Every mode
    O0,
    /// The modes that the encoding's decoder namespace uses
    O1,
    /// The default mode alone
    O2,
}

impl Options {
    /// Whether one of the decoder back ends is the one to run.
    pub fn is_requested(&self) -> bool {
        self.gen_disassembler || self.gen_rust_decoder || self.trace_decode.is_some()
    }

    fn lowering(&self) -> encodings::Options {
        encodings::Options {
            duplicates: match self.suppress_per_hwmode_duplicates {
                Suppression::O0 => Duplicates::Everywhere,
                Suppression::O1 => Duplicates::WithinNamespace,
                Suppression::O2 => Duplicates::Never,
            },
            // A trace is for finding out what is wrong, so it asks for no more than it needs.
            ignore_non_decodable_operands: self.ignore_non_decodable_operands
                || self.trace_decode.is_some(),
            ignore_fully_defined_operands: self.ignore_fully_defined_operands,
        }
    }
}

/// The output of the requested back end. Every error and warning goes to `report`.
pub fn run(
    options: &Options,
    records: &Records,
    stopwatch: &mut Stopwatch,
    report: impl Fn(&Diagnostic),
) -> Result<String> {
    let fail = |error: Diagnostic| {
        error.all().for_each(&report);
        Reported
    };
    let lowered = encodings::lower(records, options.lowering()).map_err(fail)?;
    let set = &lowered.set;
    if set.variable_length && options.specialize_decoders_per_bitwidth {
        let message =
            "-specialize-decoders-per-bitwidth does not apply to encodings of variable length";
        return Err(fail(Diagnostic::error(message)).into());
    }
    // Only the C++ is of use with no tables: LLVM's build expects the file.
    if set.tables.is_empty() && !options.gen_disassembler {
        let error = Diagnostic::error(format!("`{}` has no encodings to decode", set.name)).help(
            "an `Instruction` needs a `Size`, and an `Inst` with at least one bit set to something",
        );
        return Err(fail(error).into());
    }
    stopwatch.lap("read encodings");

    let decoder = Decoder::new(set).map_err(|conflicts| {
        report_some(
            conflicts
                .into_iter()
                .map(|conflict| lowered.conflict(conflict)),
            &report,
        );
        Reported
    })?;
    stopwatch.lap("build trees");

    if let Some(bytes) = &options.trace_decode {
        return trace::run(&decoder, &bytes.0, options.byte_order);
    }
    let warnings = [lowered.warnings.clone(), lowered.unreachable(&decoder)].concat();
    report_some(warnings.into_iter(), &report);
    stopwatch.lap("check encodings");

    let text = if options.gen_rust_decoder {
        exegete_decodergen::rust(&decoder)
    } else {
        let options = CppOptions {
            specialize_per_width: options.specialize_decoders_per_bitwidth,
            function_table: options.use_fn_table_in_decode_to_mcinst,
        };
        exegete_decodergen::cpp(&decoder, options)
    };
    stopwatch.lap("generate code");
    Ok(text)
}

fn report_some(
    diagnostics: impl ExactSizeIterator<Item = Diagnostic>,
    report: impl Fn(&Diagnostic),
) {
    let hidden = diagnostics.len().saturating_sub(SHOWN);
    for (number, diagnostic) in (1..=SHOWN).zip(diagnostics) {
        if number == SHOWN && hidden > 0 {
            report(&diagnostic.note(format!("{hidden} more are not shown")));
        } else {
            report(&diagnostic);
        }
    }
}
