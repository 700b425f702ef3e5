//! Loading, unloading, and the guard that keeps a panic from reaching the server.

use std::ffi::{CStr, c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::{io, ptr};

use ratelimit_core::{Error, Result};
use redis_module::alloc::RedisAlloc;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::key::REPLICATED_COMMANDS;
use super::{Arg, Context, ERR, OK, config};

/// Makes the module's memory count towards the server's `used_memory`.
#[global_allocator]
static ALLOCATOR: RedisAlloc = RedisAlloc;

/// Without it, Valkey refuses `CLUSTER MIGRATESLOTS`.
const VALKEY_HANDLES_ATOMIC_SLOT_MIGRATION: c_int = 1 << 5;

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
        extern "C" fn RedisModule_OnUnload(
            _: *mut redis_module::raw::RedisModuleCtx,
        ) -> std::ffi::c_int {
            $crate::host::unload($unload)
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
        check_server(&ctx)?;
        set_options(&ctx);
        start(&ctx, args)
    });
    let Err(error) = loaded else { return OK };
    ctx.warn(&format!("cannot load: {}", config::reason(&error)));
    unload(stop);
    ERR
}

pub(crate) fn unload(stop: fn()) -> c_int {
    let stopped = guarded(|| {
        stop();
        config::forget_shown_text();
        Ok(())
    });
    if stopped.is_ok() { OK } else { ERR }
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

fn check_server(ctx: &Context) -> Result<()> {
    // The newest function that is needed.
    if !has_api(c"RedisModule_LoadConfigs") {
        return Err(Error::invalid("ratelimit needs Redis 7.0 or later, or Valkey"));
    }
    match REPLICATED_COMMANDS.into_iter().find(|command| !has_command(ctx, command)) {
        Some(command) => Err(Error::invalid(format_args!(
            "ratelimit replicates its writes with {command:?}, which is renamed or disabled"
        ))),
        None => Ok(()),
    }
}

fn has_api(name: &CStr) -> bool {
    let mut function: *mut c_void = ptr::null_mut();
    // SAFETY: the server writes one pointer to the place given.
    unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) == OK }
}

/// For a command that needs arguments. Without them it cannot run, and `errno` says why not.
fn has_command(ctx: &Context, command: &CStr) -> bool {
    // SAFETY: the context is valid, and an empty format takes no arguments.
    let reply = unsafe { api!(RedisModule_Call)(ctx.0, command.as_ptr(), c"".as_ptr()) };
    reply.is_null() && io::Error::last_os_error().kind() != io::ErrorKind::NotFound
}

fn set_options(ctx: &Context) {
    let mut options = raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED as c_int
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD as c_int;
    if has_api(c"ValkeyModule_Alloc") {
        options |= VALKEY_HANDLES_ATOMIC_SLOT_MIGRATION;
    }
    // SAFETY: the context is valid.
    unsafe { api!(RedisModule_SetModuleOptions)(ctx.0, options) }
}
