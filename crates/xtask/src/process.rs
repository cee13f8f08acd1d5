//! Running other programs for their output, and programs or calls for their cost.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// The standard output of `command`, which must succeed.
pub fn stdout(command: &mut Command) -> Result<Vec<u8>> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{command:?} failed ({}):\n{errors}",
        output.status
    );
    Ok(output.stdout)
}

/// Like [`stdout`], as text.
pub fn text(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&stdout(command)?).into_owned())
}

/// What one run of a program, or one call, took.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub seconds: f64,
    pub peak_megabytes: f64,
}

/// The cost of the fastest of `runs` runs of `command`, which must succeed. Output is discarded.
pub fn cost(command: &mut Command, runs: usize) -> Result<Cost> {
    fastest(runs, || run_once(command))
}

/// The cost of the fastest of `runs` calls. Its memory is what the call adds to this process.
pub fn cost_of<T>(runs: usize, mut call: impl FnMut() -> Result<T>) -> Result<Cost> {
    fastest(runs, || {
        reset_peak()?;
        let (before, start) = (peak_megabytes()?, Instant::now());
        let _result = std::hint::black_box(call()?);
        Ok(Cost {
            seconds: start.elapsed().as_secs_f64(),
            peak_megabytes: peak_megabytes()? - before,
        })
    })
}

fn fastest(runs: usize, mut run: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    let mut best = run()?;
    for _ in 1..runs {
        let next = run()?;
        if next.seconds < best.seconds {
            best = next;
        }
    }
    Ok(best)
}

/// Brings this process's peak memory down to what is in use.
fn reset_peak() -> Result<()> {
    // SAFETY: it takes no pointer, and only gives free pages back to the kernel.
    unsafe { libc::malloc_trim(0) };
    Ok(std::fs::write("/proc/self/clear_refs", "5")?)
}

fn peak_megabytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kilobytes = line.context("the kernel reports no peak memory")?;
    Ok(kilobytes.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// A child's peak memory is at least its parent's size, so a fresh xtask starts it.
fn run_once(command: &mut Command) -> Result<Cost> {
    let mut starter = Command::new("/proc/self/exe");
    starter.args(["cost", "--"]).arg(command.get_program());
    starter.args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => starter.env(name, value),
            None => starter.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        starter.current_dir(folder);
    }
    let line = text(&mut starter)?;
    let (seconds, megabytes) = line.trim().split_once(' ').context("no cost was printed")?;
    Ok(Cost {
        seconds: seconds.parse()?,
        peak_megabytes: megabytes.parse()?,
    })
}

/// Runs the program and arguments in `words`, and prints its seconds and its peak megabytes.
pub fn print_cost(words: &[OsString]) -> Result<()> {
    let (program, arguments) = words.split_first().context("name a program")?;
    let (mut command, mut errors) = (Command::new(program), tempfile::tempfile()?);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(errors.try_clone()?);
    let start = Instant::now();
    let child = command
        .spawn()
        .with_context(|| format!("cannot run {command:?}"))?
        .id();
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, and `wait4` writes only through the two pointers.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child as i32, &mut status, 0, &mut usage), usage)
    };
    let seconds = start.elapsed().as_secs_f64();
    let mut message = Vec::new();
    errors.rewind()?;
    errors.take(4096).read_to_end(&mut message)?;
    ensure!(
        waited > 0 && status == 0,
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&message)
    );
    println!("{seconds} {}", usage.ru_maxrss as f64 / 1024.0);
    Ok(())
}
