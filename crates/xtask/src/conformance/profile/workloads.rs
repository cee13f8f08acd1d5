//! Real programs, linked from Debian's static libraries, and their recordings. All is cached.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::emulate::{self, Trace};
use crate::llvm::{self, Llvm};
use crate::{process, workspace};

const PACKAGES: [&str; 10] = [
    "linux-perf",
    "qemu-user",
    "g++-aarch64-linux-gnu",
    "gcc-riscv64-linux-gnu",
    "libc6-dev-riscv64-cross",
    "libpython3.11-dev",
    "libexpat1-dev",
    "zlib1g-dev",
    "libz3-dev",
    "libxml2-dev",
];
const PYTHON_LIBRARIES: &str = "/usr/lib/python3.11/config-3.11-x86_64-linux-gnu";
const KEEP_RELOCATIONS: &str = "-Wl,--emit-relocs,--build-id";

/// CPython's workload: it parses a module of its own library and prints the tree.
pub const PYTHON_ARGUMENTS: [&str; 4] = ["-S", "-m", "ast", "/usr/lib/python3.11/argparse.py"];

/// Debian's `opt` asks for Polly, which has no static library, so it gets an empty plugin.
const OPT_MAIN: &str = r#"struct Plugin {
  unsigned version;
  const char *name, *release;
  void (*add_passes)(void *);
};
Plugin getPollyPluginInfo() { return {1, "", "", [](void *) {}}; }
extern "C" int optMain(int, char **, const void *, unsigned long);
int main(int count, char **words) { return optMain(count, words, nullptr, 0); }
"#;

const REGEX_MAIN: &str = r#"#include <iostream>
#include <regex>
#include <sstream>
int main() {
  for (int round = 0; round < 300; ++round) {
    std::ostringstream pattern;
    pattern << "([a-f]+|\\d{" << round % 7 << "})" << (round % 5 ? "x?" : "(") << round * 0.37;
    try {
      std::cout << std::regex_replace("fade 1234x12 cab7.4", std::regex(pattern.str()), "<$1>");
    } catch (const std::regex_error &error) {
      std::cout << error.what();
    }
  }
}
"#;

const PRINT_MAIN: &str = r#"#include <stdio.h>
int main(void) {
  for (int round = 0; round < 3000; ++round) printf("%d %g\n", round, round * 0.37);
}
"#;

/// A file in the cache, which `make` writes if it is missing.
pub fn cached(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = workspace::cache("profile")?;
    let path = folder.join(name);
    if !path.exists() {
        let scratch = tempfile::tempdir_in(folder)?;
        make(&scratch.path().join(name)).with_context(|| format!("cannot make {name}"))?;
        fs::rename(scratch.path().join(name), &path)?;
    }
    Ok(path)
}

/// A program, and the arguments of a short run of it.
pub struct Program {
    pub name: String,
    pub path: PathBuf,
    pub arguments: Vec<String>,
    pub emulator: &'static str,
}

impl Program {
    fn link(
        name: &str,
        emulator: &'static str,
        arguments: &[&str],
        compiler: &str,
        source: &str,
        flags: &[&str],
    ) -> Result<Self> {
        llvm::install(&PACKAGES)?;
        let path = cached(name, |path| {
            let main = path.with_file_name(if compiler.ends_with("++") {
                "main.cpp"
            } else {
                "main.c"
            });
            fs::write(&main, source)?;
            let mut link = Command::new(compiler);
            link.args(["-O2", "-Wall", "-Werror", KEEP_RELOCATIONS])
                .arg(main)
                .args(flags);
            process::stdout(link.arg("-o").arg(path)).map(drop)
        })?;
        Ok(Self {
            name: name.into(),
            path,
            arguments: arguments.iter().map(|&word| word.into()).collect(),
            emulator,
        })
    }

    pub fn python(is_pie: bool) -> Result<Self> {
        let (name, kind, library) = if is_pie {
            ("python-pie", "-pie", "-pic")
        } else {
            ("python", "-no-pie", "")
        };
        let library = format!(
            "-Wl,-E,--whole-archive,{PYTHON_LIBRARIES}/libpython3.11{library}.a,--no-whole-archive"
        );
        let flags = [
            kind,
            "-fno-lto",
            &library,
            "-Wl,--defsym=main=Py_BytesMain",
            "-lexpat",
            "-lz",
            "-lm",
        ];
        Self::link(name, "qemu-x86_64", &PYTHON_ARGUMENTS, "gcc", "", &flags)
    }

