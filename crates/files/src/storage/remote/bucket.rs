//! Folders and files in a bucket.
//!
//! A bucket has only keys. A folder is there if some key starts with its name and a slash. Some tools
//! also leave an empty object of the folder's name, which is no file.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures::{StreamExt, stream};
use object_store::list::PaginatedListOptions;
use object_store::path::Path as Key;
use object_store::{ListResult, ObjectMeta, ObjectStoreExt};
use tenon_compute::{Error, Result};

use super::config::Client;
use super::failure::{Failure, Kind, Outcome, retrying};
use super::location::Location;
use super::object::version;
use super::runtime::Task;
use crate::storage::{Entry, FileMeta};

const MAX_DELETING: usize = 16;

/// A path, and the way to it.
#[derive(Clone)]
pub(super) struct Place {
    pub client: Arc<Client>,
    pub path: PathBuf,
    pub key: Key,
}

impl Place {
    /// The place at the relative path `below`.
    pub fn child(&self, below: &str) -> Result<Self> {
        let path = self.path.join(below);
        let location = Location::of(&path).ok_or_else(|| Error::internal("A URL is none."))?;
        Ok(Self {
            client: self.client.clone(),
            key: location.key()?,
            path,
        })
    }

    /// The path of `key`, if that lies below this place.
    fn path_of(&self, key: &Key) -> Option<PathBuf> {
        let below = key.as_ref().strip_prefix(&self.prefix())?;
        Some(self.path.join(below)).filter(|_| !below.is_empty())
    }

    /// How the keys below this place start.
    fn prefix(&self) -> String {
        match self.key.as_ref() {
            "" => String::new(),
            key => format!("{key}/"),
        }
    }

