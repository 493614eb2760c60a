//! Keeps a job running: starts an attempt again after a failure that may pass, and sees a stop through.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::{Job, Phase, Stop};
use crate::error::{Code, Error, Result};
use crate::runtime::attempt::{Attempt, Origin, Outcome, Wishes};
use crate::runtime::checkpoint::{Folder, write_savepoint};
use crate::runtime::flow::Ending;
use crate::runtime::status::Retry;
use crate::runtime::{Pipeline, Task, rehearsal};

/// How long a job that is told to stop may take: while it is retrying something, and at all. A container is killed 30
/// seconds after it is asked to stop.
const PATIENCE_IN_TROUBLE: Duration = Duration::from_secs(8);
pub const PATIENCE: Duration = Duration::from_secs(25);
const PATIENCE_FOR_SAVEPOINT: Duration = Duration::from_mins(10);

/// Runs the job with its `first` attempt, or else from its last checkpoint. With a `stop` it reads nothing.
pub fn launch(job: &Arc<Job>, first: Option<Attempt>, stop: Option<Stop>) {
    job.stop.send_replace(stop);
    job.enter(if first.is_some() { Phase::Running } else { Phase::Restarting });
    let (job, (wish, wishes)) = (job.clone(), watch::channel(stop.map(ending)));
    tokio::spawn(async move {
        let mut stops = job.stop.subscribe();
        let outcome = tokio::select! {
            _ = stops.wait_for(|stop| *stop == Some(Stop::Discard)) => Ok(Phase::Canceled),
            outcome = Task::spawn(run(job.clone(), first, wishes)) => outcome,
            error = await_stop(&job, &wish) => Err(error),
        };
        conclude(&job, outcome).await;
    });
}

fn ending(stop: Stop) -> Ending {
    if let Stop::Cancel { drain: true, .. } = stop { Ending::Drained } else { Ending::Stopped }
}

pub fn check_checkpoints_are_on(pipeline: &Pipeline) -> Result<()> {
    match pipeline.checkpoint_interval {
        Some(_) => Ok(()),
        None => Err(Code::WrongState.with("the job was interrupted, and cannot go on since its checkpoints are off")),
    }
}

async fn run(job: Arc<Job>, mut first: Option<Attempt>, wishes: Wishes) -> Result<Phase> {
    let pipeline = match &first {
        Some(attempt) => attempt.pipeline.clone(),
        None => job.plan(job.definition()).await?,
    };
    *job.pipeline.lock() = Some(pipeline.clone());
    // Claimed only once: a server that has lost the job must not take it back by retrying.
    let folder = match &first {
        Some(attempt) => attempt.saved().map(|(folder, _)| folder),
        None => {
            check_checkpoints_are_on(&pipeline)?;
            // Nothing is written beside a manifest that is damaged, or that a newer release wrote.
            let store = job.checkpoints();
            let last = job.status.persist(|| Folder::latest_in(&store)).await?;
            if job.show_if_complete(last, &pipeline).await? {
                return Ok(Phase::Complete);
            }
            Some(job.status.persist(|| Folder::claim(store.clone(), &job.id)).await?)
        }
    };
    let mut retry = Retry::new(&job.status);
    let Outcome { ending, checkpoint } = loop {
        let attempt = match first.take() {
            Some(attempt) => Ok(attempt),
            None => Attempt::prepare(pipeline.clone(), folder.clone(), Origin::Checkpoint, job.status.clone()).await,
        };
        let run = async {
            let attempt = attempt?;
            retry.recover();
            job.enter(Phase::Running);
            rehearsal::run(attempt, wishes.clone()).await
        };
        let error = match (run.await, &folder) {
            (Ok(outcome), _) => break outcome,
            (Err(error), None) => return Err(error),
            // Files go missing under a server whose successor has tidied up.
            (Err(error), Some(folder)) => {
                folder.check_owner().await.err().filter(|why| why.code == Code::InUse).unwrap_or(error)
            }
        };
        if error.code == Code::Unavailable {
            job.enter(Phase::Restarting);
        }
        retry.after(error).await?;
    };
    let stop = *job.stop.borrow();
    match (ending, stop, checkpoint.zip(folder)) {
        (Ending::Complete, ..) if pipeline.view.is_some() => return Ok(Phase::Complete),
        (Ending::Complete, ..) => return Ok(Phase::Finished),
        (_, Some(Stop::Suspend), _) => return Ok(Phase::Suspended),
        (_, Some(Stop::Cancel { savepoint: true, .. }), Some((checkpoint, folder))) => {
            let savepoint = job.dir.savepoints.folder(&format!("savepoint-{}-{}", job.id, checkpoint.number));
            job.status.persist(|| write_savepoint(checkpoint.clone(), &folder, &savepoint)).await?;
            job.record.lock().savepoint = Some(savepoint.url().to_owned());
        }
        _ => {}
    }
    Ok(Phase::Canceled)
}

/// Passes a stop on to the attempt, and returns only if that takes too long.
async fn await_stop(job: &Job, wish: &watch::Sender<Option<Ending>>) -> Error {
    let stop = job.stop.subscribe().wait_for(Option::is_some).await.ok().and_then(|stop| *stop);
    wish.send_replace(stop.map(ending));
    let asked = Instant::now();
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let (trouble, stop) = (job.status.trouble(), *job.stop.borrow());
        let patience = match stop {
            _ if trouble.is_some() => PATIENCE_IN_TROUBLE,
            Some(Stop::Cancel { savepoint: true, .. }) => PATIENCE_FOR_SAVEPOINT,
            _ => PATIENCE,
        };
        if asked.elapsed() > patience {
            let error = Code::Unavailable
                .with(format!("job {} was stopped before it could deliver all that it had read", job.id));
            let error = error.hint("RESUME JOB goes on from its last checkpoint, and a second STOP JOB gives that up");
            return trouble.into_iter().fold(error, |error, trouble| error.detail(trouble.to_string()));
        }
    }
}

async fn conclude(job: &Job, outcome: Result<Phase>) {
    let (id, name) = (&job.id, job.name());
    let goes_on = *job.stop.borrow() == Some(Stop::Suspend)
        && job.pipeline().is_some_and(|plan| plan.checkpoint_interval.is_some());
    let phase = match outcome {
        Err(error) if goes_on && error.code == Code::Unavailable => {
            tracing::warn!(job = id, name, "the job will go on from an earlier checkpoint: {error}");
            Phase::Suspended
        }
        outcome => outcome.unwrap_or_else(Phase::Failed),
    };
    match &phase {
        Phase::Failed(error) => tracing::error!(job = id, name, "the job has failed: {error}"),
        _ => tracing::info!(job = id, name, "the job has ended"),
    }
    if let Some(losses) = job.status.counters.get().describe_losses() {
        tracing::warn!(job = id, name, "{losses}");
    }
    match &phase {
        Phase::Finished | Phase::Canceled => drop(job.status.persist(|| job.end(phase.clone())).await),
        // A failure that cannot be stored comes again at the next start. After damage, nothing is written at all.
        Phase::Failed(error) if error.code != Code::Damaged && job.end(phase.clone()).await.is_ok() => {}
        _ => job.enter(phase),
    }
}
