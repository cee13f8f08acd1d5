//! Finds functions and their bounds. A profile names offsets in them, so they must be BOLT's.

use std::collections::BTreeMap;

use super::frames::{self, Frame};
use super::layout::{Layout, Section};
use super::symbols::{Symbol, SymbolKind, Symbols};

/// A function's place among those of its binary, in order of address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);

impl FunctionId {
    pub(super) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub address: u64,
    pub size: u32,
    /// With the padding up to the next symbol.
    pub(crate) padded_size: u32,
    /// The `fid` of YAML profiles.
    pub(crate) number: u32,
    /// A PLT entry.
    pub(crate) is_stub: bool,
    /// False if another symbol or an unwind entry contradicts its bounds.
    pub(crate) has_sound_bounds: bool,
    name: Name,
}

#[derive(Clone, Debug)]
enum Name {
    Symbol(usize),
    Invented(Box<[u8]>),
}

impl Function {
    pub(crate) fn end(&self) -> u64 {
        self.address + u64::from(self.size)
    }

    pub(crate) fn contains(&self, address: u64) -> bool {
        (self.address..self.end()).contains(&address)
    }

    pub(super) fn symbol(&self) -> Option<usize> {
        match self.name {
            Name::Symbol(symbol) => Some(symbol),
            Name::Invented(_) => None,
        }
    }

    pub(super) fn name(&self, symbols: &Symbols) -> Vec<u8> {
        self.symbol().map_or_else(
            || self.symbol_name(symbols).to_vec(),
            |symbol| symbols.name(symbol),
        )
    }

    pub(super) fn symbol_name<'a>(&'a self, symbols: &Symbols<'a>) -> &'a [u8] {
        match &self.name {
            Name::Symbol(symbol) => symbols.text(*symbol),
            Name::Invented(name) => name,
        }
    }

    /// Whether `symbol` is a label of this function, and not the start of something else.
    fn owns(&self, symbol: &Symbol, section: &Section) -> bool {
        (section.address..section.end()).contains(&symbol.address)
            && ((symbol.size == 0 && self.contains(symbol.address))
                || (symbol.kind == SymbolKind::Untyped && !symbol.is_global))
    }
}

/// Collects functions in the order in which BOLT numbers them.
pub(super) struct Finder {
    named: Vec<Function>,
    invented: BTreeMap<u64, Function>,
}

impl Finder {
    pub fn from_symbols(layout: &Layout, symbols: &mut Symbols, frames: &[Frame]) -> Self {
        let mut named: Vec<Function> = Vec::with_capacity(frames.len());
        let mut last_section = &layout.sections[0];
        let mut next_frame = 0;
        for (index, symbol) in symbols.sorted.iter_mut().enumerate() {
            let section = &layout.sections[symbol.section as usize];
            if symbol.section == 0 || !section.is_code() || symbol.address == section.end() {
                continue;
            }
            if let Some(last) = named.last() {
                let is_inside = last.contains(symbol.address);
                let is_label = last.owns(symbol, last_section);
                if symbol.kind != SymbolKind::Function
                    && (is_inside || (last.size == 0 && is_label))
                {
                    continue;
                }
                if is_inside && symbol.address != last.address {
                    symbol.is_entry = !is_label;
                    continue;
                }
            }
            let earlier = frames[next_frame..]
                .iter()
                .take_while(|frame| frame.address < symbol.address);
            next_frame += earlier.count();
            let own_frame = frames
                .get(next_frame)
                .filter(|frame| frame.address == symbol.address);
            let frame_size =
                own_frame.map_or(0, |frame| clamp(frame.size, symbol.address, section));
            symbol.size = symbol.size.max(frame_size);
            let size = clamp(symbol.size.into(), symbol.address, section);
            match named
                .last_mut()
                .filter(|last| last.address == symbol.address)
            {
                Some(last) => last.size = last.size.max(size),
                None => {
                    let before = frames[..next_frame]
                        .last()
                        .filter(|_| next_frame < frames.len());
                    let is_in_frame =
                        before.is_some_and(|frame| symbol.address - frame.address < frame.size);
                    named.push(Function {
                        address: symbol.address,
                        size,
                        padded_size: 0,
                        number: named.len() as u32 + 1,
                        is_stub: false,
                        has_sound_bounds: own_frame.is_some() || !is_in_frame,
                        name: Name::Symbol(index),
                    });
                    last_section = section;
                }
            }
        }
        Self {
            named,
            invented: BTreeMap::new(),
        }
    }

