//! Telling a charge in the present spell of usage from one in an earlier spell.
//!
//! A refund names the time just before its charge was sent. For the charge that began a spell,
//! that is before the spell. It is still safe to refund if no earlier spell lasted until then,
//! so an unused rule remembers for a moment when its last spell ended.

use crate::Millis;
use crate::bounds::MAX_DURATION;
use crate::error::Decoded;
use crate::format::{Reader, Writer};
use crate::time::MAX_TRANSIT;

/// The longest `AGO` on a key booked furthest ahead. An older start is stored as this.
const MAX_AGE: Millis = 2 * MAX_DURATION;

#[derive(Debug)]
pub(super) struct Spell {
    /// A charge sent at or after this time is in no earlier spell.
    from: Millis,
}

impl Default for Spell {
    fn default() -> Self {
        Self { from: -MAX_AGE }
    }
}

impl Spell {
    /// For a call at `now` that finds the rule unused.
    pub fn begin(&mut self, now: Millis) {
        self.from = self.from.max(now - MAX_TRANSIT);
    }

    pub fn end(&mut self, at: Millis) {
        self.from = at;
    }

    pub fn holds(&self, sent_at: Millis) -> bool {
        sent_at >= self.from
    }

    /// When the end of a spell that lasts until `unused_at`, or is over, no longer matters.
    pub fn forgotten_at(&self, unused_at: Option<Millis>) -> Millis {
        unused_at.unwrap_or(self.from) + MAX_TRANSIT
    }

    #[inline(always)]
    pub fn read(head: &mut Reader, as_of: Millis) -> Decoded<Self> {
        Ok(Self { from: as_of - (head.span(2 * MAX_AGE)? ^ MAX_TRANSIT) })
    }

    #[inline(always)]
    pub fn write(&self, head: &mut Writer, as_of: Millis) {
        // A new key's age then takes one byte.
        head.span((as_of - self.from).min(MAX_AGE) ^ MAX_TRANSIT);
    }
}
