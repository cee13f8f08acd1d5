//! The decoder back ends of `tblgen`, on small descriptions that need nothing of LLVM.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// A one-byte target. The descriptions below include it on their first line.
const TOY: &str = r#"
class Target; class RegisterClass; class SubtargetFeature; class HwMode;
def outs; def ins; def ops; def all_of; def not; def ascend; def descend; def operand; def slice;
class Operand { string DecoderMethod = ""; bit hasCompleteDecoder = 1; dag MIOperandInfo = (ops); }
class Needs<dag condition> { bit AssemblerMatcherPredicate = 1; dag AssemblerCondDag = condition; }
class InstructionEncoding {
  int Size = 1; string DecoderNamespace = ""; string DecoderMethod = ""; bit hasCompleteDecoder = 1;
  list<Needs> Predicates = [];
}
class HwModeSelect<list<HwMode> modes, list<InstructionEncoding> objects> {
  list<HwMode> Modes = modes; list<InstructionEncoding> Objects = objects;
}
class Instruction<dag o, dag i> : InstructionEncoding {
  dag OutOperandList = o; dag InOperandList = i; string Constraints = ""; HwModeSelect EncodingInfos;
}
class AdditionalEncoding<Instruction of> : InstructionEncoding { Instruction AliasOf = of; }
class Op8<dag o = (outs), dag i = (ins)> : Instruction<o, i> { bits<8> Inst; }
def G : RegisterClass; def imm : Operand; def Fast : SubtargetFeature;
#ifndef OWN_TARGET
def Toy : Target;
#endif
"#;

struct Run {
    folder: TempDir,
    code: Option<i32>,
    out: String,
    messages: String,
}

