//! Child processes, their logs, and their resource usage as reported by Linux's `/proc`.

use std::{
    fs::{self, File},
    net::SocketAddr,
    path::PathBuf,
    process::{Child, Command, ExitStatus},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use weir::support::process_group::ProcessGroup;

use crate::poll_until;

/// A program that runs until it is dropped, with its output in a file.
pub struct Daemon {
    child: Child,
    log: PathBuf,
    _group: ProcessGroup,
}

impl Daemon {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let group = ProcessGroup::new().unwrap();
        let log = group.get_directory().join("log");
        let file = File::create(&log).unwrap();
        let started = group.spawn(command.stdout(file.try_clone().unwrap()).stderr(file));
        let child = started.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self { child, log, _group: group }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    /// Waits for a complete line with `label` and a loopback address, and returns the address.
    #[track_caller]
    pub fn wait_for_address(&mut self, label: &str) -> SocketAddr {
        poll_until(&format!("an address beside {label:?}"), || {
            let (exit, log) = (self.child.try_wait().unwrap(), self.read_log());
            let lines = log.split_inclusive('\n').filter(|line| line.contains(label));
            let address = lines.filter(|line| line.ends_with('\n')).find_map(|line| {
                let port = line.split_once("127.0.0.1:")?.1.split(|c: char| !c.is_ascii_digit());
                Some(([127, 0, 0, 1], port.into_iter().next()?.parse().ok()?).into())
            });
            assert!(address.is_some() || exit.is_none(), "the process exited:\n{log}");
            address
        })
    }

    pub fn send_signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        poll_until("the process to exit", || self.child.try_wait().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn list_threads(process: u32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten().map(|thread| thread.path())
}

/// Returns the CPU time of the live threads of `process`.
pub fn get_cpu_time(process: u32) -> Duration {
    let stats =
        list_threads(process).flat_map(|thread| fs::read_to_string(thread.join("schedstat")));
    let nanoseconds = stats.filter_map(|stat| stat.split(' ').next()?.parse::<u64>().ok());
    Duration::from_nanos(nanoseconds.sum())
}

/// Returns the CPU time of `process`, including its finished threads and its reaped children, with
/// a resolution of 10 ms.
pub fn get_total_cpu_time(process: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    let ticks = stat.split(' ').skip(13).take(4).filter_map(|field| field.parse::<u64>().ok());
    Duration::from_millis(10 * ticks.sum::<u64>())
}

pub fn list_children(process: u32) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().flatten();
    all.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&id| {
            read_status_field(id, "PPid:").is_some_and(|parent| parent == process.to_string())
        })
        .collect()
}

pub fn is_running(process: u32) -> bool {
    read_status_field(process, "State:").is_some_and(|state| state != "Z")
}

pub fn get_resident_bytes(process: u32) -> u64 {
    read_kibibytes(process, "VmRSS:") << 10
}

/// Returns the peak RSS of `process` while `work` runs, minus its RSS beforehand.
pub fn measure_peak_growth(process: u32, work: impl FnOnce()) -> u64 {
    const RESET_PEAK: &str = "5";
    fs::write(format!("/proc/{process}/clear_refs"), RESET_PEAK).unwrap();
    let before = get_resident_bytes(process);
    work();
    (read_kibibytes(process, "VmHWM:") << 10).saturating_sub(before)
}

fn read_kibibytes(process: u32, field: &str) -> u64 {
    read_status_field(process, field).expect("a live process").parse().unwrap()
}

fn read_status_field(process: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(value.split_whitespace().next()?.to_owned())
}
