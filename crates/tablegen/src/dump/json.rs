//! `--dump-json`, in version 1 of LLVM's format: one line, with the keys of each object sorted.

use std::fmt::{self, Write};
use std::io;

use rustc_hash::FxHashMap;

use super::{Sink, short_places, stream};
use crate::store::{Layout, Op, Run, Store, Ty, Val};
use crate::{Record, Records};

/// Escapes what is written through it for a JSON string.
struct Escaped<'a, 'b>(&'a mut Sink<'b>);

impl Write for Escaped<'_, '_> {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        while let Some(at) = text
            .bytes()
            .position(|byte| byte < b' ' || byte == b'"' || byte == b'\\')
        {
            self.0.write_str(&text[..at])?;
            match text.as_bytes()[at] {
                b'\t' => self.0.write_str("\\t"),
                b'\n' => self.0.write_str("\\n"),
                b'\r' => self.0.write_str("\\r"),
                byte @ ..b' ' => write!(self.0, "\\u{byte:04x}"),
                byte => write!(self.0, "\\{}", char::from(byte)),
            }?;
            text = &text[at + 1..];
        }
        self.0.write_str(text)
    }
}

fn quoted(out: &mut Sink, write: impl FnOnce(&mut Escaped) -> fmt::Result) -> fmt::Result {
    out.write_char('"')?;
    write(&mut Escaped(out))?;
    out.write_char('"')
}

fn string(out: &mut Sink, text: &str) -> fmt::Result {
    quoted(out, |out| out.write_str(text))
}

fn joined<T>(
    out: &mut Sink,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Sink, T) -> fmt::Result,
) -> fmt::Result {
    out.write_char(open)?;
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.write_char(',')?;
        }
        write(out, item)?;
    }
    out.write_char(close)
}

const ARRAY: [char; 2] = ['[', ']'];
const OBJECT: [char; 2] = ['{', '}'];

fn strings<'a>(out: &mut Sink, texts: impl IntoIterator<Item = &'a str>) -> fmt::Result {
    joined(out, ARRAY, texts, string)
}

enum Member<'a> {
    Def(Record<'a>),
    InstanceOf,
    Version,
}

/// Writes every def as JSON, as `llvm-tblgen --dump-json` does.
pub fn write_json(records: &Records, out: &mut dyn io::Write) -> io::Result<()> {
    let (store, defs) = (&records.store, records.defs());
    let mut members = vec![
        ("!instanceof", Member::InstanceOf),
        ("!tablegen_json_version", Member::Version),
    ];
    members.extend(defs.iter().map(|&def| (def.name(), Member::Def(def))));
    members.sort_by_key(|&(key, _)| key);
    members.dedup_by_key(|&mut (key, _)| key);
    let mut sorted_slots = FxHashMap::default();
    stream(out, |out| {
        joined(out, OBJECT, members, |out, (key, member)| {
            string(out, key)?;
            out.write_char(':')?;
            match member {
                Member::Def(def) => write_def(out, store, def, &mut sorted_slots),
                Member::InstanceOf => write_instances(out, records, &defs),
                Member::Version => out.write_char('1'),
            }
        })?;
        out.write_char('\n')
    })
}

fn write_instances(out: &mut Sink, records: &Records, defs: &[Record]) -> fmt::Result {
    let store = &records.store;
    let mut instances = vec![Vec::new(); store.classes.len()];
    for def in defs {
        store
            .superclasses(store[def.id].head.parents)
            .for_each(|class| instances[class.0 as usize].push(def.name()));
    }
    joined(out, OBJECT, records.classes(), |out, class| {
        write!(out, "\"{class}\":")?;
        strings(out, instances[class.id.0 as usize].iter().copied())
    })
}

