//! Jobs: streaming `INSERT`s and materialized views, which outlive the connection that started them, and the server too.

mod definition;
mod record;
mod registry;
mod supervisor;
mod view;

use std::sync::Arc;

pub use definition::Definition;
use parking_lot::Mutex;
use record::JobRecord;
pub use registry::{Jobs, NewJob, new_job_id};
use tokio::sync::watch;

use super::status::Status;
use super::{Pipeline, blocking};
use crate::error::{Code, Error, Result};
use crate::store::{DataDir, Store};
use crate::view::Views;

pub struct Job {
    pub id: String,
    pub status: Arc<Status>,
    record: Mutex<JobRecord>,
    /// `None` until it is planned, and once it is over.
    pipeline: Mutex<Option<Pipeline>>,
    phase: watch::Sender<Phase>,
    stop: watch::Sender<Option<Stop>>,
    /// Held by whatever may launch the job.
    turn: tokio::sync::Mutex<()>,
    dir: Arc<DataDir>,
    views: Views,
}

#[derive(Debug, Clone)]
pub enum Phase {
    /// The server is starting or stopping, and the job goes on from its checkpoint.
    Suspended,
    /// It is restoring its state, or waiting for what that needs.
    Restarting,
    Running,
    Finished,
    /// The input of a materialized view has ended. It keeps its checkpoint, from which each start loads its rows.
    Complete,
    Canceled,
    /// It keeps its checkpoint, and can be resumed.
    Failed(Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// Until the server starts again.
    Suspend,
    Cancel {
        savepoint: bool,
        drain: bool,
    },
    /// At once, and for good.
    Discard,
}

impl Phase {
    pub fn is_active(&self) -> bool {
        matches!(self, Phase::Restarting | Phase::Running)
    }

    pub fn is_over(&self) -> bool {
        matches!(self, Phase::Finished | Phase::Canceled)
    }

    pub fn can_resume(&self) -> bool {
        matches!(self, Phase::Suspended | Phase::Failed(_))
    }

    pub fn failure(&self) -> Option<Error> {
        if let Phase::Failed(error) = self { Some(error.clone()) } else { None }
    }
}

impl Job {
    fn new(record: JobRecord, dir: &Arc<DataDir>, views: &Views) -> Arc<Job> {
        let status = Arc::new(Status::default());
        status.counters.set(record.counts);
        Arc::new(Job {
            id: record.id.clone(),
            status,
            phase: watch::Sender::new(record.phase()),
            record: Mutex::new(record),
            pipeline: Mutex::default(),
            stop: watch::Sender::new(None),
            turn: tokio::sync::Mutex::default(),
            dir: dir.clone(),
            views: views.clone(),
        })
    }

    pub fn name(&self) -> String {
        self.record.lock().name.clone()
    }

    /// In milliseconds since 1970.
    pub fn started_at(&self) -> i64 {
        self.record.lock().started_at
    }

    /// If a script started it: its statements, spelled in one way.
    pub fn script_key(&self) -> Option<String> {
        self.record.lock().script_key.clone()
    }

    /// Empty once it is over.
    pub fn definition(&self) -> Definition {
        self.record.lock().definition.clone()
    }

    pub fn savepoint(&self) -> Option<String> {
        self.record.lock().savepoint.clone()
    }

    pub fn is_taken_over(&self) -> bool {
        self.record.lock().is_taken_over
    }

    pub fn pipeline(&self) -> Option<Pipeline> {
        self.pipeline.lock().clone()
    }

    pub fn phase(&self) -> Phase {
        self.phase.borrow().clone()
    }

    /// In Flink's words.
    pub fn state(&self) -> &'static str {
        match self.phase() {
            phase if phase.is_active() && self.stop.borrow().is_some() => "CANCELLING",
            Phase::Suspended => "SUSPENDED",
            Phase::Restarting => "RESTARTING",
            Phase::Running => "RUNNING",
            Phase::Finished | Phase::Complete => "FINISHED",
            Phase::Canceled => "CANCELED",
            Phase::Failed(_) => "FAILED",
        }
    }

    /// Why it has failed, or what it is retrying.
    pub fn error(&self) -> Option<Error> {
        self.phase().failure().or_else(|| self.status.trouble())
    }

    async fn plan(&self, definition: Definition) -> Result<Pipeline> {
        let (id, views) = (self.id.clone(), self.views.clone());
        let pipeline = blocking(move || definition.plan(&id, &views)).await?;
        // Readers and other jobs hold the view that was planned first.
        Ok(Pipeline { view: self.view().or(pipeline.view.clone()), ..pipeline })
    }

    fn checkpoints(&self) -> Store {
        self.dir.checkpoints.folder(&self.id)
    }

