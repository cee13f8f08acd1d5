//! The entries of an ELF file's procedure linkage table. Each psABI fixes what an entry holds.

use crate::Arch;

/// A stub that jumps through a slot of the global offset table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Where it starts.
    pub address: u64,
    /// The address of its slot, whose relocation names the function.
    pub slot: u64,
}

/// Whether linkers put entries in the section with this name.
pub fn is_table(section: &[u8]) -> bool {
    matches!(section, b".plt" | b".plt.got" | b".plt.sec" | b".iplt")
}

/// The entries in `code`, which is the section with this name and address.
pub fn entries(arch: Arch, section: &[u8], address: u64, code: &[u8]) -> Vec<Entry> {
    let words = code.as_chunks().0.iter().enumerate();
    let words = words.map(|(index, word)| {
        (
            address.wrapping_add(4 * index as u64),
            u32::from_le_bytes(*word),
        )
    });
    match arch {
        Arch::X86_64 => x86(section, address, code),
        Arch::AArch64 => aarch64(words),
        Arch::RiscV32 | Arch::RiscV64 => riscv(words),
    }
}

/// `[endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip)`
fn x86(section: &[u8], start: u64, code: &[u8]) -> Vec<Entry> {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    let is_short = matches!(section, b".plt.got" | b".plt.sec") && !code.starts_with(ENDBR64);
    let size = if is_short { 8 } else { 16 };
    let entry = |(index, bytes): (usize, &[u8])| {
        let mut rest = bytes.strip_prefix(ENDBR64).unwrap_or(bytes);
        if rest.starts_with(&[0x41, 0xbb]) {
            rest = rest.get(6..)?;
        }
        let rest = rest.strip_prefix(&[0xf2]).unwrap_or(rest);
        let (distance, rest) = rest.strip_prefix(&[0xff, 0x25])?.split_first_chunk()?;
        let address = start.wrapping_add((index * size) as u64);
        let next = address.wrapping_add((size - rest.len()) as u64);
        Some(Entry {
            address,
            slot: next.wrapping_add_signed(i32::from_le_bytes(*distance).into()),
        })
    };
    let entries = code.chunks_exact(size).enumerate();
    entries.filter_map(entry).collect()
}

/// `[bti c] adrp x16, page; ldr x17, [x16, #offset]; … br x17; [nop…]`
fn aarch64(words: impl Iterator<Item = (u64, u32)>) -> Vec<Entry> {
    const NOP: u32 = 0xd503_201f;
    let mut entries = Vec::new();
    let (mut start, mut page, mut slot) = (None, 0u64, 0);
    for (address, word) in words.filter(|&(_, word)| word != NOP) {
        let entry = *start.get_or_insert(address);
        if word & 0x9f00_0000 == 0x9000_0000 {
            let pages = (word << 8) as i32 >> 13 << 2 | (word >> 29 & 3) as i32;
            page = (address & !0xfff).wrapping_add_signed(i64::from(pages) << 12);
        } else if word & 0xbfc0_0000 == 0xb940_0000 {
            slot = page.wrapping_add(u64::from(word >> 10 & 0xfff) << (word >> 30));
        } else if word & 0xffff_fc1f == 0xd61f_0000 {
            entries.push(Entry {
                address: entry,
                slot,
            });
            start = None;
        }
    }
    entries
}

/// After a header of 32 bytes: `auipc t3, high; ld t3, low(t3); jalr t1, t3; nop`
fn riscv(words: impl Iterator<Item = (u64, u32)> + Clone) -> Vec<Entry> {
    let pairs = words.clone().zip(words.skip(1)).skip(8).step_by(4);
    let entry = |((address, high), (_, low)): ((u64, u32), (u64, u32))| {
        let distance = i64::from((high & !0xfff) as i32) + i64::from(low as i32 >> 20);
        Entry {
            address,
            slot: address.wrapping_add_signed(distance),
        }
    };
    pairs.map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_words(arch: Arch, address: u64, words: &[u32]) -> Vec<Entry> {
        let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        entries(arch, b".plt", address, &code)
    }

    #[test]
    fn an_aarch64_entry_starts_at_its_bti_and_may_look_back() {
        // bti c; adrp x16, -0x1000; ldr x17, [x16, #24]; add x16, x16, #24; br x17; nop
        let words = [
            0xd503_245f,
            0xf0ff_fff0,
            0xf940_0e11,
            0x9100_6210,
            0xd61f_0220,
            0xd503_201f,
        ];
        let (address, slot) = (0x5020, 0x4018);
        assert_eq!(
            of_words(Arch::AArch64, address, &words),
            [Entry { address, slot }]
        );
    }

    #[test]
    fn a_riscv_entry_follows_the_header_and_adds_a_signed_offset() {
        // auipc t3, 2; ld t3, -16(t3); jalr t1, t3; nop
        let words = [&[0; 8][..], &[0x0000_2e17, 0xff0e_3e03, 0x000e_0367, 0x13]].concat();
        let (address, slot) = (0x1020, 0x3010);
        assert_eq!(
            of_words(Arch::RiscV64, 0x1000, &words),
            [Entry { address, slot }]
        );
    }

    #[test]
    fn an_x86_entry_counts_from_the_end_of_its_jump() {
        let code = *b"\xf3\x0f\x1e\xfa\xf2\xff\x25\x00\x01\x00\x00\x0f\x1f\x44\x00\x00";
        let (address, slot) = (0x1000, 0x110b);
        assert_eq!(
            entries(Arch::X86_64, b".plt.sec", address, &code),
            [Entry { address, slot }]
        );
    }
}
