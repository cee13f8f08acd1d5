//! Where the decoder differs from LLVM on purpose. docs/disassembling.md lists the same.

use std::collections::BTreeSet;

use exegete_isa::x86::Address;
use exegete_isa::{Inst, Isa, Operand, OperandKind, Prefixes, Reg};
use iced_x86::{Code, Decoder, DecoderOptions, OpKind, Register};

use super::decoding::texts;
use crate::conformance::isa::oracle::Answer;

const PREFIX_WORDS: [&str; 6] = ["lock", "rep", "repne", "xacquire", "xrelease", "addr32"];
const HEEDS_PREFIX: &str = "heed a prefix as the CPU does";

/// Why `ours` is right for `input`, though LLVM's answer is another.
pub fn reason(input: &[u8], ours: Option<&Inst>, answer: &Answer) -> Option<&'static str> {
    let prefixes = count_prefixes(input);
    let theirs = (answer.status != 0).then_some(&answer.inst);
    let same_opcode = ours.map(Inst::opcode) == theirs.map(Inst::opcode);
    let same_size = ours.is_some_and(|inst| inst.size() == answer.bytes.len());
    let lead = input.get(prefixes).copied();
    match (ours, theirs) {
        (None, Some(_)) if answer.bytes.len() > 15 => Some("are longer than 15 bytes"),
        (_, Some(theirs)) if lacks_displacement(ours, theirs) => {
            Some("have no base, where LLVM reads r21 or r29")
        }
        (None, _) if lead == Some(0xd5) && has_prefix_as_opcode(&input[prefixes..]) => {
            Some("have a prefix after REX2")
        }
        (Some(inst), Some(_)) if same_opcode && same_size && is_notrack(inst, answer) => {
            Some("show notrack")
        }
        (Some(inst), Some(theirs))
            if same_size
                && inst.with_prefixes(Prefixes::empty()) == *theirs
                && has_same_words(inst, answer) =>
        {
            Some("show each prefix once, and always show lock")
        }
        (_, Some(theirs)) if is_ill_formed(theirs) && (ours.is_none() || same_size) => {
            Some("name no register of the wrong kind")
        }
        (Some(inst), Some(theirs))
            if same_size
                && operands(inst) == operands(theirs)
                && has_wrong_address_size(inst, theirs) =>
        {
            Some(HEEDS_PREFIX)
        }
        (Some(inst), _) if is_seconded(input, prefixes, inst, theirs) => Some(HEEDS_PREFIX),
        _ if overlooks_a_prefix(input, prefixes, ours, theirs) => Some(HEEDS_PREFIX),
        _ => None,
    }
}

fn is_prefix(byte: u8) -> bool {
    matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3)
}

fn count_prefixes(input: &[u8]) -> usize {
    input.iter().take_while(|&&byte| is_prefix(byte)).count()
}

fn has_prefix_as_opcode(rex2: &[u8]) -> bool {
    matches!(rex2, [_, 0..0x80, opcode, ..] if is_prefix(*opcode))
}

/// A SIB byte whose base is 5 with mod 0 has a displacement and no base, whatever extends the base.
fn lacks_displacement(ours: Option<&Inst>, theirs: &Inst) -> bool {
    let isa = Isa::x86_64();
    let address = |inst: &Inst| {
        let mut operands = isa.opcode(inst.opcode()).operands();
        let memory = operands.find(|operand| {
            matches!(
                operand.kind(),
                OperandKind::Memory { .. } | OperandKind::Address
            )
        });
        Address::of(inst, memory?.flat_index())
    };
    let is_misread = |address: Address| {
        matches!(isa.register(address.base).encoding(), 21 | 29) && address.displacement == 0
    };
    // The four bytes more can take the instruction past 15, or move the opcode byte of 3DNow!.
    address(theirs).is_some_and(is_misread)
        && ours
            .and_then(address)
            .is_none_or(|address| address.base == Reg::NONE)
}

/// Whether the texts differ only in that LLVM omits `notrack`, or shows it as `%ds:`.
fn is_notrack(inst: &Inst, answer: &Answer) -> bool {
    let [ours, ..] = texts(Isa::x86_64(), inst);
    let (ours, theirs) = (
        ours.replace("notrack ", ""),
        answer.texts[0].replace("notrack ", ""),
    );
    // Its `%ds:` hides a segment that an earlier prefix names.
    let segments = ["", "%es:", "%cs:", "%ss:", "%fs:", "%gs:"];
    inst.prefixes().contains(Prefixes::NOTRACK)
        && segments
            .iter()
            .any(|segment| ours == theirs.replace("%ds:", segment))
}

