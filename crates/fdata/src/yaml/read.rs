//! Builds a profile straight from the parser's events, with no tree between.

use std::borrow::Cow;
use std::collections::BTreeSet;

use saphyr_parser::{Event, Parser, StrInput};

use super::{Block, Call, Function, Header, Profile, Successor};
use crate::error::{Error, quote};
use crate::profile::Kind;

type Result<T> = std::result::Result<T, Error>;

impl Profile {
    pub fn read(bytes: &[u8]) -> Result<Profile> {
        let text = str::from_utf8(bytes).map_err(|error| Error::Syntax {
            line: memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1,
            cause: "the text is not UTF-8".into(),
        })?;
        let mut reader = Reader {
            parser: Parser::new_from_str(text.trim_start_matches('\u{feff}')),
            line: 1,
        };
        let profile = reader.profile()?;
        match reader.next()? {
            Event::StreamEnd => Ok(profile),
            _ => Err(reader.error("a second document follows the profile")),
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
}

/// The profile's structure.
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
                    "profile-origin" => header.origins = split(&reader.text()?, ';'),
                    "profile-events" => header.events = split(&reader.text()?, ','),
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
        let blocks = function.blocks.iter();
        let indices = blocks.flat_map(|block| {
            block
                .successors
                .iter()
                .map(|edge| edge.index)
                .chain([block.index])
        });
        match indices.max().filter(|&index| index >= function.block_count) {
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

/// YAML's structure.
impl<'a> Reader<'a> {
    fn error(&self, cause: impl Into<String>) -> Error {
        Error::Syntax {
            line: self.line,
            cause: cause.into(),
        }
    }

    fn next(&mut self) -> Result<Event<'a>> {
        loop {
            let next = self
                .parser
                .next_event()
                .ok_or_else(|| self.error("the file ends early"))?;
            let (event, span) = next.map_err(|error| Error::Syntax {
                line: error.marker().line(),
                cause: error.info().to_owned(),
            })?;
            self.line = span.start.line();
            if !matches!(
                event,
                Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd
            ) {
                return Ok(event);
            }
        }
    }

    fn scalar(&self, event: Event<'a>) -> Result<Cow<'a, str>> {
        match event {
            Event::Scalar(text, ..) => Ok(text),
            _ => Err(self.error("expected a single value")),
        }
    }

    fn text(&mut self) -> Result<Cow<'a, str>> {
        let event = self.next()?;
        self.scalar(event)
    }

    fn choice(&mut self, choices: &[&str]) -> Result<usize> {
        let text = self.text()?;
        let found = choices
            .iter()
            .position(|choice| choice.eq_ignore_ascii_case(&text));
        found.ok_or_else(|| {
            self.error(format!(
                "expected {}, found {}",
                choices.join(" or "),
                quote(text.as_bytes())
            ))
        })
    }

    fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let text = self.text()?;
        let value = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        let value = value.ok().and_then(|value| value.try_into().ok());
        value.ok_or_else(|| {
            self.error(format!(
                "expected a number in range, found {}",
                quote(text.as_bytes())
            ))
        })
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self, Event<'a>) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        match self.next()? {
            Event::SequenceStart(..) => {}
            Event::Scalar(text, ..) if matches!(&*text, "" | "~") => return Ok(items),
            _ => return Err(self.error("expected a list")),
        }
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items),
                event => items.push(item(self, event)?),
            }
        }
    }

    fn mapping(
        &mut self,
        start: Event,
        required: &[&str],
        mut member: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        if !matches!(start, Event::MappingStart(..)) {
            return Err(self.error(format!("expected a mapping with `{}`", required[0])));
        }
        let line = self.line;
        let mut seen = 0u32;
        loop {
            let key = match self.next()? {
                Event::MappingEnd => break,
                event => self.scalar(event)?,
            };
            let bit = required
                .iter()
                .position(|name| *name == key)
                .map_or(0, |at| 1 << at);
            if seen & bit != 0 {
                return Err(self.error(format!("`{key}` is given twice")));
            }
            seen |= bit;
            member(self, &key)?;
        }
        match required.get(seen.trailing_ones() as usize) {
            Some(key) => Err(Error::Syntax {
                line,
                cause: format!("`{key}` is missing"),
            }),
            None => Ok(()),
        }
    }

    fn skip(&mut self) -> Result<()> {
        let mut depth = 0;
        loop {
            match self.next()? {
                Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
                Event::MappingEnd | Event::SequenceEnd => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                return Ok(());
            }
        }
    }
}

fn split(text: &str, separator: char) -> BTreeSet<String> {
    // A comma between the slashes of `cpu/event=0xc4,umask=0x20/` is part of the name.
    let mut in_terms = false;
    let parts = text.split(|c| {
        in_terms ^= c == '/';
        c == separator && !(in_terms && separator == ',')
    });
    parts
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .map(str::to_owned)
        .collect()
}