    /// Waits until it no longer runs.
    pub async fn settled(&self) -> Phase {
        let mut phases = self.phase.subscribe();
        phases.wait_for(|phase| !phase.is_active()).await.map_or_else(|_| self.phase(), |phase| phase.clone())
    }

    /// As [`Job::settled`], but it does not wait for a disk that cannot take the news.
    async fn stopped(&self) -> Result<Phase> {
        loop {
            match (tokio::time::timeout(supervisor::PATIENCE, self.settled()).await, self.status.trouble()) {
                (Ok(phase), _) => return Ok(phase),
                (Err(_), Some(trouble)) => return Err(trouble.hint("the job ends once that is mended")),
                (Err(_), None) => {}
            }
        }
    }

    /// Waits for it to reach the end of its input.
    pub async fn finish(&self) -> Result<()> {
        match self.settled().await {
            Phase::Finished => Ok(()),
            Phase::Failed(error) => Err(error),
            _ => Err(Code::Cancelled.with(format!("job {} was stopped", self.id))),
        }
    }

    /// Goes on from the last checkpoint, under a `definition` that may be new. A script also gives a name and its key.
    pub async fn resume(self: &Arc<Self>, definition: Definition, script: Option<(String, String)>) -> Result<()> {
        let _turn = self.turn.lock().await;
        if !self.phase().can_resume() {
            return Err(Code::WrongState.with(format!(
                "job {} is {}, and only a failed job can be resumed",
                self.id,
                self.state()
            )));
        }
        let mut record = self.record.lock().clone();
        if let Some((name, key)) = script {
            (record.name, record.script_key) = (name, Some(key));
        }
        if definition != record.definition {
            record.definition = definition.clone();
            let pipeline = self.plan(definition).await?;
            supervisor::check_checkpoints_are_on(&pipeline)?;
            super::checkpoint::Folder::latest_in(&self.checkpoints()).await?.fitted_to(&pipeline)?;
        }
        (record.end, record.is_taken_over) = (None, false);
        if record != *self.record.lock() {
            self.store(record).await?;
        }
        supervisor::launch(self, None, None);
        Ok(())
    }

    /// Ends the job once it has delivered all that it has read. A failed job gets one try at that, and then ends anyway:
    /// the `Ok` holds why it could not.
    pub async fn cancel(self: &Arc<Self>, savepoint: bool, drain: bool) -> Result<Option<Error>> {
        let turn = self.turn.lock().await;
        let (stop, before) = (Some(Stop::Cancel { savepoint, drain }), self.phase());
        if savepoint && self.pipeline().is_some_and(|pipeline| pipeline.checkpoint_interval.is_none()) {
            return Err(
                Code::WrongState.with(format!("job {} runs without checkpoints, so it can take no savepoint", self.id))
            );
        }
        if before.is_active() {
            // An earlier request may be waiting for its savepoint.
            self.stop.send_modify(|earlier| match earlier {
                Some(Stop::Cancel { savepoint: wanted, .. }) => *wanted |= savepoint,
                _ => *earlier = stop,
            });
            drop(turn);
            return self.stopped().await?.failure().map_or(Ok(None), Err);
        }
        if !before.is_over() && !self.is_taken_over() {
            supervisor::launch(self, None, stop);
        }
        match self.stopped().await?.failure() {
            Some(error) if savepoint => Err(error),
            Some(error) => self.end(Phase::Canceled).await.map(|()| Some(error)),
            None => Ok(None),
        }
    }

    /// Takes a last checkpoint, and leaves the job to go on when the server starts again.
    async fn suspend(&self) -> Result<()> {
        if !self.phase().is_active() {
            return Ok(());
        }
        self.stop.send_modify(|stop| *stop = stop.or(Some(Stop::Suspend)));
        self.settled().await.failure().map_or(Ok(()), Err)
    }

    async fn store(&self, record: JobRecord) -> Result<()> {
        self.dir.catalog.write_json(&record::file_name(&self.id), &record).await?;
        *self.record.lock() = record;
        Ok(())
    }

    /// Stores how the job has ended, before anything else learns of it.
    async fn end(&self, phase: Phase) -> Result<()> {
        let record = self.record.lock().ended(&phase, self.status.counters.get());
        self.store(record).await?;
        crate::drill::step("ended");
        if phase.is_over() {
            *self.pipeline.lock() = None;
            self.status.splits.lock().clear();
            self.remove_checkpoints().await;
        }
        self.enter(phase);
        Ok(())
    }

    /// If it fails, the server's next start tries again.
    async fn remove_checkpoints(&self) {
        if !self.is_taken_over() {
            self.checkpoints().remove_all().await.unwrap_or_else(|error| tracing::warn!("{error}"));
        }
    }
}
