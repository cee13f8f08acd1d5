//! Writes all records in the formats of llvm-tblgen's dumps.

mod json;
mod text;

use std::{fmt, io};

pub use json::write_json;
pub use text::{write_detailed_records, write_records};

use crate::store::{Head, Span, Store};

/// Gathers the many small pieces of a dump into large writes.
struct Sink<'a> {
    out: &'a mut dyn io::Write,
    buffer: Vec<u8>,
    outcome: io::Result<()>,
}

const BUFFER_BYTES: usize = 1 << 16;

impl Sink<'_> {
    #[cold]
    fn flush(&mut self) -> fmt::Result {
        self.outcome = self.out.write_all(&self.buffer);
        self.buffer.clear();
        if self.outcome.is_ok() {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}

impl fmt::Write for Sink<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.buffer.extend_from_slice(text.as_bytes());
        if self.buffer.len() < BUFFER_BYTES {
            Ok(())
        } else {
            self.flush()
        }
    }
}

fn stream(out: &mut dyn io::Write, write: impl FnOnce(&mut Sink) -> fmt::Result) -> io::Result<()> {
    let mut sink = Sink {
        out,
        buffer: Vec::with_capacity(2 * BUFFER_BYTES),
        outcome: Ok(()),
    };
    // The only error is that of `out`, which the sink keeps.
    let _ = write(&mut sink).and_then(|()| sink.flush());
    sink.outcome
}

/// `file:line`, with the file's name alone.
fn short_place(store: &Store, span: Span) -> String {
    let location = store.places.locate(span);
    format!(
        "{}:{}",
        location.path().file_name().unwrap_or_default().display(),
        location.line()
    )
}

/// The definition of a record and the `defm`s that LLVM lists for it.
fn short_places(store: &Store, head: &Head) -> Vec<String> {
    store
        .places
        .chain(head.place)
        .iter()
        .filter(|place| !place.indirect)
        .map(|place| short_place(store, place.span))
        .collect()
}
