//! The calls of the protocol, and the table of sessions.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenon_compute::{Error, Result, lock};
use tenon_protocol::add_artifacts_response::ArtifactSummary;
use tenon_protocol::artifact_statuses_response::ArtifactStatus;
use tenon_protocol::spark_connect_service_server::SparkConnectService;
use tenon_protocol::{self as proto, interrupt_request, release_execute_request};
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use crate::artifacts::Upload;
use crate::client::Client;
use crate::errors::{Phase, missing, status};
use crate::{analyze, settings};

/// How often sessions and results are looked at, to free those whose client has gone.
const EXPIRY_PERIOD: Duration = Duration::from_secs(1);

type Answer<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub struct Service {
    /// What each session starts with.
    settings: Arc<[(String, String)]>,
    /// The sessions, by the ids that their clients chose.
    clients: Arc<Mutex<HashMap<String, Arc<Client>>>>,
}

/// The session that a request names. The requests have these fields in common, but no type.
macro_rules! client_of {
    ($service:expr, $request:expr) => {
        $service.client(
            &$request.session_id,
            $request.client_observed_server_side_session_id.as_deref(),
        )
    };
}

fn refused(error: Error) -> Status {
    status(&error, Phase::Analysis)
}

/// Does `work`, which may take long, off the thread that answers calls.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T, Status> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(Error::internal).flatten().map_err(refused)
}

impl Service {
    pub fn new(settings: Vec<(String, String)>) -> Self {
        Self {
            settings: settings.into(),
            clients: Arc::default(),
        }
    }

    /// The session `id`, which its first call makes. The client tells which server's id it has
    /// `seen` for it.
    fn client(&self, id: &str, seen: Option<&str>) -> Result<Arc<Client>, Status> {
        let mut clients = lock(&self.clients);
        if !clients.contains_key(id) && seen.is_none_or(str::is_empty) {
            let client = Client::new(id, &self.settings).map_err(refused)?;
            clients.insert(id.to_string(), Arc::new(client));
        }
        let Some(client) = clients.get(id) else {
            let message =
                "The session has ended, and its views and settings with it. Make a new one.";
            return Err(refused(Error::new(
                "INVALID_HANDLE.SESSION_CLOSED",
                message,
            )));
        };
        client.touch();
        Ok(client.clone())
    }

    pub async fn expire_for_ever(self, max_idle: Duration) {
        loop {
            tokio::time::sleep(EXPIRY_PERIOD).await;
            lock(&self.clients).retain(|_, client| client.expire(max_idle));
        }
    }
}

#[tonic::async_trait]
impl SparkConnectService for Service {
    async fn execute_plan(
        &self,
        request: Request<proto::ExecutePlanRequest>,
    ) -> Answer<BoxStream<proto::ExecutePlanResponse>> {
        let request = request.into_inner();
        let client = client_of!(self, request)?;
        let execution = client.start(request).map_err(refused)?;
        Ok(Response::new(execution.attach(None)))
    }

    async fn reattach_execute(
        &self,
        request: Request<proto::ReattachExecuteRequest>,
    ) -> Answer<BoxStream<proto::ExecutePlanResponse>> {
        let request = request.into_inner();
        let client = client_of!(self, request)?;
        let execution = client.execution(&request.operation_id).map_err(refused)?;
        Ok(Response::new(execution.attach(request.last_response_id)))
    }

    async fn release_execute(
        &self,
        request: Request<proto::ReleaseExecuteRequest>,
    ) -> Answer<proto::ReleaseExecuteResponse> {
        let request = request.into_inner();
        let client = client_of!(self, request)?;
        // The responses that are kept for a reattach are few, so releasing only some of them frees
        // nothing.
        if let Some(release_execute_request::Release::ReleaseAll(_)) = request.release {
            client.release(&request.operation_id);
        }
        Ok(Response::new(proto::ReleaseExecuteResponse {
            session_id: request.session_id,
            server_side_session_id: client.server_id.clone(),
            operation_id: Some(request.operation_id),
        }))
    }

