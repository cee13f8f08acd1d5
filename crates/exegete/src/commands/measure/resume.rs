//! `--resume`: what an interrupted run set out to do.

use anyhow::Result;
use exegete_isa::{Isa, Opcode};
use exegete_measure::Request;
use exegete_results::Results;

use super::sweep::figure_names;
use crate::failure::Usage;

/// The request that `earlier` was made with, which `given` must equal unless it is the default.
pub fn request(earlier: &Results, given: Request, is_default: bool) -> Result<Request> {
    let what = &earlier.method.what;
    let [latency, throughput, uops, ports] = ["latency", "throughput", "uops", "ports"]
        .map(|name| what.iter().any(|figure| figure == name));
    if !is_default && figure_names(&given) != *what {
        return Err(Usage(format!("the run to resume has --what {}", what.join(","))).into());
    }
    Ok(Request {
        latency,
        throughput,
        uops,
        ports,
        ..given
    })
}

/// The opcodes that `earlier` set out to measure, in LLVM's order.
pub fn opcodes(earlier: &Results, isa: &'static Isa) -> Vec<Opcode<'static>> {
    let names = earlier
        .rows
        .iter()
        .map(|row| &row.opcode)
        .chain(&earlier.pending);
    let mut opcodes: Vec<Opcode> = names.filter_map(|name| isa.opcode_named(name)).collect();
    opcodes.sort_by_key(|opcode| opcode.id());
    opcodes.dedup();
    opcodes
}
