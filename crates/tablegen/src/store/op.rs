//! The kinds of node.

macro_rules! ops {
    ($($(#[$doc:meta])* $inner:ident,)* ; $($bang:ident $name:literal,)*) => {
        /// What a node is. The comments give the operands; those of a `!` operator are as written.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        #[allow(clippy::enum_variant_names, reason = "the operators have these names")]
        pub enum Op {
            $($(#[$doc])* $inner,)*
            $($bang,)*
        }

        impl Op {
            #[inline(always)]
            pub(super) fn from_code(code: u8) -> Self {
                $(if code == Self::$inner as u8 { return Self::$inner; })*
                $(if code == Self::$bang as u8 { return Self::$bang; })*
                Self::BigInt
            }

            /// The operator that is written `!name`.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$bang),)*
                    _ => None,
                }
            }

            /// What follows the `!`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$bang => $name,)*
                    _ => "",
                }
            }
        }
    };
}

ops! {
    /// Three pieces of 22 bits.
    BigInt,
    /// The elements.
    List,
    /// Each argument and its name, then the operator and its name. An absent name is unset.
    Dag,
    /// Each run's source and extent, from bit 0 up.
    Bits,
    /// A template argument: its qualified name, its owner, and its index, where 0 is `NAME`.
    Argument,
    /// A field of the record that holds the expression: its name.
    Field,
    /// The variable of a `foreach` statement: its name.
    Loop,
    /// A variable of `!foreach`, `!filter` or `!foldl`: its name, level, and index in its operator.
    Item,
    /// The name of an anonymous record: its provisional number.
    Anonymous,
    /// `Class<...>`: the number of positional arguments, those, then each named one's index and value.
    Call,
    /// `record.name`
    Member,
    /// `value{index}`
    BitOf,
    /// `list[index]`
    Element,
    /// `list[indices]`
    Slice,
    /// `first...last`
    Through,
    ;
    Add "add", And "and", Cast "cast", Con "con", Cond "cond", MakeDag "dag", Div "div", Empty "empty",
    Eq "eq", Exists "exists", Filter "filter", Find "find", Foldl "foldl", Foreach "foreach", Ge "ge",
    GetDagArg "getdagarg", GetDagName "getdagname", GetDagOp "getdagop", GetDagOpName "getdagopname",
    Gt "gt", Head "head", If "if", Initialized "initialized", Instances "instances",
    Interleave "interleave", IsA "isa", Le "le", ListConcat "listconcat", ListFlatten "listflatten",
    ListRemove "listremove", ListSplat "listsplat", LogTwo "logtwo", Lt "lt", Match "match", Mul "mul",
    Ne "ne", Not "not", Or "or", Range "range", Repr "repr", SetDagArg "setdagarg",
    SetDagName "setdagname", SetDagOp "setdagop", SetDagOpName "setdagopname", Shl "shl", Size "size",
    Sra "sra", Srl "srl", StrConcat "strconcat", Sub "sub", Subst "subst", Substr "substr", Tail "tail",
    ToLower "tolower", ToUpper "toupper", Xor "xor",
}

impl Op {
    /// Whether a node of this kind is a value once its operands are.
    pub fn is_literal(self) -> bool {
        matches!(self, Self::BigInt | Self::List | Self::Dag | Self::Bits)
    }

    pub fn is_variable(self) -> bool {
        matches!(self, Self::Argument | Self::Field | Self::Loop | Self::Item)
    }

    /// Whether its operands end with a body and then the variable that the body is evaluated over.
    pub fn is_iterator(self) -> bool {
        matches!(self, Self::Foreach | Self::Filter | Self::Foldl)
    }
}
