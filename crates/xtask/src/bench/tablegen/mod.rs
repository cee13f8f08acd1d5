//! The TableGen front end against llvm-tblgen.

use anyhow::{Context, Result};

use crate::conformance::decoders::targets::our_tblgen;
use crate::conformance::tablegen::targets::descriptions;
use crate::llvm::Llvm;
use crate::process;

pub fn run(llvm: &Llvm) -> Result<()> {
    let descriptions = descriptions(llvm)?;
    let cases =
        ["X86", "RISCV", "AArch64", "ARM", "AMDGPU"].map(|name| (name, "--null-backend", 5.0));
    let dumps = ["--print-records", "--dump-json"].map(|back_end| ("AArch64", back_end, 2.0));
    for (name, back_end, target) in cases.into_iter().chain(dumps) {
        let description = descriptions
            .iter()
            .find(|description| description.name == name);
        let arguments = &description
            .with_context(|| format!("there is no {name}.td"))?
            .arguments;
        let runs = if name == "AMDGPU" { 2 } else { 5 };
        let ours = process::cost(our_tblgen()?.args(arguments).arg(back_end), runs)?;
        let peer = process::cost(llvm.tool("llvm-tblgen").args(arguments).arg(back_end), runs)?;
        super::report_cost(&format!("{name} {back_end}"), ours, peer, target);
    }
    Ok(())
}
