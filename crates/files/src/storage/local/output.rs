//! A local file that is being written. It goes to the disk while it grows, so that little is left
//! to wait for at its end.

use std::fs::File;
use std::io::{self, Write};
use std::thread::{self, JoinHandle};

use tenon_compute::Result;

use crate::errors::write_failed;
use crate::storage::Output;

/// How much is written before the disk is asked to take it.
const SYNC_BYTES: usize = 16 << 20;

pub(super) struct LocalOutput {
    file: File,
    unsynced_bytes: usize,
    sync: Option<JoinHandle<io::Result<()>>>,
}

impl LocalOutput {
    pub fn new(file: File) -> Self {
        Self {
            file,
            unsynced_bytes: 0,
            sync: None,
        }
    }

    /// The system reports a lost write only once, so no sync's outcome may be dropped.
    fn finish_sync(&mut self) -> io::Result<()> {
        let outcome = self.sync.take().map_or(Ok(Ok(())), JoinHandle::join);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Write for LocalOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let is_idle = self.sync.as_ref().is_none_or(JoinHandle::is_finished);
        if self.unsynced_bytes >= SYNC_BYTES && is_idle {
            self.finish_sync()?;
            let file = self.file.try_clone()?;
            self.sync = Some(thread::Builder::new().spawn(move || file.sync_data())?);
            self.unsynced_bytes = 0;
        }
        let written = self.file.write(bytes)?;
        self.unsynced_bytes += written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Output for LocalOutput {
    fn close(mut self: Box<Self>) -> Result<()> {
        self.finish_sync().map_err(write_failed)?;
        self.file.sync_all().map_err(write_failed)
    }
}
