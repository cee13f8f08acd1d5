//! Finds the next statement after an error.

use super::Parser;
use crate::lex::{Keyword, Token};
use crate::store::{Loss, Res};

impl Parser<'_> {
    /// Runs `parse` on the rest of a statement that holds no others. If it fails for what it means and
    /// not for its syntax, the error is kept and the statement is skipped.
    #[inline]
    pub(super) fn attempt(
        &mut self,
        parse: impl FnOnce(&mut Self, &mut Loss) -> Res<()>,
    ) -> Res<()> {
        let (start, braces, scopes) = (self.span, self.braces, self.scopes.depth());
        let mut loss = Loss::UnknownDefs;
        let Err(stop) = parse(self, &mut loss) else {
            return Ok(());
        };
        let span = if self.span == start {
            start
        } else {
            self.since(start)
        };
        let stop = self.store().locate(stop, span);
        self.store().recover(stop, loss)?;
        self.eval.abandon_statement();
        (self.record, self.iterators) = (None, 0);
        while self.scopes.depth() > scopes {
            self.scopes.close();
        }
        self.skip_statement(braces)
    }

    /// Skips to the end of the statement, which started within this many `braces`.
    #[cold]
    fn skip_statement(&mut self, braces: u32) -> Res<()> {
        use Keyword::*;
        loop {
            let is_outside = self.braces == braces;
            match self.token {
                Token::End | Token::Punct(b'}') | Token::Keyword(Assert | Defvar | Dump | Let)
                    if is_outside =>
                {
                    return Ok(());
                }
                Token::End
                | Token::Keyword(
                    Class | Def | Defm | Defset | Deftype | Else | Foreach | If | Multiclass,
                ) => {
                    return if is_outside {
                        Ok(())
                    } else {
                        Err(self.expected("`}`"))
                    };
                }
                _ => _ = self.advance()?,
            }
        }
    }
}
