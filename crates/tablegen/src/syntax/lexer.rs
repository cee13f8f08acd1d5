//! The tokens of a file and of all that it includes, after preprocessing.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::scanner::{Scanner, is_word, starts_word};
use super::sources::Sources;
use super::token::{KEYWORDS, Keyword, Token};
use crate::store::{Res, Span, Store};
use crate::{Diagnostic, Options, limits};

/// An `#ifdef` or `#ifndef` that has not ended.
struct Conditional {
    span: Span,
    in_else: bool,
    /// Whether the text around it is read.
    outer_live: bool,
    holds: bool,
}

struct OpenFile {
    scanner: Scanner,
    conditionals: Vec<Conditional>,
}

pub struct Lexer<'a> {
    sources: Sources<'a>,
    file: OpenFile,
    includers: Vec<OpenFile>,
    macros: FxHashSet<String>,
    at_file_start: bool,
}

fn is_macro_name(name: &str) -> bool {
    name.bytes().next().is_some_and(starts_word) && name.bytes().all(is_word)
}

impl<'a> Lexer<'a> {
    pub fn new(store: &mut Store, path: &Path, options: &'a Options) -> Res<Self> {
        for (_, text) in KEYWORDS {
            store.strings.intern(text);
        }
        if let Some(name) = options.defines.iter().find(|name| !is_macro_name(name)) {
            let stop = store.fail(format!("cannot define `{name}`"));
            return Err(store.advise(
                stop,
                "a macro has a name of letters, digits and underscores, and no value",
            ));
        }
        let mut sources = Sources::new(options);
        let file = OpenFile {
            scanner: Scanner::new(sources.main(store, path)?),
            conditionals: Vec::new(),
        };
        Ok(Self {
            sources,
            file,
            includers: Vec::new(),
            macros: options.defines.iter().cloned().collect(),
            at_file_start: true,
        })
    }

    pub fn next(&mut self, store: &mut Store) -> Res<(Token, Span)> {
        loop {
            let scanner = &mut self.file.scanner;
            let starts_line =
                scanner.skip_space(store, true)? | std::mem::take(&mut self.at_file_start);
            if starts_line && scanner.rest().starts_with(b"#") && self.directive(store)? {
                self.skip_dead_lines(store)?;
                continue;
            }
            let scanner = &mut self.file.scanner;
            let start = scanner.at;
            let token = scanner.token(store)?;
            let span = scanner.span_from(start);
            match token {
                Token::Keyword(Keyword::Include) => self.include(store)?,
                Token::End if self.leave_file(store, span)? => {}
                _ => return Ok((token, span)),
            }
        }
    }

    #[cold]
    fn include(&mut self, store: &mut Store) -> Res<()> {
        let scanner = &mut self.file.scanner;
        scanner.skip_space(store, true)?;
        let start = scanner.at;
        let (token, span) = (scanner.token(store)?, scanner.span_from(start));
        let Token::String(name) = token else {
            return Err(store.fail_at(span, "expected a file name in quotes after `include`"));
        };
        let name = store.strings.get(name).to_owned();
        let source = self
            .sources
            .include(store, &name)
            .map_err(|stop| store.locate(stop, span))?;
        // A file may include itself behind an `#ifndef`, so only the depth shows a cycle that never ends.
        if let Err(mut stop) = store.within(
            self.includers.len() + 1,
            limits::INCLUDE_DEPTH,
            "nested includes",
        ) {
            if self
                .includers
                .iter()
                .any(|open| Arc::ptr_eq(&open.scanner.source.file, &source.file))
            {
                stop = store.advise(
                    stop,
                    format!("\"{name}\" includes itself; guard it with #ifndef"),
                );
            }
            return Err(store.locate(stop, span));
        }
        let included = OpenFile {
            scanner: Scanner::new(source),
            conditionals: Vec::new(),
        };
        self.includers
            .push(std::mem::replace(&mut self.file, included));
        self.at_file_start = true;
        Ok(())
    }

    /// Returns to the file that included this one, if there is one.
    #[cold]
    fn leave_file(&mut self, store: &mut Store, end: Span) -> Res<bool> {
        if let Some(open) = self.file.conditionals.last() {
            let stop = store.fail_at(open.span, "this conditional has no `#endif`");
            return Err(store.blame(stop, end, "the file ends here"));
        }
        Ok(self
            .includers
            .pop()
            .map(|includer| self.file = includer)
            .is_some())
    }

    fn is_live(&self) -> bool {
        self.file
            .conditionals
            .last()
            .is_none_or(|open| open.outer_live && open.holds != open.in_else)
    }

    fn skip_dead_lines(&mut self, store: &mut Store) -> Res<()> {
        while !self.is_live() && !self.file.scanner.rest().is_empty() {
            self.file.scanner.skip_line();
            self.file.scanner.skip_space(store, true)?;
            if self.file.scanner.rest().starts_with(b"#") {
                self.directive(store)?;
            }
        }
        Ok(())
    }

    /// Carries out the directive at the `#`, if it is one and no paste operator.
    #[cold]
    fn directive(&mut self, store: &mut Store) -> Res<bool> {
        let live = self.is_live();
        let OpenFile {
            scanner,
            conditionals,
        } = &mut self.file;
        let start = scanner.at;
        scanner.at += 1;
        let word = scanner.take_while(is_word);
        let word = ["ifdef", "ifndef", "else", "endif", "define"]
            .into_iter()
            .find(|&known| known == word && (live || known != "define"));
        let ends = matches!(
            scanner.rest(),
            [] | [b' ' | b'\t' | b'\n' | b'\r', ..] | [b'/', b'/' | b'*', ..]
        );
        let Some(word) = word.filter(|_| ends) else {
            scanner.at = start;
            return Ok(false);
        };
        let span = scanner.span_from(start);
        if let "else" | "endif" = word {
            let open = conditionals.pop().ok_or_else(|| {
                store.fail_at(span, format!("`#{word}` has no `#ifdef` or `#ifndef`"))
            })?;
            if word == "else" && open.in_else {
                let stop = store.fail_at(span, "a second `#else`");
                return Err(store.blame(stop, open.span, "the first"));
            }
            conditionals.extend((word == "else").then_some(Conditional {
                span,
                in_else: true,
                ..open
            }));
        } else {
            scanner.take_while(|byte| byte == b' ' || byte == b'\t');
            let name = scanner.take_while(is_word);
            if !is_macro_name(name) {
                return Err(store.fail_at(
                    span,
                    format!("expected the name of a macro after `#{word}`"),
                ));
            }
            if word != "define" {
                conditionals.push(Conditional {
                    span,
                    in_else: false,
                    outer_live: live,
                    holds: self.macros.contains(name) == (word == "ifdef"),
                });
            } else if !self.macros.insert(name.to_owned()) {
                store.retain(512)?;
                store.warnings.push(
                    Diagnostic::warning(format!("the macro `{name}` is already defined"))
                        .label(store.places.locate(span), ""),
                );
            }
        }
        scanner.skip_space(store, false)?;
        match scanner.rest() {
            [] | [b'\n' | b'\r', ..] => Ok(true),
            _ => Err(scanner.fail(
                store,
                scanner.at,
                1,
                format!("only a comment may follow this `#{word}`"),
            )),
        }
    }
}
