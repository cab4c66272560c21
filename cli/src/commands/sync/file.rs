//! Synchronizes a standalone Envoy's ECDS resource with a rule file or a mounted ConfigMap.

use std::{fs, path::PathBuf};

use anyhow::Context;
use weir_audit::Digest;

use crate::{
    envoy::FilterResource,
    support::rule_watch::{POLL_INTERVAL, RuleWatcher},
};

#[derive(clap::Args)]
#[group(id = "file", conflicts_with_all = ["plugins", "namespace", "kubeconfig"], requires_all = ["rules", "filter"])]
pub struct Args {
    /// The rule file to watch
    #[arg(long, value_name = "FILE", required = false)]
    rules: PathBuf,
    /// The ECDS resource that Envoy watches. Only its rules and their revision are changed
    #[arg(long, value_name = "FILE", required = false)]
    filter: PathBuf,
    /// The template for --filter if it does not exist [default: envoy/filter.yaml, built in]
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Writes once and exits, with an error if the rules are invalid
    #[arg(long)]
    once: bool,
}

pub async fn sync_file(args: Args) -> anyhow::Result<()> {
    let mut watch = RuleWatcher::new(&args.rules);
    if args.once {
        return args.write_rules(&watch.wait_for_initial_rules()?);
    }
    // An invalid path is fatal. Invalid rules are not, because the next edit may correct them.
    args.load_resource()?;
    args.rules.metadata().with_context(|| args.rules.display().to_string())?;

    let mut valid_rules = None;
    // The resource is compared in each iteration, so a redeployed one also receives the rules.
    let mut synced_resource = None;
    let mut last_error = String::new();
    loop {
        match watch.poll() {
            Some(Ok(rules)) => (valid_rules, synced_resource) = (Some(rules), None),
            Some(Err(error)) => log::error!("keeping the active rules: {error:#}"),
            None => {}
        }
        let contents = Some(fs::read(&args.filter).ok());
        if let Some(rules) = valid_rules.as_ref().filter(|_| contents != synced_resource) {
            match args.write_rules(rules).map_err(|error| format!("{error:#}")) {
                Ok(()) => (synced_resource, last_error) = (contents, String::new()),
                Err(message) if message == last_error => {}
                Err(message) => {
                    log::error!("{message}; retrying");
                    last_error = message;
                }
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

impl Args {
    fn load_resource(&self) -> anyhow::Result<FilterResource> {
        let source = if self.filter.exists() { Some(&self.filter) } else { self.template.as_ref() };
        let Some(path) = source else { return Ok(FilterResource::load_default()) };
        let read = || FilterResource::parse(&fs::read_to_string(path)?);
        read().with_context(|| path.display().to_string())
    }

    fn write_rules(&self, rules: &str) -> anyhow::Result<()> {
        let mut resource = self.load_resource()?;
        if self.filter.exists() && resource.settings.get("rules").is_some_and(|old| old == rules) {
            return Ok(());
        }
        resource.set_rules(rules);
        resource.write(&self.filter)?;
        log::info!("{}: applied {}", self.filter.display(), Digest::from_rule_file(rules));
        Ok(())
    }
}
