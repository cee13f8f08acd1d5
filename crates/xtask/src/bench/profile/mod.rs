//! Conversion against `perf2bolt -strict=0`, merging against merge-fdata, reports, and the libraries.

mod inputs;
mod library;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{report, report_alone, report_cost, report_growth};
use crate::conformance::profile::Trace;
use crate::conformance::profile::workloads::Program;
use crate::llvm::Llvm;
use crate::process::{self, Cost};
use crate::workspace;

const YAML: &str = "-profile-format=yaml";

struct Bench<'a> {
    llvm: &'a Llvm,
    scratch: &'a Path,
    /// Where every command writes.
    output: PathBuf,
    small: Program,
    python: Program,
    driver: Program,
}

pub fn run(llvm: &Llvm) -> Result<()> {
    let scratch = tempfile::tempdir_in(workspace::cache("profile")?)?;
    let bench = Bench {
        llvm,
        scratch: scratch.path(),
        output: scratch.path().join("out"),
        small: Program::aarch64(false)?,
        python: Program::python(false)?,
        driver: Program::llvm_driver(llvm)?,
    };
    bench.perf2bolt()?;
    bench.convert_and_report()?;
    bench.merge()?;
    library::of_binary("CPython", &bench.python)?;
    library::of_binary("LLVM driver", &bench.driver)?;
    let text = |name| fs::read_to_string(bench.scratch.join(name));
    library::of_formats(
        &text("python.fdata")?,
        &text("python.yaml")?,
        &text("traces.txt")?,
    )
}

