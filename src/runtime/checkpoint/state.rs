//! Moves operators' state into files, and back into operators.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Handle;

use super::Manifest;
use super::manifest::Segment;
use crate::error::{Code, Result};
use crate::operator::{Delta, Journal, Operator};
use crate::runtime::status::Status;
use crate::runtime::{Pipeline, blocking};
use crate::state::Record;
use crate::store::{Store, seal};
use crate::view::Contents;

/// A segment or a file ends once it is this large.
const FULL_BYTES: usize = 8 << 20;
/// This many small segments in a row are merged, so that a trickle of input does not make a chain long.
const MERGE_COUNT: usize = 32;
const SMALL_BYTES: u64 = 1 << 20;
const READS_AT_ONCE: usize = 4;

/// Puts segments together into files, so that a checkpoint takes few writes however many workers there are.
pub struct Packer<'a> {
    store: &'a Store,
    new_name: Box<dyn Fn() -> String + Send + Sync + 'a>,
    /// If there is one, a write is retried.
    status: Option<&'a Status>,
    name: String,
    segments: Vec<Bytes>,
    bytes: u64,
}

impl<'a> Packer<'a> {
    pub fn new(store: &'a Store, new_name: impl Fn() -> String + Send + Sync + 'a, status: Option<&'a Status>) -> Self {
        Packer { store, name: new_name(), new_name: Box::new(new_name), status, segments: Vec::new(), bytes: 0 }
    }

    async fn add(&mut self, sealed: Bytes) -> Result<Segment> {
        let segment = Segment { file: self.name.clone(), range: self.bytes..self.bytes + sealed.len() as u64 };
        self.bytes = segment.range.end;
        self.segments.push(sealed);
        if self.bytes >= FULL_BYTES as u64 {
            self.flush().await?;
            self.store.evict(&segment.file);
        }
        Ok(segment)
    }

    pub async fn flush(&mut self) -> Result<()> {
        let write = || self.store.write(&self.name, &self.segments);
        match self.status {
            _ if self.segments.is_empty() => {}
            Some(status) => status.persist(write).await?,
            None => write().await?,
        }
        (self.name, self.segments, self.bytes) = ((self.new_name)(), Vec::new(), 0);
        Ok(())
    }

    /// Adds one segment that holds the contents of `segments`, which are in `from`.
    pub async fn copy(&mut self, from: &Store, segments: &[Segment]) -> Result<Segment> {
        let read = || read(from, segments).try_collect::<Vec<_>>();
        let contents = match self.status {
            Some(status) => status.persist(read).await?,
            None => read().await?,
        };
        let join = |out: &mut Vec<u8>| {
            contents.iter().for_each(|content| out.extend_from_slice(content));
            Ok(())
        };
        self.add(seal(join)?).await
    }

    pub async fn extend(&mut self, chain: &mut Vec<Segment>, delta: Delta) -> Result<()> {
        if delta.is_snapshot {
            chain.clear();
        }
        let is_small = |segment: &Segment| segment.bytes() < SMALL_BYTES;
        if let Some(start) = chain.len().checked_sub(MERGE_COUNT).filter(|start| chain[*start..].iter().all(is_small)) {
            let merged = self.copy(self.store, &chain.split_off(start)).await?;
            chain.push(merged);
        }
        let mut records = delta.records.into_iter();
        while !records.as_slice().is_empty() {
            let sealed;
            (sealed, records) = blocking(move || Ok((encode_some(&mut records)?, records))).await?;
            chain.push(self.add(sealed).await?);
        }
        Ok(())
    }
}

fn encode_some(records: &mut std::vec::IntoIter<Record>) -> Result<Bytes> {
    let (mut count, mut bytes) = (0, 0);
    while let Some(record) = records.as_slice().get(count).filter(|_| bytes < FULL_BYTES) {
        (count, bytes) = (count + 1, bytes + record.bytes());
    }
    seal(|out| {
        out.reserve(bytes + bytes / 8);
        records.take(count).try_for_each(|record| record.write(out))
    })
}

/// The checked contents of each segment, in order.
pub fn read(store: &Store, segments: &[Segment]) -> stream::BoxStream<'static, Result<Bytes>> {
    let store = store.clone();
    let read = move |Segment { file, range }| {
        let store = store.clone();
        async move { store.read(&file, Some(range)).await }
    };
    stream::iter(Vec::from(segments)).map(read).buffered(READS_AT_ONCE).boxed()
}

/// For each worker, its instance of each operator with state, as of `manifest`, whose files are in `store`.
pub async fn restore(manifest: &Manifest, store: &Store, pipeline: &Pipeline) -> Result<Vec<Vec<Journal>>> {
    let mut workers: Vec<_> = (0..pipeline.workers).map(|_| Vec::new()).collect();
    for (node, stored) in pipeline.stateful().into_iter().zip(&manifest.operators) {
        let blank = |count: usize| -> Result<Vec<Journal>> {
            (0..count).map(|_| Ok(Journal::new(Box::new(node.instantiate()?)))).collect()
        };
        // Each worker's input is replayed in its own epochs, so state moves between workers only once it is whole.
        let loads = blank(stored.chains.len())?
            .into_iter()
            .zip(&stored.chains)
            .map(|(journal, chain)| load(journal, store, chain));
        let mut journals = try_join_all(loads).await?;
        if journals.len() != pipeline.workers {
            let mut heirs = blank(pipeline.workers)?;
            journals =
                blocking(move || journals.into_iter().try_for_each(|old| old.hand_over(&mut heirs)).map(|()| heirs))
                    .await?;
        }
        workers.iter_mut().zip(journals).for_each(|(own, journal)| own.push(journal));
    }
    Ok(workers)
}

/// The rows of a pipeline's materialized view, among what was restored from `manifest`. The first worker has them all.
pub fn view_contents(workers: &[Vec<Journal>], manifest: &Manifest) -> Result<Arc<Contents>> {
    let contents = workers.first().and_then(|journals| journals.last()?.contents());
    let contents = contents.ok_or_else(|| Code::Internal.with("a view's job keeps no rows"))?;
    contents.note_stored(manifest.counts.rows_out);
    Ok(contents)
}

async fn load(mut journal: Journal, store: &Store, chain: &[Segment]) -> Result<Journal> {
    let mut segments = read(store, chain);
    blocking(move || {
        while let Some(segment) = Handle::current().block_on(segments.try_next())? {
            let mut rest = &segment[..];
            while !rest.is_empty() {
                journal.load(Record::read(&mut rest)?)?;
            }
        }
        Ok(journal)
    })
    .await
}
