//! An operator's state at the end of an epoch, in a form that any number of workers can restore.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::take_arrays;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use super::key_group::{self, KEY_GROUPS};
use crate::error::Result;

/// Some rows of one of an operator's tables of state.
pub struct StateBatch {
    /// Which table, as the operator numbers them.
    pub table: usize,
    /// The columns by which the operator's input is routed, so that state and input meet on one worker.
    pub key: Vec<usize>,
    /// At least one.
    pub columns: Vec<ArrayRef>,
}

/// Arrow IPC streams, each with its table's number, by key group.
#[derive(Default)]
pub struct Snapshot(BTreeMap<usize, Vec<(usize, Vec<u8>)>>);

impl Snapshot {
    pub fn add(&mut self, state: &StateBatch) -> Result<()> {
        let key: Vec<_> = state.key.iter().map(|column| state.columns[*column].clone()).collect();
        let groups = key_group::partition(&key, state.columns[0].len(), KEY_GROUPS)?;
        for (group, rows) in groups.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let columns = take_arrays(&state.columns, rows, None)?.into_iter().enumerate();
            let batch = RecordBatch::try_from_iter(columns.map(|(index, column)| (index.to_string(), column)))?;
            let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
            writer.write(&batch)?;
            self.0.entry(group).or_default().push((state.table, writer.into_inner()?));
        }
        Ok(())
    }

    /// Hands `restore` the table number and the columns of each batch that `worker` owns.
    pub fn read(
        &self,
        worker: usize,
        workers: usize,
        mut restore: impl FnMut(usize, &[ArrayRef]) -> Result<()>,
    ) -> Result<()> {
        let owned = self.0.iter().filter(|(group, _)| key_group::owner(**group, workers) == worker);
        for (table, stream) in owned.flat_map(|(_, streams)| streams) {
            for batch in StreamReader::try_new(stream.as_slice(), None)? {
                restore(*table, batch?.columns())?;
            }
        }
        Ok(())
    }
}
