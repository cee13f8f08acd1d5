//! The events that LLVM's `X86PfmCounters.td` names for each CPU.
//!
//! The pack has a line for each count: the CPUs, its role, its name and its events, between tabs.

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Uops,
    Unit,
    Validation,
}

/// The name of each count, and libpfm's names of the events that it is the sum of.
pub fn of(
    cpu: &str,
    role: Role,
) -> impl Iterator<Item = (&'static str, impl Iterator<Item = &'static str> + use<>)> {
    let role = match role {
        Role::Uops => "uops",
        Role::Unit => "unit",
        Role::Validation => "validation",
    };
    exegete_packs::X86_64_COUNTERS
        .lines()
        .filter_map(move |line| {
            let [cpus, its_role, name, events] = line.split('\t').collect::<Vec<_>>()[..] else {
                return None;
            };
            let applies = its_role == role && cpus.split(' ').any(|known| known == cpu);
            applies.then(|| (name, events.split('+').map(str::trim)))
        })
}
