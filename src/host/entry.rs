//! Loading, unloading, and the guard that keeps a panic from reaching the server.

use std::ffi::{CStr, c_int};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;

use ratelimit_core::{Error, Result};
use redis_module::alloc::RedisAlloc;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::{Arg, Context, ERR, OK, config, options, replicate, support};

/// Makes the module's memory count towards the server's `used_memory`.
#[global_allocator]
static ALLOCATOR: RedisAlloc = RedisAlloc;

/// Exports the two functions that the server looks for.
macro_rules! module {
    ($name:literal, $load:path, $unload:path) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn RedisModule_OnLoad(
            ctx: *mut redis_module::raw::RedisModuleCtx,
            argv: *mut *mut redis_module::raw::RedisModuleString,
            argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            // SAFETY: these are the server's own arguments.
            unsafe { $crate::host::load($name, $load, $unload, ctx, argv, argc) }
        }

        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn RedisModule_OnUnload(
            ctx: *mut redis_module::raw::RedisModuleCtx,
        ) -> std::ffi::c_int {
            // SAFETY: this is the server's own argument.
            unsafe { $crate::host::unload($unload, ctx) }
        }
    };
}
pub(crate) use module;

/// Runs `work`, and turns a panic into an error. Every entry point goes through this.
#[inline]
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::invalid("internal error in ratelimit; the server's log has the details"))
    })
}

/// # Safety
/// `ctx`, `argv` and `argc` must be those that the server passed to `RedisModule_OnLoad`.
pub(crate) unsafe fn load(
    name: &CStr,
    start: fn(&Context, &[Arg]) -> Result<()>,
    stop: fn(),
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: the caller's promise. Nothing allocates before this call finds the allocator.
    if unsafe { raw::Export_RedisModule_Init(ctx, name.as_ptr(), VERSION, api_version) } != OK {
        return ERR;
    }
    // SAFETY: the caller's promise.
    let (ctx, args) = (Context(ctx), unsafe { Arg::slice(argv, argc) });
    let loaded = guarded(|| {
        panic::set_hook(Box::new(|panic| {
            Context(ptr::null_mut())
                .warn(&format!("ratelimit {}", panic.to_string().escape_debug()));
        }));
        support::check_loadable(&ctx)?;
        options::declare(&ctx);
        replicate::start();
        start(&ctx, args)
    });
    let Err(error) = loaded else { return OK };
    ctx.warn(&format!("cannot load: {}", config::reason(&error)));
    free_all(stop);
    ERR
}

/// # Safety
/// `ctx` must be the one that the server passed to `RedisModule_OnUnload`.
pub(crate) unsafe fn unload(stop: fn(), ctx: *mut RedisModuleCtx) -> c_int {
    let ctx = Context(ctx);
    if let Err(error) = guarded(|| support::check_unloadable(&ctx)) {
        ctx.warn(&format!("cannot unload: {}", config::reason(&error)));
        return ERR;
    }
    free_all(stop);
    OK
}

fn free_all(stop: fn()) {
    _ = guarded(|| {
        stop();
        replicate::stop();
        config::forget_shown_text();
        Ok(())
    });
}

/// 1.2.3 is 10203, as `MODULE LIST` shows it.
const VERSION: c_int = {
    const fn part(digits: &str) -> c_int {
        match c_int::from_str_radix(digits, 10) {
            Ok(number) => number,
            Err(_) => panic!("a version is made of numbers"),
        }
    }
    part(env!("CARGO_PKG_VERSION_MAJOR")) * 10_000
        + part(env!("CARGO_PKG_VERSION_MINOR")) * 100
        + part(env!("CARGO_PKG_VERSION_PATCH"))
};
