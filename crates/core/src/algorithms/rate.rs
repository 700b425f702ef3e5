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

    /// Counts `units` from `at`, which is earlier than `as_of` only on a key booked ahead.
    fn charge(&mut self, rule: &Rule, at: Millis, units: u64) -> Decoded<()>;

    /// Fills a new value from what [`Rate::write_log`] and [`Rate::write_head`] wrote.
    fn read(&mut self, frame: &mut Frame<'a>, rule: &Rule, as_of: Millis) -> Decoded<()>;

    /// Writes what is too large for the head.
    fn write_log(&mut self, _out: &mut Writer) {}

    fn write_head(&self, head: &mut Writer, as_of: Millis);
}
