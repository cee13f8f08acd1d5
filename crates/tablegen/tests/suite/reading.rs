use exegete_tablegen::{Bit, Record, Records, Value};

use crate::{SAMPLE, load, names_of};

#[test]
fn records_can_be_shared_between_threads() {
    let records = load(SAMPLE);
    let count = |records: &Records| records.derived_from("Register").len();
    assert_eq!(
        std::thread::scope(|scope| scope.spawn(|| count(&records)).join().unwrap()),
        4
    );
}

#[test]
fn derived_defs_sort_numbers_by_value_and_ids_follow_creation() {
    let records =
        load("class R; class S : R; def r10 : R; def r9 : S; def r9a : R; def q : S; def other;");
    let mut defs = records.derived_from("R");
    assert_eq!(names_of(&defs), ["q", "r9", "r9a", "r10"]);
    defs.sort_by_key(|def| def.id());
    assert_eq!(names_of(&defs), ["r10", "r9", "r9a", "q"]);
    assert!(defs[1].is_a("R") && !defs[0].is_a("S") && records.derived_from("Absent").is_empty());
}

#[test]
fn bits_are_known_or_name_their_field() {
    let records = load(SAMPLE);
    let inst = records.require("ADDWri").unwrap();
    let word = inst.bits("Word").unwrap();
    assert_eq!(
        [word.get(1), word.get(5), word.get(12)],
        [
            Some(Bit::Field {
                name: "rd",
                index: 1
            }),
            Some(Bit::Known(true)),
            None
        ]
    );
    assert!(
        word.iter()
            .eq((0..12).map(|index| word.get(index).unwrap()))
    );
    assert_eq!(
        (word.to_u64(), inst.get::<Option<u8>>("rd").unwrap()),
        (None, None)
    );
    let sp = records.require("SP").unwrap();
    assert_eq!(sp.get::<u8>("Encoding").unwrap(), 15);
}

#[test]
fn dag_gives_its_operator_and_the_names_of_its_arguments() {
    let records = load(SAMPLE);
    let operands = records.require("ADDWri").unwrap().dag("Operands").unwrap();
    let ins = records.require("ins").unwrap();
    assert_eq!(operands.operator(), Value::Def(ins));
    let names: Vec<_> = operands.args().map(|arg| arg.name).collect();
    assert_eq!(names, [Some("rd"), Some("imm")]);
}

#[test]
fn defset_is_a_global_list_of_its_defs() {
    let records = load(SAMPLE);
    let registers: Vec<Record> = records.global("Registers").unwrap().to().unwrap();
    assert_eq!(names_of(&registers), ["R0", "R1", "R2", "SP"]);
}

#[test]
fn wide_bits_are_a_number_only_if_they_fit() {
    let records = load("def a { bits<80> low = -1; bits<80> high = 0; let high{70} = 1; }");
    let bits = |name| records.require("a").unwrap().bits(name).unwrap().to_u64();
    assert_eq!((bits("low"), bits("high")), (Some(u64::MAX), None));
}

#[test]
fn field_points_to_the_expression_that_last_set_it() {
    let records = load(
        "class A { int kept = 1 ; int unset; int outer = 2; int inner = 3; int later = 4; }
        class B { int later = 5; }
        multiclass M { def x : A { let inner = !add(6, 1); let outer = 8; } }
        multiclass N { foreach i = [1] in defm y : M; }
        let outer = 9 in defm z : N, B;",
    );
    let def = records.require("zyx").unwrap();
    let places: Vec<_> = def.fields().iter().map(|field| field.location()).collect();
    assert_eq!(
        places.iter().map(|place| place.text()).collect::<Vec<_>>(),
        ["1", "unset", "9", "!add(6, 1)", "5"]
    );
    assert_eq!(def.location().to_string(), "test.td:3:28");
    assert_eq!(
        def.instantiations()
            .iter()
            .map(|place| place.line())
            .collect::<Vec<_>>(),
        [4, 5]
    );
}

#[test]
fn getter_of_the_wrong_type_points_to_the_def_and_the_value() {
    let records = load("def a {\n int n = 300;\n}");
    let error = records.require("a").unwrap().get::<u8>("n").unwrap_err();
    assert_eq!(
        error.message(),
        "the field `n` of `a` must be a number from 0 to 255, but is `300` of type `int`"
    );
    assert_eq!(
        error
            .labels()
            .iter()
            .map(|label| label.location.text())
            .collect::<Vec<_>>(),
        ["a", "300"]
    );
}

#[test]
fn def_of_a_call_is_placed_where_that_call_was_first_written() {
    let records = load(
        "class Box<int n> { int v = n; }
        class Idle<list<int> l> { list<list<Box>> b = !foreach(i, l, !foreach(j, l, Box<j>)); }
        defvar boxes = !foreach(j, [1], Box<j>);",
    );
    assert_eq!(records.require("anonymous_0").unwrap().location().line(), 2);
}

#[test]
fn lines_are_counted_through_a_long_file() {
    let lines = 1..=3000;
    let source: String = lines.clone().map(|n| format!("def line{n};\n")).collect();
    let records = load(&source);
    for line in lines {
        let def = records.require(&format!("line{line}")).unwrap();
        assert_eq!(def.location().line(), line);
    }
}
