//! One running plan, whose responses a client can come back for after its connection broke.
//!
//! The thread that runs the plan puts responses into a short queue, and waits while that is full.
//! Each call of the client *attaches*: it first gets again what followed the last response that it
//! saw, and then the queue's.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prost::Message;
use tenon_compute::{Error, Result, lock};
use tenon_engine::Interrupt;
use tenon_protocol::{ExecutePlanResponse, new_id};
use tokio::sync::mpsc::{Receiver, Sender, WeakSender, channel};
use tonic::Status;
use tonic::codegen::BoxStream;
use tonic::codegen::tokio_stream::wrappers::ReceiverStream;

use crate::client::Client;
use crate::errors::{Phase, status};

/// How many responses may wait for the client.
const QUEUED_RESPONSES: usize = 4;
/// How much of what was sent is kept for a client that reattaches. This is Spark's default too.
const KEPT_BYTES: usize = 10 << 20;
/// How long a result waits for a client whose connection broke.
const MAX_DETACHED: Duration = Duration::from_secs(20);

type Item = Result<ExecutePlanResponse, Status>;

pub struct Execution {
    pub id: String,
    pub tags: Vec<String>,
    interrupt: Interrupt,
    /// It is gone once the plan has ended.
    responder: WeakSender<Item>,
    /// Whoever is attached holds this.
    responses: tokio::sync::Mutex<Responses>,
    last_detached: Mutex<Instant>,
}

struct Responses {
    waiting: Receiver<Item>,
    /// The last that were sent, the oldest first.
    sent: VecDeque<Item>,
    sent_bytes: usize,
    /// The id of the last response that is no longer kept.
    last_forgotten: Option<String>,
}

/// Where the thread that runs a plan puts its responses.
pub struct Responder {
    queue: Sender<Item>,
    /// A response with only the ids that all have.
    blank: ExecutePlanResponse,
}

impl Responder {
    /// Sends the response that `fill` makes, once there is room.
    pub fn send(&self, fill: impl FnOnce(&mut ExecutePlanResponse)) -> Result<()> {
        let mut response = ExecutePlanResponse {
            response_id: new_id(),
            ..self.blank.clone()
        };
        fill(&mut response);
        let sent = self.queue.blocking_send(Ok(response));
        sent.map_err(|_| Error::new("OPERATION_CANCELED", "The client has left."))
    }

    pub fn fail(self, error: &Error, phase: Phase) {
        // If the client has left, nobody is there to be told.
        _ = self.queue.blocking_send(Err(status(error, phase)));
    }
}

fn size(item: &Item) -> usize {
    item.as_ref().map_or(0, Message::encoded_len)
}

fn response_id(item: &Item) -> Option<&str> {
    item.as_ref()
        .ok()
        .map(|response| response.response_id.as_str())
}

impl Responses {
    fn keep(&mut self, item: Item) {
        while self.sent_bytes > KEPT_BYTES
            && let Some(oldest) = self.sent.pop_front()
        {
            self.sent_bytes -= size(&oldest);
            self.last_forgotten = response_id(&oldest).map(str::to_string);
        }
        self.sent_bytes += size(&item);
        self.sent.push_back(item);
    }

    /// What was sent after the response `last_seen`.
    fn sent_after(&self, last_seen: Option<&str>) -> Vec<Item> {
        if last_seen == self.last_forgotten.as_deref() {
            return self.sent.iter().cloned().collect();
        }
        let is_last_seen = |item: &Item| last_seen.is_some() && response_id(item) == last_seen;
        match self.sent.iter().position(is_last_seen) {
            Some(position) => self.sent.range(position + 1..).cloned().collect(),
            None => {
                let error = Error::new(
                    "INVALID_CURSOR.POSITION_NOT_AVAILABLE",
                    "Those rows are no longer kept.",
                );
                vec![Err(status(&error, Phase::Execution))]
            }
        }
    }
}

impl Execution {
    pub fn new(
        client: &Client,
        id: String,
        tags: Vec<String>,
        interrupt: Interrupt,
    ) -> (Arc<Self>, Responder) {
        let (queue, waiting) = channel(QUEUED_RESPONSES);
        let blank = ExecutePlanResponse {
            session_id: client.id.clone(),
            server_side_session_id: client.server_id.clone(),
            operation_id: id.clone(),
            ..ExecutePlanResponse::default()
        };
        let responses = Responses {
            waiting,
            sent: VecDeque::new(),
            sent_bytes: 0,
            last_forgotten: None,
        };
        let execution = Self {
            id,
            tags,
            interrupt,
            responder: queue.downgrade(),
            responses: responses.into(),
            last_detached: Mutex::new(Instant::now()),
        };
        (Arc::new(execution), Responder { queue, blank })
    }

    /// The responses after the one whose id is `last_seen`, or else all.
    pub fn attach(self: Arc<Self>, last_seen: Option<String>) -> BoxStream<ExecutePlanResponse> {
        let (out, stream) = channel(1);
        tokio::spawn(async move {
            let mut responses = self.responses.lock().await;
            tokio::select! {
                () = forward(&mut responses, last_seen.as_deref(), &out) => {}
                () = out.closed() => {}
            }
            *lock(&self.last_detached) = Instant::now();
        });
        Box::pin(ReceiverStream::new(stream))
    }

    pub fn interrupt(&self) {
        self.interrupt.raise();
    }

    pub fn is_running(&self) -> bool {
        self.responder.strong_count() > 0
    }

    /// Whether no client has been attached for too long.
    pub fn is_abandoned(&self) -> bool {
        self.responses.try_lock().is_ok() && lock(&self.last_detached).elapsed() > MAX_DETACHED
    }
}

async fn forward(responses: &mut Responses, last_seen: Option<&str>, out: &Sender<Item>) {
    for item in responses.sent_after(last_seen) {
        _ = out.send(item).await;
    }
    while let Some(item) = responses.waiting.recv().await {
        responses.keep(item.clone());
        _ = out.send(item).await;
    }
}
