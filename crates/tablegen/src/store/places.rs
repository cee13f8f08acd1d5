//! Where records, and the values of their fields, come from in the source.
//!
//! Both are linked lists that share their tails, so a copy of a record costs one link at most.

use std::sync::Arc;

use super::{Arena, ClassId, Head, Store, Sym};
use crate::{Location, SourceFile};

/// A range of offsets into all source files laid end to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self {
            start: self.start,
            end: last.end,
        }
    }
}

/// The latest link of a record's places. The default is the empty list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PlaceId(u32);

/// A record's `def`, or a `defm` that instantiated it.
#[derive(Clone, Copy)]
pub struct Place {
    pub span: Span,
    /// A `defm` that reached the record through a `foreach` or `if`. LLVM's dumps leave those out.
    pub indirect: bool,
}

/// The latest link of what set a record's fields. The default is the empty list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct OriginId(u32);

#[derive(Clone, Copy)]
pub enum Origin {
    /// The field got the value that is written there.
    Set(Sym, Span),
    /// All fields of the class got its values.
    Inherited(ClassId),
    /// The enclosing `let` statements, themselves a list, were applied.
    Lets(OriginId),
}

#[derive(Default)]
pub struct Places {
    pub files: Vec<Arc<SourceFile>>,
    starts: Vec<u32>,
    places: Arena<(Place, PlaceId)>,
    origins: Arena<(Origin, OriginId)>,
}

impl Places {
    pub fn add_file(&mut self, start: u32, file: Arc<SourceFile>) {
        self.starts.push(start);
        self.files.push(file);
    }

    pub fn locate(&self, span: Span) -> Location {
        let index = self.starts.partition_point(|&start| start <= span.start) - 1;
        let offset = |at: u32| at.saturating_sub(self.starts[index]) as usize;
        Location::new(
            self.files[index].clone(),
            offset(span.start)..offset(span.end),
        )
    }

    pub fn add_place(&mut self, earlier: PlaceId, span: Span, indirect: bool) -> PlaceId {
        self.places.push((Place { span, indirect }, earlier));
        PlaceId(self.places.len() as u32)
    }

    /// The definition, then each instantiation from the innermost out.
    pub fn chain(&self, mut id: PlaceId) -> Vec<Place> {
        let mut chain = Vec::new();
        while let Some(&(place, earlier)) = self.places.get((id.0 as usize).wrapping_sub(1)) {
            chain.push(place);
            id = earlier;
        }
        chain.reverse();
        chain
    }

    pub fn definition(&self, id: PlaceId) -> Span {
        self.chain(id)
            .first()
            .map(|place| place.span)
            .unwrap_or_default()
    }

    pub fn add_origin(&mut self, earlier: OriginId, origin: Origin) -> OriginId {
        self.origins.push((origin, earlier));
        OriginId(self.origins.len() as u32)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.places[..]) + size_of_val(&self.origins[..])
    }
}

impl Store {
    /// What last set the field `name`.
    pub fn origin(&self, head: &Head, name: Sym) -> Span {
        self.search_origins(head.origins, name)
            .unwrap_or_else(|| self.places.definition(head.place))
    }

    fn search_origins(&self, mut id: OriginId, name: Sym) -> Option<Span> {
        loop {
            let &(origin, earlier) = self.places.origins.get((id.0 as usize).wrapping_sub(1))?;
            id = earlier;
            match origin {
                Origin::Set(field, span) if field == name => return Some(span),
                Origin::Inherited(class)
                    if self.slot(self[class].body.head.layout, name).is_some() =>
                {
                    id = self[class].body.head.origins;
                }
                Origin::Lets(lets) => {
                    if let Some(span) = self.search_origins(lets, name) {
                        return Some(span);
                    }
                }
                _ => {}
            }
        }
    }
}
