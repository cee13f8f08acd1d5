//! Words to decode.

use exegete_decodergen::{Encoding, Word};
use fastrand::Rng;

pub fn random(rng: &mut Rng) -> Word {
    Word(std::array::from_fn(|_| rng.u64(..)))
}

/// Words that match `encoding`, with its free bits clear, sparse, random and set.
pub fn instances(encoding: &Encoding, rng: &mut Rng) -> [Word; 4] {
    let fillings = [
        Word::ZERO,
        random(rng) & random(rng),
        random(rng),
        !Word::ZERO,
    ];
    fillings.map(|filling| encoding.value ^ filling & !encoding.mask)
}
