//! Assembly strings, such as `add{l}\t{$src, $dst|$dst, $src}`, and the templates made of them.

/// A part of an assembly string, in one syntax.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token {
    Text(String),
    /// `$name` or `${name}`.
    Operand(String),
}

/// The fields are those of the schema's `Piece`.
#[derive(Clone)]
pub struct Piece {
    pub codec: u16,
    pub operand: u8,
    pub argument: u8,
    pub text: String,
}

/// How an opcode prints in one syntax.
#[derive(Clone, Default)]
pub struct Template {
    pub head: String,
    pub pieces: Vec<Piece>,
}

impl Template {
    /// The text at its end.
    pub fn tail(&mut self) -> &mut String {
        self.pieces
            .last_mut()
            .map_or(&mut self.head, |piece| &mut piece.text)
    }

    /// Appends text, with one space for each run of blanks.
    pub fn text(&mut self, text: &str) {
        let is_start = self.pieces.is_empty();
        append(self.tail(), text, is_start);
    }

    /// Appends the flat operand `operand`, to be printed by `codec`.
    pub fn operand(&mut self, codec: u16, operand: u8, argument: u8) {
        self.pieces.push(Piece {
            codec,
            operand,
            argument,
            text: String::new(),
        });
    }

    /// Itself with no blank at its end.
    pub fn finish(mut self) -> Self {
        let tail = self.tail();
        tail.truncate(tail.trim_end().len());
        self
    }
}

/// Appends `text` with one space for each run of blanks, and none if `tail` starts a line and is empty.
pub fn append(tail: &mut String, text: &str, is_start: bool) {
    for character in text.chars() {
        if !character.is_whitespace() {
            tail.push(character);
        } else if !(tail.ends_with(' ') || is_start && tail.is_empty()) {
            tail.push(' ');
        }
    }
}

/// Picks one syntax from each `{first|second}`. A brace after `$` or `\` opens no such choice.
fn choose(string: &str, syntax: usize) -> String {
    let mut chosen = String::new();
    let (mut depth, mut alternative, mut previous) = (0usize, 0, ' ');
    for character in string.chars() {
        match (character, depth) {
            ('{', 0) if previous != '$' && previous != '\\' => (depth, alternative) = (1, 0),
            ('|', 1) => alternative += 1,
            ('}', 1) => depth = 0,
            _ => {
                if depth == 0 || alternative == syntax {
                    chosen.push(character);
                }
                match character {
                    '{' if depth > 0 => depth += 1,
                    '}' if depth > 0 => depth -= 1,
                    _ => {}
                }
            }
        }
        previous = character;
    }
    chosen
}

/// The text and operands of an assembly string in one syntax. No two texts are adjacent.
pub fn tokens(string: &str, syntax: usize) -> Vec<Token> {
    let chosen = choose(string, syntax);
    let mut characters = chosen.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = characters.next().unwrap_or(character);
        } else if character == '$' && characters.next_if_eq(&'$').is_none() {
            let is_braced = characters.next_if_eq(&'{').is_some();
            let name =
                std::iter::from_fn(|| characters.next_if(|&c| c.is_alphanumeric() || c == '_'));
            tokens.push(Token::Operand(name.collect()));
            if is_braced {
                characters.find(|&c| c == '}');
            }
            continue;
        }
        match tokens.last_mut() {
            Some(Token::Text(text)) => text.push(character),
            _ => tokens.push(Token::Text(character.into())),
        }
    }
    tokens
}

/// The text before the first operand, in the first syntax.
pub fn start(string: &str) -> String {
    match tokens(string, 0).into_iter().next() {
        Some(Token::Text(text)) => text,
        _ => String::new(),
    }
}

/// The first word of an assembly string, or the next if that is among `prefixes`. A
/// condition that is an operand reads `cc`.
pub fn mnemonic(string: &str, syntax: usize, prefixes: &[&str]) -> String {
    let shown = tokens(string, syntax).into_iter().map(|token| match token {
        Token::Text(text) => text,
        Token::Operand(_) => "cc".to_owned(),
    });
    let text: String = shown.collect();
    let mut words = text.split_whitespace();
    let first = words.next().unwrap_or_default();
    let second = words.next().filter(|_| prefixes.contains(&first));
    second.unwrap_or(first).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(string: &str, syntax: usize) -> String {
        let show = |token| match token {
            Token::Text(text) => text,
            Token::Operand(name) => format!("<{name}>"),
        };
        tokens(string, syntax).into_iter().map(show).collect()
    }

    #[test]
    fn a_choice_keeps_the_braces_within_it() {
        let string = "op{q}\t{${a}{1to8}, $b {${k}}|$b {${k}}, ${a}{1to8}}";
        assert_eq!(shown(string, 0), "opq\t<a>{1to8}, <b> {<k>}");
        assert_eq!(shown(string, 1), "op\t<b> {<k>}, <a>{1to8}");
    }

    #[test]
    fn escapes_and_modifiers_are_read() {
        assert_eq!(shown(r"ld \{${list:x}\}, $$1", 0), "ld {<list>}, $1");
    }
}
