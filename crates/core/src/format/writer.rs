//! Laying out a new value so that as little as possible of the old one moves.

use std::ops::Range;

use super::reader::without_padding;
use super::{Draft, Kind, Lifetime, Patch, STAMP_LEN, TAG_LEN, check_byte};
use crate::Millis;

/// The most room that a rewrite leaves for a value to grow into.
const MAX_PADDING: usize = 64;
/// The most dead bytes and padding that a write in place may leave.
const MAX_WASTE: usize = 2 * MAX_PADDING;

/// Fills a [`Draft`]: bodies first, then [`Writer::begin_head`], numbers and [`Writer::finish`].
pub(crate) struct Writer<'a> {
    draft: &'a mut Draft,
    old: &'a [u8],
    /// The first body, while it can stay where it is in the old value. New bytes follow it.
    kept: Range<usize>,
    kept_is_table: bool,
    head_start: usize,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn new(draft: &'a mut Draft, old: &'a [u8], lifetime: Lifetime) -> Self {
        draft.clear(lifetime);
        Self { draft, old, kept: TAG_LEN..TAG_LEN, kept_is_table: false, head_start: 0 }
    }

    /// Takes over part of a sliding log from the old value.
    #[inline(always)]
    pub fn carry_log(&mut self, log: &[u8]) {
        match self.place_of(log) {
            Some(place) => self.kept = place,
            None => self.draft.bytes.extend_from_slice(log),
        }
    }

    /// Takes over a lease table from the old value, with `patches` at offsets within it.
    pub fn carry_table(&mut self, table: &[u8], patches: impl Iterator<Item = Patch>) {
        if let Some(place) = self.place_of(table).filter(|place| place.start == TAG_LEN) {
            self.draft.patches.extend(patches.map(|patch| patch.shifted(TAG_LEN)));
            (self.kept, self.kept_is_table) = (place, true);
        } else {
            let start = self.position();
            self.bytes(table);
            patches.for_each(|patch| patch.apply(self.written_since(start)));
        }
    }

    /// Where `body`, a part of the old value, lies in it, if it is the first to be written.
    #[inline(always)]
    fn place_of(&self, body: &[u8]) -> Option<Range<usize>> {
        let is_first = self.kept.is_empty() && self.draft.bytes.is_empty();
        (is_first && !body.is_empty()).then(|| {
            let start = body.as_ptr().addr() - self.old.as_ptr().addr();
            start..start + body.len()
        })
    }

    /// How many new bytes there are so far.
    pub fn position(&self) -> usize {
        self.draft.bytes.len()
    }

    pub fn written_since(&mut self, position: usize) -> &mut [u8] {
        &mut self.draft.bytes[position..]
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.draft.bytes.extend_from_slice(bytes);
    }

    /// Cheaper than [`Writer::bytes`] for a few.
    #[inline(always)]
    pub fn array<const N: usize>(&mut self, bytes: [u8; N]) {
        self.draft.bytes.extend(bytes);
    }

    pub fn zeros(&mut self, count: usize) {
        self.draft.bytes.resize(self.position() + count, 0);
    }

    /// A number below 2^63, as LEB128.
    #[inline(always)]
    pub fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.draft.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.draft.bytes.push(number as u8);
    }

    /// One number that holds the bits of each part that is present.
    #[inline(always)]
    pub fn flags(&mut self, parts: &[(bool, u64)]) {
        self.number(parts.iter().map(|&(present, bits)| u64::from(present) * bits).sum());
    }

    #[inline(always)]
    pub fn span(&mut self, span: Millis) {
        debug_assert!(span >= 0);
        self.number(span as u64);
    }

    /// A number that people chose, so likely a multiple of 1,000: two bits count such factors.
    #[inline(always)]
    pub fn round_number(&mut self, mut number: u64) {
        let mut thousands = 0;
        while thousands < 3 && number.is_multiple_of(1000) {
            number /= 1000;
            thousands += 1;
        }
        self.number(number * 4 + thousands);
    }

    /// A number of any size: its low 62 bits with a bit that says whether the rest follows.
    #[inline(always)]
    pub fn wide_number(&mut self, number: u128) {
        let (low, high) = (number as u64 % (1 << 62), (number >> 62) as u64);
        self.number(low << 1 | u64::from(high > 0));
        if high > 0 {
            self.number(high);
        }
    }

    #[inline(always)]
    pub fn unix_time(&mut self, time: Millis) {
        let [bytes @ .., _, _] = time.to_le_bytes();
        self.array::<STAMP_LEN>(bytes);
    }

    #[inline(always)]
    pub fn begin_head(&mut self) {
        self.head_start = self.position();
    }

    /// Closes the head, and settles whether the old value is changed in place or replaced.
    #[inline(always)]
    pub fn finish(mut self, kind: Kind) {
        let head = self.head_start..self.position();
        match head.len() {
            len @ ..0x80 => self.array([0, len as u8]),
            len => self.array([0, (len >> 7) as u8, len as u8 | 0x80]),
        }
        let end = self.kept.end + self.position();
        let dead = self.kept.start - TAG_LEN;
        let in_place = match self.old.len().checked_sub(end) {
            Some(padding) => dead + padding <= MAX_WASTE,
            // A table is too large to rewrite whenever it gains a lease.
            None => self.kept_is_table,
        };
        let value_len = if in_place { end.max(self.old.len()) } else { self.padded(end - dead) };
        self.draft.bytes[head.end] = check_byte(&self.draft.bytes[head.clone()], value_len);
        self.draft.value_len = value_len;
        if in_place { self.change_in_place(end) } else { self.replace(kind) }
    }

    /// Most keys are written once, so a new one gets no room to grow.
    fn padded(&self, len: usize) -> usize {
        if self.old.is_empty() { len } else { (len + len.min(MAX_PADDING)) / 8 * 8 }
    }

    #[inline(always)]
    fn change_in_place(mut self, end: usize) {
        let old_end = without_padding(self.old).len();
        if old_end > end {
            self.zeros(old_end - end);
        }
        self.draft.offset = self.kept.end;
        if self.head_start > 0 {
            self.draft.skip_unchanged(self.old);
        }
    }

    #[cold]
    #[inline(never)]
    fn replace(self, kind: Kind) {
        let draft = self.draft;
        let kept = self.old.get(self.kept).unwrap_or_default();
        let (new_len, front_len) = (draft.bytes.len(), TAG_LEN + kept.len());
        draft.bytes.resize(draft.value_len, 0);
        draft.bytes.copy_within(..new_len, front_len);
        draft.bytes[..TAG_LEN].copy_from_slice(&kind.tag());
        draft.bytes[TAG_LEN..front_len].copy_from_slice(kept);
        for patch in draft.patches.drain(..) {
            patch.apply(&mut draft.bytes);
        }
    }
}
