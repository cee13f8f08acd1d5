//! `exegete explain`, with costs that do not depend on the host.

#[path = "../../profile/tests/fixtures/program.rs"]
mod program;
#[path = "../../profile/tests/fixtures/recording.rs"]
mod recording;

use std::fs;
use std::process::Command;

use program::{BUILD_ID, Program};
use recording::{CYCLES, Recording};

/// A Skylake whose multiply is slower than LLVM says.
const RESULTS: &str = r#"{"format": 1, "tool": "", "llvm": "22", "clock": null,
    "host": {"target": "x86_64", "cpu": "skylake", "brand": "made up"},
    "method": {"description": "", "what": [], "cores": [], "seconds": 0},
    "rows": [{"opcode": "IMUL64rr", "status": "ok",
        "rthroughput": {"value": 1, "spread": 0, "source": "inferred"},
        "paths": [{"from": "src1", "to": "dst", "kind": "register",
            "cycles": {"value": 7, "spread": 0, "source": "inferred"}}]}]}"#;

const COMPILED: &str = "\t.file\t\"a.c\"\n\t.text\n\t.globl\tf\n\t.type\tf, @function\nf:\n\t.cfi_startproc\n\
    \tmovq\t.LC0(%rip), %rax # the seed\n.L2:\n\timulq\t%rsi, %rax\n\tdecq\t%rdi\n\tjne\t.L2\n\tret\n\t.cfi_endproc\n\
    \t.section\t.rodata\n.LC0:\n\t.quad\t.L2\n\t.section\t.text.startup,\"ax\",@progbits\nmain:\n\tjmp\tf@PLT\n";

/// A folder with the program `app`, its recording `perf.data`, and `results.json`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let (mut program, mut recording) = (Program::at(0x40_0000), Recording::new(&[CYCLES]));
        program.symbols[1].0 = "<b>main";
        let code = program.map(&mut recording, "/app", 0);
        for offset in [2, 2, 9, 0x20] {
            recording.sample(code + offset);
        }
        recording.build_id("/app", BUILD_ID);
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("app", program.bytes());
        folder.write("perf.data", recording.file());
        folder.write("results.json", RESULTS);
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    /// Standard output, or else standard error.
    fn run(&self, words: &str) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
        let output = command
            .arg("explain")
            .args(words.split_whitespace())
            .current_dir(&self.0)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() {
            Ok(text(output.stdout))
        } else {
            Err(text(output.stderr))
        }
    }

    fn snippet(&self, text: &str, words: &str) -> Result<String, String> {
        self.write("a.s", text);
        self.run(&format!("--snippet a.s {words}"))
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn a_compilers_output_is_explained_by_its_loop_however_it_is_saved() {
    for text in [
        COMPILED.to_owned(),
        format!("\u{feff}{}", COMPILED.replace('\n', "\r\n")),
    ] {
        let csv = Folder::new()
            .snippet(&text, "--cpu skylake --format csv")
            .unwrap();
        assert!(csv.starts_with("location,cycles,bottleneck,"));
        assert_has(&csv, &["\na.s:9,3.000,dependency,,loop,"]);
        assert_eq!(csv.lines().count(), 2);
    }
}

#[test]
fn each_marked_region_gets_a_row() {
    let text = "# LLVM-MCA-BEGIN both\nimulq %rsi, %rax\n# LLVM-MCA-BEGIN second\nimulq %rdi, %rax\n\
        # LLVM-MCA-END both\n# LLVM-MCA-END\nimulq %rax, %rax\n";
    let csv = Folder::new()
        .snippet(text, "--cpu skylake --format csv")
        .unwrap();
    assert_has(&csv, &["\nboth,6.000,", "\nsecond,3.000,"]);
}

#[test]
fn the_listing_marks_the_chain_and_names_gaps_and_llvms_errors() {
    let table = Folder::new()
        .snippet("imulq %rsi, %rax\nnegq %rbx\n", "--results results.json")
        .unwrap();
    assert_has(
        &table,
        &[
            "at least 7.00 cycles an iteration; bottleneck: dependency",
            "No cost for `negq %rbx` at 2: it was not measured",
            "LLVM's model is wrong about IMUL64rr: latency 7.00, not 3.00",
            "Cache misses and branch mispredictions are not modelled",
        ],
    );
    let marked: Vec<&str> = table
        .lines()
        .filter(|line| line.starts_with(">  "))
        .collect();
    assert!(
        matches!(marked[..], [line] if line.contains("imulq")),
        "{table}"
    );
}

#[test]
fn hot_loops_and_blocks_come_by_share() {
    let folder = Folder::new();
    let json = folder
        .run("app perf.data --cpu skylake --format json --html a.html")
        .unwrap();
    let report: serde_json::Value = serde_json::from_str(&json).unwrap();
    let brief = |index: usize| {
        ["location", "kind", "function", "share"]
            .map(|key| report["pieces"][index][key].to_string())
            .join(" ")
    };
    assert_eq!(brief(0), r#""0x401002" "loop" "<b>main" 75.0"#);
    assert_eq!(brief(1), r#""0x401020" "block" "helper" 25.0"#);
    assert_has(&json, &["what it calls is not counted"]);
    let page = fs::read_to_string(folder.0.path().join("a.html")).unwrap();
    assert!(page.contains("0x401002") && !page.contains("<b>"));
    assert_eq!(
        folder
            .run("app perf.data --cpu skylake --loops --format csv")
            .unwrap()
            .lines()
            .count(),
        2
    );
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let folder = Folder::new();
    for (text, words, cause) in [
        ("# nothing\n", "--cpu skylake", "there is no instruction"),
        ("add x0, x0, x1\n", "--cpu skylake", "pass --target aarch64"),
        ("nop\n", "--target riscv64", "name a CPU with --cpu"),
        (
            "nop\n",
            "--target aarch64 --results results.json",
            "holds measurements of x86_64",
        ),
        (
            "nop\n# LLVM-MCA-END\n",
            "--cpu skylake",
            "a.s:2: error: this ends a region",
        ),
        (
            "nop\n# LLVM-MCA-BEGIN\n",
            "--cpu skylake",
            "a.s:2: error: the region has no instruction",
        ),
    ] {
        assert_has(&folder.snippet(text, words).unwrap_err(), &[cause]);
    }
    assert_has(&folder.run("").unwrap_err(), &["there is no code"]);
    assert_has(&folder.run("app").unwrap_err(), &["PROFILE"]);
    folder.write(
        "app",
        Program {
            build_id: [7; 20],
            ..Program::at(0x40_0000)
        }
        .bytes(),
    );
    assert_has(
        &folder.run("app perf.data --cpu skylake").unwrap_err(),
        &["build"],
    );
}
