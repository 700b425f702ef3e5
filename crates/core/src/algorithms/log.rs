//! A time-ordered log of charges that decodes only the entries that a call touches.

use smallvec::SmallVec;

use crate::Millis;
use crate::bounds::{MAX_DURATION, MAX_EXACT};
use crate::error::{Decoded, intact, present};
use crate::format::{Frame, Reader, Writer};

/// The longest stretch that a log's stored times can cover: a window, and the gap before it.
const MAX_STRETCH: Millis = 2 * MAX_DURATION;

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub at: Millis,
    pub units: u64,
}

/// Entries still in their stored form: pairs of a gap since the previous entry, and units.
#[derive(Clone, Copy, Debug, Default)]
struct Packed<'a> {
    entries: Reader<'a>,
    /// What the first entry's gap counts from.
    before: Millis,
    /// The last entry's time.
    last: Millis,
}

impl Packed<'_> {
    fn is_empty(&self) -> bool {
        self.entries.0.is_empty()
    }

    #[inline(always)]
    fn pop_oldest(&mut self) -> Decoded<Entry> {
        self.before += self.entries.span(self.last - self.before)?;
        Ok(Entry { at: self.before, units: self.entries.number(MAX_EXACT)? })
    }

    #[inline(always)]
    fn pop_newest(&mut self) -> Decoded<Entry> {
        let entry = Entry { at: self.last, units: self.entries.last_number(MAX_EXACT)? };
        self.last -= self.entries.last_number((self.last - self.before) as u64)? as Millis;
        Ok(entry)
    }
}

#[derive(Debug, Default)]
pub(super) struct Log<'a> {
    packed: Packed<'a>,
    /// The entries after the packed ones, newest first. Empty only if the log is.
    pub recent: SmallVec<[Entry; 2]>,
    /// The sum of every entry's units.
    pub total: u64,
    /// How much [`Log::write_body`] wrote.
    body_len: usize,
}

impl<'a> Log<'a> {
    pub fn packed_len(&self) -> usize {
        self.packed.entries.0.len()
    }

    /// Forgets the entries made at or before `time`.
    #[inline(always)]
    pub fn drop_through(&mut self, time: Millis) -> Decoded<()> {
        let Some(&newest) = self.recent.first().filter(|newest| newest.at > time) else {
            *self = Self::default();
            return Ok(());
        };
        while !self.packed.is_empty() {
            let mut rest = self.packed;
            let oldest = rest.pop_oldest()?;
            if oldest.at > time {
                return intact(self.total >= newest.units);
            }
            self.total = present(self.total.checked_sub(oldest.units))?;
            self.packed = rest;
        }
        if self.total == newest.units { Ok(()) } else { self.drop_unpacked_through(time) }
    }

    #[cold]
    fn drop_unpacked_through(&mut self, time: Millis) -> Decoded<()> {
        while let Some(&oldest) = self.recent.last().filter(|oldest| oldest.at <= time) {
            self.total = present(self.total.checked_sub(oldest.units))?;
            self.recent.pop();
        }
        intact(self.total == self.recent.iter().map(|entry| entry.units).sum())
    }

    /// The time of the entry that must go before at most `units` are left, fewer than now.
    pub fn last_to_go(&self, units: u64) -> Decoded<Millis> {
        let mut packed = self.packed;
        let mut newer = 0;
        for entry in &self.recent {
            newer += entry.units;
            if newer > units {
                return Ok(entry.at);
            }
        }
        // Walks in from the nearer end.
        if units < self.total / 2 {
            loop {
                let entry = packed.pop_newest()?;
                newer += entry.units;
                if newer > units {
                    return Ok(entry.at);
                }
            }
        }
        let mut left = self.total;
        loop {
            let entry = packed.pop_oldest()?;
            left = left.saturating_sub(entry.units);
            if left <= units {
                return Ok(entry.at);
            }
        }
    }

    /// The entry with `index` newer ones, unpacked into `recent` so that it can change.
    pub fn unpack(&mut self, index: usize) -> Decoded<Option<&mut Entry>> {
        while self.recent.len() <= index && !self.packed.is_empty() {
            self.recent.push(self.packed.pop_newest()?);
        }
        Ok(self.recent.get_mut(index))
    }

    /// How many entries are later than `time`. They are unpacked.
    pub fn count_after(&mut self, time: Millis) -> Decoded<usize> {
        let mut count = 0;
        while self.unpack(count)?.is_some_and(|entry| entry.at > time) {
            count += 1;
        }
        Ok(count)
    }

    /// Removes unpacked entries that have no units left.
    pub fn drop_empty(&mut self) -> Decoded<()> {
        self.recent.retain(|entry| entry.units > 0);
        let newest = self.unpack(0)?.map_or(0, |newest| newest.units);
        intact(newest <= self.total && (newest > 0) == (self.total > 0))
    }

    pub fn wrote_body(&self) -> bool {
        self.body_len > 0
    }

    #[inline(always)]
    pub fn read(&mut self, frame: &mut Frame<'a>, as_of: Millis, has_body: bool) -> Decoded<()> {
        let at = as_of - frame.head.span(MAX_DURATION)?;
        let units = frame.head.number(MAX_EXACT)?;
        self.recent.push(Entry { at, units });
        self.total = units;
        if has_body {
            self.total += frame.head.number(MAX_EXACT - units)?;
            let last = at - frame.head.span(MAX_STRETCH)?;
            let before = last - frame.head.span(MAX_STRETCH)?;
            self.packed = Packed { entries: Reader(frame.log()?), before, last };
        }
        intact(units > 0)
    }

    /// Writes every entry but the newest, which most charges change and so lives in the head.
    #[inline(always)]
    pub fn write_body(&mut self, out: &mut Writer) {
        if !self.packed.is_empty() {
            out.carry_log(self.packed.entries.0);
        }
        let start = out.position();
        for entry in self.recent.iter().skip(1).rev() {
            // With no packed entry, gaps start from the oldest.
            if self.packed.is_empty() && out.position() == start {
                (self.packed.before, self.packed.last) = (entry.at, entry.at);
            }
            out.span(entry.at - self.packed.last);
            out.number(entry.units);
            self.packed.last = entry.at;
        }
        self.body_len = self.packed_len() + out.position() - start;
    }

    #[inline(always)]
    pub fn write_head(&self, head: &mut Writer, as_of: Millis) {
        let Some(newest) = self.recent.first() else { return };
        head.span(as_of - newest.at);
        head.number(newest.units);
        if self.wrote_body() {
            head.number(self.total - newest.units);
            head.span(newest.at - self.packed.last);
            head.span(self.packed.last - self.packed.before);
            head.number(self.body_len as u64);
        }
    }
}
