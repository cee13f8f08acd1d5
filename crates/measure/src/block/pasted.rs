//! Makes pasted text fit for an assembler, line for line.
//!
//! It takes the listings of objdump, llvm-objdump and gdb, and a compiler's output that names
//! local symbols which it does not define.

use std::collections::HashSet;

const HEADINGS: [&str; 4] = [
    "Disassembly of section ",
    "Dump of assembler code ",
    "End of assembler dump",
    "...",
];

pub fn clean(text: &str) -> Vec<String> {
    let branches = text.lines().filter_map(branch);
    let mut targets: HashSet<u64> = branches.map(|(_, target)| target).collect();
    let clean_line = |line: &str| {
        let line = line.trim();
        if HEADINGS.iter().any(|start| line.starts_with(start)) || is_title(line) {
            return String::new();
        }
        let (mut labels, mut rest) = (String::new(), line);
        if let Some((token, address, after)) = address(line) {
            if targets.remove(&address) {
                labels += &format!("{}: ", label(address));
            }
            let is_byte = |word: &&str| word.len() == 2 && is_hexadecimal(word);
            let bytes: Vec<&str> = after.split_whitespace().take_while(is_byte).collect();
            if !bytes.is_empty() {
                return format!("{labels}.byte 0x{}", bytes.join(",0x"));
            }
            // It may be a label after all, as in `1:` and `add:`.
            if token.parse::<u16>().is_ok() || token.starts_with(char::is_alphabetic) {
                labels += &format!("{token}: ");
            }
            rest = after;
        }
        match branch(rest) {
            Some((mnemonic, target)) => format!("{labels}{mnemonic} {}", label(target)),
            None => labels + &without_local_symbols(rest),
        }
    };
    text.lines().map(clean_line).collect()
}

fn label(address: u64) -> String {
    format!("exegete_at_{address:x}")
}

fn is_hexadecimal(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn hexadecimal(word: &str) -> Option<u64> {
    let digits = Some(word.trim_start_matches("0x")).filter(|digits| is_hexadecimal(digits))?;
    u64::from_str_radix(digits, 16).ok()
}

/// `a.out: file format elf64-x86-64`, or `0000000000401000 <main>:`.
fn is_title(line: &str) -> bool {
    let words: Vec<&str> = line.split_whitespace().collect();
    matches!(words[..], [.., "file", "format", _] if !line.contains('#'))
        || line.ends_with(">:") && words.first().is_some_and(|word| is_hexadecimal(word))
}

/// The parts of `401000: rest` or `=> 0x401000 <main+4>: rest`.
fn address(line: &str) -> Option<(&str, u64, &str)> {
    let line = line.trim_start_matches("=>").trim_start();
    let (token, rest) = line.split_at(line.find([':', ' '])?);
    let rest = match rest.strip_prefix(" <") {
        Some(symbol) => symbol.split_once(">:")?.1,
        None => rest.strip_prefix(':')?,
    };
    Some((token, hexadecimal(token)?, rest))
}

/// The parts of `jne 401020 <main+0x20>`.
fn branch(line: &str) -> Option<(&str, u64)> {
    let line = address(line).map_or(line, |(.., rest)| rest).trim_end();
    let (code, _) = line.strip_suffix('>')?.split_once(" <")?;
    let (mnemonic, target) = code.rsplit_once(char::is_whitespace)?;
    (!code.contains('#')).then_some((mnemonic, hexadecimal(target)?))
}

/// Renames `.L3`, which LLVM's assembler refuses to leave undefined.
fn without_local_symbols(line: &str) -> String {
    let is_in_symbol = |c: char| c.is_alphanumeric() || "_.".contains(c);
    let mut renamed = line.to_owned();
    for (at, _) in line.match_indices(".L") {
        let (before, symbol) = line.split_at(at);
        let after = symbol.trim_start_matches(is_in_symbol).trim_start();
        let starts_statement = before.trim().is_empty() || before.trim_end().ends_with([':', ';']);
        let is_directive = starts_statement && !after.starts_with([':', '=', '@', '(']);
        if !before.ends_with(is_in_symbol) && !is_directive {
            renamed.replace_range(at..=at, "_");
        }
    }
    renamed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_with_bytes_gives_exactly_those() {
        let text = "0000000000401000 <main>:\n  401000:\t48 89 e5             \tmov    %rsp,%rbp\n  40100a:\t00 00 ";
        assert_eq!(clean(text), ["", ".byte 0x48,0x89,0xe5", ".byte 0x00,0x00"]);
    }

    #[test]
    fn branches_in_a_debugger_listing_reach_their_lines() {
        let text =
            "=> 0x000055d0 <+4>:\tdec    %ecx\n   0x000055d2 <+6>:\tjne    0x55d0 <f<int>(int)+4>";
        let lines = clean(text);
        let words: Vec<Vec<&str>> = lines
            .iter()
            .map(|line| line.split_whitespace().collect())
            .collect();
        assert_eq!(
            words,
            [
                &["exegete_at_55d0:", "dec", "%ecx"][..],
                &["jne", "exegete_at_55d0"]
            ]
        );
    }

    #[test]
    fn labels_and_directives_keep_their_meaning() {
        let text = "1:nop\nadd:nop\n.L3: .LONG 1\njne .L3\nmov .LC0(%rip), %eax # 40 <x>";
        let expected = [
            "1: nop",
            "add: nop",
            "_L3: .LONG 1",
            "jne _L3",
            "mov _LC0(%rip), %eax # 40 <x>",
        ];
        assert_eq!(clean(text), expected);
    }
}
