//! The text of `.td` files as statements that can be replaced, keeping all else byte for byte.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use exegete_lower::sched::tree_path;
use exegete_model::sched::Place;
use exegete_tablegen::Records;

use super::FixError;

/// A word, string or punctuation mark. Comments have none.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(self) -> usize {
        self.start + self.text.len()
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end()
    }
}

pub(super) fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let through = |end: &str| {
            rest[1..]
                .find(end)
                .map_or(rest.len(), |at| 1 + at + end.len())
        };
        let is_directive = ["#if", "#else", "#endif", "#define"]
            .iter()
            .any(|word| rest.starts_with(word));
        let (length, is_token) = match first {
            _ if rest.starts_with("//") || is_directive => (through("\n"), false),
            _ if rest.starts_with("/*") => (block_comment(rest), false),
            _ if rest.starts_with("[{") => (through("}]"), true),
            '"' => {
                let mut escaped = false;
                let closes = |c| {
                    let closes = !escaped && c == '"';
                    escaped = !escaped && c == '\\';
                    closes
                };
                (rest[1..].find(closes).map_or(rest.len(), |at| at + 2), true)
            }
            c if is_word(c) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            c => (c.len_utf8(), c.is_ascii_graphic()),
        };
        if is_token {
            tokens.push(Token {
                text: &rest[..length],
                start,
            });
        }
        start += length;
    }
    tokens
}

/// The length of the comment that `text` starts with. Such comments nest.
fn block_comment(text: &str) -> usize {
    let (mut depth, mut at) = (0, 0);
    while let Some(pair) = text.as_bytes().get(at..at + 2) {
        let step = i32::from(pair == b"/*") - i32::from(pair == b"*/");
        depth += step;
        at += if step == 0 { 1 } else { 2 };
        if depth == 0 {
            return at;
        }
    }
    text.len()
}

/// The change in nesting that a token makes.
pub(super) fn nesting(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" | "<" => 1,
        ")" | "]" | "}" | ">" => -1,
        _ => 0,
    }
}

/// A statement at the top of a file, or under nothing but `let`s. Loops and classes are one statement.
#[derive(Clone, Debug)]
pub(super) struct Statement<'a> {
    pub tokens: Vec<Token<'a>>,
    lines: Range<usize>,
    /// A `let` above it sets a field other than `SchedModel`.
    is_overridden: bool,
    /// It is the whole body of a `let ... in`, so nothing can take its place but one statement.
    is_let_body: bool,
}

impl<'a> Statement<'a> {
    pub fn range(&self) -> Range<usize> {
        self.tokens[0].start..self.tokens[self.tokens.len() - 1].end()
    }

    pub fn keyword(&self) -> &'a str {
        self.tokens[0].text
    }

    /// The name that it declares, if any.
    pub fn name(&self) -> Option<Token<'a>> {
        let declares = matches!(
            self.keyword(),
            "def" | "defm" | "defvar" | "class" | "multiclass"
        );
        self.tokens
            .get(1)
            .copied()
            .filter(|name| declares && name.text.starts_with(is_word))
    }

    /// The position of the first token of a run of these `words`.
    pub fn find(&self, words: &[&str]) -> Option<usize> {
        self.tokens
            .windows(words.len())
            .position(|run| run.iter().map(|token| token.text).eq(words.iter().copied()))
    }

    /// Whether any number of other statements can take its place.
    pub fn is_replaceable(&self) -> bool {
        matches!(self.keyword(), "def" | "defm") && !self.is_overridden && !self.is_let_body
    }
}

pub(super) fn statements(text: &str) -> Vec<Statement<'_>> {
    let tokens = tokens(text);
    let breaks: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line = |token: &Token| breaks.partition_point(|&at| at < token.start) + 1;
    let (mut statements, mut blocks, mut pending) = (Vec::new(), Vec::new(), None);
    let mut rest = &tokens[..];
    while let Some(first) = rest.first() {
        let mut depth = 0;
        let is_last = |token: &Token| {
            depth += nesting(token.text);
            depth <= 0
                && match first.text {
                    "{" | "}" => true,
                    "let" => token.text == "in",
                    "include" => token.text.starts_with('"'),
                    "def" | "defm" | "class" | "multiclass" | "foreach" | "if" | "else"
                    | "defset" => matches!(token.text, ";" | "}"),
                    _ => token.text == ";",
                }
        };
        let length = if first.text == "{" {
            1
        } else {
            rest.iter()
                .position(is_last)
                .map_or(rest.len(), |at| at + 1)
        };
        let (run, after) = rest.split_at(length);
        rest = after;
        match first.text {
            "let" => {
                let sets_other = run
                    .windows(2)
                    .any(|pair| pair[1].text == "=" && pair[0].text != "SchedModel");
                pending = Some(sets_other || pending == Some(true));
            }
            "{" => blocks.push(pending.take() == Some(true)),
            "}" => drop(blocks.pop()),
            ";" => {}
            _ => statements.push(Statement {
                tokens: run.to_vec(),
                lines: line(first)..line(&run[length - 1]) + 1,
                is_overridden: blocks.contains(&true) || pending == Some(true),
                is_let_body: pending.take().is_some(),
            }),
        }
    }
    statements
}