    /// Waits for the `request` that is made of this place.
    fn ask<T, F>(&self, request: impl FnOnce(Self) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Outcome<T>> + Send + 'static,
    {
        if let Some(failure) = self.client.outage.recent() {
            return Err(self.unreadable(failure));
        }
        let outcome = Task::start(request(self.clone()))?.wait()?;
        outcome.map_err(|failure| {
            self.client.outage.note(&failure);
            self.unreadable(failure)
        })
    }

    fn unreadable(&self, failure: Failure) -> Error {
        if failure.kind != Kind::NotFound {
            return failure.into_read_error(&self.path);
        }
        Error::new("PATH_NOT_FOUND", "The bucket does not exist.")
            .with_hint("Check its spelling, and the endpoint.")
            .in_file(&self.path, None)
    }

    pub fn metadata(&self) -> Result<Option<Entry>> {
        self.ask(Self::entry)
    }

    async fn entry(self) -> Outcome<Option<Entry>> {
        let folder = Some(Entry::Folder(self.path.clone()));
        if self.key.as_ref().is_empty() {
            return self.has_keys_below().await.map(|_| folder);
        }
        let file = |meta| Some(Entry::File(file_meta(self.path.clone(), &meta)));
        match retrying(|| self.client.store.head(&self.key)).await {
            Ok(meta) if meta.size > 0 => Ok(file(meta)),
            Ok(meta) => match self.has_keys_below().await {
                Ok(true) => Ok(folder),
                _ => Ok(file(meta)),
            },
            Err(failure) if matches!(failure.kind, Kind::Unreachable | Kind::Dropped) => {
                Err(failure)
            }
            // A listing also tells more of a refusal, since the answer to a HEAD has no body.
            Err(failure) => match self.has_keys_below().await {
                Ok(true) => Ok(folder),
                Ok(false) if failure.kind == Kind::NotFound => Ok(None),
                Ok(false) => Err(failure),
                Err(other) if failure.kind == Kind::NotFound && other.kind == Kind::Denied => {
                    Ok(None)
                }
                Err(other) => Err(other),
            },
        }
    }

    async fn has_keys_below(&self) -> Outcome<bool> {
        let options = PaginatedListOptions {
            delimiter: Some("/".into()),
            max_keys: Some(1),
            ..PaginatedListOptions::default()
        };
        let has_entries =
            |page: &ListResult| !page.objects.is_empty() || !page.common_prefixes.is_empty();
        let pages = self.pages(options, has_entries).await?;
        Ok(pages.iter().any(has_entries))
    }

    /// Which of `places` are folders. All are asked at once.
    pub fn are_folders(places: Vec<Self>) -> Result<Vec<bool>> {
        let Some(first) = places.first().cloned() else {
            return Ok(Vec::new());
        };
        first.ask(|_| async move {
            let is_folder = |place: Self| async move {
                match place.has_keys_below().await {
                    Err(failure) if failure.kind == Kind::Denied => Ok(false),
                    outcome => outcome,
                }
            };
            futures::future::try_join_all(places.into_iter().map(is_folder)).await
        })
    }

    /// The pages of a listing, up to its end or to one that `is_enough`.
    async fn pages(
        &self,
        mut options: PaginatedListOptions,
        is_enough: impl Fn(&ListResult) -> bool,
    ) -> Outcome<Vec<ListResult>> {
        let prefix = Some(self.prefix()).filter(|prefix| !prefix.is_empty());
        let store = &self.client.store;
        let mut pages = Vec::new();
        loop {
            let page =
                retrying(|| store.list_paginated(prefix.as_deref(), options.clone())).await?;
            options.page_token = page.page_token.filter(|token| !token.is_empty());
            let is_last = options.page_token.is_none() || is_enough(&page.result);
            pages.push(page.result);
            if is_last {
                return Ok(pages);
            }
        }
    }

    fn all_pages(&self, options: PaginatedListOptions) -> Result<Vec<ListResult>> {
        self.ask(|place| async move { place.pages(options, |_| false).await })
    }

    /// What lies directly in this folder.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let pages = self.all_pages(PaginatedListOptions {
            delimiter: Some("/".into()),
            ..PaginatedListOptions::default()
        })?;
        let prefixes = pages.iter().flat_map(|page| &page.common_prefixes);
        let folders: HashSet<PathBuf> = prefixes.filter_map(|key| self.path_of(key)).collect();
        let mut entries: Vec<Entry> = self
            .files(&pages)
            .filter(|file| file.bytes > 0 || !folders.contains(&file.path))
            .map(Entry::File)
            .collect();
        entries.extend(folders.into_iter().map(Entry::Folder));
        Ok(entries)
    }

    /// The files in this folder and in all below it.
    pub fn list_below(&self) -> Result<Vec<FileMeta>> {
        let pages = self.all_pages(PaginatedListOptions::default())?;
        let mut files: Vec<FileMeta> = self.files(&pages).collect();
        let above = files.iter().flat_map(|file| file.path.ancestors().skip(1));
        let folders: HashSet<_> = above.collect();
        let folders: HashSet<PathBuf> = folders.into_iter().map(PathBuf::from).collect();
        files.retain(|file| file.bytes > 0 || !folders.contains(&file.path));
        Ok(files)
    }

    fn files(&self, pages: &[ListResult]) -> impl Iterator<Item = FileMeta> {
        let objects = pages.iter().flat_map(|page| &page.objects);
        objects.filter_map(|meta| Some(file_meta(self.path_of(&meta.location)?, meta)))
    }

    /// The work of deleting those of `keys` that exist in this bucket.
    pub fn delete_all(&self, keys: Vec<Key>) -> impl Future<Output = Outcome<()>> + Send + use<> {
        let store = self.client.store.clone();
        let delete = move |key: Key| {
            let store = store.clone();
            async move {
                match retrying(|| store.delete(&key)).await {
                    Err(failure) if failure.kind != Kind::NotFound => Err(failure),
                    _ => Ok(()),
                }
            }
        };
        let deleting: Vec<_> = keys.into_iter().map(delete).collect();
        async move {
            let mut outcomes = stream::iter(deleting).buffer_unordered(MAX_DELETING);
            while let Some(outcome) = outcomes.next().await {
                outcome?;
            }
            Ok(())
        }
    }
}

pub(super) fn file_meta(path: PathBuf, meta: &ObjectMeta) -> FileMeta {
    // A listing has milliseconds and a HEAD has none, and both must give the same.
    let seconds = meta.last_modified.timestamp().max(0) as u64;
    FileMeta {
        path,
        bytes: meta.size,
        version: version(meta),
        modified: UNIX_EPOCH + Duration::from_secs(seconds),
    }
}
