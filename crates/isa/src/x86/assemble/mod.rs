//! One statement of AT&T text to bytes: the printer's templates, read backwards.

mod cursor;
mod fitting;

use std::cmp::Ordering;

use exegete_model::x86::{Attributes, Bank, Encoding, Field, Map, ModRm, Space};
use exegete_model::{Flags, Opcode, OpcodeId, OperandInfo, Reg};
use rustc_hash::FxHashMap;

use self::cursor::Cursor;
use super::Engine;
use crate::{Inst, Isa, Operand, Prefixes, isa};

/// Assembles instructions that are written as they print, to the bytes that llvm-mc gives.
///
/// A size suffix may be left out where a register tells the size. It declines symbols, expressions,
/// most aliases and whatever is wrong, and never says why: that is left to a full assembler.
///
/// ```
/// use exegete_isa::{Isa, x86::PlainAssembler};
///
/// let (plain, mut bytes) = (PlainAssembler::new(Isa::x86_64()).unwrap(), Vec::new());
/// assert!(plain.assemble("add 8(%rdi), %rax", |_| None, &mut bytes));
/// assert!(plain.assemble("jnz again", |_| Some(-6), &mut bytes));
/// assert!(!plain.assemble("add table(%rip), %rax", |_| None, &mut bytes));
/// assert_eq!(bytes, [0x48, 0x03, 0x47, 0x08, 0x75, 0xfa]);
/// ```
pub struct PlainAssembler<'a> {
    isa: &'a Isa,
    engine: &'a Engine,
    by_mnemonic: FxHashMap<&'a [u8], Vec<OpcodeId>>,
    /// The starts of mnemonics that go on with a condition or a comparison.
    by_stem: Vec<(&'a [u8], Vec<OpcodeId>)>,
    registers: FxHashMap<&'a [u8], Reg>,
}

/// The encoding that LLVM prefers, so far.
#[derive(Default)]
struct Best {
    /// Some opcode has such operands, even if it cannot encode them.
    fits: bool,
    found: Option<(Rank, Inst)>,
    bytes: Vec<u8>,
    /// Another is as good, and has other bytes.
    is_tied: bool,
}

/// The least is preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    space: Space,
    length: usize,
    /// Of two as long, the one that names no accumulator has the shorter immediate.
    lacks_modrm: bool,
    is_reversed: bool,
}

impl<'a> PlainAssembler<'a> {
    /// `None` unless `isa` is x86. It indexes the mnemonics, which takes under a millisecond.
    pub fn new(isa: &'a Isa) -> Option<Self> {
        let isa::Engine::X86(engine) = &isa.engine else {
            return None;
        };
        let [mut by_mnemonic, mut by_stem]: [FxHashMap<_, Vec<_>>; 2] = Default::default();
        for (number, [template, _]) in (0..=u16::MAX).zip(engine.templates) {
            let head = template.head.of(isa.strings());
            let (index, key) = match head.iter().position(|&byte| byte == b' ') {
                Some(end) => (&mut by_mnemonic, &head[..end]),
                None if template.pieces.is_empty() => (&mut by_mnemonic, head),
                None => (&mut by_stem, head),
            };
            index.entry(key).or_default().push(OpcodeId(number));
        }
        let named = isa
            .registers()
            .map(|register| (register.asm_name().as_bytes(), register.id()));
        Some(Self {
            isa,
            engine,
            by_mnemonic,
            by_stem: by_stem.into_iter().collect(),
            registers: named.collect(),
        })
    }

    /// Appends the bytes of `statement`, or declines. `displacement` gives that of a branch to a
    /// label, from the branch's end.
    pub fn assemble(
        &self,
        statement: &str,
        displacement: impl Fn(&str) -> Option<i64>,
        bytes: &mut Vec<u8>,
    ) -> bool {
        let found = self.choose(statement.trim_ascii(), &displacement);
        found.is_some_and(|found| self.isa.encode(&found, bytes).is_ok())
    }

    fn choose(&self, statement: &str, displacement: &dyn Fn(&str) -> Option<i64>) -> Option<Inst> {
        let words = |text| str::split_once(text, [' ', '\t']).unwrap_or((text, ""));
        let ((mnemonic, operands), prefixes) = match words(statement) {
            ("lock", rest) => (words(rest.trim_ascii_start()), Prefixes::LOCK),
            words => (words, Prefixes::empty()),
        };
        let mnemonic = match mnemonic {
            "call" => "callq",
            "ret" => "retq",
            _ => mnemonic,
        };
        let best = |mnemonic: &str| {
            let cursor = Cursor::new(mnemonic, operands.trim_ascii_start());
            self.best(mnemonic.as_bytes(), cursor, displacement)
        };
        let mut chosen = best(mnemonic);
        let lacks_suffix = !chosen.fits;
        if lacks_suffix {
            let all = ["b", "w", "l", "q"].map(|suffix| best(&[mnemonic, suffix].concat()));
            [chosen] = Vec::from_iter(all.into_iter().filter(|best| best.fits))
                .try_into()
                .ok()?;
        }
        let (Rank { space, .. }, inst) = chosen.found.filter(|_| !chosen.is_tied)?;
        let opcode = self.isa.opcode(inst.opcode());
        let may_lock = space == Space::Legacy && opcode.is(Flags::MAY_STORE);
        if lacks_suffix && !may_lack_suffix(opcode, mnemonic)
            || is_special(opcode, &chosen.bytes)
            || !prefixes.is_empty() && !may_lock
        {
            return None;
        }
        let inst = match operands.split_once(',') {
            Some((_, shifted)) if is_shift_by_one(opcode, &inst) => {
                self.choose(&[mnemonic, shifted].join(" "), displacement)?
            }
            _ => inst,
        };
        Some(inst.with_prefixes(prefixes))
    }

