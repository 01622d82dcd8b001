//! Asking the pool's other threads for help, without waiting for those that are busy elsewhere.
//!
//! rayon's scopes wait for every job. A job that any thread may steal would not do either: a thread
//! might take it while it holds up a task, and then wait for that task.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rayon::Yield;
use tenon_compute::lock;

/// A thread that waits looks for other work for so long before it sleeps.
pub const PATIENCE: Duration = Duration::from_micros(200);

type Work<'a> = &'a (dyn Fn(usize) + Sync);

thread_local! {
    static IS_WORKING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread may take up other work. rayon offers it some whenever it waits for a parallel
/// loop, also in the middle of a task.
pub fn is_thread_free() -> bool {
    !IS_WORKING.get()
}

fn work_as(worker: usize, work: Work) -> Result<(), Box<dyn Any + Send>> {
    let was_working = IS_WORKING.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(|| work(worker)));
    IS_WORKING.set(was_working);
    outcome
}

struct Request {
    /// Each helper holds a read lock while it works. It is `None` once the work is over.
    work: RwLock<Option<Work<'static>>>,
    next_worker: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Request {
    fn answer(&self, workers: usize) {
        if is_thread_free()
            && let Ok(open) = self.work.try_read()
            && let Some(work) = *open
            && let worker = self.next_worker.fetch_add(1, Relaxed)
            && worker < workers
            && let Err(panic) = work_as(worker, work)
        {
            *lock(&self.panic) = Some(panic);
        }
    }
}

/// Returns once no helper works on the request, and none can begin.
struct Closing<'a>(&'a Request);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        let work = &self.0.work;
        let at_once = help_until(|| work.try_write().ok());
        *at_once.unwrap_or_else(|| work.write().unwrap_or_else(PoisonError::into_inner)) = None;
    }
}

/// Does other work of the pool until `attempt` succeeds, or there has been none for a while.
pub fn help_until<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut idle_since = Instant::now();
    loop {
        if let Some(success) = attempt() {
            return Some(success);
        }
        match rayon::yield_now() {
            Some(Yield::Executed) => idle_since = Instant::now(),
            _ if idle_since.elapsed() < PATIENCE => std::thread::yield_now(),
            _ => return None,
        }
    }
}

/// Calls `work(0)`. Each other thread that becomes free meanwhile calls it with another number below
/// `workers`. It returns when all these calls have.
pub fn with_helpers(workers: usize, work: Work) {
    if workers <= 1 {
        return work_as(0, work).unwrap_or_else(|panic| resume_unwind(panic));
    }
    // SAFETY: helpers reach `work` only under the read lock. `closing` takes it away under the write
    // lock before this function is left, also by a panic.
    let shared = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    let request = Arc::new(Request {
        work: RwLock::new(Some(shared)),
        next_worker: 1.into(),
        panic: Mutex::new(None),
    });
    let closing = Closing(&request);
    let received = request.clone();
    rayon::spawn_broadcast(move |_| received.answer(workers));
    let own = work_as(0, work);
    drop(closing);
    if let Some(panic) = own.err().or_else(|| lock(&request.panic).take()) {
        resume_unwind(panic);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::mpsc::channel;

    use super::*;

    fn pool() -> rayon::ThreadPool {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(3);
        builder.build().unwrap()
    }

    #[test]
    fn free_threads_help_under_numbers_of_their_own() {
        let all_there = Barrier::new(3);
        let seen = Mutex::new(Vec::new());
        pool().install(|| {
            with_helpers(3, &|worker| {
                all_there.wait();
                lock(&seen).push(worker);
            })
        });
        lock(&seen).sort();
        assert_eq!(*lock(&seen), [0, 1, 2]);
    }

    #[test]
    fn a_busy_thread_is_not_waited_for() {
        let pool = pool();
        let (release, released) = channel::<()>();
        let (begin, begun) = channel();
        pool.spawn(move || {
            begin.send(()).unwrap();
            _ = released.recv();
        });
        begun.recv().unwrap();
        let calls = AtomicUsize::new(0);
        let both_there = Barrier::new(2);
        pool.install(|| {
            with_helpers(3, &|_| {
                if calls.fetch_add(1, Relaxed) < 2 {
                    both_there.wait();
                }
            })
        });
        let calls_by_then = calls.load(Relaxed);
        drop(release);
        pool.broadcast(|_| ());
        assert_eq!(calls.load(Relaxed), calls_by_then);
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller() {
        let both_there = Barrier::new(2);
        let work = |worker: usize| {
            both_there.wait();
            if worker == 1 {
                resume_unwind(Box::new(7));
            }
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            pool().install(|| with_helpers(2, &work))
        }));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&7));
    }
}
