//! The least times that the parts of a core allow, and the time that they make together.

use exegete_cost::pressure::{self, Demand, Units};

use crate::memory::LINE;
use crate::{Costs, Explanation, Line};

/// The scheduler keeps a group of up to this many ports busy, whatever waits for what.
const NARROW: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The slowest cycle of results that each pass needs from the one before.
    Dependency,
    /// The work of the busiest execution units.
    Ports,
    /// All µops, over the dispatch width.
    Dispatch,
    /// Fetching lines of code that hold so many instructions, or following the taken branches.
    FrontEnd,
}

impl Bound {
    pub const ALL: [Self; 4] = [
        Self::Dependency,
        Self::Ports,
        Self::Dispatch,
        Self::FrontEnd,
    ];

    pub fn name(self) -> &'static str {
        ["dependency", "ports", "dispatch", "front end"][self as usize]
    }
}

/// The cycles of each [`Bound`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds([f64; 4]);

impl std::ops::Index<Bound> for Bounds {
    type Output = f64;

    fn index(&self, bound: Bound) -> &f64 {
        &self.0[bound as usize]
    }
}

pub(crate) fn explanation(
    lines: Vec<Line>,
    dependency: f64,
    back_to_back: Option<Units>,
    costs: &impl Costs,
) -> Explanation {
    let (mut uops, mut taken, mut demands) = (0.0, 0.0, Vec::<Demand>::with_capacity(8));
    for line in &lines {
        uops += line.uops();
        taken += f64::from(u8::from(line.is_taken));
        for demand in line.demands() {
            match demands.iter_mut().find(|sum| sum.units == demand.units) {
                Some(sum) => sum.cycles += demand.cycles,
                None => demands.push(*demand),
            }
        }
    }
    let lossy = demands
        .iter_mut()
        .find(|demand| Some(demand.units) == back_to_back);
    let lossy = lossy
        .filter(|demand| demand.units.count_ones() > NARROW)
        .map(|demand| {
            demand.cycles += costs.scheduling_loss();
            demand.units
        });
    let (ports, busiest) = busiest(&demands);
    let scheduling_loss = if lossy == Some(busiest) {
        costs.scheduling_loss()
    } else {
        0.0
    };
    let bytes: usize = lines.iter().map(|line| line.inst.size()).sum();
    let code_lines = bytes.max(1) as f64 / LINE as f64;
    let density = lines.iter().filter(|line| !line.is_fused).count() as f64 / code_lines;
    let front_end = (code_lines * costs.fetch(density)).max(taken * costs.taken_branch());
    let bounds = Bounds([dependency, ports, uops / costs.width(), front_end]);
    let slower = |slowest: Bound, next| {
        if bounds[next] > bounds[slowest] + 1e-6 {
            next
        } else {
            slowest
        }
    };
    let bottleneck = Bound::ALL.into_iter().fold(Bound::Dependency, slower);
    Explanation {
        cycles: bounds[bottleneck],
        bottleneck,
        bounds,
        busiest,
        scheduling_loss,
        bytes,
        uops,
        lines,
    }
}

impl Line {
    /// Its dispatch slots. The second has the one that a fused pair shares.
    pub fn uops(&self) -> f64 {
        (self.cost.uops - f64::from(u8::from(self.is_fused))).max(0.0)
    }

    /// What it asks of the units. The second of a fused pair does the arithmetic of both.
    pub fn demands(&self) -> impl Iterator<Item = &Demand> {
        let demands = self.cost.demands.iter().filter(|demand| demand.units != 0);
        let fused = self
            .is_fused
            .then(|| {
                demands
                    .clone()
                    .map(|demand| demand.units)
                    .max_by_key(|units| units.count_ones())
            })
            .flatten();
        demands
            .filter(move |demand| Some(demand.units) != fused)
            .chain(&self.commit)
    }
}

/// The cycles of the busiest units, and those units.
fn busiest(demands: &[Demand]) -> (f64, Units) {
    let mut most = (0.0, 0);
    for outer in demands {
        let mut cycles = 0.0;
        for inner in demands
            .iter()
            .filter(|inner| inner.units & outer.units != 0)
        {
            if inner.units & !outer.units == 0 {
                cycles += inner.cycles;
            } else if outer.units & !inner.units != 0 {
                // Only if sets cross can the busiest units be other than one of the sets.
                let loads = pressure::ideal(demands);
                let peak = loads.iter().copied().fold(0.0, f64::max);
                let at_peak = (0..).zip(loads).filter(|(_, load)| *load > peak - 1e-6);
                return (peak, at_peak.fold(0, |units, (unit, _)| units | 1 << unit));
            }
        }
        let each = cycles / f64::from(outer.units.count_ones());
        if each > most.0 {
            most = (each, outer.units);
        }
    }
    most
}
