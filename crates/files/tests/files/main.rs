//! The readers and writers, through the crate's public interface.

mod archives;
mod csv;
mod csv_guesses;
mod csv_types;
mod excel;
mod folders;
mod fuzz;
mod json;
mod lines;
mod orc;
mod parquet;
mod parquet_footer;
mod round_trip;
mod spark_options;
mod storage;
mod support;
mod variant;
mod writing;
