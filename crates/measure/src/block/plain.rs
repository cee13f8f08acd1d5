//! Assembles text of plain instructions and labels, in less time than an assembler takes to start.
//!
//! It may only decline. The system's assembler defines the result, and reports every mistake.

use std::cell::Cell;

use exegete_isa::Isa;
use exegete_isa::x86::PlainAssembler;
use hex::FromHex;
use rustc_hash::FxHashMap;

use super::link::LINE_LABEL;
use super::{Block, MOST_CODE};

/// Each pass lengthens the branches that the last one put out of reach. Real code needs a few.
const MOST_PASSES: usize = 16;

/// Some code, and the branch to a label that ends it.
#[derive(Default)]
struct Stretch<'a> {
    start: usize,
    code: Vec<u8>,
    /// Empty at the end of the text.
    branch: &'a str,
    branch_bytes: Vec<u8>,
}

/// A stretch, and an offset in its code.
type Place = (usize, usize);

struct Program<'a> {
    assembler: PlainAssembler<'a>,
    stretches: Vec<Stretch<'a>>,
    /// Only a number may label several places.
    labels: FxHashMap<&'a str, Vec<Place>>,
    lines: Vec<(Place, usize)>,
}

/// `source` is what the assembler would get.
pub fn block(source: &str, isa: &Isa) -> Option<Block> {
    let mut program = Program {
        assembler: PlainAssembler::new(isa)?,
        stretches: vec![Stretch::default()],
        labels: FxHashMap::default(),
        lines: Vec::new(),
    };
    for line in source.lines() {
        let (code, _comment) = line.split_once('#').unwrap_or((line, ""));
        code.split(';')
            .try_for_each(|statement| program.add(statement))?;
    }
    for _ in 0..MOST_PASSES {
        if program.aim_branches()? {
            return program.finish();
        }
    }
    None
}

impl<'a> Program<'a> {
    fn add(&mut self, statement: &'a str) -> Option<()> {
        let index = self.stretches.len() - 1;
        let stretch = &mut self.stretches[index];
        let mut statement = statement.trim_ascii();
        while let Some((label, rest)) = statement
            .split_once(':')
            .filter(|(label, _)| is_label(label))
        {
            let place = (index, stretch.code.len());
            if let Some(line) = label.strip_prefix(LINE_LABEL) {
                self.lines.push((place, line.parse().ok()?));
            } else {
                let places = self.labels.entry(label).or_default();
                (places.is_empty() || is_number(label)).then(|| places.push(place))?;
            }
            statement = rest.trim_ascii_start();
        }
        if let Some(bytes) = statement.strip_prefix(".byte 0x") {
            let byte = |digits: &str| <[u8; 1]>::from_hex(digits).ok();
            return bytes
                .split(",0x")
                .try_for_each(|digits| byte(digits).map(|byte| stretch.code.extend(byte)));
        }
        let is_branch = Cell::new(false);
        let note_branch = |_: &str| {
            is_branch.set(true);
            None
        };
        if statement.is_empty()
            || self
                .assembler
                .assemble(statement, note_branch, &mut stretch.code)
        {
            return Some(());
        }
        stretch.branch = statement;
        is_branch
            .get()
            .then(|| self.stretches.push(Stretch::default()))
    }

    /// Encodes each branch for the present sizes of all, and says whether those stayed the same.
    fn aim_branches(&mut self) -> Option<bool> {
        let mut end = 0;
        for stretch in &mut self.stretches {
            stretch.start = end;
            end += stretch.code.len() + stretch.branch_bytes.len();
        }
        let mut is_settled = true;
        for index in 0..self.stretches.len() - 1 {
            let end = self.stretches[index + 1].start;
            let displacement =
                |label: &str| Some(self.offset(self.target(label, index)?) as i64 - end as i64);
            let mut bytes = Vec::new();
            self.assembler
                .assemble(self.stretches[index].branch, displacement, &mut bytes)
                .then_some(())?;
            let old = std::mem::replace(&mut self.stretches[index].branch_bytes, bytes);
            is_settled &= old.len() == self.stretches[index].branch_bytes.len();
        }
        Some(is_settled)
    }

