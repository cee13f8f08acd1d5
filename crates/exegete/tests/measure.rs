//! `measure`, `show` and `diff` on this machine. The figures asserted hold on every x86-64 core.

mod worker;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use exegete_results::{Results, Status};
use rustix::process::{Pid, Signal, kill_process};

fn exegete(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
    command.current_dir(folder).args(arguments);
    command
}

fn run(folder: &Path, arguments: &[&str]) -> (Option<i32>, String, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = exegete(folder, arguments).output().unwrap();
    (
        status.code(),
        String::from_utf8(stdout).unwrap(),
        String::from_utf8(stderr).unwrap(),
    )
}

fn succeed(folder: &Path, arguments: &[&str]) -> String {
    let (code, out, errors) = run(folder, arguments);
    assert_eq!(code, Some(0), "{errors}");
    out
}

fn read(path: &Path) -> Results {
    Results::from_json(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn fixture() -> String {
    concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/results-format-1.json"
    )
    .to_owned()
}

#[test]
fn a_multiply_takes_longer_than_an_add_and_every_kind_of_form_runs() {
    let folder = tempfile::tempdir().unwrap();
    let forms = "XOR64rr,IMUL64rr,DIV64r,ADD64mr,PUSH64r,POPF64,CMOV64rr,JCC_1,CALL64r,RET64,MOVSB,SQRT_F,MMX_PADDBrr,DIVPSrm,HLT";
    succeed(folder.path(), &["measure", forms, "-o", "run.json"]);
    let results = read(&folder.path().join("run.json"));
    let (hlt, runnable) = results.rows.split_last().unwrap();
    assert_eq!(
        (hlt.status, hlt.note.as_str()),
        (Status::Skipped, "privileged")
    );
    for row in runnable {
        assert!(
            matches!(row.status, Status::Ok | Status::Noisy) && row.rthroughput.is_some(),
            "{row:?}"
        );
    }
    let [xor, imul, div] = [0, 1, 2].map(|index| results.rows[index].latency().unwrap().value);
    assert!(
        (0.8..1.3).contains(&xor) && imul > 2.5 && div > imul,
        "{xor} {imul} {div}"
    );
    assert!(results.clock.unwrap().ticks_per_cycle > 0.0 && !results.host.cpu.is_empty());
}

#[test]
fn earlier_phases_work_for_any_cpu_and_have_no_figures() {
    let arguments = [
        "measure",
        "vpshufbzrr",
        "VFMADDPS4rr",
        "--cpu=SapphireRapids",
        "--format=csv",
        "--syntax=intel",
    ];
    let csv = succeed(
        ".".as_ref(),
        &[&arguments[..], &["--phase=assemble-measured-code"]].concat(),
    );
    let lines: Vec<&str> = csv.lines().collect();
    assert!(lines[0].starts_with("opcode,asm,hex,status,latency,rthroughput,uops,ports,note"));
    assert!(
        lines[1].starts_with("VPSHUFBZrr,\"vpshufb zmm2, zmm0, zmm1\",62f27d4800d1,ok,,,,,"),
        "{csv}"
    );
    assert!(lines[2].contains(",unsupported,,,,,needs fma4"), "{csv}");
}

#[test]
fn snippets_are_listed_with_their_set_up_and_reason() {
    let listing = succeed(
        ".".as_ref(),
        &["measure", "DIV64r", "--what=latency", "--show-snippets"],
    );
    for part in [
        "# DIV64r: latency from RAX to RDX",
        "# why: and + lea",
        "RDX=0x1 ",
        "# live on entry: ",
        "    divq %rcx",
    ] {
        assert!(listing.contains(part), "no {part} in {listing}");
    }
}

#[test]
fn mistakes_are_reported_before_anything_is_measured() {
    let (code, _, errors) = run(".".as_ref(), &["measure", "IMULL64rr"]);
    assert!(
        code == Some(2) && errors.contains("did you mean IMUL64rr"),
        "{errors}"
    );
    let (code, _, errors) = run(
        ".".as_ref(),
        &["measure", "--time", "-o", "no/such/folder/run.json"],
    );
    assert!(
        code == Some(1) && errors.starts_with("error: cannot write no/such/folder/run.json"),
        "{errors}"
    );
    let (code, _, errors) = run(".".as_ref(), &["measure", "--cpu", "i386"]);
    assert!(
        code == Some(2) && errors.contains("--phase prepare-snippet"),
        "{errors}"
    );
}

#[test]
fn another_architecture_is_refused_with_the_phases_that_work() {
    for (arguments, flag) in [
        ("measure --target=riscv64 --cpu=sifive-p670 ADD", "--phase"),
        (
            "llvm-exegesis --mtriple=aarch64 --mcpu=neoverse-v2 --mode=uops --opcode-name=ADDXrs",
            "--benchmark-phase",
        ),
    ] {
        let mut arguments: Vec<&str> = arguments.split(' ').collect();
        let (code, _, errors) = run(".".as_ref(), &arguments);
        assert!(
            code == Some(2) && errors.contains(&format!(" {flag} prepare-snippet, ")),
            "{errors}"
        );
        for phase in [
            "prepare-snippet",
            "prepare-and-assemble-snippet",
            "assemble-measured-code",
        ] {
            arguments.extend([flag, phase]);
            assert!(succeed(".".as_ref(), &arguments).contains("ADD"));
            arguments.truncate(arguments.len() - 2);
        }
    }
}

#[test]
fn a_dumped_object_runs_with_the_driver() {
    let folder = tempfile::tempdir().unwrap();
    let dump = [
        "--phase=assemble-measured-code",
        "--dump-object-to-disk=dump.o",
    ];
    // The divide faults unless its divisor is in memory, and `leave` unless its frame is.
    let forms = ["measure", "DIV64m", "LEAVE64", "--what=throughput"];
    succeed(folder.path(), &[&forms[..], &dump].concat());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/run-object.c");
    let driver = folder.path().join("run-object");
    let compiled = Command::new("cc")
        .args([source, "-o"])
        .arg(&driver)
        .status();
    assert!(compiled.unwrap().success());
    let ran = Command::new(driver)
        .arg(folder.path().join("dump.o"))
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&ran.stdout),
        "DIV64m.throughput ok\nDIV64m.throughput ok\nLEAVE64.throughput ok\n"
    );
}

