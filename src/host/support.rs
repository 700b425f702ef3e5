//! Whether the server can safely load the module, and unload it.

use std::ffi::{CStr, c_void};
use std::{io, ptr, slice};

use ratelimit_core::{Error, Result};

use super::replicate::COMMANDS;
use super::{Context, OK};

pub(super) fn check_loadable(ctx: &Context) -> Result<()> {
    // The newest function that is needed.
    if !has_api(c"RedisModule_LoadConfigs") {
        return Err(Error::invalid("ratelimit needs Redis 7.0 or later, or Valkey"));
    }
    match COMMANDS.into_iter().find(|command| !has_command(ctx, command)) {
        Some(command) => Err(Error::invalid(format_args!(
            "ratelimit replicates its writes with {command:?}, which is renamed or disabled"
        ))),
        None => Ok(()),
    }
}

/// Redis ends on an assertion if an ACL rule names a command that has been unloaded.
pub(super) fn check_unloadable(ctx: &Context) -> Result<()> {
    let users = acl_list(ctx).to_ascii_lowercase();
    let mut rules = users.split(u8::is_ascii_whitespace);
    if rules.any(|rule| matches!(rule, [b'+' | b'-', b'r', b'l', b'.', ..])) {
        return Err(Error::invalid("an ACL rule names an RL.* command; remove that rule first"));
    }
    Ok(())
}

pub(super) fn has_api(name: &CStr) -> bool {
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

/// The reply to `ACL LIST` as it would be sent, or nothing if that command is disabled.
fn acl_list(ctx: &Context) -> Vec<u8> {
    // SAFETY: the format takes one C string, and the reply is copied before it is freed.
    unsafe {
        let reply = api!(RedisModule_Call)(ctx.0, c"ACL".as_ptr(), c"c".as_ptr(), c"LIST".as_ptr());
        if reply.is_null() {
            return Vec::new();
        }
        let mut len = 0;
        let bytes = api!(RedisModule_CallReplyProto)(reply, &mut len);
        let copy = slice::from_raw_parts(bytes.cast(), len).to_vec();
        api!(RedisModule_FreeCallReply)(reply);
        copy
    }
}
