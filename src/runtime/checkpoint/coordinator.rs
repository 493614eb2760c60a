//! Decides when a job takes a checkpoint, gathers its parts from the workers, and commits it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use chrono::Utc;
use futures::future::try_join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::manifest::{Outbox, Outboxes, Segment};
use super::publish::{self, Courier};
use super::state::Packer;
use super::{Folder, Manifest};
use crate::connector::{Counts, ExactlyOnce};
use crate::drill;
use crate::error::{Code, Result};
use crate::runtime::flow::{Barrier, Control, Ending, Inbox, Part, Report};
use crate::runtime::status::Status;
use crate::runtime::{Pipeline, Task, blocking};
use crate::state::write_batch;
use crate::store::seal;
use crate::view::Contents;

/// This much output brings the next checkpoint forward, so that publishing keeps pace with the workers.
const EARLY_BYTES: usize = 32 << 20;
/// With this much output stored and not yet published, the job waits.
const BACKLOG_BYTES: u64 = 128 << 20;
/// A chunk of more batches, as a trickle gives, is made into one.
const MOST_BATCHES: usize = 16;
/// How long a job that is ending waits for what it can do without.
const COURTESY: Duration = Duration::from_secs(3);
/// How often a checkpoint that waits for that of a materialized view looks again.
const POLL: Duration = Duration::from_millis(10);

pub struct Coordinator {
    folder: Folder,
    inbox: Inbox,
    sinks: BTreeMap<String, Arc<dyn ExactlyOnce>>,
    is_new: bool,
    status: Arc<Status>,
    /// As of the attempt's start.
    counts: Counts,
    latest: watch::Sender<Manifest>,
    outboxes: watch::Sender<Outboxes>,
}

/// What has come for one checkpoint.
#[derive(Default)]
struct Round {
    barrier: Option<Barrier>,
    parts: Vec<Part>,
    counts: Counts,
    /// Each with its sink.
    uploads: Vec<(String, Task<Segment>)>,
    output_bytes: usize,
}

impl Coordinator {
    /// Commits `start` as this owner's, so that no earlier owner can add to its past.
    pub async fn begin(
        folder: Folder,
        mut start: Manifest,
        inbox: Inbox,
        sinks: BTreeMap<String, Arc<dyn ExactlyOnce>>,
        is_new: bool,
        status: Arc<Status>,
    ) -> Result<Self> {
        if let Some((sink, _)) =
            start.outboxes.iter().find(|(sink, outbox)| !outbox.pending.is_empty() && !sinks.contains_key(*sink))
        {
            let error = Code::WrongState.with(format!(
                "the job may have unpublished output for {sink}, which it no longer writes exactly once"
            ));
            return Err(error.hint("run it as it was, and stop it with a savepoint"));
        }
        folder.commit(&mut start).await?;
        folder.sweep(&start).await?;
        *status.checkpoint.lock() = Some(start.summary());
        let (counts, outboxes) = (start.counts, watch::Sender::new(start.outboxes.clone()));
        Ok(Coordinator { folder, inbox, sinks, is_new, status, counts, latest: watch::Sender::new(start), outboxes })
    }

    pub fn saved(&self) -> (Folder, Manifest) {
        (self.folder.clone(), self.latest.borrow().clone())
    }

    pub fn ended(&self) -> Option<Ending> {
        self.latest.borrow().ended
    }

    /// Returns the last checkpoint, once its output is published. `view` holds the rows that the job keeps, if any.
    pub async fn run(mut self, pipeline: &Pipeline, control: &Control, view: Option<&Contents>) -> Result<Manifest> {
        let sources = if pipeline.is_job { pipeline.sources() } else { Vec::new() };
        let bookmarks =
            Task::spawn(publish::save_bookmarks(sources, self.latest.subscribe(), self.outboxes.subscribe()));
        let status = self.status.clone();
        let courier = |(name, sink): (String, _)| {
            let tried = self.outboxes.borrow().get(&name).map_or(0, Outbox::total);
            Courier { name, sink, folder: self.folder.clone(), outboxes: self.outboxes.clone(), tried, room: 1 }
                .run(self.is_new, &status)
        };
        let couriers = try_join_all(self.sinks.clone().into_iter().map(courier).collect::<Vec<_>>());
        let last = tokio::select! {
            last = self.take_checkpoints(pipeline, control, view) => last?,
            Err(error) = couriers => return Err(error),
        };
        drop(self.latest);
        let _ = timeout(COURTESY, bookmarks).await;
        Ok(last)
    }