fn interrupt(folder: &Path, arguments: &[&str]) {
    let mut command = exegete(folder, arguments);
    // SAFETY: `signal` is safe between fork and exec. Tests in a script's background job ignore SIGINT.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        });
    }
    let mut sweep = command.stderr(Stdio::piped()).spawn().unwrap();
    worker::wait_for_start(&mut sweep);
    std::thread::sleep(Duration::from_millis(300));
    kill_process(Pid::from_child(&sweep), Signal::INT).unwrap();
    let ended = sweep.wait_with_output().unwrap();
    assert!(
        ended.status.code() == Some(1)
            && String::from_utf8_lossy(&ended.stderr).contains("--resume"),
        "{ended:?}"
    );
}

#[test]
fn an_interrupted_sweep_leaves_an_earlier_file_alone() {
    let folder = tempfile::tempdir().unwrap();
    succeed(folder.path(), &["measure", "IMUL64rr", "-o", "kept.json"]);
    let kept = folder.path().join("kept.json");
    let earlier = read(&kept);
    interrupt(folder.path(), &["measure", "--jobs=1", "-o", "kept.json"]);
    assert_eq!(read(&kept).rows, earlier.rows);

    let partial = folder
        .path()
        .join(format!("exegete-{}.json", earlier.host.cpu));
    let mut results = read(&partial);
    results.pending = vec!["XOR64rr".to_owned()];
    results
        .write_json(std::fs::File::create(&partial).unwrap())
        .unwrap();
    succeed(folder.path(), &["measure", "--resume", "-o", "kept.json"]);
    assert_eq!(read(&kept).rows.pop().unwrap().opcode, "XOR64rr");
}

#[test]
fn an_interrupted_sweep_to_csv_is_resumed() {
    let folder = tempfile::tempdir().unwrap();
    interrupt(folder.path(), &["measure", "--jobs=1", "-o", "new.csv"]);
    let (code, _, errors) = run(
        folder.path(),
        &["measure", "XOR64rr", "--resume", "-o", "new.csv"],
    );
    assert!(
        code == Some(0) && errors.starts_with("Going on from exegete-"),
        "{errors}"
    );
}

#[test]
fn an_interrupted_sweep_is_saved_and_resumed() {
    let folder = tempfile::tempdir().unwrap();
    interrupt(folder.path(), &["measure", "--jobs=1"]);
    let path = std::fs::read_dir(folder.path())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let mut results = read(&path);
    assert!(results.pending.contains(&"XOR64rr".to_owned()));
    results.pending = vec!["XOR64rr".to_owned()];
    results
        .write_json(std::fs::File::create(&path).unwrap())
        .unwrap();

    assert!(succeed(folder.path(), &["measure", "--resume"]).contains("Saved in exegete-"));
    let mut resumed = read(&path);
    assert_eq!(
        (
            resumed.pending.len(),
            resumed.rows.pop().unwrap().opcode.as_str()
        ),
        (0, "XOR64rr")
    );
    assert_eq!(resumed.rows, results.rows);
}

#[test]
fn results_of_format_1_still_read_whole() {
    let stored: serde_json::Value =
        serde_json::from_str(&std::fs::read_to_string(fixture()).unwrap()).unwrap();
    let shown: serde_json::Value = serde_json::from_str(&succeed(
        ".".as_ref(),
        &["show", &fixture(), "--format=json"],
    ))
    .unwrap();
    assert_eq!(shown, stored);
    let csv = succeed(".".as_ref(), &["show", &fixture(), "imul", "--format=csv"]);
    assert_eq!(
        csv.lines()
            .skip(1)
            .map(|line| &line[..8])
            .collect::<Vec<_>>(),
        ["IMUL64rr"]
    );
}

#[test]
fn diff_lists_what_changed_and_damage_is_placed() {
    let folder = tempfile::tempdir().unwrap();
    let mut changed = read(fixture().as_ref());
    changed.rows[0].rthroughput.as_mut().unwrap().value *= 2.0;
    changed
        .write_json(std::fs::File::create(folder.path().join("changed.json")).unwrap())
        .unwrap();
    let csv = succeed(
        folder.path(),
        &["diff", &fixture(), "changed.json", "--format=csv"],
    );
    assert_eq!(
        csv,
        "opcode,metric,first,second,ratio\nIMUL64rr,rthroughput,0.34,0.67,2.00\n"
    );

    std::fs::write(folder.path().join("run.csv"), csv).unwrap();
    let (_, _, errors) = run(folder.path(), &["show", "run.csv"]);
    assert!(errors.contains("neither exegete's JSON nor"), "{errors}");

    std::fs::write(
        folder.path().join("cut.json"),
        &std::fs::read(fixture()).unwrap()[..40],
    )
    .unwrap();
    let (code, _, errors) = run(folder.path(), &["show", "cut.json"]);
    assert!(
        code == Some(1) && errors.contains("cut.json") && errors.contains("line 4"),
        "{errors}"
    );
}
