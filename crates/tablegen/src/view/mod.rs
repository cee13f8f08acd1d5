//! The view that users have of the records: small `Copy` handles that borrow [`Records`].

mod convert;
mod record;
mod records;
mod value;

pub use convert::FromValue;
pub use record::{Class, Field, Record};
pub use records::Records;
pub use value::{Bit, Bits, Dag, DagArg, List, Unresolved, Value};

/// Makes a handle compare and hash by its `key`, and debug-print as it displays.
macro_rules! identify_by {
    ($($handle:ident . $key:ident),*) => {$(
        impl PartialEq for $handle<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.$key == other.$key && std::ptr::eq(self.records, other.records)
            }
        }

        impl Eq for $handle<'_> {}

        impl std::hash::Hash for $handle<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.$key.hash(state);
            }
        }

        impl std::fmt::Debug for $handle<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )*};
}
use identify_by;
