//! Where one job's checkpoints are, and who owns it.
//!
//! ```text
//! owner-GENERATION               the highest is the owner's
//! manifest-GENERATION-NUMBER     the last in this order is the latest
//! data/GENERATION-ID             state and output
//! ```

use chrono::Utc;
use uuid::Uuid;

use super::Manifest;
use crate::drill;
use crate::error::{Code, Error, Result};
use crate::store::Store;

const OWNER: &str = "owner-";
const MANIFEST: &str = "manifest-";
const GENERATION_DIGITS: usize = 10;

#[derive(Clone)]
pub struct Folder {
    pub job: String,
    pub generation: u64,
    pub data: Store,
    store: Store,
}

impl Folder {
    /// Takes the job over from whichever server had it.
    pub async fn claim(store: Store, job: &str) -> Result<Folder> {
        let mut folder = Folder { job: job.to_owned(), generation: 0, data: Folder::data_in(&store), store };
        loop {
            folder.generation = folder.owner().await?.max(folder.generation) + 1;
            if folder.store.create_json(&folder.name(OWNER), &Uuid::new_v4()).await? {
                drill::step("claimed");
                return Ok(folder);
            }
        }
    }

    pub fn data_in(store: &Store) -> Store {
        store.folder("data")
    }

    fn name(&self, prefix: &str) -> String {
        format!("{prefix}{:0GENERATION_DIGITS$}", self.generation)
    }

    fn manifest_name(&self, manifest: &Manifest) -> String {
        format!("{}-{:020}", self.name(MANIFEST), manifest.number)
    }

    pub fn new_file_name(&self) -> String {
        format!("{}-{}", self.name(""), Uuid::new_v4().simple())
    }

    async fn owner(&self) -> Result<u64> {
        Ok(self.store.list().await?.iter().filter_map(|name| generation(name, OWNER)).max().unwrap_or(0))
    }

    pub async fn check_owner(&self) -> Result<()> {
        if self.owner().await? == self.generation { Ok(()) } else { Err(self.superseded()) }
    }

    pub fn superseded(&self) -> Error {
        let error =
            Code::InUse.with(format!("another server has taken over job {}, so this one has let it go", self.job));
        error.detail(format!("its checkpoints are at {}", self.store.url()))
    }

    pub async fn latest(&self) -> Result<Manifest> {
        self.check_owner().await?;
        Folder::latest_in(&self.store).await
    }

    pub async fn latest_in(store: &Store) -> Result<Manifest> {
        match store.list().await?.into_iter().rfind(|name| name.starts_with(MANIFEST)) {
            Some(name) => store.read_json(&name).await,
            None => Err(Code::Damaged
                .with(format!("there is no checkpoint at {}", store.url()))
                .hint("start the server with the --checkpoint-url that it had before")),
        }
    }

    /// Makes `manifest` the next checkpoint.
    pub async fn commit(&self, manifest: &mut Manifest) -> Result<()> {
        (manifest.number, manifest.taken_at) = (manifest.number + 1, Utc::now().timestamp_millis());
        self.write(manifest).await
    }

    /// May be repeated. Only once it has succeeded may the caller publish or remove anything on the manifest's word.
    pub async fn write(&self, manifest: &Manifest) -> Result<()> {
        self.check_owner().await?;
        drill::step("state-stored");
        if !self.store.create_json(&self.manifest_name(manifest), manifest).await? {
            // Within a generation, only a write that an earlier attempt left running can get there first.
            return Err(Code::Unavailable.with(format!("checkpoint {} exists already", manifest.number)));
        }
        drill::step("manifest-stored");
        self.check_owner().await
    }

    /// Removes what `old` needed and `new`, its successor, does not.
    pub async fn retire(&self, old: &Manifest, new: &Manifest) -> Result<()> {
        self.store.remove(&self.manifest_name(old)).await?;
        drill::step("manifest-removed");
        for file in old.files().difference(&new.files()) {
            self.data.remove(file).await?;
        }
        Ok(())
    }

    /// Removes all that crashes have left behind. `latest` is this owner's, who is writing nothing meanwhile.
    pub async fn sweep(&self, latest: &Manifest) -> Result<()> {
        let (owner, manifest, files) = (self.name(OWNER), self.manifest_name(latest), latest.files());
        let is_past = |name: &str, prefix| generation(name, prefix).is_some_and(|of| of <= self.generation);
        self.store
            .sweep(|name| (is_past(name, OWNER) || is_past(name, MANIFEST)) && name != owner && name != manifest)
            .await?;
        self.data.sweep(|name| is_past(name, "") && !files.contains(name)).await
    }
}

fn generation(name: &str, prefix: &str) -> Option<u64> {
    name.strip_prefix(prefix)?.get(..GENERATION_DIGITS)?.parse().ok()
}
