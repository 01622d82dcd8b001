//! The connection, and the calls that have one answer. No call is ever sent a second time.

use std::pin::pin;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use prost::Message;
use tenon_compute::source::Interrupt;
use tenon_compute::{Error, Field, Result};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tonic::client::Grpc;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::address::Address;
use crate::{convert, errors, proto};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// For the first call, in which the server makes the session.
const GREETING_PATIENCE: Duration = Duration::from_secs(60);
/// For calls that tidy up, whose failure changes nothing here.
const FAREWELL_PATIENCE: Duration = Duration::from_secs(1);
const KEEPALIVE: Duration = Duration::from_secs(15);
/// How often a wait looks at the interrupt.
const TICK: Duration = Duration::from_millis(20);
/// Spark's errors travel in headers, with their Java stack.
const MOST_HEADER_BYTES: u32 = 1 << 20;
const WINDOW_BYTES: u32 = 8 << 20;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A random UUID, the form that Spark wants its ids in.
pub fn new_id() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

/// One session on a server. It connects at its first call.
pub struct Client {
    pub address: Address,
    pub session_id: String,
    pub interrupt: Interrupt,
    /// The running statement's stage, and the share of it that is done.
    pub progress: Mutex<(u64, Option<f64>)>,
    /// The server's own id of the session. Sent back, it makes a restarted server fail rather than start afresh.
    server_session_id: OnceLock<String>,
    channel: Channel,
    runtime: Handle,
    /// Dropping this ends the runtime's thread.
    _alive: tokio::sync::oneshot::Sender<()>,
}

impl Client {
    pub fn new(address: Address, interrupt: Interrupt) -> Result<Self> {
        let label = address.label();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
        let channel = {
            let _context = runtime.enter();
            let cause = |error: tonic::transport::Error| errors::from_status(&Status::from_error(error.into()), &label);
            endpoint(&address).map_err(cause)?.connect_lazy()
        };
        // The connection has a thread of its own, so that it answers the server while the prompt is idle.
        let (handle, (alive, ended)) = (runtime.handle().clone(), tokio::sync::oneshot::channel());
        std::thread::Builder::new().spawn(move || runtime.block_on(ended)).map_err(Error::internal)?;
        Ok(Self {
            session_id: address.session_id.clone().unwrap_or_else(new_id),
            address,
            interrupt,
            progress: Mutex::new((1, None)),
            server_session_id: OnceLock::new(),
            channel,
            runtime: handle,
            _alive: alive,
        })
    }

    pub fn user(&self) -> Option<proto::UserContext> {
        let user_id = self.address.user_id.clone().or_else(|| std::env::var("USER").ok()).unwrap_or_default();
        Some(proto::UserContext { user_id })
    }

    pub fn observed_session_id(&self) -> Option<String> {
        self.server_session_id.get().filter(|id| !id.is_empty()).cloned()
    }

    /// Whether the server has answered yet.
    pub fn is_open(&self) -> bool {
        self.server_session_id.get().is_some()
    }

    /// Changes settings. As the first call, this opens the session.
    pub fn set(&self, settings: &[(String, String)]) -> Result<()> {
        let pair = |(key, value): &(String, String)| proto::KeyValue { key: key.clone(), value: Some(value.clone()) };
        let set = Some(proto::Pairs { pairs: settings.iter().map(pair).collect() });
        let response = self.configure(proto::ConfigOperation { set, get_option: None })?;
        self.server_session_id.get_or_init(|| response.server_side_session_id);
        Ok(())
    }

    /// A setting's value.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        let get_option = Some(proto::Keys { keys: vec![key.to_string()] });
        Ok(self.configure(proto::ConfigOperation { set: None, get_option })?.pairs.pop().and_then(|pair| pair.value))
    }

    fn configure(&self, operation: proto::ConfigOperation) -> Result<proto::ConfigResponse> {
        let request = proto::ConfigRequest {
            session_id: self.session_id.clone(),
            user_context: self.user(),
            operation: Some(operation),
            observed_session_id: self.observed_session_id(),
        };
        self.wait(async {
            let answer = timeout(GREETING_PATIENCE, self.call("Config", request)).await;
            answer.unwrap_or_else(|_| Err(Status::deadline_exceeded("it does not answer")))
        })
    }

    /// The columns of `plan`, which is not run.
    pub fn fields(&self, plan: proto::Plan) -> Result<Vec<Field>> {
        let request = proto::AnalyzePlanRequest {
            session_id: self.session_id.clone(),
            user_context: self.user(),
            schema: Some(proto::SchemaRequest { plan: Some(plan) }),
            observed_session_id: self.observed_session_id(),
        };
        let response: proto::AnalyzePlanResponse = self.wait(self.call("AnalyzePlan", request))?;
        convert::fields(&response.schema.and_then(|it| it.schema).ok_or_else(|| errors::malformed("no schema"))?)
    }

    /// Waits for `work`, or for the interrupt.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T, Status>>) -> Result<T> {
        self.runtime.block_on(async {
            let mut work = pin!(work);
            loop {
                self.interrupt.check()?;
                if let Ok(outcome) = timeout(TICK, &mut work).await {
                    return outcome.map_err(|status| errors::from_status(&status, &self.address.label()));
                }
            }
        })
    }

    /// Makes a call that tidies up. If it fails, the server does the same once its own time limits pass.
    pub fn tidy(&self, method: &str, request: impl Message + 'static) {
        let _ = self
            .runtime
            .block_on(async { timeout(FAREWELL_PATIENCE, self.call::<_, proto::Empty>(method, request)).await });
    }

    async fn call<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: &str,
        request: Q,
    ) -> Result<A, Status> {
        let mut answers = self.stream(method, request).await?;
        answers.message().await?.ok_or_else(|| Status::internal("it gave no answer"))
    }

    /// Sends `message`, and gives the answers as they come.
    pub async fn stream<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: &str,
        message: Q,
    ) -> Result<Streaming<A>, Status> {
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(i32::MAX as usize);
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        let mut request = Request::new(message);
        *request.metadata_mut() = self.address.headers.clone();
        let path = format!("/spark.connect.SparkConnectService/{method}").parse().expect("a method's name is a path");
        Ok(grpc.server_streaming(request, path, ProstCodec::default()).await?.into_inner())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A session that the user named may be in use elsewhere.
        if self.is_open() && self.address.session_id.is_none() {
            let request =
                proto::ReleaseSessionRequest { session_id: self.session_id.clone(), user_context: self.user() };
            self.tidy("ReleaseSession", request);
        }
    }
}

fn endpoint(address: &Address) -> Result<Endpoint, tonic::transport::Error> {
    let scheme = if address.uses_tls { "https" } else { "http" };
    let endpoint = Endpoint::from_shared(format!("{scheme}://{}", address.label()))?
        .connect_timeout(CONNECT_PATIENCE)
        .tcp_keepalive(Some(KEEPALIVE))
        .tcp_keepalive_interval(Some(KEEPALIVE))
        .tcp_keepalive_retries(Some(3))
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(2 * WINDOW_BYTES)
        .http2_max_header_list_size(MOST_HEADER_BYTES);
    if !address.uses_tls {
        return Ok(endpoint);
    }
    endpoint.tls_config(
        ClientTlsConfig::new().with_native_roots().domain_name(address.bare_host()).timeout(CONNECT_PATIENCE),
    )
}
