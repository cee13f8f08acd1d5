//! The `LLVM-EXEGESIS-` comments of a snippet.

use exegete_isa::{Isa, Reg};
use exegete_sandbox::Region;
use exegete_sandbox::layout::{FREE, PAGE};

use super::Problem;

const PREFIX: &str = "LLVM-EXEGESIS-";
/// Memory is filled again before each of some hundred runs.
const MOST_MEMORY: u64 = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    /// `DEFREG` and `LIVEIN`, in order.
    pub registers: Vec<Initial>,
    /// `MEM-DEF`, by name, with the addresses of `MEM-MAP`.
    pub memory: Vec<(String, Region)>,
    /// `SNIPPET-ADDRESS`.
    pub address: Option<u64>,
    /// `LOOP-REGISTER`, and its line.
    pub loop_register: Option<(Reg, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Initial {
    pub register: Reg,
    /// Little-endian, or `None` to have one chosen.
    pub value: Option<Vec<u8>>,
    /// The first digit was 8 or more. llvm-exegesis extends that sign in all but integer registers.
    pub is_negative: bool,
    pub line: usize,
}

impl Annotations {
    pub fn parse(text: &str, isa: &Isa) -> Result<Self, Vec<Problem>> {
        let (mut annotations, mut problems) = (Self::default(), Vec::new());
        for (line, text) in (1..).zip(text.lines()) {
            let Some(words) = words_of(text) else {
                continue;
            };
            if let Err(message) = annotations.add(&words, line, isa) {
                problems.push(Problem {
                    line: Some(line),
                    message,
                });
            }
        }
        problems.is_empty().then_some(annotations).ok_or(problems)
    }

    /// Whether the user says what memory there is.
    pub fn maps_memory(&self) -> bool {
        (self.memory.iter()).any(|(_, region)| !region.addresses.is_empty())
    }

    fn add(&mut self, words: &[&str], line: usize, isa: &Isa) -> Result<(), String> {
        let register = |name: &str| {
            let found = isa.register_named(&name.trim_start_matches('%').to_ascii_uppercase());
            found
                .map(|found| found.id())
                .ok_or(format!("there is no register {name}"))
        };
        let keyword = words.first().unwrap_or(&"").to_ascii_uppercase();
        let usage = |parameters: &str| Err(format!("expected {PREFIX}{keyword} {parameters}"));
        match (keyword.as_str(), words.get(1..).unwrap_or_default()) {
            ("DEFREG", [name, _] | [name]) | ("LIVEIN", [name]) => {
                let value = words.get(2).map(|digits| digits_of(digits));
                self.registers.push(Initial {
                    register: register(name)?,
                    value: value.map(little_endian).transpose()?,
                    is_negative: value.is_some_and(|digits| digits >= "8"),
                    line,
                });
            }
            ("LOOP-REGISTER", [name]) => self.loop_register = Some((register(name)?, line)),
            ("MEM-DEF", [name, size, value]) => self.define(name, size, value)?,
            ("MEM-MAP", [name, address]) => {
                let address = page_address(address, 10)?;
                let mut definitions = self.memory.iter_mut();
                let found = definitions.find(|(known, _)| known == name);
                let (_, region) =
                    found.ok_or(format!("no MEM-DEF before this line names {name}"))?;
                region.addresses.push(address);
            }
            ("SNIPPET-ADDRESS", [address]) => {
                let address = page_address(address, 16)?;
                if address > FREE.end - (1 << 30) {
                    return Err(format!("code must lie 1 GiB or more below {:#x}", FREE.end));
                }
                self.address = Some(address);
            }
            ("DEFREG", _) => return usage("REGISTER [HEXADECIMAL-VALUE]"),
            ("LIVEIN" | "LOOP-REGISTER", _) => return usage("REGISTER"),
            ("MEM-DEF", _) => return usage("NAME BYTES HEXADECIMAL-VALUE"),
            ("MEM-MAP", _) => return usage("NAME DECIMAL-ADDRESS"),
            ("SNIPPET-ADDRESS", _) => return usage("HEXADECIMAL-ADDRESS"),
            _ => {
                return Err(format!(
                    "{PREFIX}{keyword} is none of DEFREG, LIVEIN, LOOP-REGISTER, MEM-DEF, MEM-MAP and SNIPPET-ADDRESS"
                ));
            }
        }
        Ok(())
    }

    fn define(&mut self, name: &str, size: &str, value: &str) -> Result<(), String> {
        if self.memory.iter().any(|(known, _)| known == name) {
            return Err(format!("{name} is defined already"));
        }
        let length = number(size, 10)?;
        let earlier = self
            .memory
            .iter()
            .map(|(_, region)| u64::from(region.length));
        if length == 0 || length.saturating_add(earlier.sum()) > MOST_MEMORY {
            return Err(format!(
                "memory must be from 1 byte to {} MiB in all",
                MOST_MEMORY >> 20
            ));
        }
        let region = Region {
            addresses: Vec::new(),
            length: length as u32,
            pattern: little_endian(digits_of(value))?,
        };
        self.memory.push((name.to_owned(), region));
        Ok(())
    }
}

/// The words after the prefix, if a comment of `line` starts with it.
fn words_of(line: &str) -> Option<Vec<&str>> {
    let start = line.to_ascii_uppercase().find(PREFIX)?;
    let is_comment = |starter| line[..start].trim_end().strip_suffix(starter);
    let code = ["#", "//", "/*"].into_iter().find_map(is_comment)?;
    let words = line[start + PREFIX.len()..].split_whitespace();
    // A second comment sign turns an annotation off.
    (!code.contains('#')).then(|| {
        let is_parameter = |word: &&str| !word.starts_with(['#', '/', '*']);
        words.take_while(is_parameter).collect()
    })
}

fn digits_of(text: &str) -> &str {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    digits.unwrap_or(text)
}

fn little_endian(digits: &str) -> Result<Vec<u8>, String> {
    let padding = if digits.len() % 2 == 1 { "0" } else { "" };
    let bytes = hex::decode([padding, digits].concat()).ok();
    let bytes = bytes.filter(|bytes| !bytes.is_empty());
    let bytes = bytes.ok_or(format!("`{digits}` is not a hexadecimal number"))?;
    Ok(bytes.into_iter().rev().collect())
}

/// In `radix`, unless it starts with `0x`.
fn number(text: &str, radix: u32) -> Result<u64, String> {
    let digits = digits_of(text);
    let radix = if digits == text { radix } else { 16 };
    let kind = if radix == 16 {
        "hexadecimal"
    } else {
        "decimal"
    };
    u64::from_str_radix(digits, radix).map_err(|_| format!("`{text}` is not a {kind} number"))
}

fn page_address(text: &str, radix: u32) -> Result<u64, String> {
    match number(text, radix)? {
        address if address % PAGE != 0 => Err(format!(
            "address {address:#x} is not a multiple of the page size, {PAGE}"
        )),
        address if address < FREE.start => Err(format!(
            "address {address:#x} is below {:#x}, where Linux maps nothing",
            FREE.start
        )),
        address => Ok(address),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Annotations, Vec<Problem>> {
        Annotations::parse(text, Isa::x86_64())
    }

    #[test]
    fn map_addresses_are_decimal_and_the_code_address_is_hexadecimal() {
        let text = "# LLVM-EXEGESIS-MEM-DEF m 16 102\n#LLVM-EXEGESIS-MEM-MAP m 1048576\n\
            nop // llvm-exegesis-snippet-address 20000\n## LLVM-EXEGESIS-DEFREG nonsense";
        let annotations = parse(text).unwrap();
        let region = &annotations.memory[0].1;
        assert_eq!(
            (&region.addresses[..], &region.pattern[..]),
            (&[0x10_0000][..], &[2, 1][..])
        );
        assert_eq!(annotations.address, Some(0x2_0000));
    }

    #[test]
    fn each_bad_annotation_is_reported_on_its_line() {
        let text = "# LLVM-EXEGESIS-DEFREG RXX 1\nnop\n# LLVM-EXEGESIS-DEFREG rax zz\n\
            # LLVM-EXEGESIS-MEM-MAP m 65536\n# LLVM-EXEGESIS-DEFREGS";
        let lines: Vec<_> = parse(text)
            .unwrap_err()
            .iter()
            .map(|problem| problem.line)
            .collect();
        assert_eq!(lines, [1, 3, 4, 5].map(Some));
    }
}
