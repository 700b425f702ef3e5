//! Loading a limiter from its key, and drafting what to write back.
//!
//! ```text
//! head = flags | time of the write | [next turn] | [blocks] | [policy] | meter...
//! ```

use super::Limiter;
use crate::algorithms::Meter;
use crate::bounds::{MAX_DURATION, MAX_RULES};
use crate::error::{Decoded, intact};
use crate::format::{Frame, Writer};
use crate::time::Stamp;
use crate::{Clock, Draft, Kind, Lifetime, Result, Rule};

const METER_COUNT: u64 = 0b1111;
pub(super) const ONE_METER: u64 = 1;
pub(super) const REPLAYED: u64 = 1 << 4;
const BOOKED: u64 = 1 << 5;
const HAS_POLICY: u64 = 1 << 6;
const HAS_BLOCKS: u64 = 1 << 7;
const QUIET: u64 = 1 << 8;
const ALL_FLAGS: u64 = 2 * QUIET - 1;

impl<'a> Limiter<'a> {
    /// Fills a new limiter from a key's bytes (`None` if it does not exist) as of `clock`.
    #[inline(always)]
    pub fn load(&mut self, stored: Option<&'a [u8]>, clock: Clock) -> Result<()> {
        if let Some(stored) = stored {
            self.stored = stored;
            self.read(Frame::open(stored, Kind::Limiter)?, clock)?;
        } else {
            self.time = clock.meet(Stamp::default());
            self.next_turn = self.time.now;
        }
        Ok(())
    }

    #[inline(always)]
    fn read(&mut self, mut frame: Frame<'a>, clock: Clock) -> Decoded<()> {
        let head = &mut frame.head;
        let flags = head.number(ALL_FLAGS)?;
        self.time = clock.meet(Stamp { at: head.unix_time()?, replayed: flags & REPLAYED != 0 });
        self.changed = self.time.reanchored;
        let (origin, now) = (self.time.origin, self.time.now);

        let booked_until = origin + if flags & BOOKED != 0 { head.span(MAX_DURATION)? } else { 0 };
        self.next_turn = booked_until.max(now);
        self.blocks.quiet = flags & QUIET != 0;
        if flags & HAS_BLOCKS != 0 {
            self.blocks.read(head, origin)?;
            self.blocks.advance(now);
        }
        if flags & HAS_POLICY != 0 {
            self.policy.read(head)?;
        }
        intact(flags & METER_COUNT <= MAX_RULES as u64)?;
        for _ in 0..flags & METER_COUNT {
            let (rule, stored_rule) = Rule::read(&mut frame.head)?;
            // Read where it will stay, since a meter is too large to move for nothing.
            let index = self.meters.len();
            self.meters.push(Meter::unused(rule, now, booked_until));
            let meter = &mut self.meters[index];
            meter.stored_rule = stored_rule;
            meter.read(&mut frame, origin, booked_until)?;
            meter.advance(now, self.next_turn)?;
            if flags & BOOKED != 0 {
                meter.pass_turns(now, booked_until);
            }
            if !meter.matters(now) {
                self.meters.truncate(index);
            }
        }
        frame.head.finish()
    }

    /// Drafts the key's next value, and says whether there is anything to write.
    ///
    /// Read decisions and reports first: this uses the limiter up.
    #[inline(always)]
    pub fn save(&mut self, draft: &mut Draft) -> Result<bool> {
        if self.changed {
            self.write(draft)?;
        }
        Ok(self.changed)
    }

    fn write(&mut self, draft: &mut Draft) -> Decoded<()> {
        let (now, next_turn) = (self.time.now, self.next_turn);
        if !self.meters.iter().all(Meter::in_use) {
            self.meters.retain(|meter| meter.matters(now));
        }
        let (mut needed_until, mut longest_window) = (next_turn.max(self.blocks.needed_until()), 0);
        for meter in &self.meters {
            needed_until = needed_until.max(meter.needed_until());
            longest_window = longest_window.max(meter.rule.window());
        }
        let policy = self.policy.if_any();
        let lifetime = if policy.is_some() || self.blocks.is_forever() {
            Lifetime::Forever
        } else {
            self.time.lifetime(needed_until, longest_window)
        };

        let mut out = Writer::new(draft, self.stored, lifetime);
        for meter in &mut self.meters {
            meter.write_table(&mut out, now)?;
        }
        self.meters.iter_mut().rev().for_each(|meter| meter.write_log(&mut out));

        let stamp = self.time.stamp(needed_until);
        let has_blocks = !self.blocks.is_empty(now);
        out.begin_head();
        out.flags(&[
            (true, self.meters.len() as u64),
            (stamp.replayed, REPLAYED),
            (next_turn > now, BOOKED),
            (policy.is_some(), HAS_POLICY),
            (has_blocks, HAS_BLOCKS),
            (self.blocks.quiet, QUIET),
        ]);
        out.unix_time(stamp.at);
        if next_turn > now {
            out.span(next_turn - now);
        }
        if has_blocks {
            self.blocks.write(&mut out, now);
        }
        if let Some(policy) = policy {
            policy.write(&mut out);
        }
        self.meters.iter().for_each(|meter| meter.write_head(&mut out, now, next_turn));
        out.finish(Kind::Limiter);
        Ok(())
    }
}
