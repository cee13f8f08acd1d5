//! The subcommands, and the choice among them.

mod analyze;
mod decoder;
mod diff;
mod disasm;
mod explain;
mod llvm_exegesis;
mod manual;
mod measure;
mod model;
mod profile;
mod show;
mod tblgen;

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::stopwatch::Stopwatch;
use crate::{limits, llvm_flags, signals};

/// Commands that take the flags of an LLVM tool, also through a link under the tool's name.
const LLVM_TOOLS: [&str; 4] = ["llvm-exegesis", "llvm-tblgen", "perf2bolt", "merge-fdata"];

/// Tells what machine code really costs on your CPU
#[derive(Parser)]
#[command(name = "exegete", version, propagate_version = true)]
#[command(
    after_help = "Examples:\n  exegete analyze\n  exegete measure imul\n  exegete explain ./server perf.data"
)]
struct Cli {
    /// Print the time of each phase
    #[arg(long, global = true)]
    time: bool,
    #[command(subcommand)]
    command: Command,
}

// Each command's help is the doc comment of its options. Only the one that runs is built.
#[derive(Subcommand)]
#[command(defer = true)]
#[allow(
    clippy::large_enum_variant,
    reason = "there is one value, on the stack of main"
)]
enum Command {
    Measure(measure::Options),
    Model(model::Options),
    Show(show::Options),
    Diff(diff::Options),
    Analyze(analyze::Options),
    Tblgen(tblgen::Options),
    Disasm(disasm::Options),
    Profile(profile::Options),
    Explain(explain::Options),
    LlvmExegesis(llvm_exegesis::Options),
    LlvmTblgen(tblgen::Options),
    #[command(name = "perf2bolt")]
    Perf2bolt(profile::Perf2boltOptions),
    MergeFdata(profile::MergeFdataOptions),
    Completions(manual::CompletionsOptions),
    Man(manual::ManOptions),
}

pub fn run(arguments: Vec<OsString>) -> Result<()> {
    if arguments
        .get(1)
        .is_some_and(|name| name == measure::sweep::WORKER)
    {
        return Ok(exegete_sandbox::serve()?);
    }
    signals::reset_inherited();
    limits::prepare()?;
    limits::on_full_stack(|| dispatch(parse(arguments)?))
}

fn dispatch(cli: Cli) -> Result<()> {
    let stopwatch = &mut Stopwatch::new(cli.time);
    match cli.command {
        Command::Measure(options) => measure::run(options, stopwatch),
        Command::Model(options) => model::run(options, stopwatch),
        Command::Show(options) => show::run(options, stopwatch),
        Command::Diff(options) => diff::run(options, stopwatch),
        Command::Analyze(options) => analyze::run(options, stopwatch),
        Command::Tblgen(options) | Command::LlvmTblgen(options) => tblgen::run(options, stopwatch),
        Command::Disasm(options) => disasm::run(options, stopwatch),
        Command::Profile(options) => profile::run(options, stopwatch),
        Command::Explain(options) => explain::run(options, stopwatch),
        Command::LlvmExegesis(options) => llvm_exegesis::run(options, stopwatch),
        Command::Perf2bolt(options) => profile::perf2bolt(options, stopwatch),
        Command::MergeFdata(options) => profile::merge_fdata(options, stopwatch),
        Command::Completions(options) => manual::completions(options, Cli::command()),
        Command::Man(options) => manual::man(options, Cli::command()),
    }
}

fn parse(mut arguments: Vec<OsString>) -> Result<Cli, clap::Error> {
    if let Some(tool) = arguments
        .first()
        .and_then(|program| linked_tool(program.as_ref()))
    {
        arguments.splice(..1, ["exegete".into(), tool.into()]);
    }
    let mut definition = Cli::command();
    let name = arguments
        .iter()
        .skip(1)
        .find(|argument| *argument != "--time");
    match name.and_then(|name| definition.find_subcommand(name)) {
        Some(command)
            if command.get_name() == "tblgen" || LLVM_TOOLS.contains(&command.get_name()) =>
        {
            let mut command = command.clone();
            command.build();
            arguments = llvm_flags::normalize(&command, arguments);
        }
        Some(_) => {}
        // The help lists every command's summary.
        None => definition.build(),
    }
    Cli::from_arg_matches(&definition.try_get_matches_from(arguments)?)
}

/// The LLVM tool that `program` is named after, with or without a version such as `-22`.
fn linked_tool(program: &Path) -> Option<&'static str> {
    let name = program.file_name()?.to_str()?;
    let name = name
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .trim_end_matches('-');
    LLVM_TOOLS.into_iter().find(|tool| *tool == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_do_not_clash() {
        Cli::command().debug_assert();
    }

    #[test]
    fn every_command_has_a_summary_and_examples_that_parse() {
        let mut definition = Cli::command().disable_help_subcommand(true);
        definition.build();
        let mut commands = vec![definition];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string);
            let lines = help.iter().flat_map(|help| help.lines());
            let examples: Vec<_> = lines
                .filter(|line| line.starts_with("  exegete "))
                .collect();
            let is_described = command.get_about().is_some() && !examples.is_empty();
            assert!(is_described, "{}", command.get_name());
            for example in examples {
                let words = shlex::split(example).unwrap().into_iter();
                let words = words.take_while(|word| !["|", ">", "<"].contains(&word.as_str()));
                if let Err(error) = parse(words.map(OsString::from).collect()) {
                    panic!("{example}: {error}");
                }
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }

    #[test]
    fn the_help_has_the_summary_of_each_command() {
        for words in ["exegete", "exegete --time -h", "exegete help"] {
            let help = parse(words.split(' ').map(OsString::from).collect())
                .err()
                .unwrap();
            assert!(help.to_string().contains("Print the man page"), "{help}");
        }
    }

    #[test]
    fn links_are_known_with_or_without_a_version() {
        assert_eq!(linked_tool("/bin/perf2bolt-22".as_ref()), Some("perf2bolt"));
        assert_eq!(linked_tool("llvm-tblgen".as_ref()), Some("llvm-tblgen"));
        assert_eq!(linked_tool("./exegete".as_ref()), None);
    }
}
