//! A write that is worked out in full before any stored byte changes.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::Millis;

/// Changes closer than this are cheaper to replicate as one run than as two commands.
const MERGE_DISTANCE: usize = 384;
/// The step in which unchanged bytes are skipped.
const COMPARED_CHUNK: usize = 32;

/// How long a key must exist, in real time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lifetime {
    /// Nothing in it matters any more.
    #[default]
    Over,
    /// It should expire within these Unix times.
    Between {
        /// Its state matters until then.
        earliest: Millis,
        /// The end of the slack that spares a hot key most expiry updates.
        latest: Millis,
    },
    /// It holds something that an operator put there.
    Forever,
}

impl Lifetime {
    /// The expiry time for a key that now has `current`, which is kept if it will do.
    #[inline(always)]
    pub fn expiry(self, current: Option<Millis>) -> Option<Millis> {
        match self {
            Self::Between { earliest, latest } => {
                current.filter(|at| (earliest..=latest).contains(at)).or(Some(latest))
            }
            Self::Over | Self::Forever => None,
        }
    }
}

/// A little-endian field of a lease table, changed where it lies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch {
    pub offset: usize,
    pub width: usize,
    pub number: u64,
}

impl Patch {
    pub fn shifted(self, by: usize) -> Self {
        Self { offset: self.offset + by, ..self }
    }

    pub fn apply(self, bytes: &mut [u8]) {
        bytes[self.range()].copy_from_slice(&self.number.to_le_bytes()[..self.width]);
    }

    fn range(self) -> Range<usize> {
        self.offset..self.offset + self.width
    }
}

/// The next value of a key, as changes to its present one. Reusing a draft avoids allocation.
#[derive(Debug, Default)]
pub struct Draft {
    /// New bytes, less the first `unchanged`, for the value from `offset` on.
    pub(super) bytes: Vec<u8>,
    pub(super) offset: usize,
    unchanged: usize,
    /// In ascending order, all before `offset`.
    pub(super) patches: ArrayVec<Patch, 2>,
    pub(super) value_len: usize,
    lifetime: Lifetime,
}

impl Draft {
    /// How long the key must exist. If that is over, delete it and ignore the rest.
    pub fn lifetime(&self) -> Lifetime {
        self.lifetime
    }

    /// The length of the new value.
    pub fn value_len(&self) -> usize {
        self.value_len
    }

    /// Whether nothing is kept of the old value. Only then can the new one be shorter.
    pub fn replaces_value(&self) -> bool {
        self.offset == 0
    }

    /// Turns the old value, resized to [`Draft::value_len`], into the new one.
    #[inline(always)]
    pub fn apply(&self, value: &mut [u8]) {
        value[self.run()].copy_from_slice(&self.bytes[self.unchanged..]);
        self.patches.iter().for_each(|patch| patch.apply(value));
    }

    /// The runs of the new value that a copy of the old one needs, last first.
    #[inline(always)]
    pub fn changed_runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut patches = self.patches.iter().rev().map(|patch| patch.range()).peekable();
        let mut next = Some(self.run());
        std::iter::from_fn(move || {
            let mut run = next.take()?;
            while let Some(near) = patches.next_if(|p| p.end + MERGE_DISTANCE >= run.start) {
                run.start = near.start;
            }
            next = patches.next();
            Some(run)
        })
    }

    fn run(&self) -> Range<usize> {
        self.offset + self.unchanged..self.offset + self.bytes.len()
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self, lifetime: Lifetime) {
        self.bytes.clear();
        self.patches.clear();
        (self.offset, self.unchanged, self.value_len, self.lifetime) = (0, 0, 0, lifetime);
    }

    /// Logs after the first are copied on every write, but have seldom changed.
    pub(super) fn skip_unchanged(&mut self, old: &[u8]) {
        // The last byte always counts as changed, so that the run is never empty.
        let (new, _) = self.bytes[..self.bytes.len() - 1].as_chunks::<COMPARED_CHUNK>();
        let (old, _) = old[self.offset..].as_chunks::<COMPARED_CHUNK>();
        self.unchanged = new.iter().zip(old).take_while(|(a, b)| a == b).count() * COMPARED_CHUNK;
    }
}