    async fn interrupt(
        &self,
        request: Request<proto::InterruptRequest>,
    ) -> Answer<proto::InterruptResponse> {
        let request = request.into_inner();
        let client = client_of!(self, request)?;
        let interrupted_ids = client.interrupt(|execution| match &request.interrupt {
            Some(interrupt_request::Interrupt::OperationId(id)) => execution.id == *id,
            Some(interrupt_request::Interrupt::OperationTag(tag)) => execution.tags.contains(tag),
            None => true,
        });
        Ok(Response::new(proto::InterruptResponse {
            session_id: request.session_id,
            server_side_session_id: client.server_id.clone(),
            interrupted_ids,
        }))
    }

    async fn analyze_plan(
        &self,
        request: Request<proto::AnalyzePlanRequest>,
    ) -> Answer<proto::AnalyzePlanResponse> {
        let request = request.into_inner();
        let client = client_of!(self, request)?;
        let server_side_session_id = client.server_id.clone();
        let result = blocking(move || analyze::answer(&client, request.analyze)).await?;
        Ok(Response::new(proto::AnalyzePlanResponse {
            session_id: request.session_id,
            server_side_session_id,
            result: Some(result),
        }))
    }

    async fn config(
        &self,
        request: Request<proto::ConfigRequest>,
    ) -> Answer<proto::ConfigResponse> {
        let request = request.into_inner();
        let client = client_of!(self, request)?;
        let server_side_session_id = client.server_id.clone();
        let operation = request.operation.and_then(|operation| operation.op_type);
        let pairs = blocking(move || settings::answer(&client.session, operation)).await?;
        Ok(Response::new(proto::ConfigResponse {
            session_id: request.session_id,
            server_side_session_id,
            pairs,
            warnings: Vec::new(),
        }))
    }

    async fn release_session(
        &self,
        request: Request<proto::ReleaseSessionRequest>,
    ) -> Answer<proto::ReleaseSessionResponse> {
        let session_id = request.into_inner().session_id;
        let client = lock(&self.clients).remove(&session_id);
        let mut server_side_session_id = String::new();
        if let Some(client) = client {
            client.close();
            server_side_session_id = client.server_id.clone();
        }
        Ok(Response::new(proto::ReleaseSessionResponse {
            session_id,
            server_side_session_id,
        }))
    }

    async fn add_artifacts(
        &self,
        request: Request<Streaming<proto::AddArtifactsRequest>>,
    ) -> Answer<proto::AddArtifactsResponse> {
        let mut messages = request.into_inner();
        let first = messages
            .message()
            .await?
            .ok_or_else(|| refused(missing("artifact")))?;
        let client = client_of!(self, first)?;
        let mut upload = Upload::new(client.clone());
        upload.add(first.payload).map_err(refused)?;
        while let Some(message) = messages.message().await? {
            upload.add(message.payload).map_err(refused)?;
        }
        let summary = |name| ArtifactSummary {
            name,
            is_crc_successful: true,
        };
        Ok(Response::new(proto::AddArtifactsResponse {
            session_id: first.session_id,
            server_side_session_id: client.server_id.clone(),
            artifacts: upload
                .finish()
                .map_err(refused)?
                .into_iter()
                .map(summary)
                .collect(),
        }))
    }

    async fn artifact_status(
        &self,
        request: Request<proto::ArtifactStatusesRequest>,
    ) -> Answer<proto::ArtifactStatusesResponse> {
        let request = request.into_inner();
        let client = client_of!(self, request)?;
        let with_status = |name: String| {
            let exists = client.artifacts.has(&name);
            (name, ArtifactStatus { exists })
        };
        Ok(Response::new(proto::ArtifactStatusesResponse {
            session_id: request.session_id,
            server_side_session_id: client.server_id.clone(),
            statuses: request.names.into_iter().map(with_status).collect(),
        }))
    }
}
