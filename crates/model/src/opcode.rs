//! Opcodes: LLVM's instruction forms.

use crate::container::U16;
use crate::pack::view;
use crate::schema::{ABSENT, OR_NEXT, OpcodeRow, ShapeRow, WordsRow};
use crate::{Feature, FeatureId, FeatureSet, Flow, OperandInfo, Pack, Reg};

/// LLVM's number for an opcode. It changes with every version of LLVM, so files hold the name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpcodeId(pub u16);

impl OpcodeId {
    /// The number, to index with.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

bitflags::bitflags! {
    /// What an opcode does. These are LLVM's flags, with those that it infers from patterns.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u64 {
        /// It may read memory.
        const MAY_LOAD = 1 << 0;
        /// It may write memory.
        const MAY_STORE = 1 << 1;
        /// It has effects that its operands and other flags do not state.
        const SIDE_EFFECTS = 1 << 2;
        /// The compiler replaces it before emitting code.
        const PSEUDO = 1 << 3;
        /// Assemblers do not match it; most such opcodes share an encoding with another.
        const CODEGEN_ONLY = 1 << 4;
        /// Disassemblers do not produce it.
        const ASM_PARSER_ONLY = 1 << 5;
        /// It may jump.
        const BRANCH = 1 << 6;
        /// It calls.
        const CALL = 1 << 7;
        /// It returns.
        const RETURN = 1 << 8;
        /// It jumps to a computed address. Indirect calls do not have this flag.
        const INDIRECT_BRANCH = 1 << 9;
        /// It ends a basic block.
        const TERMINATOR = 1 << 10;
        /// Control never reaches the next instruction.
        const BARRIER = 1 << 11;
        /// It copies a register.
        const MOVE_REG = 1 << 12;
        /// It loads a constant.
        const MOVE_IMM = 1 << 13;
        /// It compares.
        const COMPARE = 1 << 14;
        /// It traps.
        const TRAP = 1 << 15;
        /// Two of its inputs can be swapped.
        const COMMUTABLE = 1 << 16;
        /// It may raise a floating-point exception.
        const MAY_RAISE_FP_EXCEPTION = 1 << 17;
        /// More operands may follow those that it lists.
        const VARIADIC = 1 << 18;
        /// It has an encoding in the pack's mode. This flag is not LLVM's.
        const ENCODABLE = 1 << 19;
    }
}

/// An instruction form, such as `ADD64rr`.
#[derive(Clone, Copy)]
pub struct Opcode<'a> {
    pub(crate) pack: &'a Pack<'a>,
    pub(crate) id: OpcodeId,
    pub(crate) row: &'a OpcodeRow,
}
view!(Opcode);

impl From<Opcode<'_>> for OpcodeId {
    fn from(opcode: Opcode<'_>) -> Self {
        opcode.id
    }
}

impl<'a> Opcode<'a> {
    /// Its number.
    #[inline]
    pub fn id(self) -> OpcodeId {
        self.id
    }

    /// The pack that it is from.
    pub fn pack(self) -> &'a Pack<'a> {
        self.pack
    }

