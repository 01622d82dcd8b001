//! A Spark Connect server, so that PySpark programs run on Tenon.
//!
//! PySpark sends each DataFrame as a tree of messages. That tree is *lowered* to the syntax tree
//! which SQL also becomes, and from there the engine treats it as any query. The rows go back as
//! Arrow batches.
//!
//! ```text
//! request ─► service ─► client ─► lower ─► engine
//!                         │                  │
//! responses ◄──────── execution ◄─ results ◄─┘
//! ```
//!
//! | layer | modules |
//! |---|---|
//! | calls, and who may make them | `service`, `errors` |
//! | one session, and its running plans | `client`, `execution`, `settings`, `artifacts` |
//! | what a plan means | `lower`, `command`, `write`, `catalog`, `analyze` |
//! | values on the wire | `types`, `results`, `show`, `schema_text` |
//! | users' functions | `python` |
//!
//! A client can read files and run code. So every call needs the token, and without TLS the
//! server listens only on loopback.
#![deny(missing_docs)]

mod analyze;
mod artifacts;
mod catalog;
mod client;
mod command;
mod errors;
mod execution;
mod lower;
mod python;
mod results;
mod schema_text;
mod service;
mod settings;
mod show;
mod types;
mod write;

use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::time::Duration;

use subtle::ConstantTimeEq;
use tenon_compute::{Error, Result};
use tenon_engine::Session;
use tenon_protocol::spark_connect_service_server::SparkConnectServiceServer;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, ServerTlsConfig};
use tonic::{Request, Status};

use service::Service;

/// The largest request. The rows of a small `createDataFrame` travel in one.
const MAX_MESSAGE_BYTES: usize = 128 << 20;
/// Messages are decoded, lowered and dropped by recursion. Only the pages that are touched take
/// memory.
const STACK_BYTES: usize = 512 << 20;
/// How long a session lasts without a call. This is Spark's default too.
const MAX_IDLE: Duration = Duration::from_secs(60 * 60);

/// What a server needs to listen on any address.
pub struct Tls {
    /// The address.
    pub address: IpAddr,
    /// The chain of its certificate, as PEM.
    pub certificate: Vec<u8>,
    /// The certificate's private key, as PEM.
    pub key: Vec<u8>,
}

/// A server that listens, and does not answer yet.
pub struct Server {
    listener: TcpListener,
    transport: tonic::transport::Server,
    has_tls: bool,
    token: String,
    settings: Vec<(String, String)>,
    /// How long a session lasts without a call.
    max_idle: Duration,
}

impl Server {
    /// Listens on `port`, or with 0 on a free one. That is of the loopback address, unless `tls`
    /// names another. Each session starts with `settings`.
    pub fn bind(
        port: u16,
        tls: Option<Tls>,
        token: String,
        settings: Vec<(String, String)>,
    ) -> Result<Self> {
        // A wrong setting stops the server now, and not each client later.
        Session::with_settings(settings.clone())?;
        let mut transport = tonic::transport::Server::builder();
        let mut address = IpAddr::from(Ipv4Addr::LOCALHOST);
        if let Some(tls) = &tls {
            let config =
                ServerTlsConfig::new().identity(Identity::from_pem(&tls.certificate, &tls.key));
            let unusable =
                |_| cannot_serve("the certificate and its key must be PEM, and belong together");
            transport = transport.tls_config(config).map_err(unusable)?;
            address = tls.address;
        }
        Ok(Self {
            listener: TcpListener::bind((address, port)).map_err(cannot_serve)?,
            transport,
            has_tls: tls.is_some(),
            token,
            settings,
            max_idle: MAX_IDLE,
        })
    }

    /// The same server, whose sessions never expire. This suits one that ends with its only program.
    pub fn keeping_sessions(self) -> Self {
        Self {
            max_idle: Duration::MAX,
            ..self
        }
    }

    /// A token that nobody can guess.
    pub fn random_token() -> String {
        uuid::Uuid::new_v4().simple().to_string()
    }

    /// Its URL, with the token if that is to be shown.
    pub fn url(&self, shows_token: bool) -> Result<String> {
        let address = self.listener.local_addr().map_err(cannot_serve)?;
        let mut parameters = String::new();
        let mut url = format!("sc://{address}");
        if self.has_tls {
            parameters += ";use_ssl=true";
        } else {
            // PySpark sends a token without TLS only to this name.
            url = format!("sc://localhost:{}", address.port());
        }
        if shows_token {
            parameters += &format!(";token={}", self.token);
        }
        if !parameters.is_empty() {
            url += &format!("/{parameters}");
        }
        Ok(url)
    }

    /// Answers until the process ends.
    pub fn run(self) -> Result<()> {
        tenon_engine::on_large_stack(|| {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            let runtime = builder.enable_all().thread_stack_size(STACK_BYTES).build();
            runtime.map_err(cannot_serve)?.block_on(self.serve())
        })
    }

    async fn serve(self) -> Result<()> {
        self.listener.set_nonblocking(true).map_err(cannot_serve)?;
        let listener = tokio::net::TcpListener::from_std(self.listener).map_err(cannot_serve)?;
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let service = Service::new(self.settings);
        tokio::spawn(service.clone().expire_for_ever(self.max_idle));
        let calls =
            SparkConnectServiceServer::new(service).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let expected = format!("Bearer {}", self.token);
        let guarded =
            InterceptedService::new(calls, move |request| authenticate(request, &expected));
        self.transport
            .serve_with_incoming(guarded, incoming)
            .await
            .map_err(cannot_serve)
    }
}

/// Lets a call through if it has the `expected` credentials. Its message has not been read yet.
fn authenticate(request: Request<()>, expected: &str) -> Result<Request<()>, Status> {
    let given = request.metadata().get("authorization");
    if given.is_some_and(|given| given.as_bytes().ct_eq(expected.as_bytes()).into()) {
        return Ok(request);
    }
    Err(Status::unauthenticated(
        "The token is missing or wrong. Use the URL that the server printed.",
    ))
}

fn cannot_serve(cause: impl std::fmt::Display) -> Error {
    Error::new(
        "CANNOT_SERVE",
        format!("The server cannot listen: {cause}."),
    )
}
