//! Encodings and their operands, for decoding and for encoding.

use super::DecodeTable;
use super::layout::{Entry, NONE, Operand, Piece};

/// One encoding of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct EncodingView<'a> {
    pub(super) table: &'a DecodeTable<'a>,
    pub(super) entry: &'a Entry,
}

impl<'a> EncodingView<'a> {
    /// LLVM's number of the instruction.
    #[inline]
    pub fn opcode(self) -> u16 {
        self.entry.opcode.get()
    }

    /// The length in bytes.
    #[inline]
    pub fn size(self) -> usize {
        self.entry.size.into()
    }

    /// The word with every operand bit clear.
    #[inline]
    pub fn value(self) -> u64 {
        self.entry.value.get()
    }

    /// The hook that decodes the whole instruction, in place of the operands' hooks.
    #[inline]
    pub fn hook(self) -> Option<u16> {
        Some(self.entry.hook.get()).filter(|&hook| hook != NONE)
    }

    /// Whether the search goes on when [`hook`](Self::hook) fails.
    #[inline]
    pub fn may_decline(self) -> bool {
        self.entry.may_decline != 0
    }

    /// The operands in LLVM's order. One whose hook yields several `MCOperand`s appears once.
    #[inline]
    pub fn operands(self) -> impl ExactSizeIterator<Item = OperandView<'a>> + Clone {
        let (first, count) = (self.entry.operands.get(), self.entry.operand_count.get());
        let operands = run(self.table.operands, first, count).iter();
        operands.map(|operand| OperandView {
            operand,
            pieces: run(
                self.table.pieces,
                operand.pieces.get(),
                operand.piece_count.into(),
            ),
        })
    }
}

#[inline]
fn run<T>(items: &[T], first: u32, count: u16) -> &[T] {
    let rest = items.get(first as usize..).unwrap_or_default();
    rest.get(..count.into()).unwrap_or_default()
}

/// One operand of an encoding.
#[derive(Clone, Copy, Debug)]
pub struct OperandView<'a> {
    operand: &'a Operand,
    pieces: &'a [Piece],
}

impl OperandView<'_> {
    /// The hook that turns its raw value into operands. `None` for a plain immediate.
    #[inline]
    pub fn hook(self) -> Option<u16> {
        Some(self.operand.hook.get()).filter(|&hook| hook != NONE)
    }

    /// Whether the search goes on when the hook fails.
    #[inline]
    pub fn may_decline(self) -> bool {
        self.operand.may_decline != 0
    }

    /// Its raw value in `word`.
    #[inline]
    pub fn extract(self, word: u64) -> u64 {
        let moved = self.pieces.iter().map(|p| copy(word, p.start, p, p.offset));
        moved.fold(self.operand.constant.get(), |raw, bits| raw | bits)
    }

    /// The bits of a word that hold `raw`. Those of `raw` that the encoding has no room for are dropped:
    /// [`extract`](Self::extract) tells whether it fits.
    #[inline]
    pub fn place(self, raw: u64) -> u64 {
        let moved = self.pieces.iter().map(|p| copy(raw, p.offset, p, p.start));
        moved.fold(0, |word, bits| word | bits)
    }
}

#[inline]
fn copy(bits: u64, from: u8, piece: &Piece, to: u8) -> u64 {
    let mask = !u64::MAX.unbounded_shl(piece.width.into());
    (bits.unbounded_shr(from.into()) & mask).unbounded_shl(to.into())
}
