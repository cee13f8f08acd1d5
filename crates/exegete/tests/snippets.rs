//! Users' own code, and the llvm-exegesis command. GNU `as` comes with the linker that Rust needs.

use std::fs;
use std::process::{Command, Output};

use exegete_results::yaml::{self, Benchmark};
use exegete_results::{Results, Row};

fn exegete(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
    command
        .args(arguments)
        .env("EXEGETE_ASSEMBLER", "as")
        .output()
        .unwrap()
}

fn succeeding(arguments: &[&str]) -> String {
    let output = exegete(arguments);
    assert!(
        output.status.success(),
        "{arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn measured(text: &str) -> Row {
    let json = succeeding(&["measure", "--format=json", "--asm", text]);
    let row = Results::from_json(&json).unwrap().rows.remove(0);
    assert!(
        row.rthroughput
            .as_ref()
            .is_some_and(|figure| figure.value > 0.0),
        "{text}"
    );
    row
}

fn failure(text: &str) -> String {
    let output = exegete(&["measure", "--asm", text]);
    assert_eq!(output.status.code(), Some(1), "{text}");
    String::from_utf8(output.stderr).unwrap()
}

fn planned(arguments: &[&str]) -> Vec<Benchmark> {
    let fixed = [
        "llvm-exegesis",
        "-mcpu=haswell",
        "-benchmark-phase=assemble-measured-code",
    ];
    yaml::read(&succeeding(&[&fixed, arguments].concat())).unwrap()
}

#[test]
fn compiled_code_runs_as_it_is_and_within_the_cache() {
    // A pointer chase, aligned loads, a global, the stack guard, a stride, a division and the stack.
    let row = measured(
        "mov 8(%rbx), %rbx; movaps 8(%rsi), %xmm0; mulps .LC0(%rip), %xmm0; mov %fs:0x28, %r8
         add $4096, %rdi; mov %r8, (%rdi,%r9,8); div %rcx; push %rax",
    );
    assert!(
        !row.note.contains("pages") && !row.note.contains("each pass"),
        "{}",
        row.note
    );
}

#[test]
fn distinct_pointers_and_globals_are_distinct_memory_and_data_keeps_its_content() {
    measured(
        "movq $1, (%rdi); movq $2, (%rsi); movq $3, 0x1000(%rdi); movq $4, a(%rip); movq $5, b(%rip)
         cmpq $1, (%rdi); jne 1f; cmpq $4, a(%rip); jne 1f; cmpl $77, c(%rip); je 2f
         1: ud2; 2: .section .rodata; .long 0; c: .long 77",
    );
}

#[test]
fn annotations_give_their_values() {
    measured(
        "# LLVM-EXEGESIS-MEM-DEF m 4096 0102
         # LLVM-EXEGESIS-MEM-MAP m 1048576
         # LLVM-EXEGESIS-DEFREG RAX 100000
         # LLVM-EXEGESIS-DEFREG BH b
         # LLVM-EXEGESIS-DEFREG XMM1 8
         cmpl $0x01020102, 4092(%rax); jne 1f; cmp $0xb00, %rbx; jne 1f
         movq %xmm1, %rcx; cmp $-8, %rcx; je 2f; 1: ud2; 2:",
    );
}

#[test]
fn code_that_cannot_be_timed_is_named_with_its_cause_and_line() {
    for (text, cause) in [
        ("1: jmp 1b", "does not end"),
        ("syscall", "forbids the system call at `syscall`"),
        ("mov 16, %rax", "no access to address 0x10"),
        ("xor %ecx, %ecx; div %ecx", "(SIGFPE) at `divl %ecx`"),
        ("xor %esp, %esp", "`xorl %esp, %esp` wrecks the stack"),
        ("ret", "leaves the snippet"),
        ("fld1", "`fld1` overflows the x87 stack"),
        (
            "push $0; ldmxcsr (%rsp); pxor %xmm1, %xmm1; divss %xmm1, %xmm0",
            "floating-point exception",
        ),
        (".incbin \"data\"", "reads a file"),
        ("addd %rax", "addd"),
        ("# LLVM-EXEGESIS-DEFREG AL 100", "8 bits"),
    ] {
        let message = failure(&format!("nop\r\n\r\n{text}"));
        assert!(
            message.starts_with("--asm:3: error: ") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn an_assembler_runs_with_no_temporary_folder() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
    command
        .args(["measure", "--asm=nop", "--assembler=false"])
        .env("TMPDIR", "/no/such/folder");
    let errors = String::from_utf8(command.output().unwrap().stderr).unwrap();
    assert!(errors.contains("the assembler failed"), "{errors}");
}

#[test]
fn configurations_cover_the_conditions_and_stop_at_the_limit() {
    let conditions = |most| {
        let benchmarks = planned(&[
            "-mode=latency",
            "-opcode-name=SETCCr",
            "-max-configs-per-opcode",
            most,
        ]);
        let last =
            |benchmark: &Benchmark| format!("{:?}", benchmark.instructions[0].operands.last());
        benchmarks
            .iter()
            .map(last)
            .collect::<std::collections::BTreeSet<_>>()
            .len()
    };
    assert_eq!((conditions("3"), conditions("99")), (3, 16));
}

#[test]
fn an_opcode_that_the_cpu_lacks_is_planned_by_name() {
    let benchmarks = planned(&[
        "-mode=uops",
        "-opcode-name=VADDPSZrr",
        "-x86-disable-upper-sse-registers=1",
    ]);
    let text: String = benchmarks[0]
        .instructions
        .iter()
        .map(|found| format!("{found} "))
        .collect();
    assert!(text.contains("ZMM7 ") && !text.contains("ZMM8 "), "{text}");
    assert_eq!(benchmarks[0].error, "");
}

#[test]
fn our_yaml_is_shown_and_an_unknown_opcode_costs_one_record() {
    let text = succeeding(&[
        "llvm-exegesis",
        "--mode=latency",
        "--opcode-name=ADD64rr,IMUL64rr,CMP64rr",
    ]);
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("old.yaml");
    fs::write(
        &file,
        format!(
            "\u{feff}{}",
            text.replace("IMUL64rr", "CMOVE64rr").replace('\n', "\r\n")
        ),
    )
    .unwrap();
    let output = exegete(&["show", file.to_str().unwrap(), "--format=json"]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("no opcode CMOVE64rr"));
    let rows = Results::from_json(&String::from_utf8_lossy(&output.stdout))
        .unwrap()
        .rows;
    let found: Vec<_> = rows
        .iter()
        .map(|row| (row.opcode.as_str(), row.latency().is_some()))
        .collect();
    assert_eq!(found, [("ADD64rr", true), ("CMP64rr", true)]);
}
