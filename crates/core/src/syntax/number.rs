//! Whole numbers and decimals, without floating point.

use super::trimmed;

/// The value of a run of decimal digits, unless it is empty or overflows.
#[inline]
pub(super) fn digits(digits: &[u8]) -> Option<u64> {
    let mut number = (!digits.is_empty()).then_some(0u64)?;
    for digit in digits.iter().map(|byte| byte.wrapping_sub(b'0')) {
        number = number.checked_mul(10).filter(|_| digit <= 9)?.checked_add(digit.into())?;
    }
    Some(number)
}

/// A whole number, perhaps with a sign or with white space around it.
#[inline]
pub(super) fn integer(word: &[u8]) -> Option<i128> {
    match trimmed(word) {
        [b'-', rest @ ..] => digits(rest).map(|number| -i128::from(number)),
        [b'+', rest @ ..] | rest => digits(rest).map(i128::from),
    }
}

/// A decimal as its whole part, and its fraction in units of 10^-`places`.
pub(super) fn decimal(text: &[u8], places: u32) -> Option<(u64, u64)> {
    let Some(point) = text.iter().position(|&byte| byte == b'.') else {
        return Some((digits(text)?, 0));
    };
    let (whole, fraction) = (&text[..point], &text[point + 1..]);
    let scale = 10u64.pow(places.checked_sub(fraction.len() as u32)?);
    Some((if whole.is_empty() { 0 } else { digits(whole)? }, digits(fraction)? * scale))
}
