//! Files that outlive the process: on a local disk or in S3, each written whole or not at all.

mod data_dir;
mod envelope;
mod files;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
pub use data_dir::DataDir;
pub use envelope::seal;
pub use files::File;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::error::{Code, Error, Result};
use crate::permits::Location;

/// A folder, which need not exist yet.
#[derive(Debug, Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    root: Path,
    url: String,
    local: Option<PathBuf>,
}

impl Store {
    /// `location` is a path, a `file://` URL or an `s3://` URL. S3 is set up by the `AWS_*` variables.
    pub fn open(location: &str) -> Result<Store> {
        let invalid = |why: &dyn std::fmt::Display| Code::InvalidOption.with(format!("cannot use {location}: {why}"));
        let url = match Url::parse(location) {
            Err(url::ParseError::RelativeUrlWithoutBase) => return Store::local(location.as_ref()),
            parsed => parsed.map_err(|cause| invalid(&cause))?,
        };
        if !url.username().is_empty() || url.password().is_some() {
            let error = Code::InvalidOption.with("the URL of a folder cannot hold credentials");
            return Err(error.hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
        }
        match (url.scheme(), url.host_str()) {
            ("file", _) => Store::local(&url.to_file_path().map_err(|()| invalid(&"write file:///a/whole/path"))?),
            ("s3", Some(bucket)) => {
                install_tls_provider();
                // Callers retry for longer, and show the user why they wait.
                let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(5), ..Default::default() };
                let s3 = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry).build();
                Ok(Store {
                    objects: Arc::new(s3.map_err(|cause| invalid(&cause))?),
                    root: Path::from_url_path(url.path()).map_err(|cause| invalid(&cause))?,
                    url: location.trim_end_matches('/').to_owned(),
                    local: None,
                })
            }
            _ => Err(invalid(&"it must start with file:// or s3://")),
        }
    }

    pub fn local(path: &std::path::Path) -> Result<Store> {
        let invalid =
            |why: &dyn std::fmt::Display| Code::InvalidOption.with(format!("cannot use {}: {why}", path.display()));
        let path = Location::local(path)?.path().to_owned();
        Ok(Store {
            objects: Arc::new(LocalFileSystem::new().with_fsync(true)),
            root: Path::from_absolute_path(&path).map_err(|cause| invalid(&cause))?,
            url: Url::from_file_path(&path).map_err(|()| invalid(&"it is no path"))?.into(),
            local: Some(path),
        })
    }

    pub fn in_memory() -> Store {
        Store { objects: Arc::new(InMemory::new()), root: Path::default(), url: "memory:".to_owned(), local: None }
    }

    pub fn folder(&self, name: &str) -> Store {
        let local = self.local.as_ref().map(|local| local.join(name));
        Store { objects: self.objects.clone(), root: self.path(name), url: self.locate(name), local }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    fn locate(&self, name: &str) -> String {
        format!("{}/{name}", self.url)
    }

    /// A name is one part of a path, whatever characters it holds.
    fn path(&self, name: &str) -> Path {
        self.root.clone().join(name)
    }

    fn failure(&self, verb: &str, name: &str, cause: object_store::Error) -> Error {
        match cause {
            object_store::Error::NotFound { .. } if verb == "read" => {
                Code::Damaged.with(format!("{} is missing", self.locate(name)))
            }
            cause => Code::Unavailable.with(format!("cannot {verb} {}", self.locate(name))).detail(cause.to_string()),
        }
    }

    /// Replaces a file with `segments`, each of which [`seal`] made.
    pub async fn write(&self, name: &str, segments: &[Bytes]) -> Result<()> {
        let payload = PutPayload::from_iter(segments.iter().cloned());
        self.objects.put(&self.path(name), payload).await.map(drop).map_err(|cause| self.failure("write", name, cause))
    }

    /// Tells the system that a file will not be read soon, so that the next one takes its place in the page cache.
    pub fn evict(&self, _name: &str) {
        #[cfg(target_os = "linux")]
        if let Some(Ok(file)) = self.local.as_ref().map(|local| std::fs::File::open(local.join(_name))) {
            let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
        }
    }

    pub async fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, &[seal_json(value)?]).await
    }

    /// Writes a file unless it is there, and returns whether it holds `value`: an earlier try may have succeeded unseen.
    pub async fn create_json(&self, name: &str, value: &impl Serialize) -> Result<bool> {
        let sealed = seal_json(value)?;
        match self.objects.put_opts(&self.path(name), sealed.clone().into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(self.read_sealed(name, None).await? == sealed),
            Err(cause) => Err(self.failure("write", name, cause)),
        }
    }

    /// A file, or a range of it, headers and all.
    pub async fn read_sealed(&self, name: &str, range: Option<Range<u64>>) -> Result<Bytes> {
        let (path, options) = (self.path(name), GetOptions::new().with_range(range.clone()));
        let cause = match async { self.objects.get_opts(&path, options).await?.bytes().await }.await {
            Ok(bytes) => return Ok(bytes),
            Err(cause) => cause,
        };
        match (range, self.objects.head(&path).await) {
            (Some(range), Ok(file)) if file.size < range.end => Err(self.damaged(name, "it is cut short")),
            _ => Err(self.failure("read", name, cause)),
        }
    }

    /// The checked contents of a file that is one segment, or of the segment at `range`.
    pub async fn read(&self, name: &str, range: Option<Range<u64>>) -> Result<Bytes> {
        envelope::unseal(&self.read_sealed(name, range).await?, &self.locate(name))
    }

    pub async fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.read(name, None).await?).map_err(|cause| self.damaged(name, cause))
    }

    pub fn damaged(&self, name: &str, why: impl std::fmt::Display) -> Error {
        envelope::damaged(&self.locate(name), why)
    }

    /// The names of the files that are directly in the folder, in order.
    pub async fn list(&self) -> Result<Vec<String>> {
        let listing = self.objects.list_with_delimiter(Some(&self.root)).await;
        let files = listing.map_err(|cause| self.failure("list", "", cause))?.objects;
        let mut names: Vec<_> = files.iter().filter_map(|file| Some(file.location.filename()?.to_owned())).collect();
        names.sort();
        Ok(names)
    }

    /// The names of the folders that are directly in it.
    pub async fn folders(&self) -> Result<Vec<String>> {
        let listing = self.objects.list_with_delimiter(Some(&self.root)).await;
        let folders = listing.map_err(|cause| self.failure("list", "", cause))?.common_prefixes;
        Ok(folders.iter().filter_map(|folder| Some(folder.filename()?.to_owned())).collect())
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        match self.objects.delete(&self.path(name)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(cause) => Err(self.failure("remove", name, cause)),
        }
    }

    /// Removes the files that `is_garbage` picks by name.
    pub async fn sweep(&self, is_garbage: impl Fn(&str) -> bool) -> Result<()> {
        // A local write that a crash cut short leaves `name#1`, which object_store neither lists nor removes.
        for entry in self.local.iter().flat_map(std::fs::read_dir).flatten().flatten() {
            if entry
                .file_name()
                .to_str()
                .and_then(|name| name.split_once('#'))
                .is_some_and(|(name, _)| is_garbage(name))
            {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        for name in self.list().await? {
            if is_garbage(&name) {
                self.remove(&name).await?;
            }
        }
        Ok(())
    }

    /// Removes the folder, and all that is in it.
    pub async fn remove_all(&self) -> Result<()> {
        if let Some(local) = &self.local {
            return match tokio::fs::remove_dir_all(local).await {
                Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                    Err(Code::Unavailable.with(format!("cannot remove {}: {cause}", self.url)))
                }
                _ => Ok(()),
            };
        }
        let files = self.objects.list(Some(&self.root)).map_ok(|file| file.location).boxed();
        let removed = self.objects.delete_stream(files).try_for_each(|_| std::future::ready(Ok(())));
        removed.await.map_err(|cause| self.failure("remove", "", cause))
    }
}

pub fn install_tls_provider() {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but pgwire has it built already")]
    let _ = rustls::crypto::ring::default_provider().install_default(); // It fails if done already.
}

fn seal_json(value: &impl Serialize) -> Result<Bytes> {
    seal(|bytes| serde_json::to_writer(bytes, value).map_err(|cause| Code::Internal.with(cause.to_string())))
}
