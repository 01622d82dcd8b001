//! A plan that runs on the server, and the stream of its result.
//!
//! An execution belongs to the session, and not to the connection that started it. Spark numbers
//! its responses, keeps those that the client has not released, and marks the last one. So when a
//! stream ends early, in good order or not, the client attaches again and names the last response
//! that it has:
//!
//! ```text
//! ExecutePlan(id)            ->  schema, rows 1, (the connection breaks)
//! ReattachExecute(id, "1")   ->  rows 2, ResultComplete
//! ReleaseExecute(id, all)
//! ```
//!
//! The plan is sent again only if the server says that it never came. Its id stays the same, so it
//! cannot run twice.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_compute::{Field, Result, TimeZone, lock};
use tenon_engine::Rows;
use tenon_protocol::execute_plan_request::{RequestOption, request_option};
use tenon_protocol::execute_plan_response::{ResponseType, execution_progress::StageInfo};
use tenon_protocol::interrupt_request::{Interrupt, InterruptType};
use tenon_protocol::release_execute_request::{Release, ReleaseAll, ReleaseUntil};
use tenon_protocol::{self as proto, ExecutePlanResponse, new_id};
use tonic::{Status, Streaming};

use crate::client::{Client, Progress};
use crate::errors::{class, spark_class};
use crate::retry::is_transient;
use crate::{convert, errors};

/// Spark ends a stream every few minutes, for the client to attach again. One that ends sooner than
/// this, with nothing in it, will never get further.
const MIN_EMPTY_STREAM_TIME: Duration = Duration::from_secs(1);

/// A running plan. Dropping it before its end interrupts the plan on the server.
pub struct Execution {
    client: Arc<Client>,
    id: String,
    /// The request that starts the plan, kept until a response shows that it has arrived.
    request: Option<proto::ExecutePlanRequest>,
    state: State,
    last_response_id: Option<String>,
}

enum State {
    /// The server does not have the plan.
    Unsent,
    Attached(Box<Streaming<ExecutePlanResponse>>),
    /// The server may have the plan, but no stream is open.
    Detached,
    /// Spark has marked the end of the result.
    Complete,
}

impl Execution {
    /// An execution of `plan`, which is sent when its result is first asked for.
    pub fn new(client: &Arc<Client>, plan: proto::Plan) -> Self {
        let id = new_id();
        let reattachable = request_option::RequestOption::ReattachOptions(proto::ReattachOptions {
            reattachable: true,
        });
        let agent = client
            .address
            .user_agent
            .as_deref()
            .unwrap_or(concat!("tenon/", env!("CARGO_PKG_VERSION")));
        let request = proto::ExecutePlanRequest {
            session_id: client.session_id.clone(),
            user_context: client.user(),
            plan: Some(plan),
            client_type: Some(agent.to_string()),
            request_options: vec![RequestOption {
                request_option: Some(reattachable),
            }],
            operation_id: Some(id.clone()),
            client_observed_server_side_session_id: client.observed_session_id(),
            tags: Vec::new(),
        };
        *lock(&client.progress) = Progress::default();
        Self {
            client: client.clone(),
            id,
            request: Some(request),
            state: State::Unsent,
            last_response_id: None,
        }
    }

    /// Waits for the end, and drops any rows.
    pub fn finish(mut self) -> Result<()> {
        while self.next()?.is_some() {}
        Ok(())
    }

