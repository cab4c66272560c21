//! Watches plugins and their ConfigMaps. A watch event only triggers a reconciliation.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use futures::{StreamExt, future::join_all, stream};
use kube::{
    ResourceExt,
    api::ListParams,
    runtime::{WatchStreamExt, watcher},
};
use tokio::{sync::Notify, task::JoinHandle, time::timeout};

use super::reconcile::Reconciler;
use crate::kubernetes::{
    ClusterArgs, PluginKind, PluginSelector, describe_error, get_config_map_name, is_resource_name,
};

const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// Without this timeout, a request to an unreachable API server would delay rules for minutes.
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The plugins to manage: TrafficExtension, WasmPlugin or EnvoyExtensionPolicy [default: all]
    #[arg(long = "plugin", value_name = "KIND[/NAME]")]
    plugins: Vec<PluginSelector>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run_controller(args: Args) -> anyhow::Result<()> {
    let client = args.cluster.create_client().await.context(
        "cannot set up a Kubernetes client (for a standalone Envoy, give --rules and --filter)",
    )?;
    let are_kinds_optional = args.plugins.is_empty();
    let all_kinds = PluginKind::ALL.map(|kind| PluginSelector { kind, name: None }).to_vec();
    let mut watches = Vec::new();
    for PluginSelector { kind, name } in if are_kinds_optional { all_kinds } else { args.plugins } {
        let reconciler = Reconciler::new(&client, kind);
        let filter = name.as_deref().map(build_watch_config).unwrap_or_default();
        let probe = ListParams { field_selector: filter.field_selector.clone(), ..<_>::default() };
        match reconciler.plugins.list_metadata(&probe).await {
            Ok(_) => watches.push(watch_plugins(reconciler, filter)),
            Err(kube::Error::Api(status)) if status.code == 404 => {
                ensure!(are_kinds_optional, "this cluster has no {kind:?} resource type");
                continue;
            }
            // The API server is overloaded or starting; the watch retries with backoff.
            Err(kube::Error::Api(status)) if matches!(status.code, 429 | 500..) => {
                watches.push(watch_plugins(reconciler, filter));
            }
            Err(error) => anyhow::bail!("cannot list {kind:?}: {}", describe_error(&error)),
        }
        log::info!("watching {kind:?} in the namespace {}", client.default_namespace());
    }
    ensure!(!watches.is_empty(), "this cluster has none of {:?}", PluginKind::ALL);
    join_all(watches).await;
    Ok(())
}

/// Builds a watch for one resource. RBAC `resourceNames` permits only watches that select by name.
fn build_watch_config(name: &str) -> watcher::Config {
    watcher::Config::default().fields(&format!("metadata.name={name}"))
}

async fn watch_plugins(reconciler: Reconciler, filter: watcher::Config) {
    let mut events = pin!(watcher(reconciler.plugins.clone(), filter).default_backoff());
    let mut tasks = HashMap::<String, ReconcileTask>::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Apply(plugin) | watcher::Event::InitApply(plugin)) => {
                let name = plugin.name_any();
                let existing_task = tasks.remove(&name);
                let Some(config_map) = get_config_map_name(&plugin) else { continue };
                let task = existing_task
                    .filter(|follower| follower.config_map == config_map)
                    .unwrap_or_else(|| ReconcileTask::start(&reconciler, &name, config_map));
                task.trigger.notify_one();
                tasks.insert(name, task);
            }
            Ok(watcher::Event::Delete(plugin)) => drop(tasks.remove(&plugin.name_any())),
            // The watcher lists all plugins again after this event.
            Ok(watcher::Event::Init) => tasks.clear(),
            Ok(watcher::Event::InitDone) => {}
            Err(error) => log::warn!("{error}"),
        }
    }
}

/// The task that reconciles one plugin. Dropping this value aborts the task.
struct ReconcileTask {
    config_map: String,
    trigger: Arc<Notify>,
    task: JoinHandle<()>,
}

impl ReconcileTask {
    fn start(reconciler: &Reconciler, plugin: &str, config_map: &str) -> Self {
        let edits = if is_resource_name(config_map) {
            watcher(reconciler.config_maps.clone(), build_watch_config(config_map))
                .default_backoff()
                .boxed()
        } else {
            stream::pending().boxed()
        };
        let trigger = Arc::new(Notify::new());
        let waker = trigger.clone();
        // A watch error also triggers a reconciliation, whose own request reports the cause.
        let watch_future = edits.for_each(move |_| {
            waker.notify_one();
            async {}
        });
        let reconcile_future =
            reconcile_forever(reconciler.clone(), plugin.to_owned(), trigger.clone());
        let task = tokio::spawn(async {
            tokio::join!(watch_future, reconcile_future);
        });
        Self { config_map: config_map.to_owned(), trigger, task }
    }
}

impl Drop for ReconcileTask {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn reconcile_forever(reconciler: Reconciler, plugin: String, wake: Arc<Notify>) {
    loop {
        let message = match timeout(RECONCILE_TIMEOUT, reconciler.reconcile(&plugin)).await {
            Ok(Ok(())) => {
                wake.notified().await;
                continue;
            }
            // Another writer changed the plugin after it was read.
            Ok(Err(kube::Error::Api(status))) if status.is_conflict() => continue,
            Ok(Err(error)) => describe_error(&error),
            Err(elapsed) => elapsed.to_string(),
        };
        log::warn!("{plugin}: {message}; retrying");
        let _ = timeout(RETRY_INTERVAL, wake.notified()).await;
    }
}
