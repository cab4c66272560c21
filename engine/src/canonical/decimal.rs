//! JSON numbers that compare by exact decimal value.

use std::cmp::Ordering;

use serde::Deserialize;

use super::canonicalize_number;

/// The value `sign × 0.digits × 10^magnitude`. `digits` has no leading or trailing zero, so equal
/// values have equal fields.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, with = "f64"))]
#[serde(try_from = "String")]
pub struct Decimal {
    sign: i8,
    magnitude: i128,
    digits: String,
}

impl Decimal {
    /// Returns `None` if `text` is not a JSON number, or if its exponent does not fit in `i64`.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let canonical = String::from_utf8(canonicalize_number(text)?).ok()?;
        let (mantissa, exponent) = canonical.split_once(['e', 'E']).unwrap_or((&canonical, "0"));
        let (sign, digits) = match mantissa.strip_prefix('-') {
            Some(digits) => (-1, digits),
            None => (i8::from(mantissa != "0"), mantissa),
        };
        let magnitude = i128::from(exponent.parse::<i64>().ok()?) + digits.len() as i128;
        Some(Self { sign, magnitude, digits: digits.into() })
    }
}

impl TryFrom<String> for Decimal {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(text.as_bytes()).ok_or_else(|| {
            format!(
                "expected a JSON number, such as 100 or 0.5, but found `{}`",
                text.escape_debug()
            )
        })
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let absolute = (self.magnitude, &self.digits).cmp(&(other.magnitude, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { absolute.reverse() } else { absolute })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Decimal {
        Decimal::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn order_is_exact_beyond_the_precision_of_floats() {
        let ascending = [
            "-1e400",
            "-100.1",
            "-100",
            "-1e-400",
            "0",
            "1e-400",
            "99.999999999999999999",
            "100",
            "100.000000000000000001",
            "9007199254740992",
            "9007199254740993",
            "1e400",
        ];
        assert!(ascending.map(parse).is_sorted_by(|left, right| left < right));
        assert_eq!(["-0.0", "1E2", "100.00"].map(parse), ["0e9", "100", "0.1e+3"].map(parse));
    }

    #[test]
    fn order_agrees_with_integers() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut generate = || {
            let (mantissa, exponent) = (random.i64(-120..120), random.u32(..5));
            let text = format!("{mantissa}.0e{}", exponent as i32 - 2);
            (mantissa * 10i64.pow(exponent), parse(&text))
        };
        for _ in 0..5000 {
            let ((left_value, left), (right_value, right)) = (generate(), generate());
            assert_eq!(left.cmp(&right), left_value.cmp(&right_value), "{left:?} {right:?}");
        }
    }
}