    /// Where `label` is, for the branch at the end of stretch `from`.
    fn target(&self, label: &str, from: usize) -> Option<Place> {
        if !label.starts_with(|first: char| first.is_ascii_digit()) {
            return self.labels.get(label)?.first().copied();
        }
        let (number, direction) = label.split_at_checked(label.len() - 1)?;
        let places = self.labels.get(number)?;
        let (before, after) =
            places.split_at(places.partition_point(|&(stretch, _)| stretch <= from));
        match direction {
            "b" => before.last().copied(),
            "f" => after.first().copied(),
            _ => None,
        }
    }

    fn offset(&self, (stretch, offset): Place) -> usize {
        self.stretches[stretch].start + offset
    }

    fn finish(self) -> Option<Block> {
        let parts = self
            .stretches
            .iter()
            .flat_map(|stretch| [&stretch.code[..], &stretch.branch_bytes]);
        let code = parts.collect::<Vec<_>>().concat();
        let lines = self
            .lines
            .iter()
            .map(|&(place, line)| (self.offset(place), line));
        (1..=MOST_CODE).contains(&code.len()).then(|| Block {
            code,
            lines: lines.collect(),
            ..Block::default()
        })
    }
}

fn is_label(text: &str) -> bool {
    let is_part = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let name = text.strip_prefix(".L").unwrap_or(text);
    let may_start =
        name.len() < text.len() || !name.starts_with(|first: char| first.is_ascii_digit());
    is_number(text) || !text.is_empty() && may_start && name.bytes().all(is_part)
}

/// One that means the same as a label and before `b` or `f`: no leading zero.
fn is_number(text: &str) -> bool {
    matches!(text.as_bytes(), [b'1'..=b'9'] | [b'1'..=b'9', b'0'..=b'9'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(source: &str) -> Option<String> {
        block(source, Isa::x86_64()).map(|block| hex::encode(block.code))
    }

    #[test]
    fn labels_comments_and_listed_bytes_are_understood() {
        let source = "1: dec %rcx # count; nop\njz 1f; jmp 1b\n1: .Lend: .byte 0x0f,0x0b\n";
        assert_eq!(code(source).unwrap(), "48ffc97402ebf90f0b");
    }

    #[test]
    fn a_branch_is_long_only_where_it_must_be() {
        let around = |nops| code(&format!("top: {} jne top", "nop;".repeat(nops))).unwrap();
        assert!(around(126).ends_with("907580"));
        assert!(around(127).ends_with("900f857bffffff"));
        // The second branch grows, and puts the first one's label out of reach.
        let both = format!(
            "jmp a; jmp b; {} a: {} b:",
            "nop;".repeat(124),
            "nop;".repeat(9)
        );
        assert!(code(&both).unwrap().starts_with("e981000000e98500000090"));
    }

    #[test]
    fn each_line_keeps_its_offset() {
        let source = format!("{LINE_LABEL}1: jmp a\n\n{LINE_LABEL}3: a: nop");
        let lines = block(&source, Isa::x86_64()).unwrap().lines;
        assert_eq!(lines, [(0, 1), (2, 3)]);
    }

    #[test]
    fn mistakes_and_all_that_is_not_plain_are_declined() {
        for source in [
            "",
            "a:",
            "a: a: nop",
            "jmp away",
            "jmp 16",
            "1: jmp 1f",
            "nop /* a */",
            ".p2align 4; nop",
            "add $010, %eax",
            "add $1+1, %eax",
            "add %rax, %ebx",
            "add $1, (%rax)",
            "add % rax, %rbx",
            "addq%rax, %rbx",
            "add %rax, %rbx,",
            "mov (), %eax",
            "mov a(%rip), %eax",
            "mov %ah, %sil",
            "mov (%rax,%rsp), %eax",
            "movb $256, %al",
            "é",
            "jmp 1é",
            ".byte 0x100",
        ] {
            assert_eq!(code(source), None, "{source}");
        }
    }
}
