//! Chains that run from one input of an instruction to one output.

use exegete_results::PathKind;

use super::bridge::Bridge;
use super::snippet::CHAIN_BODY;
use super::{Architecture, Draft, Experiment, File, Form, Goal, Role, Slot, Step, View};

/// Registers that a written slot takes in turn, so that its own chain is four times too short to
/// hide the one being measured.
const TURNS: usize = 4;

/// An experiment for each pair of an input and an output that a chain can join.
pub(super) fn paths<'a>(
    arch: &'a dyn Architecture,
    form: &'a Form,
) -> impl Iterator<Item = Experiment> + 'a {
    let slots = move || 0..form.slots.len();
    let pairs = slots().flat_map(move |input| slots().map(move |output| (input, output)));
    let between_registers = pairs.filter_map(move |(input, output)| {
        // A form with many operands, or few registers, may not have four for each.
        (1..=TURNS)
            .rev()
            .find_map(|turns| path(arch, form, input, output, turns))
    });
    between_registers.chain(std::iter::once_with(move || through_memory(arch, form)).flatten())
}

fn path(
    arch: &dyn Architecture,
    form: &Form,
    input: usize,
    output: usize,
    turns: usize,
) -> Option<Experiment> {
    let (source, sink) = (&form.slots[input], &form.slots[output]);
    let (from, to) = (source.input?, sink.output?);
    // An address that is written back waits only for the parts of the address.
    if sink.role == Role::Address && source.role != Role::Address {
        return None;
    }
    let is_self = input == output && !source.is_pinned;
    let can_share = |slot: &Slot| !slot.is_fixed() && !slot.is_pinned;
    let is_ring = !is_self && source.file == sink.file && can_share(source) && can_share(sink);
    if is_ring && turns < 2 {
        return None;
    }

    let mut draft = Draft::new(arch, [form]);
    let mut registers = vec![Vec::new(); form.slots.len()];
    for index in form.most_constrained_first() {
        let slot = &form.slots[index];
        registers[index] = if is_ring && index == input {
            draft.assign(
                &Slot {
                    choices: source.choices & sink.choices,
                    span: source.span.max(sink.span),
                    ..source.clone()
                },
                turns,
            )?
        } else if is_ring && index == output {
            continue;
        } else {
            draft.assign(
                slot,
                if slot.takes_turns() && index != input && !(index == output && slot.is_pinned) {
                    turns
                } else {
                    1
                },
            )?
        };
    }
    if is_ring {
        let ring = |slot: &Slot| {
            registers[input]
                .iter()
                .map(|register| slot.view(register.number))
                .collect()
        };
        (registers[input], registers[output]) = (ring(source), ring(sink));
        registers[output].rotate_left(1);
    }

    let copies = if form.access.as_ref().is_some_and(|access| access.stores) {
        turns * 4
    } else {
        turns
    };
    let mut unit = Vec::new();
    let mut bridge = Bridge::default();
    for copy in 0..copies {
        unit.push(draft.instance(form, &registers, copy).into());
        if !is_self && !is_ring {
            let result = registers[output][copy % registers[output].len()];
            bridge = Bridge::build(
                &mut draft,
                form,
                result,
                source,
                registers[input][0],
                &mut unit,
            )?;
        }
        cut_other_chains(
            &mut draft,
            form,
            &registers,
            Some(input),
            &bridge,
            &mut unit,
        )?;
    }
    let why = match (is_self, is_ring) {
        (true, _) => format!("{from} and {to} are one register"),
        (_, true) => format!("each {to} is the next {from}"),
        _ if bridge.is_round_trip => format!(
            "a round trip: {} carries {to} back to {from}",
            bridge.through.join(" + ")
        ),
        _ => format!(
            "{}, whose cost is subtracted, carries {to} back to {from}",
            bridge.through.join(" + ")
        ),
    };
    let mut snippet = draft
        .finish([form], unit, copies, why)
        .sized(if form.is_slow { 1 } else { CHAIN_BODY });
    snippet.is_chain = true;
    snippet.keeps_flags = source.file == File::Flags;
    Some(Experiment {
        goal: Goal::Latency {
            from,
            to,
            kind: kind(source, sink),
        },
        snippet,
        subtract: bridge.subtract,
        is_upper_bound: bridge.is_round_trip,
        varies: form.varies,
        is_retry: false,
    })
}

/// A read-modify-write of one cell again and again, or a store and the load of its value.
fn through_memory(arch: &dyn Architecture, form: &Form) -> Option<Experiment> {
    let access = form
        .access
        .as_ref()
        .filter(|access| access.stores && !form.is_slow)?;
    let mut draft = Draft::new(arch, [form]);
    let registers = draft.assign_once(form)?;
    let store = draft.instance(form, &registers, 0);
    let mut unit = vec![store.into()];
    let (from, why) = if access.loads {
        ("memory", "every copy updates one cell")
    } else {
        let mut inputs =
            (form.slots.iter().zip(&registers)).filter(|(slot, _)| slot.role != Role::Address);
        let (Some((data, register)), None) = (inputs.next(), inputs.next()) else {
            return None;
        };
        unit.push(arch.reload(form, &store, register[0])?.into());
        (
            data.input?,
            "a round trip: a load brings the stored value back",
        )
    };
    cut_other_chains(
        &mut draft,
        form,
        &registers,
        None,
        &Bridge::default(),
        &mut unit,
    )?;
    let mut snippet = draft
        .finish([form], unit, 1, why.to_owned())
        .sized(CHAIN_BODY);
    snippet.is_chain = true;
    Some(Experiment {
        goal: Goal::Latency {
            from,
            to: "memory",
            kind: PathKind::Memory,
        },
        snippet,
        subtract: Vec::new(),
        is_upper_bound: !access.loads,
        varies: form.varies,
        is_retry: false,
    })
}

/// Gives a fresh value to each register but `kept` that would link one copy to the next.
fn cut_other_chains(
    draft: &mut Draft,
    form: &Form,
    registers: &[Vec<View>],
    kept: Option<usize>,
    bridge: &Bridge,
    unit: &mut Vec<Step>,
) -> Option<()> {
    for (index, slot) in form
        .slots
        .iter()
        .enumerate()
        .filter(|&(index, _)| Some(index) != kept)
    {
        let is_written =
            slot.is_written() || (slot.file == File::Flags && !bridge.through.is_empty());
        if let ([register], true) = (&registers[index][..], is_written && slot.input.is_some()) {
            unit.push(draft.arch.refresh(draft, slot, *register)?.into());
        }
    }
    Some(())
}

fn kind(source: &Slot, sink: &Slot) -> PathKind {
    match source.role {
        Role::Address => PathKind::Address,
        Role::WriteMask => PathKind::Mask,
        Role::Data if source.file == File::Flags || sink.file == File::Flags => PathKind::Flags,
        Role::Data => PathKind::Register,
    }
}
