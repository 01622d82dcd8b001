//! What a client uploads: the rows of a large `createDataFrame`. Its plans then name them by their
//! hashes. They count against the memory limit until the session ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tenon_compute::memory::Reservation;
use tenon_compute::{Error, Result, lock};
use tenon_protocol::add_artifacts_request::{ArtifactChunk, Payload};

use crate::client::Client;
use crate::errors::missing;

/// What the names of uploaded rows start with. Other artifacts are files of code.
const ROWS_PREFIX: &str = "cache/";

#[derive(Default)]
pub struct Artifacts(Mutex<HashMap<String, Artifact>>);

struct Artifact {
    bytes: Arc<[u8]>,
    _memory: Reservation,
}

impl Artifacts {
    pub fn has(&self, name: &str) -> bool {
        lock(&self.0).contains_key(name)
    }

    /// The upload with this `hash`.
    pub fn get(&self, hash: &str) -> Result<Arc<[u8]>> {
        let artifacts = lock(&self.0);
        let found = artifacts.get(&format!("{ROWS_PREFIX}{hash}"));
        let found = found.ok_or_else(|| {
            Error::new(
                "INVALID_PLAN_INPUT",
                "The plan names rows that were not uploaded.",
            )
        })?;
        Ok(found.bytes.clone())
    }
}

/// One call of `AddArtifacts`, which has several messages.
pub struct Upload {
    client: Arc<Client>,
    /// The artifact whose further chunks are due.
    unfinished: Option<Unfinished>,
    finished: Vec<String>,
}

struct Unfinished {
    name: String,
    bytes: Vec<u8>,
    chunks_due: i64,
    memory: Reservation,
}

impl Upload {
    pub fn new(client: Arc<Client>) -> Self {
        Self {
            client,
            unfinished: None,
            finished: Vec::new(),
        }
    }

    pub fn add(&mut self, payload: Option<Payload>) -> Result<()> {
        match payload.ok_or_else(|| missing("artifact"))? {
            Payload::Batch(batch) => {
                for artifact in batch.artifacts {
                    self.begin(artifact.name, 1)?;
                    self.append(artifact.data.unwrap_or_default())?;
                }
                Ok(())
            }
            Payload::BeginChunk(first) => {
                self.begin(first.name, first.num_chunks)?;
                self.append(first.initial_chunk.unwrap_or_default())
            }
            Payload::Chunk(chunk) => self.append(chunk),
        }
    }

    /// The names of the artifacts, if all are whole.
    pub fn finish(self) -> Result<Vec<String>> {
        self.check_whole()?;
        Ok(self.finished)
    }

    fn check_whole(&self) -> Result<()> {
        self.unfinished
            .as_ref()
            .map_or(Ok(()), |_| Err(missing("last chunk of its artifact")))
    }

    fn begin(&mut self, name: String, chunks_due: i64) -> Result<()> {
        self.check_whole()?;
        if !name.starts_with(ROWS_PREFIX) {
            let error = Error::unsupported("artifacts that are files or code");
            return Err(error
                .with_hint("Python workers import from the server's folder and its PYTHONPATH."));
        }
        let memory = self.client.session.reservation();
        self.unfinished = Some(Unfinished {
            name,
            bytes: Vec::new(),
            chunks_due,
            memory,
        });
        Ok(())
    }

    fn append(&mut self, chunk: ArtifactChunk) -> Result<()> {
        let mut artifact = self
            .unfinished
            .take()
            .ok_or_else(|| missing("first chunk of its artifact"))?;
        if i64::from(crc32fast::hash(&chunk.data)) != chunk.crc {
            return Err(missing("right checksum for its artifact"));
        }
        artifact
            .memory
            .grow(chunk.data.len(), "The data of createDataFrame")?;
        artifact.bytes.extend(chunk.data);
        if artifact.chunks_due > 1 {
            artifact.chunks_due -= 1;
            self.unfinished = Some(artifact);
            return Ok(());
        }
        self.finished.push(artifact.name.clone());
        let whole = Artifact {
            bytes: artifact.bytes.into(),
            _memory: artifact.memory,
        };
        lock(&self.client.artifacts.0).insert(artifact.name, whole);
        Ok(())
    }
}