fn tblgen(description: &str, flags: &[&str]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("toy.inc"), TOY).unwrap();
    fs::write(folder.path().join("old.inc"), "old").unwrap();
    fs::write(
        folder.path().join("a.td"),
        format!("include \"toy.inc\"\n{}\n", description.trim()),
    )
    .unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_exegete"));
    let output = command
        .current_dir(folder.path())
        .args(["tblgen", "a.td"])
        .args(flags)
        .output()
        .unwrap();
    let [out, messages] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    Run {
        folder,
        code: output.status.code(),
        out,
        messages,
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// The messages of a run that must fail with one error, and leave the old output alone.
#[track_caller]
fn refusal(description: &str, flags: &[&str]) -> String {
    let run = tblgen(
        description,
        &[&["-gen-disassembler", "-o", "old.inc"], flags].concat(),
    );
    assert_eq!(
        (run.code, run.messages.matches("error:").count()),
        (Some(1), 1),
        "{}",
        run.messages
    );
    assert_eq!(
        fs::read_to_string(run.folder.path().join("old.inc")).unwrap(),
        "old"
    );
    run.messages
}

/// What the generated Rust prints for `expression`, in which `at` decodes a word of the first table.
fn evaluate(description: &str, expression: &str) -> String {
    let run = tblgen(description, &["--gen-rust-decoder", "-o", "toy.rs"]);
    assert_eq!(run.code, Some(0), "{}", run.messages);
    let main = format!(
        "mod toy; use toy::*;
        struct Picky;
        impl Target for Picky {{
            fn instruction(&mut self, _: Hook, _: &Instruction) -> Status {{ Status::Fail }}
        }}
        fn at(word: Word) -> Option<Instruction> {{ decode(Table::ALL[0], word, &mut Picky) }}
        fn main() {{ print!(\"{{:?}}\", {expression}); }}"
    );
    fs::write(run.folder.path().join("main.rs"), main).unwrap();
    let mut rustc = Command::new("rustc");
    let built = rustc
        .current_dir(run.folder.path())
        .args(["--edition=2021", "-Dwarnings", "main.rs"])
        .output()
        .unwrap();
    assert!(
        built.status.success(),
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );
    String::from_utf8(
        Command::new(run.folder.path().join("main"))
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap()
}

#[test]
fn equal_encodings_show_both_definitions_and_a_byte() {
    let description = "
def MOVE : Op8<(outs), (ins G:$a)> { bits<2> a; let Inst = {0b000101, a}; }
def DUPE : Op8<(outs), (ins G:$a)> { bits<2> a; let Inst = {0b000101, a}; }";
    assert_has(
        &refusal(description, &[]),
        &[
            "0x14 is both `DUPE` and `MOVE`",
            "2 | def MOVE",
            "3 | def DUPE",
        ],
    );
}

#[test]
fn crossing_encodings_show_their_one_common_byte() {
    let description = "
def LEFT : Op8<(outs), (ins G:$b)> { bits<2> b; let Inst = {0b1001, 0b11, b}; }
def RIGHT : Op8<(outs), (ins G:$a)> { bits<2> a; let Inst = {0b1001, a, 0b11}; }";
    assert_has(
        &refusal(description, &[]),
        &[
            "0x9F is both",
            "2 | def LEFT",
            "3 | def RIGHT",
            "no other word",
        ],
    );
}

#[test]
fn a_hidden_encoding_is_warned_of_unless_its_rival_may_step_aside() {
    let warnings = |high: &str| {
        let description = format!(
            "def LOW : Op8 {{ let Inst = 0xA0; }}
            def HIGH : Op8 {{ let Inst = 0xA1; {high} }}
            def ANY : Op8<(outs), (ins imm:$x)> {{ bits<1> x; let Inst = {{0b1010000, x}}; }}"
        );
        let run = tblgen(&description, &["-gen-disassembler"]);
        assert_eq!(run.code, Some(0));
        run.messages
    };
    assert_has(
        &warnings(""),
        &[
            "warning: `ANY` can never be decoded",
            "a.td:4",
            "`LOW` or `HIGH`",
        ],
    );
    assert_eq!(warnings("let Predicates = [Needs<(all_of Fast)>];"), "");
    assert_eq!(warnings("let DecoderMethod = \"high\";"), "");
}

#[test]
fn a_field_used_twice_is_ored_with_a_warning() {
    let description =
        "def TWICE : Op8<(outs), (ins G:$a)> { bits<2> a; let Inst = {0b0110, a, a}; }";
    assert_has(
        &tblgen(description, &["-gen-disassembler"]).messages,
        &["warning:", "`$a` is used twice in `TWICE`"],
    );
    assert_has(
        &tblgen(description, &["--trace-decode", "69"]).out,
        &["operand $a = 3"],
    );
}

#[test]
fn targets_with_generators_of_their_own_are_refused() {
    for target in ["X86", "WebAssembly"] {
        let messages = refusal(&format!("def {target} : Target;"), &["-DOWN_TARGET"]);
        assert_has(
            &messages,
            &[&format!("a decoder for {target} is not supported")],
        );
    }
    assert_has(&refusal("", &["-DOWN_TARGET"]), &["there is no target"]);
}

#[test]
fn each_mistake_in_an_encoding_gives_one_located_error() {
    let cases = [
        (
            "Op8<(outs), !dag(ins, !listsplat(G, 2000), !foreach(n, !range(2000), \"r\"#n))> { let Inst = 1; }",
            "limit of 1024",
        ),
        (
            "Op8 { let Inst = 1; let Size = 2; }",
            "`Inst` has only 8 bits",
        ),
        ("Op8 { let Inst = 1; let Size = -1; }", "negative"),
        (
            "Instruction<(outs), (ins)> { bits<1024> Inst = 1; let Size = 128; }",
            "over the limit of 64",
        ),
        (
            "Instruction<(outs), (ins)> { bits<16> Inst = 0x100; }",
            "`Inst{8}`, which lies beyond",
        ),
        (
            "Op8 { let Inst{0} = 1; bits<8> SoftFail = 2; }",
            "`Inst{1}` must be 0 or 1",
        ),
        (
            "Op8 { let Inst = 1; bits<4> SoftFail = 0; }",
            "must be `bits<8>`",
        ),
        (
            "Op8<(outs), (ins G:$a)> { let Inst = 1; }",
            "`$a` of `A` has no bits",
        ),
        (
            "Op8<(outs), (ins imm:$a)> { let Inst = 1; bits<0> a; }",
            "needs a `DecoderMethod`",
        ),
        (
            "Op8<(outs G:$a), (ins G:$a)> { let Inst = 1; }",
            "two operands are named `$a`",
        ),
        (
            "Op8<(outs), (ins G)> { let Inst = 1; }",
            "operand 0 has no name",
        ),
        (
            "Op8<(outs), (ins Fast:$a)> { let Inst = 1; }",
            "`Fast` is not an operand type",
        ),
        (
            "Op8<(outs), (ins (G $x):$a)> { let Inst = 1; }",
            "names 1 sub-operands",
        ),
        (
            "Op8<(ins), (ins)> { let Inst = 1; }",
            "must start with `outs`",
        ),
        (
            "Op8 { let Inst = 1; let Constraints = \"$a = $b\"; }",
            "`$a`, which is not an operand",
        ),
        (
            "Op8 { let Inst = 1; let DecoderNamespace = \"a;b\"; }",
            "cannot be part of a table's name",
        ),
        (
            "Op8 { let Inst = 1; let Predicates = [Needs<(all_of G)>]; }",
            "has `G` where",
        ),
        (
            "Instruction<(outs), (ins)> { dag Inst = (ascend 5); }",
            "write numbers in binary",
        ),
        (
            "Instruction<(outs), (ins imm:$a)> { dag Inst = (operand \"$a\", 999); }",
            "limit of 512 bits",
        ),
    ];
    for (definition, cause) in cases {
        assert_has(
            &refusal(&format!("def A : {definition}"), &[]),
            &[cause, "a.td:2"],
        );
    }
}

#[test]
fn mistakes_in_encodings_come_as_a_list_without_repeats() {
    let description = "foreach n = [1, 2] in def A#n : Op8 { let Inst = n; let Size = 2; }
        def B : Op8<(outs), (ins G:$a)> { let Inst = 3; }";
    let messages = tblgen(description, &["-gen-disassembler"]).messages;
    assert_eq!(messages.matches("error:").count(), 2, "{messages}");
    assert_has(&messages, &["`Size` of `A1`", "`$a` of `B`"]);
}

#[test]
fn a_target_with_no_encodings_has_only_cpp() {
    assert_eq!(tblgen("", &["-gen-disassembler"]).code, Some(0));
    assert_has(
        &tblgen("", &["--gen-rust-decoder"]).messages,
        &["error: `Toy` has no encodings"],
    );
}

#[test]
fn llvm_switches_take_a_value_or_none() {
    let description = "def A : Op8<(outs), (ins G:$a)> { let Inst = 1; }";
    let code = |flag| tblgen(description, &["-gen-disassembler", flag]).code;
    assert_eq!(code("-ignore-non-decodable-operands"), Some(0));
    assert_eq!(code("--ignore-non-decodable-operands=false"), Some(1));
    assert_eq!(code("--gen-rust-decoder"), Some(2));
}

#[test]
fn hardware_modes_share_encodings_as_far_as_asked() {
    let description = r#"
def Wide : HwMode;
def WideA : InstructionEncoding { bits<8> Inst = 1; }
def A : Op8 { let EncodingInfos = HwModeSelect<[Wide], [WideA]>; }
def B : Op8 { let Inst = 2; }
def C : Op8 { let Inst = 3; let DecoderNamespace = "Alt"; }"#;
    let tables = |level| {
        let run = tblgen(
            description,
            &[
                "-gen-disassembler",
                "-suppress-per-hwmode-duplicates",
                level,
            ],
        );
        let names = run.out.split("uint8_t DecoderTable").skip(1);
        names
            .map(|rest| rest.split_once('[').unwrap().0.to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(tables("O0"), ["_Wide8", "Alt_Wide8"]);
    assert_eq!(tables("O1"), ["_Wide8", "Alt8"]);
    assert_eq!(tables("O2"), ["8", "_Wide8", "Alt8"]);
}

#[test]
fn a_trace_shows_predicates_hooks_and_what_comes_next() {
    let description = r#"
def SPECIAL : Op8 {
  let Inst = 0xA1; let Predicates = [Needs<(not Fast)>]; let DecoderMethod = "special"; let hasCompleteDecoder = 0;
}
def ANY : Op8<(outs), (ins G:$r)> { bits<2> r; let Inst = {0b101000, r}; }"#;
    let parts = [
        "test Inst{7...0} = 0b10100001: ok",
        "predicate !Fast",
        "hook special, which may decline",
        "operand $r = 1: hook DecodeGRegisterClass",
        "=> otherwise ANY",
    ];
    assert_has(&tblgen(description, &["--trace-decode=0xA1"]).out, &parts);
    assert_has(
        &tblgen(description, &["--trace-decode=ff"]).out,
        &["not 0b101000: no match", "=> no instruction"],
    );
    assert_eq!(tblgen(description, &["--trace-decode=zz"]).code, Some(2));
}

#[test]
fn rust_decodes_ties_sub_operands_soft_bits_aliases_and_declining_hooks() {
    let description = r#"
def pair : Operand { let MIOperandInfo = (ops G, imm); }
def INC : Op8<(outs G:$d), (ins G:$s)> { bits<2> d; let Inst = {0b000000, d}; let Constraints = "$s = $d"; }
def : AdditionalEncoding<INC> { bits<2> d; bits<8> Inst = {0b111111, d}; }
def LOAD : Op8<(outs), (ins (pair $base, $by):$m)> { bits<2> base; bits<3> by; let by{0} = 1; let Inst = {0b0001, by{1}, base, by{2}}; }
def HALT : Op8 { let Inst = 0x20; bits<8> SoftFail = 1; }
def DECLINES : Op8 { let Inst = 1; let DecoderMethod = "no<1>"; let hasCompleteDecoder = 0; }
def "fn \"odd\"" : Op8 { let Inst = 3; let DecoderMethod = "no<1>"; }"#;
    let expression =
        "([1, 3, 0xfe, 0x15].map(at), [0x20, 0x21].map(|word| at(word).unwrap().soft_fail))";
    let expected = "([Some(INC { d: 1, s: 1 }), None, Some(INC { d: 2, s: 2 }), Some(LOAD { base: 2, by: 5 })], [false, true])";
    assert_eq!(evaluate(description, expression), expected);
}

#[test]
fn rust_decodes_variable_lengths_beyond_128_bits() {
    let description = r#"
def SHORT : Instruction<(outs), (ins imm:$a)> { dag Inst = (descend (operand "$a", 7), 0b0); }
def LONG : Instruction<(outs), (ins imm:$a)> {
  bits<120> zeros = 0;
  dag Inst = (ascend 0b1, zeros, (slice "$a", 19, 4), 0b1000000);
}"#;
    let expression =
        "[[0xff0a, 0, 0], [1, 1 << 57, 0x8001], [1, 0, 0]].map(|w| at(w).map(|i| (i, i.bits())))";
    assert_eq!(
        evaluate(description, expression),
        "[Some((SHORT { a: 5 }, 8)), Some((LONG { a: 2064 }, 144)), None]"
    );
}
