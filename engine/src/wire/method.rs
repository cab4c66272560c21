//! The MCP methods that the filter distinguishes, across all protocol revisions.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    CallTool,
    GetPrompt,
    ReadResource,
    Subscribe,
    Listen,
    Complete,
    ChangeTask,
    Initialize,
    Ping,
    Cancelled,
    /// Progress and log notifications, which are counted on their call.
    ProgressOrLog,
    /// List and session methods, other notifications, and server-to-client requests.
    Control,
    Unknown,
}

impl Method {
    pub fn from_name(name: &str) -> Self {
        match name {
            "tools/call" => Self::CallTool,
            "prompts/get" => Self::GetPrompt,
            "resources/read" => Self::ReadResource,
            "resources/subscribe" => Self::Subscribe,
            "subscriptions/listen" => Self::Listen,
            "completion/complete" => Self::Complete,
            "tasks/cancel" | "tasks/update" => Self::ChangeTask,
            "initialize" => Self::Initialize,
            "ping" => Self::Ping,
            "notifications/cancelled" => Self::Cancelled,
            "notifications/progress" | "notifications/message" => Self::ProgressOrLog,
            "server/discover"
            | "tools/list"
            | "prompts/list"
            | "resources/list"
            | "resources/templates/list"
            | "resources/unsubscribe"
            | "logging/setLevel"
            | "tasks/get"
            | "tasks/list"
            | "tasks/result"
            | "roots/list"
            | "sampling/createMessage"
            | "elicitation/create" => Self::Control,
            _ if name.starts_with("notifications/") => Self::Control,
            _ => Self::Unknown,
        }
    }

    /// Whether a call has a start record, written before forwarding, as well as an end record.
    pub fn has_start_record(self) -> bool {
        matches!(self, Self::CallTool | Self::GetPrompt | Self::ReadResource | Self::ChangeTask)
    }

    /// Whether the default action, and rules without `methods`, apply to this method.
    pub fn is_subject_to_default_action(self) -> bool {
        matches!(
            self,
            Self::CallTool
                | Self::GetPrompt
                | Self::ReadResource
                | Self::Subscribe
                | Self::Complete
                | Self::Unknown
        )
    }
}
