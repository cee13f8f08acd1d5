//! The error that ends a statement, and the budgets whose exhaustion is one.

use super::{Head, Span, Store};
use crate::{Diagnostic, limits};

/// Says that the store holds an error. It is empty so that results stay in registers.
#[derive(Debug)]
pub struct Stop(());

pub type Res<T> = Result<T, Stop>;

/// A recursion that fails would otherwise point at each of its thousands of levels.
const MAX_LABELS: usize = 8;
/// The steps between two looks at the limits.
const INSTALMENT: isize = 1 << 16;
/// What each distinct string or value adds to the total of steps: interning it misses the cache.
const STEPS_TO_INTERN: usize = 40;

#[derive(Default)]
pub struct Budget {
    /// Steps left before the next look at the limits.
    credit: isize,
    /// Steps of this statement, counting `credit` as spent.
    steps: usize,
    /// Steps of the statements before it.
    earlier_steps: usize,
    tokens: usize,
    /// Bytes held outside the store's tables.
    retained: usize,
}

impl Store {
    /// Records an error. Callers add its places as it passes through them.
    #[cold]
    pub fn fail(&mut self, message: impl Into<String>) -> Stop {
        self.fail_with(Diagnostic::error(message))
    }

    #[cold]
    pub fn fail_with(&mut self, error: Diagnostic) -> Stop {
        self.failure = Some(error);
        Stop(())
    }

    #[cold]
    pub fn fail_at(&mut self, span: Span, message: impl Into<String>) -> Stop {
        let stop = self.fail(message);
        self.blame(stop, span, "")
    }

    /// Adds a place to the error.
    #[cold]
    pub fn blame(&mut self, stop: Stop, span: Span, text: &str) -> Stop {
        let location = self.places.locate(span);
        self.failure = self.failure.take().map(|error| {
            let labels = error.labels();
            if labels.len() >= MAX_LABELS || labels.iter().any(|label| label.location == location) {
                return error;
            }
            error.label(location, text)
        });
        stop
    }

    /// Gives the error a place, if it has none.
    #[cold]
    pub fn locate(&mut self, stop: Stop, span: Span) -> Stop {
        if self.is_located() {
            stop
        } else {
            self.blame(stop, span, "")
        }
    }

    pub fn is_located(&self) -> bool {
        self.failure
            .as_ref()
            .is_some_and(|error| error.location().is_some())
    }

    /// Adds the definition and the instantiations of a record to the error.
    #[cold]
    pub fn blame_record(&mut self, mut stop: Stop, head: &Head) -> Stop {
        for (index, place) in self.places.chain(head.place).into_iter().enumerate() {
            let text = match index {
                0 if self.is_located() => "in this record",
                0 => "",
                _ => "instantiated here",
            };
            stop = self.blame(stop, place.span, text);
        }
        stop
    }

    #[cold]
    pub fn advise(&mut self, stop: Stop, help: impl Into<String>) -> Stop {
        self.failure = self.failure.take().map(|error| error.help(help));
        stop
    }

    /// Makes the error end the load.
    #[cold]
    pub fn fatal(&mut self, stop: Stop) -> Stop {
        self.recovery.is_fatal = true;
        stop
    }

    pub(super) fn fail_silently(&mut self) -> Stop {
        self.failure = None;
        Stop(())
    }

    #[inline]
    pub fn within(&mut self, count: usize, limit: usize, what: &str) -> Res<()> {
        if count > limit {
            Err(self.exceed(limit, what))
        } else {
            Ok(())
        }
    }

    #[cold]
    fn exceed(&mut self, limit: usize, what: &str) -> Stop {
        let stop = self.fail(limits::exceeded(limit, what));
        self.recovery.is_past_limit = true;
        self.fatal(stop)
    }

    pub fn start_statement(&mut self) {
        self.budget.earlier_steps += std::mem::take(&mut self.budget.steps);
    }

    /// Accounts for tokens that were read.
    pub fn count_tokens(&mut self, count: usize) -> Res<()> {
        self.budget.tokens += count;
        self.charge(count / 8)
    }

    /// Accounts for work. A step takes some nanoseconds, and allocates a few words at most.
    #[inline(always)]
    pub fn charge(&mut self, steps: usize) -> Res<()> {
        self.budget.credit -= steps as isize;
        if self.budget.credit < 0 {
            self.audit()
        } else {
            Ok(())
        }
    }

    /// Accounts for memory that is kept outside the store's tables.
    pub fn retain(&mut self, bytes: usize) -> Res<()> {
        self.budget.retained += bytes;
        self.charge(bytes / 8)
    }

    /// Makes the next step fail.
    pub fn exhaust(&mut self) {
        self.budget.credit = -(limits::STEPS as isize);
    }

    pub fn release(&mut self, bytes: usize) {
        self.budget.retained = self.budget.retained.saturating_sub(bytes);
    }

    #[cold]
    fn audit(&mut self) -> Res<()> {
        self.budget.steps += (INSTALMENT - self.budget.credit) as usize;
        self.budget.credit = INSTALMENT;
        self.within(
            self.budget.steps,
            limits::STEPS,
            "steps of evaluation in one statement",
        )?;
        self.within_total_steps()?;
        self.within(
            self.bytes() + self.budget.retained,
            limits::MEMORY_BYTES,
            "bytes of records and values",
        )
    }

    fn within_total_steps(&mut self) -> Res<()> {
        use limits::{STEPS_PER_TOKEN, TOTAL_STEPS};
        let interned = self.strings.count() + self.nodes.count();
        let steps = self.budget.earlier_steps + self.budget.steps + STEPS_TO_INTERN * interned;
        let limit = TOTAL_STEPS + STEPS_PER_TOKEN * self.budget.tokens;
        self.within(steps, limit, "steps of evaluation in all")
            .map_err(|stop| {
                let rule = format!("{TOTAL_STEPS}, and {STEPS_PER_TOKEN} for each token of source");
                self.advise(stop, format!("the limit is {rule}"))
            })
    }
}