    /// LLVM's name for it.
    pub fn name(self) -> &'a str {
        self.pack.string(self.row.name)
    }

    /// Its mnemonic as the architecture's manual spells it: `imul`, with no AT&T suffix. A
    /// condition code that is an operand reads `cc`, as in `cmovcc`. Most pseudo-instructions have none.
    pub fn mnemonic(self) -> &'a str {
        self.pack.string(self.words().mnemonic)
    }

    /// What LLVM's `getMnemonic` gives: its assembly string in the default syntax up to the first
    /// operand, blanks and all, such as `"movq\t"`, `"jmpq\t*"` or `"cmov"`.
    pub fn asm_start(self) -> &'a str {
        self.pack.string(self.words().asm_start)
    }

    /// What it does.
    #[inline]
    pub fn flags(self) -> Flags {
        Flags::from_bits_retain(self.shape().flags.get().into())
    }

    /// Whether it has any of `flags`.
    #[inline]
    pub fn is(self, flags: Flags) -> bool {
        self.flags().intersects(flags)
    }

    /// Whether it has an encoding in the pack's mode: on x86, that it is no pseudo-instruction
    /// and is valid in 64-bit mode.
    #[inline]
    pub fn is_encodable(self) -> bool {
        self.is(Flags::ENCODABLE)
    }

    /// Its logical operands: the `outs`, then the `ins`.
    #[inline]
    pub fn operands(
        self,
    ) -> impl ExactSizeIterator<Item = OperandInfo<'a>> + DoubleEndedIterator + Clone {
        self.operands_from(0)
    }

    /// Its logical operands from the first that is an address or the base of one.
    #[inline]
    pub fn operands_from_address(self) -> impl Iterator<Item = OperandInfo<'a>> + Clone {
        self.operands_from(self.shape().first_address.into())
    }

    #[inline]
    fn operands_from(
        self,
        first: usize,
    ) -> impl ExactSizeIterator<Item = OperandInfo<'a>> + DoubleEndedIterator + Clone {
        (first..self.shape().operands.len()).map(move |index| self.operand(index))
    }

    /// The operand that is a distance from the instruction.
    #[inline]
    pub fn label(self) -> Option<OperandInfo<'a>> {
        self.operands_from(self.shape().label.into()).next()
    }

    /// Bit `n` is set if flat operand `n` is among the `outs`.
    #[inline]
    pub fn outputs(self) -> u16 {
        self.shape().outputs.get()
    }

    /// Where control goes after it. On RISC-V that also depends on an instruction's registers.
    #[inline]
    pub fn flow(self) -> Flow {
        Flow::from_byte(self.shape().flow)
    }

    /// The logical operand with this index. It panics if there is none.
    #[inline]
    pub fn operand(self, index: usize) -> OperandInfo<'a> {
        OperandInfo {
            pack: self.pack,
            index,
            row: &self.pack.operands[usize::from(self.pack.list(self.shape().operands)[index])],
        }
    }

    /// The number of flat operands that its instructions have.
    #[inline]
    pub fn flat_operand_count(self) -> usize {
        self.shape().flat_count.into()
    }

    /// The pairs of flat operands that must be the same register.
    #[inline]
    pub fn ties(self) -> impl Iterator<Item = [usize; 2]> {
        let pairs = self.pack.list(self.shape().ties).iter();
        pairs.map(|pair| pair.to_bytes().map(usize::from))
    }

    /// The registers that it reads without naming them.
    #[inline]
    pub fn implicit_uses(self) -> impl ExactSizeIterator<Item = Reg> + Clone + use<'a> {
        self.pack.regs(self.shape().uses)
    }

    /// The registers that it writes without naming them.
    #[inline]
    pub fn implicit_defs(self) -> impl ExactSizeIterator<Item = Reg> + Clone + use<'a> {
        self.pack.regs(self.shape().defs)
    }

    /// The features that a CPU needs to run it. On x86 it needs them all; elsewhere some may be
    /// alternatives, which [`Self::runs_with`] takes into account.
    pub fn features(self) -> impl Iterator<Item = Feature<'a>> + Clone {
        let terms = self
            .pack
            .list(self.words().features)
            .iter()
            .map(|term| term.get());
        let present = terms.filter(|term| term & ABSENT == 0);
        present.map(move |term| self.pack.feature(FeatureId(term & !OR_NEXT)))
    }

    /// A feature that keeps a CPU with `features` from running it.
    #[inline]
    pub fn missing_feature(self, features: &FeatureSet) -> Option<Feature<'a>> {
        let id = |term: &U16| FeatureId(term.get() & !(OR_NEXT | ABSENT));
        let holds = |term: &U16| features.contains(id(term)) == (term.get() & ABSENT == 0);
        let terms = self.pack.list(self.words().features);
        let mut clauses = terms.split_inclusive(|term| term.get() & OR_NEXT == 0);
        let unmet = clauses.find(|clause| !clause.iter().any(holds))?;
        Some(self.pack.feature(id(unmet.first()?)))
    }

    /// Whether a CPU with `features` has it.
    #[inline]
    pub fn runs_with(self, features: &FeatureSet) -> bool {
        self.missing_feature(features).is_none()
    }

    #[inline]
    fn shape(self) -> &'a ShapeRow {
        &self.pack.shapes[usize::from(self.row.shape.get())]
    }

    #[inline]
    fn words(self) -> &'a WordsRow {
        &self.pack.words[usize::from(self.row.words)]
    }
}
