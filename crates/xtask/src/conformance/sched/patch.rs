//! The fix, through the command, `patch` and llvm-tblgen.
//!
//! One model plays the hardware for another, so the outcome depends on neither timing nor the host.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use exegete_analysis::{Analysis, Metric, Tally, modelled};
use exegete_cost::Scheduler;
use exegete_isa::{Arch, Isa};
use exegete_model::sched::Schedule;
use exegete_results::{Core, FORMAT, Host, Results};
use fastrand::Rng;

use super::planted::{add_noise, plant, renumber_ports};
use crate::llvm::Llvm;
use crate::{process, workspace};

/// The CPU to fix, and the one whose model stands in for its hardware. The first shares its model,
/// the second is one of several names in a loop, and the third has its model to itself.
const CASES: [(&str, &str); 3] = [
    ("znver5", "icelake-server"),
    ("skylake-avx512", "sapphirerapids"),
    ("znver3", "znver1"),
];

/// LLVM indexes the table of all models' resource uses with 16 bits.
const MOST_RESOURCE_USES: usize = 1 << 16;

pub fn run(llvm: &Llvm, full: bool) -> Result<()> {
    let schedule = super::schedule(Arch::X86_64)?;
    for (cpu, hardware) in CASES.into_iter().take(if full { CASES.len() } else { 1 }) {
        let hardware = super::scheduler(schedule, hardware)?;
        let [first, second] =
            [1, 2].map(|seed| simulate(Arch::X86_64, cpu, &hardware, &mut Rng::with_seed(seed)));
        let pack = patched_pack(llvm, &first)?;
        let after = super::scheduler(Schedule::new(&pack).context("no pack")?, cpu)?;
        let label = format!("patch for {cpu} from {}'s figures", hardware.cpu.name());
        removes_disagreements(&label, &super::scheduler(schedule, cpu)?, &after, &second)?;
    }
    planted_errors_on_aarch64(llvm)
}

/// `neoverse-v2`'s own figures, with an error in the latency of every twentieth row.
fn planted_errors_on_aarch64(llvm: &Llvm) -> Result<()> {
    let (arch, cpu) = (Arch::AArch64, "neoverse-v2");
    let before = super::scheduler(super::schedule(arch)?, cpu)?;
    let mut results = simulate(arch, cpu, &before, &mut Rng::with_seed(1));
    for row in results.rows.iter_mut().step_by(20) {
        plant(row, Metric::Latency);
    }
    let pack = patched_pack(llvm, &results)?;
    let after = super::scheduler(Schedule::new(&pack).context("no pack")?, cpu)?;
    removes_disagreements(
        "patch for neoverse-v2 from planted errors",
        &before,
        &after,
        &results,
    )
}

fn arch_of(results: &Results) -> Result<Arch> {
    Arch::from_name(&results.host.target).context("the results name no known target")
}

/// Results for `cpu` with the figures of another model.
pub fn simulate(arch: Arch, cpu: &str, hardware: &Scheduler, random: &mut Rng) -> Results {
    let mut rows = modelled::sweep(Isa::builtin(arch), hardware);
    renumber_ports(&mut rows, random);
    add_noise(&mut rows, random);
    Results {
        format: FORMAT,
        host: Host {
            target: arch.name().to_owned(),
            cpu: cpu.to_owned(),
            ..Host::default()
        },
        core: Some(Core {
            dispatch_width: hardware.machine.issue_width.into(),
            ..Core::default()
        }),
        rows,
        ..Results::default()
    }
}

