//! What a streaming query runs: one plan for each of its sinks.

use std::sync::Arc;
use std::time::Duration;

use crate::connector::Source;
use crate::plan::{Node, Read, Target};

#[derive(Clone)]
pub struct Pipeline {
    pub outputs: Arc<[(Node, Target)]>,
    pub workers: usize,
    /// `None` turns checkpoints off.
    pub checkpoint_interval: Option<Duration>,
    /// A `SELECT` leaves no trace in Kafka: it commits no offsets, and writes no dead letters.
    pub is_job: bool,
}

impl Pipeline {
    /// Sources are numbered in this order.
    pub fn reads(&self) -> Vec<&Read> {
        self.outputs.iter().flat_map(|(root, _)| root.reads()).collect()
    }

    pub fn sources(&self) -> Vec<Arc<dyn Source>> {
        self.reads().iter().map(|read| read.source.clone()).collect()
    }

    /// Operators with state are numbered in this order.
    pub fn stateful(&self) -> Vec<&Node> {
        self.outputs.iter().flat_map(|(root, _)| root.nodes()).filter(|node| node.state.is_some()).collect()
    }
}
