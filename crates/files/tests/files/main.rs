//! The readers and writers, through the crate's public interface.

mod csv;
mod excel;
mod folders;
mod fuzz;
mod json;
mod parquet;
mod round_trip;
mod support;
mod writing;
