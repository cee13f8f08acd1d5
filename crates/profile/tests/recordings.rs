//! From perf.data to fdata, above all where perf2bolt goes wrong.

mod fixtures;

use exegete_profile::{Options, Unused, Warning};
use fixtures::program::{BUILD_ID, DATA, LABEL, Program, TEXT};
use fixtures::recording::{
    ADDRESS, BRANCH_STACK, BRANCHES, CALL_CHAIN, CYCLES, Event, GUEST_USER, KERNEL, Recording,
    words,
};
use fixtures::{BASIC, BIAS, basic, error, fdata, load, load_all, stream, text};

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
    let inputs = vec![
        stream(&recording.file()),
        stream(&recording.pipe()),
        stream(b"S 1002 10\n"),
        stream(BASIC.as_bytes()),
    ];
    assert_eq!(
        text(&load_all(&program, inputs)),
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
fn a_guests_samples_and_mappings_are_not_the_hosts() {
    let (program, mut recording) = basic(CYCLES);
    recording.with_misc(GUEST_USER, |guest| guest.sample(BIAS + TEXT + 4));
    recording.with_misc(GUEST_USER, |guest| {
        guest.map("/guest", BIAS + TEXT, 0x1000, 0)
    });
    let loaded = load(
        &program,
        &recording.sample(BIAS + TEXT + 2).file(),
        &Options::default(),
    )
    .unwrap();
    assert_eq!(text(&loaded), BASIC.replace("2 2", "2 3"));
    assert_eq!(loaded.usage.unused, [(Unused::InGuest, 1)].into());
}

#[test]
fn samples_that_a_filter_dropped_are_not_lost() {
    let (program, mut recording) = basic(CYCLES);
    recording
        .note(13, 0, &words(&[5]))
        .note(13, 1 << 15, &words(&[70]));
    assert_eq!(
        load(&program, &recording.file(), &Options::default())
            .unwrap()
            .usage
            .lost,
        5
    );
}

#[test]
fn a_kernels_build_id_is_found_under_the_path_of_its_file() {
    let kernel = Program::at(0xffff_ffff_8100_0000);
    let (mut recording, start) = (Recording::new(&[CYCLES]), kernel.base + TEXT);
    recording
        .old_map("[kernel.kallsyms]_text", start, 0x1000, start)
        .sample(start);
    recording
        .build_id_in(KERNEL, "/lib/modules/xfs.ko.xz", BUILD_ID)
        .build_id_in(KERNEL, "/boot/vmlinux-6.1", [1; 20]);
    let message = error(&kernel, &recording.file());
    assert!(
        message.contains(&format!("from build {},", "01".repeat(20))),
        "{message}"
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
