//! Compares results with fresh sweeps: on a quiet machine, and while another core is busy.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use exegete_results::{Results, Side, Status, Tolerance};

use crate::sweep::{self, report_share};

/// A figure is off by a factor if one run gives this many times the other's.
const FACTOR: f64 = 1.5;

pub fn judge(first: &Results) -> Result<bool> {
    let quiet = compare("a second sweep", first, &sweep::measure(&[])?);
    let is_done = AtomicBool::new(false);
    let loaded = std::thread::scope(|scope| {
        scope.spawn(|| keep_busy(&is_done));
        let results = sweep::measure(&[]);
        is_done.store(true, Relaxed);
        results
    })?;
    Ok(compare("a sweep beside a busy thread", first, &loaded) && quiet)
}

/// Arithmetic over more memory than a core's own caches hold.
fn keep_busy(is_done: &AtomicBool) {
    let mut memory = vec![1u64; 1 << 21];
    while !is_done.load(Relaxed) {
        memory
            .iter_mut()
            .for_each(|word| *word = word.wrapping_mul(0x9e37_79b9).rotate_left(7));
        std::hint::black_box(&mut memory);
    }
}

fn compare(what: &str, first: &Results, second: &Results) -> bool {
    let comparison = first.compare(second, Tolerance(0.03));
    let is_met = report_share(
        &format!("figures within 3% or 0.03 cycles in {what}"),
        comparison.agreeing,
        comparison.compared,
        99.0,
    );
    let is_ok = |opcode: &str| {
        [first, second].iter().all(|results| {
            results
                .rows
                .iter()
                .any(|row| row.opcode == opcode && row.status == Status::Ok)
        })
    };
    let mut far_off = 0;
    for difference in &comparison.differences {
        if let (Side::Figure(a), Side::Figure(b)) = (&difference.first, &difference.second)
            && a.max(*b) > FACTOR * a.min(*b)
            && is_ok(difference.opcode)
        {
            println!(
                "  {:<24} {}: {a} and {b}",
                difference.opcode, difference.metric
            );
            far_off += 1;
        }
    }
    println!("ok figures that are off by a factor of {FACTOR}: {far_off}");
    is_met && far_off == 0
}
