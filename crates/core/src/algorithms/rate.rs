//! The few questions that every rate algorithm answers.

use crate::error::Decoded;
use crate::format::{Frame, Writer};
use crate::{Millis, Rule};

/// The usage of one rate rule. It stands at a time, `as_of`, that its owner keeps.
pub(crate) trait Rate<'a>: Default {
    /// Moves on from the time that it stood at.
    fn advance(&mut self, rule: &Rule, from: Millis, to: Millis) -> Decoded<()>;

    /// Units in use, rounded up.
    fn used(&self, rule: &Rule) -> u64;

    /// When at most `units` will be in use. `None` if that is so already.
    fn falls_to(&self, rule: &Rule, as_of: Millis, units: u64) -> Decoded<Option<Millis>>;

    /// When nothing will be in use. `None` if that is so already.
    fn unused_at(&self, rule: &Rule, as_of: Millis) -> Option<Millis>;

    /// Until when it must be stored, given its [`Rate::unused_at`].
    fn needed_until(&self, _rule: &Rule, unused_at: Option<Millis>) -> Millis {
        unused_at.unwrap_or(0)
    }

    /// Counts `units` from `at`, for a call made at `now`. `at` is `as_of`, except for a charge
    /// after the fact on a key that is booked ahead.
    fn charge(&mut self, rule: &Rule, now: Millis, at: Millis, units: u64) -> Decoded<()>;

    /// Fills a new value from what [`Rate::write_log`] and [`Rate::write_head`] wrote.
    fn read(&mut self, frame: &mut Frame<'a>, rule: &Rule, as_of: Millis) -> Decoded<()>;

    /// Writes what is too large for the head.
    fn write_log(&mut self, _out: &mut Writer) {}

    fn write_head(&self, head: &mut Writer, rule: &Rule, as_of: Millis);
}
