//! Costs from measurements.

use std::rc::Rc;

use exegete_cost::pressure::{Demand, Units};
use exegete_isa::x86::Address;
use exegete_isa::{Flags, Inst, Isa, Opcode, OpcodeId, OperandInfo, OperandKind, Prefixes};
use exegete_results::{Ports, Results, Row};
use rustc_hash::FxHashMap;

use crate::cost::{Cost, Costs};
use crate::memory::Access;
use crate::paths::{latency, least};
use crate::probes::{Probe, Shape, has_one_source_twice, may_be_idiom};
use crate::traits::{COMMIT_UNIT, Traits, probed};
use crate::wiring::{Use, Wiring};
use crate::{Commit, Line};

/// A copy that is faster than this was made by the renamer.
const ELIMINATED: f64 = 0.6;
const COPIED: &str = "eliminated";
/// A throughput that is slower than its ports allow by this factor is that of some other unit.
const UNEXPLAINED: f64 = 1.3;
/// So is one that is slower by this many cycles, since the cycles on a port are whole.
const ROUNDING: f64 = 0.4;
/// Units from here on are no ports. Each stands for what limits one mnemonic, such as a divider.
const FIRST_OWN_UNIT: u32 = 64;
const OWN_UNITS: usize = (COMMIT_UNIT.ilog2() - FIRST_OWN_UNIT) as usize;

pub struct Measured<'a> {
    isa: &'static Isa,
    results: &'a Results,
    rows: FxHashMap<&'a str, &'a Row>,
    traits: Traits,
    width: f64,
    known: FxHashMap<(OpcodeId, Variant), Rc<Cost>>,
    own_units: Vec<&'static str>,
}

/// What matters of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Variant {
    Plain,
    Indexed,
    SameRegister,
    Lea(Shape),
    Locked,
    /// A string instruction with `rep`.
    Repeated,
}

