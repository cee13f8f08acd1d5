//! The sections of a decode table.

use zerocopy::little_endian::{I32, U16, U32, U64};

use crate::{Head, rows};

/// The reach of the [`Leaf`] to try first for each key, as [`U16`].
pub const SHORTCUTS: &str = "table.shortcuts";
/// The reach of the rows of leaves to try next, as [`U16`].
pub const RETRIES: &str = "table.retries";
/// The reach of [`Leaf`]s.
pub const LEAVES: &str = "table.leaves";
/// The reach of the values that [`Lane`]s look up, as [`I32`].
pub const LOOKUPS: &str = "table.lookups";
/// The reach of [`Sum`]s.
pub const SUMS: &str = "table.sums";
/// The section of [`Node`]s.
pub const NODES: &str = "table.nodes";
/// The section of the nodes' slots, as [`U16`].
pub const SLOTS: &str = "table.slots";
/// The section of [`Candidate`]s.
pub const CANDIDATES: &str = "table.candidates";
/// The section of [`Entry`]s.
pub const ENTRIES: &str = "table.entries";
/// The section of [`Operand`]s.
pub const OPERANDS: &str = "table.operands";
/// The section of [`Piece`]s.
pub const PIECES: &str = "table.pieces";
/// The section of the predicates' programs, as [`U16`]: see [`code`].
pub const PREDICATES: &str = "table.predicates";

/// The operands that a [`Form`] reads by one look-up each.
pub const LANES: usize = 4;
/// The most operands that a [`Form`] yields: its lanes and its sum.
pub const QUICK_OPERANDS: usize = LANES + 1;
/// The width of the field that picks a second [`Leaf`].
pub const RETRY_BITS: u32 = 5;
/// The most predicates that a table has, with predicate 0, which always holds.
pub const MAX_PREDICATES: usize = 1024;
/// An index that nothing has: no entry or no hook.
pub const NONE: u16 = u16::MAX;

/// Predicates are programs for a stack machine. Any other code pushes that feature.
pub mod code {
    /// Ends a predicate.
    pub const END: u16 = u16::MAX;
    /// Negates the top value.
    pub const NOT: u16 = END - 1;
    /// Replaces the top two values with their conjunction.
    pub const AND: u16 = END - 2;
    /// Replaces the top two values with their disjunction.
    pub const OR: u16 = END - 3;
}

rows! {
    /// A switch on two fields of the word. A slot holds a node's index, and the last node is the root.
    pub struct Node {
        /// Its first slot, to which the two shifted and masked fields are added. In a node with empty
        /// masks, it is the first candidate of a list that ends at the entry [`NONE`].
        pub slots: U32,
        /// Applies after `low_shift`.
        pub low_mask: U16,
        /// Applies after `high_shift`.
        pub high_mask: U16,
        /// Moves the lower field to bit 0.
        pub low_shift: u8,
        /// Moves the higher field to just above the lower one.
        pub high_shift: u8,
    }

    /// An encoding that the quick path tries. A shortcut holds its index.
    pub struct Leaf {
        /// The values of the bits in `mask`.
        pub value: U32,
        /// The bits that must match, and the soft-fail bits.
        pub mask: U32,
        /// Its opcode, its length and the kinds of its operands.
        pub head: Head,
        /// Their values.
        pub form: Form,
        /// The predicate that enables it.
        pub predicate: U16,
        /// The start of the row of leaves to go on with if the word does not match.
        pub retries: U16,
        /// The lowest bit of the field that indexes that row.
        pub retry_shift: u8,
    }

    /// An encoding that the words at a leaf may match.
    pub struct Candidate {
        /// The encoding.
        pub entry: U16,
        /// The position of its decoder namespace among those of the tree.
        pub namespace: u8,
    }

    /// One encoding. They are sorted by opcode, and an opcode's own precedes its additional ones.
    pub struct Entry {
        /// The values of the bits in `mask`, and of the soft-fail bits.
        pub value: U64,
        /// LLVM's number of the instruction.
        pub opcode: U16,
        /// The predicate that enables it.
        pub predicate: U16,
        /// Its length in bytes.
        pub size: u8,
        /// 1 if the search goes on when `hook` fails.
        pub may_decline: u8,
        /// The bits that must match.
        pub mask: U64,
        /// Its first [`Operand`].
        pub operands: U32,
        /// The number of operands.
        pub operand_count: U16,
        /// The hook that decodes the whole instruction, or [`NONE`].
        pub hook: U16,
    }

    /// Where the bits of one operand are.
    pub struct Operand {
        /// The bits of its value that the encoding fixes at 1.
        pub constant: U64,
        /// Its first [`Piece`].
        pub pieces: U32,
        /// Its hook, or [`NONE`] for a plain immediate.
        pub hook: U16,
        /// The number of pieces.
        pub piece_count: u8,
        /// 1 if the search goes on when `hook` fails.
        pub may_decline: u8,
    }

    /// A run of the word's bits that belongs to an operand.
    pub struct Piece {
        /// Its lowest bit in the word.
        pub start: u8,
        /// Its length.
        pub width: u8,
        /// Its lowest bit in the operand.
        pub offset: u8,
    }

    /// An operand that is looked up by a field.
    pub struct Lane {
        /// The first of its values.
        pub base: U16,
        /// Applies after `shift`.
        pub mask: U16,
        /// The field's lowest bit.
        pub shift: u8,
    }

    /// How to get all the finished operands of an encoding from the low 32 bits of a word.
    pub struct Form {
        /// The first operands.
        pub lanes: [Lane; LANES],
        /// The [`Sum`] that gives one more operand.
        pub sum: U16,
        /// The index of that operand. It overwrites the lane there. The last lane also gives the next operand.
        pub sum_at: u8,
    }
}

/// What each byte of the word adds to an operand: any scattering, scaling and sign extension of its bits.
pub type Sum = [[I32; 256]; 4];
