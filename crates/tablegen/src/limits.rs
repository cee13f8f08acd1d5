//! The sizes past which input is refused. Each is far above what LLVM's targets need.

/// Bytes of source text, counting a file each time that it is included.
pub const SOURCE_BYTES: usize = 128 << 20;
/// `include` directives in all.
pub const INCLUDES: usize = 50_000;
/// Files that are being included at one time.
pub const INCLUDE_DEPTH: usize = 200;
/// Nesting of statements and expressions, in the source and in computed values.
pub const NESTING: usize = 2_000;
/// Nesting of `!foreach`, `!filter` and `!foldl` in one expression.
pub const ITERATOR_NESTING: usize = 24;
/// Nesting of evaluation, through operators, fields and classes that instantiate each other.
pub const RECURSION: usize = 30_000;
/// The width of a `bits` value.
pub const BITS: usize = 8_191;
/// Elements of a list, or arguments of a dag.
pub const ELEMENTS: usize = 1 << 20;
/// Parts of one value, counting those of nested values, each bit, and each 16 bytes of text.
pub const VALUE_PARTS: usize = 1 << 24;
/// Bytes of a string.
pub const STRING_BYTES: usize = 16 << 20;
/// Fields of a record, or template arguments of a class.
pub const FIELDS: usize = 10_000;
/// Fields that the enclosing `let` statements set.
pub const LETS: usize = 2_000;
/// Superclasses of a record, direct or not.
pub const SUPERCLASSES: usize = 2_000;
/// Steps of evaluation that one statement may cause. A loop or a multiclass counts as one.
pub const STEPS: usize = 20_000_000;
/// Steps of evaluation in all, and [`STEPS_PER_TOKEN`] more for each token of source. A short file
/// that asks for endless work thus ends soon, and a long one has the room that it needs.
pub const TOTAL_STEPS: usize = 100_000_000;
/// What each token adds to [`TOTAL_STEPS`].
pub const STEPS_PER_TOKEN: usize = 500;
/// States of a regular expression: about one a character, with each `{m,n}` written out.
pub const REGEX_STATES: usize = 1 << 16;
/// Nesting of groups in a regular expression.
pub const REGEX_NESTING: usize = 100;
/// Errors that one load reports.
pub const ERRORS: usize = 20;
/// Messages of `dump` that come with the error for a limit.
pub const DUMPS_BEFORE_LIMIT: usize = 1_000;
/// Bytes of records and values in all.
pub const MEMORY_BYTES: usize = 512 << 20;

pub(crate) fn exceeded(limit: usize, what: &str) -> String {
    format!("more than {limit} {what}, which is the limit")
}
