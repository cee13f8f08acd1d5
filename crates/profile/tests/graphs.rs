//! Names, control-flow graphs, hashes, BAT, and profiles read back onto a binary.

mod fixtures;

use exegete_fdata::yaml;
use exegete_profile::{Attached, Binary, Options, Warning};
use fixtures::program::{DATA, FUNCTION, LOCAL_FUNCTION, Program, TEXT};
use fixtures::{FIXED, error, fdata, load, stream, text};

const BRANCHES: &str = "0 [unknown] 0 1 main 0 0 1\n1 main 0 1 main 2 0 1\n1 main 4 1 helper/1 0 0 10\n1 main c 1 main 2 1 9\n1 main c 1 main e 0 1\n";

fn with_attached<T>(
    program: &Program,
    input: &str,
    inspect: impl FnOnce(&Attached, yaml::Profile) -> T,
) -> T {
    let options = Options {
        translate: true,
        ..Options::default()
    };
    let (mut loaded, mut text) = (
        load(program, input.as_bytes(), &options).unwrap(),
        Vec::new(),
    );
    loaded.write_yaml("app".as_ref(), &mut text).unwrap();
    inspect(&loaded.attach(), yaml::Profile::read(&text).unwrap())
}

fn yaml_text(program: &Program, input: &str) -> Vec<u8> {
    let mut text = Vec::new();
    with_attached(program, input, |_, yaml| yaml.write(&mut text).unwrap());
    text
}

#[test]
fn local_functions_are_numbered_by_address_and_spaces_are_escaped() {
    let symbols = vec![
        ("a b", LOCAL_FUNCTION, TEXT + 0x20, 8),
        ("a b", LOCAL_FUNCTION, TEXT, 0xf),
    ];
    let program = Program {
        symbols,
        ..Program::at(FIXED)
    };
    assert_eq!(
        fdata(&program, b"S 401020 1\nS 401012 2\n"),
        "no_lbr\n1 a\\ b/1 12 2\n1 a\\ b/2 0 1\n"
    );
}

#[test]
fn pre_aggregated_addresses_of_other_objects_are_not_the_binarys() {
    let text = b"B X:401004 abab:401020 3 1\nB cdcd:401004 cdcd:401020 5 0\nF 401000 40100e 2\n";
    let expected = "0 [unknown] 0 1 helper/1 0 1 3\n1 main 0 1 main 2 0 2\n1 main c 1 main e 0 2\n";
    assert_eq!(fdata(&Program::at(FIXED), text), expected);
}

#[test]
fn pre_aggregated_text_of_another_build_is_refused() {
    let every_byte = String::from_iter(
        (0..15)
            .chain(32..40)
            .map(|at| format!("S {:x} 1\n", FIXED + TEXT + at)),
    );
    let program = Program::at(FIXED);
    assert!(
        error(&program, every_byte.as_bytes()).contains("15 of 23 sampled addresses do not fit")
    );
    let ignoring = Options {
        ignore_build_id: true,
        ..Options::default()
    };
    assert_eq!(
        load(&program, every_byte.as_bytes(), &ignoring)
            .unwrap()
            .usage
            .used,
        23
    );
}

#[test]
fn no_count_exceeds_what_llvm_bolt_reads() {
    assert_eq!(
        fdata(&Program::at(FIXED), b"S 401000 18446744073709551615\n"),
        "no_lbr\n1 main 0 9223372036854775807\n"
    );
}

#[test]
fn text_that_may_be_cut_short_gets_a_warning() {
    let program = Program::at(FIXED);
    let yaml = yaml_text(&program, BRANCHES);
    for (whole, cut) in [(BRANCHES.as_bytes(), 1), (b"S 401000 12\n", 2), (&yaml, 4)] {
        let warnings = |text| load(&program, text, &Options::default()).unwrap().warnings;
        assert_eq!(warnings(whole), []);
        assert!(matches!(
            warnings(&whole[..whole.len() - cut])[..],
            [Warning::Unfinished { .. }]
        ));
    }
}

#[test]
fn hashes_are_those_of_perf2bolt() {
    with_attached(&Program::at(FIXED), BRANCHES, |_, yaml| {
        let hashes = |function: &yaml::Function| {
            (
                function.hash,
                Vec::from_iter(function.blocks.iter().map(|block| block.hash)),
            )
        };
        assert_eq!(
            Vec::from_iter(yaml.functions.iter().map(hashes)),
            [
                (
                    0x2564_6157_f529_509f,
                    vec![
                        0x4a00_e231_5237_0000,
                        0x2210_7f15_e029_0002,
                        0x4a_16f5_f3af_000e
                    ]
                ),
                (0x7a3_ebe3_16c2_ee87, vec![0x6a5a_27a1_0000])
            ]
        );
    });
}

