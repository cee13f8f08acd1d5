//! The report of a whole sweep, in Debian's chromium.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use exegete_isa::Arch;

use crate::llvm::{self, Llvm};
use crate::{process, workspace};

const MOST_BYTES: usize = 2_000_000;

pub fn run(_: &Llvm, _full: bool) -> Result<()> {
    llvm::install(&["chromium"])?;
    let folder = tempfile::tempdir()?;
    let hardware = super::scheduler(super::schedule(Arch::X86_64)?, "icelake-server")?;
    let results = super::patch::simulate(
        Arch::X86_64,
        "znver5",
        &hardware,
        &mut fastrand::Rng::with_seed(1),
    );
    results.write_json(std::io::BufWriter::new(File::create(
        folder.path().join("results.json"),
    )?))?;
    process::stdout(
        workspace::exegete()?
            .args(["analyze", "results.json", "--html=report.html"])
            .current_dir(&folder),
    )?;
    let path = folder.path().join("report.html");
    let page = fs::read_to_string(&path)?;
    ensure!(
        page.len() < MOST_BYTES,
        "the report has {} bytes",
        page.len()
    );

    fs::write(
        &path,
        format!(
            "{page}<script type=\"module\">{}</script>",
            include_str!("report_user.js")
        ),
    )?;
    let mut browser = Command::new("chromium");
    // Chromium's own sandbox does not start under root, and the page is one that we wrote.
    browser.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--dump-dom",
    ]);
    browser.arg(format!(
        "--user-data-dir={}",
        folder.path().join("profile").display()
    ));
    let dom = process::text(browser.arg(&path))?;
    let title = dom
        .split_once("<title>")
        .and_then(|(_, rest)| rest.split_once("</title>"))
        .context("no title")?
        .0;
    println!(
        "report: {} rows in {:.2} MB; in chromium {title}",
        results.rows.len(),
        page.len() as f64 / 1e6
    );
    ensure!(title.starts_with("passed"), "the page does not work");
    Ok(())
}
