//! Going on after an error, without reporting what only follows from it.
//!
//! A statement that fails defines nothing. One that then misses such a name fails too, but silently.
//! Reading ends as soon as a result could differ without any name being missed.

use rustc_hash::FxHashSet;

use super::{Res, Stop, Store, Sym};
use crate::{Diagnostic, Severity, limits};

#[derive(Default)]
pub struct Recovery {
    /// The errors so far, by their index among the messages.
    errors: Vec<usize>,
    /// Whether the error under way ends the load.
    pub(super) is_fatal: bool,
    /// Whether it is for a limit.
    pub(super) is_past_limit: bool,
    /// Whether a statement has failed.
    has_losses: bool,
    /// Names that failed statements would have defined, or that an error has called unknown.
    lost: FxHashSet<Sym>,
    /// Whether a failed statement would have defined defs whose names are not known.
    lost_any_def: bool,
}

/// What a failed statement would have defined.
#[derive(Clone, Copy)]
pub enum Loss {
    Nothing,
    Name(Sym),
    UnknownDefs,
}

impl Store {
    /// Keeps the error of a statement, so that the next one can be read. It fails if none can be.
    #[cold]
    pub fn recover(&mut self, stop: Stop, loss: Loss) -> Res<()> {
        if self.recovery.is_fatal {
            return Err(stop);
        }
        self.recovery.has_losses = true;
        match loss {
            Loss::Nothing => {}
            Loss::Name(name) => _ = self.recovery.lost.insert(name),
            Loss::UnknownDefs => self.recovery.lost_any_def = true,
        }
        // A mistake in a class or a `let` shows in every record that it reaches.
        self.keep_error(|_| true);
        self.within_errors(stop)
    }

    /// Keeps the error of an assertion. Its record is complete, so nothing is lost.
    #[cold]
    pub fn recover_from_assertion(&mut self, stop: Stop) -> Res<()> {
        let message = self
            .failure
            .as_ref()
            .map(|error| error.message().to_owned());
        self.keep_error(|earlier| Some(earlier.message()) == message.as_deref());
        self.within_errors(stop)?;
        self.charge(256 + message.map_or(0, |text| text.len() / 4))
    }

    /// Moves the error to the messages, unless it shares a place with an earlier one that is `alike`.
    fn keep_error(&mut self, alike: impl Fn(&Diagnostic) -> bool) {
        let Some(error) = self.failure.take() else {
            return;
        };
        let shares_place = |earlier: &Diagnostic| {
            let mut labels = earlier.labels().iter();
            labels.any(|old| {
                error
                    .labels()
                    .iter()
                    .any(|new| new.location == old.location)
            })
        };
        let mut earlier = self.recovery.errors.iter().map(|&at| &self.warnings[at]);
        if !earlier.any(|earlier| alike(earlier) && shares_place(earlier)) {
            self.recovery.errors.push(self.warnings.len());
            self.warnings.push(error);
        }
    }

    fn within_errors(&mut self, stop: Stop) -> Res<()> {
        if self.recovery.errors.len() < limits::ERRORS {
            return Ok(());
        }
        let note = format!("reading stops after {} errors", limits::ERRORS);
        let last = self.warnings.pop().map(|error| error.note(note));
        self.warnings.extend(last);
        Err(self.fatal(stop))
    }

    /// The error for a name that stands for nothing, unless an earlier error explains that.
    #[cold]
    pub fn fail_unknown(&mut self, name: Sym, may_be_def: bool, message: String) -> Stop {
        let Recovery {
            has_losses,
            lost_any_def,
            ..
        } = self.recovery;
        let is_anonymous = has_losses && self.anonymous.could_be(self.strings.get(name));
        if !self.recovery.lost.insert(name) || may_be_def && (lost_any_def || is_anonymous) {
            return self.fail_silently();
        }
        self.fail(message)
    }

    /// Ends the load if a def may be missing, for what depends on which defs there are.
    pub fn require_all_defs(&mut self) -> Res<()> {
        if !self.recovery.has_losses {
            return Ok(());
        }
        let stop = self.fail_silently();
        Err(self.fatal(stop))
    }

    /// The store, or the first error with all the other messages.
    pub fn finish(mut self) -> Result<Self, Diagnostic> {
        self.keep_error(|_| false);
        if self.recovery.is_past_limit {
            self.drop_late_dumps();
        }
        let is_error = |message: &Diagnostic| message.severity() == Severity::Error;
        let Some(first) = self.warnings.iter().position(is_error) else {
            return Ok(self);
        };
        let later = self.warnings.split_off(first + 1);
        let error = self.warnings.remove(first);
        Err(error.among(self.warnings, later))
    }

    /// Work that never ends can dump a million messages, which would take longer to print than it did.
    fn drop_late_dumps(&mut self) {
        let (before, mut dumps) = (self.warnings.len(), 0);
        self.warnings.retain(|message| {
            let is_dump = message.severity() == Severity::Note;
            dumps += usize::from(is_dump);
            !is_dump || dumps <= limits::DUMPS_BEFORE_LIMIT
        });
        if let dropped @ 1.. = before - self.warnings.len() {
            let note = format!("{dropped} more messages of `dump` are left out");
            self.warnings.push(Diagnostic::new(Severity::Note, note));
        }
    }
}
