//! Keeping refunds away from turns that are still booked.

use crate::Millis;
use crate::bounds::{MAX_DURATION, MAX_EXACT};
use crate::error::Decoded;
use crate::format::{Reader, Writer};

/// The least usage that any booked turn found. A larger refund would take that turn's own units.
///
/// Turns are not stored one by one, so they are kept in two groups. The earlier is dropped once
/// its last turn has come, which lets refunds go on under a backlog that never ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct RefundCap {
    earlier: u64,
    earlier_until: Millis,
    later: u64,
}

impl Default for RefundCap {
    fn default() -> Self {
        Self { earlier: MAX_EXACT, earlier_until: 0, later: MAX_EXACT }
    }
}

impl RefundCap {
    pub fn units(&self) -> u64 {
        self.earlier.min(self.later)
    }

    pub fn note_turn(&mut self, usage_found: u64) {
        self.later = self.later.min(usage_found);
    }

    /// Follows a change of usage that comes before every booked turn.
    pub fn follow(&mut self, before: u64, after: u64) {
        for cap in [&mut self.earlier, &mut self.later] {
            *cap = (*cap + after).saturating_sub(before).min(MAX_EXACT);
        }
    }

    #[cold]
    #[inline(never)]
    pub fn advance(&mut self, now: Millis, booked_until: Millis) {
        if now >= booked_until {
            *self = Self::default();
        } else if now >= self.earlier_until {
            *self = Self { earlier: self.later, earlier_until: booked_until, later: MAX_EXACT };
        }
    }

    #[cold]
    #[inline(never)]
    pub fn read(head: &mut Reader, origin: Millis) -> Decoded<Self> {
        let (earlier, later) = (head.number(MAX_EXACT)?, head.number(MAX_EXACT)?);
        Ok(Self { earlier, later, earlier_until: origin + head.span(MAX_DURATION)? })
    }

    #[cold]
    #[inline(never)]
    pub fn write(&self, head: &mut Writer, now: Millis) {
        head.number(self.earlier);
        head.number(self.later);
        head.span((self.earlier_until - now).max(0));
    }
}
