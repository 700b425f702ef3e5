//! Reading a key's bytes where they lie, changing them in place, and replicating the result.

use std::ffi::{CStr, c_int};
use std::{ptr, slice};

use ratelimit_core::{Draft, Error, Lifetime, Millis, Result};
use redis_module::raw::{self, RedisModuleKey};

use super::{Arg, Context, checked};

const READ: c_int = raw::REDISMODULE_READ as c_int;
const READ_WRITE: c_int = READ | raw::REDISMODULE_WRITE as c_int;
const NO_EXPIRY: Millis = raw::REDISMODULE_NO_EXPIRE as Millis;

/// Up to this length, one `SET` is cheaper to replicate than a change and a new expiry time.
const SHORT_VALUE: usize = 512;

/// Replicas and the AOF get results through these, and so need no module.
pub(super) const REPLICATED_COMMANDS: [&CStr; 4] = [SET, SETRANGE, PEXPIREAT, DEL];
const SET: &CStr = c"SET";
const SETRANGE: &CStr = c"SETRANGE";
const PEXPIREAT: &CStr = c"PEXPIREAT";
const DEL: &CStr = c"DEL";

/// Replicates `command key args...`. The format's `b` takes a pointer and a length.
macro_rules! replicate {
    ($key:expr, $command:expr, $format:literal $(, $bytes:expr)*) => {{
        let (ctx, name) = ($key.ctx.0, $key.name.as_ptr());
        // SAFETY: the format names the key's string and then one buffer for each of `bytes`.
        let status = unsafe {
            api!(RedisModule_Replicate)(
                ctx, $command.as_ptr(), $format.as_ptr(), name $(, $bytes.as_ptr(), $bytes.len())*
            )
        };
        checked(status, "replicate the write")
    }};
}

/// An open key that is absent or holds a string. Only one may be open for each name.
pub struct Key<'a> {
    ctx: &'a Context,
    name: &'a Arg,
    /// Null if the key is absent and was opened for reading.
    handle: *mut RedisModuleKey,
    mode: c_int,
    /// The server's own buffer, or null if the key is absent.
    bytes: *mut u8,
    len: usize,
}

impl<'a> Key<'a> {
    #[inline]
    pub fn for_reading(ctx: &'a Context, name: &'a Arg) -> Result<Self> {
        Self::open(ctx, name, READ)
    }

    #[inline]
    pub fn for_writing(ctx: &'a Context, name: &'a Arg) -> Result<Self> {
        Self::open(ctx, name, READ_WRITE)
    }

    #[inline]
    fn open(ctx: &'a Context, name: &'a Arg, mode: c_int) -> Result<Self> {
        // SAFETY: the context and the name are valid, and outlive the handle.
        let handle = unsafe { api!(RedisModule_OpenKey)(ctx.0, name.as_ptr(), mode) };
        let mut key = Self { ctx, name, handle, mode, bytes: ptr::null_mut(), len: 0 };
        if !handle.is_null() {
            key.locate_bytes()?;
        }
        Ok(key)
    }

    #[inline]
    fn locate_bytes(&mut self) -> Result<()> {
        // SAFETY: the handle is open.
        let bytes = unsafe { api!(RedisModule_StringDMA)(self.handle, &mut self.len, self.mode) };
        if bytes.is_null() {
            return Err(Error::Foreign);
        }
        // SAFETY: the handle is open.
        let key_type = || unsafe { api!(RedisModule_KeyType)(self.handle) };
        if self.len > 0 || key_type() != raw::REDISMODULE_KEYTYPE_EMPTY as c_int {
            self.bytes = bytes.cast();
        }
        Ok(())
    }

    /// The key's bytes, or `None` if it is absent.
    #[inline]
    pub fn stored(&self) -> Option<&[u8]> {
        // SAFETY: the buffer changes only through `&mut self`, which locates it again.
        (!self.bytes.is_null()).then(|| unsafe { slice::from_raw_parts(self.bytes, self.len) })
    }

