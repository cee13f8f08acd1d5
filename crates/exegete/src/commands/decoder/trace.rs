//! `--trace-decode`: follows some bytes through every table that they are long enough for.

use std::fmt::Write;

use anyhow::{Result, bail};
use exegete_decodergen::{Decoder, Trace, Word};

/// How bytes in memory form `Inst`. A description does not say: in LLVM, each target's C++ does.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ByteOrder {
    /// The first byte is the lowest
    Little,
    /// The first byte is the highest, so a word can be given as a number
    Big,
    /// Little-endian halves, the first highest, as in Thumb-2
    LittleHalves,
    /// Big-endian halves, the first lowest, as in M68k
    BigHalves,
}

impl ByteOrder {
    fn of_target(name: &str) -> Self {
        match name {
            "Lanai" | "Sparc" | "SystemZ" => Self::Big,
            "M68k" => Self::BigHalves,
            "ARC" | "AVR" | "CSKY" => Self::LittleHalves,
            _ => Self::Little,
        }
    }

    fn word(self, bytes: &[u8]) -> Word {
        let mut bytes = bytes.to_vec();
        if matches!(self, Self::LittleHalves | Self::BigHalves) {
            bytes.chunks_mut(2).for_each(<[u8]>::reverse);
        }
        if matches!(self, Self::Big | Self::LittleHalves) {
            bytes.reverse();
        }
        Word::from_le_bytes(&bytes)
    }
}

pub fn run(decoder: &Decoder, bytes: &[u8], order: Option<ByteOrder>) -> Result<String> {
    let set = decoder.set();
    let order = order.unwrap_or(ByteOrder::of_target(set.name));
    let mut text = String::new();
    // Tables in which the word matches nothing come first, so that the answer ends the output.
    let mut matches = String::new();
    for (table, tree) in decoder.tables() {
        let needed = table.width.div_ceil(8) as usize;
        if bytes.len() < needed && !set.variable_length {
            continue;
        }
        let bytes = &bytes[..needed.min(bytes.len())];
        let (word, length) = (order.word(bytes), 8 * bytes.len() as u32);
        let found = tree
            .candidates(word, |_| {})
            .any(|id| set.encoding(id).matches(word));
        let out = if found { &mut matches } else { &mut text };
        let trace = Trace {
            set,
            tree,
            word,
            length,
        };
        write!(out, "{}: word {}\n{trace}", table.name(), word.hex(length))?;
    }
    text.push_str(&matches);
    if text.is_empty() {
        let Some(shortest) = set.tables.iter().map(|table| table.width / 8).min() else {
            bail!("{} has no encodings", set.name);
        };
        bail!(
            "the shortest instruction of {} has {shortest} bytes, and --trace-decode has {}",
            set.name,
            bytes.len()
        );
    }
    Ok(text)
}
