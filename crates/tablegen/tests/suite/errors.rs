use crate::try_load;

/// Each case is a source, the text that its error points to, and a part of the message.
#[rustfmt::skip]
const CASES: &[[&str; 3]] = &[
    ["def a { string s = \"open; }", "\"", "does not end"],
    ["def a { string s = \"\\q\"; }", "\\q", "unknown escape"],
    ["def a { code c = [{ open; }", "[{", "never ends"],
    ["/* /* */ def a;", "/*", "never ends"],
    ["def a { int n = 99999999999999999999; }", "99999999999999999999", "64 bits"],
    ["def a { int n = !plus(1, 2); }", "!plus", "unknown operator"],
    ["def é;", "é", "unexpected character"],
    ["def a : Café;", "é", "unexpected character"],
    ["#ifdef A\ndef a;", "#ifdef", "no `#endif`"],
    ["#endif", "#endif", "no `#ifdef`"],
    ["include \"absent.td\"", "\"absent.td\"", "cannot find"],
    ["def a { int n = 1 }", "}", "expected `;`"],
    ["def a {};", ";", "no `;` follows"],
    // llvm-tblgen blames the `let`.
    ["class Box { int size = 1; } let size = 2 in { def big = Box; }", "=", "expected `:`, `{` or `;`"],
    ["def a : Missing;", "Missing", "no class is named"],
    ["def a { int n = m; }", "m", "no value is named"],
    ["class C; let n = 1 in def a : C;", "n", "no field `n`"],
    ["def a { int n = \"s\"; }", "\"s\"", "`n` has type `int`"],
    ["def a { bits<2> b = 4; }", "a", "cannot be evaluated past `!cast<bits<2>>(4)`"],
    ["def a { bits<2> b; let b{2} = 1; }", "b", "no bit 2"],
    ["def a { bits<2> b; let b{0, 0} = 1; }", "b", "set twice"],
    ["def a { list<int> l = [1, \"s\"]; }", "\"s\"", "expected the type `int`"],
    ["defvar l = [];", "[]", "type of this list is unknown"],
    ["class C<int n>; def a : C;", "C", "`n` needs a value"],
    ["class C<int n>; def a : C<1, 2>;", "2", "too many"],
    ["class C<int n>; def a : C<1, n = 2>;", "n = 2", "given twice"],
    ["class C; def a : C, C;", "C", "already a superclass"],
    ["class A; class B : A; class A : B;", "B", "derive from itself"],
    ["foreach i = [1, 1] in def a#i;", "a#i", "`a1` is defined twice"],
    ["class C<int n> { int q = !div(1, n); } def a : C<0>;", "a", "divides by zero"],
    ["class C; def a { C c = !cast<C>(\"later\"); } def later : C;", "a", "no def is named \"later\""],
    ["class C<int n> { assert !gt(n, 0), \"n is \" # n; } def a : C<0>;", "!gt(n, 0)", "assertion failed: n is 0"],
    ["def a { int x; int y = x; let x = y; }", "a", "cannot be evaluated"],
    ["class A; def b; defset list<A> s = { def c; }", "c", "expected the type `A`"],
    ["defvar s = !substr(\"é\", 1);", "!substr(\"é\", 1)", "splits a character"],
    ["defvar m = !match(\"a\", \"(\");", "!match(\"a\", \"(\")", "no regular expression"],
];

#[test]
fn each_mistake_is_an_error_at_its_place() {
    for [source, place, message] in CASES {
        let error = try_load(source).expect_err(source);
        assert_eq!(error.location().unwrap().text(), *place, "{error}");
        assert!(error.message().contains(message), "{error}");
        assert!(error.later().is_empty(), "{source}: {}", error.later()[0]);
    }
}

#[test]
fn error_in_a_multiclass_shows_the_def_the_field_and_each_defm() {
    let source = "class C<int n> {\n int q = !div(1, n);\n}\nmulticlass M<int n> {\n def a : C<n>;\n}\nmulticlass N<int n> {\n defm b : M<n>;\n}\ndefm c : N<0>;";
    let error = try_load(source).unwrap_err();
    assert_eq!(
        error
            .labels()
            .iter()
            .map(|label| label.location.line())
            .collect::<Vec<_>>(),
        [5, 8, 10, 2]
    );
}

#[test]
fn dumps_before_an_error_are_kept() {
    let error = try_load("dump \"so far\"; def a : Missing;").unwrap_err();
    assert_eq!(error.earlier()[0].message(), "so far");
}
