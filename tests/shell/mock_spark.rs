//! A stand-in for a Spark Connect server on loopback, which can misbehave on demand. Its messages
//! are put together byte by byte, and so share nothing with the client's definitions.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::ipc::writer::StreamWriter;
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, Request, Response};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

/// What follows the first row of a result. A whole one has the rows 1 and 2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Behaviour {
    Completes,
    /// The stream ends in good order, and the rest comes when the client attaches again.
    NeedsReattaching,
    /// The stream ends in good order, and no more ever comes.
    StopsShort,
    /// The stream is reset, and the rest comes when the client attaches again.
    Resets,
    /// The connection is closed. A gateway turns the first reattachment away, and the second gets
    /// the rest.
    Disconnects,
    /// The stream is reset, and from then on a gateway turns every reattachment away.
    StaysDown,
    /// The stream is reset, and the server no longer knows the operation.
    Forgets,
    /// The first plan gets no further than a gateway, and nor does the first question about the
    /// time zone.
    LosesRequests,
    Hangs,
    /// No call is served, and the refusal repeats the token.
    RefusesToken,
}

/// A call that the server has had.
#[derive(Clone)]
pub struct Call {
    pub method: String,
    pub headers: HeaderMap,
    pub body: String,
}

#[derive(Clone)]
pub struct MockSpark {
    pub port: u16,
    behaviour: Behaviour,
    calls: Arc<Mutex<Vec<Call>>>,
    hang_up: Arc<Notify>,
}

fn varint(mut number: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

/// A protobuf field of text, bytes or a message.
fn field(tag: usize, content: impl AsRef<[u8]>) -> Vec<u8> {
    [
        &varint(tag << 3 | 2),
        &varint(content.as_ref().len()),
        content.as_ref(),
    ]
    .concat()
}

/// The type of every table and result: one column, `n BIGINT`.
fn schema() -> Vec<u8> {
    field(
        21,
        field(1, [field(1, "n"), field(2, field(7, []))].concat()),
    )
}

fn row(value: i64) -> Vec<u8> {
    let batch =
        RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from(vec![value])) as ArrayRef)])
            .unwrap();
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    let one_row = vec![1 << 3, 1];
    [
        field(
            2,
            [one_row, field(2, writer.into_inner().unwrap())].concat(),
        ),
        field(13, format!("row-{value}")),
    ]
    .concat()
}

fn unavailable() -> Vec<(&'static str, String)> {
    vec![("grpc-status", "14".into())]
}

/// The headers of Spark's exception, which has a `google.rpc.ErrorInfo` among its details.
fn operation_not_found() -> Vec<(&'static str, String)> {
    let info = field(
        3,
        [
            field(1, "errorClass"),
            field(2, "INVALID_HANDLE.OPERATION_NOT_FOUND"),
        ]
        .concat(),
    );
    let details = field(
        3,
        [
            field(1, "type.googleapis.com/google.rpc.ErrorInfo"),
            field(2, info),
        ]
        .concat(),
    );
    vec![
        ("grpc-status", "13".into()),
        (
            "grpc-status-details-bin",
            BASE64_STANDARD_NO_PAD.encode(details),
        ),
    ]
}

