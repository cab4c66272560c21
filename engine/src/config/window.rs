//! A length of time in the rule file.

use serde::Deserialize;
use weir_audit::MAX_POLICY_WINDOW;

/// A length of time from 1ms to 31d, such as `30s`, `5m` or `1h30m`.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, with = "String"))]
#[serde(try_from = "String")]
pub struct Window(std::time::Duration);

impl Window {
    pub fn as_micros(self) -> u64 {
        self.0.as_micros() as u64
    }
}

impl TryFrom<String> for Window {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // The parser reads `1M` as one month, where the author may mean one minute.
        let duration = humantime::parse_duration(&text).ok().filter(|_| !text.contains('M'));
        duration.filter(|duration| duration.as_millis() > 0 && *duration <= MAX_POLICY_WINDOW).map(Self).ok_or_else(|| {
            format!("expected a length of time from 1ms to 31d, such as 30s, 5m or 12h, but found `{}`", text.escape_debug())
        })
    }
}
