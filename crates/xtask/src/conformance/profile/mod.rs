//! Profiles against perf2bolt, llvm-bolt, merge-fdata and `perf script`.

mod compare;
pub mod emulate;
mod perf_script;
#[path = "../../../../profile/tests/fixtures/recording.rs"]
pub mod recording;
pub mod workloads;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::compare::{Case, Converted};
pub use self::emulate::Trace;
use self::workloads::{Program, cached};
use crate::llvm::Llvm;
use crate::{process, workspace};

const OPTIMIZATIONS: [&str; 5] = [
    "-reorder-blocks=ext-tsp",
    "-reorder-functions=cdsort",
    "-split-functions",
    "-split-all-cold",
    "-enable-bat",
];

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
        suite.recordings(&pie),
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

    /// perf decodes the packets, and perf2bolt converts the branches that it finds.
    fn spe(&self, program: &Program) -> Result<()> {
        const TIME_CONV: u32 = 79;
        const TIMESTAMP: u8 = 0x71;
        let event = recording::Event {
            fields: recording::ADDRESS,
            ..recording::CYCLES
        };
        let (mut packets, stacks) = emulate::read_back(program, event)?;
        packets.records.extend(recording::record(
            TIME_CONV,
            0,
            &recording::words(&[0, 1, 0]),
        ));
        // perf 6.1 reports only the branches that were mispredicted, and needs their times.
        let mut taken = Vec::new();
        for (&(from, to, _), time) in stacks.iter().step_by(64).flatten().zip(packets.time..) {
            taken.extend(recording::spe_branch((from, to, true), true, None));
            taken.pop();
            taken.extend([TIMESTAMP].into_iter().chain(time.to_le_bytes()));
        }
        let input = self.scratch.join("spe.data");
        fs::write(&input, packets.spe(&taken).file())?;
        // Past the record's header and the process, the first mapping has its address and its offset.
        let word = |index: usize| u64::from_le_bytes(packets.records.as_chunks().0[index]);
        let bias = word(2) - word(4);
        let decoded = process::text(
            Command::new("perf")
                .args(["script", "--itrace=b", "-F", "ip,addr", "-i"])
                .arg(&input),
        )?;
        let mut text = String::new();
        for line in decoded.lines() {
            let addresses = line
                .split_whitespace()
                .filter_map(|word| u64::from_str_radix(word, 16).ok());
            let [to, from] =
                Vec::from_iter(addresses.map(|address| address.wrapping_sub(bias)))[..]
            else {
                anyhow::bail!("perf script printed {line:?}");
            };
            writeln!(text, "B {from:x} {to:x} 1 1")?;
        }
        let (aggregated, ours) = (self.scratch.join("spe.txt"), self.scratch.join("spe.fdata"));
        fs::write(&aggregated, text)?;
        let theirs = case(program, "SPE", &aggregated, &["-pa"], false).reference(self.llvm)?;
        process::stdout(
            workspace::exegete()?
                .args(["profile", "convert"])
                .args([&program.path, &input])
                .arg("-o")
                .arg(&ours),
        )?;
        println!(
            "{:<44} {}",
            format!("{}, SPE packets", program.name),
            compare::same_lines(&ours, &theirs.fdata)?
        );
        Ok(())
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

    /// Runs llvm-bolt, and returns what it says.
    fn bolt(&self, binary: &Path, profile: &Path, output: &Path, flags: &[&str]) -> Result<String> {
        let mut bolt = Command::new("sh");
        bolt.args([
            "-c",
            "ulimit -v 6000000; exec llvm-bolt-22 \"$@\" 2>&1",
            "sh",
            "-thread-count=2",
        ]);
        process::text(
            bolt.arg(binary)
                .arg("-data")
                .arg(profile)
                .arg("-o")
                .arg(output)
                .args(OPTIMIZATIONS)
                .args(flags),
        )
    }

    fn optimize(&self, program: &Program) -> Result<()> {
        let ours = self.stacks(program)?;
        let basic = self.scratch.join("basic.yaml");
        process::stdout(
            workspace::exegete()?
                .args(["profile", "convert"])
                .arg(&program.path)
                .arg(program.timer_samples(60)?)
                .arg("-o")
                .arg(&basic),
        )?;
        let expected = process::stdout(&mut program.command())?;
        for (format, profile) in [
            ("fdata", &ours.fdata),
            ("YAML", &ours.yaml),
            ("basic YAML", &basic),
        ] {
            let optimized = Program {
                name: String::new(),
                path: self.scratch.join("optimized"),
                arguments: program.arguments.clone(),
                ..*program
            };
            let log = self.bolt(&program.path, profile, &optimized.path, &[])?;
            let profiled = log
                .lines()
                .find(|line| line.contains("have non-empty execution profile"));
            let profiled: usize = profiled
                .and_then(|line| line.split(' ').nth(1)?.parse().ok())
                .context("no count of functions")?;
            ensure!(
                profiled > 100 && !log.contains("stale"),
                "llvm-bolt does not take all of our {format}:\n{log}"
            );
            ensure!(
                process::stdout(&mut optimized.command())? == expected,
                "the optimized {} gives another result",
                program.name
            );
            println!(
                "{:<44} {profiled} functions, none stale; the result runs correctly",
                format!("{}, llvm-bolt on our {format}", program.name)
            );
        }
        let merge = |mut tool: Command, name: &str| {
            let path = self.scratch.join(name);
            process::stdout(
                tool.args([&ours.fdata, &ours.fdata, &ours.fdata])
                    .arg("-o")
                    .arg(&path),
            )
            .map(|_| path)
        };
        let mut exegete = workspace::exegete()?;
        exegete.arg("merge-fdata");
        let lines = compare::same_lines(
            &merge(exegete, "ours")?,
            &merge(self.llvm.tool("merge-fdata"), "theirs")?,
        )?;
        println!("{:<44} {lines}", format!("{}, merge-fdata", program.name));
        Ok(())
    }

    fn translation(&self, input: &Program, flags: &[&str]) -> Result<()> {
        let name = format!("{}-bolted", input.name);
        let path = cached(&name, |path| {
            let profile = case(
                input,
                "branch stacks",
                &input.emulated(Trace::Stacks)?,
                &[],
                true,
            )
            .reference(self.llvm)?;
            self.bolt(&input.path, &profile.fdata, path, flags)
                .map(drop)
        })?;
        self.stacks(&Program {
            name,
            path,
            arguments: input.arguments.clone(),
            ..*input
        })
        .map(drop)
    }

    /// The pre-aggregated profiles among BOLT's own tests.
    fn bolt_tests(&self) -> Result<()> {
        let inputs = self.llvm.source().join("bolt/test/X86/Inputs");
        let assemble = |name: &str| {
            cached(name, |path| {
                process::stdout(
                    self.llvm
                        .tool("yaml2obj")
                        .arg(inputs.join(name).with_extension("yaml"))
                        .arg("-o")
                        .arg(path),
                )
                .map(drop)
            })
        };
        let (old, new) = (assemble("blarge")?, assemble("blarge_new")?);
        let bolted = cached("blarge_new-bolted", |path| {
            let mut bolt = self.llvm.tool("llvm-bolt");
            bolt.arg(&new)
                .args(["-pa", "-p"])
                .arg(inputs.join("blarge_new.preagg.txt"))
                .arg("-o")
                .arg(path);
            process::stdout(bolt.args([
                "-reorder-blocks=ext-tsp",
                "-split-functions",
                "-split-strategy=cdsplit",
                "-reorder-functions=cdsort",
                "-enable-bat",
                "-skip-funcs=main",
            ]))
            .map(drop)
        })?;
        for (binary, name, flags) in [
            (&old, "pre-aggregated.txt", &["-pa"][..]),
            (&old, "pre-aggregated-basic.txt", &["-pa", "-ba"]),
            (&new, "blarge_new.preagg.txt", &["-pa"]),
            (&bolted, "blarge_new_bat.preagg.txt", &["-pa"]),
            (&bolted, "blarge_new_bat_order.preagg.txt", &["-pa"]),
        ] {
            Case {
                name: name.into(),
                binary,
                input: &inputs.join(name),
                flags,
                has_hashes: flags.len() == 1,
            }
            .check(self.llvm, self.scratch)?;
        }
        Ok(())
    }

    /// Those of this machine's perf, and those in the folder that `PERF_RECORDINGS` names.
    fn recordings(&self, program: &Program) -> Result<()> {
        for (kind, flags) in [
            ("call-graph", &["-g"][..]),
            ("compressed", &["-z"]),
            ("threads", &["--threads"]),
            ("compressed-threads", &["--threads", "-z"]),
            (
                "two-events",
                &["-e", "page-faults:u", "--call-graph=dwarf,512"],
            ),
        ] {
            perf_script::check(&program.record(
                kind,
                &[&["-e", "cpu-clock:u", "-F", "10000"], flags].concat(),
                2,
            )?)?;
        }
        let folder = std::env::var_os("PERF_RECORDINGS").map(PathBuf::from);
        let beside = Some(workspace::root().join("../shared/profiles/recordings"))
            .filter(|folder| folder.is_dir());
        let Some(folder) = folder.or(beside) else {
            println!(
                "no recordings from other machines are checked: set PERF_RECORDINGS to a folder of them"
            );
            return Ok(());
        };
        let mut paths = folder
            .read_dir()?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        paths.sort();
        paths.iter().try_for_each(|path| perf_script::check(path))
    }
}
