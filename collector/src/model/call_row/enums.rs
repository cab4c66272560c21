//! The enum-valued columns.

use weir_audit::proto::{Decision, Ending, Outcome};

/// An enum whose variants have string names, which are stored, displayed and accepted in filters.
pub trait StringEnum: Copy + PartialEq + 'static {
    const ALL: &[(Self, &str)];

    fn as_str(self) -> &'static str {
        Self::ALL.iter().find(|(value, _)| *value == self).map_or("", |(_, name)| name)
    }

    fn from_name(text: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, name)| *name == text).map(|(value, _)| *value)
    }

    /// Lists the valid names for an error message.
    fn format_choices() -> String {
        format!("one of {}", Self::ALL.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(", "))
    }
}

/// The result of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// The outcome record was lost or has not arrived.
    #[default]
    Unknown,
    Ok,
    Error,
    Refused,
    /// The response may arrive on another stream.
    Deferred,
    Abandoned,
}

impl StringEnum for Status {
    const ALL: &[(Self, &str)] = &[
        (Self::Ok, "ok"),
        (Self::Error, "error"),
        (Self::Refused, "refused"),
        (Self::Unknown, "unknown"),
        (Self::Deferred, "deferred"),
        (Self::Abandoned, "abandoned"),
    ];
}

impl StringEnum for Decision {
    const ALL: &[(Self, &str)] =
        &[(Self::Allow, "allow"), (Self::Deny, "deny"), (Self::Approve, "approve")];
}

impl Status {
    pub(super) fn from_outcome(outcome: &Outcome) -> Self {
        let failed = outcome.rpc_code.is_some() || outcome.tool_error || outcome.http_status >= 400;
        match outcome.ending() {
            Ending::Refused | Ending::Withheld => Self::Refused,
            Ending::Abandoned => Self::Abandoned,
            Ending::Deferred => Self::Deferred,
            Ending::Answered | Ending::Passed if !failed => Self::Ok,
            _ => Self::Error,
        }
    }
}
