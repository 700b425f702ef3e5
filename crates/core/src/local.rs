//! A key kept in a process's own memory, for deciding without a server.

use crate::{Draft, Lifetime, Millis};

/// The bytes and expiry time that a server would hold under one key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LocalKey {
    bytes: Vec<u8>,
    expires_at: Option<Millis>,
}

impl LocalKey {
    /// The stored bytes, or `None` if the key does not exist.
    pub fn stored(&self) -> Option<&[u8]> {
        (!self.bytes.is_empty()).then_some(&self.bytes)
    }

    /// The real time after which nothing in the key matters, if there is one.
    pub fn expires_at(&self) -> Option<Millis> {
        self.expires_at
    }

    /// Carries out a draft that was made from this key's bytes.
    pub fn write(&mut self, draft: &Draft) {
        if draft.lifetime() == Lifetime::Over {
            *self = Self::default();
            return;
        }
        self.bytes.resize(draft.value_len(), 0);
        draft.apply(&mut self.bytes);
        self.expires_at = draft.lifetime().expiry(self.expires_at);
    }
}