impl Bench<'_> {
    fn cost(&self, command: &mut Command, runs: usize) -> Result<Cost> {
        process::cost(command.arg("-o").arg(&self.output), runs)
    }

    /// Gives the latest output a name of its own.
    fn keep(&self, name: &str) -> Result<()> {
        Ok(fs::rename(&self.output, self.scratch.join(name))?)
    }

    fn race(&self, program: &Program, input: &Path, flags: &[&str]) -> Result<[Cost; 2]> {
        let cost = |tool: &mut Command, runs| {
            self.cost(
                tool.args(flags).arg(&program.path).arg("-p").arg(input),
                runs,
            )
        };
        let peer = cost(self.llvm.tool("perf2bolt").arg("-strict=0"), 1)?;
        Ok([cost(workspace::exegete()?.arg("perf2bolt"), 5)?, peer])
    }

    fn perf2bolt(&self) -> Result<()> {
        let (small, python, driver) = (&self.small, &self.python, &self.driver);
        let in_a_tenth = |case, program, input: &Path, flags: &[&str], target| -> Result<()> {
            let [ours, peer] = self.race(program, input, flags)?;
            report(case, "s", ours.seconds, peer.seconds, target);
            report(
                "  peak memory",
                "MB",
                ours.peak_megabytes,
                peer.peak_megabytes,
                10.0,
            );
            Ok(())
        };
        let (stacks, large) = (
            python.emulated(Trace::Stacks)?,
            self.scratch.join("large.data"),
        );
        in_a_tenth(
            "LLVM driver, basic samples",
            driver,
            &driver.timer_samples(160)?,
            &["-ba"],
            50.0,
        )?;
        in_a_tenth(
            "LLVM driver, branch stacks",
            driver,
            &driver.emulated(Trace::Stacks)?,
            &[],
            10.0,
        )?;
        self.keep("driver.fdata")?;
        in_a_tenth(
            "CPython, basic samples",
            python,
            &python.timer_samples(60)?,
            &["-ba"],
            10.0,
        )?;
        in_a_tenth("CPython, branch stacks", python, &stacks, &[], 10.0)?;
        self.keep("python.fdata")?;
        in_a_tenth(
            "CPython, branch stacks to YAML",
            python,
            &stacks,
            &[YAML],
            10.0,
        )?;
        self.keep("python.yaml")?;
        inputs::repeat(python, &large, 1_000_000_000)?;
        in_a_tenth("CPython, 1 GB of branch stacks", python, &large, &[], 25.0)?;
        fs::remove_file(large)?;

        let traces = self.scratch.join("traces.txt");
        fs::write(&traces, inputs::traces(python)?)?;
        let packed = python.record("packed", &["-z", "-e", "cpu-clock:u", "-F", "20000"], 60)?;
        let few = small.emulated(Trace::Stacks)?;
        for (case, program, input, flags, kept) in [
            (
                "CPython, pre-aggregated text",
                python,
                &traces,
                &["-pa"][..],
                None,
            ),
            (
                "CPython, compressed basic samples",
                python,
                &packed,
                &["-ba"],
                None,
            ),
            (
                "a small AArch64 program, branch stacks",
                small,
                &few,
                &[],
                Some("small.fdata"),
            ),
            (
                "a small AArch64 program, branch stacks to YAML",
                small,
                &few,
                &[YAML],
                Some("small.yaml"),
            ),
        ] {
            let [ours, peer] = self.race(program, input, flags)?;
            report_cost(case, ours, peer, 2.0);
            kept.map_or(Ok(()), |name| self.keep(name))?;
        }
        Ok(())
    }

    fn convert_and_report(&self) -> Result<()> {
        let (stacks, tenfold) = (
            self.python.emulated(Trace::Stacks)?,
            self.scratch.join("tenfold.data"),
        );
        inputs::repeat(
            &self.python,
            &tenfold,
            10 * fs::metadata(&stacks)?.len() as usize,
        )?;
        let page = self.scratch.join("page.html").display().to_string();
        for (name, words) in [
            ("profile convert", &["convert"][..]),
            ("profile convert to YAML", &["convert", "--format=yaml"]),
            ("profile report --html", &["report", "--html", &page]),
        ] {
            let cost = |program: &Program, input: &Path| {
                let mut exegete = workspace::exegete()?;
                self.cost(
                    exegete
                        .arg("profile")
                        .args(words)
                        .arg(&program.path)
                        .arg(input),
                    3,
                )
            };
            for (case, program) in [("small", &self.small), ("LLVM driver", &self.driver)] {
                report_alone(
                    &format!("{name}, {case}"),
                    cost(program, &program.emulated(Trace::Stacks)?)?,
                );
            }
            let (case, usual) = (format!("{name}, CPython"), cost(&self.python, &stacks)?);
            report_alone(&case, usual);
            report_growth(&case, usual, cost(&self.python, &tenfold)?);
            for stored in ["python.fdata", "python.yaml"] {
                report_alone(
                    &format!("{name}, from {stored}"),
                    cost(&self.python, &self.scratch.join(stored))?,
                );
            }
        }
        Ok(())
    }

    fn merge(&self) -> Result<()> {
        let file = |name| self.scratch.join(name);
        let race = |case, files: &[PathBuf]| -> Result<()> {
            let cost = |tool: &mut Command| self.cost(tool.args(files), 3);
            let ours = cost(workspace::exegete()?.arg("merge-fdata"))?;
            report_cost(case, ours, cost(&mut self.llvm.tool("merge-fdata"))?, 2.0);
            Ok(())
        };
        let growth = |case, files: &[PathBuf]| -> Result<()> {
            let cost = |files| {
                self.cost(
                    workspace::exegete()?.args(["profile", "merge"]).args(files),
                    3,
                )
            };
            let usual = cost(&files[..files.len() / 10])?;
            report_alone(case, usual);
            report_growth(case, usual, cost(files)?);
            Ok(())
        };
        let fleet = inputs::fleet(&file("python.fdata"), 400, false)?;
        race("merge 400 fdata files", &fleet)?;
        growth("profile merge, 40 fdata files", &fleet)?;
        race(
            "merge 400 fdata files, each in its own order",
            &inputs::fleet(&file("python.fdata"), 400, true)?,
        )?;
        race(
            "merge 2 small fdata files",
            &inputs::fleet(&file("small.fdata"), 2, false)?,
        )?;
        race(
            "merge 8 fdata files of the LLVM driver",
            &inputs::fleet(&file("driver.fdata"), 8, false)?,
        )?;
        race("merge 2 small YAML files", &vec![file("small.yaml"); 2])?;
        race("merge 10 YAML files", &vec![file("python.yaml"); 10])?;
        growth(
            "profile merge, 2 YAML files",
            &vec![file("python.yaml"); 20],
        )
    }
}
