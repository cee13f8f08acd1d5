use exegete_fdata::{Format, Sum, lto_prefix, preaggregated, yaml};

fn merge(files: &[&str]) -> Result<String, String> {
    let mut sum = Sum::default();
    for file in files {
        sum.read(file.as_bytes())
            .map_err(|error| error.to_string())?;
    }
    let mut text = Vec::new();
    sum.finish().write(&mut text).unwrap();
    Ok(String::from_utf8(text).unwrap())
}

fn merge_yaml(files: &[&str]) -> Result<String, String> {
    let read = |file: &&str| yaml::Profile::read(file.as_bytes());
    let first = read(&files[0]).and_then(yaml::Profile::normalized);
    let sum = files[1..]
        .iter()
        .fold(first, |sum, file| sum?.merge(read(file)?));
    let mut text = Vec::new();
    sum.map_err(|error| error.to_string())?
        .write(&mut text)
        .unwrap();
    Ok(String::from_utf8(text).unwrap())
}

const BRANCHES: &str =
    "0 [unknown] 0 1 main 0 0 1\n1 a\\ b\\\\/1 1f 1 main 4 2 7\n4 main 8 4 table 10 3\n";

const YAML: &str = "---
header:
  profile-version: 1
  binary-name:     'a b'
  binary-build-id: '12ab'
  profile-flags:   [ lbr ]
  profile-origin:  perf
  profile-events:  'cpu/event=1;umask=2/ cycles'
  dfs-order:       false
  hash-func:       xxh3
functions:
  - name:            'it''s/1'
    fid:             3
    hash:            0xFEDCBA9876543210
    exec:            5
    extern:          1
    nblocks:         2
    blocks:
      - bid:             0
        insns:           4
        hash:            0x1
        exec:            5
        calls:           [ { off: 0xA, fid: 3, disc: 1, cnt: 2, mis: 1 }, { off: 0xA, fid: 4, cnt: 7 } ]
        succ:            [ { bid: 1, cnt: 5 } ]
...
";

#[test]
fn canonical_files_survive_a_round_trip() {
    assert_eq!(merge(&[BRANCHES]).unwrap(), BRANCHES);
    assert_eq!(merge_yaml(&[YAML]).unwrap(), YAML);
}

#[test]
fn saved_and_typed_variants_give_the_clean_result() {
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
    assert_eq!(merge(&[&saved(BRANCHES)]).unwrap(), BRANCHES);
    assert_eq!(
        merge(&[BRANCHES.replace("1f 1", "1F \t 1").trim_end()]).unwrap(),
        BRANCHES
    );
    assert_eq!(merge_yaml(&[&saved(YAML)]).unwrap(), YAML);
    assert_eq!(Format::detect(saved(YAML).as_bytes()), Ok(Format::Yaml));
}

#[test]
fn comments_are_passed_in_every_text_format() {
    let noted = |text: &str| format!("# host 7\n\n{text}# end\n");
    for (text, format) in [
        (BRANCHES, Format::Fdata),
        ("S 10 2\n", Format::PreAggregated),
        (YAML, Format::Yaml),
    ] {
        assert_eq!(Format::detect(noted(text).as_bytes()), Ok(format));
    }
    assert_eq!(merge(&[&noted(BRANCHES)]).unwrap(), BRANCHES);
    let hidden = merge(&[&noted(BRANCHES).replace('\n', "\r")]);
    assert!(hidden.unwrap_err().contains("carriage return"));
}

#[test]
fn joined_files_are_summed_unless_a_later_header_differs() {
    let (plain, bolted) = ("no_lbr\n1 f 4 2\n", "no_lbr\nboltedcollection\n1 f 4 2\n");
    assert_eq!(merge(&[&bolted.repeat(2)]), merge(&[bolted, bolted]));
    assert_eq!(
        merge(&[&[plain, bolted].concat()]).unwrap_err(),
        "line 4: a header follows the counts"
    );
}

