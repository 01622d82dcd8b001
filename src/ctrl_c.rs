//! Ctrl-C. It stops the running statement, so that its files are cleaned up, and not the process.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use tenon_engine::Interrupt;

/// How a shell reports a process that SIGINT ended.
pub const EXIT_STATUS: u8 = 130;
/// How long a script's statement gets to stop. It may be stuck writing to a pipe that nobody reads.
const SCRIPT_PATIENCE: Duration = Duration::from_secs(2);

static IS_PRESSED: AtomicBool = AtomicBool::new(false);
static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// From now on, Ctrl-C raises `interrupt`. Without a prompt to go back to, it then ends the process.
pub fn listen(interrupt: Interrupt, is_interactive: bool) {
    let on_press = move || {
        IS_PRESSED.store(true, SeqCst);
        let started = Instant::now();
        // A statement clears the switch as it starts, so raising it once could be lost.
        while IS_RUNNING.load(SeqCst) && is_pressed() && (is_interactive || started.elapsed() < SCRIPT_PATIENCE) {
            interrupt.raise();
            std::thread::sleep(Duration::from_millis(2));
        }
        if !is_interactive {
            std::process::exit(EXIT_STATUS.into());
        }
    };
    // This fails where SIGINT is ignored, as in a background job. It should stay ignored there.
    let _ = ctrlc::try_set_handler(on_press);
}

/// Does `work`, during which Ctrl-C raises the interrupt.
pub fn during<T>(work: impl FnOnce() -> T) -> T {
    IS_RUNNING.store(true, SeqCst);
    let outcome = work();
    IS_RUNNING.store(false, SeqCst);
    outcome
}

/// Whether Ctrl-C was pressed since [`forget`].
pub fn is_pressed() -> bool {
    IS_PRESSED.load(SeqCst)
}

/// Fails once Ctrl-C is pressed. The engine's switch does not stop the printing of rows that are computed already.
pub fn check() -> std::io::Result<()> {
    if is_pressed() { Err(std::io::Error::other("it was interrupted")) } else { Ok(()) }
}

/// Lets the next statement run.
pub fn forget() {
    IS_PRESSED.store(false, SeqCst);
}
