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
    /// Each after its inputs. Sources and operators with state are numbered in this order.
    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.outputs.iter().flat_map(|(root, _)| root.nodes())
    }

    pub fn reads(&self) -> Vec<&Read> {
        self.nodes().filter_map(Node::read).collect()
    }

    pub fn sources(&self) -> Vec<Arc<dyn Source>> {
        self.reads().iter().map(|read| read.source.clone()).collect()
    }

    pub fn stateful(&self) -> Vec<&Node> {
        self.nodes().filter(|node| node.state.is_some()).collect()
    }

    /// For each operator with state, a text that is the same in another query only if the state fits there.
    pub fn state_names(&self) -> Vec<String> {
        let name = |node: &Node| {
            let sources: Vec<_> =
                node.nodes().into_iter().filter_map(Node::read).map(|read| read.source.name()).collect();
            format!("{}, over {}", node.state.as_deref().unwrap_or_default(), sources.join(" and "))
        };
        self.stateful().into_iter().map(name).collect()
    }
}
