//! The paths of the programs and the data under test.

use std::{
    env,
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde::Deserialize;

/// The directory of the workspace's final artifacts, as `cargo metadata` reports it.
static TARGET_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Metadata {
        target_directory: PathBuf,
    }
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps"])
        .current_dir(get_repository_root())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<Metadata>(&output.stdout).unwrap().target_directory
});

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Returns `WEIR_MODULE`, or else the path of the most recently built module.
pub fn find_module() -> PathBuf {
    env::var_os("WEIR_MODULE").map(PathBuf::from).unwrap_or_else(|| {
        let wasm_directory = TARGET_DIRECTORY.join("wasm32-unknown-unknown");
        ["wasm", "wasm-dev"]
            .map(|profile| wasm_directory.join(profile).join("mcp_weir.wasm"))
            .into_iter()
            .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
            .max()
            .expect("the module is not built; run `make module`")
            .1
    })
}

/// Returns a command for `WEIR_BIN`, or else for the `weir` of this crate's Cargo profile.
pub fn create_weir_command() -> Command {
    let program = env::var_os("WEIR_BIN")
        .map_or_else(|| TARGET_DIRECTORY.join(env!("CARGO_PROFILE")).join("weir"), Into::into);
    assert!(program.exists(), "{} is not built; run `make test`", program.display());
    Command::new(program)
}

/// Returns `relative` under `WEIR_SHARED` (default `../shared`). If it is missing, reports the test
/// as skipped, or panics if `WEIR_REQUIRE_SHARED` is set.
pub fn find_shared_data(relative: &str) -> Option<PathBuf> {
    let root = env::var_os("WEIR_SHARED").unwrap_or_else(|| "../shared".into());
    let path = get_repository_root().join(root).join(relative);
    if path.exists() {
        return Some(path);
    }
    assert!(env::var_os("WEIR_REQUIRE_SHARED").is_none(), "{} is missing", path.display());
    report_skipped(&format!("{} is missing (see WEIR_SHARED)", path.display()));
    None
}

/// Writes directly to stderr, because the test runner captures `eprintln!` in passing tests.
pub fn report_skipped(reason: &str) {
    io::stderr().write_all(format!("SKIPPED: {reason}\n").as_bytes()).unwrap();
}
