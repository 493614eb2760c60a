//! An operator's state as it is stored: a snapshot, and then the input that has come since. Each record is an Arrow IPC
//! stream, whose schema says what it is.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt8Array};
use arrow::datatypes::{Field, Schema, UInt8Type};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use super::{START, Time};
use crate::change::{Changes, Op, batch};
use crate::error::{Code, Result};

/// Roughly what IPC adds to a record's values.
const OVERHEAD: usize = 512;

/// Some rows of one of an operator's tables of state.
pub struct StateBatch {
    /// Which table, as the operator numbers them.
    pub table: usize,
    /// The columns by which the operator's input is routed, so that state and input meet on one worker.
    pub key: Vec<usize>,
    /// At least one.
    pub columns: Vec<ArrayRef>,
}

pub enum Record {
    State {
        table: usize,
        columns: Vec<ArrayRef>,
    },
    Input {
        input: usize,
        changes: Changes,
    },
    /// The end of an epoch.
    Close(Time),
}

impl Record {
    /// About as many as it takes to store.
    pub fn bytes(&self) -> usize {
        let columns = match self {
            Record::State { columns, .. } => columns.as_slice(),
            Record::Input { changes, .. } => changes.rows.columns(),
            Record::Close(_) => &[],
        };
        OVERHEAD + columns.iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0)).sum::<usize>()
    }

    pub fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        let (kind, number, columns, rows) = match self {
            Record::State { table, columns } => ("state", table.to_string(), columns.clone(), columns[0].len()),
            Record::Input { input, changes } => {
                let ops = changes
                    .ops
                    .iter()
                    .map(|ops| Arc::new(UInt8Array::from_iter_values(ops.iter().map(|op| *op as u8))) as _);
                let kind = if changes.ops.is_some() { "changes" } else { "inserts" };
                (kind, input.to_string(), changes.rows.columns().iter().cloned().chain(ops).collect(), changes.len())
            }
            Record::Close(Time { watermark: START, now }) => ("close", now.to_string(), Vec::new(), 0),
            Record::Close(Time { watermark, now }) => ("close", format!("{now} {watermark}"), Vec::new(), 0),
        };
        write_batch(&untitled(columns, rows, HashMap::from([(kind.to_owned(), number)]))?, out)
    }

    /// Reads the first record of `bytes`, and moves past it.
    pub fn read(bytes: &mut &[u8]) -> Result<Record> {
        let unknown = || Code::Damaged.with("a checkpoint holds a record of an unknown kind");
        let mut rows = read_batch(bytes)?;
        let schema = rows.schema();
        let (kind, text) = schema.metadata().iter().next().ok_or_else(unknown)?;
        let number = || text.parse().map_err(|_| unknown());
        Ok(match kind.as_str() {
            "state" => Record::State { table: number()?, columns: rows.columns().to_vec() },
            "inserts" => Record::Input { input: number()?, changes: Changes::inserts(rows) },
            "changes" => {
                let ops = rows.remove_column(rows.num_columns() - 1);
                let ops = ops.as_primitive::<UInt8Type>().values().iter().map(|op| Op::ALL[usize::from(*op)]).collect();
                Record::Input { input: number()?, changes: Changes { rows, ops: Some(ops) } }
            }
            "close" => match text.split(' ').map(str::parse).collect::<Result<Vec<_>, _>>().as_deref() {
                Ok(&[now]) => Record::Close(Time { watermark: START, now }),
                Ok(&[now, watermark]) => Record::Close(Time { watermark, now }),
                _ => return Err(unknown()),
            },
            _ => return Err(unknown()),
        })
    }
}

fn untitled(columns: Vec<ArrayRef>, rows: usize, metadata: HashMap<String, String>) -> Result<RecordBatch> {
    let fields: Vec<_> = columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
    batch(&Arc::new(Schema::new_with_metadata(fields, metadata)), columns, rows)
}

pub fn write_batch(rows: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
    let mut writer = StreamWriter::try_new(out, rows.schema_ref())?;
    writer.write(rows)?;
    Ok(writer.finish()?)
}

/// Reads the first batch of `bytes`, and moves past it.
pub fn read_batch(bytes: &mut &[u8]) -> Result<RecordBatch> {
    let mut batches = StreamReader::try_new(bytes, None)?.collect::<Result<Vec<_>, _>>()?;
    batches.pop().ok_or_else(|| Code::Damaged.with("a checkpoint holds an empty record"))
}