#[test]
fn lines_may_span_buffers() {
    let long = format!("1 {} 0 1 g 0 0 ", "f".repeat(200_000));
    assert_eq!(
        merge(&[&format!("{long}1\n").repeat(3)]).unwrap(),
        format!("{long}3\n")
    );
}

#[test]
fn merging_keeps_event_names_and_passes_empty_files() {
    let files = [
        "no_lbr cycles:u:\n1 f 4 2\n",
        "",
        "no_lbr cpu-clock:\n1 f 4 3\n",
    ];
    assert_eq!(
        merge(&files).unwrap(),
        "no_lbr cpu-clock: cycles:u:\n1 f 4 5\n"
    );
}

#[test]
fn headers_are_written_in_the_order_that_llvm_bolt_reads() {
    let merged = merge(&["boltedcollection\nno_lbr\n1 f 4 2\n"]).unwrap();
    assert_eq!(merged, "no_lbr\nboltedcollection\n1 f 4 2\n");
}

#[test]
fn yaml_events_hold_no_comma_which_llvm_bolt_refuses() {
    let bolts = YAML.replace(";umask=2/ ", ",umask=2/,");
    assert_eq!(merge_yaml(&[&bolts]).unwrap(), YAML);
    assert_eq!(merge_yaml(&[&bolts, YAML]), merge_yaml(&[YAML, YAML]));
}

#[test]
fn files_sum_alike_whatever_lines_they_share_and_however_they_order_or_spell_them() {
    let mut random = fastrand::Rng::with_seed(3);
    let (mut files, mut sums) = (Vec::new(), [(0, 0); 300]);
    for _ in 0..40 {
        let mut lines = Vec::new();
        for (offset, sum) in sums.iter_mut().enumerate() {
            if random.u8(..4) > 0 {
                let (missed, taken) = (random.u64(..20), random.u64(..5000));
                let end = ["\n", "\r\n", " \n"][random.usize(..20).saturating_sub(17)];
                lines.push(format!("1 f 0 1 g {offset:x} {missed} {taken}{end}"));
                *sum = (sum.0 + missed, sum.1 + taken);
            }
        }
        if random.u8(..4) == 0 {
            random.shuffle(&mut lines);
        }
        files.push(lines.concat());
    }
    let line = |(offset, (missed, taken))| format!("1 f 0 1 g {offset:x} {missed} {taken}\n");
    let expected = String::from_iter(sums.into_iter().enumerate().map(line));
    let mut files = Vec::from_iter(files.iter().map(String::as_str));
    assert_eq!(merge(&files).unwrap(), expected);
    let damaged = expected.clone() + "1 f 0 1 g 0 0 x\n";
    files.push(&damaged);
    assert!(merge(&files).unwrap_err().starts_with("line 301:"));
}

#[test]
fn the_last_addresses_of_pre_aggregated_text_mean_what_they_mean_to_bolt() {
    let records = |text: &str| {
        let mut records = Vec::new();
        preaggregated::read(text.as_bytes(), |record| {
            records.push(format!("{record:?}"))
        })
        .unwrap();
        records
    };
    assert_eq!(
        records(
            "T ffffffffffffffff 1 2 3\nT fffffffffffffffe 1 2 3\nT fffffffffffffffd 1 2 3\nT 1 2 ffffffffffffffff 3\n"
        ),
        records("F 1 2 3\nf 1 2 3\nr 1 2 3\nB 1 2 3 0\n")
    );
}

