//! The tokens of a file and of all that it includes, after preprocessing.
//!
//! No token depends on what was parsed before it, so the lexer runs ahead on a thread of its own.

mod batch;
mod scanner;
mod sources;
mod token;

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use rustc_hash::FxHashSet;

pub use self::batch::Batch;
use self::scanner::{Scanner, is_word, starts_word};
use self::sources::Sources;
use self::token::KEYWORDS;
pub use self::token::{Keyword, Token};
use crate::store::{Span, Strings};
use crate::{Diagnostic, Location, Options, limits};

type Lexed<T> = Result<T, Box<Diagnostic>>;

const BATCH_TOKENS: usize = 4096;
/// Batches that may wait for the parser.
pub const BATCHES_AHEAD: usize = 16;
const MAX_WARNINGS: usize = 100;

/// An `#ifdef` or `#ifndef` that has not ended.
struct Conditional {
    location: Location,
    in_else: bool,
    /// Whether the text around it is read.
    outer_live: bool,
    holds: bool,
}

struct OpenFile {
    scanner: Scanner,
    conditionals: Vec<Conditional>,
}

struct Lexer<'a> {
    sources: Sources<'a>,
    strings: Strings,
    file: OpenFile,
    includers: Vec<OpenFile>,
    macros: FxHashSet<String>,
    at_file_start: bool,
    warnings: Vec<Diagnostic>,
    warned: usize,
}

/// Sends the tokens of the file at `path`, until they end or nobody listens.
pub fn run(path: &Path, options: &Options, parser: SyncSender<Batch>) {
    let mut lexer = match Lexer::new(path, options) {
        Ok(lexer) => lexer,
        Err(error) => {
            let _ = parser.send(Batch {
                error: Some(error),
                ..Batch::default()
            });
            return;
        }
    };
    let mut texts_sent = 0;
    loop {
        let mut batch = Batch {
            tokens: Vec::with_capacity(BATCH_TOKENS),
            ..Batch::default()
        };
        let more = lexer.fill(&mut batch.tokens);
        for text in lexer.strings.after(texts_sent) {
            batch.texts.push_str(text);
            batch.text_ends.push(batch.texts.len());
        }
        texts_sent += batch.text_ends.len();
        batch.files = std::mem::take(&mut lexer.sources.fresh);
        batch.warnings = std::mem::take(&mut lexer.warnings);
        let is_last = !matches!(more, Ok(true));
        batch.error = more.err();
        if parser.send(batch).is_err() || is_last {
            return;
        }
    }
}

fn is_macro_name(name: &str) -> bool {
    name.bytes().next().is_some_and(starts_word) && name.bytes().all(is_word)
}

impl<'a> Lexer<'a> {
    fn new(path: &Path, options: &'a Options) -> Lexed<Self> {
        if let Some(name) = options.defines.iter().find(|name| !is_macro_name(name)) {
            let error = Diagnostic::error(format!("cannot define `{name}`"));
            return Err(error
                .help("a macro has a name of letters, digits and underscores, and no value")
                .into());
        }
        let mut strings = Strings::default();
        for (_, text) in KEYWORDS {
            strings.intern(text);
        }
        let mut sources = Sources::new(options);
        let file = OpenFile {
            scanner: Scanner::new(sources.main(path)?),
            conditionals: Vec::new(),
        };
        let macros = options.defines.iter().cloned().collect();
        Ok(Self {
            sources,
            strings,
            file,
            includers: Vec::new(),
            macros,
            at_file_start: true,
            warnings: Vec::new(),
            warned: 0,
        })
    }

