//! Changes to a key that charge nothing: leases, blocks, resets and the stored policy.

use super::Limiter;
use crate::time::NEVER;
use crate::{Policy, Result, Wait};

impl Limiter<'_> {
    /// Ends the lease of `id`, and says whether it held one.
    pub fn release(&mut self, id: &[u8]) -> Result<bool> {
        self.end_leases(id, false)
    }

    /// Restarts the lease of `id`, and says whether it held one.
    pub fn renew(&mut self, id: &[u8]) -> Result<bool> {
        self.end_leases(id, true)
    }

    fn end_leases(&mut self, id: &[u8], renew: bool) -> Result<bool> {
        let mut held = false;
        for meter in &mut self.meters {
            held |= meter.end_lease(id, self.time.now, renew)?;
        }
        self.changed |= held;
        Ok(held)
    }

    /// Blocks the key for at least `length`, and returns what is left of its block.
    pub fn block(&mut self, length: Wait) -> Wait {
        self.changed |= self.blocks.block(match length {
            Wait::For(length) => self.time.now + length,
            Wait::Never => NEVER,
        });
        self.time.until(self.blocks.until())
    }

    /// Lifts any block and forgets offences. Says whether there was a block.
    pub fn unblock(&mut self) -> bool {
        let was_blocked = self.blocks.until() > self.time.now;
        self.changed |= !self.blocks.is_empty(self.time.now);
        self.blocks.lift();
        was_blocked
    }

    /// Clears usage, leases, bookings and penalties, and keeps what an operator put there.
    pub fn reset(&mut self) {
        self.meters.clear();
        self.next_turn = self.time.now;
        self.blocks.forget_offences();
        self.changed = !self.stored.is_empty();
    }

    /// The stored policy.
    pub fn policy(&self) -> Option<&Policy> {
        self.policy.if_any()
    }

    /// Stores a policy, which from the next call on replaces any that calls bring.
    pub fn set_policy(&mut self, policy: &Policy) {
        self.changed |= self.policy != *policy;
        self.policy.clone_from(policy);
    }

    /// Removes the stored policy, and says whether there was one.
    pub fn delete_policy(&mut self) -> bool {
        let had_one = self.policy().is_some();
        self.policy = Policy::empty();
        self.changed |= had_one;
        had_one
    }
}
