//! Spreads cycles over the units that may take them.

/// A set of units, bit `n` for unit `n`.
pub type Units = u128;

/// Cycles that may go to any of some units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    pub units: Units,
    pub cycles: f64,
}

/// The numbers of the units in a set.
pub fn members(units: Units) -> impl Iterator<Item = usize> + Clone {
    let rest = std::iter::successors(Some(units), |&rest| Some(rest & rest.wrapping_sub(1)));
    rest.take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

/// One demand for each set of units, in the order of the sets, without the empty ones.
pub fn merge(demands: impl IntoIterator<Item = Demand>) -> Vec<Demand> {
    let real = demands
        .into_iter()
        .filter(|demand| demand.units != 0 && demand.cycles > 0.0);
    let mut demands: Vec<Demand> = real.collect();
    demands.sort_by_key(|demand| demand.units);
    demands.dedup_by(|next, kept| {
        let same = next.units == kept.units;
        kept.cycles += if same { next.cycles } else { 0.0 };
        same
    });
    demands
}

/// The cycles on each unit, up to the last one used, if every demand is split evenly.
pub fn even(demands: &[Demand]) -> Vec<f64> {
    let mut load = idle(demands);
    for demand in demands {
        for unit in members(demand.units) {
            load[unit] += demand.cycles / f64::from(demand.units.count_ones());
        }
    }
    load
}

/// The cycles on each unit under an ideal scheduler: the busiest unit is as idle as it can be,
/// then the next one, and so on. The loads add up to the demands.
pub fn ideal(demands: &[Demand]) -> Vec<f64> {
    let mut load = idle(demands);
    let mut problems = vec![merge(demands.iter().copied())];
    while let Some(demands) = problems.pop() {
        let units = union(&demands);
        let total: f64 = demands.iter().map(|demand| demand.cycles).sum();
        let level = total / f64::from(units.count_ones());
        // Either all units can share one level, or some lie above it and form a problem of their own.
        let above = overloaded(&demands, level, load.len());
        if above == 0 || above == units {
            members(units).for_each(|unit| load[unit] = level);
            continue;
        }
        let (inside, outside): (Vec<_>, Vec<_>) = demands
            .iter()
            .partition(|demand| demand.units & !above == 0);
        let narrowed = outside.iter().map(|demand: &Demand| Demand {
            units: demand.units & !above,
            ..*demand
        });
        problems.extend([merge(narrowed), inside]);
    }
    load
}

fn union(demands: &[Demand]) -> Units {
    demands.iter().fold(0, |units, demand| units | demand.units)
}

fn idle(demands: &[Demand]) -> Vec<f64> {
    vec![0.0; (Units::BITS - union(demands).leading_zeros()) as usize]
}

/// The units within reach of the cycles that are left over when no unit takes more than `level`:
/// the minimum cut of a maximum flow from demands to units.
fn overloaded(demands: &[Demand], level: f64, width: usize) -> Units {
    let tiny = level * 1e-9;
    let mut left: Vec<f64> = demands.iter().map(|demand| demand.cycles).collect();
    let mut room = vec![level; width];
    let mut flow = vec![vec![0.0; width]; demands.len()];
    loop {
        // Each reached unit notes the demand that reached it, and each demand the unit it may leave.
        let mut reached_by = vec![0; width];
        let mut queue: Vec<(usize, Option<usize>)> = (0..demands.len())
            .filter(|&d| left[d] > tiny)
            .map(|d| (d, None))
            .collect();
        let (mut reached, mut next, mut free) = (0, 0, None);
        while next < queue.len() && free.is_none() {
            for unit in members(demands[queue[next].0].units & !reached) {
                reached |= 1 << unit;
                reached_by[unit] = next;
                if room[unit] > tiny {
                    free = Some(unit);
                    break;
                }
                for (demand, flow) in flow.iter().enumerate() {
                    if flow[unit] > tiny && queue.iter().all(|&(queued, _)| queued != demand) {
                        queue.push((demand, Some(unit)));
                    }
                }
            }
            next += 1;
        }
        let Some(free) = free else {
            return reached;
        };
        let path = std::iter::successors(Some(free), |&unit| queue[reached_by[unit]].1);
        let steps: Vec<_> = path.map(|unit| (unit, queue[reached_by[unit]])).collect();
        let limits = steps
            .iter()
            .map(|&(_, (demand, from))| from.map_or(left[demand], |from| flow[demand][from]));
        let amount = limits.fold(room[free], f64::min);
        room[free] -= amount;
        for (unit, (demand, from)) in steps {
            flow[demand][unit] += amount;
            match from {
                Some(from) => flow[demand][from] -= amount,
                None => left[demand] -= amount,
            }
        }
    }
}

/// [`ideal`] by exhaustion, to check it: takes away the densest set of units until none is left.
/// Its time doubles with each demand.
pub fn ideal_by_exhaustion(demands: &[Demand]) -> Vec<f64> {
    let mut load = idle(demands);
    let mut demands = merge(demands.iter().copied());
    while !demands.is_empty() {
        let (mut level, mut densest) = (0.0, 0);
        for subset in 1..1u128 << demands.len().min(127) {
            let chosen: Vec<Demand> = members(subset).map(|index| demands[index]).collect();
            let cycles: f64 = chosen.iter().map(|demand| demand.cycles).sum();
            let density = cycles / f64::from(union(&chosen).count_ones());
            if density >= level {
                (level, densest) = (density, union(&chosen));
            }
        }
        members(densest).for_each(|unit| load[unit] = level);
        demands = merge(demands.iter().map(|demand| Demand {
            units: demand.units & !densest,
            ..*demand
        }));
    }
    load
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demands(list: &[(Units, f64)]) -> Vec<Demand> {
        list.iter()
            .map(|&(units, cycles)| Demand { units, cycles })
            .collect()
    }

    #[test]
    fn flexible_cycles_fill_the_idle_units_first() {
        let demands = demands(&[(0b001, 2.0), (0b111, 2.0)]);
        assert_eq!(ideal(&demands), [2.0, 1.0, 1.0]);
        assert_eq!(even(&demands[1..]), [2.0 / 3.0; 3]);
    }

    #[test]
    fn overlapping_groups_push_each_other_aside() {
        assert_eq!(ideal(&demands(&[(0b011, 3.0), (0b110, 3.0)])), [2.0; 3]);
        assert_eq!(ideal(&[]), [0.0; 0]);
    }

    #[test]
    fn ideal_pressure_equals_exhaustion_and_loses_no_cycle() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let count = random.usize(1..7);
            let demand = |_| Demand {
                units: random.u128(1..256) & random.u128(1..256),
                cycles: random.u8(1..9).into(),
            };
            let demands = merge((0..count).map(demand));
            let load = ideal(&demands);
            for (ours, exact) in load.iter().zip(ideal_by_exhaustion(&demands)) {
                assert!((ours - exact).abs() < 1e-6, "{demands:?}: {load:?}");
            }
            let lost = demands.iter().map(|d| d.cycles).sum::<f64>() - load.iter().sum::<f64>();
            assert!(lost.abs() < 1e-6, "{demands:?}: {load:?}");
        }
    }
}
