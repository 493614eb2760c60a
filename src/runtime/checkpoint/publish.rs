//! What follows a checkpoint's commit: its output is published, and then its offsets.

use std::convert::Infallible;
use std::sync::Arc;

use futures::TryStreamExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use xxhash_rust::xxh3::xxh3_64;

use super::manifest::{Outbox, Outboxes};
use super::{Folder, Manifest, state};
use crate::change::Changes;
use crate::connector::{Bookmark, ExactlyOnce, GiveUp, Marker, Publisher, Source};
use crate::drill;
use crate::error::{Code, Result};
use crate::runtime::blocking;
use crate::runtime::status::{Retry, Status};
use crate::state::read_batch;

/// A transaction takes at most this many chunks.
const MOST_CHUNKS: usize = 16;

/// Empties one sink's outbox.
pub struct Courier {
    pub name: String,
    pub sink: Arc<dyn ExactlyOnce>,
    pub folder: Folder,
    pub outboxes: watch::Sender<Outboxes>,
    /// How many chunks may have been published: those from before this attempt, and those that it has tried.
    pub tried: u64,
    /// How many chunks the next transaction may take. One that fails may have been too long for its timeout.
    pub room: usize,
}

impl Courier {
    /// A job that `is_new` has no marker to read yet.
    pub async fn run(mut self, mut is_new: bool, status: &Status) -> Result<Infallible> {
        let mut retry = Retry::new(status);
        loop {
            let Err(error) = self.serve(std::mem::take(&mut is_new), &mut retry).await;
            self.folder.check_owner().await.or_else(|why| if why.code == Code::InUse { Err(why) } else { Ok(()) })?;
            retry.after(error).await?;
            self.room = 1;
        }
    }

    fn outbox(&self) -> Outbox {
        self.outboxes.borrow().get(&self.name).cloned().unwrap_or_default()
    }

    fn note(&self, published: u64) {
        self.outboxes.send_modify(|all| all.entry(self.name.clone()).or_default().advance_to(published));
    }

    /// Publishes through one connection, until that fails.
    async fn serve(&mut self, is_new: bool, retry: &mut Retry<'_>) -> Result<Infallible> {
        self.folder.check_owner().await?;
        let (sink, id) = (self.sink.clone(), format!("{}-{:016x}", self.folder.job, xxh3_64(self.name.as_bytes())));
        let mut link = Link(Some(blocking(move || sink.publisher(&id)).await?));
        drill::step("fenced");
        if !is_new {
            let marker = link.call(|publisher, give_up| publisher.last_marker(give_up)).await?.unwrap_or_default();
            self.check(marker)?;
            self.note(marker.published);
            if marker.generation < self.folder.generation {
                // It stops an older server even if that has a copy of the checkpoints, in which it is still the owner.
                self.publish(&mut link, 0).await?;
            }
        }
        retry.recover();
        loop {
            let has_work = |all: &Outboxes| all.get(&self.name).is_some_and(|outbox| !outbox.pending.is_empty());
            let _ = self.outboxes.subscribe().wait_for(has_work).await;
            self.publish(&mut link, self.room).await?;
            self.room = (2 * self.room).min(MOST_CHUNKS);
            retry.reset();
        }
    }

    fn check(&self, marker: Marker) -> Result<()> {
        let outbox = self.outbox();
        let why = if marker.generation > self.folder.generation {
            return Err(self.folder.superseded());
        } else if marker.published > self.tried {
            "Kafka has output from after the latest checkpoint, which may be from an old backup"
        } else if marker.published < outbox.published && outbox.published < self.tried {
            "Kafka has lost the record of what was published"
        } else {
            return Ok(());
        };
        Err(Code::Damaged.with(format!("cannot go on exactly once: {why}")).hint("stop the job, and start a new one"))
    }

    async fn publish(&mut self, link: &mut Link, room: usize) -> Result<()> {
        let Outbox { published, pending } = self.outbox();
        let chunks: Vec<_> = pending.into_iter().take(room).collect();
        let mut contents = state::read(&self.folder.data, &chunks);
        while let Some(content) = contents.try_next().await? {
            link.call(move |publisher, give_up| {
                let mut rest = &content[..];
                while !rest.is_empty() {
                    publisher.write(&Changes::inserts(read_batch(&mut rest)?), give_up)?;
                }
                Ok(())
            })
            .await?;
        }
        let marker = Marker { generation: self.folder.generation, published: published + chunks.len() as u64 };
        self.tried = self.tried.max(marker.published);
        link.call(move |publisher, give_up| publisher.mark(marker, give_up).and_then(|()| publisher.flush(give_up)))
            .await?;
        drill::step("published");
        self.note(marker.published);
        Ok(())
    }
}

/// A publisher, whose every call and whose end may block.
struct Link(Option<Box<dyn Publisher>>);

impl Link {
    async fn call<T: Send + 'static>(
        &mut self,
        call: impl FnOnce(&mut dyn Publisher, GiveUp) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut publisher = self.0.take().ok_or_else(|| Code::Internal.with("a publisher was used after its error"))?;
        let unwanted = CancellationToken::new();
        let _when_dropped = unwanted.clone().drop_guard();
        let (done, link) =
            blocking(move || Ok((call(&mut *publisher, &|| unwanted.is_cancelled())?, Link(Some(publisher))))).await?;
        *self = link;
        Ok(done)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some(publisher) = self.0.take() {
            let _ = std::thread::Builder::new().spawn(move || drop(publisher));
        }
    }
}

/// Shows each checkpoint's offsets to other tools once its output is published, so that a job which starts from them
/// misses nothing. A failure costs only that, and the next checkpoint tries again.
pub async fn save_bookmarks(
    sources: Vec<Arc<dyn Source>>,
    mut checkpoints: watch::Receiver<Manifest>,
    mut outboxes: watch::Receiver<Outboxes>,
) -> Result<()> {
    let bookmarks: Arc<Vec<Option<Box<dyn Bookmark>>>> =
        Arc::new(blocking(move || sources.iter().map(|source| source.bookmark()).collect()).await?);
    while bookmarks.iter().any(Option::is_some) && checkpoints.changed().await.is_ok() {
        let (checkpoint, bookmarks) = (checkpoints.borrow_and_update().clone(), bookmarks.clone());
        let is_published =
            |now: &Outboxes| checkpoint.outboxes.iter().all(|(sink, then)| now[sink].published >= then.total());
        if outboxes.wait_for(is_published).await.is_err() {
            break;
        }
        let save = move || {
            bookmarks.iter().zip(&checkpoint.sources).try_for_each(|(bookmark, source)| {
                bookmark.as_ref().map_or(Ok(()), |bookmark| bookmark.save(&source.splits))
            })
        };
        blocking(save).await.unwrap_or_else(|error| tracing::warn!("{error}"));
        drill::step("offsets-committed");
    }
    // Closing a client waits on the network.
    tokio::task::spawn_blocking(move || drop(bookmarks));
    Ok(())
}
