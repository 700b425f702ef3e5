//! Durations as people type them: `3600000`, `500ms`, `10 s`, `1.5h`, `1h30m`, `2 minutes`.
//!
//! General duration crates guess where a limiter must refuse: they read `1M` as a month or a
//! minute, and give months and years a length.

use super::number::{decimal, digits};
use super::{folded, refusal, trimmed};
use crate::bounds::MAX_DURATION;
use crate::{Millis, Result};

/// The decimal places that a part may have, which is also the precision of the sum.
const PLACES: u32 = 9;
const SCALE: u128 = 10u128.pow(PLACES);

const A_DURATION: &str = "milliseconds, or a duration such as 500ms, 30s, 1.5h or 1h30m";

/// Reads a duration from `shortest` (0 or 1 ms) to 3650 days. An error calls it `name`.
#[inline]
pub fn duration(name: &str, word: &[u8], shortest: Millis) -> Result<Millis> {
    let text = trimmed(word);
    let text = text.strip_prefix(b"+").unwrap_or(text);
    let millis = match digits(text) {
        Some(millis) => millis,
        None => with_units(text).map_err(|accepts| refusal(name, accepts, word))?,
    };
    if (shortest as u64..=MAX_DURATION as u64).contains(&millis) {
        Ok(millis as Millis)
    } else {
        Err(refusal(name, format_args!("from {shortest} ms to 3650 days"), word))
    }
}

/// Whether `word` is a unit that has been parted from its number.
pub(super) fn is_unit(word: &[u8]) -> bool {
    unit_length(trimmed(word)).is_ok()
}

/// Fails with what the argument accepts.
fn with_units(mut text: &[u8]) -> Result<u64, &'static str> {
    let (mut millis, mut fractions) = (0u64, 0u128);
    loop {
        let number = take_while(&mut text, |byte| byte.is_ascii_digit() || *byte == b'.');
        let (whole, fraction) = decimal(number, PLACES).ok_or(A_DURATION)?;
        let unit = unit_length(take_while(&mut text, u8::is_ascii_alphabetic))?;
        millis = millis.saturating_add(whole.saturating_mul(unit));
        fractions += u128::from(fraction) * u128::from(unit);
        if text.is_empty() {
            break;
        }
    }
    match fractions {
        0 => Ok(millis),
        _ if fractions % SCALE == 0 => Ok(millis.saturating_add((fractions / SCALE) as u64)),
        _ => Err("a whole number of milliseconds"),
    }
}

/// Takes the leading bytes that are `wanted`, and skips the white space after them.
fn take_while<'a>(text: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| wanted(byte)).count());
    *text = rest.trim_ascii_start();
    taken
}

fn unit_length(unit: &[u8]) -> Result<u64, &'static str> {
    macro_rules! is_any {
        ($unit:ident: $($name:literal)*) => { $($unit == const { folded($name) })||* };
    }
    if unit == b"M" {
        return Err("unambiguous: M could mean minutes or months, so write m for minutes");
    }
    match folded(unit) {
        u if is_any!(u: b"s" b"sec" b"secs" b"second" b"seconds") => Ok(1000),
        u if is_any!(u: b"m" b"min" b"mins" b"minute" b"minutes") => Ok(60_000),
        u if is_any!(u: b"h" b"hr" b"hrs" b"hour" b"hours") => Ok(3_600_000),
        u if is_any!(u: b"ms" b"msec" b"msecs" b"millis" b"millisecond" b"milliseconds") => Ok(1),
        u if is_any!(u: b"d" b"day" b"days") => Ok(86_400_000),
        u if is_any!(u: b"w" b"wk" b"wks" b"week" b"weeks") => Ok(7 * 86_400_000),
        u if is_any!(u: b"mo" b"mon" b"month" b"months" b"y" b"yr" b"yrs" b"year" b"years") => {
            Err("in days or weeks, since months and years have no fixed length")
        }
        _ => Err(A_DURATION),
    }
}
