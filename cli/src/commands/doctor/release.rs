//! Discovers the plugin of a Helm release, the proxies that load it, and its collector.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use kube::{ResourceExt, api::DynamicObject};
use serde_json::Value;

use super::cluster::{
    Cluster, Kind, NAMESPACE, SERVICE, find_named, format_selector, get_items, get_namespace,
    get_text,
};
use crate::kubernetes::PluginKind;

const HTTP_ROUTE: Kind = Kind("gateway.networking.k8s.io", "v1", "HTTPRoute");

/// The kind of proxy that a plugin targets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attachment {
    /// `filter.standby` is set, so the plugin targets nothing.
    Standby,
    Sidecar,
    IstioGateway,
    Waypoint,
    EnvoyGateway,
}

/// The namespace and name of a Gateway resource. A waypoint is also a Gateway.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GatewayName {
    pub namespace: String,
    pub name: String,
}

/// A Service that the plugin targets, with the waypoint that its labels select.
pub struct TargetService {
    pub service: DynamicObject,
    pub waypoint: Option<GatewayName>,
    pub uses_waypoint_for_ingress: bool,
}

/// A snapshot of one release. It is read once from the plugin, not from Helm's values, so it also
/// reflects manual edits. The checks borrow it, and read further objects through `cluster`.
pub struct Release<'a> {
    pub cluster: &'a Cluster,
    /// The label selector of the release's resources.
    pub selector: String,
    pub kind: PluginKind,
    pub plugin: DynamicObject,
    /// The plugin's description of the filter module, such as its URL.
    pub module: Value,
    /// The filter's configuration.
    pub settings: Value,
    pub attachment: Attachment,
    pub services: Vec<TargetService>,
    pub gateways: BTreeSet<GatewayName>,
    /// The targets of the plugin that do not exist, such as `Service tickets`.
    pub missing_targets: Vec<String>,
    /// The pods that the plugin selects, whether or not they have a proxy container.
    pub pods: Vec<DynamicObject>,
}

impl<'a> Release<'a> {
    /// Returns `None` if the cluster's current namespace has no plugin of the release `name`.
    pub fn discover(cluster: &'a Cluster, name: &str) -> Result<Option<Self>> {
        let selector = format!("app.kubernetes.io/name=mcp-weir,app.kubernetes.io/instance={name}");
        for kind in PluginKind::ALL {
            let plugins = cluster.list_objects(
                kind.get_api_resource(),
                cluster.get_namespace(),
                &selector,
            )?;
            let Some(plugin) = plugins.into_iter().next() else { continue };
            let mut spec = plugin.data["spec"].clone();
            let mut release = Self {
                cluster,
                selector,
                kind,
                attachment: detect_attachment(kind, &spec),
                module: kind.module_mut(&mut spec).cloned().unwrap_or_default(),
                settings: kind.settings_mut(&mut spec).map_err(|error| anyhow!(error))?.take(),
                plugin,
                services: Vec::new(),
                gateways: BTreeSet::new(),
                missing_targets: Vec::new(),
                pods: Vec::new(),
            };
            if release.attachment != Attachment::Standby {
                release.resolve_targets(&spec)?;
            }
            return Ok(Some(release));
        }
        Ok(None)
    }

    pub fn get_namespace(&self) -> &str {
        get_namespace(&self.plugin)
    }

    pub fn is_istio(&self) -> bool {
        self.kind != PluginKind::EnvoyExtensionPolicy
    }