fn write_def(
    out: &mut Sink,
    store: &Store,
    def: Record,
    sorted_slots: &mut FxHashMap<Layout, Vec<u16>>,
) -> fmt::Result {
    let head = &store[def.id].head;
    let name = |slot: usize| store.strings.get(store.layouts.names(head.layout)[slot]);
    write!(out, "{{\"!anonymous\":{},\"!fields\":", def.is_anonymous())?;
    strings(
        out,
        (0..head.layout.len())
            .filter(|&slot| store.layouts.declaration(head.layout, slot).keyword)
            .map(name),
    )?;
    out.write_str(",\"!locs\":")?;
    strings(out, short_places(store, head).iter().map(String::as_str))?;
    out.write_str(",\"!name\":")?;
    string(out, def.name())?;
    out.write_str(",\"!superclasses\":")?;
    strings(
        out,
        store
            .superclasses(head.parents)
            .map(|class| store.class_name(class)),
    )?;
    let slots = sorted_slots.entry(head.layout).or_insert_with(|| {
        let mut slots: Vec<_> = (0..head.layout.len() as u16).collect();
        slots.sort_by_key(|&slot| name(slot.into()));
        slots
    });
    for slot in slots.iter().copied().map(usize::from) {
        [",\"", name(slot), "\":"]
            .into_iter()
            .try_for_each(|part| out.write_str(part))?;
        write_value(out, store, store.values_of(def.id)[slot])?;
    }
    out.write_char('}')
}

fn write_value(out: &mut Sink, store: &Store, value: Val) -> fmt::Result {
    if let Some(text) = store.text(value) {
        return string(out, text);
    } else if store.width(value).is_some() {
        return joined(out, ARRAY, store.single_bits(value), |out, bit| {
            write_bit(out, store, bit)
        });
    } else if store.number(value).is_some() {
        return store.write_value(out, value);
    } else if let Some(def) = value.as_def() {
        out.write_str("{\"def\":")?;
        string(out, store.def_name(def))?;
        out.write_str(",\"kind\":\"def\"")?;
        return finish_object(out, None, |out| store.write_value(out, value));
    }
    let Some(node) = store.node_of(value) else {
        return out.write_str("null");
    };
    let operands = store.nodes.operands(node);
    if let Some(dag) = store.dag(value) {
        out.write_str("{\"args\":")?;
        joined(out, ARRAY, dag.args, |out, &pair| {
            joined(out, ARRAY, pair, |out, part| write_value(out, store, part))
        })?;
        out.write_str(",\"kind\":\"dag\"")?;
        if let Some(name) = store.text(dag.name) {
            out.write_str(",\"name\":")?;
            string(out, name)?;
        }
        out.write_str(",\"operator\":")?;
        write_value(out, store, dag.operator)?;
    } else if node.op == Op::List {
        return joined(out, ARRAY, operands, |out, &element| {
            write_value(out, store, element)
        });
    } else if node.op == Op::BitOf {
        return write_bit(
            out,
            store,
            Run::new(operands[0], operands[1].to_index() as u32, 1),
        );
    } else {
        out.write_str(if node.op.is_variable() {
            "{\"kind\":\"var\""
        } else {
            "{\"kind\":\"complex\""
        })?;
    }
    finish_object(out, variable_name(store, value), |out| {
        store.write_value(out, value)
    })
}

fn variable_name(store: &Store, value: Val) -> Option<&str> {
    store
        .node_of(value)
        .filter(|node| node.op.is_variable())
        .and_then(|node| store.text(store.nodes.operand(node, 0)))
}

fn write_bit(out: &mut Sink, store: &Store, bit: Run) -> fmt::Result {
    if let Some(known) = bit.known(0) {
        return out.write_char(if known { '1' } else { '0' });
    }
    if store.type_of(bit.source).is_none_or(|ty| ty == Ty::BIT) {
        return write_value(out, store, bit.source);
    }
    let variable = variable_name(store, bit.source);
    match variable {
        Some(_) => write!(out, "{{\"index\":{},\"kind\":\"varbit\"", bit.start)?,
        None => out.write_str("{\"kind\":\"complex\"")?,
    }
    finish_object(out, variable, |out| store.write_bit(out, bit))
}

/// Writes the members that sort last: the text of the value, and the variable that it refers to.
fn finish_object(
    out: &mut Sink,
    variable: Option<&str>,
    printable: impl FnOnce(&mut Escaped) -> fmt::Result,
) -> fmt::Result {
    out.write_str(",\"printable\":")?;
    quoted(out, printable)?;
    if let Some(variable) = variable {
        out.write_str(",\"var\":")?;
        string(out, variable)?;
    }
    out.write_char('}')
}
