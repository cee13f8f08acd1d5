//! Tokens.

use crate::store::{Op, Sym};

macro_rules! keywords {
    ($($keyword:ident $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Keyword {
            $($keyword,)*
        }

        /// They are interned first and in this order, so a symbol's number tells if it is a keyword.
        pub const KEYWORDS: &[(Keyword, &str)] = &[$((Keyword::$keyword, $text),)*];
    };
}

keywords! {
    Assert "assert", Bit "bit", Bits "bits", Class "class", Code "code", Dag "dag", Def "def",
    Defm "defm", Defset "defset", Deftype "deftype", Defvar "defvar", Dump "dump", Else "else",
    False "false", Field "field", Foreach "foreach", If "if", In "in", Include "include", Int "int",
    Let "let", List "list", Multiclass "multiclass", String "string", Then "then", True "true",
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    End,
    Punct(u8),
    Ellipsis,
    Keyword(Keyword),
    Name(Sym),
    /// `$name`
    DagName(Sym),
    String(Sym),
    Code(Sym),
    Int(i64),
    /// A `0b` literal and its number of digits.
    Binary(u64, u32),
    Operator(Op),
}
