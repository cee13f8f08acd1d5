//! `profile convert`, `merge` and `report`, `perf2bolt` and `merge-fdata`.

#[path = "../../profile/tests/fixtures/program.rs"]
mod program;
#[path = "../../profile/tests/fixtures/recording.rs"]
mod recording;

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};

use program::{BUILD_ID, Program};
use recording::{CYCLES, Recording};

const FDATA: &str = "no_lbr cycles:u:\n1 <b>=x/1 7 1\n1 main 2 2\n";

/// A folder with the program `app` and its recording `perf.data`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let (mut program, mut recording) = (Program::at(0x40_0000), Recording::new(&[CYCLES]));
        program.symbols[0].0 = "<b>=x";
        let code = program.map(&mut recording, "/app", 0);
        recording
            .sample(code + 2)
            .sample(code + 2)
            .sample(code + 0x27)
            .sample(u64::MAX)
            .build_id("/app", BUILD_ID);
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("app", program.bytes());
        folder.write("perf.data", recording.file());
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The exit status, standard output and standard error. Standard input is the recording.
    fn run(&self, words: &str) -> (i32, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
        let input = File::open(self.0.path().join("perf.data")).unwrap();
        let output = command
            .args(words.split(' '))
            .current_dir(&self.0)
            .stdin(input)
            .output()
            .unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        (output.status.code().unwrap(), out, errors)
    }

    /// The exit status and standard error of a command that reads `app` and then the recording
    /// from `fifo`, if `change` comes between the two.
    fn run_across(&self, words: &str, change: impl FnOnce()) -> (Option<i32>, String) {
        let path = |name| self.0.path().join(name);
        rustix::fs::mkfifoat(rustix::fs::CWD, path("fifo"), 0o600.into()).unwrap();
        let app = File::open(path("app")).unwrap();
        app.set_modified(std::time::UNIX_EPOCH).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
        command.args(words.split(' ')).current_dir(&self.0);
        let child = command.stderr(Stdio::piped()).spawn().unwrap();
        // This waits until the command opens the other end.
        let mut fifo = File::options().write(true).open(path("fifo")).unwrap();
        change();
        fifo.write_all(&fs::read(path("perf.data")).unwrap())
            .unwrap();
        drop(fifo);
        let output = child.wait_with_output().unwrap();
        (
            output.status.code(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }
}

#[test]
fn convert_reads_standard_input_and_says_what_it_used() {
    let summary = "wrote basic samples from 3 of 4 samples (75.0%); 1 are in the kernel\n";
    assert_eq!(
        Folder::new().run("profile convert app -"),
        (0, FDATA.into(), summary.into())
    );
}

#[test]
fn standard_input_cannot_be_both_the_binary_and_a_profile() {
    assert_eq!(Folder::new().run("profile convert - -").0, 2);
}

#[test]
fn perf2bolt_takes_the_flags_of_build_scripts() {
    let folder = Folder::new();
    assert_eq!(
        folder
            .run("perf2bolt -p perf.data -p=perf.data -strict=0 -nl -o twice app -w twice.yaml")
            .0,
        0
    );
    assert_eq!(
        folder.read("twice"),
        "no_lbr cycles:u:\n1 <b>=x/1 7 2\n1 main 2 4\n"
    );
    assert_eq!(
        folder
            .run("perf2bolt app --aggregate-only --profile-format=yaml -ba -p perf.data -o once")
            .0,
        0
    );
    assert_eq!(
        folder.run("merge-fdata once,once").1,
        folder.read("twice.yaml")
    );
    assert_eq!(
        folder
            .run("perf2bolt app --itrace=i1usl -p perf.data -o out")
            .0,
        2
    );
}

#[test]
fn a_failure_leaves_the_old_output() {
    let folder = Folder::new();
    folder.write(
        "other",
        Program {
            build_id: [1; 20],
            ..Program::at(0)
        }
        .bytes(),
    );
    folder.write("out", "old");
    for (words, cause) in [
        (
            "profile convert other perf.data -o out",
            "perf.data has no samples in other\n  it holds 4: 3 in /app",
        ),
        (
            "profile convert perf.data app -o out",
            "found a perf recording",
        ),
        (
            "profile convert app app -o out",
            "cannot use app: it is an ELF file",
        ),
        (
            "profile convert app perf.data -o perf.data",
            "would replace the input perf.data",
        ),
        (
            "profile merge perf.data -o out",
            "`exegete profile convert` sums those",
        ),
    ] {
        let (status, _, errors) = folder.run(words);
        assert!(status == 1 && errors.contains(cause), "{errors}");
    }
    assert_eq!(folder.read("out"), "old");
}

#[test]
fn merge_passes_empty_files_and_refuses_other_kinds() {
    let folder = Folder::new();
    folder.write("a", FDATA);
    folder.write("empty", "");
    folder.write("branches", "1 main 4 1 f 0 0 1\n");
    assert_eq!(
        folder.run("profile merge empty a"),
        (0, FDATA.into(), "warning: empty is empty\n".into())
    );
    let expected = "error: cannot merge branches: the profile is branch counts here, and basic samples elsewhere\n";
    assert_eq!(
        folder.run("profile merge a branches"),
        (1, String::new(), expected.into())
    );
    assert_eq!(folder.run("profile merge empty").0, 1);
}

#[test]
fn merging_a_directory_again_gives_the_same_sum() {
    let folder = Folder::new();
    fs::create_dir(folder.0.path().join("fleet")).unwrap();
    folder.write("fleet/a", FDATA);
    folder.write("fleet/.half-written", FDATA);
    for _ in 0..2 {
        assert_eq!(folder.run("profile merge fleet -o fleet/sum").0, 0);
        assert_eq!(folder.read("fleet/sum"), FDATA);
    }
}

#[test]
fn report_shows_hot_functions_unused_samples_and_density() {
    let folder = Folder::new();
    let (status, table, errors) = folder.run("profile report app perf.data --html page.html");
    let expected = "app: basic samples of cycles:u, weighed in samples
3 of 4 samples are used (75.0%)
           1  25.0%  in the kernel
density 1.00; BOLT asks for 60

share  weight   address  size  function
66.67       2  0x401000    15  main
33.33       1  0x401020     8  <b>=x
";
    assert_eq!((status, &*table), (0, expected));
    assert!(errors.contains("record about 60 times as many"), "{errors}");
    let page = folder.read("page.html");
    assert!(page.contains("title=\"0x401000: 66.67%, main\"") && !page.contains("<b>"));
}

#[test]
fn report_shows_how_much_of_a_stored_profile_fits() {
    let folder = Folder::new();
    folder.write("old", "no_lbr\n1 main 2 3\n1 gone 0 1\n");
    let report: serde_json::Value =
        serde_json::from_str(&folder.run("profile report app old --format json").1).unwrap();
    let unused = serde_json::json!([{"count": 1, "reason": "in gone, which is not in the binary"}]);
    assert_eq!(
        report["fit"],
        serde_json::json!({"total": 4, "used": 3, "unused": unused})
    );
    folder.write("alien", "no_lbr\n1 gone 0 1\n");
    assert!(
        folder
            .run("profile report app alien")
            .2
            .starts_with("error: nothing in the profile fits app")
    );
}

#[test]
fn a_binary_that_is_cut_or_rewritten_during_a_run_is_an_error() {
    for command in [
        "profile convert app fifo -o out",
        "profile convert app fifo -o out --format=yaml",
        "profile report app fifo --html out",
        "explain app fifo --cpu haswell -o out",
    ] {
        for is_cut in [true, false] {
            let folder = Folder::new();
            let mut bytes = fs::read(folder.0.path().join("app")).unwrap();
            bytes
                .iter_mut()
                .filter(|byte| **byte == b'm')
                .for_each(|byte| *byte = b'r');
            bytes.truncate(if is_cut { 0 } else { usize::MAX });
            folder.write("out", "old");
            let (status, errors) = folder.run_across(command, || folder.write("app", bytes));
            let cause = "error: cannot use app: it changed while it was being read\n";
            assert!(
                status == Some(1) && errors.contains(cause),
                "{command}: {status:?}, {errors}"
            );
            let files = fs::read_dir(&folder.0).unwrap().count();
            assert_eq!((folder.read("out").as_str(), files), ("old", 4));
        }
    }
}

#[test]
fn a_binary_that_a_linker_replaces_during_a_run_is_used_as_it_was() {
    let folder = Folder::new();
    let (status, errors) = folder.run_across("profile convert app fifo -o out", || {
        fs::remove_file(folder.0.path().join("app")).unwrap();
        folder.write("app", "new");
    });
    assert_eq!(
        (status, folder.read("out")),
        (Some(0), FDATA.into()),
        "{errors}"
    );
}
