//! Generates the messages and the service from Spark's `.proto` files. It needs no `protoc`.

use std::path::PathBuf;

use protox::prost_reflect::DescriptorPool;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["spark/connect/base.proto"], ["proto"])?;
    let pool = DescriptorPool::from_file_descriptor_set(descriptors.clone())?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("nesting.rs"), nesting_table(&pool))?;

    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names();
    tonic_prost_build::configure()
        .build_client(false)
        .generate_default_stubs(true)
        .btree_map(".")
        .codec_path("crate::codec::ServerCodec")
        .compile_fds_with_config(descriptors, config)?;
    Ok(())
}

/// The table of `codec.rs`, as Rust.
fn nesting_table(pool: &DescriptorPool) -> String {
    let messages: Vec<_> = pool.all_messages().collect();
    let mut table = String::from("&[");
    for message in &messages {
        let mut nested = Vec::new();
        for field in message.fields() {
            let kind = field.kind();
            let held = messages
                .iter()
                .position(|other| Some(other) == kind.as_message());
            nested.extend(held.map(|held| (field.number(), held)));
        }
        table += &format!("({:?}, &{nested:?}),\n", message.full_name());
    }
    table + "]"
}
