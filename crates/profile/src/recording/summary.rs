//! Turns the counts of the objects that are the binary into hits, and accounts for the rest.

use exegete_fdata::Kind;

use super::counter::{OUTSIDE, Place, SPE_EVENT, Tally, Totals, UNKNOWN};
use super::identity::Choice;
use super::{Found, Reader};
use crate::error::{UNDECODED_TRACE, Warning, printable};
use crate::hits::{EXTERNAL, Hits, Origin, Trace};
use crate::perf;
use crate::usage::Unused;

impl Reader<'_> {
    pub(super) fn summarize(&self, mut totals: Totals, choice: &Choice, name: &str) -> Found {
        let mut tally = Tally::default();
        for object in &choice.chosen {
            tally += totals.tallies.remove(object).unwrap_or_default();
        }
        let mut hits = Hits::default();
        hits.usage.lost = self.metadata.lost();
        let mut warnings = Vec::new();
        let mut in_binary = 0;
        for (place, count) in totals.places {
            let count = count - tally.stacks.get(&place).unwrap_or(&0);
            match place {
                Place::Object(object) if choice.chosen.contains(&object) => in_binary += count,
                Place::Object(object) => {
                    let path = printable(&self.objects.all[object].identity.path);
                    if choice.namesakes.contains(&object) {
                        warnings.push(Warning::Namesake {
                            input: name.into(),
                            path: path.clone(),
                        });
                    }
                    hits.usage.reject(Unused::In(path), count);
                }
                Place::Kernel => hits.usage.reject(Unused::InKernel, count),
                Place::Guest => hits.usage.reject(Unused::InGuest, count),
                Place::Unmapped => hits.usage.reject(Unused::Unmapped, count),
                Place::OtherProcess => hits.usage.reject(Unused::OtherProcess, count),
            }
        }
        self.add_tally(&mut hits, &tally, in_binary);

        let stacks = || {
            self.metadata
                .events
                .iter()
                .filter(|event| event.has_branch_history())
        };
        if !hits.traces.is_empty() && stacks().any(|event| !event.records_every_branch()) {
            warnings.push(Warning::FilteredStacks { input: name.into() });
        }
        let has_trace =
            self.metadata.trace == Some(perf::Trace::Instructions) && stacks().next().is_none();
        if has_trace {
            warnings.push(Warning::UndecodedTrace { input: name.into() });
        }
        let is_unmapped = choice.chosen.is_empty() && hits.usage.total() > 0;
        let help = has_trace
            .then(|| format!("help: {UNDECODED_TRACE}"))
            .or(is_unmapped.then(|| self.absence()));
        Found {
            hits,
            warnings,
            help,
        }
    }

    fn absence(&self) -> String {
        match self.binary.build_id().filter(|_| !self.metadata.build_ids.is_empty()) {
            Some(id) => format!("no file in it has that name or the build id {id}\n  help: pass the binary that was profiled"),
            None => "no file in it has that name\n  help: if the binary was renamed, pass --recorded-as NAME".into(),
        }
    }

    /// `in_binary` counts the samples in the binary that gave no branch.
    fn add_tally(&self, hits: &mut Hits, tally: &Tally, in_binary: u64) {
        let address = |offset: u32| match offset {
            OUTSIDE => EXTERNAL,
            offset => self.binary.layout.code.start + u64::from(offset),
        };
        hits.traces.reserve_exact(tally.runs.len());
        for (run, &counts) in &tally.runs {
            let end = (run.end != UNKNOWN).then(|| address(run.end));
            hits.traces.push((
                Trace {
                    origin: Origin::Branch(address(run.source)),
                    start: address(run.start),
                    end,
                },
                counts,
            ));
            hits.header.kind = Some(Kind::Branches);
        }
        hits.usage.used = tally.stacks.values().sum();

        let event = |event: u32| {
            self.metadata
                .events
                .get(event as usize)
                .filter(|_| event != SPE_EVENT)
        };
        let wants_loads = !self.options.basic && !self.options.skip_memory_events;
        let is_load =
            |index: u32| wants_loads && event(index).is_some_and(perf::Event::is_memory_load);
        let (mut loads, mut placed) = (0, 0);
        for (&(index, offset), &count) in &tally.samples {
            if is_load(index) {
                loads += count;
            } else if tally.runs.is_empty() {
                placed += count;
                hits.add_sample(self.binary, address(offset), count);
                let name =
                    event(index).map_or("arm_spe".into(), |event| printable(event.name.as_bytes()));
                hits.header.events.insert(name + ":");
            }
        }
        let mut kept_loads = 0;
        for (&(_, offset, data), &count) in tally
            .loads
            .iter()
            .filter(|((index, ..), _)| is_load(*index))
        {
            *hits.loads.entry((address(offset), data)).or_default() += count;
            kept_loads += count;
        }
        // Loads that came with a branch stack are counted already.
        hits.usage.used += kept_loads.min(loads);
        hits.usage
            .reject(Unused::DataElsewhere, loads.saturating_sub(kept_loads));
        hits.usage
            .reject(Unused::NoBranches, in_binary.saturating_sub(loads + placed));
    }
}
