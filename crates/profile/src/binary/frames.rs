//! The extents of functions in `.eh_frame`, and the landing pads in their exception tables.

use rustc_hash::FxHashMap;

use super::layout::Layout;
use crate::cursor::{Cursor, sign_extend};
use crate::error::BinaryError;

const OMITTED: u8 = 0xff;
const FORMAT: u8 = 0x0f;
const PC_RELATIVE: u8 = 0x10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Frame {
    pub address: u64,
    pub size: u64,
    exception_table: u64,
}

/// How the entries under one common entry encode their pointers.
#[derive(Clone, Copy)]
struct Encodings {
    address: u8,
    exception_table: u8,
}

/// A cursor that knows its own address.
struct Pointers<'a> {
    bytes: Cursor<'a>,
    end: u64,
}

impl<'a> Pointers<'a> {
    fn new(bytes: &'a [u8], address: u64) -> Self {
        Self {
            bytes: Cursor(bytes),
            end: address.wrapping_add(bytes.len() as u64),
        }
    }

    fn address(&self) -> u64 {
        self.end.wrapping_sub(self.bytes.0.len() as u64)
    }

    /// Reads a `DW_EH_PE` value. A zero stays zero, as it does for the unwinder.
    fn pointer(&mut self, encoding: u8) -> Option<u64> {
        let here = self.address();
        let value = match encoding & FORMAT {
            0x00 | 0x04 | 0x0c => self.bytes.u64()?,
            0x01 => self.bytes.uleb()?,
            0x02 => self.bytes.u16()?.into(),
            0x03 => self.bytes.u32()?.into(),
            0x09 => self.bytes.sleb()? as u64,
            0x0a => sign_extend(self.bytes.u16()?.into(), 16) as u64,
            0x0b => sign_extend(self.bytes.u32()?.into(), 32) as u64,
            _ => return None,
        };
        let is_relative = encoding & 0x70 == PC_RELATIVE && value != 0;
        Some(if is_relative {
            here.wrapping_add(value)
        } else {
            value
        })
    }
}

/// The frames in order of address, one for each.
pub(super) fn read(layout: &Layout) -> Result<Vec<Frame>, BinaryError> {
    let Some(section) = layout.section_named(b".eh_frame") else {
        return Ok(Vec::new());
    };
    let mut frames = parse(Pointers::new(section.data, section.address))
        .ok_or(BinaryError::Damaged(".eh_frame"))?;
    frames.sort_by_key(|frame| (frame.address, frame.size == 0));
    frames.dedup_by_key(|frame| frame.address);
    Ok(frames)
}

fn parse(mut section: Pointers) -> Option<Vec<Frame>> {
    let mut frames = Vec::new();
    let mut common = FxHashMap::default();
    loop {
        let start = section.address();
        let length = match section.bytes.u32() {
            None | Some(0) => return Some(frames),
            Some(u32::MAX) => section.bytes.u64()?,
            Some(length) => length.into(),
        };
        let body = section.address();
        let mut entry = Pointers::new(section.bytes.bytes(length)?, body);
        let back = entry.bytes.u32()?;
        if back == 0 {
            common.insert(start, encodings(entry)?);
            continue;
        }
        let encodings = common.get(&body.wrapping_sub(back.into()))?;
        let address = entry.pointer(encodings.address)?;
        let size = entry.pointer(encodings.address & FORMAT)?;
        let mut exception_table = 0;
        if encodings.exception_table != OMITTED {
            entry.bytes.uleb()?;
            exception_table = entry.pointer(encodings.exception_table)?;
        }
        if address != 0 {
            frames.push(Frame {
                address,
                size,
                exception_table,
            });
        }
    }
}

fn encodings(mut entry: Pointers) -> Option<Encodings> {
    let mut found = Encodings {
        address: 0,
        exception_table: OMITTED,
    };
    let version = entry.bytes.u8()?;
    let augmentation = entry.bytes.text();
    entry.bytes.bytes(if version >= 4 { 2 } else { 0 })?;
    let _alignments = (entry.bytes.uleb()?, entry.bytes.sleb()?);
    let _return_register = if version == 1 {
        entry.bytes.u8()?.into()
    } else {
        entry.bytes.uleb()?
    };
    for letter in augmentation {
        match letter {
            b'z' => _ = entry.bytes.uleb()?,
            b'L' => found.exception_table = entry.bytes.u8()?,
            b'R' => found.address = entry.bytes.u8()?,
            b'P' => {
                _ = entry
                    .bytes
                    .u8()
                    .and_then(|encoding| entry.pointer(encoding))?
            }
            _ => {}
        }
    }
    Some(found)
}

pub(super) fn starting_at(frames: &[Frame], address: u64) -> Option<&Frame> {
    let found = frames.binary_search_by_key(&address, |frame| frame.address);
    found.ok().map(|index| &frames[index])
}

impl Frame {
    pub fn has_exception_table(&self) -> bool {
        self.exception_table != 0
    }

    pub fn landing_pads(&self, layout: &Layout) -> Option<Vec<u64>> {
        let address = self.exception_table;
        let mut table = Pointers::new(layout.bytes_at(address), address);
        let base = match table.bytes.u8()? {
            OMITTED => self.address,
            encoding => table.pointer(encoding)?,
        };
        if table.bytes.u8()? != OMITTED {
            table.bytes.uleb()?;
        }
        let (encoding, length) = (table.bytes.u8()?, table.bytes.uleb()?);
        let start = table.address();
        let mut sites = Pointers::new(table.bytes.bytes(length)?, start);
        let mut pads = Vec::new();
        while !sites.bytes.0.is_empty() {
            let _calls = (sites.pointer(encoding)?, sites.pointer(encoding)?);
            let (pad, _action) = (sites.pointer(encoding)?, sites.bytes.uleb()?);
            if pad != 0 {
                pads.push(base.wrapping_add(pad));
            }
        }
        Some(pads)
    }
}
