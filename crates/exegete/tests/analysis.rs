//! `model` and `analyze`, on LLVM's model of Haswell. Nothing here is measured.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

struct Run {
    code: Option<i32>,
    out: String,
    messages: String,
}

fn exegete(folder: &TempDir, arguments: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
    let output = command
        .args(arguments.split(' '))
        .current_dir(folder)
        .output()
        .unwrap();
    let [out, messages] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run {
        code: output.status.code(),
        out,
        messages,
    }
}

/// Writes the model's figures for two multiplications, as changed by `edit`.
fn write_results(folder: &TempDir, name: &str, edit: impl FnOnce(&mut Value)) {
    let model = exegete(
        folder,
        "model IMUL64rr IMUL32rr --cpu haswell --format json",
    );
    let mut results = serde_json::from_str(&model.out).unwrap();
    edit(&mut results);
    fs::write(folder.path().join(name), results.to_string()).unwrap();
}

#[test]
fn model_chooses_variants_by_the_operands() {
    let run = exegete(
        &tempfile::tempdir().unwrap(),
        "model --cpu HASWELL --hex 31c0,31c8 --format csv",
    );
    let lines: Vec<&str> = run.out.lines().collect();
    assert!(
        lines[1].ends_with("31c0,ok,0.000,0.250,1,,HWWriteZeroLatency; a variant; zero idiom,"),
        "{lines:?}"
    );
    assert!(
        lines[2].ends_with("31c8,ok,1.000,0.250,1,1*HWPort0156,WriteALU; a variant,"),
        "{lines:?}"
    );
}

#[test]
fn a_wrong_figure_is_found_with_its_place() {
    let folder = tempfile::tempdir().unwrap();
    write_results(&folder, "same.json", |_| {});
    assert!(
        exegete(&folder, "analyze same.json")
            .out
            .ends_with("No findings.\n")
    );
    write_results(&folder, "slow.json", |results| {
        results["rows"][0]["paths"][0]["cycles"]["value"] = json!(5.0)
    });
    let csv = exegete(&folder, "analyze slow.json --format csv").out;
    assert!(csv.starts_with("opcode,sched_class,metric,measured,model,verdict"));
    assert_eq!(csv.matches("disagrees").count(), 1);
    assert!(csv.contains("Reg,latency,5.000,3.000,disagrees"), "{csv}");
    let found: Value =
        serde_json::from_str(&exegete(&folder, "analyze slow.json --format json").out).unwrap();
    assert_eq!(found["findings"][0]["kind"], "whole class");
    assert!(
        found["findings"][0]["places"][0]
            .as_str()
            .unwrap()
            .starts_with("llvm/lib/Target/X86/X86SchedHaswell.td:")
    );
}

#[test]
fn results_that_cannot_be_compared_say_why() {
    let folder = tempfile::tempdir().unwrap();
    write_results(&folder, "haswell.json", |_| {});
    write_results(&folder, "zen.json", |results| {
        results["host"]["cpu"] = json!("znver4")
    });
    write_results(&folder, "future.json", |results| {
        results["host"]["cpu"] = json!("znver99")
    });
    write_results(&folder, "vax.json", |results| {
        results["host"]["target"] = json!("vax")
    });
    write_results(&folder, "empty.json", |results| {
        results["rows"] = json!([{"opcode": "NOOP", "status": "ok"}])
    });
    for (arguments, cause) in [
        (
            "haswell.json --cpu skylake",
            "from haswell, not from skylake",
        ),
        ("haswell.json zen.json", "several CPUs"),
        ("future.json", "name the nearest one with --cpu"),
        ("vax.json", "the architecture `vax`"),
        ("empty.json", "empty.json has no figures"),
        (
            "haswell.json --llvm-src . --patch fix.diff",
            "has no llvm/lib/Target/X86",
        ),
    ] {
        let run = exegete(&folder, &format!("analyze --html report.html {arguments}"));
        assert!(
            run.code == Some(1) && run.messages.contains(cause),
            "{arguments}: {}",
            run.messages
        );
    }
    assert_eq!(
        fs::read_dir(&folder).unwrap().count(),
        5,
        "no output is left behind"
    );
}

#[test]
fn a_nearest_model_and_skipped_opcodes_are_told() {
    let folder = tempfile::tempdir().unwrap();
    write_results(&folder, "in.json", |results| {
        results["host"]["cpu_is_nearest"] = json!(true);
        results["rows"][0]["opcode"] = json!("FUTURE64rr");
    });
    let run = exegete(&folder, "analyze in.json");
    assert_eq!(run.code, Some(0));
    assert!(
        run.messages.contains("the nearest model, haswell, is used"),
        "{}",
        run.messages
    );
    assert!(
        run.messages
            .contains("skipped 1 opcode that this LLVM lacks: FUTURE64rr"),
        "{}",
        run.messages
    );
}

#[test]
fn text_from_results_stays_text() {
    let (folder, markup) = (tempfile::tempdir().unwrap(), "</script><b>bold");
    write_results(&folder, "in.json", |results| {
        results["host"]["brand"] = json!(markup);
        let cycles = json!({"value": 9.0, "spread": 0.0, "source": "inferred", "snippet": {"why": markup, "code": markup}});
        results["rows"][0]["paths"][0]["cycles"] = cycles;
        results["rows"][0]["ports"][0]["counter"] = json!(markup);
    });
    assert_eq!(
        exegete(&folder, "analyze in.json --html report.html").code,
        Some(0)
    );
    let page = fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(page.contains("bold") && !page.contains("<b>"));
    assert_eq!(page.matches("</script>").count(), 2);
}
