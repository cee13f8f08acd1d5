//! The phase times that `--time` prints.

use std::time::Instant;

use crate::failure::tell;

pub struct Stopwatch {
    prints: bool,
    last: Instant,
}

impl Stopwatch {
    pub fn new(prints: bool) -> Self {
        Self {
            prints,
            last: Instant::now(),
        }
    }

    /// Ends the phase that began at the previous call.
    pub fn lap(&mut self, phase: &str) {
        if self.prints {
            let milliseconds = self.last.elapsed().as_secs_f64() * 1e3;
            tell(format_args!("{milliseconds:10.1} ms  {phase}"));
        }
        self.last = Instant::now();
    }
}
