//! How errors and warnings reach the user, and which exit status follows.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

/// A mistake in the command line that clap cannot see. The exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// A failure whose diagnostics are already on standard error.
#[derive(Debug, thiserror::Error)]
#[error("already reported")]
pub struct Reported;

/// Prints a line on standard error. Unlike `eprintln!`, it survives a closed pipe.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn warn(message: impl Display) {
    tell(format_args!("warning: {message}"));
}

/// Prints `error` and chooses the exit status.
pub fn report(error: &anyhow::Error) -> ExitCode {
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        let _ = usage.print();
        return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
    }
    if error.chain().any(is_closed_pipe) {
        return ExitCode::SUCCESS;
    }
    if !error.is::<Reported>() {
        tell(format_args!("error: {error:#}"));
    }
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

fn is_closed_pipe(cause: &(dyn std::error::Error + 'static)) -> bool {
    let kind = if let Some(error) = cause.downcast_ref::<serde_json::Error>() {
        error.io_error_kind()
    } else {
        cause.downcast_ref::<io::Error>().map(io::Error::kind)
    };
    kind == Some(io::ErrorKind::BrokenPipe)
}
