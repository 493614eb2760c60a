//! Encodes rows, sorted by the folder that they go to.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, LargeBinaryArray, RecordBatch, StringArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, take_arrays};
use arrow::datatypes::{DataType, Int64Type, UInt32Type};
use bytes::Bytes;
use hashbrown::HashMap;

use super::{FileFormat, FileTable};
use crate::change::Changes;
use crate::connector::{GiveUp, Writer};
use crate::error::Result;
use crate::format::Encoder;

/// What passes from here to the committer, as a batch of one row that a checkpoint may store.
pub enum Piece {
    /// `lines` is a part of a text file, or a piece for a Parquet file. `due` is when the folder is complete.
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
    /// For files of lines.
    encoder: Option<Box<dyn Encoder>>,
    place: (usize, usize),
    /// If it has risen since it was last passed on.
    watermark: Option<i64>,
    passed_watermark: i64,
    next: Box<dyn Writer>,
}

impl Encode {
    pub fn new(table: &Arc<FileTable>, place: (usize, usize), next: Box<dyn Writer>) -> Result<Self> {
        let encoder = match &table.format {
            FileFormat::Lines(format) => Some(format.encoder(&table.fields)?),
            FileFormat::Parquet(_) => None,
        };
        Ok(Encode { table: table.clone(), encoder, place, watermark: None, passed_watermark: i64::MIN, next })
    }

    fn pass_watermark(&mut self, give_up: GiveUp) -> Result<()> {
        let Some(watermark) = self.watermark.take() else { return Ok(()) };
        self.passed_watermark = watermark;
        self.next.write(&Piece::Watermark { place: self.place, watermark }.into_changes()?, give_up)
    }
}

fn lines(messages: &LargeBinaryArray, rows: &[u32]) -> Vec<u8> {
    let own = || rows.iter().map(|row| messages.value(*row as usize));
    let mut lines = Vec::with_capacity(own().map(|message| message.len() + 1).sum());
    for message in own() {
        // CSV's one empty field, which an empty line would lose.
        lines.extend_from_slice(if message.is_empty() { b"\"\"" } else { message });
        lines.push(b'\n');
    }
    lines
}

impl Writer for Encode {
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()> {
        let table = &self.table;
        let fields = Changes { rows: changes.rows.project(&table.in_files)?, ops: changes.ops.clone() };
        let messages = self.encoder.as_mut().map(|encoder| encoder.encode(&fields)).transpose()?;
        let keys = changes.columns(&table.layout.partition_key);
        let keys: Vec<_> = keys.iter().map(|key| cast(key, &DataType::Utf8)).collect::<Result<_, _>>()?;
        let keys: Vec<_> = keys.iter().map(|key| key.as_string::<i32>()).collect();
        let values = |row| keys.iter().map(move |key| key.is_valid(row).then(|| key.value(row)));
        let (mut folders, mut texts, mut start) = (HashMap::<Vec<_>, Vec<u32>>::new(), Vec::new(), 0);
        // Neighbours tend to share a folder.
        while start < changes.len() {
            let end = (start + 1..changes.len()).find(|row| !values(*row).eq(values(start))).unwrap_or(changes.len());
            texts.splice(.., table.partitioning.texts(values(start)));
            folders.entry_ref(&texts[..]).or_default().extend(start as u32..end as u32);
            start = end;
        }
        for (texts, rows) in folders {
            let lines = match &table.format {
                FileFormat::Parquet(parquet) => parquet
                    .piece(&table.fields, &take_arrays(fields.rows.columns(), &UInt32Array::from(rows), None)?)?,
                FileFormat::Lines(_) => messages.as_ref().map(|messages| lines(messages, &rows)).unwrap_or_default(),
            };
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
