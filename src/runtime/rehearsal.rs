//! The drill that checkpoints a bounded query halfway through its input, and restores it at another parallelism.

use super::Pipeline;
use super::attempt::{Attempt, Origin, Outcome, Wishes};
use super::checkpoint::Folder;
use super::flow::Ending;
use crate::connector::Split;
use crate::drill;
use crate::error::Result;
use crate::store::Store;

/// Where a query that otherwise takes no checkpoints keeps them during the drill.
pub async fn folder() -> Result<Option<Folder>> {
    match drill::restores_halfway() {
        true => Folder::claim(Store::in_memory(), "").await.map(Some),
        false => Ok(None),
    }
}

/// Runs the attempt, through the drill if that is asked for.
pub async fn run(attempt: Attempt, wishes: Wishes) -> Result<Outcome> {
    let saved = attempt.saved().filter(|_| drill::restores_halfway());
    let is_bounded = |split: &Split| split.end != Split::UNBOUNDED;
    let Some((folder, whole)) =
        saved.filter(|(_, start)| start.sources.iter().flat_map(|source| &source.splits).all(is_bounded))
    else {
        return attempt.run(wishes, Ending::Complete).await;
    };
    let (pipeline, status) = (attempt.pipeline.clone(), attempt.status.clone());
    drop(attempt);
    let mut half = whole.clone();
    for split in half.sources.iter_mut().flat_map(|source| &mut source.splits) {
        split.end -= (split.end - split.next).max(0) / 2;
    }
    folder.commit(&mut half).await?;
    let attempt = Attempt::prepare(pipeline.clone(), Some(folder.clone()), Origin::Checkpoint, status.clone()).await?;
    attempt.run(wishes.clone(), Ending::Stopped).await?;

    let mut rest = folder.latest().await?;
    for (source, whole) in rest.sources.iter_mut().zip(&whole.sources) {
        source.splits.iter_mut().zip(&whole.splits).for_each(|(split, whole)| split.end = whole.end);
    }
    folder.commit(&mut rest).await?;
    let pipeline = Pipeline { workers: pipeline.workers % 3 + 1, ..pipeline };
    Attempt::prepare(pipeline, Some(folder), Origin::Checkpoint, status).await?.run(wishes, Ending::Complete).await
}
