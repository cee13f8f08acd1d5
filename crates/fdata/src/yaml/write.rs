//! Writes YAML in the layout that BOLT gives it.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use super::{Block, Function, Header, Profile};
use crate::digits;
use crate::profile::Kind;

impl Profile {
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut writer = Writer::new(out, &self.header)?;
        self.functions
            .iter()
            .try_for_each(|function| writer.add(function))?;
        writer.finish()
    }
}

/// Writes a profile one function at a time, so that it need not be in memory.
pub struct Writer<W> {
    out: W,
    text: Fields,
    is_empty: bool,
}

impl<W: Write> Writer<W> {
    pub fn new(mut out: W, header: &Header) -> io::Result<Self> {
        write_header(&mut out, header)?;
        out.write_all(b"functions:")?;
        Ok(Self {
            out,
            text: Fields(Vec::new()),
            is_empty: true,
        })
    }

    pub fn add(&mut self, function: &Function) -> io::Result<()> {
        self.is_empty = false;
        write!(self.out, "\n  - name:            {}", Text(&function.name))?;
        let text = &mut self.text;
        text.0.clear();
        text.decimal("\n    fid:             ", function.id);
        text.hex("\n    hash:            ", function.hash);
        text.decimal("\n    exec:            ", function.entries);
        text.unless_zero("\n    extern:          ", function.external_entries);
        text.decimal("\n    nblocks:         ", function.block_count);
        if !function.blocks.is_empty() {
            text.push("\n    blocks:");
        }
        for block in &function.blocks {
            text.block(block);
            self.out.write_all(&text.0)?;
            text.0.clear();
        }
        self.out.write_all(&text.0)
    }

    pub fn finish(mut self) -> io::Result<()> {
        let none = if self.is_empty { " []" } else { "" };
        writeln!(self.out, "{none}\n...")
    }
}

fn write_header(out: &mut impl Write, header: &Header) -> io::Result<()> {
    let join = |set: &BTreeSet<String>, separator| {
        Vec::from_iter(set.iter().map(String::as_str)).join(separator)
    };
    let kind = header.kind.map(|kind| match kind {
        Kind::Branches => "lbr",
        Kind::Basic => "sample",
    });
    let flags = Vec::from_iter(
        kind.into_iter()
            .chain(header.has_memory_events.then_some("memevent")),
    );
    // llvm-bolt refuses a comma here, even within one event's name, and only searches the text.
    let events = header
        .events
        .iter()
        .map(|event| event.replace(',', ";").replace(char::is_whitespace, "_"))
        .collect();
    let build_id = header.build_id.as_deref().unwrap_or("<unknown>");
    writeln!(out, "---\nheader:\n  profile-version: 1")?;
    writeln!(out, "  binary-name:     {}", Text(&header.binary_name))?;
    writeln!(out, "  binary-build-id: {}", Text(build_id))?;
    writeln!(out, "  profile-flags:   [ {} ]", flags.join(", "))?;
    writeln!(
        out,
        "  profile-origin:  {}",
        Text(&join(&header.origins, "; "))
    )?;
    writeln!(out, "  profile-events:  {}", Text(&join(&events, " ")))?;
    writeln!(out, "  dfs-order:       {}", header.depth_first)?;
    let hash = if header.std_hash { "std-hash" } else { "xxh3" };
    writeln!(out, "  hash-func:       {hash}")
}

/// Keys, each with the layout before it, and their numbers.
struct Fields(Vec<u8>);

impl Fields {
    #[inline]
    fn push(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn decimal(&mut self, key: &str, value: impl Into<u64>) {
        self.push(key);
        digits::push_decimal(&mut self.0, value.into());
    }

    #[inline]
    fn hex(&mut self, key: &str, value: impl Into<u64>) {
        self.push(key);
        self.push("0x");
        digits::push_upper_hex(&mut self.0, value.into());
    }

    #[inline]
    fn unless_zero(&mut self, key: &str, value: u64) {
        if value > 0 {
            self.decimal(key, value);
        }
    }

    fn list<T>(&mut self, key: &str, items: &[T], members: impl Fn(&mut Self, &T)) {
        for (index, item) in items.iter().enumerate() {
            self.push(if index == 0 { key } else { " }, { " });
            members(self, item);
        }
        if !items.is_empty() {
            self.push(" } ]");
        }
    }

    fn block(&mut self, block: &Block) {
        self.decimal("\n      - bid:             ", block.index);
        self.decimal("\n        insns:           ", block.instructions);
        if block.hash != 0 {
            self.hex("\n        hash:            ", block.hash);
        }
        self.unless_zero("\n        exec:            ", block.entries);
        self.unless_zero("\n        events:          ", block.samples);
        self.list(
            "\n        calls:           [ { ",
            &block.calls,
            |text, call| {
                text.hex("off: ", call.offset);
                text.decimal(", fid: ", call.callee);
                text.unless_zero(", disc: ", call.entry.into());
                text.decimal(", cnt: ", call.counts.taken);
                text.unless_zero(", mis: ", call.counts.mispredicted);
            },
        );
        self.list(
            "\n        succ:            [ { ",
            &block.successors,
            |text, edge| {
                text.decimal("bid: ", edge.index);
                text.decimal(", cnt: ", edge.counts.taken);
                text.unless_zero(", mis: ", edge.counts.mispredicted);
            },
        );
    }
}

/// A string, quoted unless no YAML reader could take it for anything else.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0;
        let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && text
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
        let keywords = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
        if is_word && !keywords.iter().any(|word| word.eq_ignore_ascii_case(text)) {
            return f.write_str(text);
        }
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return write!(f, "'{}'", text.replace('\'', "''"));
        }
        f.write_char('"')?;
        for c in text.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                ' '..='~' => f.write_char(c)?,
                _ => write!(f, "\\U{:08X}", u32::from(c))?,
            }
        }
        f.write_char('"')
    }
}
