//! The storage of a scheduling pack: lists of 32-bit words, each distinct list stored once.
//!
//! A pack is [`MAGIC`], the address of the root list, and then lists. A list is its length and
//! its words; a string is its length in bytes and its padded bytes. Address 0 is the empty list.

use std::collections::HashMap;
use std::marker::PhantomData;

const MAGIC: [u8; 8] = *b"\0\0\0\0SCH1";

/// Builds a pack from the leaves up.
pub struct Pool {
    bytes: Vec<u8>,
    addresses: HashMap<Vec<u8>, u32>,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            bytes: [&MAGIC[..], &[0; 4]].concat(),
            addresses: HashMap::from([(vec![0; 4], 0)]),
        }
    }
}

impl Pool {
    /// The address of a list of these words.
    pub fn list(&mut self, words: &[u32]) -> u32 {
        self.intern(words.len(), words.iter().flat_map(|w| w.to_le_bytes()))
    }

    /// The address of a node. Zeros at its end are left out, since they read back all the same.
    pub(super) fn fields(&mut self, words: &[u32]) -> u32 {
        let last = words.iter().rposition(|&word| word != 0).unwrap_or(0);
        self.list(&words[..=last])
    }

    /// The address of this string.
    pub fn text(&mut self, text: &str) -> u32 {
        self.intern(text.len(), text.bytes())
    }

    fn intern(&mut self, length: usize, content: impl Iterator<Item = u8>) -> u32 {
        let mut entry = (length as u32).to_le_bytes().to_vec();
        entry.extend(content);
        entry.resize(entry.len().next_multiple_of(4), 0);
        *self.addresses.entry(entry).or_insert_with_key(|entry| {
            let address = self.bytes.len() / 4;
            self.bytes.extend(entry);
            address as u32
        })
    }

    /// The finished pack.
    pub fn finish(mut self, root: u32) -> Vec<u8> {
        self.bytes[8..12].copy_from_slice(&root.to_le_bytes());
        self.bytes
    }
}

/// A list in a pack. Reading past its end gives 0.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pack: &'a [u8],
    address: u32,
}

impl<'a> Node<'a> {
    pub(super) fn root(pack: &'a [u8]) -> Option<Self> {
        let start = Node { pack, address: 0 };
        pack.starts_with(&MAGIC).then(|| start.child(start.word(2)))
    }

    pub(super) fn address(self) -> u32 {
        self.address
    }

    pub(super) fn child(self, address: u32) -> Self {
        Self { address, ..self }
    }

    #[inline]
    fn word(self, offset: usize) -> u32 {
        let words = self.pack.as_chunks().0;
        let word = words.get(self.address as usize + offset);
        word.map_or(0, |word| u32::from_le_bytes(*word))
    }

    #[inline]
    fn len(self) -> usize {
        self.word(0) as usize
    }

    #[inline]
    pub(super) fn get<T: Stored<'a>>(self, index: usize) -> T {
        let inside = index < self.len();
        T::read(self, if inside { self.word(1 + index) } else { 0 })
    }
}

/// What one word of a list can stand for.
pub trait Stored<'a> {
    #[doc(hidden)]
    fn read(parent: Node<'a>, word: u32) -> Self;
}

impl Stored<'_> for u32 {
    fn read(_: Node, word: u32) -> Self {
        word
    }
}

impl Stored<'_> for i32 {
    fn read(_: Node, word: u32) -> Self {
        word.cast_signed()
    }
}

impl Stored<'_> for bool {
    fn read(_: Node, word: u32) -> Self {
        word != 0
    }
}

impl<'a> Stored<'a> for &'a str {
    fn read(parent: Node<'a>, word: u32) -> Self {
        let start = (word as usize + 1) * 4;
        let bytes = parent.pack.get(start..start + parent.child(word).len());
        bytes.and_then(|b| str::from_utf8(b).ok()).unwrap_or("")
    }
}

impl<'a, T: Stored<'a>> Stored<'a> for Option<T> {
    fn read(parent: Node<'a>, word: u32) -> Self {
        (word != 0).then(|| T::read(parent, word))
    }
}

/// A list of `T`, read in place.
#[derive(Clone, Copy)]
pub struct List<'a, T>(Node<'a>, PhantomData<T>);

impl<'a, T> Stored<'a> for List<'a, T> {
    fn read(parent: Node<'a>, word: u32) -> Self {
        List(parent.child(word), PhantomData)
    }
}

impl<'a, T: Stored<'a> + Copy> List<'a, T> {
    pub fn len(self) -> usize {
        self.0.len()
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn get(self, index: usize) -> Option<T> {
        (index < self.len()).then(|| self.0.get(index))
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = T> + Clone + use<'a, T> {
        (0..self.len()).map(move |index| self.0.get(index))
    }
}

/// Declares a view of a list with fixed fields, and the struct that writes one.
macro_rules! node {
    ($(#[$doc:meta])* $view:ident, $writer:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    }) => {
        $(#[$doc])*
        ///
        /// Views of one pack are equal if their content is.
        #[derive(Clone, Copy)]
        pub struct $view<'a>($crate::sched::pool::Node<'a>);

        #[doc = concat!("The words of a [`", stringify!($view), "`]: numbers, or addresses in a pool.")]
        #[derive(Default)]
        pub struct $writer {
            $(pub $field: u32,)*
        }

        impl $writer {
            pub fn write(self, pool: &mut $crate::sched::Pool) -> u32 {
                pool.fields(&[$(self.$field),*])
            }
        }

        const _: () = {
            #[allow(non_camel_case_types)]
            enum Index { $($field),* }

            impl<'a> $view<'a> {
                $($(#[$field_doc])*
                #[inline]
                pub fn $field(self) -> $type {
                    self.0.get(Index::$field as usize)
                })*
            }
        };

        impl<'a> $crate::sched::pool::Stored<'a> for $view<'a> {
            fn read(parent: $crate::sched::pool::Node<'a>, word: u32) -> Self {
                Self(parent.child(word))
            }
        }

        impl PartialEq for $view<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.0.address() == other.0.address()
            }
        }

        impl Eq for $view<'_> {}

        impl std::hash::Hash for $view<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.address().hash(state);
            }
        }

        impl std::fmt::Debug for $view<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}@{}", stringify!($view), self.0.address())
            }
        }
    };
}

/// Declares an enum that is stored as one word. An unknown word reads as the first case.
macro_rules! tag {
    ($(#[$doc:meta])* $name:ident { $($(#[$case_doc:meta])* $case:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$case_doc])* $case,)* }

        impl $crate::sched::pool::Stored<'_> for $name {
            fn read(_: $crate::sched::pool::Node, word: u32) -> Self {
                const ALL: &[$name] = &[$($name::$case),*];
                *ALL.get(word as usize).unwrap_or(&ALL[0])
            }
        }
    };
}

pub(super) use {node, tag};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_lists_are_stored_once_and_read_back() {
        let mut pool = Pool::default();
        let (name, numbers) = (pool.text("Port0"), pool.list(&[7, 8]));
        assert_eq!((pool.list(&[7, 8]), pool.list(&[])), (numbers, 0));
        let root = pool.list(&[name, numbers]);
        let bytes = pool.finish(root);
        let root = Node::root(&bytes).unwrap();
        assert_eq!(root.get::<&str>(0), "Port0");
        assert_eq!(Vec::from_iter(root.get::<List<u32>>(1).iter()), [7, 8]);
        assert_eq!(root.get::<Option<&str>>(2), None);
        assert!(Node::root(b"not a pack").is_none());
    }
}
