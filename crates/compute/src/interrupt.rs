//! Cancelling a query.
//!
//! Each query has a switch of its own, which it looks at between batches. A session's switch is the
//! parent of those of its queries: raising it stops the queries that have begun, and none that
//! begins later. So no switch is ever cleared, and one query cannot erase another's cancellation.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// A switch that stops running work, from any thread. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Interrupt {
    raises: Arc<AtomicU64>,
    /// How often the parent has been raised, and how often it had been when this was made.
    parent: Option<(Arc<AtomicU64>, u64)>,
}

impl Interrupt {
    /// Asks the work under this switch to stop.
    pub fn raise(&self) {
        self.raises.fetch_add(1, Relaxed);
    }

    /// A new switch, which is also raised whenever this one is from now on.
    pub fn child(&self) -> Self {
        Self {
            raises: Arc::default(),
            parent: Some((self.raises.clone(), self.raises.load(Relaxed))),
        }
    }

    fn is_raised(&self) -> bool {
        let by_parent = self
            .parent
            .as_ref()
            .is_some_and(|(raises, before)| raises.load(Relaxed) != *before);
        by_parent || self.raises.load(Relaxed) > 0
    }

    /// Makes this the switch that [`checkpoint`] looks at on the current thread.
    pub fn attach_to_thread(&self) {
        OF_THREAD.set(Some(self.clone()));
    }

    /// Fails if the work should stop. Long loops call this every few milliseconds.
    pub fn check(&self) -> Result<()> {
        if self.is_raised() {
            Err(Error::new(
                "OPERATION_CANCELED",
                "The statement was interrupted.",
            ))
        } else {
            Ok(())
        }
    }
}

thread_local! {
    static OF_THREAD: RefCell<Option<Interrupt>> = const { RefCell::new(None) };
}

/// The switch of the thread's statement, for a thread that helps it.
pub fn of_thread() -> Interrupt {
    OF_THREAD.with_borrow(Option::clone).unwrap_or_default()
}

/// Fails if the thread's statement should stop. This is for work that outlives one query, such as
/// the storage of a table, and so cannot hold the switch itself.
pub fn check_thread() -> Result<()> {
    OF_THREAD.with_borrow(|own| own.as_ref().map_or(Ok(()), Interrupt::check))
}

/// Leaves by unwinding if the thread's statement should stop. This is for long work that has no way
/// to return an error, such as a sort. The runtime catches it.
pub fn checkpoint() {
    if cfg!(panic = "unwind")
        && OF_THREAD.with_borrow(|own| own.as_ref().is_some_and(Interrupt::is_raised))
    {
        std::panic::resume_unwind(Box::new("interrupted"));
    }
}

/// A [`checkpoint`] for one `row` in 64, where a single row may hold a long array or string.
#[inline(always)]
pub(crate) fn checkpoint_at_row(row: usize) {
    if row % 64 == 63 {
        checkpoint();
    }
}

/// A [`checkpoint`] for one `number` in a thousand or so, for use in an inner loop.
#[inline(always)]
pub fn checkpoint_at(number: usize) {
    if number.is_multiple_of(1024) {
        checkpoint();
    }
}
