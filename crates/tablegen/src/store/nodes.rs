//! Interned compound values and expressions, in one array of words.
//!
//! A node is a header of four words and then its operands. One that is open has two more words
//! before the header, which remember its latest evaluation, and a call has its span before those.

use super::table::Table;
use super::{Arena, Needs, Op, Res, Span, Store, Ty, Val};
use crate::limits;

const HEADER: usize = 4;
const TYPE_BITS: u32 = 20;

#[derive(Default)]
pub struct Nodes {
    words: Arena<Val>,
    table: Table,
}

/// The header of a node.
#[derive(Clone, Copy)]
pub struct Node {
    pub op: Op,
    pub ty: Ty,
    pub needs: Needs,
    pub len: usize,
    first: usize,
}

/// A dag, taken apart.
#[derive(Clone, Copy)]
pub struct DagParts<'a> {
    pub operator: Val,
    pub name: Val,
    /// Each value and its name.
    pub args: &'a [[Val; 2]],
}

/// Names one evaluation, so that a node can tell whether it was already visited in it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp(pub u32);

impl Nodes {
    #[inline(always)]
    pub fn get(&self, value: Val) -> Node {
        let at = value.offset();
        let header = &self.words[at..at + HEADER];
        Node {
            op: Op::from_code(header[0].0 as u8),
            len: (header[0].0 >> 8) as usize,
            ty: Ty(header[1].0 & ((1 << TYPE_BITS) - 1)),
            needs: Needs(header[2].0),
            first: at + HEADER,
        }
    }

    #[inline(always)]
    pub fn operands(&self, node: Node) -> &[Val] {
        &self.words[node.first..node.first + node.len]
    }

    #[inline(always)]
    pub fn operand(&self, node: Node, index: usize) -> Val {
        self.words[node.first + index]
    }

    /// What the open node `value` gave in the evaluation `stamp`.
    #[inline(always)]
    pub fn recall(&self, value: Val, stamp: Stamp) -> Option<Val> {
        let memo = &self.words[value.offset() - 2..value.offset()];
        (memo[0].0 == stamp.0).then_some(memo[1])
    }

    #[inline(always)]
    pub fn remember(&mut self, value: Val, stamp: Stamp, result: Val) {
        self.words[value.offset() - 2..value.offset()].copy_from_slice(&[Val(stamp.0), result]);
    }

    /// Where a call with these arguments was first written.
    pub fn call_site(&self, call: Val) -> Span {
        Span {
            start: self.words[call.offset() - 4].0,
            end: self.words[call.offset() - 3].0,
        }
    }

    pub fn count(&self) -> usize {
        self.table.count()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..]) + self.table.bytes()
    }
}

