//! What a loop costs on an ideal core, worked out from its bytes alone.

use exegete_isa::{Arch, Flow, Inst, Isa, Opcode, Reg};
use rustc_hash::FxHashMap as HashMap;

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
    pub cost: fn(Opcode, &Inst) -> Cost,
}

impl Core {
    /// The cycles of one iteration of the last loop in `code`: alone, and with half of the width.
    pub fn cycles(&self, code: &[u8]) -> [f64; 2] {
        let body = self.loop_body(code);
        let mut known = HashMap::default();
        let costs: Vec<Cost> = body
            .iter()
            .map(|inst| {
                known
                    .entry(inst)
                    .or_insert_with(|| self.cost_of(inst))
                    .clone()
            })
            .collect();
        let alone = self.units_bound(&costs).max(self.recurrence(&body, &costs));
        [alone, alone.max(2.0 * self.dispatch_bound(&costs))]
    }

    fn dispatch_bound(&self, costs: &[Cost]) -> f64 {
        costs.iter().map(|cost| cost.slots).sum::<f64>() / self.width
    }

    /// The cycles that dispatch and the ports need for one of each.
    pub fn units_bound(&self, costs: &[Cost]) -> f64 {
        self.dispatch_bound(costs).max(busiest_ports(costs))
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
        (self.cost)(self.isa.opcode(inst.opcode()), inst)
    }

    fn is_zero_idiom(&self, inst: &Inst) -> bool {
        let mnemonic = self.isa.opcode(inst.opcode()).mnemonic();
        (mnemonic.contains("xor") || mnemonic == "sub")
            && inst.operands().len() == 3
            && inst.operand(1) == inst.operand(2)
    }

    /// How much later each iteration ends than the last, with units to spare.
    fn recurrence(&self, body: &[Inst], costs: &[Cost]) -> f64 {
        let flow = |inst: &Inst| {
            let effects = self.isa.effects(inst);
            let base = effects
                .memory()
                .next()
                .filter(|_| effects.may_load())
                .and_then(|access| inst.reg(access.operand.flat_index()));
            let delayed = |reg| {
                atoms(self.isa, reg).map(move |atom| {
                    (
                        atom.index(),
                        if Some(reg) == base {
                            self.load_latency
                        } else {
                            0.0
                        },
                    )
                })
            };
            let reads: Vec<_> = effects
                .reads()
                .filter(|_| !self.is_zero_idiom(inst))
                .flat_map(delayed)
                .collect();
            let writes: Vec<_> = effects
                .writes()
                .flat_map(|reg| atoms(self.isa, reg))
                .collect();
            (reads, writes)
        };
        let mut flows = HashMap::default();
        body.iter()
            .for_each(|inst| _ = flows.entry(inst).or_insert_with(|| flow(inst)));
        let flows: Vec<_> = body.iter().map(|inst| &flows[inst]).collect();
        let mut ready = vec![0.0; self.isa.registers().len() + 1];
        let mut ends = Vec::new();
        for _ in 0..4 {
            for ((reads, writes), cost) in flows.iter().zip(costs) {
                let start = reads
                    .iter()
                    .map(|&(atom, delay)| ready[atom] + delay)
                    .fold(0.0, f64::max);
                writes
                    .iter()
                    .for_each(|atom| ready[atom.index()] = start + cost.latency);
            }
            ends.push(ready.iter().copied().fold(0.0, f64::max));
        }
        (ends[3] - ends[1]) / 2.0
    }
}

/// Two registers overlap if they share one of these. A register that is always zero has none.
pub fn atoms(isa: &Isa, reg: Reg) -> impl Iterator<Item = Reg> {
    let register = isa.register(reg);
    let is_zero = matches!(register.asm_name(), "xzr" | "wzr" | "zero");
    let leaves = register
        .sub_registers()
        .chain([reg])
        .filter(move |&part| !is_zero && isa.register(part).sub_registers().len() == 0);
    // x86 merges a write of part of a register into the whole. AArch64 clears the rest, which
    // has names of its own.
    let named = leaves.filter(move |&leaf| !isa.register(leaf).name().ends_with("_HI"));
    named.map(move |leaf| {
        if isa.arch() == Arch::X86_64 {
            isa.register(leaf).widest()
        } else {
            leaf
        }
    })
}

/// The most cycles that any set of ports must work, over all unions of the µops' sets.
fn busiest_ports(costs: &[Cost]) -> f64 {
    let mut demand: HashMap<u32, f64> = HashMap::default();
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
