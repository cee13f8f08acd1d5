//! Where things are in an ELF file: its segments and sections.

use std::ops::Range;

use exegete_isa::Arch;
use object::LittleEndian as LE;
use object::elf;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable};

use crate::error::BinaryError;

pub(super) type Header = elf::FileHeader64<LE>;

/// Kernels live above this address, and programs below.
const KERNEL_SPACE: u64 = 0xfff0_0000_0000_0000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub address: u64,
    pub size: u64,
    pub offset: u64,
    pub file_size: u64,
    pub is_code: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Section<'a> {
    pub name: &'a [u8],
    pub address: u64,
    pub size: u64,
    /// Empty if the file holds none.
    pub data: &'a [u8],
    kind: u32,
    flags: u32,
    info: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rela {
    pub place: u64,
    pub kind: u32,
    pub symbol: u32,
    pub addend: i64,
}

/// A [`Rela`] as the file has it.
pub(crate) type RawRela = [u8; 24];

pub(crate) struct Layout<'a> {
    pub file: &'a [u8],
    pub arch: Arch,
    pub is_fixed: bool,
    pub build_id: Option<&'a [u8]>,
    pub segments: Vec<Segment>,
    /// From the first executable segment to the end of the last. It is under 4 GiB long.
    pub code: Range<u64>,
    pub sections: Vec<Section<'a>>,
    /// The sections that take up memory, in order of address.
    loaded: Vec<Section<'a>>,
    pub(super) table: SectionTable<'a, Header>,
}

impl<'a> Section<'a> {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }

    pub fn is_loaded(&self) -> bool {
        self.flags & elf::SHF_ALLOC != 0
    }

    pub fn is_code(&self) -> bool {
        self.flags & elf::SHF_EXECINSTR != 0 && self.is_loaded() && !self.data.is_empty()
    }

    pub fn is_writable(&self) -> bool {
        self.flags & elf::SHF_WRITE != 0
    }

    pub fn is_rela(&self) -> bool {
        self.kind == elf::SHT_RELA
    }

    /// The index of the section that these relocations apply to.
    pub fn target(&self) -> usize {
        self.info as usize
    }

    pub fn relocations(&self) -> &'a [RawRela] {
        self.data.as_chunks().0
    }
}

impl Rela {
    #[inline]
    pub fn parse(bytes: &RawRela) -> Self {
        let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
        Self {
            place: word(0),
            kind: word(1) as u32,
            symbol: (word(1) >> 32) as u32,
            addend: word(2) as i64,
        }
    }
}

