//! Writes a plan as edits to the model's file, in the forms that LLVM's own models use.

mod exceptions;
mod names;

use exegete_cost::{Cost, Machine, Resource};
use exegete_model::sched::{Definition, Model, Place};
use indexmap::IndexMap;

use super::FixError;
use super::plan::Plan;
use super::resources::Revision;
use super::source::{Edits, File, Tree, shape_error};
use crate::Analysis;
pub(super) use names::{Names, prefix};

/// Edits the model's file, and says what changed.
pub(super) fn edit(
    tree: &mut Tree,
    analysis: &Analysis,
    revision: &Revision,
    plan: &Plan,
    names: &mut Names,
) -> Result<Vec<String>, FixError> {
    let (file, model) = (&tree.model, analysis.scheduler.cpu.model());
    let mut edits = Edits::default();
    let mut changes = resources(
        file,
        model,
        &analysis.scheduler.machine,
        revision,
        &mut edits,
    )?;
    definitions(file, model, &revision.machine, plan, names, &mut edits);
    if !plan.definitions.is_empty() {
        changes.push(format!("definitions changed: {}", plan.definitions.len()));
    }
    let moved = exceptions::write(file, analysis, &revision.machine, plan, names, &mut edits);
    if moved > 0 {
        changes.push(format!("opcodes given an InstRW of their own: {moved}"));
    }
    tree.changed
        .insert(file.path.to_owned(), file.edited(edits));
    Ok(changes)
}

fn resources(
    file: &File,
    model: Model,
    old: &Machine,
    revision: &Revision,
    edits: &mut Edits,
) -> Result<Vec<String>, FixError> {
    let mut changes = Vec::new();
    let (machine, resources) = (&revision.machine, revision.machine.resources());
    if machine.issue_width != old.issue_width {
        let statement = file.require(model.place(), "the model")?;
        let value = statement
            .find(&["IssueWidth", "="])
            .ok_or_else(|| shape_error(model.place(), "IssueWidth"))?
            + 2;
        let end = statement.tokens[value..]
            .iter()
            .find(|token| token.text == ";")
            .map_or(0, |token| token.start);
        edits.replace(
            statement.tokens[value].start..end,
            machine.issue_width.to_string(),
        );
        changes.push(format!(
            "the issue width is {}, not {}",
            machine.issue_width, old.issue_width
        ));
    }
    let places: Vec<Place> = model
        .resources()
        .iter()
        .map(|resource| resource.place())
        .collect();
    for ((before, after), &place) in old.resources().iter().zip(resources).zip(&places) {
        let unusual = || shape_error(place, &before.name);
        if after.members.len() > before.members.len() {
            let statement = file.require(place, &before.name)?;
            let last = statement.tokens[statement.find(&["]"]).ok_or_else(unusual)? - 1];
            let added = after.members[before.members.len()..]
                .iter()
                .map(|&member| format!(", {}", resources[member].name));
            edits.insert(
                last.end(),
                &added.collect::<String>()[usize::from(last.text == ",")..],
            );
        } else if after.members.is_empty() && after.units != before.units {
            let statement = file.require(place, &before.name)?;
            let count = statement.tokens[statement
                .find(&["ProcResource", "<", &before.units.to_string()])
                .ok_or_else(unusual)?
                + 2];
            edits.replace(count.range(), after.units.to_string());
            changes.push(format!(
                "{} has {} units, not {}",
                names::bare(model, &after.name),
                after.units,
                before.units
            ));
        }
    }
    let mut added = Vec::new();
    for (&index, &anchor) in &revision.anchors {
        let resource = &resources[index];
        // A definition must follow those of all that it names.
        let needs = resource
            .members
            .iter()
            .map(|member| revision.anchors.get(member).unwrap_or(member))
            .chain([&anchor]);
        let place = needs
            .map(|&needed| places[needed])
            .max_by_key(|place| place.line())
            .unwrap_or(places[anchor]);
        edits.insert(
            file.after(file.require(place, &resources[anchor].name)?),
            declaration(resource, resources),
        );
        added.push(resource.name.as_str());
    }
    if !added.is_empty() {
        changes.push(format!(
            "new resources: {}",
            added
                .iter()
                .map(|name| names::bare(model, name))
                .collect::<Vec<_>>()
                .join(", ")
        ));
    }
    Ok(changes)
}

