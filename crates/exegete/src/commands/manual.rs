//! `exegete completions` and `exegete man`, made from the same definitions as `--help`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::output::Output;

/// Print the script that completes exegete's commands in a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  exegete completions bash > ~/.local/share/bash-completion/completions/exegete"
)]
pub struct CompletionsOptions {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  exegete man | man -l -\n  exegete man ~/.local/share/man/man1"
)]
pub struct ManOptions {
    /// Write exegete.1, exegete-measure.1 and the others into DIR
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub fn completions(options: CompletionsOptions, mut definition: Command) -> Result<()> {
    // The generator panics if its writer fails, and a vector cannot.
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut definition, "exegete", &mut script);
    let mut out = Output::open(None)?;
    out.write_all(&script)?;
    out.commit()
}

pub fn man(options: ManOptions, definition: Command) -> Result<()> {
    let mut definition = definition.disable_help_subcommand(true);
    definition.build();
    let Some(folder) = options.folder else {
        return write_page(definition, Output::open(None)?);
    };
    std::fs::create_dir_all(&folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    let mut commands = vec![definition];
    while let Some(command) = commands.pop() {
        commands.extend(command.get_subcommands().cloned());
        let path = folder.join(Man::new(command.clone()).get_filename());
        write_page(command, Output::open(Some(&path))?)?;
    }
    Ok(())
}

fn write_page(command: Command, mut out: Output) -> Result<()> {
    Man::new(command).render(&mut out)?;
    out.commit()
}
