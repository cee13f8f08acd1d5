//! Turns the edited copy of a shared model into a model for one CPU.

use exegete_lower::sched::tree_path;
use exegete_model::sched::Cpu;
use exegete_tablegen::Records;
use rustc_hash::FxHashSet;

use super::FixError;
use super::render::prefix;
use super::source::{Edits, File, Statement, Tree, is_word, shape_error, statements};

/// Moves the edited text to a new file under new names, and binds `cpu` to it. Returns the model's name.
pub(super) fn own_model(tree: &mut Tree, cpu: Cpu, records: &Records) -> Result<String, FixError> {
    let text = tree.changed.remove(tree.model.path).unwrap_or_default();
    let old = cpu.model().name();
    let declared: FxHashSet<&str> = statements(&text)
        .iter()
        .filter_map(|statement| Some(statement.name()?.text))
        .collect();
    let is_free = |renaming: &Renaming| {
        declared
            .iter()
            .all(|name| records.def(&renaming.name(name)).is_none())
    };
    let renaming = Renaming::candidates(cpu)
        .find(is_free)
        .ok_or_else(|| shape_error(cpu.place(), "the CPU's model"))?;
    let new = renaming.name(old);

    let old_file = tree
        .model
        .path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let new_file = renaming
        .within(&old_file)
        .unwrap_or_else(|| old_file.replace(".td", &format!("{}.td", renaming.tag)));
    let renamed = renaming
        .text(&text, &declared)
        .replace(&*old_file, &new_file);
    let mut edits = Edits::default();
    let note = format!(
        "// Derived from {old} by measuring {}. The comments still describe the original.\n",
        cpu.name()
    );
    edits.insert(renamed.find(&format!("def {new}")).unwrap_or(0), note);
    tree.changed.insert(
        tree.model.path.with_file_name(&new_file),
        edits.apply(&renamed, 0..renamed.len()),
    );

    let mut files = Files {
        records,
        open: Vec::new(),
    };
    let quoted = format!("\"{old_file}\"");
    let includer = records
        .files()
        .iter()
        .find(|file| file.text().contains(&format!("include {quoted}")));
    let includer = includer.map_or(String::new(), |file| tree_path(file.path()));
    let (file, edits) = files.get(&includer)?;
    let include = file
        .statements
        .iter()
        .find(|statement| statement.find(&["include", &quoted]).is_some());
    edits.insert(
        file.after(include.ok_or_else(|| shape_error(&includer, "the include"))?),
        format!("\ninclude \"{new_file}\""),
    );

    let (file, edits) = files.get(cpu.place().file())?;
    let line = cpu.place().line() as usize;
    rebind(file, line, cpu.name(), old, &new, edits)
        .ok_or_else(|| shape_error(cpu.place(), "the CPU"))?;

    for binding in records.derived_from("PfmCountersBinding") {
        if binding.string("CpuName")? != cpu.name() {
            continue;
        }
        let (counters, location) = (binding.def("Counters")?, binding.location());
        let (file, edits) = files.get(&tree_path(location.path()))?;
        let unusual = || shape_error(&location, "the CPU's counters");
        let definition = file.statements.iter().find(|statement| {
            statement
                .name()
                .is_some_and(|name| name.text == counters.name())
        });
        let definition = definition.ok_or_else(unusual)?;
        let mut renamed = declared.clone();
        renamed.insert(counters.name());
        // Counters also name resources that the model no longer has.
        let named = definition
            .tokens
            .iter()
            .filter_map(|token| token.text.strip_prefix('"')?.strip_suffix('"'));
        renamed.extend(
            named.filter(|name| !renaming.prefix.is_empty() && name.starts_with(&renaming.prefix)),
        );
        let copy = renaming.text(&file.text[definition.range()], &renamed);
        let statement = file.on_line(location.line()).ok_or_else(unusual)?;
        edits.insert(statement.range().start, format!("\n{copy}\n"));
        rebind(
            file,
            location.line(),
            cpu.name(),
            counters.name(),
            &renaming.name(counters.name()),
            edits,
        )
        .ok_or_else(unusual)?;
    }
    tree.changed.extend(
        files
            .open
            .into_iter()
            .map(|(file, edits)| (file.path.to_owned(), file.edited(edits))),
    );
    Ok(new)
}

