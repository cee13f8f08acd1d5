//! Predicts the cycles of one pass through a block or a loop, and names the bottleneck.
//!
//! ```text
//! results ─► Measured ─┐
//!                      ├─ Costs ─► Explainer ─► Explanation
//! LLVM's model ─► Modelled ─┘
//! ```
//!
//! The prediction is the largest of four [`Bound`]s. It takes every load to hit the first-level
//! cache, and every branch to be predicted.

mod bounds;
mod chain;
mod commit;
mod cost;
mod graph;
mod measured;
mod memory;
mod modelled;
mod paths;
mod probes;
mod spot;
mod traits;
mod wiring;

use std::rc::Rc;

use exegete_cost::pressure::{Demand, Units};
use exegete_isa::{Flow, Inst};

pub use crate::bounds::{Bound, Bounds};
pub use crate::commit::Commit;
pub use crate::cost::{Cost, Costs};
pub use crate::measured::{Measured, measured_as};
pub use crate::memory::{Access, Mode};
pub use crate::modelled::Modelled;
pub use crate::probes::{Probe, Shape, measure_probes};
pub use crate::spot::measure_for;
use crate::wiring::Homes;

/// One instruction of a pass, and its part in the time.
#[derive(Clone, Debug)]
pub struct Line {
    pub address: u64,
    pub inst: Inst,
    pub cost: Rc<Cost>,
    /// What it adds to the slowest chain of dependencies, if it is in it.
    pub in_chain: Option<f64>,
    /// In that chain, it loads what was stored before.
    pub waits_for_store: bool,
    /// It is one µop with the instruction after it.
    pub is_fused: bool,
    pub is_taken: bool,
    /// What its store costs by going to another block of the cache than the store before.
    pub commit: Option<Demand>,
}

#[derive(Clone, Debug)]
pub struct Explanation {
    /// For one pass, if the code is repeated back to back.
    pub cycles: f64,
    pub bottleneck: Bound,
    pub bounds: Bounds,
    /// The units that give [`Bound::Ports`].
    pub busiest: Units,
    /// The cycles of theirs that go unused when one simple µop needs another.
    pub scheduling_loss: f64,
    /// The size of the code.
    pub bytes: usize,
    pub uops: f64,
    pub lines: Vec<Line>,
}

pub struct Explainer<C> {
    pub costs: C,
    homes: Homes,
}

impl<C: Costs> Explainer<C> {
    pub fn new(costs: C) -> Self {
        Self {
            homes: Homes::new(costs.isa()),
            costs,
        }
    }

    /// `code` has the instructions of one pass in the order in which they run, with their addresses.
    pub fn explain(&mut self, code: &[(u64, Inst)]) -> Explanation {
        self.costs.begin(code.len());
        let mut lines = self.lines(code);
        let traffic = memory::traffic(self.costs.isa(), &self.homes, &lines);
        if let Some(commit) = self.costs.commit() {
            commit.charge(&mut lines, &traffic.stores);
        }
        let graph = graph::of(&lines, &traffic.meetings, &self.homes, &self.costs);
        let (dependency, cycle) = chain::slowest(graph.values, &graph.edges);
        for edge in cycle {
            let line = &mut lines[edge.inst as usize];
            *line.in_chain.get_or_insert(0.0) += edge.cycles;
            line.waits_for_store |= edge.is_through_memory;
        }
        bounds::explanation(lines, dependency, graph.back_to_back, &self.costs)
    }

    fn lines(&mut self, code: &[(u64, Inst)]) -> Vec<Line> {
        let isa = self.costs.isa();
        let mut lines: Vec<Line> = Vec::with_capacity(code.len());
        for (&(address, inst), next) in code.iter().zip(code.iter().cycle().skip(1)) {
            let effects = isa.effects(&inst);
            let is_taken = match effects.flow() {
                Flow::Next => false,
                Flow::ConditionalJump => effects.target(address) == Some(next.0),
                _ => true,
            };
            let line = Line {
                address,
                inst,
                cost: self.costs.cost(&inst),
                in_chain: None,
                waits_for_store: false,
                is_fused: false,
                is_taken,
                commit: None,
            };
            if let Some(last) = lines.last_mut() {
                last.is_fused = self.costs.fuses(last, &line);
            }
            lines.push(line);
        }
        lines
    }
}
