//! The stored leases of one `CONCURRENT` rule: a hash index, then records in order of expiry.
//!
//! ```text
//! index  = 3-byte link, for each of 2^n slots; none while there are few leases
//! record = cost 2 | expiry 5 | link to the previous live record 3 | link within the slot 3
//!          | ID length 1 | ID
//! ```
//!
//! Taking a lease appends a record and ending one zeroes its cost, so neither moves the rest.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::Millis;
use crate::error::{Decoded, intact, present};
use crate::format::{Patch, Writer};

const LINK_LEN: usize = 3;
const COST: Range<usize> = 0..2;
const EXPIRY: Range<usize> = 2..7;
const PREVIOUS: Range<usize> = 7..10;
const SAME_SLOT: Range<usize> = 10..13;
const ID_LEN: usize = 13;
const FIELDS_LEN: usize = 14;

/// Expiry times are stored as offsets from the table's epoch, below this.
pub(super) const MAX_EXPIRY_OFFSET: Millis = 1 << 40;
/// Up to this many leases are quicker to search than to index.
const MAX_UNINDEXED: u64 = 16;

/// A record's offset in the table. Stored as one more, so that zero means none.
pub(super) type Link = Option<usize>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Lease<'a> {
    pub id: &'a [u8],
    /// Zero once the lease is released.
    pub cost: u64,
    pub expires_at: Millis,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Record<'a> {
    pub lease: Lease<'a>,
    pub offset: usize,
    /// The newest live record when this one was added.
    pub previous: Link,
    /// The next older record that a search for this ID's slot must visit.
    pub same_slot: Link,
}

impl Record<'_> {
    pub fn end(&self) -> usize {
        self.offset + FIELDS_LEN + self.lease.id.len()
    }

    pub fn write(&self, out: &mut Writer, epoch: Millis) {
        let mut fields = [0; FIELDS_LEN];
        let mut set = |field: Range<usize>, number: u64| {
            fields[field.clone()].copy_from_slice(&number.to_le_bytes()[..field.len()]);
        };
        set(COST, self.lease.cost);
        set(EXPIRY, (self.lease.expires_at - epoch) as u64);
        set(PREVIOUS, stored_link(self.previous));
        set(SAME_SLOT, stored_link(self.same_slot));
        fields[ID_LEN] = self.lease.id.len() as u8;
        out.array(fields);
        out.bytes(self.lease.id);
    }
}

/// The size of a table's index, which is zero or a power of two.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Index {
    pub slots: usize,
}

impl Index {
    /// An index with room for the leases to double.
    pub fn for_leases(count: u64) -> Self {
        let slots = if count <= MAX_UNINDEXED { 0 } else { (2 * count).next_power_of_two() };
        Self { slots: slots as usize }
    }

    pub fn can_hold(self, count: u64) -> bool {
        count <= MAX_UNINDEXED.max(self.slots as u64)
    }

    pub fn len(self) -> usize {
        self.slots * LINK_LEN
    }

    /// The offset of the slot for `id`, if there is an index.
    pub fn slot_of(self, id: &[u8]) -> Option<usize> {
        (self.slots > 0).then(|| (xxh3_64(id) as usize & (self.slots - 1)) * LINK_LEN)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Table<'a> {
    pub bytes: &'a [u8],
    pub index: Index,
    pub epoch: Millis,
}

impl<'a> Table<'a> {
    /// The record at `offset`. Its links point back, so every walk along them ends.
    #[inline(always)]
    pub fn record(&self, offset: usize) -> Decoded<Record<'a>> {
        let from_here = present(self.bytes.get(offset..))?;
        let (fields, rest) = present(from_here.split_first_chunk::<FIELDS_LEN>())?;
        let lease = Lease {
            id: present(rest.get(..fields[ID_LEN].into()))?,
            cost: number(&fields[COST]),
            expires_at: self.epoch + number(&fields[EXPIRY]) as Millis,
        };
        let (previous, same_slot) = (link(&fields[PREVIOUS]), link(&fields[SAME_SLOT]));
        intact(previous.max(same_slot) < Some(offset))?;
        Ok(Record { lease, offset, previous, same_slot })
    }
}

/// The newest record in the slot at `slot` of a table's `bytes`.
pub(super) fn slot_head(bytes: &[u8], slot: usize) -> Link {
    link(&bytes[slot..slot + LINK_LEN])
}

/// The change that makes `record` the newest in the slot at `slot`.
pub(super) fn link_patch(slot: usize, record: usize) -> Patch {
    Patch { offset: slot, width: LINK_LEN, number: stored_link(Some(record)) }
}

/// The change that marks `record` as released.
pub(super) fn release_patch(record: usize) -> Patch {
    Patch { offset: record + COST.start, width: COST.len(), number: 0 }
}

#[inline(always)]
fn number(field: &[u8]) -> u64 {
    field.iter().rfold(0, |high, &low| high << 8 | u64::from(low))
}

#[inline(always)]
fn link(field: &[u8]) -> Link {
    (number(field) as usize).checked_sub(1)
}

fn stored_link(link: Link) -> u64 {
    link.map_or(0, |offset| offset as u64 + 1)
}
