//! A batch of changes to a table: what sources read, operators pass on and sinks write.

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::compute::{filter_record_batch, take_arrays};
use arrow::datatypes::SchemaRef;

use crate::error::Result;

/// How many rows sources and operators aim to put in one batch.
pub const BATCH_ROWS: usize = 8192;

/// What a row does to the table. Flink calls it the row's kind. Checkpoints store its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Op {
    Insert,
    UpdateBefore,
    UpdateAfter,
    Delete,
}

impl Op {
    pub const ALL: [Op; 4] = [Op::Insert, Op::UpdateBefore, Op::UpdateAfter, Op::Delete];

    pub fn adds(self) -> bool {
        matches!(self, Op::Insert | Op::UpdateAfter)
    }

    /// 1 for a row that is added, and -1 for one that is taken back.
    pub fn sign(self) -> i64 {
        if self.adds() { 1 } else { -1 }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Op::Insert => "+I",
            Op::UpdateBefore => "-U",
            Op::UpdateAfter => "+U",
            Op::Delete => "-D",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Changes {
    pub rows: RecordBatch,
    /// One for each row. `None` means that all are inserts.
    pub ops: Option<Vec<Op>>,
}

impl Changes {
    pub fn inserts(rows: RecordBatch) -> Self {
        Changes { rows, ops: None }
    }

    pub fn deletes(rows: RecordBatch) -> Self {
        Changes { ops: Some(vec![Op::Delete; rows.num_rows()]), rows }
    }

    /// Among upserts, a lone row of NULLs, which no key can be, stands for the removal of all rows.
    pub fn truncate_table(schema: &SchemaRef) -> Result<Self> {
        let nulls = schema.fields().iter().map(|field| new_null_array(field.data_type(), 1));
        Ok(Changes { rows: batch(schema, nulls.collect(), 1)?, ops: Some(vec![Op::Insert]) })
    }

    /// Whether these upserts are just [`Changes::truncate_table`].
    pub fn is_truncate(&self) -> bool {
        self.len() == 1 && self.op(0).adds() && self.rows.columns().iter().all(|column| column.is_null(0))
    }

    pub fn len(&self) -> usize {
        self.rows.num_rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn op(&self, row: usize) -> Op {
        self.ops.as_ref().map_or(Op::Insert, |ops| ops[row])
    }

    /// The rows for which `keep` is true, and not NULL.
    pub fn filter(&self, keep: &BooleanArray) -> Result<Changes> {
        let kept = |(row, op): (usize, &Op)| (keep.is_valid(row) && keep.value(row)).then_some(*op);
        let ops = self.ops.as_ref().map(|ops| ops.iter().enumerate().filter_map(kept).collect());
        Ok(Changes { rows: filter_record_batch(&self.rows, keep)?, ops })
    }

    pub fn take(&self, rows: &UInt32Array) -> Result<Changes> {
        let ops = self.ops.as_ref().map(|ops| rows.values().iter().map(|row| ops[*row as usize]).collect());
        let columns = take_arrays(self.rows.columns(), rows, None)?;
        Ok(Changes { rows: batch(self.rows.schema_ref(), columns, rows.len())?, ops })
    }

    /// The columns at `indices`.
    pub fn columns(&self, indices: &[usize]) -> Vec<ArrayRef> {
        indices.iter().map(|index| self.rows.column(*index).clone()).collect()
    }
}

/// A batch that knows its length even when it has no columns, as under `COUNT(*)`.
pub fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
