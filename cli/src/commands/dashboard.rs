//! Starts the dashboard, for `weir run` and `weir collect`.

use std::{
    fs::{self, File, TryLockError},
    net::SocketAddr,
    path::PathBuf,
};

use anyhow::Result;
use weir_collector::{
    Collector,
    dashboard::{Dashboard, Settings},
    files,
};
use weir_engine::rules::{DEFAULT_RULES, Rules};

use crate::data_dir::DataDir;

/// A dashboard whose URL is in a locked file of the data directory, for `weir approve`.
pub struct RunningDashboard {
    pub url: String,
    url_file: PathBuf,
    _lock: File,
    pub server: Dashboard,
}

/// Returns the kinds and the ids of the built-in detectors.
pub fn list_built_in_findings() -> Result<Vec<String>> {
    let rules = Rules::compile(DEFAULT_RULES)?;
    Ok(rules.scanner.list_finding_names().into_iter().map(str::to_owned).collect())
}

pub fn start(
    listen: SocketAddr,
    access: PathBuf,
    data: &DataDir,
    collector: &Collector,
) -> Result<RunningDashboard> {
    let settings = Settings {
        listen,
        access,
        verification: data.get_verification_path(),
        built_in_findings: list_built_in_findings()?,
    };
    let server = Dashboard::start(settings, collector.get_state().clone())?;
    let mut address = server.get_address();
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    let (url, url_file) = (format!("http://{address}/"), data.get_dashboard_url_path());
    files::replace_atomically(&url_file, &format!("{url}\n"))?;
    let lock = File::open(&url_file)?;
    lock.lock()?;
    Ok(RunningDashboard { url, url_file, _lock: lock, server })
}

/// Returns the URL of the dashboard that runs on `data`. An unlocked file is left from a killed
/// process, whose port another program may now use, so no token may be sent to it.
pub fn find_running_url(data: &DataDir) -> Option<String> {
    let url_file = File::open(data.get_dashboard_url_path()).ok()?;
    let is_locked = matches!(url_file.try_lock_shared(), Err(TryLockError::WouldBlock));
    std::io::read_to_string(url_file).ok().filter(|_| is_locked)
}

impl Drop for RunningDashboard {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.url_file);
    }
}
