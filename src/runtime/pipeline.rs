//! What a streaming query runs: one plan for each of its sinks.

use std::sync::Arc;
use std::time::Duration;

use crate::connector::Source;
use crate::plan::{Node, Read, Target};
use crate::state::Clock;
use crate::view::MaterializedView;

#[derive(Clone)]
pub struct Pipeline {
    pub outputs: Arc<[(Node, Target)]>,
    pub workers: usize,
    /// `None` turns checkpoints off.
    pub checkpoint_interval: Option<Duration>,
    /// A `SELECT` leaves no trace in Kafka: it commits no offsets, and writes no dead letters.
    pub is_job: bool,
    /// The materialized view that its last operator keeps.
    pub view: Option<Arc<MaterializedView>>,
}

impl Pipeline {
    /// Sources are numbered in this order.
    pub fn reads(&self) -> Vec<&Read> {
        self.outputs.iter().flat_map(|(root, _)| root.reads()).collect()
    }

    /// The sources that this one keeps pace with: those of its group or, if its statement waits for watermarks, of that.
    pub fn aligned_with(&self, source: usize) -> Vec<usize> {
        let mut groups = Vec::new();
        for (statement, (root, _)) in self.outputs.iter().enumerate() {
            let own = root.nodes().iter().any(|node| node.clock == Some(Clock::Event)).then_some(Err(statement));
            let watermarks = root.reads().into_iter().map(|read| read.watermark.as_ref());
            groups.extend(watermarks.map(|watermark| watermark?.options.group.as_ref().map(Ok).or(own)));
        }
        (0..groups.len()).filter(|other| groups[*other].is_some() && groups[*other] == groups[source]).collect()
    }

    pub fn sources(&self) -> Vec<Arc<dyn Source>> {
        self.reads().iter().map(|read| read.source.clone()).collect()
    }

    /// Operators with state are numbered in this order.
    pub fn stateful(&self) -> Vec<&Node> {
        self.outputs.iter().flat_map(|(root, _)| root.nodes()).filter(|node| node.state.is_some()).collect()
    }
}