fn declaration(resource: &Resource, all: &[Resource]) -> String {
    let Resource {
        name,
        units,
        members,
        part_of,
    } = resource;
    if !members.is_empty() {
        let members: Vec<&str> = members
            .iter()
            .map(|&member| all[member].name.as_str())
            .collect();
        return format!("\ndef {name} : ProcResGroup<[{}]>;", members.join(", "));
    }
    let whole = part_of.map_or(String::new(), |whole| {
        format!("\nlet Super = {} in", all[whole].name)
    });
    format!("{whole}\ndef {name} : ProcResource<{units}>;")
}

/// Writes anew each statement that holds a changed definition, or that takes a figure from one.
fn definitions(
    file: &File,
    model: Model,
    machine: &Machine,
    plan: &Plan,
    names: &Names,
    edits: &mut Edits,
) {
    let mut by_statement = IndexMap::<Place, Vec<Definition>>::new();
    for definition in model.definitions().iter() {
        by_statement
            .entry(definition.place())
            .or_default()
            .push(definition);
    }
    for (place, mut defined) in by_statement {
        let Some(statement) = file
            .at(place)
            .filter(|statement| statement.is_replaceable())
        else {
            continue;
        };
        let is_changed = |name: &str| {
            plan.definitions
                .keys()
                .any(|changed| changed.name() == name && changed.declares_write())
        };
        let borrows = statement
            .tokens
            .windows(2)
            .any(|pair| pair[1].text == "." && is_changed(pair[0].text));
        if !borrows
            && !defined
                .iter()
                .any(|definition| plan.definitions.contains_key(definition))
        {
            continue;
        }
        defined.sort_by_key(|definition| definition.name());
        let texts = defined.iter().map(|&definition| {
            let cost = plan
                .definitions
                .get(&definition)
                .cloned()
                .unwrap_or_else(|| Cost::of(definition));
            redefinition(definition, &cost, machine, names)
        });
        edits.replace(statement.range(), texts.collect::<Vec<_>>().join("\n"));
    }
}

fn redefinition(definition: Definition, cost: &Cost, machine: &Machine, names: &Names) -> String {
    let (name, ports) = (definition.name(), resource_list(cost, machine));
    let flags = [
        (definition.is_unsupported(), "Unsupported"),
        (definition.begins_group(), "BeginGroup"),
        (definition.ends_group(), "EndGroup"),
        (definition.retires_out_of_order(), "RetireOOO"),
    ];
    let flags: Vec<&str> = flags
        .iter()
        .filter(|(is_set, _)| *is_set)
        .map(|&(_, flag)| flag)
        .collect();
    let is_plain = flags.is_empty() && cost.holds.iter().all(|hold| hold.acquire == 0);
    match names.shorthand() {
        _ if definition.declares_write() => {
            format!("def {name} : SchedWriteRes<{ports}> {}", body(cost, &flags))
        }
        Some(multiclass) if is_plain => {
            let cycles = list(cost.holds.iter().map(|hold| hold.release));
            format!(
                "defm : {multiclass}<{name}, {ports}, {}, {cycles}, {}>;",
                cost.latency(),
                cost.uops
            )
        }
        _ => format!("def : WriteRes<{name}, {ports}> {}", body(cost, &flags)),
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!(
        "[{}]",
        items
            .into_iter()
            .map(|item| item.to_string())
            .collect::<Vec<_>>()
            .join(", ")
    )
}

fn resource_list(cost: &Cost, machine: &Machine) -> String {
    list(
        cost.holds
            .iter()
            .map(|hold| &machine.resources()[hold.resource].name),
    )
}

fn body(cost: &Cost, flags: &[&str]) -> String {
    let mut fields = vec![format!("Latency = {}", cost.latency())];
    if cost.holds.iter().any(|hold| hold.acquire != 0) {
        fields.push(format!(
            "AcquireAtCycles = {}",
            list(cost.holds.iter().map(|hold| hold.acquire))
        ));
    }
    if !cost.holds.is_empty() {
        fields.push(format!(
            "ReleaseAtCycles = {}",
            list(cost.holds.iter().map(|hold| hold.release))
        ));
    }
    fields.push(format!("NumMicroOps = {}", cost.uops));
    fields.extend(flags.iter().map(|flag| format!("{flag} = 1")));
    format!("{{\n  let {};\n}}", fields.join(";\n  let "))
}