#[test]
fn basic_samples_in_yaml_are_on_their_blocks() {
    with_attached(
        &Program::at(FIXED),
        "S 401002 3\nS 401009 4\nS 40100e 1\n",
        |_, yaml| {
            let blocks = yaml.functions[0]
                .blocks
                .iter()
                .map(|block| (block.index, block.samples));
            assert_eq!(Vec::from_iter(blocks), [(1, 7), (2, 1)]);
        },
    );
}

#[test]
fn yaml_reads_back_as_the_fdata_that_it_came_from() {
    let program = Program::at(FIXED);
    assert_eq!(fdata(&program, &yaml_text(&program, BRANCHES)), BRANCHES);
}

#[test]
fn counts_reach_functions_blocks_edges_loops_and_instructions() {
    let input = format!("{BRANCHES}4 helper/a.c/1 0 4 table 8 6\n");
    with_attached(&Program::at(FIXED), &input, |attached, _| {
        let [main, helper] = Vec::from_iter(attached.functions.values())[..] else {
            panic!()
        };
        assert_eq!(
            (main.entries, main.external_entries, helper.entries),
            (1, 1, 10)
        );
        assert_eq!(
            Vec::from_iter(main.blocks.iter().map(|block| block.runs)),
            [1, 10, 1]
        );
        assert_eq!(
            Vec::from_iter(
                main.blocks[1]
                    .edges
                    .iter()
                    .map(|edge| (edge.taken, edge.mispredicted))
            ),
            [(9, 1), (1, 0)]
        );
        assert_eq!(
            (helper.accesses[0].offset, helper.accesses[0].count),
            (0, 6)
        );
        let loops = attached.hot_loops();
        assert_eq!(
            (loops.len(), loops[0].blocks[0].address, loops[0].weight),
            (1, FIXED + TEXT + 2, 40)
        );
        assert_eq!(attached.density().unwrap().0, (2.0 + 120.0 + 1.0) / 15.0);
    });
}

#[test]
fn functions_that_changed_or_are_gone_are_accounted_for() {
    let input = "1 gone 0 1 main 0 0 5\n1 main 4 1 helper/1 0 0 2\n1 main c 1 main 4 0 1\n";
    let fit = with_attached(&Program::at(FIXED), input, |attached, _| {
        attached.fit.clone()
    });
    assert_eq!(
        (fit.fitting, fit.stale, fit.missing),
        (
            0,
            [(b"main".into(), 3)].into(),
            [(b"gone".into(), 5)].into()
        )
    );

    let mut rebuilt = Program::at(FIXED);
    // xor becomes sub.
    rebuilt.code[0] = 0x29;
    let mut loaded = load(
        &rebuilt,
        &yaml_text(&Program::at(FIXED), BRANCHES),
        &Options::default(),
    )
    .unwrap();
    assert_eq!(loaded.attach().fit.stale, [(b"main".into(), 21)].into());
}

#[test]
fn a_function_that_changed_gets_no_blocks_and_no_hash_in_yaml() {
    let input = format!("{BRANCHES}1 main c 1 main 4 0 1\n");
    with_attached(&Program::at(FIXED), &input, |_, yaml| {
        let shapes = yaml
            .functions
            .iter()
            .map(|f| (f.entries, f.blocks.len(), f.hash != 0));
        assert_eq!(Vec::from_iter(shapes), [(1, 0, false), (10, 1, true)]);
    });
}

#[test]
fn among_lto_names_the_function_that_fits_is_chosen() {
    let symbols = vec![
        ("f.llvm.1", FUNCTION, TEXT + 0x20, 8),
        ("f.llvm.2", FUNCTION, TEXT, 0xf),
    ];
    let program = Program {
        symbols,
        ..Program::at(FIXED)
    };
    for name in ["f.llvm.1", "f.llvm.77"] {
        with_attached(
            &program,
            &format!("1 {name} c 1 {name} 2 0 9\n"),
            |attached, yaml| {
                assert_eq!(
                    (attached.fit.fitting, &*yaml.functions[0].name),
                    (9, "f.llvm.2")
                );
            },
        );
    }
}

