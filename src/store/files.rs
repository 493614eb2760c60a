//! A folder of users' own files, which have no envelope and may lie at any depth.

use std::ops::Range;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::Store;
use crate::error::{Code, Result};
use crate::permits::Location;

#[derive(Debug, Clone)]
pub struct File {
    /// From the folder, with `/` between its parts. It is empty if the folder is itself the file.
    pub path: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
}

impl Store {
    pub fn location(&self, path: &str) -> Result<Location> {
        match &self.local {
            Some(local) => Location::local(&local.join(path)),
            None => Ok(Location::s3(self.url.split('/').nth(2).unwrap_or_default(), self.deep_path(path)?.as_ref())),
        }
    }

    pub fn file_url(&self, path: &str) -> String {
        if path.is_empty() { self.url.clone() } else { self.locate(path) }
    }

    fn deep_path(&self, path: &str) -> Result<Path> {
        let invalid = |cause| Code::BadData.with(format!("cannot use the path {}: {cause}", self.locate(path)));
        Ok(self.root.parts().chain(Path::parse(path).map_err(invalid)?.parts()).collect())
    }

    /// The path of a file that a table may read or write.
    fn permitted(&self, path: &str) -> Result<Path> {
        self.location(path)?.check()?;
        self.deep_path(path)
    }

    fn lost(&self, path: &str, cause: object_store::Error) -> crate::error::Error {
        match cause {
            object_store::Error::NotFound { .. } => {
                Code::External.with(format!("{} does not exist", self.file_url(path)))
            }
            cause => self.failure("read", path, cause),
        }
    }

    /// In order, and without those that a name starting with `.` or `_` hides.
    pub async fn visible_files(&self) -> Result<Vec<File>> {
        let root = self.permitted("")?;
        let found: Vec<ObjectMeta> = match (self.objects.head(&root).await, &self.local) {
            (Ok(file), _) => vec![file],
            (Err(cause), Some(local)) if !local.is_dir() => return Err(self.lost("", cause)),
            _ => self.objects.list(Some(&root)).try_collect().await.map_err(|cause| self.failure("list", "", cause))?,
        };
        let file = |found: &ObjectMeta| {
            let path: Path = found.location.prefix_match(&root)?.collect();
            let is_visible = path.parts().all(|part| !part.as_ref().starts_with(['.', '_']));
            is_visible.then(|| File { path: path.into(), size: found.size, modified: found.last_modified })
        };
        let mut files: Vec<_> = found.iter().filter_map(file).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    pub async fn read_file(&self, path: &str, range: Range<u64>) -> Result<Bytes> {
        self.objects.get_range(&self.permitted(path)?, range).await.map_err(|cause| self.lost(path, cause))
    }

    pub async fn write_file(&self, path: &str, pieces: Vec<Bytes>) -> Result<()> {
        let written = self.objects.put(&self.permitted(path)?, pieces.into_iter().collect()).await;
        written.map(drop).map_err(|cause| self.failure("write", path, cause))
    }

    /// It does nothing if the file has been moved already.
    pub async fn move_file(&self, from: &str, to: &str) -> Result<()> {
        match self.objects.rename(&self.permitted(from)?, &self.permitted(to)?).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(cause) => Err(self.failure("write", to, cause)),
        }
    }
}
