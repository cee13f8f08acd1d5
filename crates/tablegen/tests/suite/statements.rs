use crate::{SAMPLE, field, load, names, names_of};

#[test]
fn sample_expands_to_its_instructions() {
    let records = load(SAMPLE);
    assert_eq!(
        names_of(&records.derived_from("Inst")),
        ["ADDWri", "ADDWrr", "ADDri", "ADDrr", "SUBrr"]
    );
    for (path, expected) in [
        (
            "ADDWri.Word",
            "{ 0, 0, 1, 1, 1, 0, 1, 0, rd{3}, rd{2}, rd{1}, rd{0} }",
        ),
        ("ADDrr.Assembly", r#""add $rd $rs""#),
        ("ADDri.Cost", "6"),
        ("ADDri.IsCommutable", "1"),
        ("SUBrr.Uses", "[R2]"),
        ("SP.Names", r#""sp/stack""#),
        ("Summary.All", "[ADDWrr, ADDrr]"),
        ("Summary.Costs", "[24, 8]"),
        ("Summary.Known", "1"),
    ] {
        assert_eq!(field(&records, path), expected, "{path}");
    }
}

#[test]
fn fields_see_later_lets_and_arguments_do_not() {
    let records = load(
        "class C<int a> { int x = a; int early = !add(a, 1); int late = !add(x, 1); } let x = 10 in def d : C<1>;",
    );
    assert_eq!(
        [field(&records, "d.early"), field(&records, "d.late")],
        ["2", "11"]
    );
}

#[test]
fn body_overrides_let_which_overrides_the_last_superclass() {
    let records = load(
        "class A { int x = 1; int y = 1; int z = 1; } class B { int x = 2; int y = 2; int z = 2; }
        let y = 3, z = 3 in def d : A, B { let z = 4; }",
    );
    assert_eq!(
        ["d.x", "d.y", "d.z"].map(|path| field(&records, path)),
        ["2", "3", "4"]
    );
}

#[test]
fn default_sees_earlier_arguments_and_a_def_of_its_own_name() {
    let records = load(
        "class Op; def store : Op; class C<int a, int b = !add(a, 1), Op store = store> { int x = b; Op y = store; } def d : C<4>;",
    );
    assert_eq!(
        [field(&records, "d.x"), field(&records, "d.y")],
        ["5", "store"]
    );
}

#[test]
fn name_goes_in_front_unless_it_is_used() {
    let records = load(
        r#"multiclass M { def a; def b # NAME; def ""; } multiclass N { defm x : M; } defm T : N; defm : M;"#,
    );
    assert_eq!(
        names(&records),
        [
            "Tx",
            "Txa",
            "anonymous_0",
            "anonymous_0a",
            "bTx",
            "banonymous_0"
        ]
    );
}

#[test]
fn equal_calls_share_one_def_even_if_it_is_dropped() {
    let records = load(
        "class Box<int n> { int v = n; }
        class User<int n> { Box box = Box<n>; }
        def a : User<1>; def b : User<1>; def c : User<2> { let box = Box<1>; }",
    );
    assert_eq!(
        names(&records),
        ["a", "anonymous_0", "anonymous_1", "b", "c"]
    );
    assert_eq!(
        ["a.box", "b.box", "c.box"].map(|path| field(&records, path)),
        ["anonymous_0"; 3]
    );
}

#[test]
fn each_anonymous_def_of_a_loop_gets_its_own_name() {
    let records =
        load("class C { string own = NAME; } def anonymous_1; foreach i = {0-1, 5} in def : C;");
    let defs = records.derived_from("C");
    assert_eq!(
        names_of(&defs),
        ["anonymous_0", "anonymous_2", "anonymous_3"]
    );
    assert!(
        defs.iter()
            .all(|def| def.string("own").unwrap() == def.name())
    );
}

#[test]
fn later_iteration_finds_the_defs_of_an_earlier_one() {
    let records = load(
        r#"class C; foreach i = [1, 1, 2] in if !not(!exists<C>("d" # i)) then def d # i : C;
        def me : C { C self = me; }"#,
    );
    assert_eq!(names(&records), ["d1", "d2", "me"]);
    assert_eq!(field(&records, "me.self"), "me");
}

#[test]
fn inner_variables_hide_outer_ones_until_their_scope_ends() {
    let records = load(
        "defvar v = 1; foreach i = [5] in { defvar v = i; def inner { int x = v; } } def outer { int x = v; }",
    );
    assert_eq!(
        [field(&records, "inner.x"), field(&records, "outer.x")],
        ["5", "1"]
    );
}

#[test]
fn dump_and_unused_arguments_are_reported() {
    let records = load(r#"class C<int used, int idle> { dump "got " # used; } def d : C<3, 4>;"#);
    assert_eq!(
        records
            .warnings()
            .iter()
            .map(|note| note.message())
            .collect::<Vec<_>>(),
        ["got 3"]
    );
    assert_eq!(
        records
            .unused_arguments()
            .iter()
            .map(|warning| warning.location().unwrap().text())
            .collect::<Vec<_>>(),
        ["idle"]
    );
}
