//! `INSERT`, statement sets, `STOP JOB` and `RESUME JOB`.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::notices::Losses;
use super::{JOB_ID, Outcome, Rows, Session, rerun};
use crate::error::{Code, Result};
use crate::plan::Plan;
use crate::runtime::{self, Definition, Job, NewJob, blocking, new_job_id};
use crate::settings::{PARALLELISM, RuntimeMode};
use crate::sql::{Insert, Statement};

pub const SAVEPOINT_PATH: &str = "savepoint path";

/// A statement set whose `END` has not come. psql sends one in pieces, since it ends a statement at each semicolon.
pub enum OpenSet {
    Gathering(Vec<Insert>),
    /// A piece has failed. psql goes on by default, and the rest must not run as if they were all.
    Spoiled,
}

impl Session {
    pub(super) async fn continue_set(&mut self, statement: Statement) -> Result<Outcome> {
        let spoiled = || Code::FailedTransaction.with("a statement of the set has failed, so none of it runs");
        match (self.open_set.replace(OpenSet::Spoiled), statement) {
            (Some(OpenSet::Gathering(mut inserts)), Statement::Insert(more)) => {
                let checked = more.clone();
                self.plan(move |planner| checked.iter().try_for_each(|insert| planner.insert(insert).map(drop)))
                    .await?;
                inserts.extend(more);
                self.open_set = Some(OpenSet::Gathering(inserts));
                Ok(Outcome::Done("ADD TO STATEMENT SET".to_owned()))
            }
            (set, Statement::End) => {
                self.open_set = None;
                match set {
                    Some(OpenSet::Gathering(inserts)) if inserts.is_empty() => {
                        Err(Code::Syntax.with("the statement set is empty"))
                    }
                    // Their places are in texts that the client sent earlier.
                    Some(OpenSet::Gathering(inserts)) => {
                        self.insert(inserts).await.map_err(|error| error.without_place())
                    }
                    _ => Err(spoiled()),
                }
            }
            (Some(OpenSet::Spoiled), _) => Err(spoiled().hint("END closes it")),
            _ => Err(Code::Syntax.with("a statement set holds only INSERT statements").hint("END closes it")),
        }
    }

    pub(super) async fn insert(&mut self, inserts: Vec<Insert>) -> Result<Outcome> {
        if self.settings.mode == RuntimeMode::Batch {
            return self.insert_and_end(inserts).await;
        }
        let (catalog, settings, script_key) =
            (self.catalog.clone(), self.settings.clone(), self.rerun.as_ref().map(|_| rerun::key(&inserts)));
        let queries = inserts.iter().map(|insert| (*insert.query).clone()).collect();
        let (definition, pipeline) = blocking(move || Definition::of(&inserts, &catalog, &settings)).await?;
        self.tell_of_dialect(queries).await?;
        let targets: Vec<_> = pipeline.outputs.iter().map(|(_, target)| target.name.as_str()).collect();
        let name = self.settings.job_name.clone().unwrap_or_else(|| format!("insert-into_{}", targets.join(",")));
        let job = match self.rerun.as_mut().zip(script_key.as_ref()).and_then(|(rerun, key)| rerun.claim(key, &name)) {
            Some(job) if job.phase().is_over() || job.is_taken_over() => {
                self.skipping(&format!("job {} has run this INSERT, and is {}", job.id, job.state()));
                return job_id(&job);
            }
            Some(job) => job.resume(definition, Some(name).zip(script_key)).await.map(|()| job)?,
            None => {
                self.start(NewJob {
                    id: new_job_id(),
                    name,
                    script_key,
                    definition,
                    pipeline,
                    savepoint: self.settings.savepoint.clone(),
                })
                .await?
            }
        };
        if self.settings.dml_sync {
            let _losses = Losses::new(&job.status.counters, &self.notices);
            // A script is cancelled only by a signal, which suspends its jobs.
            let _if_cancelled = self.rerun.is_none().then(|| CancelOnDrop(job.clone()));
            job.finish().await?;
        }
        job_id(&job)
    }

    /// In a task of its own, which tidies up if the statement is cancelled.
    async fn start(&self, new: NewJob) -> Result<Arc<Job>> {
        let (jobs, (wanted, _while_waiting)) = (self.jobs.clone(), oneshot::channel::<()>());
        tokio::spawn(async move { jobs.start(new, || !wanted.is_closed()).await }).await?
    }

    async fn insert_and_end(&self, inserts: Vec<Insert>) -> Result<Outcome> {
        if self.settings.savepoint.is_some() {
            return Err(Code::WrongState.with("an INSERT in batch mode cannot start from a savepoint"));
        }
        let plans =
            self.plan(move |planner| inserts.iter().map(|insert| planner.insert(insert)).collect::<Result<Vec<_>>>());
        let mut written = 0;
        for (plan, target) in plans.await? {
            let Plan::Ending(plan) = plan else { return Err(Code::Internal.with("a batch has a streaming plan")) };
            let _losses = Losses::new(&plan.context.counters, &self.notices);
            written += runtime::write_ending(&plan, target).await?;
        }
        Ok(Outcome::Done(format!("INSERT 0 {written}")))
    }

    pub(super) async fn stop_job(&self, id: &str, savepoint: bool, drain: bool) -> Result<Outcome> {
        let job = self.jobs.get(id)?;
        if let Some(view) = job.view() {
            let error = Code::InUse.with(format!("job {id} keeps the materialized view \"{}\"", view.name));
            return Err(error.hint("DROP MATERIALIZED VIEW stops it"));
        }
        if job.phase().is_over() && !savepoint {
            self.skipping(&format!("job {id} is already {}", job.state()));
        }
        // In a task of its own, so that cancelling the statement does not leave the job half stopped.
        let stopping = job.clone();
        let undelivered = tokio::spawn(async move { stopping.cancel(savepoint, drain).await }).await??;
        self.notices.extend(
            undelivered
                .map(|why| format!("job {id} has ended, and may not have delivered all that it had read: {why}")),
        );
        match job.savepoint() {
            _ if !savepoint => Ok(Outcome::Done("STOP JOB".to_owned())),
            Some(path) => Rows::of_text(&[SAVEPOINT_PATH], [vec![Some(path)]]).map(Outcome::Rows),
            None => Err(Code::WrongState.with(format!("job {id} is {}, so it has no state to save", job.state()))),
        }
    }

    /// The job takes up what has changed in its tables, and the session's parallelism if that is set.
    pub(super) async fn resume_job(&self, id: &str) -> Result<()> {
        let job = self.jobs.get(id)?;
        let mut definition = job.definition();
        definition.objects.iter_mut().for_each(|object| self.catalog.refresh(object));
        definition.settings.extend(self.settings.of_job().remove_entry(PARALLELISM));
        tokio::spawn(async move { job.resume(definition, None).await }).await?
    }
}

fn job_id(job: &Job) -> Result<Outcome> {
    Rows::of_text(&[JOB_ID], [vec![Some(job.id.clone())]]).map(Outcome::Rows)
}

/// A statement that waits for its job takes the job with it when it is cancelled.
struct CancelOnDrop(Arc<Job>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let job = self.0.clone();
        if job.phase().is_active() {
            tokio::spawn(async move { job.cancel(false, false).await });
        }
    }
}
