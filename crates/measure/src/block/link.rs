//! From an assembler's object to a block: every section and symbol gets an address.

use std::collections::HashMap;

use exegete_isa::Isa;
use exegete_sandbox::Region;
use exegete_sandbox::layout::PAGE;
use object::elf::{
    R_X86_64_8, R_X86_64_16, R_X86_64_32, R_X86_64_32S, R_X86_64_64, R_X86_64_DTPOFF32,
    R_X86_64_GOTOFF64, R_X86_64_PC8, R_X86_64_PC16, R_X86_64_PC64, R_X86_64_TPOFF32,
};
use object::{
    Architecture, File, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags,
    RelocationTarget, Section, SectionIndex, SectionKind,
};

use super::addresses::{CODE, SECTIONS, SYMBOLS};
use super::{Block, MOST_CODE, Problem};

/// With a line's number, the label at its start.
pub const LINE_LABEL: &str = "exegete_line_";

/// Undefined symbols are this far apart, so that each starts in another part of a page.
const SYMBOL_SPACING: u64 = 0x1340;

pub fn block(object: &[u8], isa: &Isa) -> Result<Block, Problem> {
    let damaged =
        |error| Problem::anywhere(format!("the assembler wrote no valid object: {error}"));
    let file = File::parse(object).map_err(damaged)?;
    // In AT&T's syntax, `push rax` is valid, and pushes a variable.
    let undefined = file.symbols().filter(|symbol| symbol.is_undefined());
    let is_register = |name: &&str| {
        name.len() > 1
            && isa
                .register_named(&name.to_ascii_uppercase())
                .is_some_and(|register| register.bits() >= 32)
    };
    if let Some(name) = undefined
        .filter_map(|symbol| symbol.name().ok())
        .find(is_register)
    {
        return Err(Problem::anywhere(format!(
            "`{name}` is taken for a symbol\n  help: write %{name}, or use Intel's syntax"
        )));
    }
    let is_code = |section: &Section| section.kind() == SectionKind::Text && section.size() > 0;
    let mut code_sections = file.sections().filter(is_code);
    let code = match (code_sections.next(), code_sections.next()) {
        (Some(code), None) if code.size() <= MOST_CODE as u64 => code,
        (Some(_), None) => {
            return Err(Problem::anywhere(format!(
                "the code is over {} MiB",
                MOST_CODE >> 20
            )));
        }
        (None, _) => return Err(Problem::anywhere("there is no instruction")),
        _ => return Err(Problem::anywhere("the code is in several sections")),
    };

    let mut starts = HashMap::from([(code.index(), CODE)]);
    let mut end = SECTIONS;
    let data: Vec<Section> = file.sections().filter(is_data).collect();
    for section in &data {
        starts.insert(section.index(), end);
        end = end
            .saturating_add(section.size())
            .min(u32::MAX.into())
            .next_multiple_of(PAGE);
    }
    if end > SYMBOLS.start {
        return Err(Problem::anywhere(format!(
            "the data is over {} MiB",
            (SYMBOLS.start - SECTIONS) >> 20
        )));
    }
    let linker = Linker {
        file: &file,
        starts,
    };
    let mut block = Block {
        lines: lines(&file, code.index()),
        ..Block::default()
    };
    block.code = linker.content(&code).map_err(|(offset, message)| Problem {
        line: block.line_at(offset),
        message: message.to_owned(),
    })?;
    for section in &data {
        block.data.push(Region {
            addresses: vec![linker.starts[&section.index()]],
            length: section.size() as u32,
            pattern: linker
                .content(section)
                .map_err(|(_, message)| Problem::anywhere(message))?,
        });
    }
    Ok(block)
}

fn is_data(section: &Section) -> bool {
    use SectionKind::{Data, ReadOnlyData, ReadOnlyString, UninitializedData};
    let is_loaded = matches!(
        section.kind(),
        Data | ReadOnlyData | ReadOnlyString | UninitializedData
    );
    is_loaded && section.size() > 0 && section.name() != Ok(".eh_frame")
}

fn lines(file: &File, code: SectionIndex) -> Vec<(usize, usize)> {
    let in_code = file
        .symbols()
        .filter(|symbol| symbol.section_index() == Some(code));
    let mut lines: Vec<(usize, usize)> = in_code
        .filter_map(|symbol| {
            let line = symbol.name().ok()?.strip_prefix(LINE_LABEL)?.parse().ok()?;
            Some((symbol.address() as usize, line))
        })
        .collect();
    lines.sort_unstable();
    lines
}

struct Linker<'a> {
    file: &'a File<'a>,
    starts: HashMap<SectionIndex, u64>,
}

impl Linker<'_> {
    /// The bytes of `section`; or the offset of a reference that cannot be filled in, and why.
    fn content(&self, section: &Section) -> Result<Vec<u8>, (usize, &'static str)> {
        let mut bytes = section.data().unwrap_or_default().to_vec();
        bytes.resize(bytes.len().max(1), 0);
        // Code for another architecture is only read, never run.
        let runs = self.file.architecture() == Architecture::X86_64;
        for (offset, relocation) in section.relocations().filter(|_| runs) {
            let place = self.starts[&section.index()] + offset;
            let field = bytes.get_mut(offset as usize..).unwrap_or_default();
            self.apply(&relocation, place, field)
                .map_err(|message| (offset as usize, message))?;
        }
        Ok(bytes)
    }

    fn apply(
        &self,
        relocation: &Relocation,
        place: u64,
        field: &mut [u8],
    ) -> Result<(), &'static str> {
        let RelocationFlags::Elf { r_type } = relocation.flags() else {
            return Err("the assembler's object is not ELF");
        };
        let (bytes, is_relative) = match r_type {
            R_X86_64_8 | R_X86_64_16 | R_X86_64_PC16 => {
                return Err("an undefined symbol does not fit here");
            }
            R_X86_64_PC8 => {
                // A short branch out of the block, which will go to the next instruction anyway.
                field.iter_mut().take(1).for_each(|byte| *byte = 0);
                return Ok(());
            }
            R_X86_64_64 | R_X86_64_GOTOFF64 => (8, false),
            R_X86_64_PC64 => (8, true),
            R_X86_64_32 | R_X86_64_32S | R_X86_64_TPOFF32 | R_X86_64_DTPOFF32 => (4, false),
            _ => (4, true),
        };
        let symbol = self.address(relocation.target());
        if symbol >= CODE && (!is_relative || place < CODE) {
            return Err("the code is copied, so it can reach its own labels only relative to %rip");
        }
        let value = symbol.wrapping_add_signed(relocation.addend());
        let value = value.wrapping_sub(if is_relative { place } else { 0 });
        let field = field
            .get_mut(..bytes)
            .ok_or("a reference lies outside its section")?;
        field.copy_from_slice(&value.to_le_bytes()[..bytes]);
        Ok(())
    }

    fn address(&self, target: RelocationTarget) -> u64 {
        let RelocationTarget::Symbol(index) = target else {
            return 0;
        };
        let defined =
            self.file.symbol_by_index(index).ok().and_then(|symbol| {
                Some(self.starts.get(&symbol.section_index()?)? + symbol.address())
            });
        let room = SYMBOLS.end - SYMBOLS.start;
        defined.unwrap_or(SYMBOLS.start + index.0 as u64 * SYMBOL_SPACING % room)
    }
}
