//! The flags that choose an architecture, a CPU and a syntax.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use exegete_isa::{Arch, Cpu, Isa, Syntax};
use exegete_tablegen::{Diagnostic, Records};

use crate::failure::Usage;
use crate::suggest;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum SyntaxName {
    #[default]
    Att,
    Intel,
}

impl From<SyntaxName> for Syntax {
    fn from(name: SyntaxName) -> Self {
        match name {
            SyntaxName::Att => Syntax::Att,
            SyntaxName::Intel => Syntax::Intel,
        }
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct TargetOptions {
    /// The architecture [default: the host's]
    #[arg(long, value_name = "ARCH", value_parser = parse_arch)]
    pub target: Option<Arch>,
    /// LLVM's name for the CPU [default: the host]
    #[arg(long, value_name = "NAME")]
    pub cpu: Option<String>,
    /// Take the descriptions from the LLVM tree in DIR, the folder that holds llvm/
    #[arg(long, value_name = "DIR")]
    pub llvm_src: Option<PathBuf>,
    /// The syntax of x86 assembly
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub syntax: SyntaxName,
}

impl TargetOptions {
    pub fn arch(&self) -> Arch {
        self.target.unwrap_or(exegete_measure::host::ARCH)
    }

    pub fn isa(&self) -> Result<&'static Isa> {
        Ok(self.load()?.0)
    }

    /// The instruction set, and with `--llvm-src` the records that it is lowered from.
    pub fn load(&self) -> Result<(&'static Isa, Option<Records>)> {
        let arch = self.arch();
        let Some(tree) = &self.llvm_src else {
            return Ok((Isa::builtin(arch), None));
        };
        ensure!(
            tree.join("llvm/lib/Target")
                .join(arch.llvm_target())
                .is_dir(),
            "{} has no llvm/lib/Target/{}\n  help: --llvm-src takes the folder that holds llvm/",
            tree.display(),
            arch.llvm_target()
        );
        let records = exegete_lower::load_target(tree, arch, BTreeMap::new()).map_err(located)?;
        let version = exegete_lower::tree_version(tree).unwrap_or(format!("in {}", tree.display()));
        let pack = exegete_lower::lower_pack(arch, &records, &version).map_err(located)?;
        Ok((Isa::load(arch, pack)?, Some(records)))
    }

    /// The CPU that `--cpu` names, unless that is the host.
    pub fn named_cpu(&self, isa: &'static Isa) -> Result<Option<Cpu<'static>>> {
        let name = self
            .cpu
            .as_deref()
            .filter(|name| !name.eq_ignore_ascii_case("native"));
        name.map(|name| cpu_named(isa, name)).transpose()
    }
}

/// A diagnostic as an error, which gets its `error:` when it is printed.
pub fn located(diagnostic: Diagnostic) -> anyhow::Error {
    anyhow::anyhow!("{}", diagnostic.to_string().trim_start_matches("error: "))
}

pub fn parse_arch(name: &str) -> Result<Arch, String> {
    Arch::from_name(name).ok_or_else(|| {
        let names: Vec<&str> = Arch::ALL.iter().map(|arch| arch.name()).collect();
        format!("the architectures are {}", names.join(", "))
    })
}

pub fn cpu_named(isa: &'static Isa, name: &str) -> Result<Cpu<'static>> {
    isa.cpu_named(name).ok_or_else(|| {
        let has_it = |&&arch: &&Arch| Isa::builtin(arch).cpu_named(name).is_some();
        let mut others = Arch::ALL.iter().filter(|&&arch| arch != isa.arch());
        let help = match others.rfind(has_it) {
            Some(arch) => format!("\n  help: {arch} has one: pass --target {arch}"),
            None => suggest::help(name, isa.cpus().map(Cpu::name)),
        };
        Usage(format!(
            "LLVM {} has no {} CPU named {}{help}",
            isa.llvm_version(),
            isa.arch(),
            name.escape_debug()
        ))
        .into()
    })
}