    /// Fails if `draft` would create this key on a server that is out of memory.
    #[inline]
    pub fn check_room(&self, draft: &Draft) -> Result<()> {
        let creates = self.stored().is_none() && draft.lifetime() != Lifetime::Over;
        if creates && self.ctx.is_full() { Err(Error::OutOfMemory) } else { Ok(()) }
    }

    /// Carries out a draft made from this key's bytes, after [`Key::check_room`].
    #[inline]
    pub fn write(&mut self, draft: &Draft) -> Result<()> {
        assert!(self.mode == READ_WRITE);
        #[cfg(feature = "panic-on-request")]
        assert!(self.name.as_ref() != b"panic", "a panic was requested");
        if draft.lifetime() == Lifetime::Over {
            return self.delete();
        }
        let old_expiry = self.expiry();
        let expiry = draft.lifetime().expiry(old_expiry);
        if draft.value_len() != self.len {
            self.resize(draft)?;
        }
        // SAFETY: the buffer is unshared, since it was located for writing, and `self` is unique.
        draft.apply(unsafe { slice::from_raw_parts_mut(self.bytes, self.len) });
        self.replicate(draft, expiry, expiry != old_expiry)?;
        if expiry != old_expiry {
            let at = expiry.unwrap_or(NO_EXPIRY);
            // SAFETY: the handle is open for writing.
            checked(unsafe { api!(RedisModule_SetAbsExpire)(self.handle, at) }, "set the expiry")?;
            // Setting an expiry may move the value.
            self.locate_bytes()?;
        }
        self.signal_change();
        Ok(())
    }

    #[inline]
    fn expiry(&self) -> Option<Millis> {
        // SAFETY: the handle is open.
        let at = self.stored().map(|_| unsafe { api!(RedisModule_GetAbsExpire)(self.handle) });
        at.filter(|&at| at != NO_EXPIRY)
    }

    fn resize(&mut self, draft: &Draft) -> Result<()> {
        let (handle, len) = (self.handle, draft.value_len());
        // SAFETY: the handle is open for writing, and the buffer is located again below.
        let truncate = |len| unsafe { api!(RedisModule_StringTruncate)(handle, len) };
        // The server doubles a string that grows, which suits only a table that will grow on.
        // It gives the spare room back when the string then shrinks.
        if draft.replaces_value() && self.stored().is_some() && len > self.len {
            truncate(len + 1);
        }
        let status = truncate(len);
        self.locate_bytes()?;
        checked(status, "resize the value")
    }

    #[inline]
    fn replicate(&self, draft: &Draft, expiry: Option<Millis>, is_new: bool) -> Result<()> {
        let value = self.stored().unwrap_or_default();
        let mut digits = itoa::Buffer::new();
        let whole = draft.replaces_value() || (is_new && value.len() <= SHORT_VALUE);
        match expiry {
            Some(at) if whole => {
                let at = digits.format(at);
                return replicate!(self, SET, c"sbbb", value, b"PXAT", at);
            }
            None if whole || is_new => return replicate!(self, SET, c"sb", value),
            Some(at) if is_new => {
                let at = digits.format(at);
                replicate!(self, PEXPIREAT, c"sb", at)?;
            }
            _ => {}
        }
        for run in draft.changed_runs() {
            let (offset, bytes) = (digits.format(run.start), &value[run]);
            replicate!(self, SETRANGE, c"sbb", offset, bytes)?;
        }
        Ok(())
    }

    fn delete(&mut self) -> Result<()> {
        if self.stored().is_none() {
            return Ok(());
        }
        (self.bytes, self.len) = (ptr::null_mut(), 0);
        // SAFETY: the handle is open for writing, and the buffer is forgotten.
        checked(unsafe { api!(RedisModule_DeleteKey)(self.handle) }, "delete the key")?;
        self.signal_change();
        replicate!(self, DEL, c"s")
    }

    /// Aborts `WATCH` and invalidates clients' caches, which closing a key is set not to do.
    #[inline]
    fn signal_change(&self) {
        // SAFETY: the context and the name are valid.
        unsafe { api!(RedisModule_SignalModifiedKey)(self.ctx.0, self.name.as_ptr()) };
    }
}

impl Drop for Key<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the handle is open or null, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.handle) }
    }
}
