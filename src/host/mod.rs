//! The server's module API behind small safe wrappers. All of the module's `unsafe` is here.
//!
//! These call `redis_module::raw` directly: the crate's own wrappers allocate on every call,
//! panic on some bytes, and let panics end the server.
//!
//! Two facts make most of the calls sound. The server runs module code only while it holds its
//! global lock. And a context, with the arguments that come with it, is valid until the entry
//! point that received it returns, which the borrows of [`Context`] and [`Arg`] cannot outlast.

#![allow(unsafe_code)]

/// A function of the module API. Loading refuses a server that lacks any that is used this way.
macro_rules! api {
    ($name:ident) => {
        (redis_module::raw::$name).unwrap_or_else(|| $crate::host::missing_api())
    };
}

mod acl;
mod blocking;
mod command;
mod command_docs;
mod config;
mod context;
mod entry;
mod global;
mod info;
mod key;
mod options;
mod replicate;
mod reply;
mod string;
mod support;

pub use acl::User;
pub use blocking::hold_reply;
pub use command::{Access, Command, Declaration, Param, Registration};
pub use config::{Setting, SettingKind, register_settings};
pub use context::{Context, now, random_seed};
pub(crate) use entry::{load, module, unload};
pub use global::Global;
pub use info::{InfoSection, register_info};
pub use key::Key;
pub use reply::{Each, Reply};
pub use string::Arg;

use std::ffi::{CString, c_int};

use ratelimit_core::{Error, Result};
use redis_module::raw;

const OK: c_int = raw::REDISMODULE_OK as c_int;
const ERR: c_int = raw::REDISMODULE_ERR as c_int;

#[cold]
fn missing_api() -> ! {
    panic!("the server lacks a function of the module API")
}

/// Turns the status of the server's attempt to do `what` into a result.
#[inline(always)]
fn checked(status: c_int, what: &str) -> Result<()> {
    if status == OK {
        Ok(())
    } else {
        Err(Error::invalid(format_args!("the server could not {what}")))
    }
}

/// `text` for the server. Ours never holds a NUL, since users' bytes are escaped before this.
fn c_text(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).unwrap_or_default()
}
