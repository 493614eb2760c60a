//! Builds rows from messages: from the key, the value and the metadata.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayBuilder, ArrayRef, UInt32Builder};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_not_null, take_arrays};
use arrow::datatypes::SchemaRef;

use super::message_layout::{MessageLayout, Part};
use super::metadata::{Metadata, MetadataColumn};
use super::native::Message;
use super::splits::Split;
use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::connector::{Counters, Scan, ScanColumn};
use crate::error::{Code, Result};
use crate::format::{DecodeRequest, Decoded, Decoder};

/// How much input goes into one batch, so that its columns stay in the processor's cache.
const BATCH_BYTES: usize = 4 << 20;

/// Where a column is found.
enum Origin {
    Value(usize),
    Key(usize),
    /// In the value, or where that has none, as a tombstone has not, in the key.
    ValueOrKey(usize, usize),
    Metadata(MetadataColumn),
}

pub struct RowBuilder {
    schema: SchemaRef,
    origins: Vec<Origin>,
    value: Box<dyn Decoder>,
    key: Option<Keys>,
    tombstones_delete: bool,
    has_metadata: bool,
    /// The NOT NULL columns that are read, and if there are any, the split and the offset of each row.
    required: Vec<usize>,
    positions: Vec<(usize, i64)>,
    counters: Arc<Counters>,
    rows: usize,
    bytes: usize,
}

/// A message gives a row for each pair of a row in its key and a row in its value. Either may be absent.
struct Keys {
    decoder: Box<dyn Decoder>,
    key_rows: UInt32Builder,
    value_rows: UInt32Builder,
    decoded_keys: u32,
    decoded_values: u32,
}

fn request(part: &Part) -> DecodeRequest {
    DecodeRequest { columns: part.fields.clone(), projection: Vec::new(), metadata: Vec::new(), primary_key: None }
}

impl RowBuilder {
    pub fn new(layout: &MessageLayout, scan: &Scan, counters: Arc<Counters>) -> Result<Self> {
        let (mut value, mut key) = (request(&layout.value), layout.key.as_ref().map(request));
        let in_value = |column: &usize| layout.value.position(*column);
        value.primary_key = layout.table.primary_key.as_ref().map(|key| key.iter().filter_map(in_value).collect());
        let physical = |column: &&ScanColumn| matches!(column, ScanColumn::Physical(at, _) if in_value(at).is_some());
        let value_width = scan.columns.iter().filter(physical).count();
        let lost = || Code::Internal.with("a column is in no part of the message");
        let mut origins = Vec::new();
        for column in &scan.columns {
            origins.push(match column {
                ScanColumn::Physical(column, usage) => {
                    let project = |request: &mut DecodeRequest, position| {
                        request.projection.push((position, usage.clone()));
                        request.projection.len() - 1
                    };
                    let from_value = in_value(column).map(|position| project(&mut value, position));
                    let in_key = layout.key.as_ref().and_then(|key| key.position(*column));
                    let in_key = in_key.filter(|_| from_value.is_none() || layout.tombstones_delete);
                    match (from_value, key.as_mut().zip(in_key).map(|(key, position)| project(key, position))) {
                        (Some(value), Some(key)) => Origin::ValueOrKey(value, key),
                        (Some(value), None) => Origin::Value(value),
                        (None, key) => Origin::Key(key.ok_or_else(lost)?),
                    }
                }
                ScanColumn::Metadata(name) => match name.strip_prefix("value.") {
                    Some(name) => {
                        let known = layout.value.format.metadata();
                        value.metadata.push(known.iter().find(|(key, _)| *key == name).ok_or_else(lost)?.0);
                        Origin::Value(value_width + value.metadata.len() - 1)
                    }
                    None => {
                        let key = Metadata::ALL.into_iter().find(|key| key.name() == name).ok_or_else(lost)?;
                        Origin::Metadata(MetadataColumn::new(key))
                    }
                },
            });
        }
        let key = layout.key.as_ref().zip(key).map(|(part, request)| part.format.decoder(&request)).transpose()?;
        let is_required = |column: &usize| matches!(&scan.columns[*column], ScanColumn::Physical(at, _) if layout.table.not_null.contains(at));
        Ok(RowBuilder {
            required: (0..scan.columns.len()).filter(is_required).collect(),
            positions: Vec::new(),
            schema: scan.schema.clone(),
            has_metadata: origins.iter().any(|origin| matches!(origin, Origin::Metadata(_))),
            origins,
            value: layout.value.format.decoder(&value)?,
            key: key.map(|decoder| {
                let (key_rows, value_rows) = Default::default();
                Keys { decoder, key_rows, value_rows, decoded_keys: 0, decoded_values: 0 }
            }),
            tombstones_delete: layout.tombstones_delete,
            counters,
            rows: 0,
            bytes: 0,
        })
    }

