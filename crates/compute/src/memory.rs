//! Memory accounting. Whatever grows with its input holds a reservation, which is freed on drop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

/// A budget of bytes that reservations share.
#[derive(Debug)]
pub struct MemoryPool {
    limit: AtomicUsize,
    used: AtomicUsize,
    peak: AtomicUsize,
    parent: Option<Arc<MemoryPool>>,
}

impl MemoryPool {
    /// A pool of `limit` bytes.
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit: limit.into(),
            used: 0.into(),
            peak: 0.into(),
            parent: None,
        })
    }

    /// A pool that draws on this one, and holds at most `limit` bytes itself.
    pub fn child(self: &Arc<Self>, limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit: limit.into(),
            used: 0.into(),
            peak: 0.into(),
            parent: Some(self.clone()),
        })
    }

    /// Changes the limit. Existing reservations stay.
    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
    }

    /// The most bytes that it gives out.
    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    /// The bytes reserved now.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// The most bytes that were reserved at once.
    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// The bytes that could still be reserved.
    pub fn available(&self) -> usize {
        let own = self.limit.load(Relaxed).saturating_sub(self.used());
        self.parent
            .as_ref()
            .map_or(own, |parent| own.min(parent.available()))
    }

    /// An empty reservation.
    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation {
            pool: self.clone(),
            bytes: 0,
        }
    }

    fn chain(&self) -> impl Iterator<Item = &MemoryPool> {
        std::iter::successors(Some(self), |pool| pool.parent.as_deref())
    }
}

/// Bytes held from a pool.
#[derive(Debug)]
pub struct Reservation {
    pool: Arc<MemoryPool>,
    bytes: usize,
}

impl Reservation {
    /// The bytes held.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes `bytes` more if the pool has them. On `false` the caller spills.
    #[must_use]
    pub fn try_grow(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.pool.available();
        if fits {
            self.force_grow(bytes);
        }
        fits
    }

    /// Takes `bytes` more for something that cannot spill, which the error calls `what`.
    pub fn grow(&mut self, bytes: usize, what: &str) -> Result<()> {
        if self.try_grow(bytes) {
            return Ok(());
        }
        Err(Error::new(
            "UNABLE_TO_ACQUIRE_MEMORY",
            format!("{what} does not fit in the memory limit, and cannot spill."),
        )
        .with_hint(
            "Raise the limit with --memory-limit or SET tenon.memoryLimit, or uncache tables.",
        ))
    }

    /// Takes `bytes` more even past the limit, for the small amounts without which no progress is
    /// possible.
    pub fn force_grow(&mut self, bytes: usize) {
        // Most batches add nothing, and all threads share the pools' counters.
        if bytes == 0 {
            return;
        }
        self.bytes += bytes;
        for pool in self.pool.chain() {
            pool.peak
                .fetch_max(pool.used.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        }
    }

    /// Gives back `bytes`, or all that is held if that is less.
    pub fn shrink(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        for pool in self.pool.chain() {
            pool.used.fetch_sub(bytes, Relaxed);
        }
    }

    /// Gives everything back.
    pub fn free(&mut self) {
        self.shrink(self.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.free();
    }
}
