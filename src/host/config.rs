//! Settings, through `CONFIG SET`, the configuration file and load arguments.

use std::ffi::{CStr, c_char, c_int, c_longlong, c_void};
use std::ptr;

use ratelimit_core::syntax::{Keywords, Words, quoted};
use ratelimit_core::{Error, Result};
use redis_module::raw::RedisModuleString;

use super::entry::guarded;
use super::string::OwnedString;
use super::{Arg, Context, ERR, Global, OK, c_text, checked};

/// The last text given to `CONFIG GET`, which the server borrows rather than takes.
static SHOWN_TEXT: Global<OwnedString> = Global::new();

pub struct Setting {
    pub name: &'static CStr,
    pub default: &'static str,
    pub kind: SettingKind,
}

pub enum SettingKind {
    Switch { get: fn() -> Result<bool>, set: fn(bool) -> Result<()> },
    Count { max: usize, get: fn() -> Result<usize>, set: fn(usize) -> Result<()> },
    Text { get: fn() -> Result<String>, set: fn(&[u8]) -> Result<()> },
}

/// Registers and applies the settings. `args` are `name value` pairs that replace the defaults.
pub fn register_settings(ctx: &Context, settings: &'static [Setting], args: &[Arg]) -> Result<()> {
    let mut given = vec![None; settings.len()];
    for pair in args.chunks(2) {
        let word = pair[0].as_ref().to_ascii_lowercase();
        let name = word.strip_prefix(b"ratelimit.").unwrap_or(&word);
        let index = settings.iter().position(|setting| setting.name.to_bytes() == name);
        let index = index.ok_or_else(|| {
            let names: Vec<_> = settings.iter().map(|setting| setting.name).collect();
            Error::invalid(format_args!(
                "unknown setting {}: expected one of {names:?}",
                quoted(name)
            ))
        })?;
        if pair.len() < 2 || given[index].replace(pair[1].as_ref()).is_some() {
            return Err(Error::invalid(format_args!("{} takes one value, once", quoted(name))));
        }
    }
    for (setting, value) in settings.iter().zip(given) {
        register(ctx, setting, value.unwrap_or(setting.default.as_bytes()))?;
    }
    // SAFETY: the context is valid.
    checked(unsafe { api!(RedisModule_LoadConfigs)(ctx.0) }, "apply the settings")
}

fn register(ctx: &Context, setting: &'static Setting, default: &[u8]) -> Result<()> {
    let (name, data) = (setting.name.as_ptr(), ptr::from_ref(setting).cast_mut().cast());
    let label = setting.name.to_string_lossy();
    let status = match setting.kind {
        SettingKind::Switch { .. } => {
            let on = match default.trim_ascii().to_ascii_lowercase().as_slice() {
                b"yes" => 1,
                b"no" => 0,
                _ => return Err(Error::invalid(format_args!("{label} must be yes or no"))),
            };
            // SAFETY: the context is valid, and the callbacks get back the static `setting`.
            unsafe {
                let register = api!(RedisModule_RegisterBoolConfig);
                register(ctx.0, name, on, 0, Some(get_switch), Some(set_switch), None, data)
            }
        }
        SettingKind::Count { max, .. } => {
            let (max, word) = (max as i64, [default]);
            let accepts = format!("a whole number from 0 to {max}");
            let count =
                Words::new(&word, Keywords::default()).integer(&label, 0..=max.into(), &accepts)?;
            // SAFETY: as for a switch.
            unsafe {
                let register = api!(RedisModule_RegisterNumericConfig);
                register(
                    ctx.0,
                    name,
                    count as i64,
                    0,
                    0,
                    max,
                    Some(get_count),
                    Some(set_count),
                    None,
                    data,
                )
            }
        }
        SettingKind::Text { get, set } => {
            // Read and shown again, so that any bytes become a C string.
            let text = c_text(set(default).and_then(|()| get())?);
            // SAFETY: as for a switch, and the server copies the default.
            unsafe {
                let register = api!(RedisModule_RegisterStringConfig);
                register(ctx.0, name, text.as_ptr(), 0, Some(get_text), Some(set_text), None, data)
            }
        }
    };
    checked(status, "register a setting")
}

pub(super) fn forget_shown_text() {
    SHOWN_TEXT.set(None);
}

/// An error without its code, for messages that the server words itself.
pub(super) fn reason(error: &Error) -> String {
    match error {
        Error::Invalid(reason) => reason.to_string(),
        other => other.to_string(),
    }
}

type ErrorSlot = *mut *mut RedisModuleString;

/// The kind of the setting that a callback was registered with, if it matches `pattern`.
macro_rules! with_kind {
    ($data:ident, $pattern:pat => $work:expr) => {
        // SAFETY: the private data of every callback is its static setting.
        guarded(|| match unsafe { &(*$data.cast::<Setting>()).kind } {
            $pattern => $work,
            _ => unreachable!("each kind registers its own callbacks"),
        })
    };
}

extern "C" fn get_switch(_: *const c_char, data: *mut c_void) -> c_int {
    with_kind!(data, SettingKind::Switch { get, .. } => get()).map_or(0, c_int::from)
}

extern "C" fn set_switch(
    _: *const c_char,
    on: c_int,
    data: *mut c_void,
    error: ErrorSlot,
) -> c_int {
    report(with_kind!(data, SettingKind::Switch { set, .. } => set(on != 0)), error)
}

extern "C" fn get_count(_: *const c_char, data: *mut c_void) -> c_longlong {
    with_kind!(data, SettingKind::Count { get, .. } => get()).map_or(0, |count| count as c_longlong)
}

extern "C" fn set_count(
    _: *const c_char,
    count: c_longlong,
    data: *mut c_void,
    error: ErrorSlot,
) -> c_int {
    report(with_kind!(data, SettingKind::Count { set, .. } => set(count as usize)), error)
}

extern "C" fn get_text(_: *const c_char, data: *mut c_void) -> *mut RedisModuleString {
    let shown = with_kind!(data, SettingKind::Text { get, .. } => {
        SHOWN_TEXT.set(Some(OwnedString::new(get()?.as_bytes())));
        SHOWN_TEXT.with(|text| Ok(text.as_ptr()))
    });
    shown.unwrap_or(ptr::null_mut())
}

extern "C" fn set_text(
    _: *const c_char,
    mut text: *mut RedisModuleString,
    data: *mut c_void,
    error: ErrorSlot,
) -> c_int {
    // SAFETY: the server lends the string for this call.
    let text = unsafe { &Arg::slice(&mut text, 1)[0] };
    report(with_kind!(data, SettingKind::Text { set, .. } => set(text.as_ref())), error)
}

fn report(outcome: Result<()>, slot: ErrorSlot) -> c_int {
    let Err(error) = outcome else { return OK };
    // SAFETY: the server gives a place for one string, which it then frees.
    unsafe { *slot = OwnedString::new(reason(&error).as_bytes()).into_raw() };
    ERR
}
