//! The conditions that choose among variants and recognise idioms.

use super::List;
use super::pool::{node, tag};

tag! {
    /// The cases of a [`Predicate`], each with the fields that it reads.
    Test {
        /// C++ that the `.td` files do not explain. `name` is the record that holds it.
        Opaque,
        /// Every one of `parts`: true if there are none.
        All,
        /// Some one of `parts`: false if there are none.
        Any,
        /// None of `parts`.
        NoneOf,
        /// The opcode is among `opcodes`.
        Opcode,
        /// The instruction has `number` operands.
        OperandCount,
        /// `operand` is a register.
        IsRegister,
        /// `operand` is an immediate.
        IsImmediate,
        /// `operand` is the register `name`, or no register if that is empty.
        Register,
        /// `operand` and operand `number` are the same register.
        SameRegister,
        /// `operand`, passed through `function` if any, equals the constant `name` or else `number`.
        Equal,
        /// The same value is less than `number`.
        Less,
        /// The same value is greater than `number`.
        Greater,
        /// The target's `function` holds for the instruction.
        Call,
        /// The CPU has the feature `name`.
        Feature,
    }
}

node! {
    /// A condition on an instruction and its CPU.
    Predicate, PredicateWords {
        test: Test,
        parts: List<'a, Predicate<'a>>,
        opcodes: List<'a, u32>,
        operand: u32,
        number: i32,
        name: &'a str,
        function: &'a str,
    }
}

impl Predicate<'_> {
    /// It is `NoSchedPred`, the condition of a variant's general case.
    pub fn always_holds(self) -> bool {
        self.test() == Test::All && self.parts().is_empty()
    }
}
