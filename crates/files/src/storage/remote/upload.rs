//! Writing one object, which nobody sees until it is published.
//!
//! A small object waits in memory, and one request publishes it. A large one is sent in parts while
//! it is written, a few at a time, and the store joins them when it is told to.
//!
//! If the answer to a conditional write is lost, the next attempt finds the object there, and cannot
//! tell who made it. Taking one's own commit for a rival's would write its rows twice. So each
//! upload has a random mark, which it stores with the object and looks for after a failure.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::multipart::PartId;
use object_store::path::Path as Key;
use object_store::{
    Attribute, Attributes, GetOptions, MultipartId, ObjectStoreExt, PutMode, PutMultipartOptions,
    PutOptions, PutPayload,
};
use tenon_compute::Result;

use super::config::Client;
use super::failure::{Kind, Outcome, retrying};
use super::runtime::Task;

/// S3 takes 10,000 parts, so those of a huge object are larger.
const PART_BYTES: usize = 8 << 20;
const LATE_PART_BYTES: usize = 64 << 20;
const EARLY_PARTS: usize = 4000;
const MAX_PARTS_IN_FLIGHT: usize = 3;
const MARK: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("tenonwrite"));

/// An object that is being written. Dropping it discards what was sent.
pub(super) struct Upload {
    path: PathBuf,
    target: Target,
    buffer: Vec<u8>,
    /// The store's name for the upload, once a part has been sent.
    id: Option<MultipartId>,
    in_flight: VecDeque<Task<Outcome<PartId>>>,
    sent: Vec<PartId>,
}

/// Where an upload goes.
#[derive(Clone)]
struct Target {
    client: Arc<Client>,
    key: Key,
    /// Whether publishing must fail if the object exists.
    is_exclusive: bool,
    mark: String,
}

