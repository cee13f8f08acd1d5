use std::fmt;

use crate::lines::BYTE_ORDER_MARK;

/// What a profile's file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Nothing, or only white space.
    Empty,
    PerfData,
    PreAggregated,
    Fdata,
    Yaml,
}

impl Format {
    /// How much of a file [`Format::detect`] wants to see.
    pub const PREFIX: usize = 4096;

    /// Tells the format from the start of a file, or says what the file is instead.
    pub fn detect(start: &[u8]) -> Result<Format, &'static str> {
        let text = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start);
        let mut text = text.trim_ascii_start();
        while text.starts_with(b"#")
            && let Some(end) = memchr::memchr(b'\n', text)
        {
            text = text[end..].trim_ascii_start();
        }
        let word = text.split(u8::is_ascii_whitespace).next().unwrap_or(text);
        match word {
            [] if start.len() < Self::PREFIX => Ok(Format::Empty),
            _ if start.starts_with(b"PERFILE2") => Ok(Format::PerfData),
            [] | [b'0'..=b'5'] | b"no_lbr" | b"boltedcollection" => Ok(Format::Fdata),
            [b'E' | b'S' | b'B' | b'T' | b'R' | b'F' | b'f' | b'r'] => Ok(Format::PreAggregated),
            b"---" | b"header:" | [b'#' | b'%', ..] => Ok(Format::Yaml),
            _ if start.starts_with(b"2ELIFREP") => Err("a recording from a big-endian machine"),
            _ if start.starts_with(b"PERFFILE") => Err("a recording from before perf 3.4"),
            [0x7f, b'E', b'L', b'F', ..] => Err("an ELF file"),
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..] => {
                Err("a compressed file; unpack it, or pipe it in as `-`")
            }
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err("UTF-16 text; save it as UTF-8"),
            _ => Err("not perf.data, fdata, BOLT's YAML or pre-aggregated text"),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Format::Empty => "empty",
            Format::PerfData => "a perf recording",
            Format::PreAggregated => "pre-aggregated text",
            Format::Fdata => "fdata",
            Format::Yaml => "YAML",
        })
    }
}
