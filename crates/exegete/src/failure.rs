//! How errors and warnings reach the user, and which exit status follows.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::mapped;

/// The error itself cannot say so: writers wrap it, and a worker's socket gives the same one.
static PIPE_IS_CLOSED: AtomicBool = AtomicBool::new(false);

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

/// The reader of an output has left, so the failure that follows ends the command quietly.
pub fn note_closed_pipe() {
    PIPE_IS_CLOSED.store(true, Relaxed);
}

/// Ends the process from any thread, and neither allocates nor locks. Unfinished outputs have no
/// name, so there is nothing to remove.
#[cold]
pub fn end_now(message: &str) -> ! {
    static IS_TOLD: AtomicBool = AtomicBool::new(false);
    while IS_TOLD.swap(true, Relaxed) {
        // The thread that came first is about to end the process.
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    let _ = rustix::io::write(io::stderr(), message.as_bytes());
    signal_hook::low_level::exit(1)
}

/// Prints `error` and chooses the exit status.
pub fn report(error: &anyhow::Error) -> ExitCode {
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        return match usage.print() {
            _ if usage.use_stderr() => ExitCode::from(2),
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                report(&anyhow::Error::new(cause).context("cannot write standard output"))
            }
            _ => ExitCode::SUCCESS,
        };
    }
    if PIPE_IS_CLOSED.load(Relaxed) {
        return ExitCode::SUCCESS;
    }
    // Whatever else went wrong may follow from this.
    if let Err(change) = mapped::check() {
        tell(format_args!("error: {change}"));
        return ExitCode::FAILURE;
    }
    if !error.is::<Reported>() {
        tell(format_args!("error: {error:#}"));
    }
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
