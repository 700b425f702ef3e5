//! Settling an estimate after the work is done.

use super::Limiter;
use crate::{Algorithm, Error, Millis, Policy, Result};

impl Limiter<'_> {
    /// Charges `by` units now, or refunds them from a charge sent `ago`. Nothing refuses it.
    ///
    /// Returns the fewest units that an adjusted rule has left, if any rule is adjusted.
    pub fn adjust(
        &mut self,
        policy: Option<&Policy>,
        by: i64,
        ago: Option<Millis>,
    ) -> Result<Option<u64>> {
        if by < 0 && ago.is_none() {
            return Err(Error::invalid(
                "a negative BY needs AGO, the time since just before the charge was sent",
            ));
        }
        if !self.choose_rules(policy)? && by > 0 {
            return Err(Error::NoPolicy);
        }
        let (now, units) = (self.time.now, by.unsigned_abs());
        let mut fewest_left = None;
        for meter in &mut self.meters[..self.chosen] {
            if meter.is(Algorithm::Concurrent) {
                continue;
            }
            match by {
                _ if meter.capacity() == 0 => {}
                ..0 => self.changed |= meter.refund(now - ago.unwrap_or(0), now, units)?,
                0 => {}
                1.. => {
                    meter.charge_extra(now, units)?;
                    self.blocks.note_charge(now);
                    self.changed = true;
                }
            }
            fewest_left = Some(meter.left().min(fewest_left.unwrap_or(u64::MAX)));
        }
        Ok(fewest_left)
    }
}
