//! Generates the gRPC client and server of `collector.proto`, without needing `protoc`.

const PROTO_DIRECTORY: &str = "../audit/proto";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={PROTO_DIRECTORY}");
    let descriptors = protox::compile(["weir/v1/collector.proto"], [PROTO_DIRECTORY])?;
    tonic_prost_build::configure()
        // `weir-audit` generates the message types, which the filter shares.
        .extern_path(".weir.v1", "::weir_audit::proto")
        .compile_fds(descriptors)?;
    Ok(())
}
