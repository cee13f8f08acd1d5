//! The extensions that a RISC-V file says it uses.

use object::elf::{FileHeader64, Tag_File};
use object::read::elf::AttributesSection;
use object::{File, LittleEndian, Object, ObjectSection};

const TAG_RISCV_ARCH: u64 = 5;

/// The value of `Tag_RISCV_arch`, such as `rv64i2p1_m2p0`.
pub fn riscv_isa<'a>(file: &File<'a>) -> Option<&'a str> {
    let data = file.section_by_name(".riscv.attributes")?.data().ok()?;
    // The layout is the same in 32-bit files.
    let section = AttributesSection::<FileHeader64<_>>::new(LittleEndian, data).ok()?;
    let mut vendors = section.subsections().ok()?.map_while(Result::ok);
    let standard = vendors.find(|subsection| subsection.vendor() == b"riscv")?;
    let mut scopes = standard.subsubsections().map_while(Result::ok);
    let mut attributes = scopes.find(|scope| scope.tag() == Tag_File)?.attributes();
    loop {
        // An odd tag has a string, and an even one a number.
        match attributes.read_tag().ok()?? {
            TAG_RISCV_ARCH => return str::from_utf8(attributes.read_string().ok()?).ok(),
            tag if tag % 2 == 1 => attributes.read_string().map(drop).ok()?,
            _ => attributes.read_integer().map(drop).ok()?,
        }
    }
}
