//! Installs the command from the packaged crates, as from a registry, and runs it as a new user.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::{process, workspace};

/// What crates.io accepts.
const MOST_BYTES: u64 = 10_000_000;
const METADATA: [&str; 3] = ["description", "license", "rust-version"];
const NOBODY: u32 = 65534;

pub fn run() -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    let registry = folder.join("registry");
    let cargo = |arguments: &[&str], within: &Path| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments).args(["--quiet", "--locked"]);
        cargo.current_dir(within);
        cargo.env("CARGO_TARGET_DIR", folder.join("target"));
        cargo
    };
    process::stdout(cargo(&["vendor"], workspace::root()).arg(&registry))?;
    let mut package = cargo(&["package", "--workspace"], workspace::root());
    process::stdout(package.args(["--exclude=xtask", "--no-verify", "--allow-dirty"]))?;
    for entry in fs::read_dir(folder.join("target/package"))? {
        let archive = entry?.path();
        if archive.extension().is_some_and(|end| end == "crate") {
            publish(&archive, &registry).with_context(|| archive.display().to_string())?;
        }
    }
    process::stdout(cargo(&["install", "exegete", "--root=."], folder).args([
        "--config=source.crates-io.replace-with='packaged'",
        "--config=source.packaged.directory='registry'",
    ]))?;
    fs::remove_dir_all(registry)?;
    run_as_new_user(folder)
}

/// Checks a package, and unpacks it into a directory source.
fn publish(archive: &Path, registry: &Path) -> Result<()> {
    let (name, bytes) = (
        archive.file_stem().unwrap_or_default(),
        archive.metadata()?.len(),
    );
    println!("{:<28} {:.2} MB", name.display(), bytes as f64 / 1e6);
    ensure!(bytes < MOST_BYTES, "it is too large");
    process::stdout(
        Command::new("tar")
            .arg("xf")
            .arg(archive)
            .current_dir(registry),
    )?;
    let unpacked = registry.join(name);
    for file in ["LICENSE", "NOTICE"] {
        let original = fs::read(workspace::root().join(file))?;
        let is_there = fs::read(unpacked.join(file)).is_ok_and(|copy| copy == original);
        ensure!(is_there, "it lacks {file}");
    }
    let manifest = fs::read_to_string(unpacked.join("Cargo.toml"))?;
    for key in METADATA {
        ensure!(manifest.contains(&format!("\n{key} = ")), "it has no {key}");
    }
    // The command's lock file holds the checksum of each package that it needs.
    let sum = process::text(Command::new("sha256sum").arg(archive))?;
    let checksums = json!({"files": {}, "package": sum.split(' ').next()});
    Ok(fs::write(
        unpacked.join(".cargo-checksum.json"),
        checksums.to_string(),
    )?)
}

/// Runs the main job in an empty folder, with no other program in reach and no privilege.
fn run_as_new_user(folder: &Path) -> Result<()> {
    let (program, home) = (folder.join("bin/exegete"), folder.join("home"));
    let libraries = process::text(Command::new("ldd").arg(&program))?;
    ensure!(!libraries.contains("LLVM"), "it links LLVM:\n{libraries}");
    fs::create_dir(&home)?;
    let mut analyze = Command::new(program);
    analyze.arg("analyze").current_dir(&home);
    analyze.env_clear().env("PATH", &home);
    // SAFETY: it takes nothing, and cannot fail.
    if unsafe { libc::geteuid() } == 0 {
        fs::set_permissions(folder, PermissionsExt::from_mode(0o755))?;
        std::os::unix::fs::chown(&home, Some(NOBODY), Some(NOBODY))?;
        analyze.uid(NOBODY).gid(NOBODY);
    }
    let table = process::text(&mut analyze)?;
    ensure!(table.contains("\nlatency "), "it printed:\n{table}");
    let files = fs::read_dir(&home)?.count();
    ensure!(
        files == 2,
        "it wrote {files} files, not results and a report"
    );
    println!("installed, and run by an ordinary user:");
    table.lines().take(7).for_each(|line| println!("  {line}"));
    Ok(())
}
