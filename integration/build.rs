//! Passes the name of Cargo's profile directory, `debug` or `release`, to `locate.rs`.

fn main() -> Result<(), std::env::VarError> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=CARGO_PROFILE={}", std::env::var("PROFILE")?);
    Ok(())
}
