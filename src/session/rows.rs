//! A statement's result, as a stream.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use futures::stream::{self, BoxStream, StreamExt};
use rillway_udfs::Type;

use crate::change::Changes;
use crate::error::Result;
use crate::plan::{Columns, SelectPlan};

const OP: &str = "op";

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

pub struct Rows {
    pub columns: Columns,
    /// A batch of no rows means only that there may be a new notice.
    pub batches: Batches,
}

impl Rows {
    pub fn of_columns(columns: Vec<(&str, ArrayRef)>) -> Result<Rows> {
        let batch = RecordBatch::try_from_iter(columns)?;
        let columns = batch.schema_ref().fields().iter().map(|field| Ok((field.name().clone(), Type::of(field)?)));
        Ok(Rows { columns: columns.collect::<Result<_>>()?, batches: stream::iter([Ok(batch)]).boxed() })
    }

    pub fn of_text(names: &[&str], rows: impl IntoIterator<Item = Vec<Option<String>>>) -> Result<Rows> {
        let rows: Vec<_> = rows.into_iter().collect();
        let column =
            |index: usize| Arc::new(rows.iter().map(|row| row[index].as_deref()).collect::<StringArray>()) as _;
        Rows::of_columns(names.iter().enumerate().map(|(index, name)| (*name, column(index))).collect())
    }
}

pub fn result_columns(plan: &SelectPlan) -> Columns {
    plan.is_changelog.then(|| (OP.to_owned(), Type::STRING)).into_iter().chain(plan.columns.clone()).collect()
}

/// The rows as the client sees them: in a changelog, after each one's kind of change.
pub fn shown(changes: Changes, is_changelog: bool) -> Result<RecordBatch> {
    if !is_changelog {
        return Ok(changes.rows);
    }
    let ops: ArrayRef = Arc::new(StringArray::from_iter_values((0..changes.len()).map(|row| changes.op(row).symbol())));
    let names = changes.rows.schema_ref().fields().iter().map(|field| field.name().as_str());
    Ok(RecordBatch::try_from_iter([(OP, ops)].into_iter().chain(names.zip(changes.rows.columns().iter().cloned())))?)
}
