use crate::{field, try_load};

fn matches(text: &str, pattern: &str) -> Result<bool, String> {
    match try_load(&format!(
        "def a {{ bit found = !match({text:?}, {pattern:?}); }}"
    )) {
        Ok(records) => Ok(field(&records, "a.found") == "1"),
        Err(error) => Err(error.message().to_owned()),
    }
}

#[test]
fn patterns_match_as_posix_says() {
    // Each case is a pattern, a text that it matches, and one that it does not.
    for [pattern, yes, no] in [
        [r"^(.+)_\1$", "ab_ab", "ab_ba"],
        [r"(a|b)(c?)\2\1$", "xbccb", "xbcca"],
        [r"^(a)?b\1", "aba", "b"],
        [r"^(a*)*\1b", "b", "c"],
        ["^(ab|a|c){2,3}$", "abac", "abacc"],
        ["^a{2,}b?$", "aaab", "ab"],
        ["[[:<:]]in[[:>:]]$", "go in", "begin"],
        [r"^[^]a-c\][[.-.]x-]$", "d-", r"\x"],
        ["^..$", "é", "e"],
        [r"a{x\.", "a{x.", "a{xy"],
    ] {
        assert_eq!(
            [yes, no].map(|text| matches(text, pattern)),
            [Ok(true), Ok(false)],
            "{pattern}"
        );
    }
}

#[test]
fn what_posix_leaves_undefined_is_refused() {
    for pattern in [
        "",
        "a|",
        "(?i)a",
        "a+?",
        "^*",
        "a)",
        "[b-a]$",
        "a{3,2}$",
        "a{256}$",
        r"(a\1)",
        "[[:word:]]$",
        "[a",
    ] {
        let refusal = matches("a", pattern).expect_err(pattern);
        assert!(refusal.contains("is no regular expression"), "{refusal}");
    }
}

#[test]
fn nested_repetition_takes_linear_time_without_back_references() {
    assert_eq!(matches(&"a".repeat(50_000), "(a*)*(a|aa)+b"), Ok(false));
}
