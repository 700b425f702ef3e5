//! What the table keeps of one key.
//!
//! A call changes only its key's slot, which is one cache line. The name lies apart, in a label.
//! A flood brings keys that call once, so a short name waits in the slot until a second call.

use super::ring::Ring;
use super::visit::{Name, Visit};
use super::{Counts, KeyTraffic};
use crate::Millis;

/// The longest name that fits in a slot.
const SHORT_LEN: usize = 43;

type Ticks = Ring<u32, 8, 125>;

/// `check` is the bits of the key's hash that its tag leaves out.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    /// A key with one call and a short name. Its label is stale.
    Once {
        check: u32,
        db: i32,
        namespace: Option<u8>,
        at: Millis,
        allowed: bool,
        len: u8,
        name: [u8; SHORT_LEN],
    },
    /// Any other key, or none if it has no counts.
    Labelled { check: u32, db: i32, namespace: Option<u8>, counts: Counts, ticks: Ticks },
}

const _: () = assert!(size_of::<Slot>() == 64);

/// What is written only once for a key.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Label {
    since: Millis,
    pub name: Name,
}

impl Default for Slot {
    fn default() -> Self {
        let (counts, ticks) = Default::default();
        Self::Labelled { check: 0, db: 0, namespace: None, counts, ticks }
    }
}

impl Slot {
    #[inline(always)]
    pub fn has_room_for(name: &Name) -> bool {
        name.full_len as usize <= SHORT_LEN
    }

    /// Starts again, with a key's first call.
    #[inline(always)]
    pub fn start(&mut self, label: &mut Label, visit: &Visit, check: u32, namespace: Option<u8>) {
        let Visit { db, at, allowed, .. } = *visit;
        let (len, name) = (visit.name.full_len as u8, std::array::from_fn(|i| visit.name.bytes[i]));
        *self = Self::Once { check, db, namespace, at, allowed, len, name };
        if !Self::has_room_for(&visit.name) {
            self.move_to(label, &visit.name);
        }
    }

    /// Counts a later call.
    #[inline(always)]
    pub fn add(&mut self, label: &mut Label, visit: &Visit) {
        self.move_to(label, &visit.name);
        if let Self::Labelled { counts, ticks, .. } = self {
            counts.add(Counts::of_call(visit.allowed));
            ticks.count_calls(visit.at, 1);
        }
    }

    /// Puts the name in its label, unless it is there already.
    #[inline(always)]
    fn move_to(&mut self, label: &mut Label, name: &Name) {
        if let Self::Once { check, db, namespace, at, .. } = *self {
            let (counts, ticks) = (self.counts(), Ticks::of_call(at));
            *self = Self::Labelled { check, db, namespace, counts, ticks };
            label.since = at;
            label.name.set(name.kept(), name.full_len as usize);
        }
    }

    #[inline(always)]
    pub fn check(&self) -> u32 {
        let (Self::Once { check, .. } | Self::Labelled { check, .. }) = *self;
        check
    }

    pub fn db(&self) -> i32 {
        let (Self::Once { db, .. } | Self::Labelled { db, .. }) = *self;
        db
    }

    #[inline(always)]
    pub fn namespace(&self) -> Option<u8> {
        let (Self::Once { namespace, .. } | Self::Labelled { namespace, .. }) = *self;
        namespace
    }

    pub fn set_namespace(&mut self, position: Option<u8>) {
        let (Self::Once { namespace, .. } | Self::Labelled { namespace, .. }) = self;
        *namespace = position;
    }

    pub fn counts(&self) -> Counts {
        match *self {
            Self::Once { allowed, .. } => Counts::of_call(allowed),
            Self::Labelled { counts, .. } => counts,
        }
    }

    /// The kept name, and whether the key is longer.
    pub fn name<'a>(&'a self, label: &'a Label) -> (&'a [u8], bool) {
        match self {
            Self::Once { len, name, .. } => (&name[..usize::from(*len)], false),
            Self::Labelled { .. } => (label.name.kept(), label.name.is_truncated()),
        }
    }

    pub fn traffic<'a>(&'a self, label: &'a Label, now: Millis) -> KeyTraffic<'a> {
        let (ticks, since) = match *self {
            Self::Once { at, .. } => (Ticks::of_call(at), at),
            Self::Labelled { ticks, .. } => (ticks, label.since),
        };
        let ((name, truncated), throughput) = (self.name(label), ticks.calls_in_last_second(now));
        KeyTraffic { name, truncated, counts: self.counts(), throughput, since }
    }
}
