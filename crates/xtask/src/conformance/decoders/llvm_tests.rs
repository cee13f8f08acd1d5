//! LLVM's own tests of `-gen-disassembler` must be accepted or rejected as llvm-tblgen does.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::targets::our_tblgen;
use crate::llvm::Llvm;

/// Returns a line of counts.
pub fn check(llvm: &Llvm) -> Result<String> {
    let table_name = regex_lite::Regex::new(r"uint8_t (DecoderTable\w+)\[")?;
    let (mut files, mut accepted, mut rejected) = (BTreeSet::new(), 0, 0);
    for path in super::files_under(&llvm.source().join("llvm/test/TableGen"))? {
        let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let folder = path
            .parent()
            .context("a test has no folder")?
            .to_string_lossy();
        let lines: Vec<_> = text
            .lines()
            .filter_map(|line| Some(line.split_once("RUN:")?.1))
            .collect();
        for line in lines
            .join("\n")
            .replace("\\\n", " ")
            .lines()
            .filter(|line| line.contains("-gen-disassembler"))
        {
            let words = line
                .split_whitespace()
                .skip_while(|&word| word != "llvm-tblgen")
                .skip(1);
            let words = words.take_while(|word| !word.starts_with(['|', '2']) && *word != "-o");
            let expand = |word: &str| {
                word.replace("%p", &folder)
                    .replace("%S", &folder)
                    .replace("%s", &path.to_string_lossy())
            };
            let arguments: Vec<_> = words.map(expand).collect();
            // The names of the tables, if it is accepted.
            let outcome = |mut tblgen: Command| {
                let output = tblgen.args(&arguments).output()?;
                ensure!(
                    matches!(output.status.code(), Some(0 | 1)),
                    "{tblgen:?} ended with {}",
                    output.status
                );
                let code = String::from_utf8_lossy(&output.stdout);
                let names = table_name
                    .captures_iter(&code)
                    .map(|found| found[1].to_owned());
                Ok(output
                    .status
                    .success()
                    .then(|| names.collect::<BTreeSet<_>>()))
            };
            let (expected, actual) = (outcome(llvm.tool("llvm-tblgen"))?, outcome(our_tblgen()?)?);
            ensure!(
                expected == actual,
                "{arguments:?} gives the tables {actual:?}, and LLVM {expected:?}"
            );
            *if actual.is_some() {
                &mut accepted
            } else {
                &mut rejected
            } += 1;
            files.insert(path.clone());
        }
    }
    ensure!(accepted > 0 && rejected > 0, "LLVM's tests were not found");
    Ok(format!(
        "{} files: {accepted} runs accepted with LLVM's tables, {rejected} rejected as by LLVM",
        files.len()
    ))
}