    #[inline]
    pub fn append(&mut self, splits: &[Split], split: usize, message: &Message) -> Result<()> {
        let value = message.value();
        let rows = match &mut self.key {
            None => self.value.decode(value),
            Some(keys) => keys.pair(message.key(), value, self.value.as_mut(), self.tombstones_delete),
        };
        let rows = rows.map_err(|error| splits[split].locate(error, message.offset()))?;
        if !self.required.is_empty() {
            self.positions.extend(std::iter::repeat_n((split, message.offset()), rows));
        }
        if self.has_metadata {
            for origin in &mut self.origins {
                if let Origin::Metadata(column) = origin {
                    (0..rows).for_each(|_| column.append(&splits[split].topic, message));
                }
            }
        }
        self.rows += rows;
        self.bytes += value.map_or(0, <[u8]>::len);
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    pub fn finish(&mut self, splits: &[Split], out: &mut Vec<Changes>) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let Decoded { columns: mut values, mut ops, .. } = count(self.value.finish()?, &self.counters);
        let mut keys = Vec::new();
        if let Some(pairs) = &mut self.key {
            let (key_rows, value_rows) = (pairs.key_rows.finish(), pairs.value_rows.finish());
            (pairs.decoded_keys, pairs.decoded_values) = (0, 0);
            keys = take_arrays(&count(pairs.decoder.finish()?, &self.counters).columns, &key_rows, None)?;
            values = take_arrays(&values, &value_rows, None)?;
            let op = |row: Option<u32>| {
                row.map_or(Op::Delete, |row| ops.as_ref().map_or(Op::Insert, |ops| ops[row as usize]))
            };
            ops = (self.tombstones_delete || ops.is_some()).then(|| value_rows.iter().map(op).collect());
        }
        let column = |origin: &mut Origin| -> Result<ArrayRef> {
            match origin {
                Origin::Value(at) => Ok(values[*at].clone()),
                Origin::Key(at) => Ok(keys[*at].clone()),
                Origin::ValueOrKey(value, key) => {
                    Ok(zip(&is_not_null(&values[*value])?, &values[*value], &keys[*key])?)
                }
                Origin::Metadata(column) => column.finish(),
            }
        };
        let columns = self.origins.iter_mut().map(column).collect::<Result<_>>()?;
        let mut changes = Changes { rows: batch(&self.schema, columns, rows)?, ops };
        let positions = std::mem::take(&mut self.positions);
        let fault = self.first_null(&changes).map(|(row, column)| {
            changes = changes.first(row);
            let message =
                format!("column {} is NOT NULL, but a message has no value for it", self.schema.field(column).name());
            splits[positions[row].0].locate(Code::NotNullViolation.with(message), positions[row].1)
        });
        self.counters.rows_in.fetch_add(changes.len() as u64, Relaxed);
        out.extend(Some(changes).filter(|changes| !changes.is_empty()));
        fault.map_or(Ok(()), Err)
    }

    /// The first added row with a NULL where there may be none, and that column. A delete may hold only the key.
    fn first_null(&self, changes: &Changes) -> Option<(usize, usize)> {
        let first_in = |column: &usize| {
            let nulls = changes.rows.column(*column).nulls().filter(|nulls| nulls.null_count() > 0)?;
            Some(((0..changes.len()).find(|row| nulls.is_null(*row) && changes.op(*row).adds())?, *column))
        };
        self.required.iter().filter_map(first_in).min()
    }
}

fn count(decoded: Decoded, counters: &Counters) -> Decoded {
    counters.skipped_messages.fetch_add(decoded.skipped_messages, Relaxed);
    counters.nulled_fields.fetch_add(decoded.nulled_fields, Relaxed);
    decoded
}

impl Keys {
    /// Decodes a message, and returns how many rows it gives.
    fn pair(
        &mut self,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        values: &mut dyn Decoder,
        deletes: bool,
    ) -> Result<usize> {
        let first_key = self.decoded_keys;
        self.decoded_keys += self.decoder.decode(key)? as u32;
        let mut key_rows = first_key..self.decoded_keys;
        let key_is_absent = key_rows.is_empty() && key.is_none_or(<[u8]>::is_empty);
        let (first_value, rows_before) = (self.decoded_values, self.key_rows.len());
        let is_delete = deletes && value.is_none();
        if !is_delete {
            self.decoded_values += values.decode(value)? as u32;
        }
        let value_rows = (first_value..self.decoded_values).map(Some).chain(is_delete.then_some(None));
        if key_rows.len() > 1 && self.decoded_values - first_value > 1 {
            return Err(Code::BadData.with("both the key and the value of a message hold several rows"));
        }
        for key_row in key_rows.by_ref().map(Some).chain(key_is_absent.then_some(None)) {
            for value_row in value_rows.clone() {
                self.key_rows.append_option(key_row);
                self.value_rows.append_option(value_row);
            }
        }
        Ok(self.key_rows.len() - rows_before)
    }
}
