//! Conversions of times. Stored and wire values are microseconds since 1970, UTC.

use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, civil::Date, tz::TimeZone};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

pub fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

/// Converts a stored value, clamping it to the range of `Timestamp`.
pub fn from_micros(micros: i64) -> Timestamp {
    let limit = if micros < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_microsecond(micros).unwrap_or(limit)
}

/// Returns `time - duration`, clamped to the range of `Timestamp`.
pub fn subtract_duration(time: Timestamp, duration: Duration) -> Timestamp {
    time.checked_sub(duration).unwrap_or(Timestamp::MIN)
}

/// Clamps a record's timestamp, which its gateway chose, to the range of `Timestamp`.
pub fn clamp_record_time(micros: u64) -> i64 {
    micros.min(Timestamp::MAX.as_microsecond() as u64) as i64
}

/// Formats as RFC 3339 with six decimals, so that lexical order equals chronological order.
pub fn format_rfc3339(micros: i64) -> String {
    format!("{:.6}", from_micros(micros))
}

/// Parses an RFC 3339 time, or a date, which denotes midnight UTC.
pub fn parse(text: &str) -> Option<i64> {
    if let Ok(time) = text.parse::<Timestamp>() {
        return Some(time.as_microsecond());
    }
    // A datetime without an offset also parses as a date, which would silently drop its time.
    let date = text.parse::<Date>().ok().filter(|date| date.to_string() == text)?;
    Some(date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp().as_microsecond())
}

/// Parses a duration such as `90d` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<Span>().ok();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .filter(SignedDuration::is_positive)
        .map(SignedDuration::unsigned_abs)
        .ok_or("expected a length of time in weeks or less, such as 90d, 12h or 30m")
}

pub fn subtract_from_now(age: Duration) -> i64 {
    now().saturating_sub(age.as_micros().try_into().unwrap_or(i64::MAX))
}

/// The serde representation of a `Timestamp` as the text of [`format_rfc3339`].
pub mod rfc3339 {
    use jiff::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(time: &Timestamp, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&super::format_rfc3339(time.as_microsecond()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Timestamp, D::Error> {
        let micros = super::parse(&String::deserialize(input)?);
        micros.map(super::from_micros).ok_or_else(|| D::Error::custom("expected an RFC 3339 time"))
    }
}
