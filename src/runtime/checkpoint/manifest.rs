//! The file that makes a checkpoint: it holds the offsets, and names the files of state and output.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::connector::{Counts, Split};
use crate::runtime::Pipeline;
use crate::runtime::flow::Ending;
use crate::runtime::status::CheckpointSummary;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub number: u64,
    pub taken_at: i64,
    /// If the job reads no more, so that all that is left is to publish: how it ended.
    pub ended: Option<Ending>,
    pub counts: Counts,
    pub statements: Vec<StatementName>,
    pub sources: Vec<SourceState>,
    pub operators: Vec<OperatorState>,
    /// By sink.
    pub outboxes: Outboxes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatementName {
    pub sink: String,
    pub digest: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceState {
    /// By its place in [`Manifest::statements`].
    pub statement: usize,
    pub name: String,
    /// In order. Empty before the source is first opened.
    pub splits: Vec<Split>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OperatorState {
    pub statement: usize,
    pub name: String,
    /// For each worker that there was: a snapshot, and the input since.
    pub chains: Vec<Vec<Segment>>,
}

/// A part of a file, with a header of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Segment {
    pub file: String,
    pub range: Range<u64>,
}

pub type Outboxes = BTreeMap<String, Outbox>;

/// A sink's output, in chunks that are numbered by their order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Outbox {
    /// How many are known to be published.
    pub published: u64,
    /// Those after them, of which the first few may be published too.
    pub pending: VecDeque<Segment>,
}

impl Segment {
    pub fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl Outbox {
    pub fn total(&self) -> u64 {
        self.published + self.pending.len() as u64
    }

    pub fn advance_to(&mut self, published: u64) {
        while self.published < published && self.pending.pop_front().is_some() {
            self.published += 1;
        }
    }
}

impl SourceState {
    pub fn add(&mut self, splits: &[Split]) {
        self.splits.extend_from_slice(splits);
        self.splits.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
    }
}

impl Manifest {
    pub fn blank(pipeline: &Pipeline) -> Manifest {
        let mut manifest = Manifest::default();
        for (statement, (root, target)) in pipeline.outputs.iter().enumerate() {
            manifest.statements.push(StatementName { sink: target.name.clone(), digest: target.digest.clone() });
            manifest.sources.extend(root.reads().iter().map(|read| SourceState {
                statement,
                name: read.source.name(),
                splits: Vec::new(),
            }));
            let names = root.nodes().into_iter().filter_map(|node| node.state_name());
            manifest.operators.extend(names.map(|name| OperatorState { statement, name, chains: Vec::new() }));
        }
        manifest
    }

    fn state(&self) -> impl Iterator<Item = &Segment> {
        self.operators.iter().flat_map(|operator| &operator.chains).flatten()
    }

    pub fn files(&self) -> HashSet<&str> {
        let output = self.outboxes.values().flat_map(|outbox| &outbox.pending);
        self.state().chain(output).map(|segment| segment.file.as_str()).collect()
    }

    pub fn summary(&self) -> CheckpointSummary {
        CheckpointSummary {
            number: self.number,
            taken_at: self.taken_at,
            state_bytes: self.state().map(Segment::bytes).sum(),
        }
    }
}
