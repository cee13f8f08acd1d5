//! What the model asks of a source of costs.

use std::rc::Rc;

use exegete_cost::pressure::{Demand, Units};
use exegete_isa::{Inst, Isa};

use crate::memory::Access;
use crate::wiring::Wiring;
use crate::{Commit, Line};

/// What one instruction costs.
#[derive(Clone, Debug, Default)]
pub struct Cost {
    /// Dispatch slots.
    pub uops: f64,
    pub demands: Vec<Demand>,
    /// How the renamer spares it work, and the like.
    pub remark: &'static str,
    /// Why some or all of its cost is unknown.
    pub gap: Option<String>,
    pub(crate) wiring: Wiring,
    pub(crate) links: Vec<Link>,
}

/// The latency from one input to one output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// An index into the wiring's inputs; `None` for the value that is loaded.
    pub from: Option<usize>,
    /// An index into its outputs; `None` for the value that is stored.
    pub to: Option<usize>,
    pub cycles: f64,
}

impl Cost {
    /// It keeps its slot and its place in chains, at one cycle, so that the rest still adds up.
    pub(crate) fn unknown(wiring: Wiring, why: String) -> Self {
        Self {
            uops: 1.0,
            gap: Some(why),
            links: wiring.links(|_, _| Some(1.0)),
            wiring,
            ..Self::default()
        }
    }

    /// The longest path from a register to a register.
    pub fn latency(&self) -> Option<f64> {
        let between = |link: &&Link| link.from.is_some() && link.to.is_some();
        let links = self.links.iter().filter(between);
        links.map(|link| link.cycles).reduce(f64::max)
    }
}

/// The costs of one CPU: measured, or from a model.
pub trait Costs {
    fn isa(&self) -> &'static Isa;

    /// µops dispatched in a cycle.
    fn width(&self) -> f64;

    /// Code of so many instructions comes next. Earlier costs' units may lose their meaning.
    fn begin(&mut self, _instructions: usize) {}

    fn cost(&mut self, inst: &Inst) -> Rc<Cost>;

    /// Whether two instructions in a row are one µop.
    fn fuses(&self, first: &Line, second: &Line) -> bool;

    /// The cycles that it takes to fetch 64 bytes of code that hold so many instructions.
    fn fetch(&self, instructions: f64) -> f64;

    /// The cycles of a port that the scheduler loses on a group of dependent one-cycle µops.
    fn scheduling_loss(&self) -> f64;

    /// The cycles that a taken branch takes of the front end.
    fn taken_branch(&self) -> f64;

    /// The cycles from a store to a load of the same bytes, beyond those of the two's links.
    fn forwarding(&self, store: &Access, load: &Access) -> f64;

    /// The cycles that a `push` or `pop` adds to the next write of the stack pointer.
    fn stack_sync(&self) -> f64;

    /// How stores enter the cache, if that is known.
    fn commit(&self) -> Option<Commit> {
        None
    }

    /// The name of a set of units.
    fn units(&self, units: Units) -> String;
}
