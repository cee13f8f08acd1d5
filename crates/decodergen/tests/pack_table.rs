//! A pack's table, written here and read by `exegete_model`, for a few RISC-V instructions.

use exegete_decodergen::*;
use exegete_model::bitfield::Sections;
use exegete_model::container::{Container, ContainerWriter};
use exegete_model::decode_table::{DecodeTable, Enabled, Key, Verdict};

const KEYS: [Key; 2] = [
    Key {
        width: 16,
        runs: &[(0, 16)],
    },
    Key {
        width: 32,
        runs: &[(12, 3), (2, 5)],
    },
];
const HOOKS: [&str; 3] = ["register", "branch", "nonzero"];

/// The codecs: a register is `10 + n` and never x31, a branch offset has 13 bits, and 0 is no immediate.
fn codec(hook: u16, raw: u64) -> Option<i64> {
    match hook {
        0 => (raw != 31).then_some(10 + raw as i64),
        1 => Some((raw as i64) << 52 >> 51),
        _ => (raw != 0).then_some((raw as i64) << 58 >> 58),
    }
}

struct Codecs(usize);

impl PackTarget for Codecs {
    fn hook(&mut self, name: &str) -> Option<u16> {
        HOOKS[..self.0]
            .iter()
            .position(|&hook| hook == name)
            .map(|index| index as u16)
    }

    fn feature(&mut self, name: &str) -> Option<u16> {
        ["C", "Zca", "E"]
            .iter()
            .position(|&feature| feature == name)
            .map(|index| index as u16)
    }

    fn quick_operands(&mut self, _: &InstructionSet, encoding: &Encoding) -> Option<QuickOperands> {
        let formula = |operand: &Operand| {
            let (field, hook) = (operand.field.as_ref()?, operand.hook?.id.0 as u16);
            let value = |word| codec(hook, field.extract(u64::from(word).into()));
            let mask = field.mask().0[0] as u32;
            Some(if hook == 0 {
                Formula::register(mask, value)
            } else {
                Formula::immediate(mask, value)
            })
        };
        let operands = encoding
            .operands
            .iter()
            .map(formula)
            .collect::<Option<_>>()?;
        Some(QuickOperands {
            operands,
            guards: Vec::new(),
        })
    }
}

fn riscv() -> InstructionSet<'static> {
    let operand = |hook, pieces: &[[u32; 3]]| Operand {
        name: "",
        hook: Some(Hook {
            id: HookId(hook),
            may_decline: false,
        }),
        field: Some(Field {
            constant: 0,
            pieces: pieces
                .iter()
                .map(|&[start, width, offset]| Piece {
                    start,
                    width,
                    offset,
                })
                .collect(),
        }),
    };
    let register = |start| operand(0, &[[start, 5, 0]]);
    let encoding = |opcode, width, mask: u64, value: u64, operands| Encoding {
        opcode,
        width,
        mask: mask.into(),
        value: value.into(),
        predicate: (width == 16).then_some(PredicateId(0)),
        operands,
        ..Encoding::default()
    };
    let offset = operand(1, &[[7, 1, 10], [8, 4, 0], [25, 6, 4], [31, 1, 11]]);
    let table = |namespace, width, encodings| Table {
        namespace,
        mode: None,
        width,
        encodings,
    };
    let feature = Predicate::Feature;
    InstructionSet {
        encodings: vec![
            encoding(
                1,
                32,
                0x707f,
                0x63,
                vec![register(15), register(20), offset],
            ),
            encoding(
                2,
                16,
                0xe003,
                0x1,
                vec![register(7), operand(2, &[[2, 5, 0], [12, 1, 5]])],
            ),
            encoding(3, 16, 0xffff, 0x1, vec![]),
            encoding(4, 16, 0xe003, 0x1, vec![]),
        ],
        tables: vec![
            table("", 32, vec![0]),
            table("", 16, vec![1, 2]),
            table("Hint", 16, vec![3]),
        ],
        hooks: HOOKS.map(str::to_owned).into(),
        predicates: vec![Predicate::All(vec![
            Predicate::Any(vec![feature("C"), feature("Zca")]),
            Predicate::Not(Box::new(feature("E"))),
        ])],
        ..InstructionSet::default()
    }
}

