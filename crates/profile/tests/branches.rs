//! From branch stacks and SPE packets to branches and fall-throughs.

mod fixtures;

use exegete_profile::{Options, Warning};
use fixtures::program::{Program, TEXT};
use fixtures::recording::{
    ANY_BRANCH, BRANCHES, CYCLES, Event, Recording, record, spe_branch, words,
};
use fixtures::{BIAS, FIXED, fdata, load, spe, stacks, text};

#[test]
fn branch_stacks_give_calls_branches_and_fall_throughs_but_no_returns() {
    let (program, recording) = stacks(BRANCHES);
    let expected = "0 [unknown] 0 1 main 0 0 1\n1 main 0 1 main 2 0 1\n1 main 4 1 helper/1 0 0 2\n1 main c 1 main 2 1 1\n1 main c 1 main e 0 1\n";
    assert_eq!(fdata(&program, &recording.file()), expected);
}

#[test]
fn stacks_of_only_some_branches_give_no_fall_throughs() {
    let (program, recording) = stacks(Event {
        branch_type: 1 << 4,
        ..BRANCHES
    });
    let loaded = load(&program, &recording.file(), &Options::default()).unwrap();
    assert_eq!(
        text(&loaded),
        "0 [unknown] 0 1 main 0 0 1\n1 main 4 1 helper/1 0 0 2\n1 main c 1 main 2 1 1\n"
    );
    assert_eq!(
        loaded.warnings,
        [Warning::FilteredStacks {
            input: "input".into()
        }]
    );
}

#[test]
fn spe_records_give_taken_and_untaken_branches() {
    let (program, recording) = spe();
    assert_eq!(
        fdata(&program, &recording.file()),
        "1 main 8 1 main 4 0 2\n1 main 8 1 main c 1 1\n"
    );
}

#[test]
fn spe_packets_are_found_after_an_alignment_packet() {
    let (program, mut recording) = (spe().0, Recording::new(&[CYCLES]));
    let at = program.map(&mut recording, "/app", BIAS);
    let packets = [
        vec![0, 0x22, 0, 0xb0, 0xb0, 0xb0, 0xb0, 0xb0],
        spe_branch((at + 8, at + 4, false), true, None),
    ];
    assert_eq!(
        fdata(&program, &recording.spe(&packets.concat()).file()),
        "1 main 8 1 main 4 0 1\n"
    );
}

#[test]
fn stacks_of_transactions_alone_give_no_fall_throughs() {
    let (program, recording) = stacks(Event {
        branch_type: ANY_BRANCH | 1 << 8,
        ..BRANCHES
    });
    assert!(!fdata(&program, &recording.file()).contains("main c 1 main e"));
}

#[test]
fn a_branch_on_the_wrong_path_was_never_taken() {
    let (program, mut recording) = (Program::at(FIXED), Recording::new(&[BRANCHES]));
    let at = program.map(&mut recording, "/app", 0);
    recording.stack(&[
        (at + 0x27, at + 9, false),
        (at + 0xc, at + 2, false),
        (at + 0xe, 0x9002, false),
    ]);
    // The top byte of the second entry's flags holds `spec`.
    let spec = recording.records.len() - 24 - 5;
    recording.records[spec] = 1;
    assert_eq!(
        fdata(&program, &recording.file()),
        "1 main c 1 main e 0 1\n"
    );
}

#[test]
fn the_stack_is_found_behind_every_field_that_can_precede_it() {
    const ALWAYS: u64 = 0b111 | 1 << 7 | 1 << 11 | 1 << 16;
    let (program, at) = (Program::at(FIXED), FIXED + TEXT);
    // Address, counters, call chain, id, period, stream id and raw data, in all mixtures.
    for mixture in 0..1u64 << 7 {
        let fields = (mixture & 0b1111) << 3 | (mixture >> 4) << 8;
        let (read_format, counters) = match mixture % 3 {
            0 => (0, vec![9]),
            1 => (0b1_0111, vec![9; 5]),
            _ => (0b1_1101, vec![2, 9, 9, 9, 9, 9, 9, 9]),
        };
        let has_index = mixture % 5 < 2;
        let branch_type = ANY_BRANCH | u64::from(has_index) << 17;
        let mut recording = Recording::new(&[Event {
            fields: fields | ALWAYS,
            branch_type,
            ..BRANCHES
        }]);
        program.map(&mut recording, "/app", 0);
        // In the order of `PERF_RECORD_SAMPLE` in linux/perf_event.h, each with its bit.
        let layout = [
            (16, vec![1]),
            (0, vec![at]),
            (1, vec![100]),
            (2, vec![u64::MAX]),
            (3, vec![9]),
            (6, vec![1]),
            (9, vec![9]),
            (7, vec![0]),
            (8, vec![9]),
            (4, counters),
            (5, vec![2, 9, 9]),
            (10, vec![12, 9]),
            (11, vec![1; 1 + usize::from(has_index)]),
            (11, vec![at + 4, at + 0x20, 1]),
        ];
        let present = layout
            .into_iter()
            .filter(|(bit, _)| (fields | ALWAYS) >> bit & 1 != 0);
        recording.records.extend(record(
            9,
            2,
            &words(&Vec::from_iter(present.flat_map(|field| field.1))),
        ));
        let mut file = recording.file();
        file[112 + 32] = read_format;
        assert_eq!(
            fdata(&program, &file),
            "1 main 4 1 helper/1 0 1 1\n",
            "{fields:#x}"
        );
    }
}
