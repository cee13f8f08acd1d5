//! The names and types of a record's fields, which records share.

use std::ops::Range;

use super::{Res, Store, Sym, Ty};
use crate::limits;

/// A sequence of fields. A record holds one value for each, in the same order.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    start: u32,
    len: u32,
}

impl Layout {
    pub fn len(self) -> usize {
        self.len as usize
    }

    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len()
    }
}

#[derive(Clone, Copy)]
pub struct Declaration {
    pub ty: Ty,
    /// Declared with `field`, which allows a value that is not concrete.
    pub keyword: bool,
}

#[derive(Default)]
pub struct Layouts {
    names: Vec<Sym>,
    declarations: Vec<Declaration>,
}

impl Layouts {
    pub fn names(&self, layout: Layout) -> &[Sym] {
        &self.names[layout.range()]
    }

    #[inline]
    pub fn declaration(&self, layout: Layout, slot: usize) -> Declaration {
        self.declarations[layout.start as usize + slot]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.names[..]) + size_of_val(&self.declarations[..])
    }
}

impl Store {
    /// The slot of a field. Related classes keep a field in the same slot, so the place where it was
    /// last found is nearly always right, and no layout needs an index.
    #[inline]
    pub fn slot(&self, layout: Layout, name: Sym) -> Option<usize> {
        let hint = usize::from(self.strings[name].slot_hint).checked_sub(1)?;
        let names = self.layouts.names(layout);
        if names.get(hint) == Some(&name) {
            Some(hint)
        } else {
            search(names, name)
        }
    }

    /// As [`Store::slot`], and makes the next search for `name` start there.
    #[inline]
    pub fn seek_slot(&mut self, layout: Layout, name: Sym) -> Option<usize> {
        let slot = self.slot(layout, name)?;
        self.strings[name].slot_hint = slot as u16 + 1;
        Some(slot)
    }

    /// `layout` with one more field.
    pub fn extend_layout(
        &mut self,
        mut layout: Layout,
        name: Sym,
        declaration: Declaration,
    ) -> Res<Layout> {
        self.within(layout.len() + 1, limits::FIELDS, "fields in a record")?;
        if layout.range().end != self.layouts.names.len() {
            self.charge(layout.len())?;
            let start = self.layouts.names.len() as u32;
            self.layouts.names.extend_from_within(layout.range());
            self.layouts.declarations.extend_from_within(layout.range());
            layout.start = start;
        }
        self.layouts.names.push(name);
        self.layouts.declarations.push(declaration);
        layout.len += 1;
        self.strings[name].slot_hint = layout.len as u16;
        Ok(layout)
    }
}

/// Whole chunks are tested without an early exit, which compiles to vector instructions.
fn search(names: &[Sym], name: Sym) -> Option<usize> {
    let holds = |chunk: &&[Sym; 16]| {
        chunk
            .iter()
            .fold(false, |found, &other| found | (other == name))
    };
    let skipped = 16
        * names
            .as_chunks()
            .0
            .iter()
            .take_while(|chunk| !holds(chunk))
            .count();
    names[skipped..]
        .iter()
        .position(|&other| other == name)
        .map(|at| skipped + at)
}
