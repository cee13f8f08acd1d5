//! An ELF program as BOLT sees it: its functions, their names and their bounds.

mod bat;
mod frames;
mod functions;
mod layout;
mod objects;
mod plt;
mod stripes;
mod symbols;

use std::sync::OnceLock;

use exegete_isa::Arch;

pub(crate) use bat::{Bat, BatFunction};
pub use functions::{Function, FunctionId};
pub(crate) use layout::{Layout, RawRela, Rela, Segment};
pub(crate) use symbols::{SymbolKind, Symbols};

use crate::error::BinaryError;

/// A function, and an offset into it.
pub(crate) type Place = (FunctionId, u32);

pub struct Binary<'a> {
    pub(crate) layout: Layout<'a>,
    pub(crate) symbols: Symbols<'a>,
    pub(crate) bat: Option<Bat>,
    /// Those that have exception tables.
    frames: Vec<frames::Frame>,
    functions: Vec<Function>,
    /// Their addresses again, packed tight for searching.
    starts: Vec<u64>,
    /// The slots that PLT entries jump through, in order, with the names of their targets.
    slots: Vec<(u64, Vec<u8>)>,
    objects: OnceLock<Vec<objects::Object>>,
    release: Option<Box<dyn Fn() + Send + Sync + 'a>>,
}

impl<'a> Binary<'a> {
    /// Reads the symbols and the unwind table. No code is decoded.
    pub fn parse(file: &'a [u8]) -> Result<Self, BinaryError> {
        let layout = Layout::parse(file)?;
        let (symbols, frames) = rayon::join(|| Symbols::read(&layout), || frames::read(&layout));
        let (mut symbols, mut frames) = (symbols?, frames?);
        let mut finder = functions::Finder::from_symbols(&layout, &mut symbols, &frames);
        let slots = plt::find(&layout, &symbols, &mut finder);
        let functions = finder.finish(&layout, &symbols, &frames);
        frames.retain(frames::Frame::has_exception_table);
        frames.shrink_to_fit();
        let bat = layout
            .section_named(b".note.bolt_bat")
            .map(|section| Bat::parse(section.data));
        let bat = bat.map(|bat| bat.ok_or(BinaryError::Bat)).transpose()?;
        Ok(Self {
            starts: functions.iter().map(|function| function.address).collect(),
            layout,
            symbols,
            bat,
            frames,
            functions,
            slots,
            objects: OnceLock::new(),
            release: None,
        })
    }

    pub fn arch(&self) -> Arch {
        self.layout.arch
    }

    /// In hexadecimal.
    pub fn build_id(&self) -> Option<String> {
        self.layout.build_id.map(crate::cursor::hex)
    }

    /// A stripped binary has only the functions of its unwind table, named by address.
    pub fn is_stripped(&self) -> bool {
        self.symbols.is_absent()
    }

    /// Whether BOLT wrote this binary.
    pub fn is_bolted(&self) -> bool {
        let is_mark = |name: &[u8]| name.starts_with(b".bolt.org") || name == b".bolt.text";
        self.has_bat()
            || self
                .layout
                .sections
                .iter()
                .any(|section| is_mark(section.name))
    }

    /// Whether it carries the table that maps BOLT's output back to its input.
    pub fn has_bat(&self) -> bool {
        self.bat.is_some()
    }

    /// In order of address.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = (FunctionId, &Function)> {
        let functions = self.functions.iter().enumerate();
        functions.map(|(index, function)| (FunctionId::new(index), function))
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.index()]
    }

    /// The function whose code, or the padding after it, holds `address`, and the offset into it.
    pub fn locate(&self, address: u64) -> Option<(FunctionId, u32)> {
        let after = self.starts.partition_point(|&start| start <= address);
        let index = after.checked_sub(1)?;
        let offset = u32::try_from(address - self.functions[index].address).ok()?;
        (offset < self.functions[index].padded_size).then_some((FunctionId::new(index), offset))
    }

    /// Like [`Binary::locate`], without the padding.
    pub(crate) fn locate_in_code(&self, address: u64) -> Option<(FunctionId, u32)> {
        self.locate(address)
            .filter(|&(id, offset)| offset < self.function(id).size)
    }

    /// The bytes from `address` to the end of its section.
    pub fn bytes_at(&self, address: u64) -> &'a [u8] {
        self.layout.bytes_at(address)
    }

    pub(crate) fn code(&self, id: FunctionId) -> &'a [u8] {
        let function = self.function(id);
        let bytes = self.bytes_at(function.address);
        &bytes[..bytes.len().min(function.size as usize)]
    }

    /// BOLT's name for a function: `f`, the local `f/1`, or `f@PLT`.
    pub fn name(&self, id: FunctionId) -> Vec<u8> {
        self.function(id).name(&self.symbols)
    }

    /// The symbol alone, as a demangler wants it, or BOLT's name if there is none.
    pub fn symbol_name(&self, id: FunctionId) -> &[u8] {
        self.function(id).symbol_name(&self.symbols)
    }

    /// A translated profile has the file in a local name, as BOLT's input and output number those differently.
    pub(crate) fn profile_name(&self, id: FunctionId, is_translated: bool) -> Vec<u8> {
        let with_file = || {
            let mut aliases = self.symbols.at(self.function(id).address);
            aliases.find_map(|symbol| self.symbols.name_with_file(symbol))
        };
        is_translated
            .then(with_file)
            .flatten()
            .unwrap_or_else(|| self.name(id))
    }

    /// Calls `visit` with each name by which a profile may know a place in a function.
    pub(crate) fn for_each_name(&self, mut visit: impl FnMut(&[u8], FunctionId, u32)) {
        for (id, function) in self.functions() {
            if function.symbol().is_none() {
                visit(self.symbol_name(id), id, 0);
            }
            let end = function.address + u64::from(function.size.max(1));
            for symbol in self.symbols.within(function.address..end) {
                let offset = (self.symbols[symbol].address - function.address) as u32;
                visit(&self.symbols.name(symbol), id, offset);
                if let Some(name) = self.symbols.name_with_file(symbol) {
                    visit(&name, id, offset);
                }
            }
        }
    }

    /// The addresses at which exceptions land in a function.
    pub(crate) fn landing_pads(&self, id: FunctionId) -> Vec<u64> {
        let frame = frames::starting_at(&self.frames, self.function(id).address);
        frame
            .and_then(|frame| frame.landing_pads(&self.layout))
            .unwrap_or_default()
    }
}
