//! Streams of copies that do not wait for each other.

use std::ops::RangeInclusive;

use exegete_isa::Inst;

use super::snippet::WIDE_BODY;
use super::{Architecture, Draft, Experiment, Form, Goal, Slot, Step, View};

/// With fewer registers than this in turn, their chains may limit a fast instruction.
const ENOUGH_TURNS: usize = 10;

/// The stream as it is and, if something still links its copies, with breakers between them.
/// A breaker has a cost of its own, so the faster of the two counts.
pub(super) fn experiments(arch: &dyn Architecture, form: &Form) -> Vec<Experiment> {
    let Some((plain, turns)) = experiment(arch, form, Breakers::Needed) else {
        return Vec::new();
    };
    let is_linked = |slot: &Slot| {
        slot.carries() && !slot.is_pinned && (slot.is_fixed() || turns < ENOUGH_TURNS)
    };
    let broken = form
        .slots
        .iter()
        .any(is_linked)
        .then(|| experiment(arch, form, Breakers::All { turns }));
    std::iter::once(plain)
        .chain(broken.flatten().map(|(experiment, _)| experiment))
        .collect()
}

/// The instruction that the first of [`experiments`] starts with, at a fraction of their cost.
pub(super) fn first_copy(arch: &dyn Architecture, form: &Form) -> Option<Inst> {
    let mut draft = Draft::new(arch, [form]);
    let stream = Stream::new(&mut draft, form, Breakers::Needed)?;
    Some(draft.instance(form, &stream.registers, 0))
}

/// Which registers get a fresh value after each copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Breakers {
    /// Those whose value must not drift.
    Needed,
    /// Also those that link copies, where a slot has this many registers to take in turn.
    All { turns: usize },
}

impl Breakers {
    /// Those that link copies whichever registers are free.
    pub const FIXED: Self = Self::All {
        turns: ENOUGH_TURNS,
    };

    pub fn apply_to(self, slot: &Slot) -> bool {
        match self {
            _ if slot.is_pinned => slot.needs_refresh(),
            Breakers::Needed => false,
            Breakers::All { turns } => slot.carries() && (slot.is_fixed() || turns < ENOUGH_TURNS),
        }
    }
}

fn experiment(
    arch: &dyn Architecture,
    form: &Form,
    breakers: Breakers,
) -> Option<(Experiment, usize)> {
    let mut draft = Draft::new(arch, [form]);
    let mut stream = Stream::new(&mut draft, form, breakers)?;
    let turns = stream.widen(&mut draft, 1..=if form.is_slow { 2 } else { usize::MAX })?;
    // A read-modify-write needs many cells, as the store of one copy feeds a later load.
    let cells = form
        .access
        .as_ref()
        .map_or(1, |access| access.cells.len().max(1));
    let copies = cells.next_multiple_of(turns).max(form.fewest_copies);
    let mut unit = Vec::new();
    (0..copies).try_for_each(|copy| stream.emit(&mut draft, copy, &mut unit))?;

    let broken: Vec<&str> = (form.slots.iter().filter(|slot| breakers.apply_to(slot)))
        .filter_map(|slot| slot.input.or(slot.output))
        .collect();
    let mut why = match turns {
        1 => "no register to vary".to_owned(),
        _ => format!("results go to {turns} registers in turn"),
    };
    if cells > 1 {
        why += &format!("; {cells} memory cells in turn");
    }
    if form.advance.is_some() {
        why += "; the address moves to the next cache line after each copy";
    }
    if !broken.is_empty() {
        why += &format!("; a fresh value for {} after each copy", broken.join(", "));
    }
    let snippet = draft
        .finish([form], unit, copies, why)
        .sized(if form.is_slow { 1 } else { WIDE_BODY });
    let is_upper_bound = !broken.is_empty() || form.advance.is_some();
    let is_retry = breakers != Breakers::Needed;
    Some((
        Experiment {
            is_upper_bound,
            is_retry,
            varies: form.varies,
            ..Experiment::new(Goal::Throughput, snippet)
        },
        turns,
    ))
}

/// The registers of one form's copies in a draft.
pub(crate) struct Stream<'a> {
    form: &'a Form,
    breakers: Breakers,
    registers: Vec<Vec<View>>,
}

impl<'a> Stream<'a> {
    /// Takes one register for each slot, and those that the breakers need.
    pub fn new(draft: &mut Draft, form: &'a Form, breakers: Breakers) -> Option<Self> {
        let registers = draft.assign_once(form)?;
        let stream = Self {
            form,
            breakers,
            registers,
        };
        stream.emit(draft, 0, &mut Vec::new())?;
        Some(stream)
    }

    /// Gives the written slots more registers, as many as `turns` allows, and says how many they have.
    pub fn widen(&mut self, draft: &mut Draft, turns: RangeInclusive<usize>) -> Option<usize> {
        let slots = &self.form.slots;
        let rotates = |slot: &&Slot| slot.takes_turns();
        let share = |slot: &Slot| {
            let rivals = slots
                .iter()
                .filter(rotates)
                .filter(|other| other.file == slot.file);
            draft.room_for(slot) / rivals.count()
        };
        let Some(had) = slots
            .iter()
            .position(|slot| rotates(&slot))
            .map(|index| self.registers[index].len())
        else {
            return Some(1);
        };
        let more = slots
            .iter()
            .filter(rotates)
            .map(share)
            .min()?
            .min(turns.end().saturating_sub(had));
        let more = if had + more < *turns.start() { 0 } else { more };
        // Slots of different spans compete in ways that the shares do not foresee.
        for turn in 0..more {
            let next: Option<Vec<_>> = slots
                .iter()
                .filter(rotates)
                .map(|slot| draft.assign(slot, 1))
                .collect();
            let Some(next) = next else {
                return Some(had + turn);
            };
            let turning = slots
                .iter()
                .zip(&mut self.registers)
                .filter(|(slot, _)| rotates(slot));
            turning
                .zip(next)
                .for_each(|((_, registers), next)| registers.extend(next));
        }
        Some(had + more)
    }

    /// Appends copy number `copy`, and its breakers.
    pub fn emit(&self, draft: &mut Draft, copy: usize, unit: &mut Vec<Step>) -> Option<()> {
        unit.push(draft.instance(self.form, &self.registers, copy).into());
        unit.extend(self.form.advance.map(Step::from));
        for (slot, turns) in self.form.slots.iter().zip(&self.registers) {
            if self.breakers.apply_to(slot) {
                unit.push(
                    draft
                        .arch
                        .refresh(draft, slot, turns[copy % turns.len()])?
                        .into(),
                );
            }
        }
        Some(())
    }
}
