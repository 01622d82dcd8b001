//! The connection, and the calls that have one answer.
//!
//! gRPC is asynchronous and the rest of Tenon is not. So the connection runs on a thread of its
//! own, and a caller blocks in [`Client::wait`], which looks at the interrupt every few
//! milliseconds.

use std::pin::pin;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use prost::{Message, Name};
use tenon_compute::interrupt::Interrupt;
use tenon_compute::{Error, Field, Result, lock};
use tenon_protocol::config_request::{self, operation::OpType};
use tenon_protocol::{self as proto, Codec, analyze_plan_request, analyze_plan_response, new_id};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tonic::client::Grpc;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status, Streaming};

use crate::address::Address;
use crate::retry::{Backoff, is_transient};
use crate::{convert, errors};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// In the first `Config` call the server makes the session, which takes a while.
const CONFIG_TIMEOUT: Duration = Duration::from_secs(60);
/// For calls that clean up, whose failure changes nothing here.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(1);
const KEEPALIVE: Duration = Duration::from_secs(15);
/// How often a wait looks at the interrupt.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Spark's errors travel in headers, with their Java stack.
const MAX_HEADER_BYTES: u32 = 1 << 20;
const WINDOW_BYTES: u32 = 8 << 20;

/// The most messages within each other in a response. They are decoded on a small stack.
const MAX_RESPONSE_DEPTH: usize = 100;

/// How far the running statement has come.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub finished_stages: u64,
    /// The share of the running stage that is done, if it is known.
    pub share: Option<f64>,
}

/// One session on a server. It connects at its first call.
pub struct Client {
    pub address: Address,
    pub session_id: String,
    /// The switch of the statement that is running.
    pub interrupt: Mutex<Interrupt>,
    pub progress: Mutex<Progress>,
    /// The server's own id of the session. Sent back, it makes a restarted server fail rather than
    /// start afresh.
    server_session_id: OnceLock<String>,
    channel: Channel,
    runtime: Handle,
    /// Dropping this ends the runtime's thread.
    _alive: tokio::sync::oneshot::Sender<()>,
}

