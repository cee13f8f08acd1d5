//! `--show-snippets`: a plan as assembly text.

use std::io::{self, Write};

use exegete_isa::Opcode;
use exegete_measure::plan::{Definition, Experiment, Goal, Step, Value};
use exegete_measure::{Planner, Request};

pub fn write(
    out: &mut impl Write,
    planner: &Planner,
    opcode: Opcode<'static>,
    request: &Request,
) -> io::Result<()> {
    match planner.plan(opcode) {
        Ok(plan) => {
            let mut wanted = plan
                .experiments
                .iter()
                .filter(|experiment| request.wants(experiment.goal));
            wanted.try_for_each(|experiment| {
                write_experiment(out, planner, opcode, experiment, request)
            })
        }
        Err(refusal) => writeln!(
            out,
            "# {opcode}: {}: {}\n",
            refusal.status.name(),
            refusal.reason
        ),
    }
}

fn write_experiment(
    out: &mut impl Write,
    planner: &Planner,
    opcode: Opcode,
    experiment: &Experiment,
    request: &Request,
) -> io::Result<()> {
    let (isa, snippet) = (planner.isa(), &experiment.snippet);
    match experiment.goal {
        Goal::Latency { from, to, .. } => write!(out, "# {opcode}: latency from {from} to {to}")?,
        Goal::Throughput => write!(out, "# {opcode}: throughput")?,
    }
    if !experiment.varies.is_empty() {
        write!(out, ", varying {}", experiment.varies)?;
    }
    writeln!(out, "\n# why: {}", snippet.why)?;

    let name = |definition: &Definition| isa.register(planner.register(definition.register)).name();
    let defined = |definition: &Definition| match definition.value {
        Value::Bits(bits) => format!("{}={bits:#x}", name(definition)),
        Value::Indices(_) => format!("{}=0,1,2,...", name(definition)),
    };
    let live: Vec<&str> = snippet
        .definitions
        .iter()
        .filter(|definition| definition.is_live)
        .map(name)
        .collect();
    writeln!(
        out,
        "# define: {}",
        snippet
            .definitions
            .iter()
            .map(defined)
            .collect::<Vec<_>>()
            .join(" ")
    )?;
    writeln!(out, "# live on entry: {}", live.join(" "))?;
    for inst in &snippet.prologue {
        writeln!(out, "# first: {}", isa.text(inst, request.syntax))?;
    }
    for step in &snippet.unit {
        match step {
            Step::Inst(inst) => writeln!(out, "    {}", isa.text(inst, request.syntax))?,
            Step::Padding(bytes) => writeln!(out, "    .skip {bytes}, 0x90")?,
        }
    }
    for inst in &snippet.tail {
        writeln!(
            out,
            "# after {} repeats: {}",
            snippet.units,
            isa.text(inst, request.syntax)
        )?;
    }
    writeln!(out)
}
