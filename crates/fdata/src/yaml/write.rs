use std::collections::BTreeSet;
use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use super::{Block, Header, Profile};
use crate::profile::Kind;

impl Profile {
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        write_header(&mut out, &self.header)?;
        let none = if self.functions.is_empty() { " []" } else { "" };
        writeln!(out, "functions:{none}")?;
        for function in &self.functions {
            writeln!(out, "  - name:            {}", Text(&function.name))?;
            writeln!(out, "    fid:             {}", function.id)?;
            writeln!(out, "    hash:            0x{:X}", function.hash)?;
            writeln!(out, "    exec:            {}", function.entries)?;
            if function.external_entries > 0 {
                writeln!(out, "    extern:          {}", function.external_entries)?;
            }
            writeln!(out, "    nblocks:         {}", function.block_count)?;
            if !function.blocks.is_empty() {
                writeln!(out, "    blocks:")?;
            }
            for block in &function.blocks {
                write_block(&mut out, block)?;
            }
        }
        writeln!(out, "...")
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
    writeln!(
        out,
        "  profile-events:  {}",
        Text(&join(&header.events, ","))
    )?;
    writeln!(out, "  dfs-order:       {}", header.depth_first)?;
    let hash = if header.std_hash { "std-hash" } else { "xxh3" };
    writeln!(out, "  hash-func:       {hash}")
}

fn write_block(out: &mut impl Write, block: &Block) -> io::Result<()> {
    writeln!(out, "      - bid:             {}", block.index)?;
    writeln!(out, "        insns:           {}", block.instructions)?;
    if block.hash != 0 {
        writeln!(out, "        hash:            0x{:X}", block.hash)?;
    }
    if block.entries > 0 {
        writeln!(out, "        exec:            {}", block.entries)?;
    }
    if block.samples > 0 {
        writeln!(out, "        events:          {}", block.samples)?;
    }
    write_list(out, "calls:", &block.calls, |out, call| {
        let (entry, mispredicted) = (
            Optional("disc", call.entry.into()),
            Optional("mis", call.counts.mispredicted),
        );
        let (offset, callee, taken) = (call.offset, call.callee, call.counts.taken);
        write!(
            out,
            "off: 0x{offset:X}, fid: {callee}{entry}, cnt: {taken}{mispredicted}"
        )
    })?;
    write_list(out, "succ:", &block.successors, |out, edge| {
        let mispredicted = Optional("mis", edge.counts.mispredicted);
        write!(
            out,
            "bid: {}, cnt: {}{mispredicted}",
            edge.index, edge.counts.taken
        )
    })
}

fn write_list<W: Write, T>(
    out: &mut W,
    key: &str,
    items: &[T],
    write_item: impl Fn(&mut W, &T) -> io::Result<()>,
) -> io::Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    write!(out, "        {key:<17}[")?;
    for (index, item) in items.iter().enumerate() {
        out.write_all(if index == 0 { b" { " } else { b", { " })?;
        write_item(out, item)?;
        out.write_all(b" }")?;
    }
    out.write_all(b" ]\n")
}

/// A member of a flow mapping that is left out when it is zero.
struct Optional(&'static str, u64);

impl Display for Optional {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.1 {
            0 => Ok(()),
            value => write!(f, ", {}: {value}", self.0),
        }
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
