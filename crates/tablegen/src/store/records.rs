//! Classes, defs, and the drafts that become defs.

use std::cmp::Ordering;
use std::num::NonZeroU32;

use super::{Layout, Op, OriginId, PlaceId, Res, Span, Store, Sym, Ty, Val};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DefId(NonZeroU32);

impl DefId {
    pub fn new(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// An interned list of direct superclasses. The default is the empty one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ParentsId(u32);

pub struct Parents {
    pub direct: Vec<ClassId>,
    pub ty: Ty,
    /// The complete defs that have these superclasses.
    pub defs: Vec<DefId>,
}

/// All of a record but its name and values.
#[derive(Clone, Copy, Default)]
pub struct Head {
    pub layout: Layout,
    pub parents: ParentsId,
    pub place: PlaceId,
    pub origins: OriginId,
    /// Its rank in the order of creation.
    pub serial: u32,
}

/// An `assert`, or without a condition a `dump`.
#[derive(Clone, Copy)]
pub struct Check {
    pub span: Span,
    pub condition: Option<Val>,
    pub message: Val,
}

/// A record whose name and values may still hold variables.
#[derive(Clone, Default)]
pub struct Draft {
    pub name: Val,
    pub head: Head,
    pub values: Vec<Val>,
    pub checks: Vec<Check>,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: Sym,
    pub ty: Ty,
    pub span: Span,
    pub default: Val,
    /// Whether `default` may stand in for a missing argument.
    pub optional: bool,
    /// The expression that refers to it.
    pub variable: Val,
}

/// The template arguments of a class or multiclass.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TemplateId(pub u32);

pub struct Class {
    pub name: Sym,
    pub ty: Ty,
    pub template: TemplateId,
    /// Its superclasses, each after its own, and then itself.
    pub ancestry: Vec<ClassId>,
    /// The same, sorted for a search.
    pub sorted_ancestry: Vec<ClassId>,
    /// Its fields, with those of its superclasses already in terms of its own arguments.
    pub body: Draft,
    /// How many of its instantiations are under way.
    pub active: u32,
}

#[derive(Clone, Copy)]
pub enum Name {
    Given(Sym),
    /// `anonymous_N`. Most defs have such a name and few are ever asked for it, so it is not interned.
    Anonymous(u32),
}

#[derive(Clone, Copy)]
pub struct Def {
    pub name: Name,
    pub head: Head,
    /// Where its values start in [`Store::values`].
    pub first: u32,
}

impl Store {
    pub fn class_name(&self, class: ClassId) -> &str {
        self.strings.get(self[class].name)
    }

    pub fn def_name(&self, def: DefId) -> &str {
        match self[def].name {
            Name::Given(sym) => self.strings.get(sym),
            Name::Anonymous(number) => self.anonymous.name(number),
        }
    }

    pub fn values_of(&self, def: DefId) -> &[Val] {
        &self.values[self[def].first as usize..][..self[def].head.layout.len()]
    }

    /// The def that is known by `name`.
    #[inline]
    pub fn def_named(&self, name: Sym) -> Option<DefId> {
        self.strings[name]
            .def
            .or_else(|| self.anonymous.def(self.strings.get(name)))
    }

    /// The complete defs whose superclasses are `wanted`.
    pub fn defs_of(&self, wanted: impl Fn(&Parents) -> bool) -> impl Iterator<Item = DefId> {
        self.parents
            .iter()
            .filter(move |parents| !parents.defs.is_empty() && wanted(parents))
            .flat_map(|parents| parents.defs.iter().copied())
    }

    /// Makes a complete def known by its name and its classes.
    pub fn publish(&mut self, def: DefId) {
        match self[def].name {
            Name::Given(name) => {
                self.anonymous.imitated |= self.anonymous.could_be(self.strings.get(name));
                self.strings[name].def = Some(def);
            }
            Name::Anonymous(number) => self.anonymous.defs[number as usize] = Some(def),
        }
        let parents = self[def].head.parents;
        self[parents].defs.push(def);
    }

    pub fn next_serial(&mut self) -> u32 {
        self.serials = self.serials.wrapping_add(1);
        self.serials
    }

    /// A number that no anonymous record has.
    pub fn next_anonymous(&mut self) -> u32 {
        loop {
            let number = self.anonymous.next();
            let taken = || {
                self.strings
                    .find(self.anonymous.name(number))
                    .is_some_and(|sym| self.strings[sym].def.is_some())
            };
            if !(self.anonymous.imitated && taken()) {
                return number;
            }
        }
    }

    pub fn anonymous_string(&mut self, number: u32) -> Res<Val> {
        self.charge(8)?;
        Ok(Val::string(
            self.strings.intern(self.anonymous.name(number)),
        ))
    }

    /// A name for a new anonymous `def` or `defm`.
    pub fn anonymous_name(&mut self) -> Res<Val> {
        let number = self.next_anonymous();
        self.node(Op::Anonymous, Ty::STRING, &[Val::index(number as usize)])
    }

    /// `parents`, and then `class`.
    pub fn add_parent(&mut self, parents: ParentsId, class: ClassId) -> Res<ParentsId> {
        if let Some(&known) = self.parent_steps.get(&(parents, class)) {
            return Ok(known);
        }
        if self.derives(&self[parents].direct, class) {
            return Err(self.fail(format!(
                "`{}` is already a superclass",
                self.class_name(class)
            )));
        }
        let direct = [&self[parents].direct[..], &[class]].concat();
        self.within(
            direct.iter().map(|&class| self[class].ancestry.len()).sum(),
            limits::SUPERCLASSES,
            "superclasses",
        )?;
        self.retain(3 * size_of_val(&direct[..]))?;
        let ty = self.record_type(direct.clone());
        let id = ParentsId(self.parents.len() as u32);
        self.parents.push(Parents {
            direct,
            ty,
            defs: Vec::new(),
        });
        self.parent_steps.insert((parents, class), id);
        Ok(id)
    }

    /// All superclasses, each after its own.
    pub fn superclasses(&self, parents: ParentsId) -> impl Iterator<Item = ClassId> {
        self[parents]
            .direct
            .iter()
            .flat_map(|&class| self[class].ancestry.iter().copied())
    }

    /// The type of the field `name` of `record`.
    pub fn member_type(&self, record: Val, name: Sym) -> Option<Ty> {
        let declared = |layout| {
            Some(
                self.layouts
                    .declaration(layout, self.slot(layout, name)?)
                    .ty,
            )
        };
        match record.as_def() {
            Some(def) => declared(self[def].head.layout),
            None => self
                .classes_of(self.type_of(record)?)?
                .iter()
                .find_map(|&class| declared(self[class].body.head.layout)),
        }
    }
}

/// The order of LLVM's lists of records: by name, with a longer run of digits after a shorter one.
pub fn compare_names(a: &str, b: &str) -> Ordering {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let shared = std::iter::zip(a, b).take_while(|(a, b)| a == b).count();
    let digits = |name: &[u8]| {
        name[shared..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count()
    };
    let (digits_a, digits_b) = (digits(a), digits(b));
    let in_number =
        digits_a.min(digits_b) > 0 || a[..shared].last().is_some_and(u8::is_ascii_digit);
    if in_number {
        digits_a.cmp(&digits_b)
    } else {
        Ordering::Equal
    }
    .then_with(|| a[shared..].cmp(&b[shared..]))
}

macro_rules! index_by {
    ($id:ident, $table:ident, $item:ty, $index:expr) => {
        impl std::ops::Index<$id> for Store {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$table[$index(id)]
            }
        }

        impl std::ops::IndexMut<$id> for Store {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$table[$index(id)]
            }
        }
    };
}

index_by!(ClassId, classes, Class, |id: ClassId| id.0 as usize);
index_by!(DefId, defs, Def, DefId::index);
index_by!(ParentsId, parents, Parents, |id: ParentsId| id.0 as usize);
index_by!(TemplateId, templates, Vec<Parameter>, |id: TemplateId| id.0
    as usize);
