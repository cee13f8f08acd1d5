//! What every command shares: odd outputs, full disks, closed pipes, kills and the system's limits.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::{Command, Stdio};

use tempfile::TempDir;

const ONE_ROW: &str = "model IMUL64rr --cpu haswell --format csv";
const MANY_ROWS: &str = "model V* --cpu haswell --format csv";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A shell that runs `script` here, in which `exegete` is the built command.
    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        let script = format!("set -f; exegete() {{ exec \"$0\" \"$@\"; }}; {script}");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_exegete")]);
        shell.current_dir(&self.0);
        shell
    }

    /// The exit status, and standard error.
    fn run(&self, script: &str) -> (Option<i32>, String) {
        let output = self.shell(script).output().unwrap();
        let messages = String::from_utf8(output.stderr).unwrap();
        (output.status.code(), messages)
    }

    #[track_caller]
    fn succeeds(&self, script: &str) {
        assert_eq!(self.run(script), (Some(0), String::new()), "{script}");
    }

    #[track_caller]
    fn fails(&self, script: &str, cause: &str) {
        let (status, messages) = self.run(script);
        assert!(
            status == Some(1) && messages.contains(cause),
            "{script}: {status:?}, {messages}"
        );
    }

    fn path(&self, name: impl AsRef<OsStr>) -> std::path::PathBuf {
        self.0.path().join(name.as_ref())
    }

    fn text(&self, name: impl AsRef<OsStr>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn count(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }
}

#[test]
fn a_full_disk_is_an_error() {
    for command in [
        ONE_ROW,
        "--help",
        "man",
        "completions bash",
        "disasm --hex 90",
    ] {
        let script = format!("exegete {command} > /dev/full");
        Folder::new().fails(&script, "cannot write standard output: No space left");
    }
}

#[test]
fn a_limit_on_file_size_keeps_the_old_file() {
    let folder = Folder::new();
    let script = format!("echo old > out; ulimit -f 8; exegete {MANY_ROWS} -o out");
    folder.fails(&script, "cannot write out: File too large");
    assert_eq!((folder.text("out").as_str(), folder.count()), ("old\n", 1));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    for command in [
        ONE_ROW,
        "model NOOP --cpu haswell --format json",
        "--help",
        "man",
    ] {
        let (folder, (_, writer)) = (Folder::new(), std::io::pipe().unwrap());
        let mut shell = folder.shell(&format!("exegete {command}"));
        let output = shell.stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    }
}

#[test]
fn a_kill_leaves_the_old_file_and_no_other() {
    let folder = Folder::new();
    folder.succeeds("echo old > out; mkfifo in");
    let mut shell = folder.shell("exegete analyze in -o out --html new");
    let mut child = shell.spawn().unwrap();
    // This waits until the command opens its input, which it does after its outputs.
    let input = fs::File::options().write(true).open(folder.path("in"));
    child.kill().unwrap();
    child.wait().unwrap();
    drop(input.unwrap());
    assert_eq!((folder.text("out").as_str(), folder.count()), ("old\n", 2));
}

#[test]
fn running_out_of_memory_is_an_error() {
    let folder = Folder::new();
    let script = "ulimit -v 200000; RAYON_NUM_THREADS=1 exegete analyze /dev/zero -o out";
    assert_eq!(
        folder.run(script),
        (Some(1), "error: out of memory\n".into())
    );
    assert_eq!(folder.count(), 0);
}

#[test]
fn threads_that_cannot_start_are_an_error() {
    for command in [
        MANY_ROWS,
        "disasm --hex 90",
        "diff a b",
        "profile report /dev/null a",
    ] {
        let script = format!("ulimit -v 200000; RUST_MIN_STACK=500000000 exegete {command}");
        Folder::new().fails(&script, "error: cannot start a thread");
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_and_a_new_one_follows_the_umask() {
    let folder = Folder::new();
    fs::write(folder.path("old"), "").unwrap();
    fs::set_permissions(folder.path("old"), PermissionsExt::from_mode(0o664)).unwrap();
    for (name, mode) in [("old", 0o664), ("new", 0o640)] {
        folder.succeeds(&format!("umask 027; exegete {ONE_ROW} -o {name}"));
        assert_eq!(folder.path(name).metadata().unwrap().mode() & 0o777, mode);
    }
}

#[test]
fn a_link_is_written_through_even_if_it_leads_to_no_file_yet() {
    let folder = Folder::new();
    fs::create_dir(folder.path("sub")).unwrap();
    symlink("../real", folder.path("sub/link")).unwrap();
    for _ in 0..2 {
        folder.succeeds(&format!("exegete {ONE_ROW} -o sub/link"));
        assert!(folder.path("sub/link").is_symlink() && folder.text("real").contains("IMUL64rr"));
        fs::write(folder.path("real"), "old").unwrap();
    }
}

#[test]
fn a_descriptor_or_a_fifo_is_written_in_place() {
    let folder = Folder::new();
    folder.succeeds(&format!(
        "mkfifo fifo; echo old > log; exegete {ONE_ROW} -o /dev/stdout >> log"
    ));
    assert!(folder.text("log").starts_with("old\nopcode,"));

    let mut shell = folder.shell(&format!("exegete {ONE_ROW} -o fifo"));
    let mut child = shell.stdin(Stdio::null()).spawn().unwrap();
    let (mut fifo, mut text) = (fs::File::open(folder.path("fifo")).unwrap(), String::new());
    fifo.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success() && text.contains("IMUL64rr"));
}

#[test]
fn an_output_that_cannot_be_made_is_refused_before_any_input_is_read() {
    let folder = Folder::new();
    symlink("loop", folder.path("loop")).unwrap();
    for name in ["none/out", "none/", ".", "loop", &"long".repeat(100)] {
        let script = format!("exegete analyze missing.json -o {name}");
        folder.fails(&script, &format!("cannot write {name}: "));
    }
}

#[test]
fn paths_may_hold_spaces_and_any_bytes() {
    let (folder, name) = (Folder::new(), OsStr::from_bytes(b"caf\xe9 au lait.json"));
    let save = "exegete model IMUL64rr --cpu haswell -o \"$1\"";
    for script in [save, "exegete analyze \"$1\" -o out"] {
        assert!(folder.shell(script).arg(name).status().unwrap().success());
    }
    assert!(folder.text("out").ends_with("No findings.\n"));
}

#[test]
fn an_output_replaces_neither_an_input_nor_another_output() {
    let folder = Folder::new();
    folder.succeeds("exegete model IMUL64rr --cpu haswell -o in.json");
    folder.fails("exegete analyze in.json -o ./in.json", "replace the input");
    folder.fails("exegete analyze in.json -o a --html ./a", "two outputs");
    let discarded = folder.run("exegete analyze in.json -o /dev/null --html /dev/null");
    assert_eq!((discarded.0, folder.count()), (Some(0), 1));
}
