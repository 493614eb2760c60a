//! The file that makes a checkpoint: it holds the offsets, and names the files of state and output.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::connector::{Counts, Split};
use crate::error::{Code, Error, Result};
use crate::runtime::Pipeline;
use crate::runtime::status::CheckpointSummary;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub number: u64,
    pub taken_at: i64,
    /// The job reads no more. All that is left is to publish.
    pub has_ended: bool,
    pub counts: Counts,
    pub sources: Vec<SourceState>,
    pub operators: Vec<OperatorState>,
    /// By sink.
    pub outboxes: Outboxes,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceState {
    pub name: String,
    /// In order. Empty before the source is first opened.
    pub splits: Vec<Split>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OperatorState {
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
        Manifest {
            sources: pipeline
                .sources()
                .iter()
                .map(|source| SourceState { name: source.name(), splits: Vec::new() })
                .collect(),
            operators: pipeline
                .state_names()
                .into_iter()
                .map(|name| OperatorState { name, chains: Vec::new() })
                .collect(),
            ..Manifest::default()
        }
    }

    /// The same checkpoint in the order of `pipeline`, whose query may have been edited since.
    pub fn fitted_to(mut self, pipeline: &Pipeline) -> Result<Manifest> {
        let Manifest { mut sources, mut operators, .. } = Manifest::blank(pipeline);
        for source in &mut sources {
            if let Some(found) = self.sources.iter().position(|stored| stored.name == source.name) {
                *source = self.sources.remove(found);
            }
        }
        if let Some(source) = self.sources.first() {
            return Err(misfit(format!("it has offsets in {}, which the query does not read as often", source.name)));
        }
        let mut new = None;
        for operator in &mut operators {
            match self.operators.iter().position(|stored| stored.name == operator.name) {
                Some(found) => *operator = self.operators.remove(found),
                None => new = new.or(Some(operator.name.clone())),
            }
        }
        match (self.operators.first().map(|operator| &operator.name), new) {
            (None, None) => Ok(Manifest { sources, operators, ..self }),
            (Some(old), Some(new)) => Err(misfit(format!("it has the operator [{old}], where the query has [{new}]"))),
            (Some(old), None) => Err(misfit(format!("it has the operator [{old}], which the query lacks"))),
            (None, Some(new)) => Err(misfit(format!("it lacks the query's operator [{new}]"))),
        }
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

fn misfit(why: String) -> Error {
    Code::InvalidQuery.with(format!("the stored state does not fit the query: {why}")).hint(
        "filters and output columns may change, but not the keys, aggregates or stored columns of an operator with state",
    )
}
