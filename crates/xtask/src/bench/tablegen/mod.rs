//! Each back end of `tblgen` against llvm-tblgen, and the libraries behind them.

mod invented;
mod library;

use std::ffi::OsString;
use std::fs;

use anyhow::{Context, Result};

use super::{report_alone, report_cost, report_growth};
use crate::conformance::tablegen::targets::descriptions;
use crate::llvm::Llvm;
use crate::process::{self, Cost};
use crate::workspace;

const FRONT_END: [&str; 4] = [
    "--null-backend",
    "--print-records",
    "--print-detailed-records",
    "--dump-json",
];
const GENERATOR: &str = "--gen-disassembler";
/// The back ends that llvm-tblgen lacks.
const OURS_ALONE: [&str; 2] = ["--gen-rust-decoder", "--trace-decode=00000000"];
const USUAL_INSTRUCTIONS: usize = 5_000;

/// The arguments that name a description, and how often to run on it.
struct Input<'a> {
    llvm: &'a Llvm,
    name: &'a str,
    arguments: Vec<OsString>,
    runs: usize,
}

impl Input<'_> {
    fn cost(&self, command: &str, back_end: &str) -> Result<Cost> {
        let mut ours = workspace::exegete()?;
        process::cost(
            ours.arg(command).args(&self.arguments).arg(back_end),
            self.runs,
        )
    }

    /// Reports our cost, beside llvm-tblgen's if it has the back end.
    fn report(&self, command: &str, back_end: &str, target: f64) -> Result<Cost> {
        let ours = self.cost(command, back_end)?;
        let case = format!("{command} {back_end}, {}", self.name);
        if OURS_ALONE.contains(&back_end) {
            report_alone(&case, ours);
        } else {
            let mut peer = self.llvm.tool("llvm-tblgen");
            let peer = process::cost(peer.args(&self.arguments).arg(back_end), self.runs)?;
            report_cost(&case, ours, peer, target);
        }
        Ok(ours)
    }
}

pub fn run(llvm: &Llvm) -> Result<()> {
    targets(llvm)?;
    generated(llvm)
}

fn targets(llvm: &Llvm) -> Result<()> {
    let descriptions = descriptions(llvm)?;
    let target = |name, runs| {
        let found = descriptions
            .iter()
            .find(|description| description.name == name);
        let found = found.with_context(|| format!("there is no {name}.td"))?;
        anyhow::Ok(Input {
            llvm,
            name,
            arguments: found.arguments.clone(),
            runs,
        })
    };
    for (name, runs) in [
        ("X86", 3),
        ("RISCV", 3),
        ("AArch64", 3),
        ("ARM", 3),
        ("AMDGPU", 1),
    ] {
        target(name, runs)?.report("tblgen", "--null-backend", 5.0)?;
    }
    for back_end in ["--print-records", "--dump-json"] {
        target("AArch64", 1)?.report("tblgen", back_end, 2.0)?;
    }
    // Nothing was tuned to these.
    for (name, command) in [("Lanai", "tblgen"), ("SystemZ", "llvm-tblgen")] {
        for back_end in FRONT_END.into_iter().chain([GENERATOR]).chain(OURS_ALONE) {
            target(name, 2)?.report(command, back_end, 2.0)?;
        }
    }
    Ok(())
}

fn generated(llvm: &Llvm) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let include = llvm.source().join("llvm/include");
    let input = |name, text: &str, runs| {
        let path = folder.path().join(name);
        fs::write(&path, text)?;
        let arguments = vec![path.into(), "-I".into(), include.clone().into()];
        anyhow::Ok(Input {
            llvm,
            name,
            arguments,
            runs,
        })
    };
    let tiny = input(
        "tiny.td",
        "class C<int n> { int twice = !mul(n, 2); }\ndef a : C<4>;\n",
        10,
    )?;
    for command in ["tblgen", "llvm-tblgen"] {
        for back_end in FRONT_END {
            tiny.report(command, back_end, 2.0)?;
        }
    }
    // llvm-tblgen generates nothing without `Target.td`.
    input("four.td", &invented::description(4), 3)?.report("llvm-tblgen", GENERATOR, 2.0)?;
    let usual = input("usual.td", &invented::description(USUAL_INSTRUCTIONS), 2)?;
    let tenfold = input(
        "tenfold.td",
        &invented::description(10 * USUAL_INSTRUCTIONS),
        2,
    )?;
    for back_end in FRONT_END.into_iter().chain([GENERATOR]).chain(OURS_ALONE) {
        let cost = usual.report("tblgen", back_end, 2.0)?;
        report_growth(
            &format!("tblgen {back_end}"),
            cost,
            tenfold.cost("tblgen", back_end)?,
        );
    }
    let options = exegete_tablegen::Options {
        include_dirs: vec![include.clone()],
        ..Default::default()
    };
    let [usual, tenfold] = [usual, tenfold].map(|input| folder.path().join(input.name));
    library::run(&options, &usual, &tenfold)
}