    /// The result, once its columns are known. A statement whose result has no columns is run to
    /// its end.
    pub fn rows(mut self, zone: TimeZone) -> Result<Option<Rows>> {
        let fields = self.fields()?;
        if fields.is_empty() {
            return self.finish().map(|()| None);
        }
        Ok(Some(Rows::new(fields.clone(), zone, move |consume| {
            while let Some(response) = self.next()? {
                let Some(ResponseType::ArrowBatch(sent)) = response.response_type else {
                    continue;
                };
                self.release_until(response.response_id);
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
            } else if let Some(ResponseType::ArrowBatch(_)) = response.response_type {
                return Err(errors::malformed("rows came before their schema"));
            }
        }
        Ok(Vec::new())
    }

    /// The next response. There is none only after Spark has said that the result is whole.
    fn next(&mut self) -> Result<Option<ExecutePlanResponse>> {
        let client = self.client.clone();
        let mut backoff = client.backoff();
        let mut last_empty_end: Option<Instant> = None;
        while !matches!(self.state, State::Complete) {
            match client.wait(self.receive())? {
                Ok(Some(response)) => {
                    self.note(&response);
                    return Ok(Some(response));
                }
                Ok(None) => {
                    if last_empty_end.is_some_and(|end| end.elapsed() < MIN_EMPTY_STREAM_TIME) {
                        let label = client.address.label();
                        return Err(errors::connection_failed(
                            &label,
                            "the result stopped before its end",
                        ));
                    }
                    last_empty_end = Some(Instant::now());
                    self.state = State::Detached;
                }
                Err(status) => {
                    self.state = self
                        .state_after(&status)
                        .ok_or_else(|| client.error(&status))?;
                    client.pause(&mut backoff, &status)?;
                }
            }
        }
        Ok(None)
    }

    /// The next response of the open stream, or of a new one if none is open.
    async fn receive(&mut self) -> Result<Option<ExecutePlanResponse>, Status> {
        let mut stream = match (&mut self.state, &self.request) {
            (State::Attached(stream), _) => return stream.message().await,
            (State::Unsent, Some(request)) => {
                self.client.stream("ExecutePlan", request.clone()).await?
            }
            _ => {
                self.client
                    .stream("ReattachExecute", self.reattach_request())
                    .await?
            }
        };
        let response = stream.message().await;
        self.state = State::Attached(Box::new(stream));
        response
    }

    fn note(&mut self, response: &ExecutePlanResponse) {
        self.request = None;
        self.last_response_id = Some(response.response_id.clone());
        match &response.response_type {
            Some(ResponseType::ResultComplete(_)) => self.state = State::Complete,
            Some(ResponseType::ExecutionProgress(progress)) => {
                *lock(&self.client.progress) = progress_of(&progress.stages);
            }
            _ => {}
        }
    }

    /// Where the execution stands after a call has failed, unless nothing can be done about it.
    fn state_after(&self, status: &Status) -> Option<State> {
        match spark_class(status).as_deref() {
            Some(class::OPERATION_NOT_FOUND) if self.request.is_some() => Some(State::Unsent),
            // The first request was only late.
            Some(class::OPERATION_ALREADY_EXISTS) => Some(State::Detached),
            _ => is_transient(status).then_some(State::Detached),
        }
    }

    fn reattach_request(&self) -> proto::ReattachExecuteRequest {
        proto::ReattachExecuteRequest {
            session_id: self.client.session_id.clone(),
            user_context: self.client.user(),
            operation_id: self.id.clone(),
            last_response_id: self.last_response_id.clone(),
            client_observed_server_side_session_id: self.client.observed_session_id(),
            client_type: None,
        }
    }

    /// Lets the server drop the responses up to this one.
    fn release_until(&self, response_id: String) {
        let release = Some(Release::ReleaseUntil(ReleaseUntil { response_id }));
        let request = proto::ReleaseExecuteRequest {
            release,
            ..self.release_request()
        };
        self.client.notify("ReleaseExecute", request);
    }

    /// A request that does not yet say what to release.
    fn release_request(&self) -> proto::ReleaseExecuteRequest {
        proto::ReleaseExecuteRequest {
            session_id: self.client.session_id.clone(),
            user_context: self.client.user(),
            operation_id: self.id.clone(),
            ..Default::default()
        }
    }
}

fn progress_of(stages: &[StageInfo]) -> Progress {
    let finished = stages.iter().filter(|stage| stage.done).count();
    let running = stages
        .iter()
        .find(|stage| !stage.done && stage.num_tasks > 0);
    let share = running
        .map(|stage| (stage.num_completed_tasks as f64 / stage.num_tasks as f64).clamp(0.0, 1.0));
    Progress {
        finished_stages: finished as u64,
        share,
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        if !matches!(self.state, State::Complete) {
            let request = proto::InterruptRequest {
                session_id: self.client.session_id.clone(),
                user_context: self.client.user(),
                interrupt_type: InterruptType::OperationId.into(),
                interrupt: Some(Interrupt::OperationId(self.id.clone())),
                ..Default::default()
            };
            self.client.clean_up("Interrupt", request);
        }
        let request = proto::ReleaseExecuteRequest {
            release: Some(Release::ReleaseAll(ReleaseAll {})),
            ..self.release_request()
        };
        self.client.clean_up("ReleaseExecute", request);
    }
}
