//! Jobs: streaming `INSERT`s, which outlive the connection that started them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use super::Execution;
use crate::error::{Code, Result};

/// How many jobs that have ended are still listed.
const HISTORY: usize = 1000;

pub struct Job {
    pub id: String,
    pub name: String,
    pub started: DateTime<Utc>,
    pub execution: Execution,
    was_stopped: AtomicBool,
}

impl Job {
    /// In Flink's words.
    pub fn status(&self) -> &'static str {
        match (self.execution.outcome(), self.was_stopped.load(SeqCst)) {
            (None, false) => "RUNNING",
            (None, true) => "CANCELLING",
            (Some(Ok(())), false) => "FINISHED",
            (Some(Ok(())), true) => "CANCELED",
            (Some(Err(_)), _) => "FAILED",
        }
    }

    pub fn is_running(&self) -> bool {
        self.execution.outcome().is_none()
    }

    /// Does nothing to a job that has ended.
    pub async fn stop(&self) -> Result<()> {
        if !self.is_running() {
            return Ok(());
        }
        self.was_stopped.store(true, SeqCst);
        self.execution.stop().await
    }

    /// Waits for the job to reach the end of its input.
    pub async fn finish(&self) -> Result<()> {
        self.execution.wait().await?;
        match self.was_stopped.load(SeqCst) {
            true => Err(Code::Cancelled.with(format!("job {} was stopped", self.id))),
            false => Ok(()),
        }
    }
}

/// A server's jobs, oldest first.
#[derive(Clone, Default)]
pub struct Jobs(Arc<Mutex<Vec<Arc<Job>>>>);

impl Jobs {
    pub fn add(&self, name: String, execution: Execution) -> Arc<Job> {
        let id = uuid::Uuid::new_v4().simple().to_string();
        let job = Arc::new(Job { id, name, started: Utc::now(), execution, was_stopped: AtomicBool::new(false) });
        let mut jobs = self.0.lock();
        let mut surplus = jobs.iter().filter(|job| !job.is_running()).count().saturating_sub(HISTORY);
        jobs.retain(|job| job.is_running() || surplus.checked_sub(1).map(|fewer| surplus = fewer).is_none());
        jobs.push(job.clone());
        job
    }

    pub fn list(&self) -> Vec<Arc<Job>> {
        self.0.lock().clone()
    }

    pub fn get(&self, id: &str) -> Result<Arc<Job>> {
        let found = self.0.lock().iter().find(|job| job.id == id).cloned();
        found.ok_or_else(|| Code::UndefinedObject.with(format!("there is no job '{id}'")).hint("SHOW JOBS lists them"))
    }

    /// Returns the first error of a job that could not deliver what it had read.
    pub async fn stop_all(&self) -> Result<()> {
        futures::future::join_all(self.list().iter().map(|job| job.stop())).await.into_iter().collect()
    }
}
