use std::io::sink;

use exegete_tablegen::{write_detailed_records, write_json, write_records};

use crate::{SAMPLE, try_load};

const SPARE: &str = "? 0 -1 64 0b1 9223372036854775807 \"\" [{c}] [] []<int> {} NAME bit bits<0> bits<70> dag # . ... \
    !head !tail !listflatten !listsplat !listremove !dag !getdagop !setdagop !setdagname !subst !find !repr !div \
    !initialized !logtwo !empty \n#else\n \u{0} é";

/// Words, strings and single marks, with the space before each.
fn pieces(text: &str) -> Vec<&str> {
    let token =
        regex_lite::Regex::new(r#"\s*(?:"[^"]*"|\[\{.*?\}\]|-\d+|/\*.*\*/|[!$#]?\w+|\.\.\.|.)"#)
            .unwrap();
    token.find_iter(text).map(|found| found.as_str()).collect()
}

#[test]
fn mutated_files_give_records_or_a_located_error() {
    let original = pieces(SAMPLE);
    let spare: Vec<_> = SPARE.split(' ').collect();
    let kind = |piece: &str| {
        piece
            .trim()
            .chars()
            .next()
            .map(|first| (first == '!', first.is_alphanumeric() || first == '"'))
    };
    // A change to an operand most often gets past the parser and on to evaluation.
    let is_operand = |&at: &usize| original[at - 1].ends_with(['(', ',', '=', '[', '<']);
    let operands: Vec<_> = (1..original.len()).filter(is_operand).collect();
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..2500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut mutant = original.clone();
        for _ in 0..1 + seed % 4 / 3 {
            let at = if random.u8(..4) == 0 {
                random.usize(..mutant.len())
            } else {
                operands[random.usize(..operands.len())]
            };
            let alike: Vec<_> = original
                .iter()
                .filter(|piece| kind(piece) == kind(mutant[at]))
                .collect();
            mutant[at] = match random.u8(..8) {
                0 => "",
                1..=3 => spare[random.usize(..spare.len())],
                _ => random.choice(alike).unwrap_or(&""),
            };
        }
        let source = mutant.join(" ");
        match try_load(&source) {
            Ok(records) => {
                accepted += 1;
                [write_records, write_detailed_records, write_json]
                    .iter()
                    .for_each(|write| write(&records, &mut sink()).unwrap());
            }
            Err(error) => {
                refused += 1;
                for error in error.all() {
                    assert!(
                        error.to_string().contains("--> test.td:"),
                        "seed {seed}: {error}"
                    );
                }
            }
        }
    }
    assert!(
        accepted > 100 && refused > 100,
        "{accepted} accepted, {refused} refused"
    );
}
