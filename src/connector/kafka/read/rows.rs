//! Builds rows from messages: from the key, the value and the metadata.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayBuilder, ArrayRef, BooleanArray, UInt32Builder};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_not_null, take_arrays};
use arrow::datatypes::SchemaRef;

use super::faults::{Faults, Suspect};
use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::connector::kafka::message_layout::{MessageLayout, Part};
use crate::connector::kafka::metadata::{Metadata, MetadataColumn};
use crate::connector::kafka::native::Message;
use crate::connector::{Fetched, Reading, Scan, ScanColumn, Split};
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
    Metadata(Box<MetadataColumn>),
}

pub struct RowBuilder {
    schema: SchemaRef,
    origins: Vec<Origin>,
    value: Box<dyn Decoder>,
    key: Option<Keys>,
    tombstones_delete: bool,
    has_metadata: bool,
    refers_back: bool,
    /// Of the whole table.
    partition_count: Arc<AtomicUsize>,
    /// The NOT NULL columns that are read. If there are any, `suspects` has each message with its number of rows.
    required: Vec<usize>,
    suspects: Vec<(Suspect, usize)>,
    faults: Faults,
    /// Of each row.
    splits: Vec<u32>,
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
    pub fn new(layout: &MessageLayout, scan: &Scan, faults: Faults, partition_count: Arc<AtomicUsize>) -> Result<Self> {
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
                        Origin::Metadata(Box::new(MetadataColumn::new(key)))
                    }
                },
            });
        }
        let key = layout.key.as_ref().zip(key).map(|(part, request)| part.format.decoder(&request)).transpose()?;
        let is_required = |column: &usize| matches!(&scan.columns[*column], ScanColumn::Physical(at, _) if layout.table.not_null.contains(at));
        Ok(RowBuilder {
            required: (0..scan.columns.len()).filter(is_required).collect(),
            suspects: Vec::new(),
            schema: scan.schema.clone(),
            has_metadata: origins.iter().any(|origin| matches!(origin, Origin::Metadata(_))),
            origins,
            value: layout.value.format.decoder(&value)?,
            key: key.map(|decoder| {
                let (key_rows, value_rows) = Default::default();
                Keys { decoder, key_rows, value_rows, decoded_keys: 0, decoded_values: 0 }
            }),
            tombstones_delete: layout.tombstones_delete,
            refers_back: layout.refers_back(),
            partition_count,
            faults,
            splits: Vec::new(),
            bytes: 0,
        })
    }

    #[inline]
    pub fn append(&mut self, split: &Split, number: usize, message: &Message, out: &mut Reading) -> Result<()> {
        let value = message.value();
        let rows = match &mut self.key {
            None => self.value.decode(value),
            Some(keys) => keys.pair(message.key(), value, self.value.as_mut(), self.tombstones_delete),
        };
        self.bytes += value.map_or(0, <[u8]>::len);
        let tolerated = self.value.take_fault().or(self.key.as_mut().and_then(|keys| keys.decoder.take_fault()));
        let rows = match rows {
            Ok(rows) => rows,
            Err(error) => return self.faults.reject(split, Suspect::whole(message), error, out),
        };
        if let Some(fault) = tolerated {
            self.faults.tolerate(split, message, fault, out);
        }
        if !self.required.is_empty() && rows > 0 {
            let suspect =
                if self.faults.keeps_letters() { Suspect::whole(message) } else { Suspect::at(message.offset()) };
            self.suspects.push((suspect, rows));
        }
        if self.has_metadata {
            for origin in &mut self.origins {
                if let Origin::Metadata(column) = origin {
                    (0..rows).for_each(|_| column.append(&split.topic, message));
                }
            }
        }
        (0..rows).for_each(|_| self.splits.push(number as u32));
        Ok(())
    }

    #[inline]
    pub fn take_truncate(&mut self) -> bool {
        self.refers_back && self.value.take_truncate()
    }

    /// Ends the batch, and adds the truncate that a split has at `offset`.
    #[cold]
    pub fn truncate(&mut self, splits: &mut [Split], split: usize, offset: i64, out: &mut Reading) -> Result<()> {
        self.finish(splits, out)?;
        if self.partition_count.load(Relaxed) > 1 {
            let error = Code::External
                .with("cannot apply a truncate event: with several partitions, nothing tells which rows are before it")
                .hint("start reading after this message");
            return Err(splits[split].locate(error, offset));
        }
        out.batches.push(Fetched { changes: Changes::truncate_table(&self.schema)?, splits: vec![split as u32] });
        (splits[split].next, out.has_advanced) = (offset + 1, true);
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.splits.len() >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    pub fn finish(&mut self, splits: &mut [Split], out: &mut Reading) -> Result<()> {
        self.bytes = 0;
        let Decoded { columns: mut values, mut ops, .. } = count(self.value.finish()?, out);
        let mut keys = Vec::new();
        if let Some(pairs) = &mut self.key {
            let (key_rows, value_rows) = (pairs.key_rows.finish(), pairs.value_rows.finish());
            (pairs.decoded_keys, pairs.decoded_values) = (0, 0);
            keys = take_arrays(&count(pairs.decoder.finish()?, out).columns, &key_rows, None)?;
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
        let changes = Changes { rows: batch(&self.schema, columns, self.splits.len())?, ops };
        let mut fetched = Fetched { changes, splits: std::mem::take(&mut self.splits) };
        let outcome = self.enforce_not_null(&mut fetched, splits, out);
        out.counts.rows_in += fetched.changes.len() as u64;
        out.batches.extend(Some(fetched).filter(|fetched| !fetched.changes.is_empty()));
        self.faults.finish(out).and(outcome)
    }

    /// Takes out each message that adds a row with a NULL where there may be none. A delete may hold only the key.
    /// If that fails the query, the later messages go too, and their splits move back.
    fn enforce_not_null(&mut self, fetched: &mut Fetched, splits: &mut [Split], out: &mut Reading) -> Result<()> {
        let (suspects, changes) = (std::mem::take(&mut self.suspects), &fetched.changes);
        let nulls = |column: &usize| {
            Some((*column, changes.rows.column(*column).nulls().filter(|nulls| nulls.null_count() > 0)?))
        };
        let nulls: Vec<_> = self.required.iter().filter_map(nulls).collect();
        if nulls.is_empty() {
            return Ok(());
        }
        let (mut outcome, mut keep) = (Ok(()), Vec::new());
        for (suspect, rows) in suspects {
            let (split, offset) = (&mut splits[fetched.splits[keep.len()] as usize], suspect.offset);
            let added = || (keep.len()..keep.len() + rows).filter(|row| changes.op(*row).adds());
            let lacking = nulls.iter().find(|(_, nulls)| added().any(|row| nulls.is_null(row)));
            if let (Some((column, _)), Ok(())) = (lacking, &outcome) {
                let message = format!(
                    "column {} is NOT NULL, but a message has no value for it",
                    self.schema.field(*column).name()
                );
                outcome = self.faults.reject(split, suspect, Code::NotNullViolation.with(message), out);
            }
            if outcome.is_err() {
                split.next = split.next.min(offset);
            }
            keep.resize(keep.len() + rows, lacking.is_none() && outcome.is_ok());
        }
        fetched.splits = fetched.splits.iter().zip(&keep).filter_map(|(split, keep)| keep.then_some(*split)).collect();
        fetched.changes = fetched.changes.filter(&BooleanArray::from(keep))?;
        outcome
    }
}

fn count(decoded: Decoded, out: &mut Reading) -> Decoded {
    out.counts.skipped_messages += decoded.skipped_messages;
    out.counts.nulled_fields += decoded.nulled_fields;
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
