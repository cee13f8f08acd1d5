//! `exegete disasm`: an ELF file, a file of bare bytes, or hexadecimal, as assembly.

mod attributes;
mod cutting;
mod elf;
mod features;
mod listing;
mod plt;
mod program;
mod stream;
mod symbols;

use std::path::PathBuf;

use anyhow::{Context, Result};
use exegete_isa::Style;

use self::listing::Listing;
use self::program::Program;
use super::decoder::hex;
use crate::failure::Usage;
use crate::input;
use crate::output::{self, OutputOptions};
use crate::stopwatch::Stopwatch;
use crate::target::TargetOptions;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum StyleName {
    /// Hexadecimal numbers, and the addresses of branch targets
    Objdump,
    /// Decimal numbers, and the distances to branch targets
    Mc,
}

/// Disassemble an ELF file, bare machine code or hexadecimal
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("code").required(true))]
#[command(mut_arg("target", |arg| arg.help("The architecture [default: the ELF file's, or the host's]")))]
#[command(mut_arg("cpu", |arg| arg.help("Decode only what this CPU has [default: every extension]")))]
#[command(
    after_help = "Examples:\n  exegete disasm ./server --symbol main\n  exegete disasm --hex '48 89 e5' --syntax intel"
)]
pub struct Options {
    /// An ELF file, or with --raw any file
    #[arg(group = "code")]
    file: Option<PathBuf>,
    /// Decode these bytes, such as "48 89 e5", 0x48,0x89 or '\x48\x89'; - reads them from standard input
    #[arg(long, value_name = "BYTES", group = "code", num_args = 1..)]
    hex: Vec<String>,
    /// Take FILE as bare machine code
    #[arg(long, conflicts_with = "hex")]
    raw: bool,
    /// The address of the first byte of --raw or --hex
    #[arg(long, value_parser = parse_address)]
    address: Option<u64>,
    /// Decode only this function, by its mangled or demangled name; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with_all = ["raw", "hex"])]
    symbol: Vec<String>,
    /// Decode only this section, even if it is not executable; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with_all = ["raw", "hex"])]
    section: Vec<String>,
    /// Add or remove features, as in +sve2,-neon
    #[arg(
        long,
        value_name = "FEATURES",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    mattr: Vec<String>,
    /// Which LLVM tool's text to print [default: objdump for an ELF file, else mc]
    #[arg(long, value_enum, ignore_case = true)]
    style: Option<StyleName>,
    /// Leave C++ and Rust names as the file has them
    #[arg(long)]
    no_demangle: bool,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    output: OutputOptions,
}

fn parse_address(text: &str) -> Result<u64, std::num::ParseIntError> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    }
}

fn read_code(options: &Options) -> Result<input::Bytes> {
    if let Some(path) = &options.file {
        return input::bytes(path);
    }
    let text = match options.hex.join(" ") {
        dash if dash == "-" => input::text(dash.as_ref())?,
        text => text,
    };
    let bytes = hex::parse(&text).map_err(|cause| Usage(format!("cannot read --hex: {cause}")))?;
    Ok(input::Bytes::Read(bytes.0))
}

pub fn run(mut options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    let elf_path = options.file.clone().filter(|_| !options.raw);
    if elf_path.is_some() && options.address.is_some() {
        return Err(Usage(
            "--address is for --raw and --hex; an ELF file has its own addresses".into(),
        )
        .into());
    }
    output::ensure_apart(&options.output.output, &options.file)?;
    let bytes = read_code(&options)?;
    let program = match &elf_path {
        Some(path) => elf::read(&bytes, &options)
            .with_context(|| format!("cannot disassemble {}", input::name(path)))?,
        None => Program::bare(options.target.arch(), &bytes, options.address.unwrap_or(0)),
    };
    options.target.target = Some(program.arch);
    let isa = options.target.isa()?;
    let decoder = match features::choose(isa, &options, program.riscv_isa)? {
        Some(features) => isa.decoder_for(features),
        None => isa.decoder(),
    };
    let syntax = options.target.syntax.into();
    let is_objdump = options
        .style
        .map_or(elf_path.is_some(), |style| style == StyleName::Objdump);
    let style = if is_objdump {
        Style::listing(syntax)
    } else {
        Style::from(syntax)
    };
    let listing = Listing {
        program: &program,
        isa,
        decoder,
        style,
        format: options.output.format(),
    };
    let mut output = options.output.open()?;
    stopwatch.lap("read");
    stream::write(&listing, &mut output)?;
    output.commit()?;
    stopwatch.lap("disassemble");
    Ok(())
}
