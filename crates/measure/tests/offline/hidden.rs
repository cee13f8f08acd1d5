//! The search for features that a hypervisor hides, on cores that have none.

use exegete_isa::{Isa, Opcode};
use exegete_measure::Planner;
use exegete_measure::host::hidden_features;
use exegete_sandbox::{Batch, Cause, Error, Executor, Fault, Outcome};

/// Runs nothing, and counts the tries.
struct Refuser(usize);

impl Executor for Refuser {
    fn clock_step(&self) -> u64 {
        1
    }

    fn run(&mut self, batch: &Batch) -> Result<Vec<Outcome>, Error> {
        self.0 += batch.jobs.len();
        let fault = Fault {
            cause: Cause::IllegalInstruction,
            offset: Some(0),
        };
        Ok(batch.jobs.iter().map(|_| Err(fault)).collect())
    }
}

#[test]
fn an_opcode_is_tried_alone_though_the_cpu_lacks_all_that_its_feature_builds_on() {
    let isa = Isa::x86_64();
    for (cpu, name) in [
        ("znver3", "VPERMT2BZrrk"),
        ("znver3", "VADDPHZrrk"),
        ("x86-64", "VPDPBUSDYrr"),
    ] {
        let planner = Planner::new(isa, isa.cpu_named(cpu).unwrap().features()).unwrap();
        let opcodes: [Opcode; 1] = [isa.opcode_named(name).unwrap()];
        let mut core = Refuser(0);
        let found = hidden_features(&planner, &opcodes, &mut core).unwrap();
        assert_eq!((found.len(), core.0), (0, 1), "{name} on {cpu}");
    }
}
