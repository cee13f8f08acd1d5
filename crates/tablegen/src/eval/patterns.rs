//! The regular expressions of `!match` and `!instances`.

use regex_lite::RegexBuilder;

use super::Evaluator;
use crate::limits;
use crate::store::{Res, Sym, Val};

impl Evaluator {
    /// Whether the POSIX extended regular expression `pattern` matches a part of `text`.
    pub(super) fn matches(&mut self, text: &str, pattern: Sym) -> Res<bool> {
        let size = states(self.store.strings.get(pattern));
        self.store.charge(
            (text.len() / 8 + 1)
                .saturating_mul(size)
                .min(limits::STEPS + 1),
        )?;
        if let Some(regex) = self.patterns.get(&pattern) {
            return Ok(regex.is_match(text));
        }
        self.store.retain(1024 + 64 * size)?;
        let source = from_posix(self.store.strings.get(pattern));
        let regex = RegexBuilder::new(&source)
            .dot_matches_new_line(true)
            .build()
            .map_err(|cause| {
                self.store.fail(format!(
                    "{} is no regular expression: {cause}",
                    self.store.excerpt(Val::string(pattern))
                ))
            })?;
        Ok(self.patterns.entry(pattern).or_insert(regex).is_match(text))
    }
}

/// About how many states the matcher for `pattern` has: a counted repetition copies what it repeats.
fn states(pattern: &str) -> usize {
    let count = |rest: &str| {
        rest.split('}')
            .next()?
            .split(',')
            .filter_map(|bound| bound.parse::<usize>().ok())
            .max()
    };
    let mut pieces = pattern.split('{');
    let mut states = pieces.next().map_or(0, str::len);
    let mut previous = pattern.split('{').next().unwrap_or_default();
    for piece in pieces {
        let repeated = if previous.ends_with([')', '}']) {
            states
        } else {
            1
        };
        states = repeated
            .saturating_mul(count(piece).unwrap_or(0))
            .saturating_add(states + piece.len())
            .min(limits::STEPS);
        previous = piece;
    }
    states + 1
}

/// Rewrites what POSIX reads differently: a backslash makes the next character literal, and is
/// itself literal within brackets.
fn from_posix(pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern;
    // The characters seen so far within brackets, not counting a leading `^`.
    let mut bracket: Option<usize> = None;
    while let Some(next) = rest.chars().next() {
        let mut taken = next.len_utf8();
        match (bracket, next, rest[taken..].chars().next()) {
            (None, '\\', Some(escaped)) if !('1'..='9').contains(&escaped) => {
                out += &regex_lite::escape(escaped.encode_utf8(&mut [0; 4]));
                taken += escaped.len_utf8();
            }
            (None, '[', following) => {
                taken += usize::from(following == Some('^'));
                out += &rest[..taken];
                bracket = Some(0);
            }
            (None, '{', following) if !following.is_some_and(|digit| digit.is_ascii_digit()) => {
                out += "\\{"
            }
            (None, ..) => out.push(next),
            (Some(1..), ']', _) => {
                out.push(']');
                bracket = None;
            }
            (Some(seen), ..) => {
                if rest.starts_with("[:") {
                    taken = rest.find(":]").map_or(rest.len(), |end| end + 2);
                } else if matches!(next, '\\' | '[' | ']' | '&' | '~') {
                    out.push('\\');
                }
                out += &rest[..taken];
                bracket = Some(seen + 1);
            }
        }
        rest = &rest[taken..];
    }
    out
}

/// Text with which every match of `pattern` starts. It rules out most names without the matcher.
pub(super) fn required_prefix(pattern: &str) -> &str {
    let Some(rest) = pattern.strip_prefix('^') else {
        return "";
    };
    // Parentheses count as they stand only if none can be escaped or in brackets.
    let is_plain = !rest.contains(['\\', '[']);
    let mut depth = 0;
    for byte in rest.bytes() {
        match byte {
            b'(' => depth += 1,
            b')' => depth -= 1,
            b'|' if depth == 0 || !is_plain => return "",
            _ => {}
        }
    }
    let word = rest
        .bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        .count();
    let last_is_optional = rest[word..].starts_with(['*', '?', '{', '+']);
    &rest[..word.saturating_sub(last_is_optional.into())]
}