    /// Reads a batch of tokens, and tells whether more follow.
    fn fill(&mut self, tokens: &mut Vec<(Token, Span)>) -> Lexed<bool> {
        while tokens.len() < BATCH_TOKENS {
            let scanner = &mut self.file.scanner;
            let starts_line = scanner.skip_space(true)? | std::mem::take(&mut self.at_file_start);
            if starts_line && scanner.rest().starts_with(b"#") && self.directive()? {
                self.skip_dead_lines()?;
                continue;
            }
            let scanner = &mut self.file.scanner;
            let start = scanner.at;
            let token = scanner.token(&mut self.strings)?;
            let span = scanner.span_from(start);
            match token {
                Token::Keyword(Keyword::Include) => self.include()?,
                Token::End if self.leave_file()? => {}
                Token::End => {
                    tokens.push((token, span));
                    return Ok(false);
                }
                _ => tokens.push((token, span)),
            }
        }
        Ok(true)
    }

    #[cold]
    fn include(&mut self) -> Lexed<()> {
        let scanner = &mut self.file.scanner;
        scanner.skip_space(true)?;
        let start = scanner.at;
        let Token::String(name) = scanner.token(&mut self.strings)? else {
            return Err(scanner.error(
                start..scanner.at,
                "expected a file name in quotes after `include`",
            ));
        };
        let name = self.strings.get(name);
        let source = self
            .sources
            .include(name)
            .map_err(|error| error.label(scanner.locate(start..scanner.at), ""))?;
        // A file may include itself behind an `#ifndef`, so only the depth shows a cycle that never ends.
        if self.includers.len() >= limits::INCLUDE_DEPTH {
            let error = scanner.error(
                start..scanner.at,
                limits::exceeded(limits::INCLUDE_DEPTH, "nested includes"),
            );
            let is_cycle = self
                .includers
                .iter()
                .any(|open| Arc::ptr_eq(&open.scanner.source.file, &source.file));
            return Err(if is_cycle {
                error
                    .help(format!("\"{name}\" includes itself; guard it with #ifndef"))
                    .into()
            } else {
                error
            });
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
    fn leave_file(&mut self) -> Lexed<bool> {
        if let Some(open) = self.file.conditionals.pop() {
            return Err(Diagnostic::error("this conditional has no `#endif`")
                .label(open.location, "")
                .into());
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

    fn skip_dead_lines(&mut self) -> Lexed<()> {
        while !self.is_live() && !self.file.scanner.rest().is_empty() {
            self.file.scanner.skip_line();
            self.file.scanner.skip_space(true)?;
            if self.file.scanner.rest().starts_with(b"#") {
                self.directive()?;
            }
        }
        Ok(())
    }

    /// Carries out the directive at the `#`, if it is one and no paste operator.
    #[cold]
    fn directive(&mut self) -> Lexed<bool> {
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
        let place = start..scanner.at;
        let location = scanner.locate(place.clone());
        if let "else" | "endif" = word {
            let Some(open) = conditionals.pop() else {
                return Err(scanner.error(place, format!("`#{word}` has no `#ifdef` or `#ifndef`")));
            };
            if word == "else" && open.in_else {
                return Err(scanner
                    .error(place, "a second `#else`")
                    .label(open.location, "the first")
                    .into());
            }
            conditionals.extend((word == "else").then_some(Conditional {
                location,
                in_else: true,
                ..open
            }));
        } else {
            scanner.take_while(|byte| byte == b' ' || byte == b'\t');
            let name = scanner.take_while(is_word);
            if !is_macro_name(name) {
                return Err(scanner.error(
                    place,
                    format!("expected the name of a macro after `#{word}`"),
                ));
            }
            if word != "define" {
                conditionals.push(Conditional {
                    location,
                    in_else: false,
                    outer_live: live,
                    holds: self.macros.contains(name) == (word == "ifdef"),
                });
            } else if !self.macros.insert(name.to_owned()) && self.warned < MAX_WARNINGS {
                self.warned += 1;
                self.warnings.push(
                    Diagnostic::warning(format!("the macro `{name}` is already defined"))
                        .label(location, ""),
                );
            }
        }
        scanner.skip_space(false)?;
        match scanner.rest() {
            [] | [b'\n' | b'\r', ..] => Ok(true),
            _ => Err(scanner.error(
                scanner.at..scanner.at + 1,
                format!("only a comment may follow this `#{word}`"),
            )),
        }
    }
}