    pub fn get_proxy_container_name(&self) -> &'static str {
        if self.is_istio() { "istio-proxy" } else { "envoy" }
    }

    /// Returns `None` if the pod has no proxy, or only the placeholder that injection replaces.
    pub fn find_proxy_container<'p>(&self, pod: &'p DynamicObject) -> Option<&'p Value> {
        // A native sidecar is an init container.
        ["containers", "initContainers"]
            .into_iter()
            .find_map(|list| find_named(&pod.data["spec"][list], self.get_proxy_container_name()))
            .filter(|container| container["image"] != "auto")
    }

    /// Yields each selected pod that has a proxy, with that container.
    pub fn list_proxies(&self) -> impl Iterator<Item = (&DynamicObject, &Value)> {
        self.pods.iter().filter_map(|pod| Some((pod, self.find_proxy_container(pod)?)))
    }

    pub fn get_collector_host(&self) -> &str {
        get_text(&self.settings["collector"]["authority"])
    }

    /// Returns the namespace and name of the collector's Service, if its host is in the cluster.
    pub fn get_collector_service_name(&self) -> Option<(&str, &str)> {
        match self.get_collector_host().split('.').collect::<Vec<_>>()[..] {
            [name, namespace, "svc", ..] => Some((namespace, name)),
            _ => None,
        }
    }

    pub fn find_collector_service(&self) -> Result<Option<DynamicObject>> {
        let Some((namespace, name)) = self.get_collector_service_name() else { return Ok(None) };
        self.cluster.get_object(SERVICE, namespace, name)
    }

    pub fn list_collector_pods(&self) -> Result<Vec<DynamicObject>> {
        let service = self.find_collector_service()?;
        service.map_or(Ok(Vec::new()), |service| self.cluster.list_service_pods(&service))
    }

    pub fn list_gateway_pods(&self, gateway: &GatewayName) -> Result<Vec<DynamicObject>> {
        let GatewayName { namespace, name } = gateway;
        if self.is_istio() {
            let selector = format!("gateway.networking.k8s.io/gateway-name={name}");
            return self.cluster.list_pods(namespace, &selector);
        }
        // Envoy Gateway usually runs its pods in its own namespace.
        let prefix = "gateway.envoyproxy.io/owning-gateway";
        self.cluster.list_pods("", &format!("{prefix}-name={name},{prefix}-namespace={namespace}"))
    }

    fn resolve_targets(&mut self, spec: &Value) -> Result<()> {
        let namespace = self.cluster.get_namespace();
        if spec["targetRefs"].is_null() {
            let selector = format_selector(&spec["selector"]["matchLabels"]);
            self.pods = self.cluster.list_pods(namespace, &selector)?;
        }
        for target in get_items(&spec["targetRefs"]) {
            let (kind_name, name) = (get_text(&target["kind"]), get_text(&target["name"]));
            let kind = match kind_name {
                "Service" => SERVICE,
                "HTTPRoute" => HTTP_ROUTE,
                _ => {
                    self.gateways.insert(parse_gateway_reference(target, namespace));
                    continue;
                }
            };
            match self.cluster.get_object(kind, namespace, name)? {
                None => self.missing_targets.push(format!("{kind_name} {namespace}/{name}")),
                Some(service) if kind_name == "Service" => self.add_service(service)?,
                Some(route) => {
                    let parents = get_items(&route.data["spec"]["parentRefs"]).iter();
                    self.gateways
                        .extend(parents.map(|parent| parse_gateway_reference(parent, namespace)));
                }
            }
        }
        for gateway in &self.gateways {
            let pods = self.list_gateway_pods(gateway)?;
            self.pods.extend(pods);
        }
        Ok(())
    }

    /// A Service's labels take precedence over its namespace's.
    fn add_service(&mut self, service: DynamicObject) -> Result<()> {
        let namespace = self.cluster.get_object(NAMESPACE, "", get_namespace(&service))?;
        let find_labels = |key: &str| {
            let objects = [&service].into_iter().chain(&namespace);
            objects.map(ResourceExt::labels).find_map(|labels| Some((labels.get(key)?, labels)))
        };
        let waypoint = find_labels("istio.io/use-waypoint").filter(|(name, _)| *name != "none");
        let waypoint = waypoint.map(|(name, labels)| GatewayName {
            namespace: labels
                .get("istio.io/use-waypoint-namespace")
                .map_or(get_namespace(&service), String::as_str)
                .into(),
            name: name.clone(),
        });
        let uses_waypoint_for_ingress = find_labels("istio.io/ingress-use-waypoint")
            .is_some_and(|(value, _)| value.eq_ignore_ascii_case("true"));
        self.gateways.extend(waypoint.clone());
        self.services.push(TargetService { service, waypoint, uses_waypoint_for_ingress });
        Ok(())
    }
}

fn parse_gateway_reference(reference: &Value, default_namespace: &str) -> GatewayName {
    GatewayName {
        namespace: reference["namespace"].as_str().unwrap_or(default_namespace).into(),
        name: get_text(&reference["name"]).into(),
    }
}

fn detect_attachment(kind: PluginKind, spec: &Value) -> Attachment {
    let target = &spec["targetRefs"][0];
    if target["name"] == "mcp-weir-standby"
        || spec["selector"]["matchLabels"].get("mcp-weir/standby").is_some()
    {
        Attachment::Standby
    } else if kind == PluginKind::EnvoyExtensionPolicy {
        Attachment::EnvoyGateway
    } else if target["kind"] == "Service" {
        Attachment::Waypoint
    } else if spec["match"][0]["mode"] == "SERVER" {
        Attachment::Sidecar
    } else {
        Attachment::IstioGateway
    }
}
