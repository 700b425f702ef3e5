//! Which keys the caller may read.

use std::ffi::c_int;
use std::ptr::NonNull;

use redis_module::raw::{self, RedisModuleUser};

use super::string::OwnedString;
use super::{Context, OK};

/// The ACL user behind a command.
pub struct User(NonNull<RedisModuleUser>);

impl User {
    /// `None` in scripts and other modules' calls. Asking for their user by the direct way can
    /// crash the server, since they need not have one.
    pub fn current(ctx: &Context) -> Option<Self> {
        // SAFETY: the context is valid. The server gives the name and the user to us to free.
        unsafe {
            let id = api!(RedisModule_GetClientId)(ctx.0);
            let name = OwnedString::from_raw(api!(RedisModule_GetClientUserNameById)(ctx.0, id))?;
            NonNull::new(api!(RedisModule_GetModuleUserFromUserName)(name.as_ptr())).map(Self)
        }
    }

    #[inline(always)]
    pub fn may_read(&self, key: &[u8]) -> bool {
        let (key, read) = (OwnedString::new(key), raw::REDISMODULE_CMD_KEY_ACCESS as c_int);
        // SAFETY: the user and the string are valid.
        unsafe {
            api!(RedisModule_ACLCheckKeyPermissions)(self.0.as_ptr(), key.as_ptr(), read) == OK
        }
    }
}

impl Drop for User {
    fn drop(&mut self) {
        // SAFETY: this frees our handle, and leaves the server's user alone.
        unsafe { api!(RedisModule_FreeModuleUser)(self.0.as_ptr()) };
    }
}