fn has_same_words(inst: &Inst, answer: &Answer) -> bool {
    let [ours, ..] = texts(Isa::x86_64(), inst);
    let split = |text: &str| -> (BTreeSet<String>, Vec<String>) {
        let (prefixes, rest): (Vec<_>, _) = text
            .split(' ')
            .map(str::to_owned)
            .partition(|word| PREFIX_WORDS.contains(&word.as_str()));
        (prefixes.into_iter().collect(), rest)
    };
    let (ours, theirs) = (split(&ours), split(&answer.texts[0]));
    // LLVM drops all that comes before a prefix that it gives as an instruction.
    let may_add = |word: &String| word == "lock" || answer.detached_prefixes > 1;
    ours.1 == theirs.1 && theirs.0.is_subset(&ours.0) && ours.0.difference(&theirs.0).all(may_add)
}

/// After `67 66`, LLVM reads a 32-bit absolute address but names the opcode for a 64-bit one.
fn has_wrong_address_size(ours: &Inst, theirs: &Inst) -> bool {
    let bits = |inst: &Inst| Isa::x86_64().opcode(inst.opcode()).x86()?.address_bits();
    (bits(ours), bits(theirs)) == (Some(32), Some(64))
}

/// Whether it is one of three cases that LLVM misreads, and iced-x86 or the APX specification agrees.
fn is_seconded(input: &[u8], prefixes: usize, ours: &Inst, theirs: Option<&Inst>) -> bool {
    let isa = Isa::x86_64();
    let bits = |inst: &Inst| isa.opcode(inst.opcode()).x86()?.operand_bits();
    let is_wider = theirs.and_then(bits) == Some(16) && bits(ours) != Some(16);
    match (isa.opcode(ours.opcode()).name(), &input[prefixes..]) {
        ("PAUSE", _) => iced(input).0 == Code::Pause,
        // B4 makes `90` an exchange with r16.
        (name, [0xd5, payload, 0x90, ..]) => name.starts_with("XCHG") && payload & 0x91 == 0x10,
        // REX.W outweighs `66`.
        (_, [0xd5, payload, ..]) => payload & 8 != 0 && is_wider,
        _ => {
            let has_w = input[..prefixes]
                .last()
                .is_some_and(|rex| rex & 0xf8 == 0x48);
            let size = Decoder::new(64, input, DecoderOptions::NO_INVALID_CHECK)
                .decode()
                .len();
            has_w && is_wider && size == ours.size()
        }
    }
}

fn is_ill_formed(inst: &Inst) -> bool {
    let isa = Isa::x86_64();
    isa.opcode(inst.opcode()).operands().any(|operand| {
        let (class, at) = match operand.kind() {
            OperandKind::Memory { vector_index, .. } => (vector_index, operand.flat_index() + 2),
            _ => (operand.class(), operand.flat_index()),
        };
        // A mask is no member of its class only if it is k0, which both decoders give alike.
        let is_mask = operand.type_name().ends_with("WM");
        !is_mask
            && class
                .zip(inst.reg(at))
                .is_some_and(|(class, reg)| !class.contains(reg))
    })
}

/// Whether one prefix makes the difference, and iced-x86 sides with us on whether it counts.
fn overlooks_a_prefix(
    input: &[u8],
    prefixes: usize,
    ours: Option<&Inst>,
    theirs: Option<&Inst>,
) -> bool {
    let isa = Isa::x86_64();
    let is_vector = matches!(input.get(prefixes), Some(0x62 | 0xc4 | 0xc5 | 0x8f));
    input[..prefixes].iter().any(|&prefix| {
        let kept = input[..prefixes].iter().filter(|&&byte| byte != prefix);
        let without: Vec<u8> = kept
            .chain(&input[prefixes..input.len().min(32)])
            .copied()
            .collect();
        let bare = isa.decode(&without).ok();
        let opcode = |inst: Option<&Inst>| inst.map(Inst::opcode);
        let we_heed = bare.as_ref() != ours;
        if is_vector && prefix == 0x66 {
            // The CPU faults, and LLVM takes it for VEX.pp.
            return !we_heed;
        }

        let is_theirs = opcode(bare.as_ref()) == opcode(theirs)
            && (opcode(ours) != opcode(theirs)
                || bare.as_ref().map(operands) == theirs.map(operands));
        we_heed && is_theirs && (is_vector || iced(input) != iced(&without))
    })
}

fn operands(inst: &Inst) -> Vec<Operand> {
    inst.operands().collect()
}

/// What iced-x86 reads, as AMD's CPUs do. It lacks REX2, so it gets the REX that is most alike.
fn iced(input: &[u8]) -> (Code, Register, Register, OpKind) {
    let (head, mut rest) = input[..input.len().min(32)].split_at(count_prefixes(input));
    let mut bytes = head.to_vec();
    if let [0xd5, payload, after @ ..] = rest {
        bytes.push(0x40 | payload & 15);
        bytes.extend((*payload >= 0x80).then_some(0x0f));
        rest = after;
    }
    bytes.extend(rest);
    let inst = Decoder::new(
        64,
        &bytes,
        DecoderOptions::AMD | DecoderOptions::NO_INVALID_CHECK,
    )
    .decode();
    (
        inst.code(),
        inst.segment_prefix(),
        inst.memory_base(),
        inst.op0_kind(),
    )
}
