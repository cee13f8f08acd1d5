//! The flags, files and messages of `tblgen`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Output};
use std::time::SystemTime;

use exegete_tablegen::limits::NESTING;
use tempfile::TempDir;

/// A folder with `main.td`, which includes `my parts/part.td`.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.0.path().join("my parts")).unwrap();
        project.write("my parts/part.td", "class C<int idle = 0>;");
        project.write(
            "main.td",
            "include \"part.td\"\n#ifdef EXTRA\ndef extra : C;\n#endif\n",
        );
        project
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn open(&self, name: &str) -> File {
        File::open(self.0.path().join(name)).unwrap()
    }

    /// Runs the command with `main.td` on standard input.
    fn run(&self, flags: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
        command
            .args(["llvm-tblgen", "-Imy parts"])
            .args(flags.split(' '));
        command
            .current_dir(&self.0)
            .stdin(self.open("main.td"))
            .output()
            .unwrap()
    }
}

fn messages(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
}

#[test]
fn flags_of_llvms_build_are_taken() {
    let project = Project::new();
    let output = project.run("-print-records -I . -DEXTRA --long-string-literals=0 -no-warn-on-unused-template-args main.td --write-if-changed -o out.inc -d out.d");
    assert_eq!((output.status.code(), messages(&output)), (Some(0), ""));
    assert!(project.read("out.inc").ends_with("def extra {\t// C\n}\n"));
    assert_eq!(project.read("out.d"), "out.inc: my\\ parts/part.td\n");
}

#[test]
fn standard_input_is_the_default_and_warnings_do_not_fail() {
    let output = Project::new().run("-dump-json -D EXTRA");
    let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(json["extra"]["!locs"][0], "<stdin>:3");
    assert!(
        output.status.success()
            && messages(&output).starts_with("warning: unused template argument: C:idle")
    );
}

#[test]
fn output_keeps_its_time_only_while_it_is_the_same() {
    let project = Project::new();
    let is_rewritten = |flags: &str| {
        project
            .open("out.inc")
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
        assert!(
            project
                .run(&format!("main.td -o out.inc {flags}"))
                .status
                .success()
        );
        project
            .open("out.inc")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
            != SystemTime::UNIX_EPOCH
    };
    project.write("out.inc", "");
    assert!(is_rewritten("--write-if-changed -DEXTRA"));
    assert!(!is_rewritten("--write-if-changed -DEXTRA"));
    // The new text is a prefix of the old.
    assert!(is_rewritten("--write-if-changed"));
    assert!(is_rewritten("--print-records"));
}

#[test]
fn failed_run_gives_one_error_and_leaves_the_old_files() {
    let project = Project::new();
    project.write("main.td", "def a : Missing;\ndef b : Missing;");
    project.write("out.inc", "old");
    let output = project.run("main.td -o out.inc -d out.d");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(messages(&output).matches("error").count(), 1);
    assert!(messages(&output).contains("main.td:1:9"));
    assert_eq!(project.read("out.inc"), "old");
    assert_eq!(fs::read_dir(&project.0).unwrap().count(), 3);
}

#[test]
fn back_end_of_llvm_alone_is_named() {
    let output = Project::new().run("-gen-asm-writer -asmwriternum=1 main.td");
    assert_eq!(output.status.code(), Some(1));
    assert!(messages(&output).starts_with("error: exegete has no -gen-asm-writer back end"));
}

#[test]
fn wrong_usage_exits_with_2() {
    for flags in ["main.td -d out.d", "main.td -dump-json -null-backend"] {
        assert_eq!(Project::new().run(flags).status.code(), Some(2), "{flags}");
    }
}

#[test]
fn every_mistake_is_reported() {
    let project = Project::new();
    project.write("main.td", "def a : Missing;\ndef b { int n = \"s\"; }");
    let output = project.run("main.td");
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(1), &[][..])
    );
    assert!(
        ["main.td:1:9", "main.td:2:17"]
            .iter()
            .all(|place| messages(&output).contains(place))
    );
}

#[test]
fn no_output_replaces_a_source_file() {
    let project = Project::new();
    project.write("main.td", "include \"other.td\"");
    project.write("other.td", "def a;");
    for flags in ["-o main.td", "-o other.td", "-o out.inc -d other.td"] {
        let output = project.run(&format!("main.td {flags}"));
        assert!(
            messages(&output).contains("would replace the input"),
            "{flags}"
        );
    }
    assert_eq!(
        project.read("main.td") + &project.read("other.td"),
        "include \"other.td\"def a;"
    );
}

#[test]
fn dependencies_keep_the_bytes_of_odd_paths() {
    let project = Project::new();
    let rule = |name: &[u8]| {
        let folder = OsStr::from_bytes(name);
        fs::create_dir(project.0.path().join(folder)).unwrap();
        fs::write(project.0.path().join(folder).join("part.td"), "").unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
        command.args(["tblgen", "main.td", "-o", "out", "-d", "out.d", "-I"]);
        let output = command
            .arg(folder)
            .current_dir(&project.0)
            .output()
            .unwrap();
        output
            .status
            .success()
            .then(|| fs::read(project.0.path().join("out.d")).unwrap())
    };
    assert_eq!(
        rule(b"caf\xE9 $#").unwrap(),
        b"out: caf\xE9\\ $$\\#/part.td\n"
    );
    assert_eq!(rule(br"a\ b").unwrap(), b"out: a\\\\\\ b/part.td\n");
    assert_eq!(rule(b"two\nlines"), None);
}

#[test]
fn endless_standard_input_is_refused() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
    let output = command
        .arg("tblgen")
        .stdin(File::open("/dev/zero").unwrap())
        .output()
        .unwrap();
    assert!(messages(&output).contains("which is the limit"));
}

#[test]
fn deepest_values_are_written_under_a_small_stack_limit() {
    let project = Project::new();
    let fold = format!("!foldl((op), !range({NESTING}), d, i, (op d))");
    project.write(
        "main.td",
        &format!("def op; def deep {{ dag v = {fold}; }}"),
    );
    for (back_end, level) in [
        ("--print-records", "(op"),
        ("--print-detailed-records", "(op"),
        ("--dump-json", r#""kind":"dag""#),
    ] {
        let script = format!("ulimit -s 256; exec \"$0\" tblgen main.td {back_end}");
        let output = Command::new("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_exegete")])
            .current_dir(&project.0)
            .output()
            .unwrap();
        assert_eq!((output.status.code(), messages(&output)), (Some(0), ""));
        let text = String::from_utf8(output.stdout).unwrap();
        assert_eq!(text.matches(level).count(), NESTING + 1, "{back_end}");
    }
}
