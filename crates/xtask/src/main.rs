//! Project tooling, run as `cargo xtask`.

mod accuracy;
mod bench;
mod conformance;
mod llvm;
mod packaged;
mod packs;
mod process;
mod sweep;
mod workspace;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Regenerate the packs from LLVM 22's source
    Packs {
        /// Write nothing, and fail if a committed pack differs
        #[arg(long)]
        check: bool,
    },
    /// Print a built-in instruction pack as text
    Dump {
        /// x86_64, aarch64, riscv32 or riscv64
        arch: String,
    },
    /// Compare exegete with LLVM 22
    Conformance {
        /// The suites to run [default: all]
        suites: Vec<String>,
        /// Use the whole volume of inputs instead of the sample that CI runs
        #[arg(long)]
        full: bool,
    },
    /// Judge this machine's measurements
    Accuracy {
        /// The folder of published timings, as `CPU.tsv`
        tables: PathBuf,
        /// Judge these results, with µops and ports, instead of a fresh sweep
        #[arg(long, value_name = "FILE")]
        results: Option<PathBuf>,
        /// The checks to run: published, repeatability, mixes [default: all]
        #[arg(long, value_name = "CHECK", value_delimiter = ',')]
        only: Vec<String>,
    },
    /// Install the command from the packaged crates, and run it as an ordinary user
    Packaged,
    /// Print the seconds and the peak megabytes of one run of a program
    #[command(hide = true)]
    Cost { words: Vec<OsString> },
    /// Time exegete beside its peers
    Bench {
        /// The suites to run [default: all]
        suites: Vec<String>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Packs { check } => packs::run(&llvm::Llvm::fetch()?, check),
        Task::Dump { arch } => packs::dump(&arch),
        Task::Conformance { suites, full } => {
            let llvm = llvm::Llvm::fetch()?;
            run_suites(conformance::SUITES, &suites, |suite| suite(&llvm, full))
        }
        Task::Accuracy {
            tables,
            results,
            only,
        } => {
            let results = accuracy::results(results.as_deref())?;
            run_suites(accuracy::CHECKS, &only, |check| {
                ensure!(check(&tables, &results)?, "a target is missed");
                Ok(())
            })
        }
        Task::Cost { words } => process::print_cost(&words),
        Task::Packaged => packaged::run(),
        Task::Bench { suites } => {
            let llvm = llvm::Llvm::fetch()?;
            run_suites(bench::SUITES, &suites, |suite| suite(&llvm))
        }
    }
}

/// Runs the `chosen` suites, or all of them, going on after a failure.
fn run_suites<S>(
    all: &[(&str, S)],
    chosen: &[String],
    run: impl Fn(&S) -> Result<()>,
) -> Result<()> {
    let names: Vec<&str> = all.iter().map(|&(name, _)| name).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        bail!(
            "there is no suite {unknown}; the suites are {}",
            names.join(", ")
        );
    }
    let mut failed = Vec::new();
    for (name, suite) in all {
        if !chosen.is_empty() && !chosen.iter().any(|chosen| chosen == name) {
            continue;
        }
        println!("== {name}");
        let start = std::time::Instant::now();
        if let Err(error) = run(suite) {
            println!("FAILED: {error:#}");
            failed.push(*name);
        }
        println!("   {name} took {:.0} s", start.elapsed().as_secs_f64());
    }
    if !failed.is_empty() {
        bail!("failed: {}", failed.join(", "));
    }
    Ok(())
}
