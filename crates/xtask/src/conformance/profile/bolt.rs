//! The cases that run llvm-bolt: on our profiles, and to make binaries with BAT.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::compare::{self, Case};
use super::workloads::{Program, cached};
use super::{Suite, Trace, case};
use crate::{process, workspace};

const OPTIMIZATIONS: [&str; 5] = [
    "-reorder-blocks=ext-tsp",
    "-reorder-functions=cdsort",
    "-split-functions",
    "-split-all-cold",
    "-enable-bat",
];

impl Suite<'_> {
    /// Runs llvm-bolt, and returns what it says.
    fn bolt(&self, binary: &Path, profile: &Path, output: &Path, flags: &[&str]) -> Result<String> {
        let mut bolt = Command::new("sh");
        bolt.args(["-c", "ulimit -v 6000000; exec \"$@\" 2>&1", "sh"]);
        bolt.arg(self.llvm.tool("llvm-bolt").get_program())
            .arg("-thread-count=2");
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

    pub(super) fn optimize(&self, program: &Program) -> Result<()> {
        let ours = self.stacks(program)?;
        // Of several events, since llvm-bolt is particular about how they are listed.
        let basic = self.convert(
            program,
            &[&program.timer_samples(60)?, &program.two_events()?],
            "basic.yaml",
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

    pub(super) fn translation(&self, input: &Program, flags: &[&str]) -> Result<()> {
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
    pub(super) fn bolt_tests(&self) -> Result<()> {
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
}
