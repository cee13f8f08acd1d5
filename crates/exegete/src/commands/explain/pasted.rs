//! What to explain of assembly text: its marked regions, or else its loops, or else all of it.

use std::ops::Range;

use anyhow::Result;
use exegete_isa::{Arch, Flow, Inst, Isa};
use exegete_measure::block::Problem;

use super::{Options, Origin, Subject};
use crate::commands::measure::source::Source;

const BEGIN: &str = "LLVM-MCA-BEGIN";
const END: &str = "LLVM-MCA-END";
/// Directives that make no code, and that one assembler or another may not know.
const DESCRIPTIVE: [&str; 8] = [
    ".cfi_", ".loc", ".file", ".size", ".type", ".ident", ".addrsig", ".note",
];

pub fn subjects(source: &Source, options: &Options, isa: &'static Isa) -> Result<Vec<Subject>> {
    let report = |problem: Problem| source.report(&problem);
    let regions = regions(&source.text).map_err(report)?;
    let code = Source {
        name: source.name.clone(),
        text: only_code(&source.text),
    };
    let assembled = code.assemble(&options.source.assembler, isa, options.target.syntax.into());
    let block = assembled.inspect_err(|_| suggest_target(&source.text, isa.arch()))?;
    let decoded = block.decode(isa).map_err(report)?;
    let code: Vec<(u64, Inst)> = decoded
        .iter()
        .map(|&(offset, inst)| (offset as u64, inst))
        .collect();
    let lines: Vec<usize> = decoded
        .iter()
        .map(|(offset, _)| block.line_at(*offset).unwrap_or(1))
        .collect();

    let subject = |name: Option<&str>, span: Range<usize>| {
        let (address, last) = &code[span.end - 1];
        let origin = |line: &usize| Origin {
            place: line.to_string(),
            ..Origin::default()
        };
        Subject {
            location: name.map_or_else(
                || format!("{}:{}", source.name, lines[span.start]),
                str::to_owned,
            ),
            is_loop: loop_start(isa, *address, last) == Some(code[span.start].0),
            code: code[span.clone()].to_vec(),
            origins: lines[span].iter().map(origin).collect(),
            ..Subject::default()
        }
    };
    if regions.is_empty() {
        let mut spans = innermost_loops(isa, &code);
        spans.extend(spans.is_empty().then_some(0..code.len()));
        return Ok(spans.into_iter().map(|span| subject(None, span)).collect());
    }
    let marked = |(name, range): (&str, Range<usize>)| {
        let [start, end] =
            [range.start, range.end].map(|limit| lines.partition_point(|line| *line < limit));
        match start < end {
            true => Ok(subject(
                Some(name).filter(|name| !name.is_empty()),
                start..end,
            )),
            false => Err(report(at_line(
                range.start,
                "the region has no instruction",
            ))),
        }
    };
    regions.into_iter().map(marked).collect()
}

fn at_line(line: usize, message: &str) -> Problem {
    Problem {
        line: Some(line),
        message: message.to_owned(),
    }
}

/// The name and the lines of each of llvm-mca's regions. One that is never ended runs to the end.
fn regions(text: &str) -> Result<Vec<(&str, Range<usize>)>, Problem> {
    let mut regions: Vec<(&str, Range<usize>)> = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let upper = line.to_ascii_uppercase();
        let name_after = |mark: &str| {
            Some(
                line[upper.find(mark)? + mark.len()..]
                    .trim_end_matches("*/")
                    .trim(),
            )
        };
        if let Some(name) = name_after(BEGIN) {
            open.push(regions.len());
            regions.push((name, number..usize::MAX));
        } else if let Some(name) = name_after(END) {
            let ended = open
                .iter()
                .rposition(|&region| name.is_empty() || regions[region].0 == name);
            let ended =
                ended.ok_or_else(|| at_line(number, "this ends a region that has not begun"))?;
            regions[open.remove(ended)].1.end = number + 1;
        }
    }
    Ok(regions)
}

/// A compiler's output with all its code in one section, and the rest of its lines blank.
fn only_code(text: &str) -> String {
    let (mut code, mut is_code) = (String::new(), true);
    for line in text.lines() {
        let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let directive = words.next().unwrap_or_default();
        let section = match directive {
            _ if line.contains(';') => None,
            ".section" => words.next(),
            ".text" | ".data" | ".bss" => Some(directive),
            _ => None,
        };
        let is_descriptive = !directive.ends_with(':')
            && DESCRIPTIVE.iter().any(|start| directive.starts_with(start));
        match section {
            Some(name) => {
                is_code = name.trim_matches('"').starts_with(".text") || line.contains("\"ax")
            }
            None if is_code && !is_descriptive || directive == ".intel_syntax" => code += line,
            None => {}
        }
        code.push('\n');
    }
    code
}

fn suggest_target(text: &str, arch: Arch) {
    let words = || text.split(|c: char| !c.is_alphanumeric() && c != '%');
    let has = |names: &[&str]| words().any(|word| names.contains(&word));
    let likely = match () {
        () if has(&["%rax", "%eax", "%rdi", "%rsi", "%xmm0", "rax", "eax"]) => Arch::X86_64,
        () if has(&["a0", "a1", "a5", "t0", "fa0", "addi"]) => Arch::RiscV64,
        () if has(&["x0", "x1", "w0", "w1", "v0", "ldr"]) => Arch::AArch64,
        () => arch,
    };
    if likely.llvm_target() != arch.llvm_target() {
        crate::failure::tell(format_args!(
            "  help: it was read as {arch} code; for {likely}, pass --target {likely} and a --cpu"
        ));
    }
}

/// Where the instruction at `address` jumps back to, if it does.
fn loop_start(isa: &Isa, address: u64, inst: &Inst) -> Option<u64> {
    let effects = isa.effects(inst);
    let is_jump = matches!(effects.flow(), Flow::Jump | Flow::ConditionalJump);
    effects
        .target(address)
        .filter(|target| is_jump && *target < address)
}

/// The spans that end in a jump to their start, and hold no other such span and no return.
fn innermost_loops(isa: &Isa, code: &[(u64, Inst)]) -> Vec<Range<usize>> {
    let (mut loops, mut earliest) = (Vec::new(), 0);
    for (end, (address, inst)) in (1..).zip(code) {
        let start = loop_start(isa, *address, inst).and_then(|target| {
            code.binary_search_by_key(&target, |(address, _)| *address)
                .ok()
        });
        if let Some(start) = start.filter(|start| *start >= earliest) {
            loops.push(start..end);
            earliest = end;
        } else if isa.effects(inst).flow() == Flow::Return {
            earliest = end;
        }
    }
    loops
}