/// A certificate for `host` as PEM, and what serves it.
pub fn certificate(host: &str) -> (String, TlsAcceptor) {
    let made = rcgen::generate_simple_self_signed([host.to_string()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[allow(deprecated, reason = "it is the provider that the client has")]
    let builder = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let builder = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let mut config = builder
        .with_single_cert(vec![made.cert.der().clone()], key.into())
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    (made.cert.pem(), Arc::new(config).into())
}

impl MockSpark {
    /// Serves until the tests end.
    pub fn start(behaviour: Behaviour, tls: Option<TlsAcceptor>) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let mock = Self {
            port: listener.local_addr().unwrap().port(),
            behaviour,
            calls: Arc::default(),
            hang_up: Arc::default(),
        };
        let server = mock.clone();
        let accept = async move {
            while let Ok((socket, _)) = listener.accept().await {
                match &tls {
                    None => server.serve(socket).await,
                    Some(tls) if let Ok(socket) = tls.accept(socket).await => {
                        server.serve(socket).await
                    }
                    Some(_) => {}
                }
            }
        };
        std::thread::spawn(move || runtime.block_on(accept));
        mock
    }

    pub fn url(&self, parameters: &str) -> String {
        format!("sc://127.0.0.1:{}/;{parameters}", self.port)
    }

    pub fn calls(&self, method: &str) -> Vec<Call> {
        self.calls
            .lock()
            .unwrap()
            .iter()
            .filter(|call| call.method == method)
            .cloned()
            .collect()
    }

    async fn serve(&self, socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let Ok(mut connection) = h2::server::handshake(socket).await else {
            return;
        };
        let server = self.clone();
        let mut serving = tokio::spawn(async move {
            while let Some(Ok((request, respond))) = connection.accept().await {
                tokio::spawn(server.clone().answer(request, respond));
            }
        });
        let mut hang_up = pin!(self.hang_up.notified());
        poll_fn(|context| match hang_up.as_mut().poll(context) {
            Poll::Pending => pin!(&mut serving).poll(context).map(drop),
            ready => ready,
        })
        .await;
        serving.abort();
    }

    /// Waits until the client has released the first row of each result, and so has it.
    async fn first_row_taken(&self) {
        let released = || {
            self.calls("ReleaseExecute")
                .iter()
                .filter(|call| call.body.contains("row-1"))
                .count()
        };
        while released() < self.calls("ExecutePlan").len() {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    }

    async fn answer(
        self,
        request: Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
    ) -> Result<(), h2::Error> {
        let ((head, mut content), mut body) = (request.into_parts(), String::new());
        while let Some(chunk) = content.data().await {
            let chunk = chunk?;
            content.flow_control().release_capacity(chunk.len())?;
            body += &String::from_utf8_lossy(&chunk);
        }
        let method = head
            .uri
            .path()
            .strip_prefix("/spark.connect.SparkConnectService/")
            .unwrap();
        let asks_zone = body.contains("spark.sql.session.timeZone");
        self.calls.lock().unwrap().push(Call {
            method: method.into(),
            headers: head.headers.clone(),
            body,
        });
        let response = Response::builder().header("content-type", "application/grpc");
        if self.behaviour == Behaviour::RefusesToken {
            let refusal = response
                .header("grpc-status", "16")
                .header("grpc-message", &head.headers["authorization"]);
            return respond
                .send_response(refusal.body(()).unwrap(), true)
                .map(drop);
        }
        let is_first = self.calls(method).len() == 1;
        let refusal = match (method, self.behaviour) {
            ("Config", Behaviour::LosesRequests) if self.calls(method).len() == 2 => {
                Some(unavailable())
            }
            ("ExecutePlan", Behaviour::LosesRequests) if is_first => Some(unavailable()),
            ("ReattachExecute", Behaviour::Disconnects) if is_first => Some(unavailable()),
            ("ReattachExecute", Behaviour::StaysDown) => Some(unavailable()),
            ("ReattachExecute", Behaviour::Forgets | Behaviour::LosesRequests) => {
                Some(operation_not_found())
            }
            _ => None,
        };
        if let Some(headers) = refusal {
            let response = headers.iter().fold(response, |response, (name, value)| {
                response.header(*name, value)
            });
            return respond
                .send_response(response.body(()).unwrap(), true)
                .map(drop);
        }
        let complete = field(14, []);
        let messages = match (method, self.behaviour) {
            ("Config", _) if asks_zone => vec![field(2, field(2, "UTC"))],
            ("AnalyzePlan", _) => vec![field(2, field(1, schema()))],
            ("ExecutePlan", Behaviour::Completes | Behaviour::LosesRequests) => {
                vec![field(7, schema()), row(1), row(2), complete]
            }
            ("ExecutePlan", _) => vec![field(7, schema()), row(1)],
            ("ReattachExecute", Behaviour::StopsShort) => Vec::new(),
            ("ReattachExecute", _) => vec![row(2), complete],
            _ => vec![Vec::new()],
        };
        let mut stream = respond.send_response(response.body(()).unwrap(), false)?;
        for message in messages {
            stream.send_data(
                [&[0], &(message.len() as u32).to_be_bytes()[..], &message]
                    .concat()
                    .into(),
                false,
            )?;
        }
        match (method, self.behaviour) {
            ("ExecutePlan", Behaviour::Resets | Behaviour::StaysDown | Behaviour::Forgets) => {
                self.first_row_taken().await;
                stream.send_reset(h2::Reason::INTERNAL_ERROR);
            }
            ("ExecutePlan", Behaviour::Disconnects) => {
                self.first_row_taken().await;
                self.hang_up.notify_one();
                std::future::pending().await
            }
            ("ExecutePlan", Behaviour::Hangs) => std::future::pending().await,
            _ => stream.send_trailers(HeaderMap::from_iter([(
                "grpc-status".parse().unwrap(),
                0.into(),
            )]))?,
        }
        Ok(())
    }
}
