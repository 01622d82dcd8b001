//! The `tenon` binary, driven as its users drive it: by flags, through pipes, and on a terminal.

mod jobs;
mod mock_spark;
#[cfg(unix)]
mod prompt;
mod remote;
mod safety;
mod scripts;
mod serve;
mod support;
#[cfg(unix)]
mod terminal;
