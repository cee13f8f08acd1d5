//! BOLT's hashes of functions and blocks, by which it knows them again in a later build.

use exegete_isa::{Inst, Operand};
use xxhash_rust::xxh3::xxh3_64;

use super::scan::Scan;
use super::tables::{self, Table};
use super::{Decoded, Decoder, Graph, Instruction, Role};
use crate::binary::{Binary, Function, FunctionId, Rela};

#[derive(Debug, Default)]
pub(crate) struct Hashes {
    pub function: u64,
    pub blocks: Vec<u64>,
}

/// An operand that BOLT holds as an expression, `modifier(symbol + addend)`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Expression {
    /// AArch64's `:lo12:` and the like, by LLVM's number.
    pub modifier: Option<u64>,
    /// The symbol's address. Code and jump tables move, so theirs are left out.
    pub symbol: Option<u64>,
    pub addend: i64,
}

/// Stands in for the operand at a position.
pub(super) type Replacement = (usize, Expression);

/// Appends the bytes of `value` up to its last that is not zero, and at least one.
fn push_integer(text: &mut Vec<u8>, value: u64) {
    let length = (8 - value.leading_zeros() as usize / 8).max(1);
    // A copy of a fixed size needs no call.
    text.extend_from_slice(&value.to_le_bytes());
    text.truncate(text.len() - 8 + length);
}

impl Expression {
    fn push(self, text: &mut Vec<u8>) {
        const ADD: u64 = 0;
        let sum = (self.addend != 0).then_some([ADD, self.addend as u64]);
        let parts = self
            .modifier
            .into_iter()
            .chain(self.symbol)
            .chain(sum.into_iter().flatten());
        parts.for_each(|part| push_integer(text, part));
    }
}

fn letters(mnemonic: &str) -> impl Iterator<Item = u8> {
    mnemonic.bytes().filter(|byte| !byte.is_ascii_whitespace())
}

/// CityHash's `Hash128to64`.
fn mix(low: u64, high: u64) -> u64 {
    let round = |a: u64, b: u64| {
        let product = (a ^ b).wrapping_mul(0x9ddf_ea08_eb38_2d69);
        product ^ product >> 47
    };
    round(high, round(low, high)).wrapping_mul(0x9ddf_ea08_eb38_2d69)
}

impl Decoded<'_> {
    /// Of the function `id`, whose graph that is. Zero and no blocks if BOLT has no graph of it.
    pub fn hashes(&self, id: FunctionId, graph: &Graph) -> Hashes {
        let parts = self.decoder.as_ref().zip(self.scans.get(id));
        let Some((decoder, scan)) = parts.filter(|_| graph.is_known_to_bolt) else {
            return Hashes::default();
        };
        let hasher = Hasher {
            binary: self.binary,
            decoder,
            function: self.binary.function(id),
            scan,
            tables: &self.tables,
            relocations: self.relocations.of(id),
        };
        hasher.hash(graph, self.binary.code(id))
    }
}

/// What the operands of one function are hashed by.
pub(super) struct Hasher<'a> {
    pub binary: &'a Binary<'a>,
    pub decoder: &'a Decoder<'a>,
    pub function: &'a Function,
    pub scan: &'a Scan,
    pub tables: &'a [Table],
    /// In order of place.
    relocations: Vec<Rela>,
}