#[inline(always)]
fn hash(shape: u32, ty: Ty, operands: &[Val]) -> u32 {
    let mix =
        |state: u64, word: u64| (state.rotate_left(26) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (pairs, rest) = operands.as_chunks();
    let mut state = mix(0, u64::from(shape) << 32 | u64::from(ty.0));
    for [low, high] in pairs {
        state = mix(state, u64::from(high.0) << 32 | u64::from(low.0));
    }
    (mix(state, rest.first().map_or(0, |last| last.0.into())) >> 32) as u32
}

impl Store {
    /// The node, without trying to fold it.
    pub fn node(&mut self, op: Op, ty: Ty, operands: &[Val]) -> Res<Val> {
        let base = self.stack.len();
        self.stack.extend_from_slice(operands);
        self.pop_node(op, ty, base)
    }

    /// Pops the operands from `base` up into a node.
    pub fn pop_node(&mut self, op: Op, ty: Ty, base: usize) -> Res<Val> {
        self.pop_node_at(op, ty, base, Span::default())
    }

    /// As [`Store::pop_node`], for a call that is written at `site`.
    pub fn pop_node_at(&mut self, op: Op, ty: Ty, base: usize, site: Span) -> Res<Val> {
        let len = self.stack.len() - base;
        self.charge(len + 1)?;
        let operands = &self.stack[base..];
        let shape = (len as u32) << 8 | op as u32;
        let hash = hash(shape, ty, operands);
        let found = self.nodes.table.find(hash, |id| {
            let node = self.nodes.get(Val(id));
            node.op == op
                && node.ty == ty
                && node.len == len
                && std::iter::zip(self.nodes.operands(node), operands).all(|(a, b)| a == b)
        });
        let value = match found {
            Some(id) => Val(id),
            None => {
                let value = self.append_node(op, ty, base, site)?;
                self.nodes.table.insert(hash, value.0);
                value
            }
        };
        self.stack.truncate(base);
        Ok(value)
    }

    fn append_node(&mut self, op: Op, ty: Ty, base: usize, site: Span) -> Res<Val> {
        let operands = &self.stack[base..];
        let (mut needs, mut open) = (self.own_needs(op, ty, operands), !op.is_literal());
        let (mut depth, mut parts) = (0, operands.len() + ty.width().unwrap_or(0) as usize);
        for operand in operands {
            if !operand.is_node() {
                parts += operand.as_sym().map_or(0, |sym| self.strings.len(sym) / 16);
                continue;
            }
            let header = &self.nodes.words[operand.offset()..][..HEADER];
            open |= operand.is_open();
            depth = depth.max(1 + (header[1].0 >> TYPE_BITS));
            needs = needs | Needs(header[2].0);
            parts += header[3].0 as usize;
        }
        if op.is_iterator() {
            needs = needs.without(self.needs(operands[operands.len() - 1]));
        }
        let len = operands.len();
        self.within(
            if op == Op::Dag { len / 2 - 1 } else { len },
            limits::ELEMENTS,
            "elements in a list or dag",
        )?;
        self.within(
            depth as usize,
            limits::NESTING,
            "levels of nesting in a value",
        )?;
        self.within(parts, limits::VALUE_PARTS, "parts in a value")?;
        self.within(ty.0 as usize, (1 << TYPE_BITS) - 1, "types")?;

        let words = &mut self.nodes.words;
        if op == Op::Call {
            words.append(&[Val(site.start), Val(site.end)]);
        }
        if open {
            words.append(&[Val::UNSET; 2]);
        }
        let value = Val::node(words.len(), needs, open);
        words.append(
            &[
                (len as u32) << 8 | op as u32,
                depth << TYPE_BITS | ty.0,
                needs.0,
                parts as u32,
            ]
            .map(Val),
        );
        words.append(&self.stack[base..]);
        Ok(value)
    }

    /// What a node waits for, apart from what its operands do.
    fn own_needs(&self, op: Op, ty: Ty, operands: &[Val]) -> Needs {
        match op {
            Op::Argument => Needs::ARGUMENT,
            Op::Field => Needs::FIELD,
            Op::Loop => Needs::LOOP,
            Op::Item => Needs::item(operands[1].to_index()),
            Op::Anonymous => Needs::NUMBER,
            Op::Bits
                if operands
                    .iter()
                    .step_by(2)
                    .any(|&source| source == Val::UNSET) =>
            {
                Needs::UNSET_BIT
            }
            Op::Exists | Op::Instances => Needs::FINAL,
            Op::Cast if self.classes_of(ty).is_some() => Needs::FINAL,
            Op::And | Op::Or if self.short_circuit(op, operands[0]).is_some() => Needs::ANY,
            Op::Call if self.has_variables(operands) => Needs::CALL,
            Op::Call => Needs::CALL | Needs::ANY,
            _ => Needs::NOTHING,
        }
    }

    /// The result of `!and` or `!or`, if its first operand decides it.
    pub fn short_circuit(&self, op: Op, first: Val) -> Option<i64> {
        self.number(first)
            .filter(|&number| number == if op == Op::And { 0 } else { -1 })
    }

    pub fn has_variables(&self, values: &[Val]) -> bool {
        values
            .iter()
            .any(|&value| self.needs(value).meets(Needs::VARIABLES))
    }

    #[inline]
    pub fn needs(&self, value: Val) -> Needs {
        if value.is_open() {
            self.nodes.get(value).needs
        } else {
            Needs::NOTHING
        }
    }

    #[inline]
    pub fn node_of(&self, value: Val) -> Option<Node> {
        value.is_node().then(|| self.nodes.get(value))
    }

    /// The header of `value`, if it is a node of the kind `op`.
    #[inline]
    pub fn node_if(&self, value: Val, op: Op) -> Option<Node> {
        self.node_of(value).filter(|node| node.op == op)
    }

    #[inline]
    pub fn operands_if(&self, value: Val, op: Op) -> Option<&[Val]> {
        self.node_if(value, op)
            .map(|node| self.nodes.operands(node))
    }

    pub fn push_operands(&mut self, node: Node) {
        self.stack.extend_from_slice(self.nodes.operands(node));
    }

    pub fn dag(&self, value: Val) -> Option<DagParts<'_>> {
        let (&[operator, name], args) = self
            .operands_if(value, Op::Dag)?
            .as_chunks()
            .0
            .split_last()?;
        Some(DagParts {
            operator,
            name,
            args,
        })
    }

    #[inline]
    pub fn int(&mut self, number: i64) -> Res<Val> {
        match Val::small_int(number) {
            Some(value) => Ok(value),
            None => self.node(
                Op::BigInt,
                Ty::INT,
                &[0, 22, 44].map(|shift| Val((number as u64 >> shift) as u32 & 0x3F_FFFF)),
            ),
        }
    }

    /// The number, if `value` is an `int`.
    #[inline]
    pub fn as_int(&self, value: Val) -> Option<i64> {
        value.as_small_int().or_else(|| {
            let pieces = self.operands_if(value, Op::BigInt)?;
            Some(
                pieces
                    .iter()
                    .rev()
                    .fold(0, |number, piece| number << 22 | i64::from(piece.0)),
            )
        })
    }

    /// The number, if `value` is an `int`, a `bit`, or a `bits` whose bits are all known.
    #[inline]
    pub fn number(&self, value: Val) -> Option<i64> {
        if value.is_open() {
            return None;
        }
        value
            .as_bit()
            .map(i64::from)
            .or_else(|| self.as_int(value))
            .or_else(|| self.low_bits(value).map(|bits| bits as i64))
    }

    /// Whether `variable` occurs in `value`.
    pub fn mentions(&self, value: Val, variable: Val) -> bool {
        value == variable
            || value.is_open()
                && self
                    .nodes
                    .operands(self.nodes.get(value))
                    .iter()
                    .any(|&operand| self.mentions(operand, variable))
    }
}
