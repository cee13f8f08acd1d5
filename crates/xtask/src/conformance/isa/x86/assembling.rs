//! What the plain assembler does not decline, llvm-mc takes without a word, and to the same bytes.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use exegete_isa::x86::PlainAssembler;
use exegete_isa::{Inst, Isa, Prefixes, Style, Syntax, Text};
use exegete_measure::block::Assembler;

use super::samples::Sample;
use crate::conformance::isa::corpus::{self, HOST_LIBC};
use crate::conformance::isa::tally::Tally;
use crate::llvm::Llvm;
use crate::sweep::report_share;

/// The immediates at which an assembler's choice changes.
const IMMEDIATES: &str = "0 1 3 -1 127 128 -128 -129 255 0x7fff 0xff7f 0xff80 0xffff 0x7fffffff \
    0xffffff7f 0xffffff80 0xffffffff -0x80000000 0xffffffffffffffff";
/// Registers that some encodings single out, in each size.
const SPECIAL: [&str; 3] = [
    "al ax eax rax xmm0 ymm0 zmm0",
    "cl cx ecx rcx xmm9 ymm9 zmm9",
    "ah sp esp rsp k0",
];
const CONDITIONS: &str =
    "o no b c nae ae nb nc e z ne nz be na a nbe s ns p pe np po l nge ge nl le ng g nle";

pub fn statements(llvm: &Llvm, samples: &[Vec<Sample>], full: bool) -> Result<()> {
    let isa = Isa::x86_64();
    let plain = PlainAssembler::new(isa).context("not x86")?;
    let mut all = BTreeSet::new();
    for (index, sample) in samples
        .iter()
        .flat_map(|samples| samples.iter().enumerate())
    {
        all.extend(spellings(isa, &sample.inst, index < 2));
    }
    let mut programs = vec![corpus::text_section(HOST_LIBC)?];
    programs.extend(
        full.then(|| corpus::text_section(corpus::lib_llvm(llvm)?))
            .transpose()?,
    );
    for code in programs {
        let insts = isa.decoder().iter(&code, 0).flat_map(|item| item.inst);
        let texts = Vec::from_iter(insts.map(|inst| isa.text(&inst, Syntax::Att)));
        let taken = texts
            .iter()
            .filter(|text| plain.assemble(text, |_| Some(0), &mut Vec::new()));
        let is_met = report_share(
            "instructions of a library that need no assembler",
            taken.count(),
            texts.len(),
            95.0,
        );
        ensure!(is_met, "the plain assembler declines too much");
        all.extend(texts);
    }
    for condition in CONDITIONS.split(' ') {
        let forms = [
            "set@ %al",
            "cmov@ %eax, %ebx",
            "cmov@l (%rax), %ebx",
            "cmov@q %rax, %rbx, %rcx",
        ];
        all.extend(forms.map(|form| form.replace('@', condition)));
    }

    let taken = |text| {
        let mut bytes = Vec::new();
        plain
            .assemble(text, |_| None, &mut bytes)
            .then_some((text, bytes))
    };
    let taken: Vec<(&str, Vec<u8>)> = all.iter().map(String::as_str).filter_map(taken).collect();
    let mut tally = Tally::default();
    for ((text, ours), theirs) in taken
        .iter()
        .zip(by_llvm(llvm, taken.iter().map(|taken| taken.0))?)
    {
        tally.expect(theirs.as_ref() == Ok(ours), || {
            format!(
                "{text}: {}, LLVM {:?}",
                hex::encode(ours),
                theirs.map(hex::encode)
            )
        });
    }
    tally.report(&format!(
        "the plain assembler, on what it takes of {} statements",
        all.len()
    ))
}

