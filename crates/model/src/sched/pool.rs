//! The storage of a scheduling pack: entries of 32-bit words, each distinct entry stored once.
//!
//! A pack is [`MAGIC`], the four bytes of its root's address, and then entries. An address is an
//! offset in bytes, and address 0 reads as an empty entry of any kind. Numbers are LEB128.
//!
//! | entry | its first number | then |
//! |---|---|---|
//! | node | its count of fields | a number for each |
//! | list | its length times 4, plus the bytes of a word less 1 | little-endian words of that width |
//! | string | its length | its bytes |

use std::collections::HashMap;
use std::marker::PhantomData;

const MAGIC: [u8; 8] = *b"\0\0\0\0SCH2";

/// Builds a pack from the leaves up.
pub struct Pool {
    bytes: Vec<u8>,
    addresses: HashMap<Vec<u8>, u32>,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            bytes: [&MAGIC[..], &[0; 4]].concat(),
            addresses: HashMap::from([(vec![0], 0)]),
        }
    }
}

impl Pool {
    /// The address of a list of these words.
    pub fn list(&mut self, words: &[u32]) -> u32 {
        let largest = words.iter().copied().fold(1, u32::max);
        let width = largest.ilog2() as usize / 8 + 1;
        let bytes = |word: &u32| word.to_le_bytes().into_iter().take(width);
        self.intern(words.len() * 4 + width - 1, words.iter().flat_map(bytes))
    }

    /// The address of a node. Zeros at its end are left out, since they read back all the same.
    pub(super) fn fields(&mut self, words: &[u32]) -> u32 {
        let last = words.iter().rposition(|&word| word != 0).unwrap_or(0);
        self.intern(last + 1, words[..=last].iter().copied().flat_map(leb128))
    }

    /// The address of this string.
    pub fn text(&mut self, text: &str) -> u32 {
        self.intern(text.len(), text.bytes())
    }

    fn intern(&mut self, header: usize, content: impl Iterator<Item = u8>) -> u32 {
        let entry = leb128(header as u32).chain(content).collect();
        *self.addresses.entry(entry).or_insert_with_key(|entry| {
            let address = self.bytes.len();
            self.bytes.extend(entry);
            address as u32
        })
    }

    /// The finished pack.
    pub fn finish(mut self, root: u32) -> Vec<u8> {
        self.bytes[MAGIC.len()..][..4].copy_from_slice(&root.to_le_bytes());
        self.bytes
    }
}

fn leb128(number: u32) -> impl Iterator<Item = u8> {
    let rests = std::iter::successors(Some(number), |rest| (*rest > 0x7f).then_some(rest >> 7));
    rests.map(|rest| rest as u8 & 0x7f | u8::from(rest > 0x7f) << 7)
}

/// Takes a number from the start of `bytes`.
#[inline]
fn take_number(bytes: &mut &[u8]) -> u32 {
    let (mut number, mut shift) = (0, 0);
    while let Some(&byte) = bytes.split_off_first() {
        number |= u32::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            break;
        }
        shift = shift.wrapping_add(7);
    }
    number
}

/// An entry of a pack. What lies past its end, or past the pack's, reads as 0.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pack: &'a [u8],
    address: u32,
}

impl<'a> Node<'a> {
    pub(super) fn root(pack: &'a [u8]) -> Option<Self> {
        let address = u32::from_le_bytes(*pack.strip_prefix(&MAGIC)?.first_chunk()?);
        Some(Self { pack, address })
    }

    pub(super) fn address(self) -> u32 {
        self.address
    }

    pub(super) fn child(self, address: u32) -> Self {
        Self { address, ..self }
    }

    /// Its first number, and all the bytes after that.
    #[inline]
    fn open(self) -> (usize, &'a [u8]) {
        let mut rest = self.pack.get(self.address as usize..).unwrap_or_default();
        (take_number(&mut rest) as usize, rest)
    }

    #[inline]
    pub(super) fn field<T: Stored<'a>>(self, index: usize) -> T {
        let (count, mut rest) = self.open();
        let numbers = (0..=index).map(|_| take_number(&mut rest));
        let word = (index < count).then(|| numbers.fold(0, |_, number| number));
        T::read(self, word.unwrap_or(0))
    }
}

/// What one word can stand for.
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
        let (length, rest) = parent.child(word).open();
        str::from_utf8(rest.get(..length).unwrap_or_default()).unwrap_or_default()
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
        self.0.open().0 / 4
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    pub fn get(self, index: usize) -> Option<T> {
        self.words().nth(index).map(|word| self.item(word))
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = T> + Clone + use<'a, T> {
        self.words().map(move |word| self.item(word))
    }

    #[inline]
    fn words(self) -> std::slice::ChunksExact<'a, u8> {
        let (header, rest) = self.0.open();
        let (length, width) = (header / 4, header % 4 + 1);
        let words = rest.get(..length * width).unwrap_or_default();
        words.chunks_exact(width)
    }

    #[inline]
    fn item(self, word: &[u8]) -> T {
        let word = (word.iter()).rfold(0, |high, &byte| high << 8 | u32::from(byte));
        T::read(self.0, word)
    }
}

/// Declares a view of a node, and the struct that writes one.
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
                    self.0.field(Index::$field as usize)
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
        let root = pool.fields(&[name, numbers]);
        let bytes = pool.finish(root);
        let root = Node::root(&bytes).unwrap();
        assert_eq!(root.field::<&str>(0), "Port0");
        assert_eq!(Vec::from_iter(root.field::<List<u32>>(1).iter()), [7, 8]);
        assert_eq!(root.field::<Option<&str>>(2), None);
        assert!(Node::root(b"not a pack").is_none());
    }

    #[test]
    fn words_of_every_width_read_back() {
        let words = Vec::from_iter((0..32).flat_map(|bit| [u32::MAX >> (31 - bit), 1 << bit]));
        let mut pool = Pool::default();
        let lists = Vec::from_iter((0..=words.len()).map(|length| pool.list(&words[..length])));
        let root = pool.fields(&words);
        let bytes = pool.finish(root);
        let root = Node::root(&bytes).unwrap();
        for (index, &word) in words.iter().enumerate() {
            assert_eq!(root.field::<u32>(index), word);
            let list = List::<u32>::read(root, lists[index + 1]);
            assert_eq!(Vec::from_iter(list.iter()), words[..=index]);
            assert_eq!((list.get(index), list.get(index + 1)), (Some(word), None));
        }
    }
}
