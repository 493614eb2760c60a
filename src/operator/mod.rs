//! Streaming operators: synchronous state machines that know nothing of threads, Kafka or timely.

mod aggregate;
mod checked;
mod close;
mod consolidate;
mod expand;
mod expiring;
mod filter;
mod join;
mod journal;
mod keep;
mod limit;
mod materialize;
mod over;
mod pattern;
mod pin;
mod project;
mod punctual;
mod sort;
mod stamp;
mod temporal;
mod top;
mod union;
mod unnest;
mod upsert;
mod window;

use std::sync::Arc;

pub use aggregate::{Aggregate, AggregateCall, AggregateKind};
use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;
pub use checked::Checked;
pub use close::Close;
pub use consolidate::Consolidate;
pub use expand::Expand;
pub use expiring::{Deadline, Expiring, Keyed, Lifetime};
pub use filter::Filter;
pub use join::{Alone, Condition, Join, JoinInput, JoinSpec, JoinTimes};
pub use journal::{Delta, Journal};
pub use keep::{Keep, Mirror};
pub use limit::Limit;
pub use materialize::Materialize;
pub use over::{Frame, OverCall, Revise, Running, Shift, Stage, StageKind};
pub use pattern::{Formula, Matcher, PatternSpec, Quantifier, Skip, Term, Test};
pub use pin::Pin;
pub use project::{Project, evaluate};
pub use punctual::Punctual;
pub use sort::Sort;
pub use stamp::Stamp;
pub use temporal::{Temporal, TemporalSpec};
pub use top::{Ranking, Top, TopSpec};
pub use union::Union;
pub use unnest::Unnest;
pub use upsert::Upsert;
pub use window::{Assign, Bounds, Sessions, Shape};

use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::error::{Code, Result};
use crate::state::{RowCodec, StateBatch, Time};
use crate::view::Contents;

pub type Output = Vec<Changes>;

/// Input comes in epochs, one after the other. Within an epoch, batches from different workers arrive in any order,
/// so a retraction may come before the row that it takes back.
///
/// The state must follow from the input and its epochs' times alone, since a [`Journal`] restores it by replaying them.
pub trait Operator: Send {
    /// Takes a batch on input number `input`. [`Operator::resume`] has returned false since the last batch.
    fn push(&mut self, input: usize, changes: Changes, out: &mut Output) -> Result<()>;

    /// Does the next piece of the work that `push` left, or returns false if there is none. A batch can have far more
    /// output than fits in memory, so the host asks for it piece by piece.
    fn resume(&mut self, _out: &mut Output) -> Result<bool> {
        Ok(false)
    }

    /// Emits what was held back so that a key's changes within the epoch could be merged, and what has come due.
    fn close_epoch(&mut self, _close: &mut Close, _out: &mut Output) -> Result<()> {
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

    /// If it keeps a materialized view: its rows, which other threads may read.
    fn contents(&self) -> Option<Arc<Contents>> {
        None
    }
}

/// Gives `operator` a batch, and `take` its output piece by piece.
pub fn feed(
    operator: &mut dyn Operator,
    input: usize,
    changes: Changes,
    take: &mut dyn FnMut(Changes) -> Result<()>,
) -> Result<()> {
    let mut out = Vec::new();
    operator.push(input, changes, &mut out)?;
    while operator.resume(&mut out)? {
        out.drain(..).try_for_each(&mut *take)?;
    }
    out.into_iter().try_for_each(take)
}

/// What `operator` emits when its input ends.
pub fn finish(operator: &mut dyn Operator) -> Result<Output> {
    let mut out = Vec::new();
    operator.close_epoch(&mut Close::at(Time::END), &mut out).map(|()| out)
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
