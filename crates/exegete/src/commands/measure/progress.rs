//! The progress bar, and Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use exegete_measure::Watcher;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::signals;

/// Fewer items are done before a bar could be read.
const FEWEST_SHOWN: usize = 300;

pub struct Progress {
    bar: ProgressBar,
    interrupted: Arc<AtomicBool>,
    /// Once set, a signal ends the process as it would by default.
    is_fatal: Arc<AtomicBool>,
}

impl Progress {
    /// Until this is dropped, the first Ctrl-C only asks the session to stop.
    pub fn start() -> Result<Self> {
        let [interrupted, is_fatal] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        // A script's background jobs ignore SIGINT, so that Ctrl-C leaves them running.
        for signal in [SIGINT, SIGTERM]
            .into_iter()
            .filter(|&signal| !signals::is_ignored(signal))
        {
            flag::register_conditional_default(signal, is_fatal.clone())?;
            flag::register(signal, interrupted.clone())?;
            flag::register(signal, is_fatal.clone())?;
        }
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left")?;
        Ok(Self {
            bar: ProgressBar::hidden().with_style(style),
            interrupted,
            is_fatal,
        })
    }
}

impl Watcher for Progress {
    fn begin(&self, stage: &str, total: usize) {
        // indicatif draws on standard error only if that is a terminal.
        if total >= FEWEST_SHOWN && self.bar.is_hidden() {
            self.bar
                .set_draw_target(ProgressDrawTarget::stderr_with_hz(5));
        }
        self.bar.reset();
        self.bar.set_length(total as u64);
        self.bar.set_message(stage.to_owned());
    }

    fn advance(&self, items: usize) {
        self.bar.inc(items as u64);
    }

    fn wants_stop(&self) -> bool {
        self.interrupted.load(Relaxed)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        self.is_fatal.store(true, Relaxed);
    }
}