    fn best(
        &self,
        mnemonic: &[u8],
        cursor: Cursor<'_>,
        displacement: &dyn Fn(&str) -> Option<i64>,
    ) -> Best {
        let stems = self
            .by_stem
            .iter()
            .filter(|(stem, _)| stem.first() == mnemonic.first() && mnemonic.starts_with(stem));
        let lists = stems
            .map(|(_, list)| list)
            .chain(self.by_mnemonic.get(mnemonic));
        let (mut best, mut bytes) = (Best::default(), Vec::new());
        for &id in lists.flatten() {
            bytes.clear();
            let fitted = self.fit(id, cursor, displacement);
            best.fits |= fitted.is_some();
            let Some(inst) = fitted.filter(|inst| self.isa.encode(inst, &mut bytes).is_ok()) else {
                continue;
            };
            let opcode = self.isa.opcode(id);
            let Some(encoding) = opcode.x86() else {
                continue;
            };
            let rank = Rank {
                space: encoding.space(),
                length: bytes.len(),
                lacks_modrm: encoding.modrm() == ModRm::None,
                is_reversed: is_reversed(opcode),
            };
            match best.found.map_or(Ordering::Less, |(old, _)| rank.cmp(&old)) {
                Ordering::Less => {
                    (best.found, best.is_tied) = (Some((rank, inst)), false);
                    std::mem::swap(&mut best.bytes, &mut bytes);
                }
                Ordering::Equal => best.is_tied |= bytes != best.bytes,
                Ordering::Greater => {}
            }
        }
        best
    }
}

/// Whether it is another opcode's twin, with the two fields of ModRM swapped.
fn is_reversed(opcode: Opcode<'_>) -> bool {
    opcode.name().ends_with("_REV") || opcode.name() == "VMOVPQI2QIrr"
}

/// Whether the last letter of the opcode's AT&T mnemonic is a size, which `typed` leaves out.
fn may_lack_suffix(opcode: Opcode<'_>, typed: &str) -> bool {
    let is_x87 = opcode.x86().is_some_and(Encoding::is_x87);
    !is_x87 && opcode.mnemonic() == typed || opcode.mnemonic() == "cmovcc"
}

/// These have a form with no immediate, which LLVM takes.
fn is_shift_by_one(opcode: Opcode<'_>, inst: &Inst) -> bool {
    const SHIFTS: [&str; 7] = ["rcl", "rcr", "rol", "ror", "sar", "shl", "shr"];
    inst.operands().next_back() == Some(Operand::Imm(1))
        && opcode
            .operands()
            .any(|operand| operand.x86_field() == Field::Immediate)
        && SHIFTS.contains(&opcode.mnemonic())
}

/// Whether LLVM may give other `bytes` for the same text, or have something to say of it.
fn is_special(opcode: Opcode<'_>, bytes: &[u8]) -> bool {
    const STARTS: [&str; 8] = [
        "prefetchit",
        "rdmsr",
        "urdmsr",
        "uwrmsr",
        "v4f",
        "vcmpbf16",
        "vp4dp",
        "wrmsr",
    ];
    let mnemonic = opcode.mnemonic();
    // Swapping two registers can spare the longer VEX prefix, if only its B bit calls for that.
    let may_swap = matches!(bytes, [0xc4, 0x41 | 0xc1, _, _, 0xc0..=0xff, ..])
        && (opcode.is(Flags::COMMUTABLE) || mnemonic.starts_with("vcmp"));
    let is_checked = |operand: OperandInfo<'_>| {
        let is_rare = matches!(operand.x86_bank(), Bank::Segment | Bank::Tile);
        operand.is_early_clobber() || operand.class().is_some() && is_rare
    };
    may_swap
        || opcode.operands().any(is_checked)
        || opcode.x86().is_some_and(|encoding| {
            encoding.map() == Map::Map4 || encoding.has(Attributes::PREFIX_ONLY)
        })
        || STARTS.iter().any(|start| mnemonic.starts_with(start))
        || mnemonic == "int"
        || mnemonic == "xchg" && !opcode.is(Flags::MAY_STORE)
}
