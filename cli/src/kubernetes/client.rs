//! Creates a Kubernetes client from command-line arguments.

use std::path::PathBuf;

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The Kubernetes namespace [default: that of the kubeconfig's context, or the pod's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// The kubeconfig file [default: as for kubectl, else the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl ClusterArgs {
    pub fn is_given(&self) -> bool {
        self.namespace.is_some() || self.kubeconfig.is_some()
    }

    pub async fn create_client(&self) -> anyhow::Result<Client> {
        let mut config = match &self.kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path)?;
                Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
            }
            None => Config::infer().await?,
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(config.try_into()?)
    }
}

/// Returns the root cause. `kube` displays an API error's whole structure, and only the outermost
/// message of other errors.
pub fn describe_error(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => anyhow::Chain::new(other).last().map(ToString::to_string).unwrap_or_default(),
    }
}
