//! Builds LLVM's own disassembler of a target into a small program, with LLVM's tables or with others.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use tempfile::TempDir;

use super::targets::{Processor, Target};
use crate::llvm::Llvm;
use crate::{process, workspace};

const DRIVER: &str = include_str!("driver.cpp");

/// The bytes that the driver gives each call, and that its input must end with.
pub const WINDOW: usize = 32;

pub struct Disassembler {
    folder: TempDir,
}

impl Disassembler {
    /// The one in Debian's static libraries.
    pub fn stock(llvm: &Llvm, target: &Target) -> Result<Self> {
        Self::link(llvm, target, tempfile::tempdir()?, None)
    }

    /// LLVM's source, compiled against `tables` by `compiler`, a program and its flags.
    pub fn with_tables(
        llvm: &Llvm,
        target: &Target,
        tables: &[u8],
        compiler: &[&str],
    ) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join(target.tables_file()), tables)?;
        // BPF includes this header of LLVM's build and uses nothing of it.
        fs::create_dir_all(folder.path().join("llvm/Config"))?;
        fs::write(folder.path().join("llvm/Config/config.h"), "")?;
        let source = format!("Disassembler/{}Disassembler.cpp", target.prefix());
        let source = target.folder(llvm).join(source);
        let command = || -> Result<Command> {
            let mut command = for_llvm(llvm, compiler)?;
            command
                .current_dir(folder.path())
                .arg("-I.")
                .arg("-I")
                .arg(target.folder(llvm));
            command.arg(&source);
            Ok(command)
        };
        let needs = process::text(command()?.args(["-MM", "-MG"]))?;
        let generated = |file: &&str| {
            !file.contains('/') && file.ends_with(".inc") && *file != target.tables_file()
        };
        let mut files: Vec<_> = needs.split_whitespace().filter(generated).collect();
        files.sort_unstable();
        files.dedup();
        let mut compile = command()?;
        for file in files {
            let made = cached(llvm, file, llvm.source(), |path| {
                let mut tblgen = target.generating(llvm, llvm.tool("llvm-tblgen"), file)?;
                process::stdout(tblgen.arg("-o").arg(path))
            })?;
            compile.arg("-I").arg(made);
        }
        process::stdout(compile.args(["-c", "-o", "disassembler.o"]))?;
        Self::link(llvm, target, folder, Some("disassembler.o"))
    }

    /// An `object` comes before the libraries, and so replaces their disassembler.
    fn link(llvm: &Llvm, target: &Target, folder: TempDir, object: Option<&str>) -> Result<Self> {
        let driver = cached(llvm, "driver.o", DRIVER, |path| {
            let source = folder.path().join("driver.cpp");
            fs::write(&source, DRIVER)?;
            process::stdout(
                for_llvm(llvm, &["g++", "-O2", "-c"])?
                    .arg(source)
                    .arg("-o")
                    .arg(path),
            )
        })?;
        let name = target.name;
        let calls = ["TargetInfo", "TargetMC", "Disassembler"]
            .map(|part| format!("LLVMInitialize{name}{part}()"));
        let (declarations, statements) = (calls.join(", "), calls.join("; "));
        let glue = format!(
            "extern \"C\" void {declarations};\nvoid initializeTarget() {{ {statements}; }}\n"
        );
        fs::write(folder.path().join("glue.cpp"), glue)?;
        let component = format!("{}disassembler", name.to_lowercase());
        let description = format!("{}desc", name.to_lowercase());
        let mut link = Command::new("g++");
        link.current_dir(folder.path());
        link.args(["-o", "driver", "glue.cpp", "-s", "-Wl,--gc-sections"])
            .arg(driver.join("driver.o"))
            .args(object);
        link.args(llvm.config(&[
            "--ldflags",
            "--link-static",
            "--libs",
            &component,
            &description,
        ])?);
        // By their run-time names, which need no -dev package.
        process::stdout(link.args(["-l:libz.so.1", "-l:libzstd.so.1"]))?;
        Ok(Self { folder })
    }

    /// Runs the driver on the code in `file`, at every `stride` bytes.
    pub fn run(
        &self,
        mode: &str,
        processor: Processor,
        file: &Path,
        stride: usize,
    ) -> Result<Vec<u8>> {
        let mut driver = Command::new(self.folder.path().join("driver"));
        process::stdout(
            driver
                .arg(mode)
                .args(processor)
                .arg(file)
                .arg(stride.to_string()),
        )
    }

    /// The bytes of the decoder tables, and of all code and constants, in one that was compiled here.
    pub fn sizes(&self) -> Result<[u64; 2]> {
        let bytes = fs::read(self.folder.path().join("disassembler.o"))?;
        let file = object::File::parse(&*bytes)?;
        let tables = file.symbols().filter(|symbol| {
            symbol
                .name()
                .is_ok_and(|name| name.contains("DecoderTable"))
        });
        let loaded = file.sections().filter(|section| {
            matches!(
                section.kind(),
                SectionKind::Text | SectionKind::ReadOnlyData
            )
        });
        Ok([
            tables.map(|symbol| symbol.size()).sum(),
            loaded.map(|section| section.size()).sum(),
        ])
    }
}

fn for_llvm(llvm: &Llvm, compiler: &[&str]) -> Result<Command> {
    let mut command = Command::new(compiler[0]);
    command.args(&compiler[1..]);
    command.args(llvm.config(&["--cxxflags"])?).arg("-DNDEBUG");
    Ok(command)
}

/// A folder in which `make` writes the file `name`, and any others, once for each `key` and version of LLVM.
fn cached<T>(
    llvm: &Llvm,
    name: &str,
    key: impl Hash,
    make: impl FnOnce(&Path) -> Result<T>,
) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (key, llvm.config(&["--version"])?).hash(&mut hasher);
    let folder = workspace::cache("decoders")?;
    let path = folder.join(format!("{:016x}-{name}", hasher.finish()));
    if !path.exists() {
        let work = tempfile::tempdir_in(folder)?;
        make(&work.path().join(name))?;
        // It fails only if another thread has just made the same.
        let _ = fs::rename(work.path(), &path);
    }
    Ok(path)
}
