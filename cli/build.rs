//! Writes the filter module to `OUT_DIR`, where `weir run` embeds it, so an installed `weir` needs
//! no other file. A debug build in a checkout embeds nothing and reads `WEIR_MODULE` at run time.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

/// The environment variable that holds the path of a prebuilt module. An empty value embeds none.
const PREBUILT_MODULE_VARIABLE: &str = "WEIR_EMBED_MODULE";
const WASM_TARGET: &str = "wasm32-unknown-unknown";
const MODULE_SOURCES: [&str; 7] =
    [".cargo", "Cargo.lock", "Cargo.toml", "audit", "engine", "filter", "rules"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed={PREBUILT_MODULE_VARIABLE}");
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let module = match find_module(&out_dir)? {
        Some(path) => read_module(&path)?,
        None => Vec::new(),
    };
    Ok(fs::write(out_dir.join("mcp_weir.wasm"), module)?)
}

fn find_module(out_dir: &Path) -> Result<Option<PathBuf>> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    // Cargo creates this marker file in the checkouts for `cargo install --git`.
    let is_git_install = workspace.join(".cargo-ok").exists();
    match env::var_os(PREBUILT_MODULE_VARIABLE) {
        Some(path) if path.is_empty() => Ok(None),
        Some(path) => {
            let path = workspace.join(path);
            println!("cargo::rerun-if-changed={}", path.display());
            Ok(Some(path))
        }
        None if env::var("PROFILE")? == "release" => {
            build_module(&workspace, out_dir, "wasm").map(Some)
        }
        None if is_git_install => build_module(&workspace, out_dir, "wasm-dev").map(Some),
        None => Ok(None),
    }
}

fn read_module(path: &Path) -> Result<Vec<u8>> {
    let module = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(module.starts_with(b"\0asm"), "{} is not a WebAssembly module", path.display());
    Ok(module)
}

fn build_module(workspace: &Path, out_dir: &Path, profile: &str) -> Result<PathBuf> {
    require_target()?;
    for source in MODULE_SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    // The outer Cargo process holds the lock on its own target directory.
    let target_dir = out_dir.join("module");
    let status = Command::new(env::var("CARGO")?)
        .current_dir(workspace)
        .args([
            "build",
            "--locked",
            "-p",
            "weir-filter",
            "--target",
            WASM_TARGET,
            "--profile",
            profile,
        ])
        .env("CARGO_TARGET_DIR", &target_dir)
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        // These variables apply to the host build and would override .cargo/config.toml.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(status.success(), "failed to build the filter module: {status}");
    Ok(target_dir.join(WASM_TARGET).join(profile).join("mcp_weir.wasm"))
}

fn require_target() -> Result<()> {
    let output = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", WASM_TARGET])
        .output()?;
    ensure!(
        Path::new(String::from_utf8(output.stdout)?.trim()).is_dir(),
        "weir embeds a WebAssembly module: run `rustup target add {WASM_TARGET}`, \
         or name a built module in {PREBUILT_MODULE_VARIABLE}"
    );
    Ok(())
}