    fn last_at_or_before(&self, address: u64) -> Option<&Function> {
        let named = self.named[..self.named.partition_point(|f| f.address <= address)].last();
        let invented = self
            .invented
            .range(..=address)
            .next_back()
            .map(|(_, function)| function);
        named
            .into_iter()
            .chain(invented)
            .max_by_key(|function| function.address)
    }

    pub fn at(&self, address: u64) -> Option<&Function> {
        self.last_at_or_before(address)
            .filter(|function| function.address == address)
    }

    /// Marks the function at `address` as a PLT entry, and makes it if no symbol did.
    pub fn add_stub(&mut self, address: u64, name: Vec<u8>) {
        match self
            .named
            .binary_search_by_key(&address, |function| function.address)
        {
            Ok(index) => self.named[index].is_stub = true,
            Err(_) => self.invent(address, 0, name, true),
        }
    }

    fn invent(&mut self, address: u64, size: u32, name: Vec<u8>, is_stub: bool) {
        let number = (self.named.len() + self.invented.len() + 1) as u32;
        let name = Name::Invented(name.into());
        let function = Function {
            address,
            size,
            padded_size: 0,
            number,
            is_stub,
            has_sound_bounds: true,
            name,
        };
        self.invented.entry(address).or_insert(function);
    }

    pub fn finish(mut self, layout: &Layout, symbols: &Symbols, frames: &[Frame]) -> Vec<Function> {
        let mut starts = self
            .named
            .iter()
            .map(|function| function.address)
            .peekable();
        let unnamed = frames.iter().filter(|frame| {
            while starts.next_if(|&start| start < frame.address).is_some() {}
            starts.peek() != Some(&frame.address)
        });
        for &frames::Frame { address, size, .. } in unnamed.collect::<Vec<_>>() {
            let before = self.last_at_or_before(address);
            let is_known = before
                .is_some_and(|function| function.address == address || function.contains(address));
            if let Some(section) = layout.section_at(address).filter(|_| !is_known) {
                let name = format!("__BOLT_FDE_FUNCat{address:x}").into();
                self.invent(address, clamp(size, address, section), name, false);
            }
        }
        let mut functions = self.named;

        functions.extend(self.invented.into_values());
        functions.shrink_to_fit();
        functions.sort_by_key(|function| function.address);
        add_padding(&mut functions, layout, symbols);
        functions
    }
}

fn clamp(size: u64, address: u64, section: &Section) -> u32 {
    size.min(section.end() - address)
        .min(u64::from(u32::MAX >> 1)) as u32
}

fn add_padding(functions: &mut [Function], layout: &Layout, symbols: &Symbols) {
    let mut later = &symbols.sorted[..];
    for index in 0..functions.len() {
        let next = functions
            .get(index + 1)
            .map_or(u64::MAX, |next| next.address);
        let function = &mut functions[index];
        let Some(section) = layout.section_at(function.address) else {
            continue;
        };
        later = &later[later
            .iter()
            .take_while(|symbol| symbol.address <= function.address)
            .count()..];
        let before_next = later.iter().take_while(|symbol| symbol.address < next);
        let stranger =
            { before_next }.find(|symbol| !symbol.is_entry && !function.owns(symbol, section));
        let end = stranger.map_or(next, |symbol| symbol.address);
        let room = clamp(end - function.address, function.address, section);
        function.has_sound_bounds &= room >= function.size;
        function.padded_size = room.max(function.size);
        if function.size == 0 && function.has_sound_bounds {
            function.size = room;
        }
    }
}
