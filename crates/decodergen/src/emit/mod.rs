//! Writes decoders as source code. Both languages walk the same bytes, which `table` lays out.

mod cpp;
mod rust;
mod table;

pub use cpp::{CppOptions, cpp};
pub use rust::rust;

/// Appends formatted text to a `String`, which cannot fail.
macro_rules! put {
    ($text:expr, $($format:tt)*) => {{
        let _ = std::fmt::Write::write_fmt(&mut *$text, format_args!($($format)*));
    }};
}
use put;
