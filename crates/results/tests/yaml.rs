//! llvm-exegesis's YAML, as each version and as other tools write it.

use exegete_results::yaml::{Benchmark, read};
use exegete_results::{Operand, Source};

const CURRENT: &str = "\
---
mode:            latency
key:
  instructions:
    - 'CMP64mi8 RDI i_0x1 %noreg i_0x-8 %noreg i_0x2'
    - 'SETCCr DIL i_0x5'
  config:          ''
  register_initial_values:
    - 'RDI=0x0'
cpu_name:        znver4
llvm_triple:     x86_64-pc-linux-gnu
min_instructions: 10000
measurements:
  - { key: latency, value: 3.25, per_snippet_value: 6.5, validation_counters: { instructions-retired: 7 } }
error:           ''
info:            Repeating two instructions
assembled_snippet: 90C3
...
";

fn written(benchmarks: &[Benchmark]) -> String {
    let mut out = Vec::new();
    for benchmark in benchmarks {
        benchmark.write(&mut out).unwrap();
    }
    String::from_utf8(out).unwrap()
}

#[test]
fn a_record_is_written_as_it_was_read() {
    let benchmarks = read(CURRENT).unwrap();
    let operands = &benchmarks[0].instructions[0].operands;
    assert_eq!(
        operands[2..4],
        [Operand::Register(String::new()), Operand::Immediate(-8)]
    );
    assert_eq!(written(&benchmarks), CURRENT);
    let complement = CURRENT.replace("-8", "fffffffffffffff8");
    assert_eq!(read(&complement).unwrap(), benchmarks);
}

#[test]
fn crlf_a_byte_order_mark_and_blank_lines_change_nothing() {
    let saved = format!("\u{feff}{}", CURRENT.replace('\n', "\r\n\r\n"));
    assert_eq!(written(&read(&saved).unwrap()), CURRENT);
}

#[test]
fn any_text_survives_in_a_field() {
    let mut benchmarks = read(CURRENT).unwrap();
    for text in [
        "it's: #1",
        "two\nlines\n---\n",
        "null",
        "~",
        " padded ",
        "0x10",
    ] {
        benchmarks[0].error = text.to_owned();
        assert_eq!(read(&written(&benchmarks)).unwrap(), benchmarks);
    }
}

#[test]
fn a_chain_with_a_helper_gives_the_round_trip_as_a_bound() {
    let row = read(CURRENT).unwrap()[0].row();
    let latency = row.latency().unwrap();
    assert_eq!(row.opcode, "CMP64mi8");
    assert_eq!((latency.value, latency.upper_bound), (6.5, true));
    assert_eq!(latency.source, Source::Counted);
}

#[test]
fn llvm_7_names_ports_in_a_debug_string() {
    let old = "mode: uops\nkey:\n  instructions: [VZEROALL]\n  register_initial_values:\n\
        cpu_name: haswell\nllvm_triple: x86_64\nnum_repetitions: 50\nmeasurements:\n\
        - {key: '3', value: 0.001, debug_string: HWPort0}\n\
        - {key: '9', value: 1.5, debug_string: HWPort5}\n- {key: NumMicroOps, value: 20}\n";
    let benchmark = &read(old).unwrap()[0];
    let row = benchmark.row();
    assert_eq!(
        (benchmark.min_instructions, row.uops.unwrap().value),
        (50, 20.0)
    );
    let ports: Vec<String> = row.ports.unwrap().iter().map(ToString::to_string).collect();
    assert_eq!(ports, ["1.5*HWPort5"]);
}

#[test]
fn damage_deep_in_a_long_file_is_reported_on_its_line() {
    let text = CURRENT.repeat(1000) + &CURRENT.replace("3.25", "fast");
    let error = read(&text).unwrap_err().to_string();
    assert_eq!(error, "line 18014: expected a number, not `fast`");
    assert_eq!(read(&CURRENT.repeat(1000)).unwrap().len(), 1000);
}

#[test]
fn a_file_cut_anywhere_gives_records_or_an_error() {
    let measurements = CURRENT.find("measurements").unwrap();
    for end in 5..CURRENT.len() {
        let outcome = read(&CURRENT[..end]);
        assert!(end > measurements || outcome.is_err(), "{end}");
    }
}
