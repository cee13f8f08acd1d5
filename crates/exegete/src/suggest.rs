//! Suggestions for a misspelt name.

/// A `help:` line that offers the known names closest to `wrong`, or nothing if none is close.
pub fn help<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_ascii_lowercase();
    let limit = wrong.len() / 3 + 1;
    let mut close: Vec<(usize, &str)> = known
        .into_iter()
        .filter(|name| name.len().abs_diff(wrong.len()) <= limit)
        .map(|name| {
            (
                strsim::osa_distance(&wrong, &name.to_ascii_lowercase()),
                name,
            )
        })
        .filter(|&(distance, _)| distance <= limit)
        .collect();
    close.sort_unstable();
    close.dedup();
    let names: Vec<&str> = close.iter().take(4).map(|&(_, name)| name).collect();
    if names.is_empty() {
        String::new()
    } else {
        format!("\n  help: did you mean {}?", names.join(", "))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn nearest_name_comes_first_and_distant_ones_are_left_out() {
        let known = ["IMUL32rr", "IMUL64rr", "VPSHUFBrr"];
        assert_eq!(
            super::help("imull64rr", known),
            "\n  help: did you mean IMUL64rr, IMUL32rr?"
        );
        assert_eq!(super::help("zzz", known), "");
    }
}
