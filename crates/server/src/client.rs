//! One client's session, with what the server keeps for it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenon_compute::{Error, Result, lock};
use tenon_engine::Session;
use tenon_frontend::syntax::Query;
use tenon_protocol::{self as proto, new_id};

use crate::artifacts::Artifacts;
use crate::execution::Execution;
use crate::python::Workers;
use crate::results;

pub struct Client {
    pub id: String,
    /// By this a client notices that the server has started again.
    pub server_id: String,
    pub session: Session,
    pub workers: Arc<Workers>,
    /// The rows of `checkpoint` and `localCheckpoint`, by their ids.
    pub checkpoints: Mutex<HashMap<String, Query>>,
    /// The storage levels of the frames that `cache` was called on, by the frames' ids.
    pub storage_levels: Mutex<HashMap<i64, proto::StorageLevel>>,
    /// The ids of the frames that `catalog.createTable` has given.
    pub created_tables: Mutex<HashSet<i64>>,
    pub artifacts: Artifacts,
    executions: Mutex<HashMap<String, Arc<Execution>>>,
    last_call: Mutex<Instant>,
}

impl Client {
    pub fn new(id: &str, settings: &[(String, String)]) -> Result<Self> {
        Ok(Self {
            id: id.to_string(),
            server_id: new_id(),
            session: Session::with_settings(settings.iter().cloned())?,
            workers: Arc::default(),
            checkpoints: Mutex::default(),
            storage_levels: Mutex::default(),
            created_tables: Mutex::default(),
            artifacts: Artifacts::default(),
            executions: Mutex::default(),
            last_call: Mutex::new(Instant::now()),
        })
    }

    /// Notes that the client has called.
    pub fn touch(&self) {
        *lock(&self.last_call) = Instant::now();
    }

    /// Begins to run the plan of `request`, on a thread of its own.
    pub fn start(self: Arc<Self>, request: proto::ExecutePlanRequest) -> Result<Arc<Execution>> {
        let id = request.operation_id.unwrap_or_else(new_id);
        let mut executions = lock(&self.executions);
        if executions.contains_key(&id) {
            let message = format!("The operation {id} has been started already.");
            return Err(Error::new(
                "INVALID_HANDLE.OPERATION_ALREADY_EXISTS",
                message,
            ));
        }
        let query = self.session.query();
        let (execution, responder) =
            Execution::new(&self, id.clone(), request.tags, query.interrupt());
        executions.insert(id, execution.clone());
        drop(executions);
        tokio::task::spawn_blocking(move || {
            results::respond(&self, &query, request.plan, responder)
        });
        Ok(execution)
    }

    pub fn execution(&self, id: &str) -> Result<Arc<Execution>> {
        let execution = lock(&self.executions).get(id).cloned();
        // On `OPERATION_NOT_FOUND` a client may send its plan again, which must not happen to a
        // write that has run.
        execution.ok_or_else(|| {
            Error::new(
                "INVALID_HANDLE.OPERATION_ABANDONED",
                "The result is no longer kept.",
            )
        })
    }

    /// Stops the execution `id`, and frees its result.
    pub fn release(&self, id: &str) {
        if let Some(execution) = lock(&self.executions).remove(id) {
            execution.interrupt();
        }
    }

    /// Stops the running executions that are `chosen`, and gives their ids.
    pub fn interrupt(&self, chosen: impl Fn(&Execution) -> bool) -> Vec<String> {
        let mut ids = Vec::new();
        for execution in lock(&self.executions).values() {
            if execution.is_running() && chosen(execution) {
                execution.interrupt();
                ids.push(execution.id.clone());
            }
        }
        ids
    }

    pub fn close(&self) {
        self.session.interrupt().raise();
        lock(&self.executions).clear();
    }

    /// Frees the results that nobody waits for, and tells whether the session lives on.
    pub fn expire(&self, max_idle: Duration) -> bool {
        let mut executions = lock(&self.executions);
        for (_, execution) in executions.extract_if(|_, execution| execution.is_abandoned()) {
            execution.interrupt();
        }
        !executions.is_empty() || lock(&self.last_call).elapsed() < max_idle
    }
}