/// The opcode whose row holds the figures of `inst`.
pub fn measured_as(isa: &'static Isa, inst: &Inst) -> Opcode<'static> {
    let opcode = isa.opcode(inst.opcode());
    let is_locked = inst.prefixes().contains(Prefixes::LOCK);
    let name = opcode.name();
    let twins = || {
        [
            format!("LOCK_{name}"),
            format!("L{}", name.trim_end_matches("rm")),
        ]
    };
    let twin = is_locked
        .then(twins)
        .into_iter()
        .flatten()
        .find_map(|name| isa.opcode_named(&name));
    twin.unwrap_or(opcode)
}

impl<'a> Measured<'a> {
    pub fn new(isa: &'static Isa, results: &'a Results) -> Self {
        let has_figures = |row: &&Row| row.rthroughput.is_some() || !row.paths.is_empty();
        let (with, without): (Vec<&Row>, Vec<&Row>) = results.rows.iter().partition(has_figures);
        let fastest = with
            .iter()
            .filter_map(|row| Some(row.rthroughput.as_ref()?.value));
        let width = results
            .core
            .as_ref()
            .map(|core| core.dispatch_width)
            .filter(|width| *width >= 1.0);
        let width = width.unwrap_or(fastest.fold(1.0, f64::min).max(0.05).recip().ceil());
        Self {
            isa,
            results,
            width,
            rows: (without.into_iter().chain(with))
                .map(|row| (row.opcode.as_str(), row))
                .collect(),
            traits: Traits::new(results, isa, width),
            known: FxHashMap::default(),
            own_units: Vec::new(),
        }
    }

    fn build(&mut self, inst: &Inst, variant: Variant) -> Cost {
        let opcode = self.isa.opcode(inst.opcode());
        let wiring = Wiring::of(self.isa, opcode);
        let row = match self.rows.get(measured_as(self.isa, inst).name()) {
            Some(row) if row.rthroughput.is_some() || !row.paths.is_empty() => *row,
            Some(row) if !row.note.is_empty() => {
                return Cost::unknown(wiring, format!("it was not measured: {}", row.note));
            }
            _ => return Cost::unknown(wiring, "it was not measured".to_owned()),
        };
        let indexing = if variant == Variant::Indexed {
            self.traits.indexing
        } else {
            0.0
        };
        let links = wiring.links(|from, to| {
            let is_address = from.is_some_and(|wire| wire.usage == Use::Address);
            Some(latency(&self.traits, row, from, to) + if is_address { indexing } else { 0.0 })
        });
        let ports = row.ports.iter().flatten();
        let mut cost = Cost {
            uops: row.uops.as_ref().map_or(1.0, |uops| uops.value),
            demands: ports
                .map(|used| Demand {
                    units: used.ports.0.into(),
                    cycles: used.cycles,
                })
                .collect(),
            links,
            wiring,
            ..Cost::default()
        };
        if row
            .latency()
            .is_some_and(|latency| latency.value < ELIMINATED)
            && cost.demands.is_empty()
        {
            cost.remark = COPIED;
            cost.links.iter_mut().for_each(|link| link.cycles = 0.0);
        }
        let mut rthroughput = row.rthroughput.as_ref().map(least);
        match variant {
            Variant::SameRegister => self.apply_idiom(&mut cost, opcode),
            Variant::Lea(shape) => rthroughput = self.apply_shape(&mut cost, shape).or(rthroughput),
            _ => {}
        }
        match rthroughput {
            // What a branch takes beyond its own port is the front end's, if it is taken.
            Some(cycles) if opcode.is(Flags::BRANCH) && !opcode.is(Flags::INDIRECT_BRANCH) => {
                cost.demands
                    .retain(|demand| demand.cycles <= 1.0 && cycles * 1.1 >= time(demand));
            }
            Some(cycles) if cost.remark.is_empty() => {
                self.apply_throughput(&mut cost, opcode, cycles)
            }
            Some(_) => {}
            None => cost.gap = Some("its throughput was not measured".to_owned()),
        }
        if variant == Variant::Repeated {
            cost.gap = Some("it repeats as often as the data says, and is counted once".to_owned());
        } else if variant == Variant::Locked && row.opcode == opcode.name() {
            cost.gap = Some("it was measured without its lock prefix".to_owned());
        }
        cost
    }

    fn apply_idiom(&self, cost: &mut Cost, opcode: Opcode) {
        let chain = probed(self.results, self.isa, Probe::SameRegister(opcode.id()));
        let Some(chain) = chain.filter(|chain| *chain < ELIMINATED) else {
            return;
        };
        let inputs = &cost.wiring.inputs;
        cost.links
            .retain(|link| link.from.is_some_and(|from| inputs[from].name == "EFLAGS"));
        let needs_no_port = match opcode.mnemonic() {
            "xor" | "sub" => self.traits.zeroes_without_port,
            "sbb" => false,
            _ => cost
                .demands
                .iter()
                .any(|demand| chain * 1.15 < time(demand)),
        };
        cost.demands.retain(|_| !needs_no_port);
        cost.remark = if needs_no_port {
            "zero idiom"
        } else {
            "needs no source"
        };
    }

    /// The row of a `lea` is that of its slowest shape. Returns the throughput of this one.
    fn apply_shape(&self, cost: &mut Cost, shape: Shape) -> Option<f64> {
        let [rthroughput, latency] = [false, true]
            .map(|is_chain| probed(self.results, self.isa, Probe::Lea { shape, is_chain }));
        let (rthroughput, latency) = (rthroughput?, latency?.round().max(1.0));
        for link in &mut cost.links {
            let is_index = link
                .from
                .is_some_and(|from| cost.wiring.inputs[from].name == "index");
            link.cycles = if is_index {
                link.cycles.min(latency)
            } else {
                latency
            };
        }
        cost.uops = cost.uops.min(latency);
        let widest = cost
            .demands
            .iter()
            .map(|demand| demand.units)
            .max_by_key(|units| units.count_ones());
        let groups = self.results.core.iter().flat_map(|core| &core.port_groups);
        let mut groups = groups.map(|group| Units::from(group.ports.0));
        if let Some(widest) = widest {
            let size = |units: Units| f64::from(units.count_ones());
            let fits = |&units: &Units| {
                units & !widest == 0 && (size(units) * rthroughput - 1.0).abs() < 0.1
            };
            let units = groups.find(fits).unwrap_or(widest);
            cost.demands = vec![Demand {
                units,
                cycles: (size(units) * rthroughput).round().max(1.0),
            }];
        }
        Some(rthroughput)
    }

    fn apply_throughput(&mut self, cost: &mut Cost, opcode: Opcode<'static>, cycles: f64) {
        let explained = cost
            .demands
            .iter()
            .map(time)
            .fold(cost.uops / self.width, f64::max);
        let has_ports = self
            .results
            .core
            .as_ref()
            .is_some_and(|core| !core.port_groups.is_empty());
        let margin = ((UNEXPLAINED - 1.0) * explained).min(ROUNDING);
        if cycles < explained + margin || has_ports && cycles < 0.45 {
            return;
        }
        let known = self
            .own_units
            .iter()
            .position(|name| *name == opcode.mnemonic());
        let index = known.unwrap_or(self.own_units.len());
        if index == OWN_UNITS {
            cost.gap = Some(format!(
                "its throughput is left out, as those of {OWN_UNITS} other mnemonics limit the code"
            ));
            return;
        }
        self.own_units
            .extend(known.is_none().then_some(opcode.mnemonic()));
        let units = 1 << FIRST_OWN_UNIT << index;
        cost.demands.push(Demand { units, cycles });
    }

    fn variant(&self, inst: &Inst) -> Variant {
        let opcode = self.isa.opcode(inst.opcode());
        if inst.prefixes().contains(Prefixes::LOCK) {
            return Variant::Locked;
        }
        let is_string = |operand: OperandInfo| {
            matches!(
                operand.kind(),
                OperandKind::SourceIndex { .. } | OperandKind::DestinationIndex { .. }
            )
        };
        if inst.prefixes().intersects(Prefixes::REP | Prefixes::REPNE)
            && opcode.operands().any(is_string)
        {
            return Variant::Repeated;
        }
        if opcode.is(Flags::MAY_LOAD) {
            let memory = opcode
                .operands()
                .find(|operand| matches!(operand.kind(), OperandKind::Memory { .. }));
            let address = memory.and_then(|operand| Address::of(inst, operand.flat_index()));
            let is_indexed =
                address.is_some_and(|address| address.index.get().is_some() && address.scale > 1);
            return if is_indexed {
                Variant::Indexed
            } else {
                Variant::Plain
            };
        }
        match Shape::of(self.isa, inst) {
            Some(shape) => Variant::Lea(shape),
            None if has_one_source_twice(inst) && may_be_idiom(opcode) => Variant::SameRegister,
            None => Variant::Plain,
        }
    }
}

/// The cycles that a demand takes alone.
fn time(demand: &Demand) -> f64 {
    demand.cycles / f64::from(demand.units.count_ones().max(1))
}

impl Costs for Measured<'_> {
    fn isa(&self) -> &'static Isa {
        self.isa
    }

    fn width(&self) -> f64 {
        self.width
    }

    fn begin(&mut self, instructions: usize) {
        if !self.own_units.is_empty() && self.own_units.len() + instructions > OWN_UNITS {
            let is_port = |demand: &Demand| demand.units >> FIRST_OWN_UNIT == 0;
            let stays = |cost: &Cost| cost.gap.is_none() && cost.demands.iter().all(is_port);
            self.known.retain(|_, cost| stays(cost));
            self.own_units.clear();
        }
    }

    fn cost(&mut self, inst: &Inst) -> Rc<Cost> {
        let key = (inst.opcode(), self.variant(inst));
        if let Some(cost) = self.known.get(&key) {
            return cost.clone();
        }
        let cost = Rc::new(self.build(inst, key.1));
        self.known.insert(key, cost.clone());
        cost
    }

    fn fuses(&self, first: &Line, second: &Line) -> bool {
        let next = self.isa.opcode(second.inst.opcode());
        if first.cost.remark == COPIED {
            let (copy, inst) = (first.inst.reg(0), &second.inst);
            let updates_copy = inst.reg(0) == copy && inst.reg(1) == copy && inst.reg(2) != copy;
            let is_simple = || {
                let simple = [
                    "add", "sub", "and", "or", "xor", "inc", "dec", "not", "neg", "shl", "shr",
                    "sar",
                ];
                simple.contains(&next.mnemonic()) && !next.is(Flags::MAY_LOAD)
            };
            return self.traits.fuses_copy && updates_copy && is_simple();
        }
        if !next.is(Flags::BRANCH) || next.is(Flags::BARRIER) {
            return false;
        }
        let first = &first.inst;
        let opcode = self.isa.opcode(first.opcode());
        let has_immediate = first.imm(first.operands().len().wrapping_sub(1)).is_some();
        // No core fuses what has both a displacement and an immediate, or a store.
        let fits = !(opcode.is(Flags::MAY_STORE) || opcode.is(Flags::MAY_LOAD) && has_immediate);
        match opcode.mnemonic() {
            "cmp" | "test" => fits && self.traits.fuses_compare,
            "add" | "sub" | "and" | "inc" | "dec" => fits && self.traits.fuses_add,
            _ => false,
        }
    }

    fn fetch(&self, instructions: f64) -> f64 {
        self.traits.fetch(instructions)
    }

    fn scheduling_loss(&self) -> f64 {
        self.traits.scheduling_loss
    }

    fn taken_branch(&self) -> f64 {
        self.traits.taken_branch
    }

    fn stack_sync(&self) -> f64 {
        self.traits.stack_sync
    }

    fn forwarding(&self, store: &Access, load: &Access) -> f64 {
        self.traits.forwarding(store, load)
    }

    fn commit(&self) -> Option<Commit> {
        self.traits.commit
    }

    fn units(&self, units: Units) -> String {
        let ports = Some(Ports(units as u64)).filter(|ports| ports.0 != 0);
        let own = (self.own_units.iter().zip(FIRST_OWN_UNIT..Units::BITS))
            .filter(|(_, unit)| units >> unit & 1 == 1)
            .map(|(mnemonic, _)| format!("unit({mnemonic})"));
        let commit = (units & COMMIT_UNIT != 0).then(|| "unit(cache writes)".to_owned());
        Vec::from_iter(ports.iter().map(Ports::to_string).chain(own).chain(commit)).join("+")
    }
}