fn pack(known_hooks: usize) -> Result<Vec<u8>, PackError> {
    let tables = ["DecoderTable16", "DecoderTableHint16", "DecoderTable32"];
    let mut container = ContainerWriter::default();
    pack_table(
        &Decoder::new(&riscv()).unwrap(),
        &tables,
        &KEYS,
        &mut Codecs(known_hooks),
        &mut sections(&mut container),
    )?;
    Ok(container.finish().unwrap())
}

fn sections<C>(container: C) -> Sections<C> {
    Sections {
        container,
        address_bits: 64,
    }
}

fn view(bytes: &[u8]) -> Result<DecodeTable<'_>, exegete_model::PackError> {
    DecodeTable::new(sections(Container::parse(bytes)?))
}

fn decode(table: &DecodeTable, word: u64, enabled: &Enabled) -> Option<(u16, Vec<i64>)> {
    table.decode(word, enabled, |encoding| {
        let values = encoding
            .operands()
            .map(|operand| codec(operand.hook()?, operand.extract(word)));
        values
            .collect::<Option<_>>()
            .map_or(Verdict::Fail, |values| {
                Verdict::Accept((encoding.opcode(), values))
            })
    })
}

#[test]
fn words_from_the_manual_decode_and_encode() {
    let bytes = pack(3).unwrap();
    let table = view(&bytes).unwrap();
    let decode = |word| decode(&table, word, &Enabled::ALL);
    assert_eq!(
        decode(0xfeb5_0ee3),
        Some((1, vec![20, 21, -4])),
        "beq a0, a1, -4"
    );
    assert_eq!(
        decode(0xffff_157d),
        Some((2, vec![20, -1])),
        "c.addi a0, -1, and what follows"
    );
    assert_eq!(
        decode(0x0001),
        Some((3, vec![])),
        "c.nop is a special case of c.addi"
    );
    assert_eq!(
        decode(0x0501),
        Some((4, vec![])),
        "a failing hook moves on to the next namespace"
    );
    assert_eq!(decode(0x0000), None);

    let branch = table.encoding_of(1).unwrap();
    let fields = branch
        .operands()
        .zip([10, 11, 0xffe])
        .map(|(operand, raw)| operand.place(raw));
    assert_eq!(
        fields.fold(branch.value(), |word, bits| word | bits),
        0xfeb5_0ee3
    );
}

#[test]
fn predicates_follow_the_features() {
    let bytes = pack(3).unwrap();
    let table = view(&bytes).unwrap();
    let has_nop = |features: u16| {
        decode(
            &table,
            1,
            &table.enabled(|feature| features >> feature & 1 != 0),
        )
        .is_some()
    };
    assert_eq!(
        (0..8)
            .filter(|&features| has_nop(features))
            .collect::<Vec<_>>(),
        [1, 2, 3]
    );
}

#[test]
fn the_quick_path_agrees_with_the_hooks_and_leaves_them_only_keys_with_refused_words() {
    let bytes = pack(3).unwrap();
    let table = view(&bytes).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for word in (0..1 << 16).map(|low| rng.u64(..) << 16 | low) {
        let mut values = [0; 6];
        let [short, long] = KEYS.map(|key| key.of(word as u32));
        let shortcut = if word & 3 == 3 {
            KEYS[0].count() + long
        } else {
            short
        };
        let quick = table.quick(shortcut, word as u32, &Enabled::ALL, |index, value| {
            values[usize::from(index)] = value.into()
        });
        let quick = quick.map(|quick| (quick.opcode.get(), values[..quick.count.into()].to_vec()));
        // Every key of the branch has words that name x31.
        let is_left = |(opcode, _): &(u16, _)| matches!(opcode, 1 | 4);
        let full = decode(&table, word, &Enabled::ALL);
        assert_eq!(quick, full.filter(|found| !is_left(found)), "{word:x}");
    }
}

#[test]
fn hooks_without_a_codec_are_listed() {
    assert_eq!(
        pack(1).unwrap_err().to_string(),
        "these decoder hooks have no codec: branch, nonzero"
    );
}

#[test]
fn a_cut_table_is_refused() {
    let bytes = pack(3).unwrap();
    assert!(view(&bytes[..bytes.len() - 1]).is_err());
}
