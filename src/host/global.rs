//! State that lasts from loading to unloading.

use std::cell::RefCell;

use ratelimit_core::{Error, Result};

/// A `static` that the server's own lock guards. A thread-local would keep the library loaded.
pub struct Global<T>(RefCell<Option<T>>);

// SAFETY: the server runs module code only under its global lock, and the module starts no thread.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(None))
    }

    pub fn set(&self, value: Option<T>) {
        self.0.replace(value);
    }

    /// Fails if another module, or a crash report, calls back into this one in mid-command.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        match self.0.try_borrow_mut().as_deref_mut() {
            Ok(Some(value)) => work(value),
            _ => Err(Error::invalid("ratelimit cannot run inside one of its own commands")),
        }
    }
}
