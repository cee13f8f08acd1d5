//! LLVM 22, the oracle: its tools and its source, fetched from Debian when they are missing.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{process, workspace};

const PACKAGES: [&str; 6] = [
    "llvm-22",
    "llvm-22-dev",
    "llvm-22-tools",
    "bolt-22",
    "libbolt-22-dev",
    "g++",
];

/// The parts of the source package that the suites read.
const FOLDERS: [&str; 8] = [
    "llvm/include",
    "llvm/lib",
    "llvm/test/TableGen",
    "llvm/test/MC/Disassembler",
    "llvm/test/tools/llvm-exegesis",
    "llvm/test/tools/llvm-mca",
    "llvm/test/tools/llvm-profgen",
    "bolt",
];

pub struct Llvm {
    source: PathBuf,
}

impl Llvm {
    /// Finds the source in `LLVM_SRC` or the cache, and installs whatever is missing.
    pub fn fetch() -> Result<Self> {
        let answers = |tool| Command::new(tool).arg("--version").output().is_ok();
        if !["llvm-config-22", "perf2bolt-22", "g++"]
            .into_iter()
            .all(answers)
        {
            install(&PACKAGES)?;
        }
        if let Some(source) = std::env::var_os("LLVM_SRC") {
            return Ok(Self {
                source: source.into(),
            });
        }
        let source = workspace::cache("")?.join("llvm-22");
        if !FOLDERS.iter().all(|folder| source.join(folder).is_dir()) {
            download_source(&source)
                .context("cannot fetch LLVM 22's source; name a checkout in LLVM_SRC")?;
        }
        Ok(Self { source })
    }

    /// The folder that holds `llvm/` and `bolt/`.
    pub fn source(&self) -> &Path {
        &self.source
    }

    /// One of LLVM 22's tools, by its plain name such as `llvm-mc`.
    pub fn tool(&self, name: &str) -> Command {
        Command::new(format!("{name}-22"))
    }

    /// The words that `llvm-config` prints for `arguments`.
    pub fn config(&self, arguments: &[&str]) -> Result<Vec<String>> {
        let words = process::text(self.tool("llvm-config").args(arguments))?;
        Ok(words.split_whitespace().map(str::to_owned).collect())
    }

    /// Compiles a C++ program against the shared libLLVM, once for each text.
    pub fn driver(&self, name: &str, code: &str) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (code, self.config(&["--version"])?).hash(&mut hasher);
        let folder = workspace::cache("drivers")?;
        let program = folder.join(format!("{name}-{:016x}", hasher.finish()));
        if !program.exists() {
            let build = tempfile::tempdir_in(folder)?;
            fs::write(build.path().join("driver.cpp"), code)?;
            let flags = self.config(&["--cxxflags", "--ldflags", "--link-shared", "--libs"])?;
            let mut compile = Command::new("g++");
            compile
                .args(["-O1", "driver.cpp", "-o", "driver"])
                .args(flags);
            process::stdout(compile.current_dir(build.path()))?;
            fs::rename(build.path().join("driver"), &program)?;
        }
        Ok(program)
    }
}

/// Installs those of the Debian `packages` that are missing, which needs root.
pub fn install(packages: &[&str]) -> Result<()> {
    let status = process::text(
        Command::new("dpkg-query")
            .args(["-W", "-f=${db:Status-Status} "])
            .args(packages),
    );
    if status.is_ok_and(|status| status.split_whitespace().all(|word| word == "installed")) {
        return Ok(());
    }
    eprintln!("installing {}", packages.join(" "));
    let apt = |arguments: &[&str]| {
        let mut command = Command::new("apt-get");
        process::stdout(
            command
                .env("DEBIAN_FRONTEND", "noninteractive")
                .args(arguments),
        )
    };
    // One unreachable repository fails the update, yet the install may have all that it needs.
    let _ = apt(&["update"]);
    apt(&[&["install", "-y", "--no-install-recommends"], packages].concat())
        .with_context(|| format!("install these yourself: {}", packages.join(" ")))?;
    Ok(())
}

/// Unpacks Debian's source package, found through a private copy of the system's apt sources.
fn download_source(destination: &Path) -> Result<()> {
    eprintln!("fetching LLVM 22's source into {}", destination.display());
    let work = tempfile::tempdir_in(workspace::cache("")?)?;
    let [parts, lists, tree] = ["parts", "lists", "tree"].map(|name| work.path().join(name));
    for folder in [&parts, &lists.join("partial"), &tree] {
        fs::create_dir_all(folder)?;
    }
    let system = fs::read_dir("/etc/apt/sources.list.d")?
        .flatten()
        .map(|entry| entry.path());
    for path in system.chain(["/etc/apt/sources.list".into()]) {
        if let (Ok(text), Some(name)) = (fs::read_to_string(&path), path.file_name()) {
            let text = format!("\n{text}").replace("Types: deb\n", "Types: deb-src\n");
            fs::write(parts.join(name), text.replace("\ndeb ", "\ndeb-src "))?;
        }
    }
    let apt = |arguments: &[&str]| {
        let mut command = Command::new("apt-get");
        command
            .current_dir(work.path())
            .args(["-o", "Dir::Etc::SourceList=/dev/null"]);
        command.arg(format!("-oDir::Etc::SourceParts={}", parts.display()));
        command.arg(format!("-oDir::State::Lists={}", lists.display()));
        process::stdout(
            command
                .args([
                    "-o",
                    "Dir::Cache::pkgcache=",
                    "-o",
                    "Dir::Cache::srcpkgcache=",
                ])
                .args(arguments),
        )
    };
    // Repositories that serve no source fail the update, and do not matter.
    let _ = apt(&["update"]);
    apt(&["source", "--download-only", "llvm-toolchain-22"])?;
    let archive = fs::read_dir(work.path())?
        .flatten()
        .map(|entry| entry.path())
        .find(|path| path.to_string_lossy().ends_with(".orig.tar.xz"))
        .context("the source package has no .orig.tar.xz")?;
    let mut unpack = Command::new("tar");
    unpack.arg("xf").arg(archive).current_dir(&tree);
    unpack.args([
        "--strip-components=1",
        "--wildcards",
        "--no-wildcards-match-slash",
    ]);
    process::stdout(unpack.args(FOLDERS.map(|folder| format!("*/{folder}"))))?;
    if destination.exists() {
        fs::remove_dir_all(destination)?;
    }
    Ok(fs::rename(tree, destination)?)
}
