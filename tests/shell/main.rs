//! The `tenon` binary, driven as its users drive it: by flags, through pipes, and on a terminal.

#[cfg(unix)]
mod prompt;
mod scripts;
mod support;
#[cfg(unix)]
mod terminal;