impl<'a> Layout<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, BinaryError> {
        let unsupported = |what: &str| Err(BinaryError::Unsupported(what.into()));
        match file {
            [
                0x7f,
                b'E',
                b'L',
                b'F',
                elf::ELFCLASS64,
                elf::ELFDATA2LSB,
                ..,
            ] => {}
            [0x7f, b'E', b'L', b'F', ..] => return unsupported("a 32-bit or big-endian ELF file"),
            [b'#', b'!', ..] => return unsupported("a script"),
            [] => return unsupported("an empty file"),
            _ if file.starts_with(b"PERFILE2") => return unsupported("a perf recording"),
            _ => return unsupported("no ELF header"),
        }
        let header = Header::parse(file)?;
        let arch = match header.e_machine(LE) {
            elf::EM_X86_64 => Arch::X86_64,
            elf::EM_AARCH64 => Arch::AArch64,
            elf::EM_RISCV => Arch::RiscV64,
            machine => return unsupported(&format!("code for ELF machine {machine}")),
        };
        if !matches!(header.e_type(LE), elf::ET_EXEC | elf::ET_DYN) {
            return unsupported("an object file or a core dump");
        }
        let loads = header
            .program_headers(LE, file)?
            .iter()
            .filter(|load| load.p_type(LE) == elf::PT_LOAD);
        let segments: Vec<Segment> = loads
            .map(|load| Segment {
                address: load.p_vaddr(LE),
                size: load.p_memsz(LE),
                offset: load.p_offset(LE),
                file_size: load.p_filesz(LE),
                is_code: load.p_flags(LE) & elf::PF_X != 0,
            })
            .collect();
        // The margin lets addresses be rounded up to a page without overflow.
        let ends =
            |start: u64, size: u64| start.checked_add(size).is_some_and(|end| end < !0xfffff);
        if !segments.iter().all(|s| {
            ends(s.address, s.size) && ends(s.offset, s.file_size) && s.file_size <= s.size
        }) {
            return Err(BinaryError::Damaged("a program header"));
        }
        let table = header.sections(LE, file)?;
        let mut build_id = None;
        let mut sections = Vec::new();
        for section in table.iter() {
            if let Ok(Some(notes)) = section.notes(LE, file) {
                let mut notes = notes.map_while(Result::ok);
                let id = notes.find(|note| {
                    note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID
                });
                build_id = build_id.or(id.map(|note| note.desc()));
            }
            sections.push(Section {
                name: table.section_name(LE, section)?,
                address: section.sh_addr(LE),
                size: section.sh_size(LE),
                data: section.data(LE, file)?,
                kind: section.sh_type(LE),
                flags: section.sh_flags(LE) as u32,
                info: section.sh_info(LE),
            });
        }
        if !sections
            .iter()
            .all(|section| ends(section.address, section.size))
        {
            return Err(BinaryError::Damaged("a section header"));
        }
        let is_tbss =
            |section: &Section| section.flags & elf::SHF_TLS != 0 && section.data.is_empty();
        let mut loaded = sections.clone();
        loaded.retain(|section| section.is_loaded() && section.size > 0 && !is_tbss(section));
        loaded.sort_by_key(|section| section.address);
        let code = segments.iter().filter(|segment| segment.is_code);
        let start = code
            .clone()
            .map(|segment| segment.address)
            .min()
            .unwrap_or(0);
        let end = code
            .map(|segment| segment.address + segment.size)
            .max()
            .unwrap_or(0);
        if start == end || !loaded.iter().any(Section::is_code) {
            return unsupported("no section of code, as in a file of debug information");
        }
        if end - start >= u64::from(u32::MAX - 1) {
            return unsupported("code that spans more than 4 GiB");
        }
        let is_fixed = header.e_type(LE) == elf::ET_EXEC;
        Ok(Self {
            file,
            arch,
            is_fixed,
            build_id,
            segments,
            code: start..end,
            sections,
            loaded,
            table,
        })
    }

    pub fn is_kernel(&self) -> bool {
        self.code.start >= KERNEL_SPACE
    }

    /// From the start of the first segment to the end of the last.
    pub fn image(&self) -> Range<u64> {
        let start = self.segments.iter().map(|segment| segment.address).min();
        let end = self
            .segments
            .iter()
            .map(|segment| segment.address + segment.size)
            .max();
        start.unwrap_or(0)..end.unwrap_or(0)
    }

    pub fn loaded(&self) -> &[Section<'a>] {
        &self.loaded
    }

    pub fn section_named(&self, name: &[u8]) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn section_at(&self, address: u64) -> Option<&Section<'a>> {
        let after = self
            .loaded
            .partition_point(|section| section.address <= address);
        self.loaded[..after]
            .last()
            .filter(|section| address < section.end())
    }

    pub fn is_in_code(&self, address: u64) -> bool {
        self.section_at(address).is_some_and(Section::is_code)
    }

    pub fn bytes_at(&self, address: u64) -> &'a [u8] {
        let section = self.section_at(address);
        let bytes =
            section.and_then(|section| section.data.get((address - section.address) as usize..));
        bytes.unwrap_or_default()
    }

    pub fn is_static(&self) -> bool {
        self.section_named(b".dynamic").is_none()
    }

    /// What the dynamic linker applies. Of a static program's, BOLT sees only `.rela.dyn`.
    pub fn dynamic_relocations(&self) -> impl Iterator<Item = Rela> {
        let is_seen = |section: &&Section| {
            section.is_rela() && (section.name == b".rela.dyn" || !self.is_static())
        };
        let sections = self.loaded.iter().filter(is_seen);
        sections.flat_map(Section::relocations).map(Rela::parse)
    }
}
