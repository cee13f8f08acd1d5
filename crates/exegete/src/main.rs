//! The `exegete` command: flags, progress and presentation over the library crates.

mod commands;
mod draft;
mod failure;
mod input;
mod limits;
mod llvm_flags;
mod mapped;
mod output;
mod parallel;
mod patterns;
mod rows;
mod signals;
mod stopwatch;
mod suggest;
mod table;
mod target;

use std::process::ExitCode;

fn main() -> ExitCode {
    match commands::run(std::env::args_os().collect()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => failure::report(&error),
    }
}
