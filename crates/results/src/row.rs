//! Everything that was measured for one opcode.

use std::fmt;

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize};

use crate::Figure;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// LLVM's name. Empty for a user's own code.
    pub opcode: String,
    /// One instance of the opcode.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub asm: String,
    /// The bytes of that instance.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hex: String,
    /// The operands of that instance, in LLVM's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<Operand>,
    pub status: Status,
    /// The reason for the status, and whatever qualifies the figures.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// The latency from each input to each output. See [`Row::latency`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Path>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rthroughput: Option<Figure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uops: Option<Figure>,
    /// Empty if the instruction needs no port; absent if ports were not measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ports: Option<Vec<PortUse>>,
}

impl Row {
    /// The path that stands for the instruction: the longest of the first [`PathKind`] that it has.
    pub fn latency_path(&self) -> Option<&Path> {
        let kind = self.paths.iter().map(|path| path.kind).min()?;
        self.longest(kind).filter(|_| kind != PathKind::Memory)
    }

    pub fn latency(&self) -> Option<&Figure> {
        self.latency_path().map(|path| &path.cycles)
    }

    /// Such as `1*p01+2*p4`.
    pub fn port_text(&self) -> String {
        let uses: Vec<String> = self
            .ports
            .iter()
            .flatten()
            .map(ToString::to_string)
            .collect();
        uses.join("+")
    }

    /// The longest path of one kind.
    pub fn longest(&self, kind: PathKind) -> Option<&Path> {
        let of_kind = self.paths.iter().filter(|path| path.kind == kind);
        of_kind.max_by(|a, b| a.cycles.value.total_cmp(&b.cycles.value))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Ok,
    /// A figure would not settle.
    Noisy,
    /// The host lacks the instruction.
    Unsupported,
    /// Privileged, pseudo and the like.
    Skipped,
    Fault,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::Noisy => "noisy",
            Status::Unsupported => "unsupported",
            Status::Skipped => "skipped",
            Status::Fault => "fault",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Operand {
    Immediate(i64),
    /// LLVM's name, such as `RAX`. Empty for no register.
    Register(String),
}

/// The derived code would build an error for each register, when it tries it as a number.
impl<'de> Deserialize<'de> for Operand {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OperandVisitor)
    }
}

struct OperandVisitor;

impl Visitor<'_> for OperandVisitor {
    type Value = Operand;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a register's name or a signed 64-bit integer")
    }

    fn visit_i64<E>(self, value: i64) -> Result<Operand, E> {
        Ok(Operand::Immediate(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Operand, E> {
        i64::try_from(value)
            .map(Operand::Immediate)
            .map_err(|_| E::invalid_value(de::Unexpected::Unsigned(value), &self))
    }

    fn visit_str<E>(self, name: &str) -> Result<Operand, E> {
        Ok(Operand::Register(name.to_owned()))
    }
}

/// The latency from one input to one output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Path {
    /// LLVM's name of an explicit operand (`src1`) or an implicit register (`EFLAGS`), or
    /// `address` or `memory`. Empty if unknown.
    pub from: String,
    pub to: String,
    pub kind: PathKind,
    pub cycles: Figure,
}

/// What a path runs through, in the order in which [`Row::latency`] prefers them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PathKind {
    /// From a data register to a data register.
    #[default]
    Register,
    /// From or to the flags.
    Flags,
    /// From an address register, through the load, to a result.
    Address,
    /// From a write mask.
    Mask,
    /// Through a store and the load of its value.
    Memory,
}

/// µops that can each go to any one of a set of ports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PortUse {
    pub ports: Ports,
    /// The cycles for which they hold a port, in sum: one a µop, on a pipelined unit.
    pub cycles: f64,
    /// The unit's own name, where a hardware counter gave the figure. `ports` is then empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub counter: String,
}

impl fmt::Display for PortUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cycles = (self.cycles * 100.0).round() / 100.0;
        match self.counter.as_str() {
            "" => write!(f, "{cycles}*{}", self.ports),
            name => write!(f, "{cycles}*{name}"),
        }
    }
}

/// A set of ports, bit `n` for port `n`. The numbers are arbitrary, and hold within one run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(into = "Vec<u8>", try_from = "Vec<u8>")]
pub struct Ports(pub u64);

impl Ports {
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub fn numbers(self) -> impl Iterator<Item = u8> {
        (0..64).filter(move |port| self.0 >> port & 1 == 1)
    }

    pub fn contains(self, other: Ports) -> bool {
        other.0 & !self.0 == 0
    }
}

impl From<Ports> for Vec<u8> {
    fn from(ports: Ports) -> Self {
        ports.numbers().collect()
    }
}

impl TryFrom<Vec<u8>> for Ports {
    type Error = &'static str;

    fn try_from(numbers: Vec<u8>) -> Result<Self, Self::Error> {
        let bits = numbers
            .iter()
            .try_fold(0, |bits, &port| Some(bits | 1u64.checked_shl(port.into())?));
        bits.map(Ports).ok_or("a port number is over 63")
    }
}

/// `p01A`: a character a port, 0 to 9, then A to Z, then a to z.
impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits: Vec<char> = ('0'..='9')
            .chain('A'..='Z')
            .chain('a'..='z')
            .chain(['$', '%'])
            .collect();
        let ports: String = self
            .numbers()
            .map(|port| digits[usize::from(port)])
            .collect();
        write!(f, "p{ports}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(paths: &[(PathKind, f64)]) -> Row {
        let path = |&(kind, value)| Path {
            kind,
            cycles: Figure {
                value,
                ..Figure::default()
            },
            ..Path::default()
        };
        Row {
            paths: paths.iter().map(path).collect(),
            ..Row::default()
        }
    }

    #[test]
    fn latency_is_the_longest_path_between_data_registers() {
        use PathKind::*;
        let latency = |paths| row(paths).latency().map(|figure| figure.value);
        assert_eq!(
            latency(&[
                (Address, 7.0),
                (Register, 3.0),
                (Register, 4.0),
                (Mask, 9.0)
            ]),
            Some(4.0)
        );
        assert_eq!(latency(&[(Mask, 9.0), (Address, 7.0)]), Some(7.0));
        assert_eq!(latency(&[(Memory, 1.0)]), None);
    }

    #[test]
    fn ports_print_a_character_each() {
        let used = PortUse {
            ports: Ports(0b100_0000_0011),
            cycles: 2.0,
            counter: String::new(),
        };
        assert_eq!(used.to_string(), "2*p01A");
    }
}
