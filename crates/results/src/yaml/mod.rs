//! llvm-exegesis's YAML: a stream of documents, one for each benchmark.
//!
//! Records keep opcodes and registers as names, so reading needs no instruction set.

mod read;
mod row;
mod write;

use std::fmt;

pub use self::read::{ReadError, read};
use crate::Operand;

/// One measured snippet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Benchmark {
    /// The line on which it starts, if it was read from a file.
    pub line: usize,
    pub mode: Mode,
    /// The snippet. Its first instruction is the one that the benchmark is about.
    pub instructions: Vec<Instruction>,
    /// What sets it apart from other benchmarks of its opcode.
    pub config: String,
    /// Each is like `RAX=0x0`.
    pub register_initial_values: Vec<String>,
    pub cpu_name: String,
    pub llvm_triple: String,
    pub min_instructions: u64,
    pub measurements: Vec<Measurement>,
    pub error: String,
    pub info: String,
    /// The set-up, a few copies of the snippet, and a return.
    pub assembled_snippet: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    #[default]
    Unknown,
    Latency,
    InverseThroughput,
    Uops,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Mode::Unknown => "",
            Mode::Latency => "latency",
            Mode::InverseThroughput => "inverse_throughput",
            Mode::Uops => "uops",
        }
    }
}

/// An opcode's name, and its operands in LLVM's order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: String,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measurement {
    /// The name of the mode, of a processor resource, or [`UOPS`].
    pub key: String,
    /// For one instruction.
    pub value: f64,
    /// For one copy of the snippet. Files of LLVM 7 and before lack it, and have 0.
    pub per_snippet_value: f64,
    pub validation_counters: Vec<(String, i64)>,
}

/// The key of the number of µops.
pub const UOPS: &str = "NumMicroOps";

/// A port's counter that stays below this for an instruction saw only the code around it.
pub const STRAY_UOPS: f64 = 0.05;

/// Remarks in a benchmark's `info`, for what llvm-exegesis's format has no field.
pub mod remark {
    pub const SEPARATOR: &str = "; ";
    pub const INFERRED: &str = "inferred from time";
    pub const COUNTED: &str = "counted";
    /// `value` is for one copy of the first opcode, not a mean over the snippet's instructions.
    pub const PER_COPY: &str = "value is for one copy of the first opcode";
    pub const UPPER_BOUND: &str = "value includes helpers";
    pub const NOISY: &str = "value would not settle";
    /// The figures say nothing of any CPU.
    pub const EMULATED: &str = "under an emulator";
    /// The snippet is a user's own code, and stands for no opcode.
    pub const OWN_CODE: &str = "from a snippet file";
    /// Followed by port uses such as `1*p01+2*p4`.
    pub const PORTS: &str = "ports ";
}

const NO_REGISTER: &str = "%noreg";
const INTEGER_PREFIX: &str = "i_0x";

impl Instruction {
    fn parse(text: &str) -> Option<Self> {
        let operand = |word: &str| match word.strip_prefix(INTEGER_PREFIX) {
            Some(digits) => Some(Operand::Immediate(
                i128::from_str_radix(digits, 16).ok()? as i64
            )),
            None if word == NO_REGISTER => Some(Operand::Register(String::new())),
            None => Some(Operand::Register(word.to_owned())),
        };
        let mut words = text.split_ascii_whitespace();
        let opcode = words.next()?.to_owned();
        let mut operands = Vec::with_capacity(words.clone().count());
        for word in words {
            operands.push(operand(word)?);
        }
        Some(Self { opcode, operands })
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.opcode)?;
        self.operands.iter().try_for_each(|operand| match operand {
            // LLVM writes the two's complement, and cannot read it. It reads this.
            Operand::Immediate(value @ ..0) => {
                write!(f, " {INTEGER_PREFIX}-{:x}", value.unsigned_abs())
            }
            Operand::Immediate(value) => write!(f, " {INTEGER_PREFIX}{value:x}"),
            Operand::Register(name) if name.is_empty() => write!(f, " {NO_REGISTER}"),
            Operand::Register(name) => write!(f, " {name}"),
        })
    }
}