#[test]
fn jump_table_targets_start_blocks() {
    // jmp *table(,%rax,8); 7: inc %eax; 9: inc %eax; b: ret
    let code = vec![
        0xff, 0x24, 0xc5, 0, 0x20, 0x40, 0, 0xff, 0xc0, 0xff, 0xc0, 0xc3,
    ];
    let data = fixtures::recording::words(&[FIXED + TEXT + 9, FIXED + TEXT + 7, 0]);
    let program = Program {
        code,
        data,
        symbols: vec![("main", FUNCTION, TEXT, 12)],
        ..Program::at(FIXED)
    };
    assert_eq!(
        fdata(&program, b"T 401000 401007 40100b 3\n"),
        "1 main 0 1 main 7 0 3\n1 main 7 1 main 9 0 3\n"
    );
    let mut recording = fixtures::recording::Recording::new(&[fixtures::recording::Event {
        name: "mem-loads",
        fields: fixtures::recording::ADDRESS,
        branch_type: 0,
    }]);
    let at = program.map(&mut recording, "/app", 0);
    assert_eq!(
        fdata(
            &program,
            &recording.sample_of(0, at, FIXED + DATA + 8, &[]).file()
        ),
        "4 main 0 4 JUMP_TABLE/main.0 8 1\n"
    );
}

/// `main` has input blocks 0 and 0x40 at 0 and 2, and `helper` is its cold part, from 0x10.
fn bolted() -> Program {
    let hash = |byte| vec![byte, 0, 0, 0, 0, 0, 0, 0];
    let hot = [
        vec![1, 0x80, 0x20],
        hash(0xf),
        vec![3, 0, 2, 0, 0, 0],
        hash(0xa),
        vec![0, 2, 0x80, 1],
        hash(0xc),
        vec![2],
    ];
    let cold = [vec![1, 0x1e, 0, 0, 1, 0, 0, 0x20], hash(0xb), vec![1]];
    Program {
        bat: [hot.concat(), cold.concat()].concat(),
        ..Program::at(0)
    }
}

#[test]
fn bat_takes_samples_in_a_cold_part_back_to_their_place_in_the_parent() {
    assert_eq!(
        fdata(&bolted(), b"S 1027 4\nS 1004 1\n"),
        "no_lbr\nboltedcollection\n1 main 17 4\n1 main 42 1\n"
    );
    with_attached(&bolted(), "S 1027 4\n", |_, yaml| {
        let (function, block) = (&yaml.functions[0], &yaml.functions[0].blocks[0]);
        assert_eq!(
            (
                function.hash,
                function.block_count,
                block.index,
                block.hash,
                block.samples
            ),
            (0xf, 3, 1, 0xb, 4)
        );
    });
    let untranslated = load(&bolted(), b"S 1027 4\n", &Options::default()).unwrap();
    assert_eq!(text(&untranslated), "no_lbr\n1 helper/1 7 4\n");
}

#[test]
fn bat_of_another_layout_is_refused() {
    let mut program = bolted();
    program.bat.extend([1, 2, 3]);
    let error = Binary::parse(&program.bytes()).err().unwrap().to_string();
    assert!(
        error.contains("not laid out as BOLT 22 writes it"),
        "{error}"
    );
}

#[test]
fn bat_gives_fall_throughs_between_input_blocks() {
    assert_eq!(
        fdata(&bolted(), b"F 1000 1004 2\n"),
        "boltedcollection\n1 main 0 1 main 40 0 2\n"
    );
}

#[test]
fn mutated_binaries_are_refused_or_give_valid_yaml() {
    let mut random = fastrand::Rng::with_seed(6);
    for round in 0..6000 {
        let mut bytes = if round % 2 == 0 {
            bolted()
        } else {
            Program::at(0)
        }
        .bytes();
        for _ in 0..random.usize(1..5) {
            let area = [
                16..176,
                TEXT as usize..TEXT as usize + 40,
                DATA as usize..bytes.len(),
            ][random.usize(..3)]
            .clone();
            bytes[random.usize(area)] = [0, 0xff, random.u8(..)][random.usize(..3)];
        }
        let Ok(binary) = Binary::parse(&bytes) else {
            continue;
        };
        let input = stream(b"T 1004 1020 1027 1\nT 1027 1009 100e 1\nT 100c 1002 100c 2\n");
        let options = Options {
            translate: true,
            impute_fall_throughs: true,
            ..Options::default()
        };
        let Ok(mut loaded) = exegete_profile::load(&binary, "app".as_ref(), vec![input], &options)
        else {
            continue;
        };
        assert!(loaded.attach().hot_loops().iter().all(|hot| hot.weight > 0));
        let mut text = Vec::new();
        if loaded.write_yaml("app".as_ref(), &mut text).is_ok() && !binary.has_bat() {
            let written = yaml::Profile::read(&text).unwrap();
            assert_eq!(written.clone().normalized().unwrap(), written);
        }
    }
}
