//! `CONCURRENT`: units held under IDs, each until it is released or its window ends.

use super::lease_table::{
    Index, Lease, Link, MAX_EXPIRY_OFFSET, Record, Table, link_patch, release_patch, slot_head,
};
use crate::Millis;
use crate::bounds::MAX_LEASES;
use crate::error::{Damaged, Decoded, intact, present};
use crate::format::{Frame, Writer};

/// The table is rebuilt once ended records outnumber live ones by this many.
const SPARE_ENDED: u64 = 32;
const MAX_SLOTS: u64 = 2 * MAX_LEASES;

/// A stored table, seen through the one release and one addition that a command can make.
#[derive(Debug, Default)]
pub(super) struct Leases<'a> {
    table: Table<'a>,
    pub used: u64,
    live: u64,
    ended: u64,
    /// The offset of the oldest live record. Everything before it has ended.
    oldest: usize,
    /// The newest live record, and when it expires.
    newest: Option<(usize, Millis)>,
    released: Link,
    added: Option<Lease<'a>>,
    written: Extent,
}

/// What the head says about a table.
#[derive(Clone, Copy, Debug, Default)]
struct Extent {
    len: usize,
    index: Index,
    epoch: Millis,
    ended: u64,
    oldest: usize,
    newest: usize,
}

impl<'a> Leases<'a> {
    /// Ends the leases that have expired by `now`, and steps past released ones.
    #[inline(never)]
    pub fn advance(&mut self, now: Millis) -> Decoded<()> {
        if self.newest.is_none_or(|(_, expires_at)| expires_at <= now) {
            *self = Self::default();
            return Ok(());
        }
        loop {
            let record = self.table.record(self.oldest)?;
            if self.is_held(&record) {
                if record.lease.expires_at > now {
                    return intact(self.live > 0 && self.used > 0);
                }
                self.count_as_ended(&record)?;
            }
            self.oldest = record.end();
        }
    }

    /// When at most `units` will be held, not counting what `ignored` holds. `None` if already.
    #[inline(never)]
    pub fn falls_to(&self, units: u64, ignored: Option<&[u8]>) -> Decoded<Option<Millis>> {
        let mut left = self.used;
        if let Some(id) = ignored.filter(|_| left > units) {
            left = left.saturating_sub(self.find(id)?.map_or(0, |record| record.lease.cost));
        }
        if left <= units {
            return Ok(None);
        }
        for lease in self.held() {
            let lease = lease?;
            if Some(lease.id) != ignored {
                left = left.saturating_sub(lease.cost);
            }
            if left <= units {
                return Ok(Some(lease.expires_at));
            }
        }
        Err(Damaged)
    }

    pub fn unused_at(&self) -> Option<Millis> {
        let stored = self.newest.map(|(_, expires_at)| expires_at);
        stored.max(self.added.map(|lease| lease.expires_at))
    }

