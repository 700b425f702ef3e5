//! Bytes, counts and times as short, harmless text.

use std::time::Duration;

use ratatui::text::Span;

/// End users choose key names, so whatever a terminal would act on, reorder or hide is escaped.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\'' => text.push(character),
                _ => text.extend(character.escape_debug()),
            }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Cuts out the middle, since keys tend to differ at their ends.
pub fn shortened(text: &str, columns: usize) -> String {
    let width = |text: &str| Span::raw(text).width();
    if width(text) <= columns {
        return text.to_owned();
    }
    let cuts = || text.char_indices().map(|(index, _)| index);
    let head = cuts().take_while(|&end| width(&text[..end]) <= columns / 3).last();
    let head = &text[..head.unwrap_or(0)];
    let room = columns.saturating_sub(width(head) + 1);
    let tail = cuts().rev().take_while(|&start| width(&text[start..]) <= room).last();
    format!("{head}…{}", &text[tail.unwrap_or(text.len())..])
}

/// Exact below 100,000, and rounded down to at most five digits and a unit above.
pub fn count(mut number: u64) -> String {
    let mut units = ["k", "M", "G", "T", "P"].into_iter();
    let mut unit = "";
    while number >= 100_000 {
        number /= 1000;
        unit = units.next().unwrap_or_default();
    }
    match (number / 1000, number % 1000) {
        (0, ones) => format!("{ones}{unit}"),
        (thousands, ones) => format!("{thousands},{ones:03}{unit}"),
    }
}

pub fn age(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_characters_are_shown_as_they_are() {
        for (bytes, shown) in [
            ("o'neil \"é\" 東京".as_bytes(), "o'neil \"é\" 東京"),
            (b"\x1b[2J\x07\r\n\0\x7f", r"\u{1b}[2J\u{7}\r\n\0\u{7f}"),
            ("\u{9b}31m".as_bytes(), r"\u{9b}31m"),
            ("\u{202e}a\u{2066}\u{61c}".as_bytes(), r"\u{202e}a\u{2066}\u{61c}"),
            ("a\u{200b}\u{301}\u{2028}".as_bytes(), r"a\u{200b}\u{301}\u{2028}"),
            (b"a\xff\x9bb", r"a\xff\x9bb"),
            (br"a\xff", r"a\\xff"),
        ] {
            assert_eq!(printable(bytes), shown);
        }
    }

    #[test]
    fn a_long_name_keeps_both_ends_within_its_columns() {
        assert_eq!(shortened("api:user:12345", 14), "api:user:12345");
        assert_eq!(shortened("api:user:12345", 9), "api…12345");
        assert_eq!(shortened("東京都千代田区", 9), "東…代田区");
        assert_eq!(shortened("abc", 1), "…");
    }

    #[test]
    fn counts_and_ages_stay_short() {
        let counts = [0, 1005, 99_999, 100_000, 12_345_678, u64::MAX].map(count);
        assert_eq!(counts, ["0", "1,005", "99,999", "100k", "12,345k", "18,446P"]);
        let ages = [119, 120, 7200, 259_200].map(Duration::from_secs).map(age);
        assert_eq!(ages, ["119s", "2m", "2h", "3d"]);
    }
}
