//! The logical CPUs that may run snippets.

use std::io;

use exegete_isa::Arch;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu};

use super::{EFFICIENCY, PERFORMANCE, sysfs};

/// Logical CPUs of one kind, no two of which are known to share a core.
#[derive(Clone, Debug)]
pub struct Cores {
    /// Never empty. The first is the one to use alone.
    pub numbers: Vec<usize>,
    /// `performance` or `efficiency`, on a hybrid CPU.
    pub kind: Option<&'static str>,
}

impl Cores {
    /// Chooses among the CPUs that this process may use, preferring performance cores.
    pub fn allowed() -> io::Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let mut numbers: Vec<usize> = (0..CpuSet::MAX_CPU)
            .filter(|&cpu| allowed.is_set(cpu))
            .collect();
        // The scheduler put this process on an idle CPU, if there was one.
        let current = sched_getcpu();
        numbers.sort_by_key(|&cpu| cpu != current);
        Self::among(numbers)
    }

    /// Chooses among `candidates`, of which there must be one at least.
    pub fn among(candidates: Vec<usize>) -> io::Result<Self> {
        let kinds = kinds_of(&candidates)?;
        let siblings = |cpu| sysfs(cpu, "topology/thread_siblings_list");
        Ok(choose(
            candidates
                .into_iter()
                .zip(kinds)
                .map(|(cpu, kind)| (cpu, kind, siblings(cpu)))
                .collect(),
        ))
    }
}

/// Each candidate is a CPU's number, its kind, and anything that names its physical core.
fn choose<Core: PartialEq>(candidates: Vec<(usize, Option<&'static str>, Option<Core>)>) -> Cores {
    let kinds = || candidates.iter().filter_map(|&(_, kind, _)| kind);
    let kind = kinds()
        .find(|&kind| kind == PERFORMANCE)
        .or_else(|| kinds().next());
    let mut taken = Vec::new();
    let mut numbers = Vec::new();
    for (cpu, its_kind, core) in candidates {
        if its_kind == kind && (core.is_none() || !taken.contains(&core)) {
            numbers.push(cpu);
            taken.push(core);
        }
    }
    Cores { numbers, kind }
}

fn kinds_of(cpus: &[usize]) -> io::Result<Vec<Option<&'static str>>> {
    #[cfg(target_arch = "x86_64")]
    if super::x86::cpuid::is_hybrid() {
        return kinds_by_cpuid(cpus);
    }
    // Elsewhere the kernel rates each core, the fastest at 1024.
    let capacity = |cpu| {
        sysfs(cpu, "cpu_capacity")?
            .trim()
            .parse::<u32>()
            .ok()
            .filter(|_| super::ARCH != Arch::X86_64)
    };
    let is_mixed = (0..CpuSet::MAX_CPU)
        .map_while(capacity)
        .any(|capacity| capacity < 1000);
    let best = cpus
        .iter()
        .filter_map(|&cpu| capacity(cpu))
        .max()
        .filter(|_| is_mixed);
    let kind = |&cpu: &usize| {
        best.filter(|&best| capacity(cpu) == Some(best))
            .map(|best| if best < 1000 { EFFICIENCY } else { PERFORMANCE })
    };
    Ok(cpus.iter().map(kind).collect())
}

/// CPUID answers for the core that it runs on, so a thread visits each.
#[cfg(target_arch = "x86_64")]
fn kinds_by_cpuid(cpus: &[usize]) -> io::Result<Vec<Option<&'static str>>> {
    let kind_of = |&cpu: &usize| {
        let mut only = CpuSet::new();
        only.set(cpu.min(CpuSet::MAX_CPU - 1));
        rustix::thread::sched_setaffinity(None, &only)?;
        Ok(super::x86::cpuid::core_kind())
    };
    std::thread::scope(|scope| {
        let visit = || cpus.iter().map(kind_of).collect();
        let visited = std::thread::Builder::new()
            .spawn_scoped(scope, visit)?
            .join();
        visited.unwrap_or_else(|_| Err(io::Error::other("cannot tell the kinds of core")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hybrid_cpu_gives_one_thread_of_each_performance_core() {
        let (big, small) = (Some("performance"), Some("efficiency"));
        let cores = choose(vec![
            (4, small, Some(4)),
            (0, big, Some(0)),
            (1, big, Some(0)),
            (2, big, Some(2)),
        ]);
        assert_eq!((cores.numbers, cores.kind), (vec![0, 2], big));
    }

    #[test]
    fn efficiency_cores_are_used_when_only_they_are_allowed() {
        let small = Some("efficiency");
        let cores = choose::<u8>(vec![(4, small, None), (5, small, None)]);
        assert_eq!((cores.numbers, cores.kind), (vec![4, 5], small));
    }
}