    async fn take_checkpoints(
        &mut self,
        pipeline: &Pipeline,
        control: &Control,
        view: Option<&Contents>,
    ) -> Result<Manifest> {
        let parts = pipeline.workers * (pipeline.reads().len() + pipeline.stateful().len() + pipeline.outputs.len());
        let interval = pipeline.checkpoint_interval.unwrap_or_default();
        let (mut rounds, mut due, mut is_requested) = (BTreeMap::<u64, Round>::new(), Instant::now(), false);
        loop {
            let is_early = rounds.values().any(|round| round.output_bytes >= EARLY_BYTES);
            let is_time = async {
                if !is_early {
                    sleep_until(due).await;
                    control.changed.notified().await;
                }
            };
            let is_wanted = async {
                match view {
                    Some(view) => view.checkpoint_wanted.notified().await,
                    None => std::future::pending().await,
                }
            };
            let report = tokio::select! {
                report = self.inbox.0.recv() => report,
                _ = async { tokio::select!(() = is_time => {}, () = is_wanted => {}) }, if !is_requested => {
                    (due, is_requested) = (Instant::now() + interval, true);
                    control.checkpoint();
                    continue;
                }
            };
            let Some((number, report)) = report else {
                let _ = timeout(COURTESY, self.await_backlog(0)).await;
                return control.outcome().and(Err(Code::Internal.with("the workers ended without a last checkpoint")));
            };
            self.receive(report, rounds.entry(number).or_default()).await;
            while let Some(round) = rounds.first_entry().filter(|round| round.get().parts.len() == parts) {
                let barrier = round.get().barrier;
                self.commit(round.remove(), pipeline).await?;
                view.inspect(|view| view.note_stored(self.latest.borrow().counts.rows_out));
                is_requested = false;
                if let Some(Barrier::Last(ending)) = barrier {
                    return self.conclude(ending).await;
                }
            }
        }
    }

    async fn await_backlog(&self, at_most: u64) {
        let backlog = |all: &Outboxes| all.values().flat_map(|outbox| &outbox.pending).map(Segment::bytes).sum::<u64>();
        let _ = self.outboxes.subscribe().wait_for(|all| backlog(all) <= at_most).await;
    }

    async fn receive(&mut self, report: Report, round: &mut Round) {
        match report {
            Report::Passed { barrier, counts, part } => {
                round.barrier = Some(barrier);
                round.counts += counts;
                round.parts.push(part);
            }
            Report::Output { sink, batches, bytes, room } => {
                self.await_backlog(BACKLOG_BYTES).await;
                let (folder, status) = (self.folder.clone(), self.status.clone());
                let upload = async move { upload(batches, bytes, &folder, &status).await.inspect(|_| drop(room)) };
                round.uploads.push((sink, Task::spawn(upload)));
                round.output_bytes += bytes;
            }
        }
    }

    async fn commit(&mut self, round: Round, pipeline: &Pipeline) -> Result<()> {
        let mut manifest = Manifest { counts: self.counts, ..self.latest.borrow().clone() };
        manifest.counts += round.counts;
        if let Some(Barrier::Last(ending @ (Ending::Complete | Ending::Drained))) = round.barrier {
            manifest.ended = Some(ending);
        }
        manifest.sources.iter_mut().for_each(|source| source.splits.clear());
        let mut packer = Packer::new(&self.folder.data, || self.folder.new_file_name(), Some(&self.status));
        for part in round.parts {
            match part {
                Part::Source { source, splits } => manifest.sources[source].add(&splits),
                Part::State { operator, worker, delta } => {
                    // After a change of parallelism, every worker's first delta is a snapshot.
                    let chains = &mut manifest.operators[operator].chains;
                    chains.resize_with(pipeline.workers, Vec::new);
                    packer.extend(&mut chains[worker], delta).await?;
                }
                Part::Sink => {}
            }
        }
        packer.flush().await?;
        let mut chunks = Vec::new();
        for (sink, upload) in round.uploads {
            chunks.push((sink, upload.await?));
        }
        for (source, state) in pipeline.sources().iter().zip(&manifest.sources) {
            while !source.is_lasting(&state.splits)? {
                sleep(POLL).await;
            }
        }
        self.replace_latest(manifest, chunks).await
    }

    async fn replace_latest(&self, mut manifest: Manifest, chunks: Vec<(String, Segment)>) -> Result<()> {
        let post = |all: &mut Outboxes| {
            chunks.iter().cloned().for_each(|(sink, chunk)| all.entry(sink).or_default().pending.push_back(chunk))
        };
        (manifest.number, manifest.taken_at) = (manifest.number + 1, Utc::now().timestamp_millis());
        manifest.outboxes = self.outboxes.borrow().clone();
        post(&mut manifest.outboxes);
        self.status.persist(|| self.folder.write(&manifest)).await?;
        drill::step("owner-checked");
        *self.status.checkpoint.lock() = Some(manifest.summary());
        self.outboxes.send_modify(post);
        let old = self.latest.send_replace(manifest.clone());
        self.status.persist(|| self.folder.retire(&old, &manifest)).await
    }

    async fn conclude(&self, ending: Ending) -> Result<Manifest> {
        self.await_backlog(0).await;
        let last = self.latest.borrow().clone();
        // One more manifest says that all is published, so that a restart does not depend on the marker.
        if ending == Ending::Stopped && last.outboxes.values().any(|outbox| !outbox.pending.is_empty()) {
            self.replace_latest(last, Vec::new()).await?;
        }
        Ok(self.latest.borrow().clone())
    }
}

async fn upload(batches: Vec<RecordBatch>, bytes: usize, folder: &Folder, status: &Status) -> Result<Segment> {
    let encode = move |out: &mut Vec<u8>| {
        out.reserve(bytes);
        match batches.len() > MOST_BATCHES {
            true => write_batch(&concat_batches(batches[0].schema_ref(), &batches)?, out),
            false => batches.iter().try_for_each(|batch| write_batch(batch, out)),
        }
    };
    let (file, sealed) = (folder.new_file_name(), [blocking(|| seal(encode)).await?]);
    status.persist(|| folder.data.write(&file, &sealed)).await?;
    drill::step("output-stored");
    Ok(Segment { file, range: 0..sealed[0].len() as u64 })
}
