//! A call on a key, from when it is noted until it is counted.

use crate::Millis;

/// How much of a key's name is kept.
pub const NAME_LEN: usize = 148;

/// The start of a key's name.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Name {
    pub full_len: u32,
    pub bytes: [u8; NAME_LEN],
}

impl Default for Name {
    fn default() -> Self {
        Self { full_len: 0, bytes: [0; NAME_LEN] }
    }
}

impl Name {
    #[inline(always)]
    pub fn set(&mut self, kept: &[u8], full_len: usize) {
        let len = kept.len().min(NAME_LEN);
        self.bytes[..len].copy_from_slice(&kept[..len]);
        self.full_len = full_len as u32;
    }

    pub fn kept(&self) -> &[u8] {
        &self.bytes[..NAME_LEN.min(self.full_len as usize)]
    }

    pub fn is_truncated(&self) -> bool {
        self.full_len as usize > NAME_LEN
    }
}

/// Three cache lines, and a short name ends in the first.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Visit {
    pub hash: u64,
    pub at: Millis,
    /// The key's set, once it is chosen, and its slot, once it is placed.
    pub set: usize,
    pub slot: usize,
    pub db: i32,
    pub allowed: bool,
    /// False for the second and later keys of a call.
    pub begins_call: bool,
    /// Known once it is placed.
    pub is_new: bool,
    pub writes_label: bool,
    pub name: Name,
}
