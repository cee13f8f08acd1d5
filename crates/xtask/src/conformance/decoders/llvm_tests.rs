//! LLVM's own tests of `-gen-disassembler` must be accepted or rejected as llvm-tblgen does.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Result, ensure};

use super::targets::our_tblgen;
use crate::conformance::lit::{self, Run};
use crate::llvm::Llvm;

/// Returns a line of counts.
pub fn check(llvm: &Llvm) -> Result<String> {
    let table_name = regex_lite::Regex::new(r"uint8_t (DecoderTable\w+)\[")?;
    let (mut files, mut accepted, mut rejected) = (BTreeSet::new(), 0, 0);
    for test in lit::tests(&llvm.source().join("llvm/test/TableGen"))? {
        for Run { mut arguments, .. } in test.runs_of("llvm-tblgen") {
            if !arguments
                .iter()
                .any(|flag| flag.ends_with("-gen-disassembler"))
            {
                continue;
            }
            if let Some(output) = arguments.iter().position(|flag| flag == "-o") {
                arguments.drain(output..output + 2);
            }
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
            files.insert(test.path.clone());
        }
    }
    ensure!(accepted > 0 && rejected > 0, "LLVM's tests were not found");
    Ok(format!(
        "{} files: {accepted} runs accepted with LLVM's tables, {rejected} rejected as by LLVM",
        files.len()
    ))
}
