//! The receiving end of the lexer.

use std::sync::mpsc::Receiver;

use crate::Diagnostic;
use crate::lex::{Batch, Token};
use crate::store::{Res, Span, Store, Sym};

pub struct Tokens {
    batches: Receiver<Batch>,
    current: std::vec::IntoIter<(Token, Span)>,
    error: Option<Box<Diagnostic>>,
    /// The store's symbol for each of the lexer's.
    symbols: Vec<Sym>,
}

impl Tokens {
    pub fn new(batches: Receiver<Batch>) -> Self {
        Self {
            batches,
            current: Vec::new().into_iter(),
            error: None,
            symbols: vec![Sym(0)],
        }
    }

    #[inline(always)]
    pub fn next(&mut self, store: &mut Store) -> Res<(Token, Span)> {
        loop {
            match self.current.next() {
                Some(token) => return Ok(token),
                None => self.receive(store).map_err(|stop| store.fatal(stop))?,
            }
        }
    }

    #[cold]
    fn receive(&mut self, store: &mut Store) -> Res<()> {
        if let Some(error) = self.error.take() {
            return Err(store.fail_with(*error));
        }
        let mut batch = self
            .batches
            .recv()
            .map_err(|_| store.fail("unexpected end of the input"))?;
        batch
            .files
            .into_iter()
            .for_each(|(start, file)| store.places.add_file(start, file));
        store.warnings.append(&mut batch.warnings);
        let mut start = 0;
        for end in batch.text_ends {
            self.symbols
                .push(store.strings.intern(&batch.texts[start..end]));
            start = end;
        }
        for (token, _) in &mut batch.tokens {
            if let Token::Name(sym) | Token::DagName(sym) | Token::String(sym) | Token::Code(sym) =
                token
            {
                *sym = self.symbols[sym.0 as usize];
            }
        }
        (self.current, self.error) = (batch.tokens.into_iter(), batch.error);
        store.count_tokens(self.current.len())
    }
}
