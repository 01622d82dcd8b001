//! The processes that run Python functions.
//!
//! A request and its answer are each a number of parts, and then each part with its length before
//! it. All numbers have 64 bits, the lowest byte first. `worker.py` says what the parts are.

use std::io::{self, BufWriter, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenon_compute::interrupt::checkpoint;
use tenon_compute::{Error, Result, lock};

use crate::errors::PYTHON_EXCEPTION;

/// How often a query that waits for Python looks whether it should stop.
const CHECK_PERIOD: Duration = Duration::from_millis(20);

type Parts = Vec<Vec<u8>>;

/// The workers of one session that wait for work.
#[derive(Default)]
pub struct Workers(Mutex<Vec<Worker>>);

impl Workers {
    /// A worker that waits, or else a new one.
    pub fn lease(self: &Arc<Self>) -> Result<Lease> {
        let idle = lock(&self.0).pop();
        Ok(Lease {
            worker: Some(idle.map_or_else(Worker::start, Ok)?),
            is_busy: false,
            home: self.clone(),
        })
    }
}

/// What a worker says to a request.
pub enum Answer {
    /// What was asked for.
    Result(Parts),
    /// The function wants another batch. The next request has that, or is empty at the end.
    WantsInput,
}

impl Answer {
    /// The parts of a result.
    pub fn into_result<const PARTS: usize>(self) -> Result<[Vec<u8>; PARTS]> {
        match self {
            Self::Result(parts) => parts.try_into().map_err(|_| crashed()),
            Self::WantsInput => Err(crashed()),
        }
    }
}

/// The use of a worker. Afterwards it goes back to the others, unless it is within a function. Then
/// it is killed.
pub struct Lease {
    worker: Option<Worker>,
    is_busy: bool,
    home: Arc<Workers>,
}

impl Lease {
    pub fn ask(&mut self, request: Parts) -> Result<Answer> {
        self.is_busy = true;
        let mut parts = self
            .worker
            .as_ref()
            .ok_or_else(crashed)?
            .exchange(request)?
            .into_iter();
        let tag = parts.next().unwrap_or_default();
        self.is_busy = tag == b"input";
        match &tag[..] {
            b"input" => Ok(Answer::WantsInput),
            b"result" => Ok(Answer::Result(parts.collect())),
            _ => {
                let traceback = parts.next().unwrap_or_default();
                Err(Error::new(
                    PYTHON_EXCEPTION,
                    String::from_utf8_lossy(&traceback),
                ))
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.is_busy {
            lock(&self.home.0).extend(self.worker.take());
        }
    }
}

struct Worker {
    process: Child,
    requests: Sender<Parts>,
    answers: Receiver<Parts>,
}

fn crashed() -> Error {
    Error::new(
        "PYTHON_WORKER_CRASHED",
        "The Python worker ended without an answer.",
    )
    .with_hint("PYSPARK_PYTHON must name a Python that has PySpark 4.2 or later.")
}

impl Worker {
    fn start() -> Result<Self> {
        let python = std::env::var_os("PYSPARK_PYTHON").unwrap_or("python3".into());
        let mut command = Command::new(&python);
        command
            .args(["-c", include_str!("worker.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = command.spawn().map_err(|cause| {
            let message = format!("{} does not start: {cause}.", python.display());
            Error::new("PYTHON_WORKER_CRASHED", message).with_hint("Set PYSPARK_PYTHON.")
        })?;
        let (input, output) = process
            .stdin
            .take()
            .zip(process.stdout.take())
            .ok_or_else(crashed)?;
        let (requests, requested) = channel();
        let (answered, answers) = channel();
        // Pipes cannot be waited on with a time limit, so a thread does that. It ends with the
        // process.
        std::thread::spawn(move || relay(requested, input, output, answered));
        Ok(Self {
            process,
            requests,
            answers,
        })
    }

    fn exchange(&self, request: Parts) -> Result<Parts> {
        self.requests.send(request).map_err(|_| crashed())?;
        loop {
            match self.answers.recv_timeout(CHECK_PERIOD) {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Timeout) => checkpoint(),
                Err(RecvTimeoutError::Disconnected) => return Err(crashed()),
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // It may have ended already.
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn relay(
    requests: Receiver<Parts>,
    input: ChildStdin,
    mut output: ChildStdout,
    answers: Sender<Parts>,
) -> io::Result<()> {
    let mut input = BufWriter::new(input);
    for request in requests {
        write_parts(&mut input, &request)?;
        _ = answers.send(read_parts(&mut output)?);
    }
    Ok(())
}

fn write_parts(out: &mut impl Write, parts: &Parts) -> io::Result<()> {
    out.write_all(&(parts.len() as u64).to_le_bytes())?;
    for part in parts {
        out.write_all(&(part.len() as u64).to_le_bytes())?;
        out.write_all(part)?;
    }
    out.flush()
}

fn read_number(source: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    source.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

fn read_parts(source: &mut impl Read) -> io::Result<Parts> {
    let mut parts = Vec::new();
    for _ in 0..read_number(source)? {
        let length = read_number(source)?;
        let mut part = Vec::new();
        if source.take(length).read_to_end(&mut part)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        parts.push(part);
    }
    Ok(parts)
}
