//! From perf.data to fdata, above all where perf2bolt goes wrong.

mod fixtures;

use exegete_profile::{Binary, Options, Unused, Warning};
use fixtures::program::{BUILD_ID, DATA, LABEL, Program, TEXT};
use fixtures::recording::{
    ADDRESS, BRANCH_STACK, BRANCHES, CALL_CHAIN, CYCLES, Event, Recording, record, spe_branch,
    words,
};
use fixtures::{BIAS, FIXED, fdata, load, stream, text};

/// Two samples in `main` and one in `helper`, of a position-independent program.
fn basic(event: Event) -> (Program, Recording) {
    let (program, mut recording) = (Program::at(0), Recording::new(&[event]));
    let code = program.map(&mut recording, "/my programs/app", BIAS);
    recording
        .sample(code + 2)
        .sample(code + 2)
        .sample(code + 0x27);
    (program, recording)
}

const BASIC: &str = "no_lbr cycles:u:\n1 helper/1 7 1\n1 main 2 2\n";

fn error(program: &Program, input: &[u8]) -> String {
    load(program, input, &Options::default()).unwrap_err()
}

#[test]
fn basic_samples_are_detected_in_files_and_pipes_with_or_without_call_graphs() {
    let lbr_call_graph = Event {
        fields: BRANCH_STACK,
        branch_type: 1 << 11,
        ..CYCLES
    };
    for event in [
        CYCLES,
        Event {
            fields: CALL_CHAIN,
            ..CYCLES
        },
        BRANCHES,
        lbr_call_graph,
    ] {
        let (program, recording) = basic(event);
        assert_eq!(fdata(&program, &recording.file()), BASIC);
        assert_eq!(fdata(&program, &recording.pipe()), BASIC);
    }
}

#[test]
fn several_inputs_are_summed() {
    let (program, recording) = basic(CYCLES);
    let bytes = program.bytes();
    let inputs = vec![
        stream(&recording.file()),
        stream(&recording.pipe()),
        stream(b"S 1002 10\n"),
        stream(BASIC.as_bytes()),
    ];
    let loaded = exegete_profile::load(
        &Binary::parse(&bytes).unwrap(),
        "app".as_ref(),
        inputs,
        &Options::default(),
    );
    assert_eq!(
        text(&loaded.unwrap()),
        "no_lbr cycles:u:\n1 helper/1 7 3\n1 main 2 16\n"
    );
}

#[test]
fn mappings_are_followed_through_fork_and_exec_whatever_the_order_of_records() {
    let (program, mut first_cpu) = (Program::at(0), Recording::new(&[CYCLES]));
    let old = program.map(&mut first_cpu, "/app", BIAS);
    first_cpu.fork(101).time += 10_000;
    first_cpu
        .exec()
        .old_map("/app", 2 * BIAS + TEXT, 0x1000, TEXT)
        .time += 10_000;
    first_cpu.exec().map("/other", 2 * BIAS + TEXT, 0x5000, 0);
    let mut recording = Recording::new(&[CYCLES]);
    recording.pid = 101;
    for (time, ip) in [
        (5_000, old + 2),
        (15_000, old + 2),
        (16_000, old + BIAS + 4),
        (30_000, old + BIAS + 4),
    ] {
        recording.time = 1_000_000 + time;
        recording.sample(ip);
    }
    recording.records.extend(first_cpu.records);
    let loaded = load(&program, &recording.file(), &Options::default()).unwrap();
    assert_eq!(text(&loaded), "no_lbr cycles:u:\n1 main 2 1\n1 main 4 1\n");
    assert_eq!(
        loaded.usage.unused,
        [(Unused::In("/other".into()), 1), (Unused::Unmapped, 1)].into()
    );
}

#[test]
fn a_long_stream_is_counted_as_it_passes() {
    let (program, mut recording) = (Program::at(0), Recording::new(&[CYCLES]));
    for round in 1..=40 {
        // The mapping reaches the file a round after the samples that need it.
        let (code, mapped) = (round * 0x10_0000 + TEXT, recording.time);
        recording.time += 5000;
        (0..10_000).for_each(|_| _ = recording.sample(code + 2));
        let now = std::mem::replace(&mut recording.end_round().time, mapped);
        program.map(recording.exec(), "/app", round * 0x10_0000);
        recording.time = now;
    }
    assert_eq!(
        fdata(&program, &recording.pipe()),
        "no_lbr cycles:u:\n1 main 2 400000\n"
    );
}