impl Client {
    pub fn new(address: Address) -> Result<Self> {
        let label = address.label();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::internal)?;
        let channel = {
            let _context = runtime.enter();
            let cause = |error: tonic::transport::Error| {
                errors::from_status(&Status::from_error(error.into()), &label)
            };
            endpoint(&address).map_err(cause)?.connect_lazy()
        };
        // The connection has a thread of its own, so that it answers the server while the prompt is
        // idle.
        let handle = runtime.handle().clone();
        let (alive, ended) = tokio::sync::oneshot::channel();
        std::thread::Builder::new()
            .spawn(move || runtime.block_on(ended))
            .map_err(Error::internal)?;
        Ok(Self {
            session_id: address.session_id.clone().unwrap_or_else(new_id),
            address,
            interrupt: Mutex::default(),
            progress: Mutex::default(),
            server_session_id: OnceLock::new(),
            channel,
            runtime: handle,
            _alive: alive,
        })
    }

    pub fn user(&self) -> Option<proto::UserContext> {
        let user_id = self
            .address
            .user_id
            .clone()
            .or_else(|| std::env::var("USER").ok())
            .unwrap_or_default();
        Some(proto::UserContext {
            user_id,
            ..Default::default()
        })
    }

    pub fn observed_session_id(&self) -> Option<String> {
        self.server_session_id
            .get()
            .filter(|id| !id.is_empty())
            .cloned()
    }

    /// Whether the server has answered yet.
    pub fn is_open(&self) -> bool {
        self.server_session_id.get().is_some()
    }

    /// Changes settings. As the first call, this opens the session.
    pub fn set(&self, settings: &[(String, String)]) -> Result<()> {
        let pair = |(key, value): &(String, String)| proto::KeyValue {
            key: key.clone(),
            value: Some(value.clone()),
        };
        let set = config_request::Set {
            pairs: settings.iter().map(pair).collect(),
            silent: None,
        };
        let response = self.configure(OpType::Set(set))?;
        self.server_session_id
            .get_or_init(|| response.server_side_session_id);
        Ok(())
    }

    /// A setting's value.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        let get = config_request::GetOption {
            keys: vec![key.to_string()],
        };
        Ok(self
            .configure(OpType::GetOption(get))?
            .pairs
            .pop()
            .and_then(|pair| pair.value))
    }

    fn configure(&self, operation: OpType) -> Result<proto::ConfigResponse> {
        let request = proto::ConfigRequest {
            session_id: self.session_id.clone(),
            user_context: self.user(),
            operation: Some(config_request::Operation {
                op_type: Some(operation),
            }),
            client_observed_server_side_session_id: self.observed_session_id(),
            client_type: None,
        };
        self.with_retries(async || {
            let answer = timeout(CONFIG_TIMEOUT, self.call("Config", request.clone())).await;
            answer.unwrap_or_else(|_| Err(Status::deadline_exceeded("it does not answer")))
        })
    }

    /// The columns of `plan`, which is not run.
    pub fn fields(&self, plan: proto::Plan) -> Result<Vec<Field>> {
        let request = proto::AnalyzePlanRequest {
            session_id: self.session_id.clone(),
            user_context: self.user(),
            analyze: Some(analyze_plan_request::Analyze::Schema(
                analyze_plan_request::Schema { plan: Some(plan) },
            )),
            client_observed_server_side_session_id: self.observed_session_id(),
            client_type: None,
        };
        let response: proto::AnalyzePlanResponse =
            self.with_retries(async || self.call("AnalyzePlan", request.clone()).await)?;
        let schema = match response.result {
            Some(analyze_plan_response::Result::Schema(answer)) => answer.schema,
            _ => None,
        };
        convert::fields(&schema.ok_or_else(|| errors::malformed("no schema"))?)
    }

    /// Makes a call that does no harm if it arrives twice, as often as it takes.
    fn with_retries<T>(&self, call: impl AsyncFn() -> Result<T, Status>) -> Result<T> {
        let mut backoff = self.backoff();
        loop {
            match self.wait(call())? {
                Ok(answer) => return Ok(answer),
                Err(status) if is_transient(&status) => self.pause(&mut backoff, &status)?,
                Err(status) => return Err(self.error(&status)),
            }
        }
    }

    /// The retries for one call. A server that has never answered gets none, since its address is
    /// likely wrong.
    pub fn backoff(&self) -> Backoff {
        Backoff::new(if self.is_open() {
            self.address.max_retries
        } else {
            0
        })
    }

    /// Waits until it is time for the next try. If none is left, it fails with `status`.
    pub fn pause(&self, backoff: &mut Backoff, status: &Status) -> Result<()> {
        let pause = backoff
            .pause_after(status)
            .ok_or_else(|| self.error(status))?;
        self.wait(async { tokio::time::sleep(pause).await })
    }

    /// The error that a failed call ends in.
    pub fn error(&self, status: &Status) -> Error {
        errors::from_status(status, &self.address.label())
    }

    /// Waits for `work`. It fails only if the statement is interrupted first.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.runtime.block_on(async {
            let mut work = pin!(work);
            loop {
                lock(&self.interrupt).check()?;
                if let Ok(outcome) = timeout(POLL_INTERVAL, &mut work).await {
                    return Ok(outcome);
                }
            }
        })
    }

    /// Makes a call that frees something. If it fails, the server does the same once its own time
    /// limits pass.
    pub fn clean_up(&self, method: &'static str, request: impl Message + 'static) {
        let call = self.call::<_, ()>(method, request);
        let _ = self
            .runtime
            .block_on(async { timeout(CLEANUP_TIMEOUT, call).await });
    }

    /// Starts a call whose outcome does not matter, and returns at once.
    pub fn notify(&self, method: &'static str, request: impl Message + 'static) {
        self.runtime.spawn(self.call::<_, ()>(method, request));
    }

    fn call<Q, A>(
        &self,
        method: &'static str,
        request: Q,
    ) -> impl Future<Output = Result<A, Status>> + use<Q, A>
    where
        Q: Message + 'static,
        A: Name + Default + 'static,
    {
        let answers = self.stream(method, request);
        async {
            answers
                .await?
                .message()
                .await?
                .ok_or_else(|| Status::internal("it gave no answer"))
        }
    }

    /// Sends `message`, and gives the answers as they come.
    pub fn stream<Q, A>(
        &self,
        method: &'static str,
        message: Q,
    ) -> impl Future<Output = Result<Streaming<A>, Status>> + use<Q, A>
    where
        Q: Message + 'static,
        A: Name + Default + 'static,
    {
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(i32::MAX as usize);
        let mut request = Request::new(message);
        *request.metadata_mut() = self.address.headers.clone();
        let path = format!("/spark.connect.SparkConnectService/{method}")
            .parse()
            .expect("a method's name is a path");
        async move {
            grpc.ready()
                .await
                .map_err(|error| Status::from_error(error.into()))?;
            Ok(grpc
                .server_streaming(request, path, Codec::<_, _, MAX_RESPONSE_DEPTH>::default())
                .await?
                .into_inner())
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A session that the user named may be in use elsewhere.
        if self.is_open() && self.address.session_id.is_none() {
            let request = proto::ReleaseSessionRequest {
                session_id: self.session_id.clone(),
                user_context: self.user(),
                ..Default::default()
            };
            self.clean_up("ReleaseSession", request);
        }
    }
}

fn endpoint(address: &Address) -> Result<Endpoint, tonic::transport::Error> {
    let scheme = if address.uses_tls { "https" } else { "http" };
    let endpoint = Endpoint::from_shared(format!("{scheme}://{}", address.label()))?
        .connect_timeout(CONNECT_TIMEOUT)
        .tcp_keepalive(Some(KEEPALIVE))
        .tcp_keepalive_interval(Some(KEEPALIVE))
        .tcp_keepalive_retries(Some(3))
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(2 * WINDOW_BYTES)
        .http2_max_header_list_size(MAX_HEADER_BYTES);
    if !address.uses_tls {
        return Ok(endpoint);
    }
    endpoint.tls_config(
        ClientTlsConfig::new()
            .with_native_roots()
            .domain_name(address.bare_host())
            .timeout(CONNECT_TIMEOUT),
    )
}
