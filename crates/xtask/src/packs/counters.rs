//! The performance events that LLVM names for each x86 CPU.

use anyhow::{Result, anyhow};
use exegete_isa::Arch;
use exegete_tablegen::{Diagnostic, Record, Records};

use super::PackFile;
use crate::llvm::Llvm;

/// llvm-exegesis's name for each of LLVM's validation events, by the number that it has there.
fn validation_name(number: usize) -> &'static str {
    exegete_measure::counters::VALIDATION_EVENTS
        .get(number)
        .map_or("", |event| event.0)
}

pub fn lower(llvm: &Llvm) -> Result<PackFile> {
    let records = exegete_lower::load_target(llvm.source(), Arch::X86_64, Default::default())
        .map_err(|error| anyhow!("{error}"))?;
    let text = lines(&records).map_err(|error| anyhow!("{error}"))?;
    Ok(("x86_64.counters".to_owned(), text.into_bytes()))
}

fn lines(records: &Records) -> Result<String, Diagnostic> {
    let mut sets: Vec<(Record, Vec<&str>)> = Vec::new();
    for binding in records.derived_from("PfmCountersBinding") {
        let (set, cpu): (Record, &str) = (binding.get("Counters")?, binding.get("CpuName")?);
        match sets.iter_mut().find(|(known, _)| *known == set) {
            Some((_, cpus)) => cpus.push(cpu),
            None => sets.push((set, vec![cpu])),
        }
    }
    sets.iter_mut().for_each(|(_, cpus)| cpus.sort_unstable());
    sets.sort_by(|a, b| a.1.cmp(&b.1));
    let mut text = String::new();
    for (set, cpus) in sets {
        let mut counts = Vec::new();
        counts.extend(
            set.get::<Option<Record>>("UopsCounter")?
                .map(|uops| ("uops", exegete_results::yaml::UOPS, uops)),
        );
        for unit in set.get::<Vec<Record>>("IssueCounters")? {
            counts.push(("unit", unit.get("ResourceName")?, unit));
        }
        for counter in set.get::<Vec<Record>>("ValidationCounters")? {
            let number: u32 = counter.get::<Record>("EventType")?.get("EventNumber")?;
            counts.push(("validation", validation_name(number as usize), counter));
        }
        for (role, name, counter) in counts {
            let events: &str = counter.get("Counter")?;
            if !events.is_empty() {
                text += &format!("{}\t{role}\t{name}\t{events}\n", cpus.join(" "));
            }
        }
    }
    Ok(text)
}
