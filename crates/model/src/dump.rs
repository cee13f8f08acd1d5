//! A pack as text: one line for each register, class, feature, CPU and opcode.

use std::fmt::{self, Display};

use crate::{FeatureSet, Opcode, Pack, Reg};

/// Writes ` name=[a b c]`, unless there are no items.
fn list<T: Display>(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    items: impl Iterator<Item = T>,
) -> fmt::Result {
    let items: Vec<String> = items.map(|item| item.to_string()).collect();
    if items.is_empty() {
        return Ok(());
    }
    write!(f, " {name}=[{}]", items.join(" "))
}

fn write_opcode(f: &mut fmt::Formatter<'_>, opcode: Opcode<'_>) -> fmt::Result {
    let register = |reg: Reg| opcode.pack.register(reg);
    write!(
        f,
        "opcode {} {opcode} mnemonic={}",
        opcode.id().0,
        opcode.mnemonic()
    )?;
    for (name, is_def) in [("outs", true), ("ins", false)] {
        let operands = opcode
            .operands()
            .filter(|operand| operand.is_def() == is_def);
        let described = operands.map(|operand| match operand.tied_to() {
            Some(other) if !is_def => format!("{operand:?}=${}", opcode.operand(other).name()),
            _ => format!("{operand:?}"),
        });
        list(f, name, described)?;
    }
    list(f, "uses", opcode.implicit_uses().map(register))?;
    list(f, "defs", opcode.implicit_defs().map(register))?;
    list(
        f,
        "flags",
        opcode.flags().iter_names().map(|(name, _)| name),
    )?;
    list(f, "features", opcode.features())?;
    if let Some(encoding) = opcode.x86() {
        write!(f, " encoding=[{encoding}]")?;
    }
    writeln!(f)
}

impl Display for Pack<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let register = |reg: Reg| self.register(reg);
        let features = |set: FeatureSet| set.iter().map(|id| self.feature(id));
        writeln!(f, "pack {} llvm={}", self.arch_name(), self.llvm_version())?;
        for reg in self.registers() {
            write!(f, "register {} {reg} asm={}", reg.id().0, reg.asm_name())?;
            write!(f, " encoding={} bits={}", reg.encoding(), reg.bits())?;
            list(f, "subs", reg.sub_registers().map(register))?;
            writeln!(f)?;
        }
        for class in self.classes() {
            write!(f, "class {class} bits={}", class.bits())?;
            list(f, "members", class.members().map(register))?;
            writeln!(f)?;
        }
        for feature in self.features() {
            write!(f, "feature {feature}")?;
            list(f, "implies", features(feature.implies()))?;
            writeln!(f)?;
        }
        for cpu in self.cpus() {
            write!(f, "cpu {cpu}")?;
            list(f, "features", features(cpu.features()))?;
            writeln!(f)?;
        }
        self.opcodes()
            .try_for_each(|opcode| write_opcode(f, opcode))
    }
}