impl Hasher<'_> {
    fn hash(&self, graph: &Graph, code: &[u8]) -> Hashes {
        let (mut names, mut text, mut mnemonics) = (Vec::new(), Vec::new(), Vec::new());
        let mut own = Vec::with_capacity(graph.blocks.len());
        let mut inst = Inst::default();
        let mut later = &self.relocations[..];
        for block in 0..graph.blocks.len() {
            text.clear();
            mnemonics.clear();
            let block = graph.instructions_of(block);
            for instruction in block.iter().filter(|i| i.role != Role::Jump) {
                let opcode = self.decoder.opcodes.canonical(instruction);
                let name = opcode.name().as_bytes();
                names.extend_from_slice(name);
                text.extend_from_slice(name);
                let address = self.address(instruction);
                take_before(&mut later, address);
                let relocations = take_before(&mut later, address + u64::from(instruction.size));
                let bytes = &code[instruction.offset as usize..];
                if self.decoder.decode_into(bytes, &mut inst).is_some() {
                    self.push_operands(block, instruction, &inst, relocations, &mut text);
                }
                match instruction.role {
                    Role::ConditionalJump | Role::ConditionalTailCall => mnemonics.push("JMP"),
                    Role::Nop | Role::Unreachable => {}
                    _ => mnemonics.push(opcode.asm_start()),
                }
            }
            mnemonics.dedup();
            mnemonics.sort_unstable_by(|a, b| letters(a).cmp(letters(b)));
            mnemonics.dedup_by(|a, b| letters(a).eq(letters(b)));
            let exact_hash = xxh3_64(&text);
            text.clear();
            text.extend(mnemonics.iter().flat_map(|mnemonic| letters(mnemonic)));
            own.push((exact_hash, xxh3_64(&text)));
        }
        Hashes {
            function: xxh3_64(&names),
            blocks: blend(graph, &own),
        }
    }

    pub fn address(&self, instruction: &Instruction) -> u64 {
        self.function.address + u64::from(instruction.offset)
    }

    fn push_operands(
        &self,
        block: &[Instruction],
        instruction: &Instruction,
        inst: &Inst,
        relocations: &[Rela],
        text: &mut Vec<u8>,
    ) {
        let replacements = match instruction.role {
            Role::Unreachable => return,
            role if role.is_direct() => {
                let is_fixed = |&target: &u64| {
                    !self.function.contains(target) && self.binary.locate_in_code(target).is_none()
                };
                let target = Expression {
                    symbol: Some(instruction.target).filter(is_fixed),
                    ..Expression::default()
                };
                let position = self.decoder.opcodes.facts(inst.opcode()).relative_operand();
                [position.map(|position| (position, target)), None]
            }
            _ if self.decoder.is_x86() => self.x86_expressions(instruction, inst, relocations),
            _ => [
                self.aarch64_expression(block, instruction, inst, relocations),
                None,
            ],
        };
        for (position, operand) in inst.operands().enumerate() {
            let replacement = replacements
                .iter()
                .flatten()
                .find(|replacement| replacement.0 == position);
            match (replacement, operand) {
                (Some((_, expression)), _) => expression.push(text),
                (None, Operand::Reg(reg)) => push_integer(text, reg.0.into()),
                (None, Operand::Imm(value)) => push_integer(text, value as u64),
            }
        }
    }

    /// An address that the function takes, with no relocation to name a symbol.
    pub(super) fn by_address(&self, address: u64) -> Expression {
        let is_label = self.function.contains(address)
            || tables::containing(self.tables, address)
                .is_some_and(|table| table.address == address);
        if is_label {
            Expression::default()
        } else {
            self.in_object(address, 0)
        }
    }

    /// `symbol + addend`, for the symbol at `address`.
    pub(super) fn at_symbol(&self, address: u64, addend: i64) -> Expression {
        let moves = self.binary.locate_in_code(address).is_some()
            || tables::containing(self.tables, address).is_some();
        Expression {
            modifier: None,
            symbol: (!moves).then_some(address),
            addend,
        }
    }

    /// `address + addend`, from the start of the object around `address`.
    pub(super) fn in_object(&self, address: u64, addend: i64) -> Expression {
        let start = self.binary.object_start(address).unwrap_or(address);
        self.at_symbol(start, addend.wrapping_add((address - start) as i64))
    }
}

/// Splits off the relocations whose places lie before `address`.
fn take_before<'a>(relocations: &mut &'a [Rela], address: u64) -> &'a [Rela] {
    let count = relocations
        .iter()
        .take_while(|relocation| relocation.place < address)
        .count();
    relocations.split_off(..count).unwrap_or_default()
}

/// Packs each block's offset, its own `(exact, loose)` hashes, and those of its neighbours.
fn blend(graph: &Graph, own: &[(u64, u64)]) -> Vec<u64> {
    let mut predecessors = vec![0; own.len()];
    // Predecessors count in the order of BOLT's edges: all branches, then all fall-throughs.
    for wants_branches in [true, false] {
        for (from, block) in graph.blocks.iter().enumerate() {
            let last = graph.last_of(from).role;
            let falls_through = !matches!(last, Role::Jump | Role::Switch | Role::IndirectTailCall)
                && from + 1 < own.len();
            let (branches, rest) = block
                .successors
                .split_at(block.successors.len().saturating_sub(falls_through.into()));
            for &to in if wants_branches { branches } else { rest } {
                predecessors[to] = mix(predecessors[to], own[from].1);
            }
        }
    }
    let pack = |((block, &(exact, loose)), before): ((&super::Block, &(u64, u64)), u64)| {
        let after = block
            .successors
            .iter()
            .fold(0, |hash, &next| mix(hash, own[next].1));
        let offset = u64::from(block.offsets.start);
        offset & 0xffff
            | (loose & 0xffff) << 16
            | (exact & 0xffff) << 32
            | (before & 0xff) << 48
            | after << 56
    };
    graph
        .blocks
        .iter()
        .zip(own)
        .zip(predecessors)
        .map(pack)
        .collect()
}
