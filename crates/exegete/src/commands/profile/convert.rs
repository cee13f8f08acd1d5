use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use exegete_isa::Arch;
use exegete_profile::{Binary, Fit, Loaded};

use super::samples::{Sources, percent};
use crate::failure::{tell, warn};
use crate::input;
use crate::output::{Output, ensure_apart};
use crate::parallel;
use crate::stopwatch::Stopwatch;

/// Turn perf recordings into a profile for llvm-bolt
#[derive(clap::Args)]
#[command(after_help = "Example:\n  exegete profile convert server perf.data -o server.fdata")]
pub struct Options {
    #[command(flatten)]
    sources: Sources,
    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The output format [default: what the extension of FILE implies, or fdata]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Accept a binary with no symbol table, and name its functions by address
    #[arg(long)]
    allow_stripped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Fdata,
    #[value(alias = "yml")]
    Yaml,
}

impl Format {
    pub fn implied_by(path: Option<&Path>) -> Option<Self> {
        clap::ValueEnum::from_str(path?.extension()?.to_str()?, true).ok()
    }
}

/// What `profile convert` and `perf2bolt` both ask for.
pub struct Job {
    pub sources: Sources,
    pub options: exegete_profile::Options,
    pub outputs: Vec<(Format, Option<PathBuf>)>,
    pub allow_stripped: bool,
}

pub fn run(options: Options, stopwatch: &mut Stopwatch) -> Result<()> {
    let format = options
        .format
        .or(Format::implied_by(options.output.as_deref()));
    let job = Job {
        options: options.sources.options(),
        sources: options.sources,
        outputs: vec![(format.unwrap_or(Format::Fdata), options.output)],
        allow_stripped: options.allow_stripped,
    };
    job.run(stopwatch)
}

impl Job {
    pub fn run(self, stopwatch: &mut Stopwatch) -> Result<()> {
        // Each phase frees large tables. Once it has seen one freed, glibc would keep their memory.
        #[cfg(target_env = "gnu")]
        // SAFETY: it takes no pointer, and sets only how later blocks are allocated.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 16)
        };
        parallel::start();
        // On a thread of the pool, the many short parallel steps start with no handover.
        rayon::scope(|_| self.convert(stopwatch))
    }

    fn convert(&self, stopwatch: &mut Stopwatch) -> Result<()> {
        let sources = &self.sources;
        ensure_apart(
            self.outputs.iter().flat_map(|output| &output.1),
            sources.paths(),
        )?;
        let mut outputs = Vec::new();
        for (format, path) in &self.outputs {
            outputs.push((*format, Output::open(path.as_deref())?));
        }
        let file = input::bytes(&sources.binary)?;
        let binary = sources.parse(&file)?;
        self.check(&binary)?;
        stopwatch.lap("read the binary");
        let mut loaded = sources.load(
            &binary,
            &exegete_profile::Options {
                translate: true,
                ..self.options.clone()
            },
        )?;
        stopwatch.lap("count");
        let wants_yaml = outputs.iter().any(|output| output.0 == Format::Yaml);
        self.check_profile(&binary, &loaded, wants_yaml)?;
        // What BAT names is not the code at hand.
        if loaded.has_stored && !binary.has_bat() {
            self.check_fit(&loaded.attach().fit)?;
        }
        for (format, output) in &mut outputs {
            match format {
                Format::Fdata => loaded.profile().write(output)?,
                Format::Yaml => loaded.write_yaml(&sources.binary, output)?,
            }
        }
        outputs
            .into_iter()
            .try_for_each(|output| output.1.commit())?;
        stopwatch.lap("write");
        summarize(&loaded);
        Ok(())
    }

    fn check(&self, binary: &Binary) -> Result<()> {
        let name = self.sources.binary.display();
        ensure!(
            self.allow_stripped || !binary.is_stripped(),
            "{name} is stripped, and a profile names functions\n  \
             help: pass the same build with its symbols, or --allow-stripped"
        );
        ensure!(
            binary.has_bat() || !binary.is_bolted(),
            "{name} was optimized by BOLT without the table that maps it back to its input\n  \
             help: run llvm-bolt with --enable-bat, or profile the input"
        );
        Ok(())
    }

    fn check_fit(&self, fit: &Fit) -> Result<()> {
        self.sources.ensure_some_fit(fit)?;
        if fit.fitting < fit.total() {
            let share = 100.0 - percent(fit.fitting, fit.total());
            warn(format_args!(
                "{share:.1}% of the profile is in functions that changed or are gone"
            ));
        }
        Ok(())
    }

    fn check_profile(&self, binary: &Binary, loaded: &Loaded, wants_yaml: bool) -> Result<()> {
        let profile = loaded.profile();
        if binary.arch() == Arch::RiscV64 {
            ensure!(!wants_yaml, "RISC-V profiles can be written only as fdata");
            ensure!(
                loaded.has_stored || profile.branches().is_empty(),
                "branch stacks are not supported on RISC-V\n  help: pass --basic"
            );
        }
        if wants_yaml && !profile.accesses().is_empty() {
            ensure!(
                profile.header.kind.is_some(),
                "there are only memory events, which YAML cannot hold\n  help: write fdata"
            );
            warn("YAML cannot hold memory events; write fdata to keep them");
        }
        Ok(())
    }
}

fn summarize(loaded: &Loaded) {
    let (usage, total) = (&loaded.usage, loaded.usage.total());
    if total == 0 {
        return;
    }
    let kind = loaded
        .profile()
        .header
        .kind
        .map_or("memory events", |kind| kind.describe());
    let reason = usage
        .reasons()
        .first()
        .map(|(reason, count)| format!("; {count} are {reason}"));
    let share = percent(usage.used, total);
    tell(format_args!(
        "wrote {kind} from {} of {total} samples ({share:.1}%){}",
        usage.used,
        reason.unwrap_or_default()
    ));
}
