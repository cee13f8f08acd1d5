//! Scalars, lists and mappings from a YAML parser's events.

use std::borrow::Cow;

use saphyr_parser::{Event, Parser, StrInput};

use crate::error::{Error, quote};

pub type Result<T> = std::result::Result<T, Error>;

pub struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|error| Error::Syntax {
            line: memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1,
            cause: "the text is not UTF-8".into(),
        })?;
        Ok(Self {
            parser: Parser::new_from_str(text.trim_start_matches('\u{feff}')),
            line: 1,
        })
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::Syntax {
            line: self.line,
            cause: cause.into(),
        }
    }

    pub fn next(&mut self) -> Result<Event<'a>> {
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

    pub fn scalar(&self, event: Event<'a>) -> Result<Cow<'a, str>> {
        match event {
            Event::Scalar(text, ..) => Ok(text),
            _ => Err(self.error("expected a single value")),
        }
    }

    pub fn text(&mut self) -> Result<Cow<'a, str>> {
        let event = self.next()?;
        self.scalar(event)
    }

    pub fn choice(&mut self, choices: &[&str]) -> Result<usize> {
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

    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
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

    pub fn list<T>(&mut self, item: impl Fn(&mut Self, Event<'a>) -> Result<T>) -> Result<Vec<T>> {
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

    pub fn mapping(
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

    pub fn skip(&mut self) -> Result<()> {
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