#[test]
fn a_build_id_tells_programs_of_one_name_apart_and_finds_a_renamed_one() {
    let (program, mut recording) = basic(CYCLES);
    let other = program.map(recording.fork(101).exec(), "/other/app", BIAS);
    recording.sample(other + 4);
    assert!(error(&program, &recording.file()).contains("several files in it could be app"));
    let chosen = Options {
        recorded_as: Some("other/app".into()),
        ..Options::default()
    };
    assert_eq!(
        text(&load(&program, &recording.file(), &chosen).unwrap()),
        "no_lbr cycles:u:\n1 main 4 1\n"
    );

    let renamed = program.map(recording.exec(), "/renamed", BIAS);
    recording.sample(renamed + 2).build_id("/renamed", BUILD_ID);
    recording
        .build_id("/my programs/app", BUILD_ID)
        .build_id("/other/app", [1; 20]);
    let loaded = load(&program, &recording.file(), &Options::default()).unwrap();
    assert_eq!(text(&loaded), BASIC.replace("2 2", "2 3"));
    assert_eq!(
        loaded.warnings,
        [Warning::Namesake {
            input: "input".into(),
            path: "/other/app".into()
        }]
    );
}

#[test]
fn another_build_is_refused_by_its_id() {
    let (program, mut recording) = basic(CYCLES);
    let file = recording.build_id("/my programs/app", [1; 20]).file();
    let expected = format!(
        "recorded from build {}, and app is build {}",
        "01".repeat(20),
        "ab".repeat(20)
    );
    assert!(error(&program, &file).contains(&expected));
    let ignoring = Options {
        ignore_build_id: true,
        ..Options::default()
    };
    assert_eq!(text(&load(&program, &file, &ignoring).unwrap()), BASIC);
}

#[test]
fn without_ids_another_build_is_refused_by_its_code_or_its_size() {
    let (program, mut recording) = basic(CYCLES);
    let piped = recording
        .sample(BIAS + TEXT + 5)
        .sample(BIAS + TEXT + 0x22)
        .pipe();
    assert!(
        error(&program, &piped)
            .contains("2 of 4 sampled addresses do not fit the instructions of app")
    );
    let mut larger = Recording::new(&[CYCLES]);
    larger
        .map("/app", BIAS + TEXT, 0x7000, TEXT)
        .sample(BIAS + TEXT);
    assert!(
        error(&program, &larger.pipe()).contains("it mapped 28672 bytes of code, and app has 40")
    );
}

#[test]
fn a_profile_with_no_samples_in_the_binary_says_where_they_are() {
    let mut recording = Recording::new(&[CYCLES]);
    assert!(error(&Program::at(0), &recording.end_round().file()).contains("no samples at all"));
    recording
        .map("/lib.so", BIAS, 0x9000, 0)
        .sample(BIAS)
        .sample(BIAS)
        .sample(u64::MAX);
    let message = error(&Program::at(0), &recording.file());
    assert!(
        message.starts_with(
            "input has no samples in app\n  it holds 3: 2 in /lib.so, 1 in the kernel"
        ),
        "{message}"
    );
}

#[test]
fn a_recording_cut_short_is_used_up_to_its_last_whole_record() {
    let (program, recording) = basic(CYCLES);
    let size = recording.records.len();
    // A killed perf leaves the size in its header at 0.
    for (promised, expected) in [
        (size, format!("using {} of its {size} bytes", size - 48)),
        (0, format!("using {} bytes", size - 48)),
    ] {
        let file = [
            &recording.frame(promised as u64).0,
            &recording.records[..size - 10],
        ]
        .concat();
        let loaded = load(&program, &file, &Options::default()).unwrap();
        assert_eq!(text(&loaded), "no_lbr cycles:\n1 main 2 2\n");
        let warning = loaded.warnings[0].to_string();
        assert!(
            warning.contains(&expected) && warning.ends_with("38 bytes after it are dropped"),
            "{warning}"
        );
    }
}

/// Spreads the records over compressed ones, as one zstd frame of stored blocks that never ends.
fn compress(recording: &mut Recording) {
    let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0x48];
    for block in recording.records.chunks(100) {
        frame.extend([&((block.len() as u32) << 3).to_le_bytes()[..3], block].concat());
    }
    let (old, new) = frame.split_at(64);
    let padded = [&words(&[new.len() as u64]), new, &[0; 8][new.len() % 8..]].concat();
    recording.records = [record(81, 0, old), record(83, 0, &padded)].concat();
}

#[test]
fn records_may_span_compressed_records_of_either_version() {
    let (program, mut recording) = basic(CYCLES);
    compress(&mut recording);
    let loaded = load(&program, &recording.file(), &Options::default()).unwrap();
    assert_eq!((text(&loaded), loaded.warnings), (BASIC.into(), Vec::new()));
}

#[test]
fn a_directory_of_threads_is_read_whole() {
    let (program, mut recording) = basic(CYCLES);
    let folder = tempfile::tempdir().unwrap();
    let samples = recording
        .records
        .split_off(recording.records.len() - 2 * 48);
    let (mut header, features) = recording.frame(recording.records.len() as u64);
    header[72 + 3] |= 1;
    std::fs::write(
        folder.path().join("data"),
        [header, recording.records, features].concat(),
    )
    .unwrap();
    std::fs::write(folder.path().join("data.0"), &samples[..48]).unwrap();
    std::fs::write(folder.path().join("data.1"), &samples[48..]).unwrap();
    let (bytes, input) = (
        program.bytes(),
        exegete_profile::Input::Path(folder.path().into()),
    );
    let loaded = exegete_profile::load(
        &Binary::parse(&bytes).unwrap(),
        "app".as_ref(),
        vec![input],
        &Options::default(),
    );
    assert_eq!(text(&loaded.unwrap()), BASIC);
}

