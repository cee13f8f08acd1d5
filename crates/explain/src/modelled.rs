//! Costs from LLVM's scheduling model of a CPU.

use std::rc::Rc;

use exegete_cost::pressure::{self, Units};
use exegete_cost::{Instance, Scheduler};
use exegete_isa::{Inst, Isa};
use exegete_model::sched::IdiomKind;

use crate::Line;
use crate::cost::{Cost, Costs};
use crate::memory::Access;
use crate::wiring::{Place, Use, Wire, Wiring};

pub struct Modelled<'a> {
    pub isa: &'static Isa,
    pub scheduler: &'a Scheduler<'a>,
}

impl Costs for Modelled<'_> {
    fn isa(&self) -> &'static Isa {
        self.isa
    }

    fn width(&self) -> f64 {
        self.scheduler.machine.issue_width.into()
    }

    fn cost(&mut self, inst: &Inst) -> Rc<Cost> {
        let wiring = Wiring::of(self.isa, self.isa.opcode(inst.opcode()));
        let instance = Instance::of(self.isa, inst);
        let resolved = match self.scheduler.resolve(&instance) {
            Ok(resolved) => resolved,
            Err(why) => return Rc::new(Cost::unknown(wiring, why.to_string())),
        };
        let cost = resolved.cost();
        let mut idioms = self.scheduler.idioms(&instance);
        let idiom = idioms.find(|idiom| idiom.kind() != IdiomKind::Move);
        let links = wiring.links(|input, output| {
            let is_freed = input.zip(idiom).is_some_and(|(input, idiom)| {
                let mut freed = idiom.inputs().iter().peekable();
                match freed.peek() {
                    None => input.usage == Use::Data && matches!(input.place, Place::Operand(_)),
                    Some(_) => freed.any(|ordinal| ordinal as usize == input.ordinal),
                }
            });
            let own = output.and_then(|output| cost.latencies.get(output.ordinal).copied());
            // An accumulator may be forwarded early, from an instruction of the same kind.
            let register = |wire: Option<&Wire>| match wire?.place {
                Place::Operand(index) => inst.reg(index),
                _ => None,
            };
            let own_write = (resolved.definitions().next())
                .filter(|_| register(input) == register(output))
                .map(|definition| definition.name());
            let advance = input.map_or(0, |input| resolved.advance(input.ordinal, own_write));
            let cycles = match (input, output) {
                // A base that is written back waits for nothing else.
                (_, Some(output)) if output.name == "wback" => {
                    input.filter(|input| input.usage == Use::Address)?;
                    own.unwrap_or(1)
                }
                (Some(input), _) if input.usage == Use::Merge => 1,
                // The load that meets a store has the latency of the two.
                (Some(_), None) if !wiring.loads => 0,
                _ => own.unwrap_or(cost.latency()).saturating_sub(advance).max(0),
            };
            (!is_freed).then_some(cycles.into())
        });
        Rc::new(Cost {
            uops: cost.uops.into(),
            demands: self.scheduler.machine.demands(&cost.holds),
            remark: idiom.map_or("", |_| "needs no source"),
            links,
            wiring,
            ..Cost::default()
        })
    }

    fn fuses(&self, _: &Line, _: &Line) -> bool {
        false
    }

    fn fetch(&self, _: f64) -> f64 {
        0.0
    }

    fn scheduling_loss(&self) -> f64 {
        0.0
    }

    fn taken_branch(&self) -> f64 {
        0.0
    }

    fn forwarding(&self, _: &Access, _: &Access) -> f64 {
        0.0
    }

    fn stack_sync(&self) -> f64 {
        0.0
    }

    fn units(&self, units: Units) -> String {
        let machine = &self.scheduler.machine;
        let resources = machine.resources();
        if let Some(whole) = (0..resources.len()).find(|&index| machine.units(index) == units) {
            return resources[whole].name.clone();
        }
        let pools = pressure::members(units).filter_map(|unit| machine.pool_of(unit));
        let mut names: Vec<&str> = pools.map(|pool| resources[pool].name.as_str()).collect();
        names.dedup();
        names.join("+")
    }
}
