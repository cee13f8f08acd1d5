//! `exegete model`.

pub mod descriptions;

use anyhow::{Result, anyhow};
use exegete_analysis::modelled;
use exegete_cost::{Instance, Scheduler};
use exegete_isa::{Inst, Isa, Opcode, Syntax};
use exegete_measure::{Planner, Request};
use exegete_results::{FORMAT, Host, Method, Results, Row};

use self::descriptions::Descriptions;
use super::decoder::hex;
use super::measure::source::SourceOptions;
use crate::failure::warn;
use crate::output::{OutputOptions, ensure_apart};
use crate::parallel;
use crate::stopwatch::Stopwatch;
use crate::target::TargetOptions;
use crate::{patterns, rows};

/// Print what LLVM's scheduling model says, in the columns of `measure`
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  exegete model imul --cpu skylake\n  exegete model --hex '31 c0' --pressure"
)]
pub struct Options {
    /// An opcode (IMUL64rr), a glob (VPSHUFB*) or a mnemonic (imul) [default: all]
    #[arg(value_name = "PATTERN", group = "source")]
    patterns: Vec<String>,
    /// Print a row for each instruction in BYTES, with variants chosen by its own operands
    #[arg(long, value_name = "BYTES", value_parser = hex::parse, group = "source")]
    hex: Option<hex::Bytes>,
    #[command(flatten)]
    source: SourceOptions,
    /// Show the cycles on each unit under an ideal scheduler, instead of those on each resource
    #[arg(long)]
    pressure: bool,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    target: TargetOptions,
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    let descriptions = Descriptions::load(&options.target)?;
    let scheduler = descriptions.chosen_scheduler(&options.target)?;
    let (isa, cpu) = (descriptions.isa, scheduler.cpu);
    if cpu.model().classes().is_empty() {
        warn(format_args!(
            "{} has {}, which describes no instruction",
            cpu.name(),
            cpu.model().name()
        ));
    }
    ensure_apart(&options.output.output, &options.source.snippet)?;
    let mut out = options.output.open()?;
    stopwatch.lap("load");
    let lister = Lister {
        isa,
        scheduler: &scheduler,
        syntax: options.target.syntax.into(),
        shows_pressure: options.pressure,
    };
    let assembled = options
        .source
        .read()?
        .map(|source| source.assemble(&options.source.assembler, isa, lister.syntax));
    let code = assembled.transpose()?.map(|block| block.code);
    let rows = match code.or(options.hex.map(|bytes| bytes.0)) {
        Some(code) => lister.of_code(&code)?,
        None => lister.of_opcodes(&patterns::opcodes(isa, &options.patterns)?),
    };
    stopwatch.lap("resolve");
    let results = Results {
        format: FORMAT,
        tool: concat!("exegete ", env!("CARGO_PKG_VERSION")).to_owned(),
        llvm: isa.llvm_version().to_owned(),
        host: Host {
            target: isa.arch().name().to_owned(),
            cpu: cpu.name().to_owned(),
            ..Host::default()
        },
        method: Method {
            description: format!(
                "Not measured: the figures of LLVM's {}.",
                cpu.model().name()
            ),
            ..Method::default()
        },
        rows,
        ..Results::default()
    };
    rows::write(&results, options.output.format(), &mut out)?;
    out.commit()?;
    stopwatch.lap("write");
    // The process is about to end, which frees the rows faster.
    std::mem::forget(results);
    Ok(())
}

struct Lister<'a> {
    isa: &'static Isa,
    scheduler: &'a Scheduler<'static>,
    syntax: Syntax,
    shows_pressure: bool,
}

impl Lister<'_> {
    /// Each opcode as the instance that `measure` would time, or as its general case if there is none.
    fn of_opcodes(&self, opcodes: &[Opcode<'static>]) -> Vec<Row> {
        let planner = Planner::new(
            self.isa,
            self.isa.features().map(|feature| feature.id()).collect(),
        )
        .ok();
        let request = Request {
            latency: false,
            throughput: false,
            syntax: self.syntax,
            ..Request::default()
        };
        let row = |&opcode: &Opcode<'static>| {
            let planned = planner
                .as_ref()
                .map(|planner| exegete_measure::unmeasured(planner, opcode, &request, true));
            let Row {
                asm, hex, operands, ..
            } = planned.unwrap_or_default();
            let row = self.row(opcode, &exegete_analysis::instance(opcode, &operands));
            Row {
                asm,
                hex,
                operands,
                ..row
            }
        };
        parallel::map(opcodes, row)
    }

    fn of_code(&self, code: &[u8]) -> Result<Vec<Row>> {
        let (mut decoded, mut offset) = (Vec::new(), 0);
        while offset < code.len() {
            let inst = self
                .isa
                .decode(&code[offset..])
                .map_err(|cause| anyhow!("cannot decode the bytes at offset {offset}: {cause}"))?;
            decoded.push((inst, &code[offset..][..inst.size()]));
            offset += inst.size();
        }
        let row = |(inst, bytes): &(Inst, &[u8])| {
            let instance = Instance::of(self.isa, inst);
            let asm = self.isa.text(inst, self.syntax);
            Row {
                asm: asm.trim().replace('\t', " "),
                hex: ::hex::encode(bytes),
                operands: exegete_measure::named_operands(inst, self.isa),
                ..self.row(self.isa.opcode(inst.opcode()), &instance)
            }
        };
        Ok(parallel::map(&decoded, row))
    }

    fn row(&self, opcode: Opcode, instance: &Instance) -> Row {
        Row {
            opcode: opcode.name().to_owned(),
            ..modelled::row(self.scheduler, instance, self.shows_pressure)
        }
    }
}
