//! Times one of our library's calls beside a peer's, on one thread.

use std::hint::black_box;
use std::time::{Duration, Instant};

use exegete_isa::{Inst, Isa, Style, Syntax, Text};

const ROUNDS: usize = 7;

/// The bytes that each timing covers. A short one is seldom interrupted in every round, and a round
/// is too long for the CPU to learn its branches.
const SLICE: usize = 1 << 16;

/// A pass over some code, which returns the number of instructions that it decoded.
pub type Pass<'a> = &'a mut dyn FnMut(&[u8]) -> usize;

/// Our way of doing one job.
#[derive(Clone, Copy)]
pub enum Job {
    Decode,
    Iterate,
    Print,
    Describe,
    Encode,
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Self::Decode => "decode",
            Self::Iterate => "iterate",
            Self::Print => "and print",
            Self::Describe => "and effects",
            Self::Encode => "and encode",
        }
    }

    pub fn run(self, isa: &Isa, code: &[u8]) -> usize {
        match self {
            Self::Decode => sweep(isa, code, |inst, _| keep(inst)),
            Self::Iterate => isa.decoder().iter(code, 0).map(|item| keep(&item)).count(),
            Self::Print => {
                let mut text = Text::default();
                sweep(isa, code, |inst, address| {
                    isa.print(inst, address, Style::listing(Syntax::Att), &mut text);
                    keep(text.as_bytes());
                })
            }
            Self::Describe => sweep(isa, code, |inst, address| {
                let effects = isa.effects(inst);
                effects.reads().chain(effects.writes()).for_each(keep);
                effects.memory().for_each(|access| keep(access.bytes));
                keep((effects.flow(), effects.target(address)));
            }),
            Self::Encode => {
                let mut bytes = Vec::with_capacity(2 * code.len());
                sweep(isa, code, |inst, _| {
                    keep(isa.encode(inst, &mut bytes).is_ok())
                })
            }
        }
    }
}

/// Makes the compiler compute a value.
#[inline(always)]
pub fn keep<T>(value: T) {
    black_box(value);
}

/// Decodes with all operands, and hands each instruction to `then`.
#[inline(never)]
fn sweep(isa: &Isa, code: &[u8], mut then: impl FnMut(&Inst, u64)) -> usize {
    let decoder = isa.decoder();
    let (mut rest, mut inst, mut count) = (code, Inst::default(), 0);
    while !rest.is_empty() {
        let size = match decoder.decode_into(rest, &mut inst) {
            Ok(size) => {
                then(&inst, (code.len() - rest.len()) as u64);
                size
            }
            Err(_) => decoder.skip(rest),
        };
        rest = &rest[size..];
        count += 1;
    }
    count
}

/// Some code, cut between instructions.
pub struct Course<'a> {
    name: String,
    isa: &'a Isa,
    slices: Vec<&'a [u8]>,
    instructions: usize,
}

impl<'a> Course<'a> {
    pub fn new(name: &str, isa: &'a Isa, code: &'a [u8]) -> Self {
        let (mut slices, mut start, mut instructions) = (Vec::new(), 0, 0);
        for item in isa.decoder().iter(code, 0) {
            let end = item.address as usize + item.bytes.len();
            if end - start >= SLICE || end == code.len() {
                slices.push(&code[start..end]);
                start = end;
            }
            instructions += 1;
        }
        let name = format!("{} {name}", isa.arch());
        Self {
            name,
            isa,
            slices,
            instructions,
        }
    }

    /// Reports the time of a job beside that of a peer.
    pub fn race(&self, job: Job, peer: &str, theirs: Pass<'_>) {
        let [ours, theirs] = self.time([&mut |code| job.run(self.isa, code), theirs]);
        let case = format!("{}: {}, {peer}", self.name, job.name());
        crate::bench::report(&case, "ns", ours, theirs, 2.0);
    }

    /// Reports the time of encoding what was decoded beforehand, beside that of a peer. `decode` and
    /// `encode` are the peer's.
    pub fn race_encoding<T>(
        &self,
        peer: &str,
        decode: impl Fn(&[u8]) -> Vec<T>,
        encode: impl Fn(&[T], Vec<u8>),
    ) {
        let ours =
            |code| Vec::from_iter(self.isa.decoder().iter(code, 0).flat_map(|item| item.inst));
        let timed = |encode: &dyn Fn(Vec<u8>)| {
            let (bytes, start) = (Vec::with_capacity(2 * SLICE), Instant::now());
            encode(bytes);
            start.elapsed()
        };
        let [ours, theirs] = self.best_times([
            &mut |code| {
                let all = ours(code);
                timed(&|mut bytes| {
                    all.iter()
                        .for_each(|inst| keep(self.isa.encode(inst, &mut bytes).is_ok()))
                })
            },
            &mut |code| {
                let all = decode(code);
                timed(&|bytes| encode(&all, bytes))
            },
        ]);
        crate::bench::report(
            &format!("{}: encode alone, {peer}", self.name),
            "ns",
            ours,
            theirs,
            2.0,
        );
    }

    /// Reports the time of a job that no peer does.
    pub fn alone(&self, job: Job) {
        let [ours] = self.time([&mut |code| job.run(self.isa, code)]);
        println!(
            "{:<52} {ours:>9.4} ns",
            format!("{}: {}", self.name, job.name())
        );
    }

    /// The nanoseconds that each pass takes for an instruction.
    fn time<const N: usize>(&self, passes: [Pass<'_>; N]) -> [f64; N] {
        let mut timed = passes.map(|pass| {
            |code| {
                let start = Instant::now();
                keep(pass(code));
                start.elapsed()
            }
        });
        self.best_times(timed.each_mut().map(|pass| pass as _))
    }

    /// The same for passes that time themselves: for each slice, its best of several rounds, in which
    /// the passes take turns.
    fn best_times<const N: usize>(
        &self,
        mut passes: [&mut dyn FnMut(&'a [u8]) -> Duration; N],
    ) -> [f64; N] {
        let mut best = [(); N].map(|()| vec![f64::INFINITY; self.slices.len()]);
        for _ in 0..ROUNDS {
            for (pass, best) in passes.iter_mut().zip(&mut best) {
                for (slice, best) in self.slices.iter().zip(best) {
                    *best = best.min(pass(black_box(slice)).as_secs_f64());
                }
            }
        }
        best.map(|seconds| seconds.iter().sum::<f64>() * 1e9 / self.instructions as f64)
    }
}
