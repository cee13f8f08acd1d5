//! `--print-records` and `--print-detailed-records`.

use std::fmt::{self, Write};
use std::io;

use rustc_hash::FxHashMap;

use super::{Sink, short_place, short_places, stream};
use crate::Records;
use crate::store::{Head, Parameter, Store, Val};

/// The end of a field's line, by where its value starts. Millions of fields share a few thousand.
type Places = FxHashMap<u32, String>;

fn write_parameter(out: &mut Sink, store: &Store, parameter: &Parameter) -> fmt::Result {
    store.write_declaration(
        out,
        parameter.ty,
        &store.excerpt(parameter.variable),
        parameter.default,
    )
}

/// Writes every class and def, as `llvm-tblgen --print-records` does.
pub fn write_records(records: &Records, out: &mut dyn io::Write) -> io::Result<()> {
    let store = &records.store;
    stream(out, |out| {
        out.write_str("------------- Classes -----------------\n")?;
        for class in records.classes() {
            write!(out, "class {class}")?;
            let class = &store[class.id];
            let parameters = &store[class.template];
            for (index, parameter) in parameters.iter().enumerate() {
                out.write_str(if index == 0 { "<" } else { ", " })?;
                write_parameter(out, store, parameter)?;
            }
            out.write_str(if parameters.is_empty() { "" } else { ">" })?;
            store.write_body(out, &class.body.head, &class.body.values)?;
        }
        out.write_str("------------- Defs -----------------\n")?;
        records.defs().into_iter().try_for_each(|def| {
            out.write_str("def ")
                .and_then(|()| store.write_def(out, def.id))
        })
    })
}

/// Writes every global variable, class and def with its places in the source, as
/// `llvm-tblgen --print-detailed-records` does.
pub fn write_detailed_records(records: &Records, out: &mut dyn io::Write) -> io::Result<()> {
    let store = &records.store;
    let heading = |out: &mut Sink, title: &str, count: usize| {
        writeln!(out, "\n{0} {title} ({count}) {0}", "-".repeat(20))
    };
    let places = &mut Places::default();
    stream(out, |out| {
        writeln!(
            out,
            "DETAILED RECORDS for file {}",
            records.files()[0].path().display()
        )?;
        let mut globals: Vec<_> = store
            .globals
            .iter()
            .map(|(&name, &value)| (store.strings.get(name), value))
            .collect();
        globals.sort_by_key(|&(name, _)| name);
        heading(out, "Global Variables", globals.len())?;
        out.write_char('\n')?;
        for (name, value) in globals {
            write!(out, "{name} = ")?;
            store.write_value(out, value)?;
            out.write_char('\n')?;
        }

        heading(out, "Classes", store.classes.len())?;
        for class in records.classes() {
            let (body, parameters) = (&store[class.id].body, &store[store[class.id].template]);
            write_title(out, store, class.name(), &body.head)?;
            writeln!(out, "  Template args:{}", none_if(parameters.is_empty()))?;
            for parameter in parameters {
                out.write_str("    ")?;
                write_parameter(out, store, parameter)?;
                writeln!(out, "  |{}|", short_place(store, parameter.span))?;
            }
            write_details(out, store, places, &body.head, &body.values)?;
        }

        let defs = records.defs();
        heading(out, "Records", defs.len())?;
        for def in defs {
            write_title(out, store, def.name(), &store[def.id].head)?;
            write_details(
                out,
                store,
                places,
                &store[def.id].head,
                store.values_of(def.id),
            )?;
        }
        Ok(())
    })
}

fn none_if(empty: bool) -> &'static str {
    if empty { " (none)" } else { "" }
}

fn write_title(out: &mut Sink, store: &Store, name: &str, head: &Head) -> fmt::Result {
    let places = short_places(store, head);
    writeln!(
        out,
        "\n{}  |{}|",
        if name.is_empty() { "\"\"" } else { name },
        places[0]
    )?;
    if places.len() > 1 {
        out.write_str("  Defm sequence:")?;
        places
            .iter()
            .rev()
            .try_for_each(|place| write!(out, " |{place}|"))?;
        out.write_char('\n')?;
    }
    Ok(())
}

fn write_details(
    out: &mut Sink,
    store: &Store,
    places: &mut Places,
    head: &Head,
    values: &[Val],
) -> fmt::Result {
    let direct = &store[head.parents].direct;
    write!(out, "  Superclasses:{}", none_if(direct.is_empty()))?;
    for class in store.superclasses(head.parents) {
        let name = store.class_name(class);
        if direct.contains(&class) {
            write!(out, " {name}")?
        } else {
            write!(out, " ({name})")?
        }
    }
    writeln!(out, "\n  Fields:{}", none_if(values.is_empty()))?;
    for (slot, (&value, &name)) in values
        .iter()
        .zip(store.layouts.names(head.layout))
        .enumerate()
    {
        out.write_str("    ")?;
        store.write_field(out, head, slot, value)?;
        let span = store.origin(head, name);
        let place = places
            .entry(span.start)
            .or_insert_with(|| format!("  |{}|\n", short_place(store, span)));
        out.write_str(place)?;
    }
    Ok(())
}