    /// LLVM's `opt`, with every target and most libraries linked in.
    pub fn llvm_driver(llvm: &Llvm) -> Result<Self> {
        let module = cached("stress.ll", |path| {
            process::stdout(
                llvm.tool("llvm-stress")
                    .args(["-seed=1", "-size=3000", "-o"])
                    .arg(path),
            )
            .map(drop)
        })?;
        let components = "--link-static --libfiles all-targets passes irreader bitwriter plugins orcjit mca objcopy objectyaml dwarflinkerparallel";
        let libraries = llvm.config(&Vec::from_iter(components.split(' ')))?;
        let libraries = libraries
            .iter()
            .map(String::as_str)
            .filter(|library| Path::new(library).exists());
        let opt = format!(
            "{}/libLLVMOptDriver.a",
            llvm.config(&["--libdir"])?.concat()
        );
        let mut flags = vec!["-pie", "-fuse-ld=gold", &opt, "-Wl,--whole-archive"];
        flags.extend(libraries.chain([
            "-Wl,--no-whole-archive",
            "-lz3",
            "-lz",
            "-l:libzstd.so.1",
            "-lxml2",
        ]));
        let arguments = ["-O3", "-disable-output", &module.to_string_lossy()];
        Self::link(
            "llvm-driver",
            "qemu-x86_64",
            &arguments,
            "g++",
            OPT_MAIN,
            &flags,
        )
    }

    /// C++ with exceptions, and all of its standard library.
    pub fn aarch64(is_static: bool) -> Result<Self> {
        let (name, kind) = if is_static {
            ("aarch64-static", "-static")
        } else {
            ("aarch64-pie", "-pie")
        };
        let flags = [
            kind,
            "-Wl,--whole-archive,-l:libstdc++.a,--no-whole-archive",
        ];
        Self::link(
            name,
            "qemu-aarch64",
            &[],
            "aarch64-linux-gnu-g++",
            REGEX_MAIN,
            &flags,
        )
    }

    pub fn riscv() -> Result<Self> {
        Self::link(
            "riscv",
            "qemu-riscv64",
            &[],
            "riscv64-linux-gnu-gcc",
            PRINT_MAIN,
            &["-static"],
        )
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).env("PYTHONHASHSEED", "0");
        command
    }

    /// A real recording of some `runs`, by `perf record` with `flags`.
    pub fn record(&self, kind: &str, flags: &[&str], runs: usize) -> Result<PathBuf> {
        cached(&format!("{}.{kind}.data", self.name), |path| {
            let mut perf = Command::new("perf");
            perf.args(["record", "-q", "-N", "-o"])
                .arg(path)
                .args(flags);
            perf.args([
                "--",
                "sh",
                "-c",
                "n=$1; shift; for _ in $(seq $n); do \"$@\"; done",
                "sh",
                &runs.to_string(),
            ]);
            process::stdout(
                perf.arg(&self.path)
                    .args(&self.arguments)
                    .env("PYTHONHASHSEED", "0"),
            )
            .map(drop)
        })
    }

    pub fn timer_samples(&self, runs: usize) -> Result<PathBuf> {
        self.record("timer", &["-e", "cpu-clock:u", "-F", "20000"], runs)
    }

    pub fn two_events(&self) -> Result<PathBuf> {
        self.short_recording(
            "two-events",
            &["-e", "page-faults:u", "--call-graph=dwarf,512"],
        )
    }

    /// Timer samples of two runs, and whatever `flags` add.
    pub fn short_recording(&self, kind: &str, flags: &[&str]) -> Result<PathBuf> {
        self.record(
            kind,
            &[&["-e", "cpu-clock:u", "-F", "10000"], flags].concat(),
            2,
        )
    }

    /// The branches of a run under qemu, as stacks or as basic samples.
    pub fn emulated(&self, trace: Trace) -> Result<PathBuf> {
        cached(&format!("{}.{trace:?}.data", self.name), |path| {
            Ok(fs::write(path, emulate::record(self, trace)?.file())?)
        })
    }
}