/// Replacements of ranges of a text. They do not overlap; insertions at one offset keep their order.
#[derive(Clone, Debug, Default)]
pub(super) struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.push((range, text.into()));
    }

    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// The part `range` of `text` as edited, with the line endings of `text`.
    pub fn apply(mut self, text: &str, range: Range<usize>) -> String {
        self.0.sort_by_key(|(range, _)| (range.start, range.end));
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let (mut edited, mut at) = (String::new(), range.start);
        for (range, new) in self.0 {
            edited += &text[at..range.start.max(at)];
            edited += &new.replace("\r\n", "\n").replace('\n', newline);
            at = range.end.max(at);
        }
        edited + &text[at..range.end]
    }
}

pub(super) struct File<'a> {
    pub path: &'a Path,
    /// As a [`Place`] names it.
    pub name: String,
    pub text: &'a str,
    pub statements: Vec<Statement<'a>>,
}

impl<'a> File<'a> {
    pub fn open(records: &'a Records, name: &str) -> Option<Self> {
        let file = records
            .files()
            .iter()
            .find(|file| tree_path(file.path()) == name)?;
        Some(Self {
            path: file.path(),
            name: name.to_owned(),
            text: file.text(),
            statements: statements(file.text()),
        })
    }

    /// The statement on a line, if no other shares it.
    pub fn on_line(&self, line: usize) -> Option<&Statement<'a>> {
        let first = self
            .statements
            .partition_point(|statement| statement.lines.end <= line);
        let covers = |index: usize| {
            self.statements
                .get(index)
                .filter(|statement| statement.lines.contains(&line))
        };
        covers(first).filter(|_| covers(first + 1).is_none())
    }

    pub fn at(&self, place: Place) -> Option<&Statement<'a>> {
        self.on_line(place.line() as usize)
            .filter(|_| place.file() == self.name)
    }

    pub fn require(&self, place: Place, what: &str) -> Result<&Statement<'a>, FixError> {
        self.at(place).ok_or_else(|| shape_error(place, what))
    }

    /// Where text can follow a statement: past any comment that ends its line.
    pub fn after(&self, statement: &Statement) -> usize {
        let end = statement.range().end;
        let line = self.text[end..].lines().next().unwrap_or("");
        if line.trim().is_empty() || line.trim_start().starts_with("//") {
            end + line.len()
        } else {
            end
        }
    }

    pub fn edited(&self, edits: Edits) -> String {
        edits.apply(self.text, 0..self.text.len())
    }
}

pub(super) fn shape_error(place: impl ToString, what: &str) -> FixError {
    FixError::Shape {
        place: place.to_string(),
        what: what.to_owned(),
    }
}

/// The file of the model that is being fixed, and the new text of any file.
pub(super) struct Tree<'a> {
    records: &'a Records,
    pub model: File<'a>,
    pub changed: BTreeMap<PathBuf, String>,
}

impl<'a> Tree<'a> {
    pub fn new(records: &'a Records, model: Place) -> Result<Self, FixError> {
        let file =
            File::open(records, model.file()).ok_or_else(|| shape_error(model, "the model"))?;
        Ok(Self {
            records,
            model: file,
            changed: BTreeMap::new(),
        })
    }

    /// The new texts, and the diff to them.
    pub fn finish(self) -> (BTreeMap<PathBuf, String>, String) {
        let mut diff = String::new();
        for (path, new) in &self.changed {
            let old = self.records.files().iter().find(|file| file.path() == path);
            let name = tree_path(path);
            let from = old.map_or("/dev/null".to_owned(), |_| format!("a/{name}"));
            let lines = similar::TextDiff::from_lines(old.map_or("", |file| file.text()), new);
            diff += &lines
                .unified_diff()
                .header(&from, &format!("b/{name}"))
                .to_string();
        }
        (self.changed, diff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_are_found_through_lets_comments_and_strings() {
        let text = "include \"a\"\nlet SchedModel = M in {\ndef A : X<\"\\\";\"> { /* /* } */ */ }\n\
                    let Latency = 2 in\ndef B; // def C;\nforeach i = [1] in { def D#i; }\ndefm : Y<[{ ; }]>;\n}";
        let found = statements(text);
        let summary: Vec<_> = found
            .iter()
            .map(|s| (s.keyword(), s.lines.start, s.is_replaceable()))
            .collect();
        let expected = [
            ("include", 1, false),
            ("def", 3, true),
            ("def", 5, false),
            ("foreach", 6, false),
            ("defm", 7, true),
        ];
        assert_eq!(summary, expected);
    }

    #[test]
    fn edits_take_the_line_endings_of_the_file() {
        let mut edits = Edits::default();
        edits.insert(4, "c\n");
        edits.replace(0..1, "x");
        assert_eq!(edits.apply("a;\r\nb", 0..5), "x;\r\nc\r\nb");
    }
}
