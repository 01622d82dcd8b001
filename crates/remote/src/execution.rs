//! A plan that runs on the server, and the stream of its result.
//!
//! Executions are reattachable. Only then does Spark mark the end of a result, and send no faster than it is read.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_compute::{Field, Result, TimeZone};
use tenon_engine::Rows;
use tonic::Streaming;

use crate::client::{Client, lock, new_id};
use crate::proto::{self, ExecutePlanResponse};
use crate::{convert, errors};

/// Spark ends a stream every few minutes, for the client to attach again. One that ends sooner than this, with
/// nothing in it, will never get further.
const SHORTEST_EMPTY_STREAM: Duration = Duration::from_secs(1);

/// Dropping it before its end interrupts the plan on the server.
pub struct Execution {
    client: Arc<Client>,
    id: String,
    stream: Option<Streaming<ExecutePlanResponse>>,
    last_response_id: Option<String>,
    is_complete: bool,
}

impl Execution {
    pub fn start(client: &Arc<Client>, plan: proto::Plan) -> Result<Self> {
        let mut execution =
            Self { client: client.clone(), id: new_id(), stream: None, last_response_id: None, is_complete: false };
        let reattach_options = Some(proto::ReattachOptions { reattachable: true });
        let agent = client.address.user_agent.as_deref().unwrap_or(concat!("tenon/", env!("CARGO_PKG_VERSION")));
        let request = proto::ExecutePlanRequest {
            session_id: client.session_id.clone(),
            user_context: client.user(),
            plan: Some(plan),
            client_type: agent.to_string(),
            request_options: vec![proto::RequestOption { reattach_options }],
            operation_id: execution.id.clone(),
            observed_session_id: client.observed_session_id(),
        };
        *lock(&client.progress) = (1, None);
        execution.stream = Some(client.wait(client.stream("ExecutePlan", request))?);
        Ok(execution)
    }

    /// Waits for the end, and drops any rows.
    pub fn finish(mut self) -> Result<()> {
        while self.next()?.is_some() {}
        Ok(())
    }

    /// The result, once its columns are known. A statement whose result has no columns is run to its end.
    pub fn rows(mut self, zone: TimeZone) -> Result<Option<Rows>> {
        let fields = self.fields()?;
        if fields.is_empty() {
            return self.finish().map(|()| None);
        }
        Ok(Some(Rows::new(fields.clone(), zone, move |consume| {
            while let Some(response) = self.next()? {
                let Some(sent) = response.arrow_batch else { continue };
                for batch in convert::received(&sent, &fields)? {
                    if consume(batch)? == ControlFlow::Break(()) {
                        return Ok(());
                    }
                }
            }
            Ok(())
        })))
    }

    fn fields(&mut self) -> Result<Vec<Field>> {
        while let Some(response) = self.next()? {
            if let Some(schema) = response.schema {
                return convert::fields(&schema);
            } else if response.arrow_batch.is_some() {
                return Err(errors::malformed("rows came before their schema"));
            }
        }
        Ok(Vec::new())
    }

    /// The next response. There is none only after Spark has said that the result is whole.
    fn next(&mut self) -> Result<Option<ExecutePlanResponse>> {
        let (client, mut attached) = (&self.client, None);
        while !self.is_complete {
            if let Some(stream) = &mut self.stream
                && let Some(response) = client.wait(stream.message())?
            {
                self.last_response_id = Some(response.response_id.clone());
                self.is_complete = response.result_complete.is_some();
                if let Some(progress) = &response.execution_progress {
                    *lock(&client.progress) = stage_and_share(&progress.stages);
                }
                return Ok(Some(response));
            }
            if attached.replace(Instant::now()).is_some_and(|at| at.elapsed() < SHORTEST_EMPTY_STREAM) {
                return Err(errors::connection_failed(&client.address.label(), "the result stopped before its end"));
            }
            let request = proto::ReattachExecuteRequest {
                session_id: client.session_id.clone(),
                user_context: client.user(),
                operation_id: self.id.clone(),
                last_response_id: self.last_response_id.clone(),
            };
            self.stream = Some(client.wait(client.stream("ReattachExecute", request))?);
        }
        Ok(None)
    }
}

fn stage_and_share(stages: &[proto::StageInfo]) -> (u64, Option<f64>) {
    let running = stages.iter().find(|stage| !stage.done && stage.num_tasks > 0);
    let share = running.map(|stage| (stage.num_completed_tasks as f64 / stage.num_tasks as f64).clamp(0.0, 1.0));
    (stages.iter().filter(|stage| stage.done).count() as u64 + 1, share)
}

impl Drop for Execution {
    fn drop(&mut self) {
        let client = &self.client;
        let (session_id, operation_id) = (client.session_id.clone(), self.id.clone());
        if !self.is_complete {
            let request = proto::InterruptRequest {
                session_id: session_id.clone(),
                user_context: client.user(),
                interrupt_type: proto::INTERRUPT_OPERATION,
                operation_id: operation_id.clone(),
            };
            client.tidy("Interrupt", request);
        }
        let release_all = Some(proto::Empty {});
        let request =
            proto::ReleaseExecuteRequest { session_id, user_context: client.user(), operation_id, release_all };
        client.tidy("ReleaseExecute", request);
    }
}
