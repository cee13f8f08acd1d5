//! Signals that a parent has blocked or ignored, as `nohup`, shells and supervisors do.

mod worker;

use std::fs;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// The command, with every signal blocked and ignored.
fn deaf(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
    command.args(words.split(' '));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    // SAFETY: these calls are safe between fork and exec, and the set is filled before it is used.
    unsafe {
        command.pre_exec(|| {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
            (1..32).for_each(|signal| _ = libc::signal(signal, libc::SIG_IGN));
            Ok(())
        });
    }
    command
}

#[test]
fn an_input_that_is_cut_in_mid_listing_ends_it_with_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("code");
    fs::write(&path, vec![0x90; 64 << 20]).unwrap();
    let mut command = deaf("disasm --raw code --target x86_64 --format csv");
    let mut child = command.current_dir(&folder).spawn().unwrap();
    // The command cannot get far ahead of its reader.
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    fs::write(&path, "").unwrap();
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        errors.starts_with("error: cannot use code: it changed"),
        "{errors}"
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn an_assembler_is_waited_for() {
    let output = deaf("measure --asm nop --assembler false")
        .output()
        .unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(errors.contains("the assembler failed"), "{errors}");
}

#[test]
fn an_ignored_interrupt_stays_ignored_during_a_sweep() {
    let folder = tempfile::tempdir().unwrap();
    let mut sweep = deaf("measure --jobs=1")
        .current_dir(&folder)
        .spawn()
        .unwrap();
    worker::wait_for_start(&mut sweep);
    let status = fs::read_to_string(format!("/proc/{}/status", sweep.id())).unwrap();
    sweep.kill().unwrap();
    sweep.wait().unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = u64::from_str_radix(ignored.unwrap().trim(), 16).unwrap();
    assert_eq!(ignored >> (libc::SIGINT - 1) & 1, 1);
}
