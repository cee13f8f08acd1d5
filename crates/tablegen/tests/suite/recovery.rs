use exegete_tablegen::limits::ERRORS;

use crate::try_load;

/// Asserts that the lines which end in `//!` have an error each, and that no others have.
#[track_caller]
fn assert_errors(source: &str) {
    let error = try_load(source).unwrap_err();
    let found: Vec<_> = error
        .all()
        .map(|error| error.location().unwrap().line())
        .collect();
    let marked = (1..)
        .zip(source.lines())
        .filter(|(_, line)| line.ends_with("//!"));
    let all: Vec<_> = error.all().map(ToString::to_string).collect();
    assert_eq!(
        found,
        Vec::from_iter(marked.map(|(number, _)| number)),
        "{}",
        all.join("\n")
    );
}

#[test]
fn separate_mistakes_are_all_reported() {
    assert_errors(
        r#"class C<bits<2> b> { int n = 0; }
        let n = 1 in {
          def a : Missing<{1, 0}> { let n = 2; } //!
          def b : C<{1, 0}> { let m = 2; assert 0, ""; } //!
        }
        class D<int k> { string s = k; } //!
        multiclass M {
          def c : C<"s">; //!
          def d : C<1>;
        }
        if 1 then def e : C; //!
        else def f : C<1, 2>; //!
        foreach i = [1, 1] in def g#i; //!
        defm h : M<1>; //!
        def i { int n = 1 } //!"#,
    );
}

#[test]
fn every_failed_assertion_is_reported() {
    assert_errors(
        r#"assert 0, "first"; //!
        def a {
          assert 0, "second"; //!
          assert 0, "third"; //!
        }
        foreach i = 0...9 in assert !lt(i, 5), "the same each time"; //!
        assert !exists<Missing>("a"), ""; //!"#,
    );
}

#[test]
fn what_follows_from_a_mistake_is_not_reported() {
    assert_errors(
        r#"class Base;
        class Broken { int n = "s"; } //!
        class Heir : Broken;
        def a : Heir;
        def b { dag d = (a); Base c = !cast<Base>("a"); }
        def c : Typo; //!
        def d : Typo;
        let absent = 1 in { def e : Base; def f : Base; } //!
        def g { int n = other; } //!
        multiclass M { def x : Base; }
        defm h : M<1>; //!
        def i { Base b = hx; }"#,
    );
}

#[test]
fn reading_ends_where_a_lost_def_could_change_a_result() {
    for dependent in [
        r#"assert !exists<Base>("a"), "";"#,
        r#"assert !size(!instances<Base>()), "";"#,
        r#"defset list<Base> all = { def b : Base { let m = a; } } assert !size(all), "";"#,
    ] {
        assert_errors(&format!(
            "class Base {{ Base m; }} def a : Base<1>; //!\n{dependent}"
        ));
    }
}

#[test]
fn reading_ends_at_a_syntax_error_and_at_the_limit() {
    assert_errors("def a { int n = 1 } //!\ndef b : Missing;");
    let error = try_load("foreach i = 0...99 in assert 0, \"number \" # i;").unwrap_err();
    assert_eq!(error.all().count(), ERRORS);
    assert!(
        error.later()[ERRORS - 2]
            .to_string()
            .contains("reading stops")
    );
}
