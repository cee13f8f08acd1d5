//! Writes fdata.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::digits;
use crate::profile::{Kind, Location, Profile};

impl Profile {
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        // llvm-bolt reads the two headers in this order only, although perf2bolt swaps them.
        if self.header.kind == Some(Kind::Basic) {
            let events = self.header.events.iter();
            let events: String = events
                .map(|event| format!(" {}", event.replace(char::is_whitespace, "_")))
                .collect();
            writeln!(out, "no_lbr{events}")?;
        }
        if self.header.bolted == Some(true) {
            writeln!(out, "boltedcollection")?;
        }
        let names: Vec<_> = self.names().map(|(_, name)| escape(name)).collect();
        let mut line = Vec::new();
        let mut write = |no_symbol: u8, locations: &[Location], counts: &[u64]| {
            line.clear();
            for location in locations {
                line.extend([no_symbol + u8::from(location.is_symbol), b' ']);
                line.extend_from_slice(&names[location.name.index()]);
                line.push(b' ');
                digits::push_lower_hex(&mut line, location.offset);
                line.push(b' ');
            }
            line.pop();
            for &count in counts {
                line.push(b' ');
                digits::push_decimal(&mut line, count);
            }
            line.push(b'\n');
            out.write_all(&line)
        };
        for branch in self.branches() {
            let counts = [branch.counts.mispredicted, branch.counts.taken];
            write(b'0', &[branch.from, branch.to], &counts)?;
        }
        for sample in self.samples() {
            write(b'0', &[sample.at], &[sample.count])?;
        }
        for access in self.accesses() {
            write(b'3', &[access.at, access.data], &[access.count])?;
        }
        Ok(())
    }
}

fn escape(name: &[u8]) -> Cow<'_, [u8]> {
    // With no early exit, the compiler tests many bytes at once.
    if name.iter().fold(true, |is_plain, &byte| {
        is_plain & (byte > b' ') & (byte != b'\\')
    }) {
        return name.into();
    }
    let mut escaped = Vec::with_capacity(name.len());
    for &byte in name {
        match byte {
            b' ' | b'\\' | b'\t' => escaped.extend([b'\\', byte]),
            // The format has no way to spell these, and one must not start a line of its own.
            b'\n' | b'\r' | b'\x0c' => escaped.push(b'?'),
            _ => escaped.push(byte),
        }
    }
    escaped.into()
}
