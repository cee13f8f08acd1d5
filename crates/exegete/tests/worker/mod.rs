//! Watches a sweep's worker from outside.

use std::fs;
use std::process::Child;
use std::time::Duration;

/// Returns once `sweep` has started a worker, which it does after its signal handlers are in place.
pub fn wait_for_start(sweep: &mut Child) {
    let has_child = |thread: fs::DirEntry| {
        fs::read(thread.path().join("children")).is_ok_and(|children| !children.is_empty())
    };
    let threads = format!("/proc/{}/task", sweep.id());
    while !fs::read_dir(&threads).unwrap().flatten().any(has_child) {
        assert_eq!(sweep.try_wait().unwrap(), None, "it ended with no worker");
        std::thread::sleep(Duration::from_millis(5));
    }
}
