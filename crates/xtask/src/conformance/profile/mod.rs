//! Profiles against perf2bolt, llvm-bolt, merge-fdata and `perf script`.

mod bolt;
mod compare;
pub mod emulate;
mod perf_script;
#[path = "../../../../profile/tests/fixtures/recording.rs"]
pub mod recording;
mod spe;
pub mod workloads;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use self::compare::{Case, Converted};
pub use self::emulate::Trace;
use self::workloads::{Program, cached};
use crate::llvm::Llvm;
use crate::{process, workspace};

struct Suite<'a> {
    llvm: &'a Llvm,
    scratch: &'a Path,
}

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let suite = Suite {
        llvm,
        scratch: scratch.path(),
    };
    let (python, pie) = (Program::python(false)?, Program::python(true)?);
    let arm = Program::aarch64(false)?;
    let mut results = vec![
        perf_script::check_all(&pie),
        suite.bolt_tests(),
        suite.basic(&python, python.timer_samples(60)),
        suite.memory(&python),
        suite.stacks(&arm).map(drop),
        suite.spe(&arm),
        suite.optimize(&pie),
        suite.translation(&pie, &[]),
    ];
    if full {
        let static_arm = Program::aarch64(true)?;
        for program in [&arm, &static_arm, &Program::riscv()?] {
            results.push(suite.basic(program, program.emulated(Trace::Addresses)));
        }
        results.extend([
            suite.basic(&pie, pie.timer_samples(60)),
            suite.stacks(&static_arm).map(drop),
            suite.optimize(&python),
            // perf2bolt cannot read the symbols that lite mode leaves for this one's cold fragments.
            suite.translation(&python, &["-lite=0"]),
        ]);
        results.extend(
            [&python, &pie, &arm, &static_arm].map(|program| suite.every_function(program)),
        );
        results.push(Program::llvm_driver(llvm).and_then(|driver| {
            suite.basic(&driver, driver.timer_samples(160))?;
            suite.stacks(&driver).map(drop)
        }));
    }
    let failures = Vec::from_iter(
        results
            .into_iter()
            .filter_map(|result| Some(format!("{:#}", result.err()?))),
    );
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn case<'a>(
    program: &'a Program,
    kind: &str,
    input: &'a Path,
    flags: &'a [&'a str],
    has_hashes: bool,
) -> Case<'a> {
    Case {
        name: format!("{}, {kind}", program.name),
        binary: &program.path,
        input,
        flags,
        has_hashes,
    }
}

impl Suite<'_> {
    fn basic(&self, program: &Program, input: Result<PathBuf>) -> Result<()> {
        case(program, "basic samples", &input?, &["-ba"], false)
            .check(self.llvm, self.scratch)
            .map(drop)
    }

    fn stacks(&self, program: &Program) -> Result<Converted> {
        case(
            program,
            "branch stacks",
            &program.emulated(Trace::Stacks)?,
            &[],
            true,
        )
        .check(self.llvm, self.scratch)
    }

    fn memory(&self, program: &Program) -> Result<()> {
        let input = program.record(
            "memory",
            &["-e", "page-faults/name=mem-loads,period=1/u", "-d"],
            1,
        )?;
        case(program, "memory events", &input, &[], false)
            .check(self.llvm, self.scratch)
            .map(drop)
    }

    /// One call to each function, so that all are hashed.
    fn every_function(&self, program: &Program) -> Result<()> {
        let input = cached(&format!("{}.calls.txt", program.name), |path| {
            let (file, mut text) = (fs::read(&program.path)?, String::new());
            for (_, function) in exegete_profile::Binary::parse(&file)?.functions() {
                writeln!(text, "B X:0 {:x} 1 0", function.address)?;
            }
            Ok(fs::write(path, text)?)
        })?;
        case(program, "every function", &input, &["-pa"], true)
            .check(self.llvm, self.scratch)
            .map(drop)
    }

    /// Runs `profile convert`, into a file of the scratch folder.
    fn convert(&self, program: &Program, inputs: &[&Path], name: &str) -> Result<PathBuf> {
        let output = self.scratch.join(name);
        let mut exegete = workspace::exegete()?;
        exegete
            .args(["profile", "convert"])
            .arg(&program.path)
            .args(inputs);
        process::stdout(exegete.arg("-o").arg(&output)).map(|_| output)
    }
}
