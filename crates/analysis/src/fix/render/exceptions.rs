//! Gives instructions an `InstRW` of their own, and takes them out of the one that they had.

use exegete_cost::{Cost, Machine, Resolved};
use exegete_model::sched::{Access, AccessKind, Place};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Names, body, resource_list};
use crate::Analysis;
use crate::fix::plan::{Exception, Plan};
use crate::fix::source::{Edits, File, nesting};

const WIDTH: usize = 80;

/// Returns how many opcodes were moved. One whose class has too unusual a shape stays as it is.
pub(super) fn write(
    file: &File,
    analysis: &Analysis,
    machine: &Machine,
    plan: &Plan,
    names: &mut Names,
    edits: &mut Edits,
) -> usize {
    let (scheduler, forms) = (analysis.scheduler, &analysis.forms);
    let model = scheduler.cpu.model();
    let statements = model
        .definitions()
        .iter()
        .filter_map(|definition| file.at(definition.place()));
    let places = model
        .classes()
        .iter()
        .flatten()
        .filter_map(|class| file.at(class.place()?));
    let Some(last) = statements
        .chain(places)
        .filter(|statement| statement.is_replaceable())
        .max_by_key(|statement| statement.range().end)
    else {
        return 0;
    };
    let mut writer = Writer {
        file,
        machine,
        names,
        writes: FxHashMap::default(),
        advances: FxHashMap::default(),
        variants: FxHashMap::default(),
        text: String::new(),
    };
    let mut lists = IndexMap::<Vec<String>, (String, Vec<&str>)>::new();
    let (mut moved, mut left) = (FxHashSet::default(), FxHashSet::default());
    for exception in &plan.exceptions {
        let form = &forms.all[exception.form];
        let Some((class, _)) = forms
            .class_of(form)
            .filter(|(class, _)| writer.can_move(class))
        else {
            continue;
        };
        let mut list = writer.writes(form.opcode.name(), class, exception);
        list.extend(writer.reads(class, exception));
        let entry = lists.entry(list).or_default();
        entry.0 += &std::mem::take(&mut writer.text);
        entry.1.push(form.opcode.name());
        moved.insert(form.opcode.id());
        left.extend(class.class.place());
    }

    let mut staying = IndexMap::<Place, Vec<&str>>::new();
    for opcode in analysis.pack.opcodes() {
        let place = scheduler
            .schedule
            .class(model, opcode.id().0.into())
            .and_then(|class| class.place());
        if let Some(place) = place.filter(|place| left.contains(place)) {
            staying
                .entry(place)
                .or_default()
                .extend(Some(opcode.name()).filter(|_| !moved.contains(&opcode.id())));
        }
    }
    for (place, opcodes) in staying {
        let Some(statement) = file.at(place) else {
            continue;
        };
        let start = statement.range().start;
        let head = statement
            .find(&["("])
            .map_or("", |at| &file.text[start..statement.tokens[at].start]);
        edits.replace(
            statement.range(),
            if opcodes.is_empty() {
                String::new()
            } else {
                inst_rw(head.trim_end(), &opcodes)
            },
        );
    }

    if !lists.is_empty() {
        let mut text = String::from(
            "\n\n// Instructions whose measured costs differ from those of their class.\n",
        );
        for (list, (definitions, opcodes)) in lists {
            text += &format!(
                "\n{definitions}{}\n",
                inst_rw(&format!("def : InstRW<[{}],", list.join(", ")), &opcodes)
            );
        }
        edits.insert(file.after(last), text.trim_end());
    }
    moved.len()
}

fn inst_rw(head: &str, opcodes: &[&str]) -> String {
    let one_line = format!("{head} (instrs {})>;", opcodes.join(", "));
    if one_line.len() <= WIDTH {
        return one_line;
    }
    let (mut text, mut column) = (format!("{head} (instrs"), WIDTH);
    for (index, opcode) in opcodes.iter().enumerate() {
        let end = if index + 1 == opcodes.len() {
            ")>;"
        } else {
            ","
        };
        if column + 1 + opcode.len() + end.len() > WIDTH {
            text += "\n   ";
            column = 3;
        }
        text += &format!(" {opcode}{end}");
        column += 1 + opcode.len() + end.len();
    }
    text
}

struct Writer<'w, 'a> {
    file: &'w File<'w>,
    machine: &'w Machine,
    names: &'w mut Names<'a>,
    writes: FxHashMap<Cost, String>,
    advances: FxHashMap<u32, String>,
    /// By the variant that was copied, the case that was changed, and what that case selects.
    variants: FxHashMap<(String, usize, String), String>,
    /// Definitions that have yet to be placed.
    text: String,
}

fn has_variant(access: Access) -> bool {
    !access.cases().is_empty() || access.parts().iter().any(has_variant)
}

impl Writer<'_, '_> {
    fn can_move(&self, class: &Resolved) -> bool {
        let is_editable = |place| {
            self.file.at(place).is_some_and(|statement| {
                statement.is_replaceable() && statement.find(&["def", ":", "InstRW"]).is_some()
            })
        };
        class.class.place().is_none_or(is_editable)
            && class
                .class
                .reads()
                .iter()
                .all(|read| !read.name().is_empty())
            && class
                .class
                .writes()
                .iter()
                .all(|write| self.can_copy(write))
    }

