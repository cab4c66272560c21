//! Simulates the kubelet: runs a Deployment's container locally with its variables and volumes.

use std::{fs, net::SocketAddr, path::PathBuf, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use weir_integration::create_weir_command;

use crate::release::Release;

pub struct Pod {
    pub spec: Value,
    root: PathBuf,
    resolve_environment: Vec<(String, String)>,
}

impl Pod {
    pub fn from_deployment(release: &Release, deployment: &str) -> Self {
        let spec =
            release.get_resource(&format!("deployment/{deployment}"))["spec"]["template"]["spec"]
                .take();
        let root = release.cluster.get_directory().join(&release.namespace).join(deployment);
        let container = &spec["containers"][0];
        for mount in iterate_array(&container["volumeMounts"]) {
            let directory = root.join(expect_str(&mount["mountPath"]).trim_start_matches('/'));
            fs::create_dir_all(&directory).unwrap();
            let volume =
                iterate_array(&spec["volumes"]).find(|volume| volume["name"] == mount["name"]);
            for (file, content) in read_volume_files(release, volume.unwrap()) {
                fs::write(directory.join(file), content).unwrap();
            }
        }
        Self { resolve_environment: resolve_environment(release, &container["env"]), spec, root }
    }

    /// Builds the container's command, with its paths under `root` and its ports on loopback.
    pub fn build_container_command(&self) -> Command {
        let mut command = self.build_exec_command();
        for argument in iterate_array(&self.spec["containers"][0]["args"]).map(expect_str) {
            command.arg(match argument.split_once('=') {
                Some((flag, value)) => format!("{flag}={}", self.localize_value(value)),
                None => argument.to_owned(),
            });
        }
        command
    }

    /// Builds a `weir` command with the container's environment, as `kubectl exec` does.
    pub fn build_exec_command(&self) -> Command {
        let mut command = create_weir_command();
        let environment = self.resolve_environment.iter();
        command
            .env_clear()
            .envs(environment.map(|(name, value)| (name, self.localize_value(value))));
        command
    }

    fn localize_value(&self, value: &str) -> String {
        match value {
            address if address.parse::<SocketAddr>().is_ok() => "127.0.0.1:0".into(),
            path if path.starts_with('/') => format!("{}{path}", self.root.display()),
            other => other.into(),
        }
    }
}

/// Returns a container's `env` with its Secret references resolved.
pub fn resolve_environment(release: &Release, env: &Value) -> Vec<(String, String)> {
    let value = |variable: &Value| match variable.pointer("/valueFrom/secretKeyRef") {
        Some(source) => {
            let secret = release.get_resource(&format!("secret/{}", expect_str(&source["name"])));
            decode_base64(&secret["data"][expect_str(&source["key"])])
        }
        None => expect_str(&variable["value"]).to_owned(),
    };
    iterate_array(env)
        .map(|variable| (expect_str(&variable["name"]).to_owned(), value(variable)))
        .collect()
}

fn read_volume_files(release: &Release, volume: &Value) -> Vec<(String, String)> {
    let read = |resource: String, content: fn(&Value) -> String| {
        let source = release.get_resource(&resource);
        let files = source["data"].as_object().unwrap().iter();
        files.map(|(name, value)| (name.clone(), content(value))).collect()
    };
    match (volume["configMap"]["name"].as_str(), volume["secret"]["secretName"].as_str()) {
        (Some(name), _) => read(format!("configmap/{name}"), |value| expect_str(value).to_owned()),
        (_, Some(name)) => read(format!("secret/{name}"), decode_base64),
        _ => Vec::new(),
    }
}

fn decode_base64(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(expect_str(value)).unwrap()).unwrap()
}

pub fn iterate_array(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[track_caller]
pub fn expect_str(value: &Value) -> &str {
    value.as_str().unwrap()
}
