//! Turns rows into lines, sorted by the folder that they go to.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, LargeBinaryArray, RecordBatch, StringArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, UInt32Type};
use bytes::Bytes;
use hashbrown::HashMap;

use super::FileTable;
use crate::change::Changes;
use crate::connector::{GiveUp, Writer};
use crate::error::Result;
use crate::format::Encoder;

/// What passes from here to the committer, as a batch of one row that a checkpoint may store.
pub enum Piece {
    /// `due` is when the folder is complete.
    Lines { folder: String, lines: Bytes, due: i64 },
    /// `place` is the worker's number, and how many there are.
    Watermark { place: (usize, usize), watermark: i64 },
}

impl Piece {
    fn into_changes(self) -> Result<Changes> {
        let (time, mut columns): (_, Vec<(_, ArrayRef)>) = match self {
            Piece::Lines { folder, lines, due } => {
                let lines = LargeBinaryArray::try_new(OffsetBuffer::from_lengths([lines.len()]), lines.into(), None)?;
                (due, vec![("folder", Arc::new(StringArray::from(vec![folder]))), ("lines", Arc::new(lines))])
            }
            Piece::Watermark { place, watermark } => {
                let number = |number| Arc::new(UInt32Array::from(vec![number as u32])) as ArrayRef;
                (watermark, vec![("worker", number(place.0)), ("workers", number(place.1))])
            }
        };
        columns.push(("time", Arc::new(Int64Array::from(vec![time]))));
        Ok(Changes::inserts(RecordBatch::try_from_iter(columns)?))
    }

    pub fn of(row: &RecordBatch) -> Piece {
        let time = row.column(2).as_primitive::<Int64Type>().value(0);
        let Some(folder) = row.column(0).as_string_opt::<i32>() else {
            let number = |column| row.column(column).as_primitive::<UInt32Type>().value(0) as usize;
            return Piece::Watermark { place: (number(0), number(1)), watermark: time };
        };
        let lines = Bytes::copy_from_slice(row.column(1).as_binary::<i64>().value(0));
        Piece::Lines { folder: folder.value(0).to_owned(), lines, due: time }
    }
}

pub struct Encode {
    table: Arc<FileTable>,
    encoder: Box<dyn Encoder>,
    place: (usize, usize),
    /// If it has risen since it was last passed on.
    watermark: Option<i64>,
    passed_watermark: i64,
    next: Box<dyn Writer>,
}

impl Encode {
    pub fn new(table: &Arc<FileTable>, place: (usize, usize), next: Box<dyn Writer>) -> Result<Self> {
        let encoder = table.format.encoder(&table.fields())?;
        Ok(Encode { table: table.clone(), encoder, place, watermark: None, passed_watermark: i64::MIN, next })
    }

    fn pass_watermark(&mut self, give_up: GiveUp) -> Result<()> {
        let Some(watermark) = self.watermark.take() else { return Ok(()) };
        self.passed_watermark = watermark;
        self.next.write(&Piece::Watermark { place: self.place, watermark }.into_changes()?, give_up)
    }
}

impl Writer for Encode {
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()> {
        let table = &self.table;
        let messages =
            self.encoder.encode(&Changes { rows: changes.rows.project(&table.in_files)?, ops: changes.ops.clone() })?;
        let keys = changes.columns(&table.layout.partition_key);
        let keys: Vec<_> = keys.iter().map(|key| cast(key, &DataType::Utf8)).collect::<Result<_, _>>()?;
        let keys: Vec<_> = keys.iter().map(|key| key.as_string::<i32>()).collect();
        let values = |row| keys.iter().map(move |key| key.is_valid(row).then(|| key.value(row)));
        let (mut folders, mut start) = (HashMap::<_, Vec<u8>>::new(), 0);
        // Neighbours tend to share a folder.
        while start < changes.len() {
            let end = (start + 1..changes.len()).find(|row| !values(*row).eq(values(start))).unwrap_or(changes.len());
            let lines = folders.entry(table.partitioning.texts(values(start))).or_default();
            lines.reserve((messages.offsets()[end] - messages.offsets()[start]) as usize + 3 * (end - start));
            for row in start..end {
                // CSV's one empty field, which an empty line would lose.
                lines.extend_from_slice(if messages.value(row).is_empty() { b"\"\"" } else { messages.value(row) });
                lines.push(b'\n');
            }
            start = end;
        }
        for (texts, lines) in folders {
            let due = table.trigger.as_ref().map_or(Ok(0), |trigger| trigger.due(&texts))?;
            let piece = Piece::Lines { folder: table.partitioning.folder(&texts)?, lines: lines.into(), due };
            self.next.write(&piece.into_changes()?, give_up)?;
        }
        Ok(())
    }

    fn advance(&mut self, watermark: i64) {
        self.watermark = (watermark > self.passed_watermark && self.table.trigger.is_some()).then_some(watermark);
    }

    fn check(&mut self) -> Result<()> {
        self.next.check()
    }

    fn flush(&mut self, give_up: GiveUp) -> Result<()> {
        self.pass_watermark(give_up)?;
        self.next.flush(give_up)
    }
}
