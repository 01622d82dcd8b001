//! Asking a storage about many paths at once.

use std::path::Path;

use tenon_compute::{Error, Result, interrupt};

use crate::paths::is_url;

/// These threads only wait for answers, so they are not counted among those of the query.
const MAX_THREADS: usize = 16;

/// What `ask` gives for each of `paths`, in order. Local ones are asked about in turn.
pub(crate) fn ask_each<T: Send>(
    paths: &[&Path],
    ask: impl Fn(&Path) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let in_turn = |paths: &[&Path]| paths.iter().map(|path| ask(path)).collect();
    if paths.len() < 2 || !is_url(paths[0]) {
        return in_turn(paths);
    }
    let interrupt = interrupt::of_thread();
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for share in paths.chunks(paths.len().div_ceil(MAX_THREADS)) {
            let thread = std::thread::Builder::new().spawn_scoped(scope, || {
                interrupt.attach_to_thread();
                in_turn(share)
            });
            threads.push(thread.map_err(|cause| {
                let message = format!("A thread could not be started: {cause}.");
                Error::new("CANNOT_START_THREADS", message)
            })?);
        }
        let mut answers = Vec::with_capacity(paths.len());
        for thread in threads {
            let share = thread.join();
            answers.extend(share.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(answers)
    })
}
