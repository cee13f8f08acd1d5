//! Builds a profile straight from the parser's events, with no tree between.

use std::collections::BTreeSet;

use saphyr_parser::Event;

use super::events::{Reader, Result};
use super::{Block, Call, Function, Header, Profile, Successor, quick};
use crate::error::quote;
use crate::profile::Kind;

impl Profile {
    pub fn read(bytes: &[u8]) -> Result<Profile> {
        quick::read(bytes).map_or_else(|| Self::read_any_layout(bytes), Ok)
    }

    pub(super) fn read_any_layout(bytes: &[u8]) -> Result<Profile> {
        let mut reader = Reader::new(bytes)?;
        let profile = reader.profile()?;
        match reader.next()? {
            Event::StreamEnd => Ok(profile),
            _ => Err(reader.error("a second document follows the profile")),
        }
    }
}

impl Reader<'_> {
    fn profile(&mut self) -> Result<Profile> {
        let mut profile = Profile::default();
        let mut had_probes = false;
        let start = self.next()?;
        self.mapping(start, &["header", "functions"], |reader, key| {
            match key {
                "header" => profile.header = reader.header()?,
                "functions" => profile.functions = reader.list(Self::function)?,
                _ => {
                    had_probes |= key == "pseudo_probe_desc";
                    reader.skip()?;
                }
            }
            Ok(())
        })?;
        profile.header.had_probes = had_probes;
        Ok(profile)
    }

    fn header(&mut self) -> Result<Header> {
        let mut header = Header {
            depth_first: true,
            std_hash: true,
            ..Header::default()
        };
        let start = self.next()?;
        self.mapping(
            start,
            &["profile-version", "binary-name", "profile-flags"],
            |reader, key| {
                match key {
                    "profile-version" => drop(reader.choice(&["1"])?),
                    "binary-name" => header.binary_name = reader.text()?.into(),
                    "binary-build-id" => {
                        let id = reader.text()?;
                        header.build_id = (!matches!(&*id, "" | "<unknown>")).then(|| id.into());
                    }
                    "profile-flags" => {
                        let flags = reader.list(|reader, flag| reader.scalar(flag))?;
                        let has = |name| flags.iter().any(|flag| flag == name);
                        header.kind = has("sample")
                            .then_some(Kind::Basic)
                            .or(has("lbr").then_some(Kind::Branches));
                        header.has_memory_events = has("memevent");
                    }
                    "profile-origin" => header.origins = set(reader.text()?.split(';')),
                    "profile-events" => header.events = events(&reader.text()?),
                    "dfs-order" => header.depth_first = reader.choice(&["false", "true"])? == 1,
                    "hash-func" => header.std_hash = reader.choice(&["xxh3", "std-hash"])? == 1,
                    _ => reader.skip()?,
                }
                Ok(())
            },
        )?;
        Ok(header)
    }

    fn function(&mut self, start: Event) -> Result<Function> {
        let mut function = Function::default();
        self.mapping(
            start,
            &["name", "fid", "hash", "exec", "nblocks"],
            |reader, key| {
                match key {
                    "name" => function.name = reader.text()?.into(),
                    "fid" => function.id = reader.number()?,
                    "hash" => function.hash = reader.number()?,
                    "exec" => function.entries = reader.number()?,
                    "extern" => function.external_entries = reader.number()?,
                    "nblocks" => function.block_count = reader.number()?,
                    "blocks" => function.blocks = reader.list(Self::block)?,
                    _ => reader.skip()?,
                }
                Ok(())
            },
        )?;
        match function.stray_block() {
            Some(index) => Err(self.error(format!(
                "{} has {} blocks, yet names block {index}",
                quote(function.name.as_bytes()),
                function.block_count
            ))),
            None => Ok(function),
        }
    }

    fn block(&mut self, start: Event) -> Result<Block> {
        let mut block = Block::default();
        self.mapping(start, &["bid", "insns"], |reader, key| {
            match key {
                "bid" => block.index = reader.number()?,
                "insns" => block.instructions = reader.number()?,
                "hash" => block.hash = reader.number()?,
                "exec" => block.entries = reader.number()?,
                "events" => block.samples = reader.number()?,
                "calls" => block.calls = reader.list(Self::call)?,
                "succ" => block.successors = reader.list(Self::successor)?,
                _ => reader.skip()?,
            }
            Ok(())
        })?;
        Ok(block)
    }

    fn call(&mut self, start: Event) -> Result<Call> {
        let mut call = Call::default();
        self.mapping(start, &["off", "fid", "cnt"], |reader, key| {
            match key {
                "off" => call.offset = reader.number()?,
                "fid" => call.callee = reader.number()?,
                "disc" => call.entry = reader.number()?,
                "cnt" => call.counts.taken = reader.number()?,
                "mis" => call.counts.mispredicted = reader.number()?,
                _ => reader.skip()?,
            }
            Ok(())
        })?;
        Ok(call)
    }

    fn successor(&mut self, start: Event) -> Result<Successor> {
        let mut edge = Successor::default();
        self.mapping(start, &["bid", "cnt"], |reader, key| {
            match key {
                "bid" => edge.index = reader.number()?,
                "cnt" => edge.counts.taken = reader.number()?,
                "mis" => edge.counts.mispredicted = reader.number()?,
                _ => reader.skip()?,
            }
            Ok(())
        })?;
        Ok(edge)
    }
}

/// BOLT separates events by commas, and exegete by blanks.
fn events(text: &str) -> BTreeSet<String> {
    // A comma between the slashes of `cpu/event=0xc4,umask=0x20/` is part of the name.
    let mut in_terms = false;
    set(text.split(|c: char| {
        in_terms ^= c == '/';
        c.is_whitespace() || (c == ',' && !in_terms)
    }))
}

fn set<'a>(parts: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    parts
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .map(str::to_owned)
        .collect()
}