/// Its text, also as people type it. `varies`: with other immediates and registers too.
fn spellings(isa: &Isa, inst: &Inst, varies: bool) -> Vec<String> {
    let text = isa.text(inst, Syntax::Att);
    let (mut hexadecimal, style) = (Text::default(), Style::listing(Syntax::Att));
    isa.print(inst, 0, style, &mut hexadecimal);
    let mut all = vec![hexadecimal.as_str().replace(", ", ","), text.clone()];
    if varies {
        all.push(isa.text(&inst.with_prefixes(Prefixes::LOCK), Syntax::Att));
        if let Some((before, number)) = text.split_once('$') {
            let after =
                number.trim_start_matches(|letter: char| letter == '-' || letter.is_ascii_digit());
            all.extend(
                IMMEDIATES
                    .split(' ')
                    .map(|number| format!("{before}${number}{after}")),
            );
        }
        let bits = |name: &str| Some(isa.register_named(&name.to_ascii_uppercase())?.bits());
        let names = text
            .split('%')
            .skip(1)
            .filter_map(|rest| rest.split(|letter: char| !letter.is_alphanumeric()).next());
        for name in names {
            let others = SPECIAL
                .iter()
                .flat_map(|names| names.split(' '))
                .filter(|other| bits(other) == bits(name));
            all.extend(others.map(|other| text.replace(&format!("%{name}"), &format!("%{other}"))));
        }
    }
    let without_suffix = |text: &String| {
        let (mnemonic, operands) = text.split_once(' ')?;
        Some(format!(
            "{}\t{operands}",
            mnemonic.strip_suffix(['b', 'w', 'l', 'q'])?
        ))
    };
    all.extend(all.iter().filter_map(without_suffix).collect::<Vec<_>>());
    all
}

/// The bytes of each statement, or what llvm-mc says of it.
fn by_llvm<'a>(
    llvm: &Llvm,
    statements: impl Iterator<Item = &'a str>,
) -> Result<Vec<Result<Vec<u8>, String>>> {
    let (mut source, file) = (String::new(), tempfile::NamedTempFile::new()?);
    for (index, statement) in statements.enumerate() {
        writeln!(source, ".L{index}: {statement}")?;
    }
    std::fs::write(&file, source)?;
    let mut command = llvm.tool("llvm-mc");
    let output = command
        .args(["--triple=x86_64", "--show-encoding"])
        .arg(file.path())
        .output()?;
    let messages = String::from_utf8(output.stderr)?;
    let located = |message| {
        let [_, line, _, message] = str::splitn(message, 4, ':').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some((line.parse::<usize>().ok()? - 1, message))
    };
    let messages: HashMap<usize, &str> = messages.lines().filter_map(located).collect();
    let listing = String::from_utf8(output.stdout)?;
    let answer = |(index, lines): (usize, &str)| {
        let encodings = lines
            .lines()
            .filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
        let digits = encodings
            .collect::<String>()
            .replace("0x", "")
            .replace(',', "");
        match messages.get(&index) {
            Some(message) => Err((*message).to_owned()),
            None => hex::decode(&digits).map_err(|_| digits),
        }
    };
    Ok(listing
        .split(".L")
        .skip(1)
        .enumerate()
        .map(answer)
        .collect())
}

/// Random programs with branches at the limits of their reach.
pub fn programs() -> Result<()> {
    let (mut random, mut tally) = (fastrand::Rng::with_seed(1), Tally::default());
    for _ in 0..100 {
        let mut text = "1: 2: start:\n".to_owned();
        for _ in 0..random.usize(1..80) {
            let label = ["1b", "1f", "2b", "2f", "start", ".Lend"][random.usize(..6)];
            match random.u8(..8) {
                0 => writeln!(text, "{}: # a label", random.u8(1..3))?,
                1 => writeln!(text, "jmp {label}")?,
                2 => writeln!(text, "jnz {label}; call {label}\n")?,
                3 => writeln!(text, "  jb {label}")?,
                _ => writeln!(text, "{}", "inc %eax; ".repeat(random.usize(..9)))?,
            }
        }
        text += "1: 2: .Lend: loop 1b; jrcxz 1b; jecxz 1b; xbegin start; ret";
        let [ours, theirs] = [None, Some("llvm-mc-22".into())].map(|program| {
            let assembler = Assembler {
                program,
                ..Assembler::default()
            };
            assembler.assemble(&text, Isa::x86_64())
        });
        let (ours, theirs) = (ours?, theirs?.block);
        let agrees = (ours.block.code, ours.block.lines) == (theirs.code, theirs.lines);
        tally.expect(ours.is_plain && agrees, || text);
    }
    tally.report("programs with labels, with and without llvm-mc")
}
