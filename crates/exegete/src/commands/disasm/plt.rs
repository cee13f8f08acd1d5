//! Names for the stubs of the procedure linkage table, which have no symbols.

use exegete_isa::{Arch, Flow, Isa};
use object::{
    File, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget, Section,
};
use rustc_hash::FxHashMap;

/// The bytes before the first stub, on AArch64 and RISC-V.
const HEADER: u64 = 32;
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// The address of each stub in `section`, and the name of the function that it jumps to.
pub fn stubs<'a>(
    file: &File<'a>,
    arch: Arch,
    section: &Section<'a, '_>,
) -> Option<Vec<(u64, &'a [u8])>> {
    let symbols = file.dynamic_symbol_table()?;
    let name = |target| match target {
        RelocationTarget::Symbol(index) => symbols.symbol_by_index(index).ok()?.name_bytes().ok(),
        _ => None,
    };
    let relocations = file.dynamic_relocations()?;
    if arch == Arch::X86_64 {
        let slots: FxHashMap<_, _> = relocations
            .filter_map(|(slot, relocation)| Some((slot, name(relocation.target())?)))
            .collect();
        return Some(x86_stubs(section.data().ok()?, section.address(), &slots));
    }
    // The stubs have one size, and the order of the slots that they read.
    let kinds = match arch {
        Arch::AArch64 => [
            object::elf::R_AARCH64_JUMP_SLOT,
            object::elf::R_AARCH64_IRELATIVE,
        ],
        _ => [
            object::elf::R_RISCV_JUMP_SLOT,
            object::elf::R_RISCV_IRELATIVE,
        ],
    };
    let table = file
        .section_by_name(".got.plt")
        .or_else(|| file.section_by_name(".got"))?;
    let mut slots: Vec<_> = relocations
        .filter(|(slot, _)| slot.wrapping_sub(table.address()) < table.size())
        .filter(|(_, relocation)| matches!(relocation.flags(), object::RelocationFlags::Elf { r_type } if kinds.contains(&r_type)))
        .map(|(slot, relocation)| (slot, name(relocation.target())))
        .collect();
    slots.sort_unstable();
    // A last stub for TLS descriptors may follow.
    let room = section.size().checked_sub(HEADER)?;
    let size = [16, 24]
        .into_iter()
        .find(|size| [0, HEADER].contains(&room.wrapping_sub(size * slots.len() as u64)))?;
    let addresses = (0..).map(|index| section.address().wrapping_add(HEADER + index * size));
    Some(
        addresses
            .zip(slots)
            .filter_map(|(address, (_, name))| Some((address, name?)))
            .collect(),
    )
}

/// An x86 stub starts with a jump through its slot, or with an `endbr64` before that.
fn x86_stubs<'a>(
    code: &[u8],
    start: u64,
    slots: &FxHashMap<u64, &'a [u8]>,
) -> Vec<(u64, &'a [u8])> {
    let isa = Isa::x86_64();
    let stubs = isa.decoder().iter(code, start).filter_map(|item| {
        let inst = item.inst.ok()?;
        let effects = isa.effects(&inst);
        let slot = effects
            .reference(item.address)
            .filter(|_| effects.flow() == Flow::IndirectJump)?;
        let before = &code[..item.address.wrapping_sub(start) as usize];
        let lead = if before.ends_with(&ENDBR64) { 4 } else { 0 };
        Some((item.address.wrapping_sub(lead), *slots.get(&slot)?))
    });
    stubs.collect()
}
