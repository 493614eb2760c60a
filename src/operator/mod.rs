//! Streaming operators: synchronous state machines that know nothing of threads, Kafka or timely.

mod aggregate;
mod checked;
mod consolidate;
mod expand;
mod filter;
mod join;
mod journal;
mod limit;
mod materialize;
mod pin;
mod project;
mod top;
mod union;
mod unnest;
mod upsert;

pub use aggregate::{Aggregate, AggregateCall, AggregateKind};
use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;
pub use checked::Checked;
pub use consolidate::Consolidate;
pub use expand::Expand;
pub use filter::Filter;
pub use join::{Alone, Condition, Join, JoinInput, JoinSpec};
pub use journal::{Delta, Journal};
pub use limit::Limit;
pub use materialize::Materialize;
pub use pin::Pin;
pub use project::{Project, evaluate};
pub use top::{Ranking, Top, TopSpec};
pub use union::Union;
pub use unnest::Unnest;
pub use upsert::Upsert;

use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::error::{Code, Result};
use crate::state::{RowCodec, StateBatch};

pub type Output = Vec<Changes>;

/// Input comes in epochs, one after the other. Within an epoch, batches from different workers arrive in any order,
/// so a retraction may come before the row that it takes back.
///
/// The state must follow from the input and its epochs alone, since a [`Journal`] restores it by replaying them.
pub trait Operator: Send {
    /// Takes a batch on input number `input`. [`Operator::resume`] has returned false since the last batch.
    fn push(&mut self, input: usize, changes: Changes, out: &mut Output) -> Result<()>;

    /// Does the next piece of the work that `push` left, or returns false if there is none. A batch can have far more
    /// output than fits in memory, so the host asks for it piece by piece.
    fn resume(&mut self, _out: &mut Output) -> Result<bool> {
        Ok(false)
    }

    /// Emits what was held back so that a key's changes within the epoch could be merged.
    fn close_epoch(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Whether no input can give output any more, so that the sources above may stop.
    fn is_satisfied(&self) -> bool {
        false
    }

    /// As [`Operator::push`], for input whose output was emitted before a restart.
    fn replay(&mut self, input: usize, changes: Changes) -> Result<()> {
        self.push(input, changes, &mut Vec::new())?;
        while self.resume(&mut Vec::new())? {}
        Ok(())
    }

    /// About how many rows a snapshot would have. It is asked after each batch.
    fn state_rows(&self) -> usize {
        0
    }

    /// All that must outlive a restart. Called between epochs.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        Ok(Vec::new())
    }

    /// Takes back rows of the state table number `table`, before any input.
    fn restore(&mut self, _table: usize, _columns: &[ArrayRef]) -> Result<()> {
        Err(Code::Internal.with("state was restored into an operator that keeps none"))
    }
}

/// The changes that turn `before` into `after`, where `None` is no row.
fn transition<T: PartialEq>(before: Option<T>, after: Option<T>) -> impl Iterator<Item = (Op, T)> {
    let steps = match (before, after) {
        (before, after) if before == after => [None, None],
        (Some(before), Some(after)) => [Some((Op::UpdateBefore, before)), Some((Op::UpdateAfter, after))],
        (before, after) => [before.map(|row| (Op::Delete, row)), after.map(|row| (Op::Insert, row))],
    };
    steps.into_iter().flatten()
}

/// Emits changes whose rows `codec` encoded.
fn emit_encoded<'a>(
    codec: &RowCodec,
    schema: &SchemaRef,
    mut changes: impl Iterator<Item = (Op, &'a [u8])>,
    out: &mut Output,
) -> Result<()> {
    loop {
        let (ops, rows): (Vec<Op>, Vec<&[u8]>) = changes.by_ref().take(BATCH_ROWS).unzip();
        if ops.is_empty() {
            return Ok(());
        }
        out.push(Changes { rows: batch(schema, codec.decode(rows)?, ops.len())?, ops: Some(ops) });
    }
}
