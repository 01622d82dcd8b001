//! The bridge between the engine's threads and object_store, which is async.
//!
//! Requests run on one tokio runtime, which starts with the first of them. A thread of the engine
//! waits for the outcome, and meanwhile looks at its statement's interrupt.

use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use tenon_compute::{Error, Result, interrupt};
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

/// The threads only move bytes and decrypt them, so a few keep up with many that decode.
const MAX_THREADS: usize = 4;
/// How soon a waiting thread notices an interrupt.
const TICK: Duration = Duration::from_millis(50);

pub(super) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let start = || {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Builder::new_multi_thread()
            .worker_threads(cores.min(MAX_THREADS))
            .thread_name("tenon-storage")
            .enable_all()
            .build()
    };
    RUNTIME.get_or_init(start).as_ref().map_err(|cause| {
        let message = format!("The threads for object storage could not be started: {cause}.");
        Error::new("CANNOT_START_THREADS", message)
    })
}

/// Work that is under way. Dropping it stops the work.
pub(super) struct Task<T> {
    outcome: Receiver<T>,
    handle: AbortHandle,
}

impl<T: Send + 'static> Task<T> {
    pub fn start(work: impl Future<Output = T> + Send + 'static) -> Result<Self> {
        let (sender, outcome) = channel();
        let report = async move { _ = sender.send(work.await) };
        Ok(Self {
            outcome,
            handle: runtime()?.spawn(report).abort_handle(),
        })
    }

    /// The outcome, unless the statement is interrupted first.
    pub fn wait(self) -> Result<T> {
        loop {
            interrupt::check_thread()?;
            match self.outcome.recv_timeout(TICK) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(broke_off()),
            }
        }
    }

    /// The outcome, whatever happens. This is for a commit, whose fate must be known.
    pub fn finish(self) -> Result<T> {
        self.outcome.recv().map_err(|_| broke_off())
    }

    /// Gives cleaning up a little time. After an interrupt it must neither be skipped nor hang.
    pub fn finish_soon(self) -> Option<T> {
        const GRACE: Duration = Duration::from_secs(2);
        self.outcome.recv_timeout(GRACE).ok()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

fn broke_off() -> Error {
    Error::internal("A request to an object store broke off.")
}