#[test]
fn memory_events_of_a_position_independent_program_are_kept() {
    let (program, mut recording) = (
        Program::at(0),
        Recording::new(&[
            CYCLES,
            Event {
                name: "cpu/mem-loads/",
                fields: ADDRESS,
                branch_type: 0,
            },
        ]),
    );
    let load_at = program.map(&mut recording, "/app", BIAS) + 0x20;
    recording
        .sample_of(1, load_at, BIAS + DATA + 8, &[])
        .sample_of(1, load_at, 0x7fff_0000, &[]);
    assert_eq!(
        fdata(&program, &recording.file()),
        "4 helper/1 0 4 table 8 1\n"
    );
    recording.sample(load_at);
    assert_eq!(
        fdata(&program, &recording.file()),
        "no_lbr cycles:u:\n1 helper/1 0 1\n4 helper/1 0 4 table 8 1\n"
    );
}

#[test]
fn a_kernel_is_found_where_it_was_moved_to() {
    let mut kernel = Program::at(0xffff_ffff_8100_0000);
    kernel.symbols.push(("_text", LABEL, TEXT, 0));
    let (mut recording, moved) = (Recording::new(&[CYCLES]), kernel.base + TEXT + 0x60_0000);
    recording.pid = u32::MAX;
    recording
        .old_map("[kernel.kallsyms]_text", moved, 0x1000, moved)
        .pid = 7;
    recording
        .sample(moved + 4)
        .sample(0x1000)
        .build_id("[kernel.kallsyms]", BUILD_ID);
    assert_eq!(
        fdata(&kernel, &recording.file()),
        "no_lbr cycles:u:\n1 main 4 1\n"
    );
}

fn stacks(event: Event) -> (Program, Recording) {
    let (program, mut recording) = (Program::at(FIXED), Recording::new(&[event]));
    let at = program.map(&mut recording, "/app", 0);
    let (call, back, interrupt) = (
        (at + 4, at + 0x20, false),
        (at + 0x27, at + 9, false),
        (u64::MAX, at + 2, false),
    );
    recording.stack(&[
        (0x9000, at, false),
        interrupt,
        call,
        back,
        (at + 0xc, at + 2, true),
        call,
        back,
        (at + 0xe, 0x9002, false),
    ]);
    (program, recording)
}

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

/// `main` counts down in a loop: `mov; 4: sub; 8: cbnz 4; c: ret`.
fn spe() -> (Program, Recording) {
    let code = [0xd280_0140_u32, 0xd100_0400, 0xb5ff_ffe0, 0xd65f_03c0]
        .map(u32::to_le_bytes)
        .concat();
    let program = Program {
        machine: 183,
        code,
        symbols: vec![("main", fixtures::program::FUNCTION, TEXT, 16)],
        ..Program::at(0)
    };
    let mut recording = Recording::new(&[CYCLES]);
    let at = program.map(&mut recording, "/app", BIAS);
    let taken = spe_branch((at + 8, at + 4, false), true, None);
    recording.spe(
        &[
            taken.clone(),
            taken,
            spe_branch((at + 8, at + 12, true), false, None),
        ]
        .concat(),
    );
    (program, recording)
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
fn mutated_recordings_are_refused_or_accounted_for() {
    let mut compressed = basic(CYCLES);
    compress(&mut compressed.1);
    let mut random = fastrand::Rng::with_seed(5);
    for (program, recording) in [
        basic(Event {
            fields: CALL_CHAIN | ADDRESS,
            ..CYCLES
        }),
        stacks(BRANCHES),
        spe(),
        compressed,
    ] {
        let bytes = program.bytes();
        let binary = Binary::parse(&bytes).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        for round in 0..1000 {
            let mut input = if round % 2 == 0 {
                recording.file()
            } else {
                recording.pipe()
            };
            for _ in 0..random.usize(1..4) {
                let at = random.usize(8..input.len());
                input[at] = [0, 0xff, random.u8(..)][random.usize(..3)];
            }
            input.truncate(random.usize(..4 * input.len()));
            std::fs::write(&file, &input).unwrap();
            let input = if round % 4 < 2 {
                stream(&input)
            } else {
                exegete_profile::Input::Path(file.path().into())
            };
            if let Ok(loaded) =
                exegete_profile::load(&binary, "app".as_ref(), vec![input], &Options::default())
            {
                assert!(
                    !loaded.profile.is_empty()
                        && (1..=loaded.usage.total()).contains(&loaded.usage.used)
                );
            }
        }
    }
}
