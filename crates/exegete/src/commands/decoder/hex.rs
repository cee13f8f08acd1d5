//! Bytes in hexadecimal, as people paste them.

/// At least one byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

/// Reads bytes in the order written. They may have `0x` or `\x`, and spaces, commas, brackets or quotes.
pub fn parse(text: &str) -> Result<Bytes, String> {
    let is_address =
        |word: &&str| word.len() > "00:".len() && word.find(':') == Some(word.len() - 1);
    if let Some(address) = text.split_whitespace().find(is_address) {
        return Err(format!(
            "`{address}` looks like an address; give only the bytes"
        ));
    }
    let text = text.replace("\\x", " 0x").replace("\\X", " 0x");
    let separator = |c: char| c.is_whitespace() || ",;:[]{}\"'\u{feff}".contains(c);
    let mut bytes = Vec::new();
    for token in text.split(separator).filter(|token| !token.is_empty()) {
        let prefixed = token.strip_prefix("0x").or(token.strip_prefix("0X"));
        let digits = prefixed
            .unwrap_or(token)
            .chars()
            .map(|c| c.to_digit(16).map(|digit| digit as u8));
        let digits: Option<Vec<_>> = digits.collect();
        match digits.as_deref() {
            None | Some([]) => return Err(format!("`{token}` is not hexadecimal")),
            Some(&[digit]) if prefixed.is_some() => bytes.push(digit),
            Some(digits) if digits.len() % 2 == 1 => {
                return Err(format!(
                    "`{token}` has an odd number of digits; a byte has two"
                ));
            }
            Some(digits) => bytes.extend(digits.chunks(2).map(|pair| pair[0] << 4 | pair[1])),
        }
    }
    if bytes.is_empty() {
        return Err("there are no bytes".to_owned());
    }
    Ok(Bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_give_the_same_bytes() {
        for text in [
            "1f2003d5",
            "1f:20:03:d5",
            "1F 20 03 D5\r\n",
            "[0x1f,0x20,0x3,0XD5]",
            r#""\x1f\x20\x03\xd5""#,
        ] {
            assert_eq!(
                parse(text),
                Ok(Bytes(vec![0x1f, 0x20, 0x03, 0xd5])),
                "{text}"
            );
        }
    }

    #[test]
    fn mistakes_name_the_token() {
        assert_eq!(parse("12 zz"), Err("`zz` is not hexadecimal".to_owned()));
        assert!(parse("123").is_err_and(|error| error.contains("`123` has an odd number")));
        assert!(
            parse("1000: 1f 20")
                .is_err_and(|error| error.contains("`1000:` looks like an address"))
        );
        assert_eq!(parse(" , "), Err("there are no bytes".to_owned()));
    }
}
