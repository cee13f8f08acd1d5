//! The entry points of `exegete-tablegen`, `exegete_lower::encodings` and `exegete-decodergen`.

use std::io::sink;
use std::path::Path;

use anyhow::Result;
use exegete_decodergen::{CppOptions, Trace};
use exegete_lower::encodings;
use exegete_tablegen::{self as tablegen, Options};

use crate::bench::{report_alone, report_growth};
use crate::process::{Cost, cost_of};

const RUNS: usize = 2;

pub fn run(options: &Options, usual: &Path, tenfold: &Path) -> Result<()> {
    let (usual, tenfold) = (costs(options, usual)?, costs(options, tenfold)?);
    for ((case, usual), (_, tenfold)) in usual.into_iter().zip(tenfold) {
        report_alone(case, usual);
        report_growth(case, usual, tenfold);
    }
    Ok(())
}

fn costs(options: &Options, path: &Path) -> Result<Vec<(&'static str, Cost)>> {
    let load = || Ok(tablegen::load(path, options)?);
    let mut costs = vec![("tablegen::load", cost_of(RUNS, load)?)];
    let records = &load()?;
    let lower = || encodings::lower(records, encodings::Options::default());
    let lowered = &lower()?;
    let decoder = &lowered.decoder()?;
    let trace = || {
        let (set, trees) = (decoder.set(), decoder.tables());
        let traces = trees.map(|(table, tree)| Trace {
            set,
            tree,
            word: set.encodings[0].value,
            length: table.width,
        });
        traces.map(|trace| trace.to_string()).collect::<String>()
    };
    let read = || {
        let instructions = records.derived_from("Instruction").into_iter();
        let texts = instructions.map(|instruction| instruction.string("AsmString"));
        texts.collect::<tablegen::Result<Vec<_>>>()
    };
    macro_rules! time {
        ($($case:literal $call:expr,)*) => {
            $(costs.push(($case, cost_of(RUNS, || Ok($call))?));)*
        };
    }
    time! {
        "Records::derived_from, Record::get" read()?,
        "tablegen::write_records" tablegen::write_records(records, &mut sink())?,
        "tablegen::write_detailed_records" tablegen::write_detailed_records(records, &mut sink())?,
        "tablegen::write_json" tablegen::write_json(records, &mut sink())?,
        "encodings::lower" lower()?,
        "Decoder::new" lowered.decoder()?,
        "Decoder::unreachable" decoder.unreachable(),
        "decodergen::cpp" exegete_decodergen::cpp(decoder, CppOptions::default()),
        "decodergen::rust" exegete_decodergen::rust(decoder),
        "decodergen::Trace" trace(),
    }
    Ok(costs)
}
