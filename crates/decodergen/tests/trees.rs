//! Trees, precedence and reachability, against brute force over small random instruction sets.

use exegete_decodergen::tree::Tree;
use exegete_decodergen::{Decoder, Encoding, InstructionSet, Table, Word};
use fastrand::Rng;

fn set_of(width: u32, patterns: impl IntoIterator<Item = (Word, Word)>) -> InstructionSet<'static> {
    let encoding = |(mask, value)| Encoding {
        width,
        mask,
        value: value & mask,
        ..Encoding::default()
    };
    let encodings: Vec<_> = patterns.into_iter().map(encoding).collect();
    let table = Table {
        width,
        encodings: (0..encodings.len() as u32).collect(),
        ..Table::default()
    };
    InstructionSet {
        encodings,
        tables: vec![table],
        ..InstructionSet::default()
    }
}

fn random_bytes(rng: &mut Rng) -> InstructionSet<'static> {
    let count = rng.usize(1..14);
    let mut byte = || Word::from(rng.u64(..256));
    set_of(8, (0..count).map(|_| (byte() | byte(), byte())))
}

fn matching(set: &InstructionSet, ids: impl IntoIterator<Item = u32>, word: Word) -> Vec<u32> {
    ids.into_iter()
        .filter(|&id| set.encoding(id).matches(word))
        .collect()
}

#[test]
fn a_tree_offers_every_match_in_order_at_any_width() {
    let rng = &mut Rng::with_seed(1);
    for width in [5, 16, 32, 70, 128, 512].repeat(8) {
        let mut word = || Word(std::array::from_fn(|_| rng.u64(..))) & Word::ones(0..width);
        let set = set_of(
            width,
            (0..60).map(|_| (word() & word() | word() & word(), word())),
        );
        let tree = Tree::build(&set, (0..60).collect());
        for encoding in &set.encodings {
            let word = encoding.value | word() & !encoding.mask;
            assert_eq!(
                matching(&set, tree.candidates(word, |_| {}), word),
                matching(&set, 0..60, word)
            );
        }
    }
}

#[test]
fn a_special_case_precedes_its_general_one_and_a_conflict_has_a_witness() {
    let rng = &mut Rng::with_seed(2);
    let (mut special_cases, mut witnesses) = (0, 0);
    for set in (0..500).map(|_| random_bytes(rng)) {
        match Decoder::new(&set) {
            Ok(decoder) => {
                let ranked = &decoder.tables().next().unwrap().1.ranked;
                for (index, earlier) in ranked.iter().map(|&id| set.encoding(id)).enumerate() {
                    for later in ranked[index + 1..].iter().map(|&id| set.encoding(id)) {
                        assert!(!(earlier.overlaps(later) && later.mask.contains(earlier.mask)));
                        special_cases += usize::from(earlier.overlaps(later));
                    }
                }
            }
            Err(conflicts) => {
                for conflict in conflicts {
                    assert_eq!(
                        matching(&set, conflict.encodings, conflict.word),
                        conflict.encodings
                    );
                    witnesses += 1;
                }
            }
        }
    }
    assert!(
        special_cases > 100 && witnesses > 20,
        "{special_cases} {witnesses}"
    );
}

#[test]
fn exactly_the_encodings_that_win_no_word_are_unreachable() {
    let rng = &mut Rng::with_seed(3);
    let mut found = 0;
    for _ in 0..2000 {
        let mut nibble = || Word::from(rng.u64(..16));
        let set = set_of(4, (0..7).map(|_| (nibble() | nibble(), nibble())));
        let Ok(decoder) = Decoder::new(&set) else {
            continue;
        };
        let ranked = &decoder.tables().next().unwrap().1.ranked;
        let wins = |id| {
            (0..16).any(|word| matching(&set, ranked.clone(), word.into()).first() == Some(&id))
        };
        let expected: Vec<_> = (0..7).filter(|&id| !wins(id)).collect();
        let actual: Vec<_> = decoder
            .unreachable()
            .iter()
            .map(|found| found.encoding)
            .collect();
        assert_eq!(actual, expected);
        found += actual.len();
    }
    assert!(found > 50, "{found}");
}

#[test]
fn heavy_overlap_does_not_make_a_tree_exponential() {
    let rng = &mut Rng::with_seed(4);
    let sparse = |_| {
        (
            (0..4).fold(0, |mask, _| mask | 1 << rng.u32(..64)).into(),
            rng.u64(..).into(),
        )
    };
    let set = set_of(64, (0..300).map(sparse));
    let tree = Tree::build(&set, (0..300).collect());
    assert!(tree.nodes.len() < 100_000, "{}", tree.nodes.len());
}