    /// Ends the lease of `id`, and returns it.
    #[inline(never)]
    pub fn release(&mut self, id: &[u8], now: Millis) -> Decoded<Option<Lease<'a>>> {
        let Some(record) = self.find(id)? else { return Ok(None) };
        self.count_as_ended(&record)?;
        self.released = Some(record.offset);
        let mut link = self.newest.take().map(|(offset, _)| offset);
        while let Some(offset) = link.filter(|&offset| offset >= self.oldest) {
            let candidate = self.table.record(offset)?;
            if self.is_held(&candidate) {
                self.newest = Some((offset, candidate.lease.expires_at));
                break;
            }
            link = candidate.previous;
        }
        self.advance(now)?;
        Ok(Some(record.lease))
    }

    /// Adds a lease for an ID that holds none.
    pub fn add(&mut self, lease: Lease<'a>) {
        self.used += lease.cost;
        self.live += 1;
        self.added = Some(lease);
    }

    fn is_held(&self, record: &Record) -> bool {
        record.lease.cost > 0 && self.released != Some(record.offset)
    }

    fn count_as_ended(&mut self, record: &Record) -> Decoded<()> {
        self.used = present(self.used.checked_sub(record.lease.cost))?;
        self.live = present(self.live.checked_sub(1))?;
        self.ended += 1;
        Ok(())
    }

    fn find(&self, id: &[u8]) -> Decoded<Option<Record<'a>>> {
        // Only an ID's newest record can be live.
        let record = self.search(self.table.index.slot_of(id), |record| record.lease.id == id)?;
        Ok(record.filter(|record| self.is_held(record)))
    }

    /// The newest record that is `wanted`: in one slot, or in the whole of an unindexed table.
    #[inline]
    fn search(
        &self,
        slot: Option<usize>,
        wanted: impl Fn(&Record) -> bool,
    ) -> Decoded<Option<Record<'a>>> {
        let newest = self.newest.map(|(offset, _)| offset);
        let mut link = slot.map_or(newest, |slot| slot_head(self.table.bytes, slot));
        while let Some(offset) = link.filter(|&offset| offset >= self.oldest) {
            let record = self.table.record(offset)?;
            if wanted(&record) {
                return Ok(Some(record));
            }
            link = if slot.is_some() { record.same_slot } else { record.previous };
        }
        Ok(None)
    }

    /// Every live lease, soonest to expire first.
    fn held(&self) -> impl Iterator<Item = Decoded<Lease<'a>>> {
        let (mut offset, mut added) = (self.oldest, self.added);
        std::iter::from_fn(move || {
            while self.newest.is_some_and(|(newest, _)| offset <= newest) {
                let Ok(record) = self.table.record(offset) else { return Some(Err(Damaged)) };
                let held = self.is_held(&record);
                if held && added.is_some_and(|new| new.expires_at < record.lease.expires_at) {
                    break;
                }
                offset = record.end();
                if held {
                    return Some(Ok(record.lease));
                }
            }
            added.take().map(Ok)
        })
    }

    #[inline(never)]
    pub fn read(frame: &mut Frame<'a>, origin: Millis) -> Decoded<Self> {
        let bytes = frame.table()?;
        let head = &mut frame.head;
        let index = Index { slots: head.number(MAX_SLOTS)? as usize };
        intact(index.len() <= bytes.len())?;
        let table = Table { bytes, index, epoch: origin - head.span(MAX_EXPIRY_OFFSET)? };
        let used = head.number(MAX_LEASES)?;
        let live = head.number(used)?;
        let ended = head.number(MAX_LEASES + SPARE_ENDED)?;
        let newest = head.number(bytes.len() as u64)? as usize;
        let oldest = head.number(newest as u64)? as usize;
        intact(oldest >= index.len())?;
        let newest = Some((newest, table.record(newest)?.lease.expires_at));
        Ok(Self { table, used, live, ended, oldest, newest, ..Self::default() })
    }

    #[inline(never)]
    pub fn write_body(&mut self, out: &mut Writer, now: Millis) -> Decoded<()> {
        let Table { index, epoch, .. } = self.table;
        let tidy = self.ended <= self.live + SPARE_ENDED && index.can_hold(self.live);
        self.written = match self.newest {
            // A renewal can expire before the lease of a turn that is still booked.
            Some((newest, last_expiry))
                if tidy
                    && self.added.is_none_or(|new| {
                        (last_expiry..epoch + MAX_EXPIRY_OFFSET).contains(&new.expires_at)
                    }) =>
            {
                self.append(out, newest)?
            }
            _ => self.rebuild(out, now)?,
        };
        Ok(())
    }

    fn append(&self, out: &mut Writer, mut newest: usize) -> Decoded<Extent> {
        let Table { bytes, index, epoch } = self.table;
        let slot = self.added.and_then(|lease| index.slot_of(lease.id));
        let link = slot.map(|slot| link_patch(slot, bytes.len()));
        // A record before the oldest is never read again, so it needs no mark.
        let mark = self.released.filter(|&offset| offset > self.oldest).map(release_patch);
        out.carry_table(bytes, link.into_iter().chain(mark));
        let mut len = bytes.len();
        if let Some(lease) = self.added {
            let same_slot = self.search(slot, |record| self.is_held(record))?.map(|r| r.offset);
            let record = Record { lease, offset: len, previous: Some(newest), same_slot };
            record.write(out, epoch);
            (newest, len) = (record.offset, record.end());
        }
        Ok(Extent { len, index, epoch, ended: self.ended, oldest: self.oldest, newest })
    }

    fn rebuild(&self, out: &mut Writer, epoch: Millis) -> Decoded<Extent> {
        let (start, index) = (out.position(), Index::for_leases(self.live));
        out.zeros(index.len());
        let (mut len, mut previous) = (index.len(), None);
        for lease in self.held() {
            let lease = lease?;
            intact((epoch..epoch + MAX_EXPIRY_OFFSET).contains(&lease.expires_at))?;
            let mut record = Record { lease, offset: len, previous, same_slot: None };
            if let Some(slot) = index.slot_of(lease.id) {
                record.same_slot = slot_head(out.written_since(start), slot);
                link_patch(slot, record.offset).apply(out.written_since(start));
            }
            record.write(out, epoch);
            (len, previous) = (record.end(), Some(record.offset));
        }
        let newest = present(previous)?;
        Ok(Extent { len, index, epoch, ended: 0, oldest: index.len(), newest })
    }

    #[inline(never)]
    pub fn write_head(&self, head: &mut Writer, now: Millis) {
        let Extent { len, index, epoch, ended, oldest, newest } = self.written;
        let age = (now - epoch) as u64;
        for number in [len as u64, index.slots as u64, age, self.used, self.live, ended] {
            head.number(number);
        }
        head.number(newest as u64);
        head.number(oldest as u64);
    }
}
