//! `--trace-decode`: follows some bytes through every table that they are long enough for.

use std::fmt::Write;

use anyhow::{Result, bail};
use exegete_decodergen::{ByteOrder, Decoder, Trace, Word};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// The first byte is the lowest
    Little,
    /// The first byte is the highest, so a word can be given as a number
    Big,
    /// Little-endian halves, the first highest, as in Thumb-2
    LittleHalves,
    /// Big-endian halves, the first lowest, as in M68k
    BigHalves,
}

pub fn run(decoder: &Decoder, bytes: &[u8], order: Option<Order>) -> Result<String> {
    let set = decoder.set();
    let order = match order {
        None => ByteOrder::of_target(set.name),
        Some(Order::Little) => ByteOrder::Little,
        Some(Order::Big) => ByteOrder::Big,
        Some(Order::LittleHalves) => ByteOrder::LittleHalves,
        Some(Order::BigHalves) => ByteOrder::BigHalves,
    };
    let mut text = String::new();
    // Tables in which the word matches nothing come first, so that the answer ends the output.
    let mut matches = String::new();
    for (table, tree) in decoder.tables() {
        let needed = table.width.div_ceil(8) as usize;
        if bytes.len() < needed && !set.variable_length {
            continue;
        }
        let mut bytes = bytes[..needed.min(bytes.len())].to_vec();
        order.rearrange(&mut bytes);
        let (word, length) = (Word::from_le_bytes(&bytes), 8 * bytes.len() as u32);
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
        let shortest = set
            .tables
            .iter()
            .map(|table| table.width / 8)
            .min()
            .unwrap_or(0);
        bail!(
            "the shortest instruction of {} has {shortest} bytes, and --trace-decode has {}",
            set.name,
            bytes.len()
        );
    }
    Ok(text)
}
