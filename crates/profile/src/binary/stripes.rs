//! Goes through a mapped binary in stripes, so that little of it is in memory at a time.

use super::{Binary, FunctionId};

const SMALLEST_STRIPE: usize = 1 << 17;
/// The pages of the symbols come back after each stripe, so there are only this many in a file.
const MOST_STRIPES: usize = 64;

impl<'a> Binary<'a> {
    /// For a mapped file: `release` is called whenever the pages read so far may leave memory.
    pub fn releasing_with(self, release: impl Fn() + Send + Sync + 'a) -> Self {
        release();
        Self {
            release: Some(Box::new(release)),
            ..self
        }
    }

    pub(crate) fn release(&self) {
        self.release.as_ref().inspect(|release| release());
    }

    fn stripe_size(&self) -> usize {
        SMALLEST_STRIPE.max(self.layout.file.len() / MOST_STRIPES)
    }

    fn releasing<T>(&self, mut stripes: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || {
            self.release();
            stripes.next()
        })
    }

    /// `items`, in runs whose functions lie near each other.
    pub(crate) fn code_stripes<'i, T>(
        &self,
        items: &'i [T],
        function: impl Fn(&T) -> FunctionId,
    ) -> impl Iterator<Item = &'i [T]> {
        let size = self.stripe_size() as u64;
        let stripe = move |item: &T| self.function(function(item)).address / size;
        self.releasing(items.chunk_by(move |a, b| stripe(a) == stripe(b)))
    }

    /// A table of the file, in parts.
    pub(crate) fn table_stripes<'i, T>(&self, table: &'i [T]) -> impl Iterator<Item = &'i [T]> {
        self.releasing(table.chunks(self.stripe_size() / size_of::<T>()))
    }
}
