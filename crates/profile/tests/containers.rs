//! The forms that perf.data comes in: cut, compressed, split, rearranged and damaged.

mod fixtures;

use exegete_profile::{Binary, Input, Options, WatchedFile, perf};
use fixtures::program::{Program, TEXT};
use fixtures::recording::{ADDRESS, BRANCHES, CALL_CHAIN, CYCLES, Event, Recording, record, words};
use fixtures::{BASIC, BIAS, basic, binary, load, load_all, spe, stacks, stream, text};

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
    let mut frame = FRAME.to_vec();
    frame.extend(recording.records.chunks(100).flat_map(stored_block));
    let (old, new) = frame.split_at(64);
    recording.records = [record(81, 0, old), compressed2(new)].concat();
}

/// The header of a frame with the window of perf's default level, 512 KiB.
const FRAME: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x48];

fn stored_block(bytes: &[u8]) -> Vec<u8> {
    [&((bytes.len() as u32) << 3).to_le_bytes()[..3], bytes].concat()
}

fn compressed2(packed: &[u8]) -> Vec<u8> {
    let padding = vec![0; packed.len().next_multiple_of(8) - packed.len()];
    record(
        83,
        0,
        &[&words(&[packed.len() as u64]), packed, &padding].concat(),
    )
}

/// Rounds of so many samples, of which round `mapped_in` ends with the mapping that all need.
fn compressed_rounds(samples: [usize; 4], mapped_in: usize) -> (Program, Vec<u8>) {
    let (program, mut recording) = (Program::at(0), Recording::new(&[CYCLES]));
    program.map(&mut recording, "/app", BIAS);
    let mapping = std::mem::take(&mut recording.records);
    let sample = std::mem::take(&mut recording.sample(BIAS + TEXT + 2).records);
    recording.records = compressed2(&FRAME);
    for (round, count) in samples.into_iter().enumerate() {
        let mut plain = sample.repeat(count);
        plain.extend(mapping.iter().filter(|_| round == mapped_in));
        for block in plain.chunks(60_000) {
            recording.records.extend(compressed2(&stored_block(block)));
        }
        recording.end_round();
    }
    (program, recording.pipe())
}

#[test]
fn a_piped_round_ends_only_once_its_records_are_unpacked() {
    let (program, pipe) = compressed_rounds([1, 400_000, 1, 50_000], 1);
    assert_eq!(
        fixtures::fdata(&program, &pipe),
        "no_lbr cycles:u:\n1 main 2 450002\n"
    );
}

#[test]
fn a_mapping_that_comes_rounds_late_is_refused_in_a_pipe() {
    let (program, pipe) = compressed_rounds([20_000, 20_000, 20_000, 500_000], 3);
    let options = Options::default();
    let piped = exegete_profile::load(
        binary(&program),
        "app".as_ref(),
        vec![stream(&pipe)],
        &options,
    );
    assert!(
        piped
            .err()
            .unwrap()
            .to_string()
            .contains("too long after the samples")
    );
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

#[test]
fn each_pass_reads_the_recording_that_was_opened_or_fails() {
    let folder = tempfile::tempdir().unwrap();
    let [path, old] = ["perf.data", "perf.data.old"].map(|name| folder.path().join(name));
    std::fs::write(&path, basic(CYCLES).1.file()).unwrap();
    let (opened, _) = perf::Recording::open(&path).unwrap();
    let pass = || {
        let mut chunk = perf::Chunk::default();
        let read = opened.records().unwrap().next(&mut chunk);
        read.map(|_| chunk.records().filter(|record| record.kind == 9).count())
            .map_err(|error| error.to_string())
    };
    // A new `perf record` moves the old file aside, but through a shell's `>` it overwrites it.
    std::fs::rename(&path, &old).unwrap();
    std::fs::write(&path, "").unwrap();
    assert_eq!(pass(), Ok(3));
    std::fs::write(&old, stacks(BRANCHES).1.file()).unwrap();
    assert_eq!(pass(), Err(WatchedFile::CHANGED.into()));
}
