//! What the lexer hands to the parser.

use std::sync::Arc;

use super::Token;
use crate::store::Span;
use crate::{Diagnostic, SourceFile};

/// Some thousand tokens, and all that the lexer met for the first time while it read them.
#[derive(Default)]
pub struct Batch {
    /// Their symbols count the distinct texts so far, from 1.
    pub tokens: Vec<(Token, Span)>,
    /// The new texts, end to end.
    pub texts: String,
    pub text_ends: Vec<usize>,
    /// The new files, each with the offset of its first byte among all files.
    pub files: Vec<(u32, Arc<SourceFile>)>,
    pub warnings: Vec<Diagnostic>,
    /// What stopped the lexer after these tokens.
    pub error: Option<Box<Diagnostic>>,
}
