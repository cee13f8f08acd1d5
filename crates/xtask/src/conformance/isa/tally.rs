//! Counts of cases that agree with the oracle, differ on purpose, or differ.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

/// How many differences are shown.
const SHOWN: usize = 40;

#[derive(Default)]
pub struct Tally {
    agreeing: usize,
    /// By reason: the count, and an example.
    deliberate: BTreeMap<&'static str, (usize, String)>,
    different: usize,
    examples: Vec<String>,
}

impl Tally {
    pub fn agree(&mut self) {
        self.agreeing += 1;
    }

    pub fn excuse(&mut self, reason: &'static str, example: impl FnOnce() -> String) {
        self.deliberate
            .entry(reason)
            .or_insert_with(|| (0, example()))
            .0 += 1;
    }

    pub fn differ(&mut self, example: impl FnOnce() -> String) {
        self.different += 1;
        self.examples
            .extend((self.examples.len() < SHOWN).then(example));
    }

    pub fn expect(&mut self, agrees: bool, example: impl FnOnce() -> String) {
        if agrees {
            self.agree()
        } else {
            self.differ(example)
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.agreeing += other.agreeing;
        self.different += other.different;
        self.examples.extend(other.examples);
        for (reason, (count, example)) in other.deliberate {
            self.deliberate.entry(reason).or_insert((0, example)).0 += count;
        }
        self
    }

    /// Prints the counts, and fails on a difference or if nothing agrees.
    pub fn report(self, subject: &str) -> Result<()> {
        let deliberate: usize = self.deliberate.values().map(|entry| entry.0).sum();
        println!(
            "{subject}: {} agree, {deliberate} differ on purpose, {} differ",
            self.agreeing, self.different
        );
        for (reason, (count, example)) in &self.deliberate {
            println!("  {count:>7} {reason}, as in {example}");
        }
        for example in self.examples.iter().take(SHOWN) {
            println!("  DIFFERS {example}");
        }
        ensure!(
            self.different == 0 && self.agreeing > 0,
            "{subject}: not as expected"
        );
        Ok(())
    }
}
