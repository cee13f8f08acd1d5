//! What a loop costs on an ideal core, worked out from its bytes alone.

use std::collections::HashMap;

use exegete_isa::{Flags, Flow, Inst, Isa, Opcode, Reg};

/// The truth that measuring must recover.
#[derive(Clone, Debug)]
pub struct Cost {
    pub latency: f64,
    pub slots: f64,
    /// Each µop's ports, as bits, and its cycles there.
    pub ports: Vec<(u32, f64)>,
}

pub struct Core {
    pub isa: &'static Isa,
    pub width: f64,
    /// What a load adds to the latency from its address.
    pub load_latency: f64,
    pub cost: fn(Opcode) -> Cost,
}

impl Core {
    /// The cycles of one iteration of the last loop in `code`.
    pub fn cycles(&self, code: &[u8]) -> f64 {
        let body = self.loop_body(code);
        let costs: Vec<Cost> = body.iter().map(|inst| self.cost_of(inst)).collect();
        let dispatch = costs.iter().map(|cost| cost.slots).sum::<f64>() / self.width;
        dispatch
            .max(busiest_ports(&costs))
            .max(self.recurrence(&body, &costs))
    }

    fn loop_body(&self, code: &[u8]) -> Vec<Inst> {
        let mut instructions = Vec::new();
        let mut address = 0;
        while let Ok(inst) = self.isa.decode(&code[address..]) {
            instructions.push((address as u64, inst));
            address += inst.size();
        }
        let top = |&(address, inst): &(u64, Inst)| {
            let effects = self.isa.effects(&inst);
            let target = effects
                .target(address)
                .filter(|&target| target < address && effects.flow() != Flow::Call);
            target.map(|top| top..=address)
        };
        let span = instructions
            .iter()
            .rev()
            .find_map(top)
            .expect("a program has a loop");
        instructions
            .into_iter()
            .filter(|(address, _)| span.contains(address))
            .map(|(_, inst)| inst)
            .collect()
    }

    fn cost_of(&self, inst: &Inst) -> Cost {
        if self.is_zero_idiom(inst) {
            return Cost {
                latency: 0.0,
                slots: 1.0,
                ports: Vec::new(),
            };
        }
        (self.cost)(self.isa.opcode(inst.opcode()))
    }

    fn is_zero_idiom(&self, inst: &Inst) -> bool {
        let mnemonic = self.isa.opcode(inst.opcode()).mnemonic();
        (mnemonic.contains("xor") || mnemonic == "sub")
            && inst.operands().len() == 3
            && inst.operand(1) == inst.operand(2)
    }

    /// How much later each iteration ends than the last, with units to spare.
    fn recurrence(&self, body: &[Inst], costs: &[Cost]) -> f64 {
        let whole = |reg: Reg| self.isa.register(reg).widest();
        let mut ready: HashMap<Reg, f64> = HashMap::new();
        let mut ends = Vec::new();
        for _ in 0..4 {
            for (inst, cost) in body.iter().zip(costs) {
                let effects = self.isa.effects(inst);
                let loads = self.isa.opcode(inst.opcode()).is(Flags::MAY_LOAD);
                let base = effects
                    .memory()
                    .next()
                    .filter(|_| loads)
                    .and_then(|access| inst.reg(access.operand.flat_index()));
                let wait = |reg| {
                    ready.get(&whole(reg)).unwrap_or(&0.0)
                        + if Some(reg) == base {
                            self.load_latency
                        } else {
                            0.0
                        }
                };
                let start = if self.is_zero_idiom(inst) {
                    0.0
                } else {
                    effects.reads().map(wait).fold(0.0, f64::max)
                };
                ready.extend(
                    effects
                        .writes()
                        .map(|reg| (whole(reg), start + cost.latency)),
                );
            }
            ends.push(ready.values().copied().fold(0.0, f64::max));
        }
        (ends[3] - ends[1]) / 2.0
    }
}

/// The most cycles that any set of ports must work, over all unions of the µops' sets.
fn busiest_ports(costs: &[Cost]) -> f64 {
    let mut demand: HashMap<u32, f64> = HashMap::new();
    for &(ports, cycles) in costs.iter().flat_map(|cost| &cost.ports) {
        *demand.entry(ports).or_default() += cycles;
    }
    let sets: Vec<u32> = demand.keys().copied().collect();
    let load = |choice: u32| {
        let union = (0..)
            .zip(&sets)
            .filter(|(bit, _)| choice >> bit & 1 == 1)
            .fold(0, |union, (_, set)| union | set);
        demand
            .iter()
            .filter(|(ports, _)| *ports & !union == 0)
            .map(|(_, cycles)| cycles)
            .sum::<f64>()
            / f64::from(union.count_ones())
    };
    (1..1 << sets.len()).map(load).fold(0.0, f64::max)
}