    /// Every way through `write` to a variant passes only through lists of one.
    fn can_copy(&self, write: Access) -> bool {
        let is_simple = |parts: exegete_model::sched::List<Access>| {
            !parts.iter().any(has_variant)
                || parts.len() == 1 && parts.iter().all(|part| self.can_copy(part))
        };
        match write.kind() {
            AccessKind::Variadic => false,
            AccessKind::Variant => {
                (0..write.cases().len()).all(|case| self.selection(write, case).is_some())
                    && write.cases().iter().all(|case| is_simple(case.selected()))
            }
            _ => is_simple(write.parts()),
        }
    }

    /// The writes of an `InstRW` that gives its cost to the case of `class` that was measured.
    fn writes(&mut self, opcode: &str, class: &Resolved, exception: &Exception) -> Vec<String> {
        let (cost, old) = (
            &exception.cost,
            class.class.writes().iter().map(Access::name),
        );
        if exception.keeps_writes && old.clone().all(|name| !name.is_empty()) {
            return old.map(str::to_owned).collect();
        }
        let mut choices = class.choices.iter().copied();
        let mut list = Vec::new();
        for (index, (write, &latency)) in
            class.class.writes().iter().zip(&cost.latencies).enumerate()
        {
            // The first write carries the resources, as in LLVM's own classes with two results.
            let share = Cost {
                latencies: vec![latency],
                ..if index == 0 {
                    cost.clone()
                } else {
                    Cost::default()
                }
            };
            let name = self.write(
                opcode,
                share,
                if index == 0 {
                    String::new()
                } else {
                    format!("_Def{index}")
                },
            );
            list.push(self.substitute(opcode, write, &mut choices, name));
        }
        list
    }

    fn reads(&mut self, class: &Resolved, exception: &Exception) -> Vec<String> {
        let old = class.class.reads().iter();
        let mut list: Vec<String> = old.map(|read| read.name().to_owned()).collect();
        for &(input, cycles) in &exception.advances {
            list.resize(list.len().max(input + 1), "ReadDefault".to_owned());
            let name = self.advances.entry(cycles).or_insert_with(|| {
                let name = self.names.prefixed(&format!("ReadAdvance{cycles}"));
                self.text += &format!("def {name} : SchedReadAdvance<{cycles}>;\n");
                name
            });
            list[input].clone_from(name);
        }
        list
    }

    fn write(&mut self, opcode: &str, cost: Cost, suffix: String) -> String {
        let name = self.writes.entry(cost).or_insert_with_key(|cost| {
            let name = self.names.write(opcode, &suffix);
            self.text += &format!(
                "def {name} : SchedWriteRes<{}> {}\n",
                resource_list(cost, self.machine),
                body(cost, &[])
            );
            name
        });
        name.clone()
    }

    /// The name of a write like `write` in which the chosen case is `new`, and the others are kept.
    fn substitute(
        &mut self,
        opcode: &str,
        write: Access,
        choices: &mut impl Iterator<Item = usize>,
        new: String,
    ) -> String {
        if let Some(part) = write.parts().iter().find(|&part| has_variant(part)) {
            return self.substitute(opcode, part, choices, new);
        }
        let Some(choice) = (!write.cases().is_empty())
            .then(|| choices.next())
            .flatten()
        else {
            return new;
        };
        let selected = match write
            .cases()
            .get(choice)
            .and_then(|case| case.selected().get(0))
        {
            Some(first) => self.substitute(opcode, first, choices, new),
            None => new,
        };
        let Some([whole, old_name, selection]) = self.selection(write, choice) else {
            return selected;
        };
        let name = self
            .variants
            .entry((write.name().to_owned(), choice, selected))
            .or_insert_with_key(|(_, _, selected)| {
                let name = self.names.write(opcode, "Variant");
                let mut edits = Edits::default();
                edits.replace(old_name, &name);
                edits.replace(selection, format!("[{selected}]"));
                self.text += &(edits.apply(self.file.text, whole) + "\n");
                name
            });
        name.clone()
    }

    /// The ranges of a variant's statement, of its name, and of the list that one case selects.
    fn selection(&self, variant: Access, case: usize) -> Option<[std::ops::Range<usize>; 3]> {
        let statement = self
            .file
            .at(variant.place()?)
            .filter(|statement| statement.is_replaceable())?;
        let tokens = &statement.tokens;
        let start = (0..tokens.len())
            .filter(|&at| tokens[at].text == "SchedVar")
            .nth(case)?
            + 1;
        let mut depth = 0;
        let depths = tokens[start..].iter().map(|token| {
            depth += nesting(token.text);
            (depth, token)
        });
        let inside: Vec<_> = depths.take_while(|&(depth, _)| depth > 0).collect();
        let open = inside
            .iter()
            .rfind(|&&(depth, token)| depth == 2 && token.text == "[")?
            .1;
        let close = inside.last().filter(|(_, token)| token.text == "]")?.1;
        let name = statement
            .name()
            .filter(|name| name.text == variant.name())?;
        Some([statement.range(), name.range(), open.start..close.end()])
    }
}
