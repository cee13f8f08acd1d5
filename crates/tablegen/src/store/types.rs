//! Types, and how they relate.

use rustc_hash::FxHashMap;

use super::{ClassId, Store, Val};
use crate::limits;

/// An interned type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(pub(super) u32);

const FIRST_BITS: u32 = 4;
const FIRST_COMPOUND: u32 = FIRST_BITS + limits::BITS as u32 + 1;

impl Ty {
    pub const BIT: Self = Self(0);
    pub const INT: Self = Self(1);
    pub const STRING: Self = Self(2);
    pub const DAG: Self = Self(3);
    /// Any record.
    pub const RECORD: Self = Self(FIRST_COMPOUND);

    pub fn bits(width: u32) -> Self {
        Self(FIRST_BITS + width)
    }

    pub fn width(self) -> Option<u32> {
        (FIRST_BITS..FIRST_COMPOUND)
            .contains(&self.0)
            .then(|| self.0 - FIRST_BITS)
    }

    pub fn is_numeric(self) -> bool {
        self == Self::BIT || self == Self::INT || self.width().is_some()
    }

    /// The type as an operand of a node.
    pub fn to_operand(self) -> Val {
        Val::index(self.0 as usize)
    }

    pub fn from_operand(operand: Val) -> Self {
        Self(operand.to_index() as u32)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Compound {
    List(Ty),
    /// A record that derives from all of these, which are sorted by name.
    Record(Vec<ClassId>),
}

pub struct Types {
    compounds: Vec<Compound>,
    ids: FxHashMap<Compound, Ty>,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self {
            compounds: Vec::new(),
            ids: FxHashMap::default(),
        };
        types.intern(Compound::Record(Vec::new()));
        types
    }
}

impl Types {
    fn intern(&mut self, compound: Compound) -> Ty {
        *self.ids.entry(compound).or_insert_with_key(|compound| {
            self.compounds.push(compound.clone());
            Ty(FIRST_COMPOUND + self.compounds.len() as u32 - 1)
        })
    }

    fn get(&self, ty: Ty) -> Option<&Compound> {
        self.compounds
            .get(ty.0.wrapping_sub(FIRST_COMPOUND) as usize)
    }
}

impl Store {
    pub fn list_of(&mut self, element: Ty) -> Ty {
        self.types.intern(Compound::List(element))
    }

    pub fn record_type(&mut self, mut classes: Vec<ClassId>) -> Ty {
        classes.sort_by_key(|&class| self.class_name(class));
        classes.dedup();
        self.types.intern(Compound::Record(classes))
    }

    pub fn element_type(&self, ty: Ty) -> Option<Ty> {
        match self.types.get(ty)? {
            Compound::List(element) => Some(*element),
            Compound::Record(_) => None,
        }
    }

    /// The classes of a record type.
    pub fn classes_of(&self, ty: Ty) -> Option<&[ClassId]> {
        match self.types.get(ty)? {
            Compound::Record(classes) => Some(classes),
            Compound::List(_) => None,
        }
    }

    /// The class that a call of type `ty` instantiates.
    pub fn called_class(&self, ty: Ty) -> ClassId {
        self.classes_of(ty)
            .and_then(<[_]>::first)
            .copied()
            .unwrap_or(ClassId(0))
    }

    /// The type of `value`; `?` has none.
    #[inline]
    pub fn type_of(&self, value: Val) -> Option<Ty> {
        Some(if let Some(node) = self.node_of(value) {
            node.ty
        } else if let Some(def) = value.as_def() {
            self[self[def].head.parents].ty
        } else if value.as_sym().is_some() {
            Ty::STRING
        } else if value.as_bit().is_some() {
            Ty::BIT
        } else if value.as_small_int().is_some() {
            Ty::INT
        } else {
            Ty::bits(value.as_small_bits()?.1)
        })
    }

    pub fn derives(&self, classes: &[ClassId], ancestor: ClassId) -> bool {
        classes
            .iter()
            .any(|&class| self[class].sorted_ancestry.binary_search(&ancestor).is_ok())
    }

    /// Strips the `list<>`s that both types have, and counts them.
    fn innermost(&self, mut a: Ty, mut b: Ty) -> (Ty, Ty, usize) {
        let mut lists = 0;
        while let (Some(inner_a), Some(inner_b)) = (self.element_type(a), self.element_type(b)) {
            (a, b, lists) = (inner_a, inner_b, lists + 1);
        }
        (a, b, lists)
    }

    /// Whether a value of type `from` is, as it stands, one of type `to`.
    #[inline]
    pub fn is_a(&self, from: Ty, to: Ty) -> bool {
        from == to || from.0 >= FIRST_COMPOUND && self.is_subtype(from, to)
    }

    fn is_subtype(&self, from: Ty, to: Ty) -> bool {
        let (from, to, _) = self.innermost(from, to);
        match (self.classes_of(from), self.classes_of(to)) {
            (Some(has), Some(wanted)) => wanted.iter().all(|&class| self.derives(has, class)),
            _ => false,
        }
    }

    /// Whether some values of type `from` convert to `to`.
    pub fn converts(&self, from: Ty, to: Ty) -> bool {
        let (from, to, _) = self.innermost(from, to);
        let width = |ty: Ty| if ty == Ty::BIT { Some(1) } else { ty.width() };
        self.is_a(from, to)
            || from.is_numeric()
                && to.is_numeric()
                && (from == Ty::INT || to == Ty::INT || width(from) == width(to))
    }

    /// The type of something that may be an `a` or a `b`.
    pub fn common_type(&mut self, a: Ty, b: Ty) -> Option<Ty> {
        if a == b {
            return Some(a);
        }
        let (inner_a, inner_b, lists) = self.innermost(a, b);
        if lists > 0 || self.classes_of(a).is_none() {
            if self.converts(a, b) {
                return Some(b);
            }
            if self.converts(b, a) {
                return Some(a);
            }
        }
        let (mut pending, other) = (
            self.classes_of(inner_a)?.to_vec(),
            self.classes_of(inner_b)?,
        );
        let mut shared = Vec::new();
        while let Some(class) = pending.pop() {
            if self.derives(other, class) {
                shared.push(class);
            } else {
                pending.extend(&self[self[class].body.head.parents].direct);
            }
        }
        let record = self.record_type(shared);
        Some((0..lists).fold(record, |ty, _| self.list_of(ty)))
    }

    pub fn type_name(&self, mut ty: Ty) -> String {
        let mut lists = 0;
        while let Some(element) = self.element_type(ty) {
            (ty, lists) = (element, lists + 1);
        }
        let innermost = match (ty, self.classes_of(ty)) {
            (Ty::BIT, _) => "bit".to_owned(),
            (Ty::INT, _) => "int".to_owned(),
            (Ty::STRING, _) => "string".to_owned(),
            (Ty::DAG, _) => "dag".to_owned(),
            (_, Some(&[class])) => self.class_name(class).to_owned(),
            (_, Some(classes)) => format!(
                "{{{}}}",
                classes
                    .iter()
                    .map(|&class| self.class_name(class))
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            (_, None) => format!("bits<{}>", ty.0 - FIRST_BITS),
        };
        if lists == 0 {
            innermost
        } else {
            "list<".repeat(lists) + &innermost + &">".repeat(lists)
        }
    }
}
