//! Reconciles one plugin with its ConfigMap and reports the result in its status and an Event.

use k8s_openapi::{
    api::core::v1::{ConfigMap, Event},
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DynamicObject, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};
use weir_audit::Digest;

use crate::kubernetes::{
    PluginKind, STATUS_ANNOTATION, ValidRules, describe_error, fetch_valid_rules,
    get_config_map_name,
};

const FIELD_MANAGER: &str = "weir-sync";
/// An error may quote a long line of the rule file, and an Event's message is limited to 1 KiB.
const MAX_ERROR_BYTES: usize = 800;

#[derive(Clone)]
pub struct Reconciler {
    kind: PluginKind,
    pub plugins: Api<DynamicObject>,
    pub config_maps: Api<ConfigMap>,
    events: Api<Event>,
}

/// The value of the status annotation, and the type and reason of its Event.
struct Status {
    text: String,
    severity: &'static str,
    reason: &'static str,
}

impl Status {
    fn applied(rules: &str, warnings: &str) -> Self {
        let text = format!("applied {}", Digest::from_rule_file(rules));
        if warnings.is_empty() {
            return Self { text, severity: "Normal", reason: "RulesApplied" };
        }
        let warnings = &warnings[..warnings.floor_char_boundary(MAX_ERROR_BYTES)];
        let text = format!("{text} with warnings: {warnings}");
        Self { text, severity: "Warning", reason: "RulesAppliedWithWarnings" }
    }

    fn rejected(error: &str, active_rules: Option<&str>) -> Self {
        let error = &error[..error.floor_char_boundary(MAX_ERROR_BYTES)];
        let active_rules = match active_rules {
            Some(rules) => format!("still in force: {}", Digest::from_rule_file(rules)),
            None => "there are no rules yet, so the filter refuses every request".into(),
        };
        let text = format!("rejected: {error} ({active_rules})");
        Self { text, severity: "Warning", reason: "RulesRejected" }
    }
}

impl Reconciler {
    pub fn new(client: &Client, kind: PluginKind) -> Self {
        Self {
            kind,
            plugins: Api::default_namespaced_with(client.clone(), &kind.get_api_resource()),
            config_maps: Api::default_namespaced(client.clone()),
            events: Api::default_namespaced(client.clone()),
        }
    }

    /// Reads the plugin and then its ConfigMap, uncached, and writes only if the plugin's
    /// `resourceVersion` is unchanged. Older rules therefore never replace newer ones, regardless
    /// of how many controllers run or when they exit.
    pub async fn reconcile(&self, name: &str) -> kube::Result<()> {
        let Some(plugin) = self.plugins.get_opt(name).await? else { return Ok(()) };
        let Some(config_map) = get_config_map_name(&plugin) else { return Ok(()) };
        let mut spec = plugin.data["spec"].clone();
        let settings = match self.kind.settings_mut(&mut spec) {
            Ok(settings) => settings,
            Err(error) => {
                return self.publish_status(&plugin, Status::rejected(&error, None), None).await;
            }
        };
        let active_rules = settings["rules"].as_str().map(String::from);
        let reject = |error: &str| {
            self.publish_status(&plugin, Status::rejected(error, active_rules.as_deref()), None)
        };
        let ValidRules { text: rules, warnings } =
            match fetch_valid_rules(&self.config_maps, config_map).await? {
                Ok(rules) => rules,
                Err(error) => return reject(&error).await,
            };
        let applied = Status::applied(&rules, &warnings.join("; "));
        if active_rules.as_ref() == Some(&rules) {
            return self.publish_status(&plugin, applied, None).await;
        }
        settings["rules"] = rules.into();
        settings["revision"] = plugin.resource_version().into();
        match self.publish_status(&plugin, applied, Some(spec)).await {
            // For example, the resource is too large or an admission policy rejected it.
            Err(kube::Error::Api(refusal)) if !refusal.is_conflict() => {
                reject(&format!("the API server refused the rules: {}", refusal.message)).await?;
                Err(kube::Error::Api(refusal))
            }
            outcome => outcome,
        }
    }

    /// Writes `status` and `spec` in one patch, so they are always consistent.
    async fn publish_status(
        &self,
        plugin: &DynamicObject,
        status: Status,
        spec: Option<Value>,
    ) -> kube::Result<()> {
        if spec.is_none() && plugin.annotations().get(STATUS_ANNOTATION) == Some(&status.text) {
            return self.release_spec_ownership(plugin).await;
        }
        let mut change =
            json!({ "metadata": { "annotations": { STATUS_ANNOTATION: status.text } } });
        if let Some(spec) = spec {
            change["spec"] = spec;
        }
        let plugin = self.patch_plugin(plugin, change).await?;
        log::info!("{:?}/{}: {}", self.kind, plugin.name_any(), status.text.escape_debug());
        if let Err(error) = self.create_event(&plugin, status).await {
            log::warn!("cannot create an Event: {}", describe_error(&error));
        }
        self.release_spec_ownership(&plugin).await
    }

    /// Removes this controller's ownership of `spec`. A manager that changes one value in Envoy
    /// Gateway's module list owns the whole list, so the next server-side apply, such as Helm 4's,
    /// would fail with a conflict.
    async fn release_spec_ownership(&self, plugin: &DynamicObject) -> kube::Result<()> {
        let (own_entries, other_entries): (Vec<_>, Vec<_>) =
            plugin.managed_fields().iter().partition(|entry| {
                entry.manager.as_deref() == Some(FIELD_MANAGER)
                    && entry
                        .fields_v1
                        .as_ref()
                        .is_some_and(|fields| fields.0.get("f:spec").is_some())
            });
        if !own_entries.is_empty() {
            self.patch_plugin(plugin, json!({ "metadata": { "managedFields": other_entries } }))
                .await?;
        }
        Ok(())
    }

    async fn patch_plugin(
        &self,
        plugin: &DynamicObject,
        mut change: Value,
    ) -> kube::Result<DynamicObject> {
        change["metadata"]["resourceVersion"] = plugin.resource_version().into();
        let params =
            PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        self.plugins.patch(&plugin.name_any(), &params, &Patch::Merge(change)).await
    }

    /// Creates the Event directly, because `kube`'s recorder merges Events that have the same
    /// reason.
    async fn create_event(&self, plugin: &DynamicObject, status: Status) -> kube::Result<Event> {
        let now = Some(Timestamp::now().into());
        let mut event = Event {
            involved_object: plugin.object_ref(&self.kind.get_api_resource()),
            type_: Some(status.severity.into()),
            reason: Some(status.reason.into()),
            message: Some(status.text),
            reporting_component: Some(FIELD_MANAGER.into()),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..Event::default()
        };
        event.metadata.generate_name = Some(format!("{}-", plugin.name_any()));
        self.events.create(&PostParams::default(), &event).await
    }
}