impl Upload {
    pub fn new(client: Arc<Client>, path: PathBuf, key: Key, is_exclusive: bool) -> Self {
        Self {
            path,
            target: Target {
                client,
                key,
                is_exclusive,
                mark: uuid::Uuid::new_v4().simple().to_string(),
            },
            buffer: Vec::new(),
            id: None,
            in_flight: VecDeque::new(),
            sent: Vec::new(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn key(&self) -> &Key {
        &self.target.key
    }

    /// Takes some of `bytes`, and tells how many.
    pub fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        if self.buffer.len() >= self.part_bytes() {
            self.send_part()?;
        }
        let count = bytes.len().min(self.part_bytes() - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn part_bytes(&self) -> usize {
        if self.sent.len() + self.in_flight.len() < EARLY_PARTS {
            PART_BYTES
        } else {
            LATE_PART_BYTES
        }
    }

    /// Ends the object. One that is small stays in memory if it `may_wait` there.
    pub fn close(&mut self, may_wait: bool) -> Result<()> {
        if !self.buffer.is_empty() && (self.id.is_some() || !may_wait) {
            self.send_part()?;
        }
        self.wait_for_parts(0)
    }

    fn send_part(&mut self) -> Result<()> {
        let id = match &self.id {
            Some(id) => id.clone(),
            None => {
                let begun = Task::start(self.target.clone().begin())?.wait()?;
                let id = begun.map_err(|failure| failure.into_write_error(&self.path))?;
                self.id.insert(id).clone()
            }
        };
        self.wait_for_parts(MAX_PARTS_IN_FLIGHT - 1)?;
        let number = self.sent.len() + self.in_flight.len();
        let payload = PutPayload::from(std::mem::take(&mut self.buffer));
        let store = self.target.client.store.clone();
        let key = self.target.key_of_parts();
        let request =
            async move { retrying(|| store.put_part(&key, &id, number, payload.clone())).await };
        self.in_flight.push_back(Task::start(request)?);
        Ok(())
    }

    /// Waits until at most `left` parts are on their way.
    fn wait_for_parts(&mut self, left: usize) -> Result<()> {
        while self.in_flight.len() > left
            && let Some(part) = self.in_flight.pop_front()
        {
            let part = part.wait()?;
            self.sent
                .push(part.map_err(|failure| failure.into_write_error(&self.path))?);
        }
        Ok(())
    }

    /// The work that makes the closed object visible, in one step.
    pub fn publish(&mut self) -> impl Future<Output = Outcome<()>> + Send + use<> {
        let target = self.target.clone();
        let id = self.id.take();
        let parts = std::mem::take(&mut self.sent);
        let payload = PutPayload::from(std::mem::take(&mut self.buffer));
        async move {
            let outcome = match &id {
                Some(id) => target.join(id, parts).await,
                None => target.put(payload).await,
            };
            let Err(failure) = outcome else {
                return Ok(());
            };
            if let Some(id) = &id {
                target.discard(id).await;
            }
            match target.is_own().await {
                Ok(true) => Ok(()),
                // Without the mark, not even a refusal says that somebody else was first.
                Err(unknown) if !matches!(unknown.kind, Kind::Denied | Kind::NotFound) => {
                    Err(unknown)
                }
                _ => Err(failure),
            }
        }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.in_flight.clear();
        let Some(id) = self.id.take() else {
            return;
        };
        let target = self.target.clone();
        if let Ok(discarding) = Task::start(async move { target.discard(&id).await }) {
            discarding.finish_soon();
        }
    }
}

impl Target {
    fn attributes(&self) -> Attributes {
        Attributes::from_iter([(MARK, self.mark.clone())])
    }

    /// Whether the parts are joined under a hidden name, and then copied. Only S3 can make the
    /// joining itself conditional.
    fn is_copied(&self) -> bool {
        self.is_exclusive && self.client.exclusive.is_none()
    }

    fn key_of_parts(&self) -> Key {
        if self.is_copied() {
            let folder = self.key.parent().unwrap_or_default();
            folder.join(format!(".tenon-{}", self.mark))
        } else {
            self.key.clone()
        }
    }

    async fn put(&self, payload: PutPayload) -> Outcome<()> {
        let mode = if self.is_exclusive {
            PutMode::Create
        } else {
            PutMode::Overwrite
        };
        let options = PutOptions {
            mode,
            attributes: self.attributes(),
            ..PutOptions::default()
        };
        let store = &self.client.store;
        retrying(|| store.put_opts(&self.key, payload.clone(), options.clone())).await?;
        Ok(())
    }

    async fn begin(self) -> Outcome<MultipartId> {
        let key = self.key_of_parts();
        let mut options = PutMultipartOptions::default();
        if self.client.exclusive.is_some() {
            options.attributes = self.attributes();
        }
        let store = &self.client.store;
        retrying(|| store.create_multipart_opts(&key, options.clone())).await
    }

    async fn join(&self, id: &MultipartId, parts: Vec<PartId>) -> Outcome<()> {
        let key = self.key_of_parts();
        let exclusive = self.client.exclusive.as_ref().filter(|_| self.is_exclusive);
        let store = exclusive.unwrap_or(&self.client.store);
        retrying(|| store.complete_multipart(&key, id, parts.clone())).await?;
        if !self.is_copied() {
            return Ok(());
        }
        let copied = store.copy_if_not_exists(&key, &self.key).await;
        _ = store.delete(&key).await;
        Ok(copied?)
    }

    /// Parts that cannot be discarded stay invisible, and a bucket's rules can expire them.
    async fn discard(&self, id: &MultipartId) {
        let key = self.key_of_parts();
        _ = self.client.store.abort_multipart(&key, id).await;
    }

    /// Whether the object is there, and is the one that this upload wrote.
    async fn is_own(&self) -> Outcome<bool> {
        let head = || GetOptions::new().with_head(true);
        let found = retrying(|| self.client.store.get_opts(&self.key, head())).await?;
        let mark = found.attributes.get(&MARK);
        Ok(mark.is_some_and(|mark| mark.as_ref() == self.mark))
    }
}
