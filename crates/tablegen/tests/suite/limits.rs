use exegete_tablegen::limits::{BITS, DUMPS_BEFORE_LIMIT, NESTING, STEPS_PER_TOKEN, TOTAL_STEPS};

use crate::{dump, field, load, try_load};

fn assert_refused(source: &str, cause: &str) {
    let start = &source[..source.len().min(80)];
    let error = try_load(source).expect_err(start);
    assert!(
        error.message().contains(cause) && error.message().contains("limit"),
        "{start}: {}",
        error.message()
    );
    assert!(
        error.location().is_some() && error.to_string().len() < 4000,
        "{start}"
    );
}

#[test]
fn endless_recursion_is_refused() {
    for body in [
        "int x = A<n>.x;",
        "int x = A<!add(n, 1)>.x;",
        "int k = n; int x = !if(!ge(k, 0), A<!add(k, 1)>.x, 0);",
        "list<int> l = [n]; int x = !size(!foreach(i, l, !foldl(0, [i], a, b, !cond(1 : A<!add(b, 1)>.x))));",
    ] {
        assert_refused(
            &format!("class A<int n> {{ int x; {body} }} def a : A<0>;"),
            "recursion",
        );
    }
    assert_refused("include \"test.td\"", "nested includes");
}

#[test]
fn deep_nesting_is_refused() {
    for (start, level) in [
        ("def op; defvar v = ", "(op "),
        ("defvar v = ", "["),
        ("defvar v = ", "!not("),
        ("defvar v = ", "1 # "),
        ("class C<int n>; defvar v = ", "C<"),
        ("deftype T = ", "list<"),
        ("", "if 1 then "),
    ] {
        assert_refused(&(start.to_owned() + &level.repeat(2 * NESTING)), "nesting");
    }
    assert_refused(
        "def op; defvar v = !foldl((op), !range(5000), d, i, (op d));",
        "nesting",
    );
}

#[test]
fn deepest_value_can_be_printed() {
    let records = load(&format!(
        "def op; def deep {{ dag value = !foldl((op), !range({NESTING}), d, i, (op d)); }}"
    ));
    assert_eq!(dump(&records).matches("(op").count(), NESTING + 1);
    exegete_tablegen::write_json(&records, &mut std::io::sink()).unwrap();
}

#[test]
fn widest_bits_can_be_sliced_at_the_top() {
    let records = load(&format!(
        "def a {{ bits<{BITS}> wide; bits<2> top = wide{{{}...{}}}; }}",
        BITS - 1,
        BITS - 2
    ));
    assert_eq!(
        field(&records, "a.top"),
        format!("{{ wide{{{}}}, wide{{{}}} }}", BITS - 1, BITS - 2)
    );
}

#[test]
fn huge_sizes_are_refused() {
    for (source, cause) in [
        ("def a { bits<4000000000> b; }", "bits"),
        ("defvar v = !range(9000000000000000000);", "elements"),
        ("defvar v = [1][0...9000000000000000000];", "elements"),
        ("defvar v = !listsplat(1, 9000000000000);", "elements"),
        (
            "foreach i = 0...4000000000 in def a#i;",
            "numbers in a range",
        ),
        (
            "defvar v = !foldl([1], !range(99), l, i, l # l);",
            "elements",
        ),
        (
            "defvar v = !foldl(\"a\", !range(99), s, i, s # s);",
            "bytes in a string",
        ),
        (
            "def op; defvar v = !foldl((op), !range(99), d, i, (op d, d));",
            "parts",
        ),
        (
            "defvar v = !listsplat(!interleave(!range(99999), \",\"), 99999);",
            "parts",
        ),
    ] {
        assert_refused(source, cause);
    }
}

#[test]
fn endless_work_is_refused() {
    assert_refused(
        "foreach i = 0...99999 in foreach j = 0...99999 in def;",
        "steps",
    );
    assert_refused(
        "defvar v = !match(\"a\", \"((((a{255}){255}){255}){255})\");",
        "states",
    );
    assert_refused(
        &format!(
            r#"defvar v = !match("{}", "(a*)*(a*)*\\1b");"#,
            "a".repeat(60)
        ),
        "steps",
    );
    let doublings: String = (0..60)
        .map(|level| {
            format!(
                "multiclass M{} {{ defm a : M{level}; defm b : M{level}; }}\n",
                level + 1
            )
        })
        .collect();
    assert_refused(&format!("multiclass M0 {{ def a; }} {doublings}"), "steps");
}

#[test]
fn work_of_many_statements_is_limited_by_the_length_of_the_source() {
    let extra = 10_000_000;
    let work: String = (0..(TOTAL_STEPS + extra) / 1_000_000)
        .map(|number| format!("defvar v{number} = !listsplat(0, 1000000);\n"))
        .collect();
    assert_refused(&work, "steps of evaluation in all");
    let tokens = "0, ".repeat(extra / STEPS_PER_TOKEN);
    let records = load(&format!("defvar long = [{tokens}]; {work}"));
    assert!(records.global("v109").is_some());
}

#[test]
fn distinct_values_count_as_work() {
    // Their steps alone are a quarter of the limit, and their bytes a third of that on memory.
    let wide_numbers: String = (5000..5004)
        .map(|million| format!("defvar v{million} = !range({million}000000, {million}999999);\n"))
        .collect();
    assert_refused(&wide_numbers, "steps of evaluation in all");
}

#[test]
fn dumps_are_cut_short_only_before_a_limit() {
    let dumps = format!("foreach i = 0...{} in dump \"a\";", DUMPS_BEFORE_LIMIT + 6);
    let error = try_load(&format!("{dumps} def a : Absent;")).unwrap_err();
    assert_eq!(error.earlier().len(), DUMPS_BEFORE_LIMIT + 7);
    let error = try_load(&format!("{dumps} def a {{ bits<9999> b; }}")).unwrap_err();
    assert_eq!(error.earlier().len(), DUMPS_BEFORE_LIMIT);
    assert_eq!(
        error.later()[0].message(),
        "7 more messages of `dump` are left out"
    );
}
