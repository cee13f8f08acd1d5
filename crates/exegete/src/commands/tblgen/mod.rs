//! `exegete tblgen` and `exegete llvm-tblgen`.

mod foreign;
mod make;

use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use exegete_tablegen::limits::SOURCE_BYTES;
use exegete_tablegen::{self as tablegen, Diagnostic, Records};

use super::decoder;
use crate::failure::{Reported, Usage, tell};
use crate::input;
use crate::output::{Output, ensure_apart};
use crate::stopwatch::Stopwatch;

/// Read a TableGen file, and print its records or generate a decoder
///
/// Takes llvm-tblgen's flags, with one dash or two.
#[derive(clap::Args)]
#[command(args_override_self = true)]
#[command(
    after_help = "Examples:\n  exegete tblgen -I llvm/include -I llvm/lib/Target/X86 llvm/lib/Target/X86/X86.td --dump-json\n  exegete tblgen -I llvm/include toy.td --gen-rust-decoder -o toy.rs"
)]
pub struct Options {
    /// The .td file, or - for standard input
    #[arg(value_name = "FILE", default_value = "-")]
    input: PathBuf,
    /// Look for included files in DIR
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Define a macro for #ifdef
    #[arg(short = 'D', value_name = "NAME")]
    defines: Vec<String>,
    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List the included files in FILE, for make or ninja
    #[arg(short, value_name = "FILE")]
    dependencies: Option<PathBuf>,
    /// Leave the output file untouched if it would not change
    #[arg(long)]
    write_if_changed: bool,
    /// Do not warn of template arguments that are never used
    #[arg(long)]
    no_warn_on_unused_template_args: bool,
    /// The same as --time
    #[arg(long)]
    time_phases: bool,
    /// Print every class and def, which is the default
    #[arg(long, group = "action")]
    print_records: bool,
    /// Print every variable, class and def, with places in the source
    #[arg(long, group = "action")]
    print_detailed_records: bool,
    /// Print every def as JSON
    #[arg(long, group = "action")]
    dump_json: bool,
    /// Only check the file
    #[arg(long, group = "action")]
    null_backend: bool,
    #[command(flatten)]
    foreign: foreign::Flags,
    #[command(flatten)]
    decoder: decoder::Options,
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    options.foreign.refuse()?;
    if options.time_phases {
        *stopwatch = Stopwatch::new(true);
    }
    let file = options
        .output
        .as_deref()
        .filter(|path| *path != Path::new("-"));
    if options.dependencies.is_some() && file.is_none() {
        return Err(Usage("-d needs -o FILE, which its rule names".into()).into());
    }
    let mut output = Output::open(file)?;
    let rule = Output::open_if(options.dependencies.as_deref())?;

    let records = load(&options)?;
    let outputs = options.output.iter().chain(&options.dependencies);
    ensure_apart(outputs, records.files().iter().map(|file| file.path()))?;
    stopwatch.lap("read records");
    let changed = match file.filter(|_| options.write_if_changed) {
        Some(path) => {
            let mut comparison = make::Comparison::new(path, &mut output);
            generate(&options, &records, stopwatch, &mut comparison)?;
            comparison.differs()
        }
        None => generate(&options, &records, stopwatch, &mut output).map(|()| true)?,
    };
    if let Some((mut rule, file)) = rule.zip(file) {
        make::write_rule(&mut rule, file, &records)?;
        rule.commit()?;
    }
    if changed {
        output.commit()?;
    }
    stopwatch.lap("write output");
    // The process is about to end, which frees the records faster.
    std::mem::forget(records);
    Ok(())
}

fn report(diagnostic: &Diagnostic) {
    let no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    tell(diagnostic.render(std::io::stderr().is_terminal() && !no_color));
}

/// It may never end, so it is read only up to the limit.
fn standard_input() -> Result<String> {
    let mut bytes = Vec::new();
    let read = std::io::stdin()
        .take(SOURCE_BYTES as u64 + 1)
        .read_to_end(&mut bytes);
    read.context("cannot read standard input")?;
    ensure!(
        bytes.len() <= SOURCE_BYTES,
        "standard input has more than {SOURCE_BYTES} bytes, which is the limit"
    );
    Ok(input::as_text(&bytes, Path::new("-"))?.to_owned())
}

fn load(options: &Options) -> Result<Records> {
    let search = tablegen::Options {
        include_dirs: options.include_dirs.clone(),
        defines: options.defines.clone(),
        ..Default::default()
    };
    let loaded = if options.input == Path::new("-") {
        tablegen::load_text("<stdin>", &standard_input()?, &search)
    } else {
        tablegen::load(&options.input, &search)
    };
    let records = loaded.map_err(|error| {
        error.all().for_each(report);
        Reported
    })?;
    records.warnings().iter().for_each(report);
    if !options.no_warn_on_unused_template_args {
        records.unused_arguments().iter().for_each(report);
    }
    Ok(records)
}

fn generate(
    options: &Options,
    records: &Records,
    stopwatch: &mut Stopwatch,
    out: &mut dyn Write,
) -> Result<()> {
    if options.decoder.is_requested() {
        out.write_all(decoder::run(&options.decoder, records, stopwatch, report)?.as_bytes())?;
    } else if options.dump_json {
        tablegen::write_json(records, out)?;
    } else if options.print_detailed_records {
        tablegen::write_detailed_records(records, out)?;
    } else if !options.null_backend {
        tablegen::write_records(records, out)?;
    }
    Ok(())
}
