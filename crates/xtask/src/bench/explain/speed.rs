//! How fast `explain` is, as a library and as a command.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use exegete_cost::Scheduler;
use exegete_explain::{Costs, Explainer, Measured, Modelled};
use exegete_isa::Isa;
use exegete_model::sched::Schedule;
use exegete_results::Results;

use super::{Code, PYTHON, as_regions, mca};
use crate::bench::analysis::exegete;
use crate::bench::{report, report_alone, report_cost, report_growth};
use crate::llvm::Llvm;
use crate::process::{self, Cost};

const LOOP: &str = "1: movsd (%rsi,%rax,8), %xmm1\nmulsd (%rdi,%rax,8), %xmm1\naddq $1, %rax\n\
    addsd %xmm1, %xmm0\ncmpq %rax, %rdx\njne 1b\n";
const WORKLOAD: &str = "import json, re\n\
    for n in range(100):\n \
    words = [str(i * 7919 % 10007) for i in range(20000)]\n \
    text = json.dumps({word: [len(word), word.upper()] for word in sorted(words)})\n \
    json.loads(text); re.findall(r'\\d+7', text); text.split(','); pow(3, 20000) // 7 ** 4000";

pub fn run(llvm: &Llvm, folder: &Path, results: &Results, blocks: &[Code]) -> Result<()> {
    let (isa, cpu) = (Isa::x86_64(), &results.host.cpu);
    let tenfold: Vec<Code> = (0..10).flat_map(|_| blocks.to_vec()).collect();
    fs::write(folder.join("loop.s"), LOOP)?;
    fs::write(folder.join("1.s"), as_regions(isa, blocks))?;
    fs::write(folder.join("10.s"), as_regions(isa, &tenfold))?;
    results.write_json(BufWriter::new(File::create(folder.join("results.json"))?))?;
    let [peer_on_loop, peer] = ["loop.s", "1.s"]
        .map(|name| process::cost(&mut mca(llvm, cpu, &folder.join(name), 100), 2));
    let (peer_on_loop, peer) = (peer_on_loop?, peer?);

    let measured = |blocks: &[Code]| predictions(blocks, || Measured::new(isa, results));
    let (usual, each) = (measured(blocks)?, 1e6 / blocks.len() as f64);
    report(
        "predicting a block",
        "µs",
        usual.seconds * each,
        peer.seconds * each,
        100.0,
    );
    report_growth("Explainer: the blocks", usual, measured(&tenfold)?);
    let schedule = exegete_packs::sched::of("X86")
        .and_then(Schedule::new)
        .context("no scheduling pack")?;
    let scheduler = &Scheduler::new(schedule, schedule.cpu(cpu).context("no such CPU")?);
    let modelled = predictions(blocks, || Modelled { isa, scheduler })?;
    report(
        "predicting a block from LLVM's model",
        "µs",
        modelled.seconds * each,
        peer.seconds * each,
        2.0,
    );
    let (case, joined) = (
        "Explainer: the blocks joined into one",
        measured(&[blocks.concat()])?,
    );
    report_alone(case, joined);
    report_growth(case, joined, measured(&[tenfold.concat()])?);

    let explain =
        |words: String| process::cost(&mut exegete(folder, &format!("explain {words}"))?, 3);
    for costs in [format!("--cpu={cpu}"), "--results=results.json".to_owned()] {
        let flag = costs.split('=').next().unwrap_or_default();
        let on = |name| explain(format!("{costs} --snippet={name}"));
        report_cost(
            &format!("explain {flag}: one loop"),
            on("loop.s")?,
            peer_on_loop,
            2.0,
        );
        let (case, usual) = (
            format!("explain {flag}: {} regions", blocks.len()),
            on("1.s")?,
        );
        report_cost(&case, usual, peer, 2.0);
        report_growth(&case, usual, on("10.s")?);
    }
    let pasted = explain("--snippet=loop.s".to_owned())?;
    report(
        "one loop, nothing stored, beside its limit",
        "s",
        pasted.seconds,
        0.3,
        1.0,
    );
    hot_loops(folder)
}

/// Each run starts from the costs alone.
fn predictions<C: Costs>(blocks: &[Code], costs: impl Fn() -> C) -> Result<Cost> {
    process::cost_of(10, || {
        let mut explainer = Explainer::new(costs());
        Ok(blocks
            .iter()
            .map(|code| explainer.explain(code).cycles)
            .sum::<f64>())
    })
}

fn hot_loops(folder: &Path) -> Result<()> {
    let mut perf = Command::new("perf");
    perf.args("record -q -N -e cpu-clock:u -F 10000 -o perf.data".split(' '));
    process::stdout(perf.args([PYTHON, "-c", WORKLOAD]).current_dir(folder))?;
    let explain = |words: &str| {
        let mut command = exegete(folder, &format!("explain --format=csv {words}"))?;
        command.arg(fs::canonicalize(PYTHON)?).arg("perf.data");
        anyhow::Ok(command)
    };
    let loops = process::text(&mut explain("--loops")?)?.lines().count() - 1;
    ensure!(loops == 20, "CPython has only {loops} hot loops");
    let seconds = process::cost(&mut explain("--loops")?, 2)?.seconds;
    report(
        "20 loops of CPython, nothing stored, beside its limit",
        "s",
        seconds,
        3.0,
        1.0,
    );
    let (case, usual) = (
        "explain: CPython's 20 hottest pieces",
        process::cost(&mut explain("--top=20")?, 2)?,
    );
    report_alone(case, usual);
    report_growth(case, usual, process::cost(&mut explain("--top=200")?, 2)?);
    Ok(())
}
