//! `exegete measure` beside llvm-exegesis, which without counters runs its snippets and measures nothing.

use anyhow::Result;

use super::report_cost;
use crate::llvm::Llvm;
use crate::process::{self, Cost};
use crate::workspace;

pub fn run(llvm: &Llvm) -> Result<()> {
    let folder = tempfile::tempdir()?;
    // llvm-exegesis takes one run for each of its two modes.
    let peer = |selection: &str, runs| -> Result<Cost> {
        let [latency, throughput] = ["latency", "inverse_throughput"].map(|mode| {
            let mut command = llvm.tool("llvm-exegesis");
            process::cost(
                command.args(["--use-dummy-perf-counters", "--mode", mode, selection]),
                runs,
            )
        });
        let (latency, throughput) = (latency?, throughput?);
        Ok(Cost {
            seconds: latency.seconds + throughput.seconds,
            peak_megabytes: latency.peak_megabytes.max(throughput.peak_megabytes),
        })
    };
    let ours = |arguments: &[&str], runs| {
        process::cost(
            workspace::exegete()?
                .arg("measure")
                .args(arguments)
                .current_dir(&folder),
            runs,
        )
    };

    for opcode in ["IMUL64rr", "VPERMT2BZrrk", "PSHUFBrr"] {
        let theirs = peer(&format!("--opcode-name={opcode}"), 5)?;
        report_cost(
            &format!("measure {opcode}"),
            ours(&[opcode], 5)?,
            theirs,
            2.0,
        );
    }
    report_cost(
        "measure, every form",
        ours(&[], 1)?,
        peer("--opcode-index=-1", 1)?,
        20.0,
    );
    let everything = ours(&["--what=latency,throughput,uops,ports"], 1)?;
    println!(
        "measure, with µops and ports: {:.1} s in {:.0} MB (target 300 s)",
        everything.seconds, everything.peak_megabytes
    );
    Ok(())
}
