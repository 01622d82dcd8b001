//! Spark Connect's messages and service, as Spark 4.3 defines them, and how its types and rows
//! become the engine's.
//!
//! The files in `proto/` are Apache Spark's, under the Apache License 2.0, and the code that is
//! generated from them is under the same.

pub mod batches;
mod codec;
pub mod types;

#[allow(clippy::all, rustdoc::all, deprecated)]
mod generated {
    tonic::include_proto!("spark.connect");
}

pub use codec::Codec;
pub use generated::*;

/// A random UUID, the form that Spark wants its ids in.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
