//! What is special about the job of a materialized view.

use std::sync::Arc;

use super::{Job, Phase, Stop};
use crate::error::Result;
use crate::runtime::Pipeline;
use crate::runtime::checkpoint::{self, Manifest};
use crate::view::MaterializedView;

impl Job {
    /// The one that it keeps.
    pub fn view(&self) -> Option<Arc<MaterializedView>> {
        self.views.read().get(&self.id).cloned()
    }

    /// Readers of its view learn of a phase as it begins. They see rows only once an attempt has caught up.
    pub(super) fn enter(&self, phase: Phase) {
        if let Some(view) = self.view() {
            match &phase {
                Phase::Restarting => view.withdraw(),
                Phase::Failed(cause) => view.fail(cause),
                Phase::Canceled => {
                    view.close();
                    self.views.write().remove(&self.id);
                }
                _ => {}
            }
        }
        self.phase.send_replace(phase);
    }

    /// Ends the job where it is, and removes its checkpoints.
    pub async fn discard(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        self.stop.send_replace(Some(Stop::Discard));
        if self.stopped().await?.is_over() { Ok(()) } else { self.end(Phase::Canceled).await }
    }

    /// If the view's input had ended by the checkpoint `last`, shows its rows without asking Kafka for anything.
    pub(super) async fn show_if_complete(&self, last: Manifest, pipeline: &Pipeline) -> Result<bool> {
        let is_delivered = last.outboxes.values().all(|outbox| outbox.pending.is_empty());
        let Some(view) = pipeline.view.as_ref().filter(|_| last.ended.is_some() && is_delivered) else {
            return Ok(false);
        };
        let (mut last, files) = (last.fitted_to(pipeline)?, checkpoint::Folder::data_in(&self.checkpoints()));
        self.status.counters.set(last.counts);
        *self.status.checkpoint.lock() = Some(last.summary());
        last.operators.iter_mut().rev().skip(1).for_each(|operator| operator.chains.clear());
        let journals = self.status.persist(|| checkpoint::restore(&last, &files, pipeline)).await?;
        view.show(checkpoint::view_contents(&journals, &last)?, true);
        Ok(true)
    }
}
