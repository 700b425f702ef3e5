//! Blocks on a key: an operator's, and the penalties that offences bring.

use crate::bounds::{MAX_DURATION, MAX_EXACT};
use crate::error::Decoded;
use crate::format::{Reader, Writer};
use crate::time::NEVER;
use crate::{Millis, Penalty};

/// A time at or before the key's own means "over".
#[derive(Debug, Default)]
pub(super) struct Blocks {
    /// Apart from the penalty, since `RL.RESET` keeps one and clears the other.
    operator_until: Millis,
    penalty_until: Millis,
    pub strikes: u64,
    /// How long after the last block the strikes are forgotten, and when that is.
    memory: Millis,
    forgotten_at: Millis,
    /// Nothing was charged since the last block, so a refusal is no new offence.
    pub quiet: bool,
}

impl Blocks {
    /// When the key is no longer blocked.
    pub fn until(&self) -> Millis {
        self.operator_until.max(self.penalty_until)
    }

    pub fn is_forever(&self) -> bool {
        self.operator_until == NEVER
    }

    /// The last time, short of for ever, that anything here matters.
    pub fn needed_until(&self) -> Millis {
        self.forgotten_at.max(if self.is_forever() { 0 } else { self.operator_until })
    }

    pub fn is_empty(&self, now: Millis) -> bool {
        self.operator_until.max(self.forgotten_at) <= now
    }

    pub fn advance(&mut self, now: Millis) {
        if self.forgotten_at <= now && !self.is_forever() {
            self.forget_offences();
        }
    }

    pub fn note_charge(&mut self, now: Millis) {
        self.quiet &= self.until() > now;
    }

    /// Starts the penalty for a refusal, if that is an offence. Says whether it was.
    #[cold]
    #[inline(never)]
    pub fn punish(&mut self, penalty: Penalty, now: Millis) -> bool {
        if self.quiet || self.until() > now {
            return false;
        }
        self.penalty_until = now + penalty.block_after(self.strikes);
        self.strikes = (self.strikes + 1).min(MAX_EXACT);
        self.memory = penalty.memory();
        self.forgotten_at = self.penalty_until + self.memory;
        self.quiet = true;
        true
    }

    /// Blocks the key until `until`, and says whether that lengthened the operator's block.
    pub fn block(&mut self, until: Millis) -> bool {
        if self.strikes > 0 && until != NEVER {
            self.forgotten_at = self.forgotten_at.max(until + self.memory);
        }
        let longer = until > self.operator_until;
        (self.operator_until, self.quiet) = (self.operator_until.max(until), true);
        longer
    }

    pub fn lift(&mut self) {
        *self = Self { quiet: self.quiet, ..Self::default() };
    }

    pub fn forget_offences(&mut self) {
        *self = Self { operator_until: self.operator_until, quiet: self.quiet, ..Self::default() };
    }

    #[cold]
    #[inline(never)]
    pub fn read(&mut self, head: &mut Reader, origin: Millis) -> Decoded<()> {
        self.operator_until = match head.span(MAX_DURATION + 1)? {
            0 => NEVER,
            span => origin + span - 1,
        };
        self.strikes = head.number(MAX_EXACT)?;
        if self.strikes > 0 {
            let left = head.span(MAX_DURATION)?;
            self.memory = head.span(MAX_DURATION)?;
            self.penalty_until = origin + left;
            self.forgotten_at = self.penalty_until + head.span(2 * MAX_DURATION - left)?;
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    pub fn write(&self, head: &mut Writer, now: Millis) {
        head.span(if self.is_forever() { 0 } else { (self.operator_until - now).max(0) + 1 });
        head.number(self.strikes);
        if self.strikes > 0 {
            let penalty_until = self.penalty_until.max(now);
            head.span(penalty_until - now);
            head.span(self.memory);
            head.span((self.forgotten_at - penalty_until).max(0));
        }
    }
}
