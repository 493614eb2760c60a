//! A server's jobs.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures::future::join_all;
use parking_lot::Mutex;

use super::record::{self, JobRecord};
use super::{Definition, Job, Phase, supervisor};
use crate::error::{Code, Result};
use crate::runtime::attempt::{Attempt, Origin};
use crate::runtime::checkpoint::Folder;
use crate::runtime::{Pipeline, blocking};
use crate::store::{DataDir, Store};
use crate::view::Views;

/// How many jobs that are over are still listed. A script's are kept for good, so that they never run again.
const HISTORY: usize = 1000;
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(28);

/// Oldest first.
#[derive(Clone)]
pub struct Jobs {
    all: Arc<Mutex<Vec<Arc<Job>>>>,
    dir: Arc<DataDir>,
    pub views: Views,
}

pub fn new_job_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

pub struct NewJob {
    pub id: String,
    pub name: String,
    pub script_key: Option<String>,
    pub definition: Definition,
    pub pipeline: Pipeline,
    pub savepoint: Option<String>,
}

impl Jobs {
    /// Reads the stored jobs, and starts none.
    pub async fn open(dir: &Arc<DataDir>) -> Result<Jobs> {
        let (mut all, views) = (Vec::new(), Views::default());
        for name in dir.catalog.list().await?.iter().filter(|name| name.starts_with(record::PREFIX)) {
            all.push(Job::new(dir.catalog.read_json(name).await?, dir, &views));
        }
        all.sort_by_key(|job| job.started_at());
        let jobs = Jobs { all: Arc::new(Mutex::new(all)), dir: dir.clone(), views };
        blocking(move || Ok(jobs.with_views())).await
    }

    /// Plans each materialized view, after those that it reads. The job of one that cannot be planned fails as it starts.
    fn with_views(self) -> Jobs {
        let mut waiting = self.list();
        waiting.retain(|job| job.definition().view.is_some());
        let plan = |job: &mut Arc<Job>| {
            let view = job.definition().plan(&job.id, &self.views).ok().and_then(|pipeline| pipeline.view);
            view.map(|view| self.views.write().insert(job.id.clone(), view))
                .inspect(|_| job.enter(job.phase()))
                .is_some()
        };
        while waiting.extract_if(.., plan).count() > 0 {}
        self
    }

    /// Starts those among the `chosen` that were running when the server last stopped.
    pub async fn resume(&self, chosen: impl Fn(&Job) -> bool) -> Result<()> {
        for job in self.list().iter().filter(|job| matches!(job.phase(), Phase::Suspended) && chosen(job)) {
            job.resume(job.definition(), None).await?;
        }
        Ok(())
    }

    pub async fn resume_all(&self) -> Result<()> {
        self.resume(|_| true).await?;
        let jobs = self.clone();
        tokio::spawn(async move {
            for id in jobs.dir.checkpoints.folders().await.unwrap_or_default() {
                if let Some(job) = jobs.get(&id).ok().filter(|job| job.phase().is_over()) {
                    job.remove_checkpoints().await;
                }
            }
        });
        Ok(())
    }

    /// Returns once the job's start offsets are stored. If `is_wanted` then says no, nothing is left of it.
    pub async fn start(&self, new: NewJob, is_wanted: impl Fn() -> bool) -> Result<Arc<Job>> {
        let NewJob { id, name, script_key, definition, pipeline, savepoint } = new;
        let started_at = Utc::now().timestamp_millis();
        let record = JobRecord { id, name, started_at, script_key, definition, ..JobRecord::default() };
        let job = Job::new(record.clone(), &self.dir, &self.views);
        let origin = savepoint.as_deref().map(Store::open).transpose()?.map_or(Origin::Fresh, Origin::Savepoint);
        let prepare = async {
            let folder = match pipeline.checkpoint_interval {
                Some(_) => Some(Folder::claim(job.checkpoints(), &job.id).await?),
                None => None,
            };
            let attempt = Attempt::prepare(pipeline.clone(), folder, origin, job.status.clone()).await?;
            if !is_wanted() {
                return Err(Code::Cancelled.with("the statement was cancelled"));
            }
            job.store(record).await.map(|()| attempt)
        };
        match prepare.await {
            Ok(attempt) => {
                self.views.write().extend(pipeline.view.clone().map(|view| (job.id.clone(), view)));
                *job.pipeline.lock() = Some(pipeline);
                supervisor::launch(&job, Some(attempt), None);
            }
            Err(error) => {
                job.remove_checkpoints().await;
                return Err(error);
            }
        }
        self.all.lock().push(job.clone());
        self.forget_oldest().await;
        Ok(job)
    }

    async fn forget_oldest(&self) {
        let history: Vec<_> =
            self.list().into_iter().filter(|job| job.phase().is_over() && job.script_key().is_none()).collect();
        for oldest in &history[..history.len().saturating_sub(HISTORY)] {
            if self.dir.catalog.remove(&record::file_name(&oldest.id)).await.is_ok() {
                self.all.lock().retain(|job| job.id != oldest.id);
            }
        }
    }

    pub fn list(&self) -> Vec<Arc<Job>> {
        self.all.lock().clone()
    }

    pub fn get(&self, id: &str) -> Result<Arc<Job>> {
        let found = self.all.lock().iter().find(|job| job.id == id).cloned();
        found.ok_or_else(|| Code::UndefinedObject.with(format!("there is no job '{id}'")).hint("SHOW JOBS lists them"))
    }

    /// Has every job take a last checkpoint. Returns the first error of one that failed meanwhile.
    pub async fn suspend_all(&self) -> Result<()> {
        let jobs = self.list();
        let outcomes = tokio::time::timeout(SHUTDOWN_TIMEOUT, join_all(jobs.iter().map(|job| job.suspend()))).await;
        outcomes.map_err(|_| Code::Unavailable.with("some jobs did not stop in time"))?.into_iter().collect()
    }
}
