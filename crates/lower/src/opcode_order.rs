//! LLVM's numbering of opcodes.

use std::path::PathBuf;

use exegete_tablegen::{Diagnostic, Record, Records, Result};

/// The instructions, each at the index that is its opcode number in LLVM: first those common to
/// all targets, then the target's pseudo-instructions by name, then the rest by name.
///
/// The order of the common ones is not in any `.td` file. It is read from `TargetOpcodes.def`, in
/// the same tree as the `Target.td` that defines them. A file that has none needs no such tree.
pub fn opcode_order(records: &Records) -> Result<Vec<Record<'_>>> {
    let mut common = None;
    let mut own = Vec::new();
    for record in records.derived_from("Instruction") {
        if record.value("Namespace").and_then(|name| name.as_str()) == Some("TargetOpcode") {
            common = Some(record);
        } else if !record.is_a("TargetSpecializedStandardPseudoInstruction") {
            let is_pseudo = record.value("isPseudo").and_then(|bit| bit.as_bit());
            own.push((is_pseudo != Some(true), record.name(), record));
        }
    }
    own.sort_unstable_by_key(|&(is_real, name, _)| (is_real, name));
    let mut order = common.map_or(Ok(Vec::new()), common_opcodes)?;
    order.extend(own.into_iter().map(|(_, _, record)| record));
    Ok(order)
}

/// The opcodes common to all targets, given one of them.
fn common_opcodes(sample: Record<'_>) -> Result<Vec<Record<'_>>> {
    let location = sample.location();
    let target_folder = location.file().path().parent();
    let path: PathBuf = target_folder
        .unwrap_or(".".as_ref())
        .join("../Support/TargetOpcodes.def");
    let text = std::fs::read_to_string(&path).map_err(|error| {
        Diagnostic::error(format!("cannot read {}: {error}", path.display()))
            .note("it numbers the opcodes that all targets have")
    })?;
    let names = text.lines().filter_map(|line| {
        let argument = line.trim_start().strip_prefix("HANDLE_TARGET_OPCODE(")?;
        Some(argument.split_once(')')?.0.trim())
    });
    names.map(|name| sample.records().require(name)).collect()
}
