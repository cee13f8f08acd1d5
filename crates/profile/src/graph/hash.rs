//! BOLT's hashes of functions and blocks, by which it knows them again in a later build.

use exegete_isa::{Inst, Opcode, Operand};
use xxhash_rust::xxh3::xxh3_64;

use super::decode::relative_operand;
use super::{Decoder, Graph, Graphs, Instruction, Role, tables};
use crate::binary::FunctionId;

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
    text.extend_from_slice(&value.to_le_bytes()[..length]);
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

impl Graphs<'_> {
    /// Zero and no blocks for a function that BOLT has no graph of.
    pub(crate) fn hashes(&self, id: FunctionId) -> Hashes {
        let (Some(graph), Some(decoder)) = (
            self.get(id).filter(|graph| graph.is_known_to_bolt),
            &self.decoder,
        ) else {
            return Hashes::default();
        };
        let code = self.binary.code(id);
        let (mut names, mut exact, mut mnemonics) = (Vec::new(), Vec::new(), Vec::new());
        let mut own = Vec::with_capacity(graph.blocks.len());
        let mut inst = Inst::default();
        for block in 0..graph.blocks.len() {
            exact.clear();
            mnemonics.clear();
            for instruction in graph
                .instructions_of(block)
                .iter()
                .filter(|i| i.role != Role::Jump)
            {
                let opcode = canonical_opcode(decoder, instruction);
                let name = opcode.name().as_bytes();
                names.extend_from_slice(name);
                exact.extend_from_slice(name);
                let bytes = &code[instruction.offset as usize..];
                if decoder.decode_into(bytes, &mut inst).is_some() {
                    self.push_operands(decoder, (id, graph, block), instruction, &inst, &mut exact);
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
            let exact_hash = xxh3_64(&exact);
            exact.clear();
            exact.extend(mnemonics.iter().flat_map(|mnemonic| letters(mnemonic)));
            own.push((exact_hash, xxh3_64(&exact)));
        }
        Hashes {
            function: xxh3_64(&names),
            blocks: blend(graph, &own),
        }
    }

    fn push_operands(
        &self,
        decoder: &Decoder,
        (id, graph, block): (FunctionId, &Graph, usize),
        instruction: &Instruction,
        inst: &Inst,
        text: &mut Vec<u8>,
    ) {
        let replacements = match instruction.role {
            Role::Unreachable => return,
            Role::Call | Role::TailCall | Role::ConditionalJump | Role::ConditionalTailCall => {
                let symbol = Some(instruction.target)
                    .filter(|&target| self.binary.locate_in_code(target).is_none());
                [
                    relative_operand(decoder.opcode(inst)).map(|at| {
                        (
                            at,
                            Expression {
                                symbol,
                                ..Expression::default()
                            },
                        )
                    }),
                    None,
                ]
            }
            _ if decoder.is_x86() => self.x86_expressions(decoder, id, graph, instruction, inst),
            _ => [
                self.aarch64_expression(
                    decoder,
                    id,
                    graph.instructions_of(block),
                    instruction,
                    inst,
                ),
                None,
            ],
        };
        for (position, operand) in inst.operands().enumerate() {
            match (
                replacements
                    .iter()
                    .flatten()
                    .find(|replacement| replacement.0 == position),
                operand,
            ) {
                (Some((_, expression)), _) => expression.push(text),
                (None, Operand::Reg(reg)) => push_integer(text, reg.0.into()),
                (None, Operand::Imm(value)) => push_integer(text, value as u64),
            }
        }
    }

    /// `symbol + addend`, for the symbol at `address`.
    pub(super) fn at_symbol(&self, address: u64, addend: i64) -> Expression {
        let moves = self.binary.locate_in_code(address).is_some()
            || tables::containing(&self.tables, address).is_some();
        Expression {
            modifier: None,
            symbol: (!moves).then_some(address),
            addend,
        }
    }

    /// `address + addend`, from the start of the object around `address`.
    pub(super) fn in_object(&self, address: u64, addend: i64) -> Expression {
        let start = self
            .binary
            .object_at(address)
            .map_or(address, |object| object.address);
        self.at_symbol(start, addend.wrapping_add((address - start) as i64))
    }
}

/// BOLT hashes a branch by one opcode, whatever its reach, and marks tail calls by another.
fn canonical_opcode(decoder: &Decoder, instruction: &Instruction) -> Opcode<'static> {
    let opcode = decoder.isa.opcode(instruction.opcode);
    let name = match (instruction.role, decoder.is_x86()) {
        (Role::Unreachable, true) => "NOOP",
        (Role::Unreachable, false) => "NOP",
        (Role::ConditionalJump | Role::ConditionalTailCall, true) => "JCC_1",
        (Role::TailCall, true) => "JMP_4",
        (Role::IndirectTailCall, true) if opcode.flat_operand_count() == 1 => "JMP32r",
        (Role::IndirectTailCall, true) => "JMP32m",
        _ => return opcode,
    };
    decoder.isa.opcode_named(name).unwrap_or(opcode)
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
