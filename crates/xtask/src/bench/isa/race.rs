//! Times one of our decoders beside a peer's, on one thread.

use std::hint::black_box;
use std::time::Instant;

use exegete_isa::{Inst, Isa, Style, Syntax, Text};

const ROUNDS: usize = 7;

/// The bytes that each timing covers. A short one is seldom interrupted in every round, and a round
/// is too long for the CPU to learn its branches.
const SLICE: usize = 1 << 16;

/// A pass over some code, which returns the number of instructions that it decoded.
pub type Pass<'a> = &'a mut dyn FnMut(&[u8]) -> usize;

/// Decodes with all operands, and hands each instruction to `then`.
#[inline(always)]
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

pub fn decode(isa: &Isa, code: &[u8]) -> usize {
    sweep(isa, code, |inst, _| {
        black_box(inst);
    })
}

pub fn decode_and_print(isa: &Isa, code: &[u8]) -> usize {
    let mut text = Text::default();
    sweep(isa, code, |inst, address| {
        isa.print(inst, address, Style::listing(Syntax::Att), &mut text);
        black_box(text.as_bytes());
    })
}

/// The nanoseconds that each pass takes for an instruction of `code`: for each slice of the code,
/// its best of several rounds, in which the passes take turns.
pub fn race<const N: usize>(isa: &Isa, code: &[u8], mut passes: [Pass<'_>; N]) -> [f64; N] {
    let (mut slices, mut start, mut instructions) = (Vec::new(), 0, 0.0);
    for item in isa.decoder().iter(code, 0) {
        let end = item.address as usize + item.bytes.len();
        if end - start >= SLICE || end == code.len() {
            slices.push(&code[start..end]);
            start = end;
        }
        instructions += 1.0;
    }
    let mut best = [(); N].map(|()| vec![f64::INFINITY; slices.len()]);
    for _ in 0..ROUNDS {
        for (pass, best) in passes.iter_mut().zip(&mut best) {
            for (slice, best) in slices.iter().zip(best) {
                let start = Instant::now();
                black_box(pass(black_box(slice)));
                *best = best.min(start.elapsed().as_secs_f64());
            }
        }
    }
    best.map(|seconds| seconds.iter().sum::<f64>() * 1e9 / instructions)
}
