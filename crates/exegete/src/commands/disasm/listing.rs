//! The rows of a disassembly: a listing for people, CSV or JSON.

use std::io::Write;

use exegete_isa::{Arch, Decoder, Inst, Isa, Style, Text};

use super::program::{Program, Stretch};
use super::symbols::printable;
use crate::output::Format;
use crate::table;

pub struct Listing<'a> {
    pub program: &'a Program<'a>,
    pub isa: &'a Isa,
    pub decoder: Decoder<'a>,
    pub style: Style,
    pub format: Format,
}

struct Row<'a> {
    address: u64,
    bytes: &'a [u8],
    /// `None` for data, and for bytes that do not decode.
    inst: Option<&'a Inst>,
    asm: &'a [u8],
    /// The address that it refers to, and whether `asm` shows that.
    target: Option<(u64, bool)>,
    /// The name of the symbol that holds the target, and the distance from it.
    symbol: Option<(&'a str, u64)>,
}

impl Listing<'_> {
    pub fn opening(&self) -> &'static str {
        match self.format {
            Format::Table => "",
            Format::Csv => "address,length,opcode,asm,hex,target\n",
            Format::Json => "[",
        }
    }

    pub fn closing(&self) -> &'static str {
        if self.format == Format::Json {
            "\n]\n"
        } else {
            ""
        }
    }

    /// The bytes at the start of `text` that only part it from what comes before.
    pub fn separator_len(&self, text: &[u8]) -> usize {
        usize::from(matches!(text.first(), Some(b',' | b'\n')))
    }

    /// The bytes of the row at `offset`, and whether they are an instruction, which `inst` then holds.
    #[inline]
    pub fn step(&self, stretch: &Stretch<'_>, offset: usize, inst: &mut Inst) -> (usize, bool) {
        let (bytes, room) = (&stretch.section[offset..], stretch.range.end - offset);
        if stretch.is_data {
            return (room.min(4), false);
        }
        match self.decoder.decode_into(bytes, inst) {
            Ok(size) => (size, true),
            Err(_) => (self.decoder.skip(bytes).min(room), false),
        }
    }

    pub fn write(&self, stretch: &Stretch<'_>, out: &mut Vec<u8>) {
        let symbols = &self.program.symbols;
        if self.format == Format::Table {
            if let Some(name) = stretch.heading {
                out.extend(format!("\nDisassembly of section {}:\n", printable(name)).bytes());
            }
            if let Some(index) = stretch.label {
                let address = stretch.address(stretch.range.start);
                out.extend(format!("\n{address:016x} <{}>:\n", symbols.name(index)).bytes());
            }
        }
        let (mut inst, mut text, mut directive) = (Inst::default(), Text::default(), Vec::new());
        let mut offset = stretch.range.start;
        while offset < stretch.range.end {
            let (size, is_inst) = self.step(stretch, offset, &mut inst);
            let (address, bytes) = (stretch.address(offset), &stretch.section[offset..][..size]);
            let mut row = Row {
                address,
                bytes,
                inst: None,
                asm: &[],
                target: None,
                symbol: None,
            };
            if is_inst {
                self.decoder.print(&inst, address, self.style, &mut text);
                let effects = self.isa.effects(&inst);
                let branch = effects
                    .target(address)
                    .map(|target| (target, self.style.targets));
                let is_shown = self.style.targets && self.program.arch != Arch::X86_64;
                row.target = branch.or_else(|| Some((effects.reference(address)?, is_shown)));
                row.symbol = row.target.and_then(|(target, is_shown)| {
                    // In an object file, what is not a branch is mostly still to be relocated.
                    let index = symbols
                        .holding(stretch.space, target)
                        .filter(|_| stretch.space == 0 || branch.is_some() || is_shown)?;
                    Some((symbols.name(index), target - symbols.all()[index].address))
                });
                (row.inst, row.asm) = (Some(&inst), text.as_bytes());
            } else {
                write_directive(bytes, &mut directive);
                row.asm = &directive;
            }
            match self.format {
                Format::Table => self.write_line(&row, stretch.is_data, out),
                Format::Csv => self.write_csv(&row, out),
                Format::Json => self.write_json(&row, out),
            }
            offset += size;
        }
    }

    fn write_line(&self, row: &Row<'_>, is_data: bool, out: &mut Vec<u8>) {
        let is_x86 = self.program.arch == Arch::X86_64;
        let mut columns = [b' '; 16 + 2 + 3 * 32];
        let (digits, len) = hex_digits(row.address);
        let start = 16 - len.max(8);
        columns[..16].copy_from_slice(&digits);
        columns[16] = b':';
        for (cell, &byte) in columns[18..].chunks_exact_mut(3).zip(row.bytes) {
            cell[..2].copy_from_slice(&HEX_PAIRS[usize::from(byte)]);
        }
        let width = row.bytes.len().clamp(if is_x86 { 10 } else { 4 }, 31);
        out.extend_from_slice(&columns[start..19 + 3 * width]);
        out.extend_from_slice(row.asm);
        let comment = if self.program.arch == Arch::AArch64 {
            &b"  // "[..]
        } else {
            b"  # "
        };
        if let Some((target, false)) = row.target {
            out.extend_from_slice(comment);
            write_hex(target, out);
        } else if row.inst.is_none() && !is_data {
            out.extend_from_slice(comment);
            out.extend_from_slice(b"invalid");
        }
        if let Some(symbol) = row.symbol {
            out.extend_from_slice(b" <");
            write_symbol(symbol, out);
            out.push(b'>');
        }
        out.push(b'\n');
    }

    fn opcode_name(&self, row: &Row<'_>) -> &str {
        row.inst
            .map_or("", |inst| self.isa.opcode(inst.opcode()).name())
    }

    fn write_csv(&self, row: &Row<'_>, out: &mut Vec<u8>) {
        write_hex(row.address, out);
        // Writing to a vector cannot fail.
        let _ = write!(out, ",{},{},", row.bytes.len(), self.opcode_name(row));
        write_csv_text(row.asm, out);
        out.push(b',');
        write_bytes(row.bytes, out);
        out.push(b',');
        write_csv_text(&target_text(row), out);
        out.push(b'\n');
    }

    fn write_json(&self, row: &Row<'_>, out: &mut Vec<u8>) {
        let string = |text: &[u8], out: &mut Vec<u8>| {
            let _ = serde_json::to_writer(
                out,
                &Some(String::from_utf8_lossy(text)).filter(|text| !text.is_empty()),
            );
        };
        let _ = write!(
            out,
            ",\n{{\"address\":{},\"length\":{},\"opcode\":",
            row.address,
            row.bytes.len()
        );
        string(self.opcode_name(row).as_bytes(), out);
        out.extend_from_slice(b",\"asm\":");
        string(row.asm, out);
        out.extend_from_slice(b",\"hex\":\"");
        write_bytes(row.bytes, out);
        out.extend_from_slice(b"\",\"target\":");
        string(&target_text(row), out);
        out.push(b'}');
    }
}

