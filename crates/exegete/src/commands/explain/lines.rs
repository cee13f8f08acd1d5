//! The source lines of instructions, from DWARF.

use std::borrow::Cow;
use std::path::PathBuf;

use addr2line::gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};
use object::{CompressionFormat, Object, ObjectSection};

use super::Subject;
use crate::failure::warn;
use crate::input;

/// Where distributions put the DWARF that they strip from a program.
const BY_BUILD_ID: &str = "/usr/lib/debug/.build-id";
const MOST_INFLATED: usize = 1 << 30;

/// Gives each instruction its line, if `binary` or its debug file has one.
pub fn add(subjects: &mut [Subject], binary: &[u8], build_id: Option<String>) {
    let has_lines = |file| {
        object::File::parse(file).is_ok_and(|file| file.section_by_name(".debug_line").is_some())
    };
    let apart = build_id.filter(|_| !has_lines(binary)).and_then(|id| {
        let (folder, name) = id.split_at_checked(2)?;
        input::bytes(&PathBuf::from(format!(
            "{BY_BUILD_ID}/{folder}/{name}.debug"
        )))
        .ok()
    });
    if let Err(cause) = add_from(subjects, apart.as_deref().unwrap_or(binary)) {
        warn(format_args!("cannot read the source lines: {cause}"));
    }
}

fn add_from(subjects: &mut [Subject], file: &[u8]) -> anyhow::Result<()> {
    let file = object::File::parse(file)?;
    let sections = DwarfSections::load(|id| section(&file, id))?;
    let context = addr2line::Context::from_dwarf(
        sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian)),
    )?;
    for subject in subjects {
        for ((address, _), origin) in subject.code.iter().zip(&mut subject.origins) {
            let location = context.find_location(*address)?;
            origin.source = location
                .and_then(|location| Some(format!("{}:{}", location.file?, location.line?)));
        }
    }
    Ok(())
}

fn section<'a>(file: &object::File<'a>, id: SectionId) -> anyhow::Result<Cow<'a, [u8]>> {
    let tells_variables = matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
    let Some(section) = file.section_by_name(id.name()).filter(|_| !tells_variables) else {
        return Ok(Cow::Borrowed(&[]));
    };
    let stored = section.compressed_data()?;
    match stored.format {
        CompressionFormat::None => Ok(stored.data.into()),
        CompressionFormat::Zlib => {
            miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stored.data, MOST_INFLATED)
                .map(Cow::Owned)
                .map_err(|cause| anyhow::anyhow!("{}: {cause}", id.name()))
        }
        _ => anyhow::bail!("{} is compressed with something other than zlib", id.name()),
    }
}
