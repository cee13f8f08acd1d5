//! Parses statements and carries each out at once, as what a name means depends on those before it.

mod bodies;
mod iterators;
mod multiclasses;
mod operators;
mod recovery;
mod scopes;
mod statements;
mod suffixes;
mod templates;
mod tokens;
mod values;

use std::sync::mpsc::Receiver;

use rustc_hash::FxHashMap;

use self::tokens::Tokens;
use crate::eval::{Entry, Evaluator, Let, Moment};
use crate::lex::{Batch, Keyword, Token};
use crate::limits;
use crate::store::{
    ClassId, Draft, Op, OriginId, Res, Span, Stop, Store, Sym, TemplateId, Ty, Val,
};

/// The record whose superclasses or body are being parsed.
enum OpenRecord {
    Class(ClassId),
    Def(Draft),
}

struct Multiclass {
    template: TemplateId,
    span: Span,
    entries: Vec<Entry>,
}

struct Parser<'a> {
    eval: &'a mut Evaluator,
    tokens: Tokens,
    token: Token,
    span: Span,
    previous: Span,
    depth: usize,
    /// The `{` that were consumed, less the `}`.
    braces: u32,

    /// The symbol `NAME`.
    name_sym: Sym,
    scopes: scopes::Scopes,
    aliases: FxHashMap<Sym, Ty>,
    multiclasses: FxHashMap<Sym, Multiclass>,

    record: Option<OpenRecord>,
    /// The multiclass being defined, and its `NAME`.
    multiclass: Option<(Sym, Val)>,
    /// The entries so far of each enclosing `foreach` and `if`.
    loop_bodies: Vec<Vec<Entry>>,
    lets: Vec<Let>,
    let_origins: OriginId,
    /// The `!foreach`, `!filter` and `!foldl` bodies that enclose the token.
    iterators: usize,
    /// Where each call within such a body was first written, by the text of its operands.
    iterated_calls: FxHashMap<(ClassId, Vec<String>), Span>,
}

/// Reads a file into the evaluator's store.
pub fn parse(eval: &mut Evaluator, batches: Receiver<Batch>) -> Res<()> {
    let mut parser = Parser {
        tokens: Tokens::new(batches),
        name_sym: eval.store.strings.intern("NAME"),
        eval,
        token: Token::End,
        span: Span::default(),
        previous: Span::default(),
        depth: 0,
        braces: 0,
        scopes: scopes::Scopes::default(),
        aliases: FxHashMap::default(),
        multiclasses: FxHashMap::default(),
        record: None,
        multiclass: None,
        loop_bodies: Vec::new(),
        lets: Vec::new(),
        let_origins: OriginId::default(),
        iterators: 0,
        iterated_calls: FxHashMap::default(),
    };
    // If the main file cannot be read, there is no place to point to.
    parser.advance()?;
    parser
        .file()
        .map_err(|stop| parser.eval.store.locate(stop, parser.previous))
}

impl Parser<'_> {
    fn file(&mut self) -> Res<()> {
        while self.token != Token::End {
            self.statement()?;
        }
        Ok(())
    }

    fn store(&mut self) -> &mut Store {
        &mut self.eval.store
    }

    fn spelling(&self, name: Sym) -> &str {
        self.eval.store.strings.get(name)
    }

    /// Moves past the token, and returns its span.
    fn advance(&mut self) -> Res<Span> {
        if let Token::Punct(punct) = self.token {
            self.braces =
                (self.braces + u32::from(punct == b'{')).saturating_sub((punct == b'}').into());
        }
        self.previous = self.span;
        (self.token, self.span) = self.tokens.next(&mut self.eval.store)?;
        Ok(self.previous)
    }

    /// From `start` to the last token that was consumed.
    fn since(&self, start: Span) -> Span {
        start.to(self.previous)
    }

    #[inline]
    fn at(&self, punct: u8) -> bool {
        matches!(self.token, Token::Punct(found) if found == punct)
    }

    #[inline]
    fn eat(&mut self, punct: u8) -> Res<bool> {
        if self.at(punct) {
            self.advance().map(|_| true)
        } else {
            Ok(false)
        }
    }

    fn eat_keyword(&mut self, keyword: Keyword) -> Res<bool> {
        if self.token == Token::Keyword(keyword) {
            self.advance().map(|_| true)
        } else {
            Ok(false)
        }
    }

    #[inline]
    fn expect(&mut self, punct: u8) -> Res<()> {
        if self.eat(punct)? {
            Ok(())
        } else {
            Err(self.expected(&format!("`{}`", char::from(punct))))
        }
    }

    fn name(&mut self, what: &str) -> Res<(Sym, Span)> {
        match self.token {
            Token::Name(name) => Ok((name, self.advance()?)),
            _ => Err(self.expected(what)),
        }
    }

    #[cold]
    fn expected(&mut self, what: &str) -> Stop {
        let found = match self.token {
            Token::End => "the end of the file".to_owned(),
            Token::String(_) => "a string".to_owned(),
            Token::Code(_) => "a code block".to_owned(),
            _ => format!("`{}`", self.eval.store.places.locate(self.span).text()),
        };
        let stop = self.fail(self.span, format!("expected {what}, found {found}"));
        // Where the next statement starts would be a guess.
        self.store().fatal(stop)
    }

    #[cold]
    fn fail(&mut self, span: Span, message: impl Into<String>) -> Stop {
        self.eval.store.fail_at(span, message)
    }

    #[cold]
    fn wrong_type(&mut self, span: Span, wanted: &str, value: Val) -> Stop {
        self.fail(
            span,
            format!(
                "expected {wanted}, found {}",
                self.eval.store.describe(value)
            ),
        )
    }

    /// Gives an error in `result` a place, if it has none.
    #[inline]
    fn placed<T>(&mut self, span: Span, result: Res<T>) -> Res<T> {
        result.map_err(|stop| self.eval.store.locate(stop, span))
    }

    /// Runs `parse` one level of nesting deeper.
    #[inline]
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        let (start, depth) = (self.span, self.depth);
        self.depth += 1;
        let result = self
            .store()
            .within(depth, limits::NESTING, "levels of nesting")
            .and_then(|()| parse(self));
        self.depth = depth;
        self.placed(
            if result.is_ok() || self.span == start {
                start
            } else {
                self.since(start)
            },
            result,
        )
    }

    fn moment(&self) -> Moment {
        Moment::parsing(self.record.is_some())
    }

    fn apply(&mut self, op: Op, ty: Ty, operands: &[Val]) -> Res<Val> {
        self.eval.apply(op, ty, operands, self.moment())
    }
}
