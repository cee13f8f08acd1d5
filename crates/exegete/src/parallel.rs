//! rayon's pool, which starts on demand: that takes as long as a small job does.

use std::sync::Once;

use rayon::prelude::*;

use crate::failure;

/// Fewer items are done before the threads could start.
const FEWEST_SHARED: usize = 8;

/// Call it before anything uses rayon, whose own start would panic if a thread cannot start.
pub fn start() {
    static POOL: Once = Once::new();
    POOL.call_once(|| {
        if let Err(cause) = rayon::ThreadPoolBuilder::new().build_global() {
            failure::end_now(&format!("error: {}\n", no_threads(cause)));
        }
    });
}

pub fn no_threads(cause: impl std::fmt::Display) -> String {
    format!(
        "cannot start a thread for each core: {cause}\n  \
         help: allow more processes or memory, or fewer cores with taskset"
    )
}

/// `each` of `items`, in order, on every core unless they are few.
pub fn map<'a, T: Sync, R: Send>(
    items: &'a [T],
    each: impl Fn(&'a T) -> R + Sync + Send,
) -> Vec<R> {
    if items.len() < FEWEST_SHARED {
        return items.iter().map(each).collect();
    }
    start();
    items.par_iter().map(each).collect()
}