/// Fails unless at least 95% of the latency and throughput disagreements with `fresh` are gone.
pub fn removes_disagreements(
    label: &str,
    before: &Scheduler,
    after: &Scheduler,
    fresh: &Results,
) -> Result<()> {
    let isa = Isa::builtin(arch_of(fresh)?);
    let [before, after] = [before, after].map(|scheduler| {
        let checks = Analysis::new(isa, scheduler, &fresh.rows).checks;
        Metric::ALL.map(|metric| Tally::of(&checks, metric).disagrees)
    });
    let removed =
        100.0 - 100.0 * (after[0] + after[1]) as f64 / (before[0] + before[1]).max(1) as f64;
    let counts = Metric::ALL.map(|metric| {
        format!(
            "{} {} -> {}",
            metric.name(),
            before[metric as usize],
            after[metric as usize]
        )
    });
    println!(
        "{label}: {}; {removed:.1}% of latency and throughput disagreements removed",
        counts.join(", ")
    );
    ensure!(removed >= 95.0, "under 95% were removed");
    Ok(())
}

/// Has the command patch a copy of the tree, checks the outcome with llvm-tblgen, and lowers it.
pub fn patched_pack(llvm: &Llvm, results: &Results) -> Result<Vec<u8>> {
    let (arch, folder) = (arch_of(results)?, tempfile::tempdir()?);
    let [tree, diff, stored] =
        ["tree", "fix.diff", "results.json"].map(|name| folder.path().join(name));
    results.write_json(std::io::BufWriter::new(File::create(&stored)?))?;
    let records = exegete_lower::load_target(llvm.source(), arch, BTreeMap::new())?;
    let mut files: Vec<PathBuf> = records
        .files()
        .iter()
        .map(|file| exegete_lower::sched::tree_path(file.path()).into())
        .collect();
    files.push("llvm/include/llvm/Support/TargetOpcodes.def".into());
    for file in files {
        fs::create_dir_all(tree.join(&file).parent().unwrap_or(&tree))?;
        fs::copy(llvm.source().join(&file), tree.join(&file))?;
    }
    process::stdout(
        workspace::exegete()?
            .arg("analyze")
            .arg(&stored)
            .arg("--llvm-src")
            .arg(&tree)
            .arg("--patch")
            .arg(&diff),
    )?;
    let (old, new) = rayon::join(
        || subtarget(llvm, arch, llvm.source()),
        || {
            process::stdout(
                Command::new("patch")
                    .args(["-p1", "--fuzz=0", "-i"])
                    .arg(&diff)
                    .current_dir(&tree),
            )?;
            subtarget(llvm, arch, &tree)
        },
    );
    let (old, new) = (old?, new?);
    let uses = table(&new, "WriteProcResTable[]").len();
    ensure!(
        (1..MOST_RESOURCE_USES).contains(&uses),
        "the table of resource uses has {uses} entries"
    );
    let patched = exegete_lower::load_target(&tree, arch, BTreeMap::new())?;
    let pack = exegete_analysis::fix::verify(
        &super::scheduler(super::schedule(arch)?, &results.host.cpu)?,
        &patched,
    )?;
    let (old, new) = (table(&old, "SubTypeKV[]"), table(&new, "SubTypeKV[]"));
    let rebound = old.iter().zip(&new).filter(|(old, new)| old != new).count();
    ensure!(
        old.len() > 50 && old.len() == new.len() && rebound <= 1,
        "llvm-tblgen binds {rebound} of {} CPUs anew",
        old.len()
    );
    println!(
        "patch: {} lines apply, llvm-tblgen accepts the tree ({uses} resource uses), and the other {} CPUs' models are unchanged",
        fs::read_to_string(&diff)?.lines().count(),
        old.len() - 1
    );
    Ok(pack)
}

fn subtarget(llvm: &Llvm, arch: Arch, tree: &Path) -> Result<String> {
    let target = arch.llvm_target();
    let flags = [
        "-gen-subtarget",
        "-Illvm/include",
        &format!("-Illvm/lib/Target/{target}"),
        &format!("llvm/lib/Target/{target}/{target}.td"),
    ];
    process::text(llvm.tool("llvm-tblgen").args(flags).current_dir(tree))
}

/// The lines of the C++ array whose name ends with `name`.
fn table<'a>(code: &'a str, name: &str) -> Vec<&'a str> {
    let lines = code.lines().skip_while(|line| !line.contains(name)).skip(1);
    lines.take_while(|line| !line.starts_with("};")).collect()
}
