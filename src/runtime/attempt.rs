//! One run of a pipeline: from where it starts until it ends, is stopped or fails.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

use super::checkpoint::{self, Coordinator, Folder, Manifest, SourceState};
use super::flow::{Assignment, Control, Ending, Execution, Inbox, Reporter, SourceShare, Stage};
use super::status::Status;
use super::{Pipeline, blocking};
use crate::connector::{ExactlyOnce, ReadContext, Writers};
use crate::error::{Code, Result};
use crate::plan::Target;
use crate::store::Store;
use crate::view::Contents;

/// How the attempt is asked to end, once it is.
pub type Wishes = watch::Receiver<Option<Ending>>;

pub enum Origin {
    /// Where the tables' options say.
    Fresh,
    Savepoint(Store),
    /// The folder's latest.
    Checkpoint,
}

pub struct Attempt {
    pub pipeline: Pipeline,
    pub status: Arc<Status>,
    assignments: Vec<Assignment>,
    coordinator: Option<Coordinator>,
    /// Of the pipeline's view.
    contents: Option<Arc<Contents>>,
}

pub struct Outcome {
    pub ending: Ending,
    /// The last checkpoint, all of whose output is published.
    pub checkpoint: Option<Manifest>,
}

impl Attempt {
    /// Opens the sources and sinks, restores the state, and stores where the attempt starts. Nothing is read yet.
    /// Without a `folder` there are no checkpoints.
    pub async fn prepare(
        pipeline: Pipeline,
        folder: Option<Folder>,
        origin: Origin,
        status: Arc<Status>,
    ) -> Result<Self> {
        let is_new = !matches!(origin, Origin::Checkpoint);
        let (start, files) = match (origin, &folder) {
            (Origin::Savepoint(savepoint), _) => {
                checkpoint::read_savepoint(&savepoint, &pipeline, folder.as_ref()).await?
            }
            (Origin::Checkpoint, Some(folder)) => (folder.latest().await?.fitted_to(&pipeline)?, folder.data.clone()),
            _ => (Manifest::blank(&pipeline), Store::in_memory()),
        };
        let (reporter, inbox) = folder.as_ref().map(|_| Inbox::open()).unzip();
        let (own_pipeline, sources) = (pipeline.clone(), start.sources.clone());
        let open = blocking(move || open(&own_pipeline, &sources, reporter));
        let ((mut assignments, sinks), journals) =
            tokio::try_join!(open, checkpoint::restore(&start, &files, &pipeline))?;

        let contents = pipeline.view.as_ref().map(|_| checkpoint::view_contents(&journals, &start)).transpose()?;
        let mut start = start;
        start.sources.iter_mut().for_each(|source| source.splits.clear());
        status.counters.set(start.counts);
        status.splits.lock().clear();
        for (worker, (assignment, journals)) in assignments.iter_mut().zip(journals).enumerate() {
            assignment.journals = journals;
            for (source, share) in assignment.sources.iter_mut().enumerate() {
                start.sources[source].add(share.reader.splits());
                status.splits.lock().insert((source, worker), share.reader.splits().to_vec());
            }
        }
        let coordinator = match folder.zip(inbox) {
            Some((folder, inbox)) => {
                Some(Coordinator::begin(folder, start, inbox, sinks, is_new, status.clone()).await?)
            }
            None => None,
        };
        Ok(Attempt { pipeline, status, assignments, coordinator, contents })
    }

    /// Where its checkpoints go, and the one that it starts from.
    pub fn saved(&self) -> Option<(Folder, Manifest)> {
        self.coordinator.as_ref().map(Coordinator::saved)
    }

    /// It ends as `at_end` when its input does. Dropping the future stops everything where it is.
    pub async fn run(self, mut wishes: Wishes, at_end: Ending) -> Result<Outcome> {
        let Attempt { pipeline, status, assignments, coordinator, contents } = self;
        let control = Arc::new(Control::new(pipeline.reads().len(), pipeline.workers, at_end));
        coordinator
            .as_ref()
            .and_then(Coordinator::ended)
            .or(*wishes.borrow())
            .into_iter()
            .for_each(|ending| control.finish(ending));
        let execution = Execution::start(&pipeline, assignments, &control, &status)?;
        let show = |is_final| {
            if let Some((view, contents)) = pipeline.view.as_ref().zip(contents.clone()) {
                view.show(contents, is_final);
            }
        };
        let work = async {
            let checkpoint = match coordinator {
                Some(coordinator) => Some(coordinator.run(&pipeline, &control, contents.as_deref()).await?),
                None => None,
            };
            let ending = execution.join().await?;
            if ending == Ending::Complete {
                show(true);
            }
            Ok(Outcome { ending, checkpoint })
        };
        let catch_up = async {
            control.caught_up.notified().await;
            show(false);
            std::future::pending().await
        };
        let obey = async {
            let wish = wishes.wait_for(Option::is_some).await.ok().and_then(|wish| *wish);
            wish.into_iter().for_each(|ending| control.finish(ending));
            std::future::pending().await
        };
        tokio::select! {
            outcome = work => outcome,
            never = obey => never,
            never = catch_up => never,
        }
    }
}

/// The sinks that publish what checkpoints store, by names that stay the same when a query is edited.
type Publishing = BTreeMap<String, Arc<dyn ExactlyOnce>>;

/// Each worker's readers and writers. It waits on the network.
fn open(
    pipeline: &Pipeline,
    stored: &[SourceState],
    reporter: Option<Reporter>,
) -> Result<(Vec<Assignment>, Publishing)> {
    let mut assignments: Vec<_> = (0..pipeline.workers).map(|_| Assignment::new(reporter.clone())).collect();
    let mut publishing = Publishing::new();
    let mut open_writers = |target: &Target| -> Result<Writers> {
        match (target.sink.clone().exactly_once(), &reporter) {
            (Some(sink), Some(reporter)) => {
                let mut names = (1..).map(|copy| format!("{} #{copy}", target.name));
                let name = names.find(|name| !publishing.contains_key(name)).unwrap_or_default();
                let stages = (0..pipeline.workers).map(|_| Box::new(Stage::new(&name, reporter)) as _).collect();
                target.open_staged(&**publishing.entry(name).or_insert(sink), stages)
            }
            (Some(sink), None) if sink.is_demanded() => Err(Code::InvalidOption
                .with(format!("{} cannot be written exactly once, since checkpoints are off", target.name))
                .hint("RESET 'execution.checkpointing.interval', or set 'sink.delivery-guarantee' = 'at-least-once'")),
            _ => target.open(pipeline.workers),
        }
    };
    let context = ReadContext::new(pipeline.workers, false);
    for (read, stored) in pipeline.reads().into_iter().zip(stored) {
        let readers = read.source.open(
            &read.scan,
            &context,
            Some(stored.splits.as_slice()).filter(|splits| !splits.is_empty()),
        )?;
        let sink = read.source.dead_letters().filter(|_| pipeline.is_job);
        let target = sink.map(|sink| Target::unchecked(&format!("the dead letters of {}", stored.name), sink));
        let mut dead_letters = target.as_ref().map(&mut open_writers).transpose()?.into_iter().flatten();
        for (assignment, reader) in assignments.iter_mut().zip(readers) {
            assignment.sources.push(SourceShare { reader, dead_letters: dead_letters.next() });
        }
    }
    for (_, target) in pipeline.outputs.iter() {
        assignments
            .iter_mut()
            .zip(open_writers(target)?)
            .for_each(|(assignment, writer)| assignment.writers.push(writer));
    }
    Ok((assignments, publishing))
}
