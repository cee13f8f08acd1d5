//! The code and symbols of an ELF file.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use exegete_isa::Arch;
use object::elf::{ELFMAG, PF_X, SHF_ALLOC, SHF_EXECINSTR, SHF_TLS};
use object::{Architecture, File, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol};
use object::{Section, SectionFlags, SectionIndex, SegmentFlags, SymbolKind};

use super::cutting::{Mapping, cut, extent, find_functions};
use super::program::{Program, Stretch};
use super::symbols::{Symbol, Symbols, printable};
use super::{Options, attributes, plt};
use crate::suggest;

pub fn read<'a>(bytes: &'a [u8], options: &Options) -> Result<Program<'a>> {
    ensure!(!bytes.is_empty(), "it is empty");
    ensure!(
        !bytes.starts_with(b"!<arch>"),
        "it is an archive\n  help: unpack it with `ar x`"
    );
    ensure!(
        bytes.starts_with(&ELFMAG),
        "it is not an ELF file\n  help: pass --raw for bare machine code"
    );
    let file = File::parse(bytes)
        .with_context(|| format!("it is cut short or damaged ({} bytes)", bytes.len()))?;
    let arch = match file.architecture() {
        Architecture::X86_64 | Architecture::X86_64_X32 => Arch::X86_64,
        Architecture::Aarch64 | Architecture::Aarch64_Ilp32 => Arch::AArch64,
        Architecture::Riscv32 => Arch::RiscV32,
        Architecture::Riscv64 => Arch::RiscV64,
        other => {
            bail!("its architecture is {other:?}, and exegete decodes x86-64, AArch64 and RISC-V")
        }
    };
    if let Some(target) = options.target.target {
        ensure!(target == arch, "its architecture is {arch}, not {target}");
    }
    let (symbols, mapping) = read_symbols(&file, arch);
    let symbols = Symbols::new(symbols, !options.no_demangle);
    let functions = find_functions(&symbols, &options.symbol)?;
    let mut stretches = Vec::new();
    for section in code(&file, &options.section)? {
        let first = stretches.len();
        if options.symbol.is_empty() {
            cut(&section, &symbols, &mapping, &mut stretches);
        }
        for &index in &functions {
            let Some(range) = extent(&symbols, index, &section) else {
                continue;
            };
            let start = stretches.len();
            cut(
                &Stretch {
                    range,
                    ..section.clone()
                },
                &symbols,
                &mapping,
                &mut stretches,
            );
            stretches[start].label = Some(index);
        }
        stretches
            .iter_mut()
            .skip(first + 1)
            .for_each(|stretch| stretch.heading = None);
    }
    ensure!(
        !stretches.is_empty() || options.symbol.is_empty(),
        "{} is not in the code that it has",
        options.symbol.join(", ")
    );
    Ok(Program {
        arch,
        riscv_isa: attributes::riscv_isa(&file),
        symbols,
        stretches,
    })
}

fn has_flag(section: &Section<'_, '_>, flag: u32) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(flag) != 0)
}

fn space_of(file: &File<'_>, section: SectionIndex) -> usize {
    if file.kind() == ObjectKind::Relocatable {
        section.0
    } else {
        0
    }
}

/// The named sections, or else the executable ones, or with no sections the executable segments.
fn code<'a>(file: &File<'a>, names: &[String]) -> Result<Vec<Stretch<'a>>> {
    if let Some(name) = names
        .iter()
        .find(|name| file.section_by_name(name).is_none())
    {
        let help = suggest::help(
            name,
            file.sections().filter_map(|section| section.name().ok()),
        );
        bail!("it has no section named {name}{help}");
    }
    let mut all = Vec::new();
    for section in file.sections() {
        let name = section.name_bytes().unwrap_or_default();
        if names.iter().any(|wanted| wanted.as_bytes() == name)
            || names.is_empty() && has_flag(&section, SHF_EXECINSTR)
        {
            let bytes = section
                .data()
                .with_context(|| format!("it is cut short within {}", printable(name)))?;
            let space = space_of(file, section.index());
            all.push(Stretch {
                space,
                heading: Some(name),
                ..Stretch::whole(bytes, section.address())
            });
        }
    }
    if file.sections().next().is_none() {
        let is_code = |flags| matches!(flags, SegmentFlags::Elf { p_flags } if p_flags & PF_X != 0);
        for segment in file.segments().filter(|segment| is_code(segment.flags())) {
            all.push(Stretch::whole(
                segment.data().context("it is cut short within a segment")?,
                segment.address(),
            ));
        }
    }
    all.retain(|stretch| !stretch.section.is_empty());
    ensure!(
        !all.is_empty(),
        "it holds no code{}",
        if names.is_empty() {
            ""
        } else {
            " in those sections"
        }
    );
    Ok(all)
}

/// The file's symbols, with one for the start of each section and for each PLT stub.
fn read_symbols<'a>(file: &File<'a>, arch: Arch) -> (Vec<Symbol<'a>>, Mapping) {
    let plain = |section: &Section<'a, '_>, address, raw_name| Symbol {
        space: space_of(file, section.index()),
        address,
        size: 0,
        limit: section.address().saturating_add(section.size()),
        raw_name,
        rank: 0,
        is_data: false,
        name: Default::default(),
    };
    let is_mapped = |section: &Section<'_, '_>| {
        has_flag(section, SHF_ALLOC) && !has_flag(section, SHF_TLS) && section.size() > 0
    };
    let (mut symbols, mut mapping) = (Vec::new(), Mapping::new());
    for section in file.sections().filter(is_mapped) {
        let name = section.name_bytes().unwrap_or_default();
        symbols.push(plain(&section, section.address(), name.into()));
        for (address, target) in plt::stubs(file, arch, &section).unwrap_or_default() {
            symbols.push(Symbol {
                rank: 1,
                ..plain(&section, address, Cow::Owned([target, b"@plt"].concat()))
            });
        }
    }
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let section = symbol
            .section_index()
            .and_then(|index| file.section_by_index(index).ok())
            .filter(is_mapped);
        let (Some(section), Ok(name)) = (section, symbol.name_bytes()) else {
            continue;
        };
        let found = plain(&section, symbol.address(), name.into());
        match name {
            [b'$', kind @ (b'd' | b'x'), ..] if arch != Arch::X86_64 => {
                mapping.insert((found.space, found.address), *kind == b'd');
            }
            // RISC-V objects keep the assembler's own labels, for the linker to relax.
            [] | [b'.', b'L', b'0', b' '] => {}
            _ if symbol.kind() == SymbolKind::Section || found.address >= found.limit => {}
            _ => symbols.push(Symbol {
                size: symbol.size(),
                rank: 1
                    + u8::from(symbol.is_global())
                    + 2 * u8::from(symbol.kind() == SymbolKind::Text),
                is_data: symbol.kind() == SymbolKind::Data
                    && symbol.size() > 0
                    && has_flag(&section, SHF_EXECINSTR),
                ..found
            }),
        }
    }
    (symbols, mapping)
}
