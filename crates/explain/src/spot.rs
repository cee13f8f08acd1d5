//! Measures just what some code needs.

use exegete_isa::{Flags, Inst, Isa, Opcode};
use exegete_measure::{Error, Request, Session};
use exegete_results::Results;

use crate::wiring::{File, Wiring};
use crate::{Probe, measure_probes, measured_as};

// Beside the code's own opcodes, the ports are looked for with these, which do one thing each.
const INTEGER: [&str; 7] = [
    "CMP64rr",
    "ANDN32rr",
    "MOV32rm",
    "MOV8mi",
    "IMUL32rri",
    "BEXTR32rr",
    "RORX32ri",
];
const VECTOR: [&str; 6] = [
    "VANDNPDrr",
    "VMOVAPSrm",
    "VMULPDrr",
    "VADDPDrr",
    "VPSHUFDri",
    "VMOVMSKPDrr",
];

/// Adds to `results` the rows, the ports and the probes that `code` needs.
pub fn measure_for<'a>(
    code: impl Iterator<Item = &'a Inst>,
    isa: &'static Isa,
    session: &mut Session,
    results: &mut Results,
) -> Result<(), Error> {
    let mut opcodes: Vec<Opcode> = code.map(|inst| measured_as(isa, inst)).collect();
    opcodes.sort_by_key(|opcode| opcode.id());
    opcodes.dedup();
    let has_vectors = opcodes.iter().any(|&opcode| {
        let wiring = Wiring::of(isa, opcode);
        wiring
            .inputs
            .iter()
            .chain(&wiring.outputs)
            .any(|wire| wire.file != File::Integer)
    });
    let helpers = INTEGER.iter().chain(VECTOR.iter().filter(|_| has_vectors));
    let helpers = helpers.filter_map(|name| isa.opcode_named(name));
    // The helpers stand for all plain integer code, which is most of any long list.
    let is_special = |opcode: &Opcode<'static>| {
        let wiring = Wiring::of(isa, *opcode);
        !opcode.is(Flags::BRANCH) && wiring.outputs.iter().any(|wire| wire.file != File::Integer)
    };
    session.blockers_among = Some(
        helpers
            .chain(opcodes.iter().copied().filter(is_special))
            .collect(),
    );
    let request = Request {
        uops: true,
        ports: true,
        ..Request::default()
    };
    results
        .rows
        .extend(session.measure(&opcodes, &request)?.into_iter().flatten());
    results.core = session.core.take();
    results.probes = measure_probes(session, isa, &Probe::for_opcodes(&opcodes))?;
    Ok(())
}
