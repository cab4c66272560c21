//! Pinned tool definitions, and the action to take when a listed definition differs.

mod output_schema;
mod validation_cost;

use std::collections::BTreeMap;

use serde::Deserialize;
use weir_audit::MAX_POLICY_WINDOW;
use weir_audit::proto::{Check, FlagQuery, FlagUpdate, Refusal};

use crate::canonical::{fingerprint, state_key::hash_state_key};
use crate::config::{DefaultAction, Located, RuleError};
use crate::wire::json::Value;
pub use output_schema::OutputSchema;

/// The prefix of a digest in the rule file.
pub const DIGEST_PREFIX: &str = "sha256:";
/// Each list result that shows a tool as changed renews its flag for this long.
const FLAG_LIFETIME_MICROS: u64 = MAX_POLICY_WINDOW.as_micros() as u64;

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Pins"))]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// What to do with a listed tool that is new, or differs from its pin.
    on_change: OnChange,
    /// Whether a tool with no pin may be called.
    unpinned_calls: DefaultAction,
    /// Refuse a result that does not match its tool's pinned `output_schema`.
    validate_results: bool,
    /// The pins by tool name. `weir rules pin` writes them.
    tools: BTreeMap<String, Located<Pin>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum OnChange {
    #[default]
    /// Name the tool in the record.
    Record,
    /// Also omit it from the list, and refuse calls of a pinned tool until it matches its pin again.
    Hide,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Pin {
    /// The SHA-256 of the whole definition: name, description, schemas and annotations.
    digest: Option<String>,
    /// The tool's output schema. Keys that it does not require may be trimmed from `structuredContent`.
    output_schema: Option<serde_json::Value>,
}

/// The compiled `pins` section. It is owned by the rule set and is immutable after `compile`.
pub struct Pins {
    settings: Settings,
    has_digests: bool,
    schemas: BTreeMap<String, OutputSchema>,
}

impl Pins {
    /// `redacts` is true if any scan rule can edit a result.
    pub fn compile(mut settings: Settings, redacts: bool) -> Result<Self, RuleError> {
        let is_digest = |digest: &str| {
            let digits = digest.strip_prefix(DIGEST_PREFIX).unwrap_or_default();
            digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        let mut schemas = BTreeMap::new();
        for (tool, pin) in &mut settings.tools {
            if let Some(json) = pin.value.output_schema.take() {
                let invalid =
                    |cause| pin.create_error(format!("the schema of `{tool}` is invalid: {cause}"));
                let schema = OutputSchema::new(json, settings.validate_results, redacts);
                schemas.insert(tool.clone(), schema.map_err(invalid)?);
            }
            if pin.value.digest.as_deref().is_some_and(|digest| !is_digest(digest)) {
                return Err(pin.create_error(format!(
                    "the digest of `{tool}` is not `{DIGEST_PREFIX}` and 64 hex digits; \
                     `weir rules pin` writes it"
                )));
            }
        }
        let has_digests = settings.tools.values().any(|pin| pin.value.digest.is_some());
        Ok(Self { settings, has_digests, schemas })
    }

    pub fn get_output_schema(&self, tool: &str) -> Option<&OutputSchema> {
        self.schemas.get(tool)
    }

    pub fn refuses_call(&self, tool: &str) -> bool {
        self.settings.unpinned_calls == DefaultAction::Deny
            && !self.settings.tools.contains_key(tool)
    }

    /// Returns true if `tool` is unpinned or differs from its pin. Always false with no digests.
    pub fn has_changed(&self, tool: &str, definition: Value<'_>) -> bool {
        let Some(pin) = self.settings.tools.get(tool) else { return self.has_digests };
        let pinned = pin.value.digest.as_deref().and_then(|pin| pin.strip_prefix(DIGEST_PREFIX));
        pinned.is_some_and(|pin| {
            !pin.eq_ignore_ascii_case(&fingerprint::digest_definition(definition))
        })
    }

    pub fn hides_changed(&self) -> bool {
        self.settings.on_change == OnChange::Hide
    }

    /// Returns the update of the collector's flag for a listed tool, if its pin is enforced.
    pub fn build_flag_update(
        &self,
        server: &str,
        tool: &str,
        has_changed: bool,
    ) -> Option<FlagUpdate> {
        let lifetime_micros = if has_changed { FLAG_LIFETIME_MICROS } else { 0 };
        Some(FlagUpdate { flag: self.hash_flag(server, tool)?, lifetime_micros })
    }

    /// Returns the check that refuses a call of `tool` while that flag is set.
    pub fn build_check(&self, server: &str, tool: &str) -> Option<Check> {
        let query = FlagQuery {
            flags: vec![self.hash_flag(server, tool)?],
            within_micros: FLAG_LIFETIME_MICROS,
        };
        Some(Check { refusal: Refusal::ToolChanged.into(), after: Some(query), ..Check::default() })
    }

    /// The key includes the pin, so that pinning the new definition lifts the refusal at once.
    fn hash_flag(&self, server: &str, tool: &str) -> Option<u64> {
        let pin = self.settings.tools.get(tool).filter(|_| self.hides_changed())?;
        let digest = pin.value.digest.as_ref()?.to_ascii_lowercase();
        Some(hash_state_key(["pin", server, tool, &digest].map(str::as_bytes)))
    }
}
