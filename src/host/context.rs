//! What the server tells a command about itself: time, database and conditions.

use ratelimit_core::Millis;
use redis_module::raw::{self, RedisModuleCtx};

use super::c_text;

/// The context of one entry point.
pub struct Context(pub(super) *mut RedisModuleCtx);

impl Context {
    /// The caller's database.
    #[inline]
    pub fn db(&self) -> i32 {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetSelectedDb)(self.0) }
    }

    /// False inside `MULTI` and scripts.
    pub fn may_block(&self) -> bool {
        let forbidding = raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
            | raw::REDISMODULE_CTX_FLAGS_MULTI
            | raw::REDISMODULE_CTX_FLAGS_LUA;
        self.flags() & forbidding == 0
    }

    pub fn evicts_keys(&self) -> bool {
        self.flags() & raw::REDISMODULE_CTX_FLAGS_EVICT != 0
    }

    pub(super) fn is_over_maxmemory(&self) -> bool {
        self.flags() & raw::REDISMODULE_CTX_FLAGS_OOM != 0
    }

    fn flags(&self) -> u32 {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetContextFlags)(self.0) as u32 }
    }

    /// Writes a warning to the server's log.
    pub fn warn(&self, message: &str) {
        let message = c_text(message);
        // SAFETY: the context is valid or null, and the format takes exactly one C string.
        unsafe {
            api!(RedisModule_Log)(self.0, c"warning".as_ptr(), c"%s".as_ptr(), message.as_ptr());
        }
    }
}

/// The Unix time that the server expires keys by. Redis 7.0 offers only the live clock.
#[inline]
pub fn now() -> Millis {
    // SAFETY: the pointer is set only at load, and the function takes nothing.
    let cached = unsafe { raw::RedisModule_CachedMicroseconds.map(|micros| micros()) };
    cached.map_or_else(live_time, |micros| micros / 1000)
}

/// The Unix time at this instant, which is what the server times blocked clients by.
pub(super) fn live_time() -> Millis {
    // SAFETY: the function takes nothing.
    unsafe { api!(RedisModule_Milliseconds)() }
}

/// An unpredictable number.
pub fn random_seed() -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the server fills exactly the length given.
    unsafe { api!(RedisModule_GetRandomBytes)(bytes.as_mut_ptr(), bytes.len()) };
    u64::from_ne_bytes(bytes)
}
