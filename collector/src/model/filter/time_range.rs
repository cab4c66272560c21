//! Parses the values of `since` and `until`.

use std::ops::Range;

use jiff::civil::DateTime;

use crate::time::{self, DAY, MINUTE, SECOND};

const EXPECTED: &str = "a UTC time such as 2027-01-31 12:00:00 or 2027-01-31T12:00:00Z, a date, \
    `today`, or an age such as 15m or 7d";

/// Returns the interval that `text` denotes. `since` is its start, and `until` is its end.
///
/// A date, or a time as the pages display it, denotes its whole day, minute or second. An RFC 3339
/// time with a fraction, as in the exports, denotes its microsecond. Any other value is an instant.
pub fn parse_time_range(text: &str) -> Result<Range<i64>, &'static str> {
    let text = text.trim_end_matches(" UTC");
    if text.eq_ignore_ascii_case("today") {
        let midnight = time::now() / DAY * DAY;
        return Ok(midnight..midnight + DAY);
    }
    let formats = [(" 00:00:00", DAY), (":00", MINUTE), ("", SECOND)];
    let displayed = formats.into_iter().find_map(|(suffix, length)| {
        let civil = DateTime::strptime("%F %T", format!("{text}{suffix}")).ok()?;
        Some((time::parse(&format!("{civil}Z"))?, length))
    });
    let rfc3339 = || Some((time::parse(text)?, text.contains('.').into()));
    let age = || {
        let age = time::parse_duration(text.trim_end_matches(" ago")).ok()?;
        Some((time::subtract_from_now(age), 0))
    };
    let (start, length) = displayed.or_else(rfc3339).or_else(age).ok_or(EXPECTED)?;
    Ok(start..start + length)
}
