//! Searches in sorted lists.

/// The items whose key is `wanted`, of a list that is sorted by it.
pub(crate) fn equal_range<T, K: Ord>(sorted: &[T], wanted: K, key: impl Fn(&T) -> K) -> &[T] {
    let later = &sorted[sorted.partition_point(|item| key(item) < wanted)..];
    &later[..later.partition_point(|item| key(item) == wanted)]
}
