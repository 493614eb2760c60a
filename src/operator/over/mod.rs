//! `OVER`: a chain of stages, each of which takes a partition's rows in order and adds columns to them.
//!
//! Rows that are ordered by time pass through the stages once. For any other order, [`Revise`] runs them anew.

mod revise;
mod running;
mod shift;

use arrow::datatypes::SchemaRef;
pub use revise::Revise;
pub use running::Running;
pub use shift::Shift;

use super::{AggregateCall, Expiring, Lifetime, Operator, Ranking};
use crate::error::Result;

#[derive(Debug, Clone)]
pub struct Stage {
    pub input: SchemaRef,
    pub partition: Vec<usize>,
    /// A column of timestamps. Rows with the same one are peers, and come in one batch.
    pub order: usize,
    pub kind: StageKind,
    pub schema: SchemaRef,
}

#[derive(Debug, Clone)]
pub enum StageKind {
    Running(Frame, Vec<OverCall>),
    /// The value of the row that lies `offset` rows on, or else the row's own `default`.
    Shift {
        value: usize,
        offset: i64,
        default: usize,
    },
}

/// How far a frame reaches back, if not to the start. It ends at the row, or for a range at its last peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Frame {
    Rows(Option<u64>),
    Range(Option<i64>),
}

impl Frame {
    pub fn is_bounded(self) -> bool {
        !matches!(self, Frame::Rows(None) | Frame::Range(None))
    }
}

#[derive(Debug, Clone, Copy)]
pub enum OverCall {
    Aggregate(AggregateCall),
    Rank(Ranking),
}

impl Stage {
    pub fn create(&self, lifetime: Option<Lifetime>) -> Result<Box<dyn Operator>> {
        Ok(match &self.kind {
            StageKind::Running(frame, calls) => Expiring::boxed(Running::new(self, *frame, calls)?, lifetime, None),
            StageKind::Shift { value, offset, default } => {
                Expiring::boxed(Shift::new(self, *value, *offset, *default)?, lifetime, None)
            }
        })
    }
}