const HEX_PAIRS: [[u8; 2]; 256] = {
    let (mut pairs, mut byte, digits) = ([[0; 2]; 256], 0, b"0123456789abcdef");
    while byte < 256 {
        pairs[byte] = [digits[byte >> 4], digits[byte & 15]];
        byte += 1;
    }
    pairs
};

/// A number in hexadecimal, aligned right with blanks, and the count of its digits.
fn hex_digits(value: u64) -> ([u8; 16], usize) {
    let len = (value | 1).ilog2() as usize / 4 + 1;
    let pairs = value.to_be_bytes().map(|byte| HEX_PAIRS[usize::from(byte)]);
    let digits = pairs.as_flattened();
    (
        std::array::from_fn(|index| {
            if index < 16 - len {
                b' '
            } else {
                digits[index]
            }
        }),
        len,
    )
}

fn write_hex(value: u64, out: &mut Vec<u8>) {
    let (digits, len) = hex_digits(value);
    out.extend_from_slice(b"0x");
    out.extend_from_slice(&digits[16 - len..]);
}

fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(bytes.iter().flat_map(|&byte| HEX_PAIRS[usize::from(byte)]));
}

/// Sets `text` to the directive that assembles to `bytes`.
fn write_directive(bytes: &[u8], text: &mut Vec<u8>) {
    text.clear();
    for (index, byte) in bytes.iter().enumerate() {
        text.extend_from_slice(if index == 0 { b".byte 0x" } else { b", 0x" });
        write_bytes(&[*byte], text);
    }
}

fn write_symbol((name, distance): (&str, u64), out: &mut Vec<u8>) {
    out.extend_from_slice(name.as_bytes());
    if distance != 0 {
        out.push(b'+');
        write_hex(distance, out);
    }
}

/// The target by name, or else by address.
fn target_text(row: &Row<'_>) -> Vec<u8> {
    let mut text = Vec::new();
    match (row.symbol, row.target) {
        (Some(symbol), _) => write_symbol(symbol, &mut text),
        (None, Some((address, _))) => write_hex(address, &mut text),
        (None, None) => {}
    }
    text
}

/// Quotes text where it must be, and keeps it from acting as a spreadsheet formula.
fn write_csv_text(text: &[u8], out: &mut Vec<u8>) {
    let quote = text
        .iter()
        .any(|byte| matches!(byte, b',' | b'"'))
        .then_some(b'"');
    out.extend(quote);
    out.extend(table::is_formula(text).then_some(b'\''));
    for part in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(part);
        out.extend(part.ends_with(b"\"").then_some(b'"'));
    }
    out.extend(quote);
}
