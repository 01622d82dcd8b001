//! Users' Python functions. They arrive pickled, and run in worker processes that exchange Arrow
//! batches with us.
//!
//! A `udf` or `pandas_udf` becomes a scalar function of the session (`scalar`). A UDTF becomes a
//! table function (`table`), and so do `mapInPandas`, `applyInPandas` and their kin (`frames`).

mod frames;
mod scalar;
mod table;
mod worker;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::{Value, json};
use tenon_compute::{Error, Result, TimeZone};
use tenon_protocol::common_inline_user_defined_function::Function;
use tenon_protocol::{CommonInlineUserDefinedFunction as Udf, PythonUdf, batches};

use crate::client::Client;
pub use frames::{map_batches, map_cogroups, map_groups};
pub use scalar::{register, register_inline};
pub use table::{register_inline_table_function, register_table_function};
pub use worker::Workers;
use worker::{Answer, Lease};

/// A pickled function or class, and the workers that can run it.
#[derive(Clone)]
struct Pickled {
    command: Arc<[u8]>,
    /// PySpark's `PythonEvalType`.
    kind: i32,
    /// The version of the Python that pickled it.
    version: String,
    workers: Arc<Workers>,
}

impl Pickled {
    fn of_udf(client: &Client, function: &PythonUdf) -> Self {
        Self {
            command: function.command.as_slice().into(),
            kind: function.eval_type,
            version: function.python_ver.clone(),
            workers: client.workers.clone(),
        }
    }

    /// Asks a worker to do `job` with this. `worker.py` says which `details` and `data` each takes.
    fn start(
        &self,
        job: &str,
        details: Value,
        data: Vec<Vec<u8>>,
        zone: &TimeZone,
    ) -> Result<(Lease, Answer)> {
        let header = json!({
            "kind": self.kind,
            "version": self.version,
            "zone": batches::zone_name(zone),
            "details": details,
        });
        let mut parts = vec![
            job.into(),
            header.to_string().into_bytes(),
            self.command.to_vec(),
        ];
        parts.extend(data);
        let mut lease = self.workers.lease()?;
        let answer = lease.ask(parts)?;
        Ok((lease, answer))
    }

    /// A name in the session for a function that has none there. It is a hash, since every lambda
    /// is called `<lambda>`, and calls of one name count as equal.
    fn inline_name(&self, distinguishing: impl Hash) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.command, self.kind, distinguishing).hash(&mut hasher);
        format!("{INLINE_PREFIX}{:x}", hasher.finish())
    }
}

/// What the names of such functions start with.
pub const INLINE_PREFIX: &str = "python_inline_";

fn python_udf(function: &Udf) -> Result<&PythonUdf> {
    match &function.function {
        Some(Function::PythonUdf(python)) => Ok(python),
        _ => Err(Error::unsupported("code for the JVM")),
    }
}