#[test]
fn incompatible_profiles_are_refused() {
    let basic = merge(&[BRANCHES, "no_lbr\n1 f 4 2\n"]).unwrap_err();
    assert_eq!(
        basic,
        "the profile is basic samples here, and branch counts elsewhere"
    );
    let bolted = merge(&[BRANCHES, &format!("boltedcollection\n{BRANCHES}")]);
    assert!(bolted.unwrap_err().contains("is optimized by BOLT here"));
    for (old, new, cause) in [
        ("12ab", "34cd", "build id"),
        ("lbr", "sample", "basic samples"),
        ("xxh3", "std-hash", "hash-func"),
        ("3210", "3211", "hash 0xfedcba9876543211"),
        ("0x1\n", "0x2\n", "block 0"),
        ("it''s", "other", "both have fid 3"),
    ] {
        let error = merge_yaml(&[YAML, &YAML.replace(old, new)]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let error = merge(&["\n1 f 4 1 g 0 0 2\n1 f 4 1 g 0 0 -2\n"]).unwrap_err();
    assert_eq!(error, "line 3: expected a count, found \"-2\"");
    let error = merge(&["no_lbr\r1 f 4 2\r"]).unwrap_err();
    assert!(error.contains("carriage return"), "{error}");
    assert!(
        merge(&["1 f 4 2\n"])
            .unwrap_err()
            .contains("need a `no_lbr` line")
    );
    let error = merge_yaml(&[&YAML.replace("    fid:             3\n", "")]).unwrap_err();
    assert_eq!(error, "line 12: `fid` is missing");
}

#[test]
fn calls_to_several_targets_from_one_place_are_all_summed() {
    let merged = merge_yaml(&[YAML, YAML]).unwrap();
    assert!(merged.contains("disc: 1, cnt: 4, mis: 2 }, { off: 0xA, fid: 4, cnt: 14 }"));
    assert!(merged.contains("extern:          2"));
}

#[test]
fn merging_is_associative_and_commutative() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut count = || [1, 7, u64::MAX / 3][random.usize(..3)];
        let mut fdata = || {
            format!(
                "1 f{} 0 1 g 4 {} {}\n4 f 0 4 d 0 {}\n",
                count() % 2,
                count(),
                count(),
                count()
            )
        };
        let fdata = [fdata(), fdata(), fdata()];
        let mut yaml = || {
            let text = YAML.replace("fid: 4", &format!("fid: {}", count() % 9));
            text.replace("cnt: 5", &format!("cnt: {}", count()))
                .replace("perf", &format!("p{}", count()))
        };
        let yaml = [yaml(), yaml(), yaml()];
        for (merge, [a, b, c]) in [(merge as fn(&[&str]) -> _, &fdata), (merge_yaml, &yaml)] {
            let left = merge(&[&merge(&[a, b]).unwrap(), c]).unwrap();
            assert_eq!(left, merge(&[&merge(&[c, b]).unwrap(), a]).unwrap());
        }
    }
}

#[test]
fn lto_prefix_runs_through_the_mark() {
    assert_eq!(
        lto_prefix(b"f.part.0.llvm.123/1"),
        Some(&b"f.part.0.llvm."[..])
    );
    assert_eq!(
        lto_prefix(b"f.llvm.1.__uniq.2"),
        Some(&b"f.llvm.1.__uniq."[..])
    );
    assert_eq!(lto_prefix(b"f.cold/1"), None);
}

#[test]
fn mutated_files_are_refused_or_survive_a_round_trip() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        for seed in [
            BRANCHES,
            YAML,
            "E cycles\nS 10 2\nB X:1 2 3 4\nT 1 2 3 4\nf 1 2 3\n",
        ] {
            let mut bytes = seed.as_bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                match random.u8(..3) {
                    0 => bytes[at] = random.u8(..128),
                    1 => bytes.insert(at, bytes[random.usize(..bytes.len())]),
                    _ => drop(bytes.remove(at)),
                }
            }
            let text = String::from_utf8(bytes).unwrap();
            let _ = preaggregated::read(text.as_bytes(), |_| ());
            for merge in [merge, merge_yaml] {
                if let Ok(once) = merge(&[&text]) {
                    assert_eq!(merge(&[&once]).as_ref(), Ok(&once), "{text:?}");
                }
            }
        }
    }
}

#[test]
fn a_long_first_file_may_repeat_its_lines() {
    let lines =
        |count| String::from_iter((0..30_000).map(|at| format!("1 f {at:x} 1 g 0 0 {count}\n")));
    assert!(merge(&[&lines(1).repeat(3), &lines(2)]).unwrap() == lines(5));
}