/// Makes the definition on `line` name `new` for `cpu`, and `old` as before for others in its loop.
fn rebind(
    file: &File,
    line: usize,
    cpu: &str,
    old: &str,
    new: &str,
    edits: &mut Edits,
) -> Option<()> {
    let statement: &Statement = file.on_line(line)?;
    let start: usize = file
        .text
        .split_inclusive('\n')
        .take(line - 1)
        .map(str::len)
        .sum();
    let tokens: Vec<_> = statement
        .tokens
        .iter()
        .filter(|token| token.start >= start)
        .collect();
    let name = tokens
        .get(tokens.iter().position(|token| token.text == "<")? + 1)?
        .text;
    let choice = if name.starts_with('"') {
        new.to_owned()
    } else {
        format!("!if(!eq({name}, \"{cpu}\"), {new}, {old})")
    };
    edits.replace(
        tokens.iter().find(|token| token.text == old)?.range(),
        choice,
    );
    Some(())
}

struct Files<'a> {
    records: &'a Records,
    open: Vec<(File<'a>, Edits)>,
}

impl<'a> Files<'a> {
    fn get(&mut self, name: &str) -> Result<&mut (File<'a>, Edits), FixError> {
        let index = self
            .open
            .iter()
            .position(|(file, _)| file.name == name)
            .unwrap_or(self.open.len());
        if index == self.open.len() {
            let file =
                File::open(self.records, name).ok_or_else(|| shape_error(name, "this file"))?;
            self.open.push((file, Edits::default()));
        }
        Ok(&mut self.open[index])
    }
}

/// How the names of a model become those of its copy.
struct Renaming {
    /// Parts of names and their replacements, such as `Znver4` and `Znver5`, in any letter case.
    parts: Vec<(String, String)>,
    /// Goes before a name that has none of the parts.
    tag: String,
    prefix: String,
}

impl Renaming {
    fn candidates(cpu: Cpu) -> impl Iterator<Item = Self> {
        let capitalised = |word: &str| {
            word.get(..1)
                .map_or(String::new(), |first| first.to_uppercase() + &word[1..])
        };
        let tag: String = cpu.name().split(|c| !is_word(c)).map(capitalised).collect();
        let (stem, prefix) = (
            cpu.model().name().trim_end_matches("Model").to_owned(),
            prefix(cpu.model()).to_owned(),
        );
        let series = |name: &str| {
            name.trim_end_matches(|c: char| c.is_ascii_digit())
                .to_owned()
        };
        // The next of a series keeps the short prefix: Znver4 and Zn4 become Znver5 and Zn5.
        let is_sibling = series(&stem).eq_ignore_ascii_case(&series(&tag));
        let short = if is_sibling {
            series(&prefix) + &tag[series(&tag).len()..]
        } else {
            tag.clone()
        };
        ["", "Measured", "Remeasured"]
            .into_iter()
            .map(move |suffix| Self {
                parts: [(&stem, &tag), (&prefix, &short)]
                    .map(|(old, new)| (old.clone(), format!("{new}{suffix}")))
                    .into(),
                tag: format!("{tag}{suffix}"),
                prefix: prefix.clone(),
            })
    }

    fn within(&self, name: &str) -> Option<String> {
        self.parts
            .iter()
            .filter(|(old, _)| !old.is_empty())
            .enumerate()
            .find_map(|(index, (old, new))| {
                let at = if index == 0 {
                    name.to_ascii_lowercase().find(&old.to_ascii_lowercase())
                } else {
                    name.find(old.as_str())
                }?;
                // `ZnVer4` keeps its own letter case where the names agree.
                let same = old
                    .bytes()
                    .zip(new.bytes())
                    .take_while(|(old, new)| old == new)
                    .count();
                Some(format!(
                    "{}{}{}",
                    &name[..at + same],
                    &new[same..],
                    &name[at + old.len()..]
                ))
            })
    }

    fn name(&self, name: &str) -> String {
        self.within(name)
            .unwrap_or_else(|| format!("{}{name}", self.tag))
    }

    /// `text` with each word that is among `names` renamed, in comments and strings too.
    fn text(&self, text: &str, names: &FxHashSet<&str>) -> String {
        let pieces = text.split_inclusive(|c| !is_word(c)).map(|piece| {
            let (word, rest) = piece.split_at(piece.find(|c| !is_word(c)).unwrap_or(piece.len()));
            if names.contains(word) {
                self.name(word) + rest
            } else {
                piece.to_owned()
            }
        });
        pieces.collect()
    }
}
