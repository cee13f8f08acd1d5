//! The forms that perf.data comes in: cut, compressed, split, rearranged and damaged.

mod fixtures;

use exegete_profile::{Binary, Input, Options};
use fixtures::recording::{ADDRESS, BRANCHES, CALL_CHAIN, CYCLES, Event, Recording, record, words};
use fixtures::{BASIC, basic, binary, load, load_all, spe, stacks, stream, text};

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
fn a_directory_of_threads_is_read_whole_whatever_its_files_numbers() {
    let (program, mut recording) = basic(CYCLES);
    let folder = tempfile::tempdir().unwrap();
    let write = |name, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let samples = recording
        .records
        .split_off(recording.records.len() - 2 * 48);
    let (mut header, features) = recording.frame(recording.records.len() as u64);
    header[72 + 3] |= 1;
    write("data", &[header, recording.records, features].concat());
    write("data.1", &samples[..48]);
    write("data.10", &samples[48..]);
    assert_eq!(
        text(&load_all(&program, vec![Input::Path(folder.path().into())])),
        BASIC
    );
}

#[test]
fn events_that_follow_the_records_are_read_from_a_file_and_named_in_a_pipe() {
    let (program, recording) = basic(CYCLES);
    let mut bytes = recording.file();
    let end = bytes.len() as u64;
    bytes.extend_from_within(112..240);
    bytes[112..240].fill(0);
    bytes[24..32].copy_from_slice(&end.to_le_bytes());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &bytes).unwrap();
    assert_eq!(
        text(&load_all(&program, vec![Input::Path(file.path().into())])),
        BASIC
    );
    let piped = exegete_profile::load(
        binary(&program),
        "app".as_ref(),
        vec![stream(&bytes)],
        &Options::default(),
    );
    assert!(
        piped
            .err()
            .unwrap()
            .to_string()
            .ends_with("help: pass the file")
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
                Input::Path(file.path().into())
            };
            if let Ok(loaded) =
                exegete_profile::load(&binary, "app".as_ref(), vec![input], &Options::default())
            {
                assert!(
                    !loaded.profile().is_empty()
                        && (1..=loaded.usage.total()).contains(&loaded.usage.used)
                );
            }
        }
    }
}
