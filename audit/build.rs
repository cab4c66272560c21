//! Generates the record's types from the `.proto` files, without needing `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["weir/v1/collector.proto"], ["proto"])?;
    prost_build::Config::new()
        // These types have private fields and checked constructors, so no other text can enter a
        // record.
        .extern_path(".weir.v1.Name", "crate::Name")
        .extern_path(".weir.v1.Digest", "crate::Digest")
        .compile_fds(descriptors)?;
    Ok(())
}
