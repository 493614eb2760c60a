//! What a connector that can be read provides.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Counters, Counts, Rejections, Sink, WatermarkOptions};
use crate::change::Changes;
use crate::error::{Code, Error, Result};
use crate::format::Usage;

/// What changes a source gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Changelog {
    Append,
    /// A retraction holds the whole row that it takes back.
    Retract,
    /// An added row replaces the row of its primary key, and a retraction removes that row.
    Upsert,
}

/// Its methods that return a `Result` may wait on the network.
pub trait Source: Debug + Send + Sync {
    /// What it reads, by which a checkpoint's offsets find it again.
    fn name(&self) -> String;

    fn changelog(&self) -> Changelog {
        Changelog::Append
    }

    /// Whether its upserts may hold [`crate::unchanged`] values, and [`Changes::truncate_table`].
    fn refers_back(&self) -> bool {
        false
    }

    /// Whether it starts at the present and has no bound, so that a query that ends would find nothing.
    fn has_no_past(&self) -> bool {
        false
    }

    /// The error for such a query.
    fn cannot_end(&self, table: &str) -> Error {
        cannot_end(&format!("table {table}, which starts at the latest offset and so has no past"))
    }

    fn watermark_options(&self) -> WatermarkOptions {
        WatermarkOptions::default()
    }

    /// Fixes where reading starts and ends, unless a checkpoint has `stored` that. Returns `context.readers` readers.
    fn open(&self, scan: &Scan, context: &ReadContext, stored: Option<&[Split]>) -> Result<Vec<Box<dyn Reader>>>;

    /// Where [`Reading::dead_letters`] go.
    fn dead_letters(&self) -> Option<Arc<dyn Sink>> {
        None
    }

    /// How many offsets each split has yet to read.
    fn lag(&self, splits: &[Split]) -> Result<Vec<i64>> {
        Ok(splits.iter().map(|split| split.end - split.next).collect())
    }

    /// Whether all that `splits` count as read would be there again after a crash. A job's checkpoint waits for that.
    /// It does not wait on the network.
    fn is_lasting(&self, _splits: &[Split]) -> Result<bool> {
        Ok(true)
    }

    /// Finds rows by these stored columns, if it can.
    fn lookup(&self, _key: &[usize]) -> Option<Box<dyn Lookup>> {
        None
    }

    /// Lets other tools see how far a job has come.
    fn bookmark(&self) -> Result<Option<Box<dyn Bookmark>>> {
        Ok(None)
    }
}

pub trait Lookup: Send + Sync {
    /// For each key a ROW of the stored columns, which are all NULL if it has no row. It waits on the network.
    fn find(&self, keys: &RecordBatch) -> Result<ArrayRef>;
}

pub trait Bookmark: Send + Sync {
    fn save(&self, splits: &[Split]) -> Result<()>;
}

/// The columns that a query reads. From a source of upserts they include the primary key.
#[derive(Debug, Clone)]
pub struct Scan {
    pub columns: Vec<ScanColumn>,
    pub schema: SchemaRef,
}

#[derive(Debug, Clone)]
pub enum ScanColumn {
    /// By position in [`super::Layout::columns`].
    Physical(usize, Usage),
    Metadata(String),
}

/// What all the sources of one query share.
#[derive(Debug)]
pub struct ReadContext {
    pub readers: usize,
    /// Whether the query ends at the data that is there now.
    pub ending: bool,
    /// Where each partition ended when the query first looked, so that two scans of a topic agree.
    pub(super) ends: Mutex<HashMap<String, i64>>,
    /// Deals partitions out in turn across all sources, so that small topics do not all fall to the first reader.
    pub(super) turn: Arc<AtomicUsize>,
}

impl ReadContext {
    pub fn new(readers: usize, ending: bool) -> Self {
        ReadContext { readers, ending, ends: Mutex::default(), turn: Arc::default() }
    }
}

/// A partition, and the offsets in it that are still to be read. Checkpoints store it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub topic: String,
    pub partition: i32,
    /// Of the cluster in which the offsets count, if it has one.
    pub cluster_id: Option<String>,
    pub next: i64,
    pub end: i64,
    /// The latest that its rows have given, in milliseconds. Whoever drives the reader keeps it.
    pub watermark: Option<i64>,
}

impl Split {
    pub const UNBOUNDED: i64 = i64::MAX;

    pub fn is_done(&self) -> bool {
        self.next >= self.end
    }

    pub fn locate(&self, error: Error, offset: i64) -> Error {
        error.detail(format!("topic {}, partition {}, offset {offset}", self.topic, self.partition))
    }
}

/// One thread makes all the calls, at least once a [`super::TICK`] while it wants rows.
pub trait Reader: Send {
    /// Takes what has arrived, which is a bounded amount. When more arrives, the reader unparks the thread.
    /// On an error, `out` still gets the rows before it, and the splits stand just after those.
    fn read(&mut self, out: &mut Reading) -> Result<()>;

    /// Splits are only ever added.
    fn splits(&mut self) -> &mut [Split];

    /// Whether the split is known to have nothing more for now.
    fn is_caught_up(&self, _split: usize) -> bool {
        false
    }

    /// Whether it has read all that was there when it was opened. One that is finished need not say so.
    fn has_read_past(&self) -> bool {
        false
    }
}

#[derive(Default)]
pub struct Reading {
    pub batches: Vec<Fetched>,
    /// Bad messages, as [`Source::dead_letters`] takes them.
    pub dead_letters: Vec<Changes>,
    pub counts: Counts,
    pub rejections: Rejections,
    /// Whether a split has moved on, which it can without a row.
    pub has_advanced: bool,
    pub is_finished: bool,
}

pub struct Fetched {
    pub changes: Changes,
    /// For each row, its place in [`Reader::splits`].
    pub splits: Vec<u32>,
}

impl Fetched {
    /// Keeps the rows before `at`, and returns the rest.
    pub fn split_off(&mut self, at: usize) -> Fetched {
        let Changes { rows, ops } = &mut self.changes;
        let rest =
            Changes { rows: rows.slice(at, rows.num_rows() - at), ops: ops.as_mut().map(|ops| ops.split_off(at)) };
        *rows = rows.slice(0, at);
        Fetched { changes: rest, splits: self.splits.split_off(at) }
    }
}

impl Reading {
    pub fn report_to(&mut self, counters: &Counters) {
        counters.add(self.counts);
        counters.reject(std::mem::take(&mut self.rejections));
    }
}

/// The error for an ending query on a table whose past it cannot read. `why` completes the message.
pub fn cannot_end(why: &str) -> Error {
    Code::InvalidQuery.with(format!("a query that ends cannot read {why}")).hint(
        "to follow the stream, end the query with EMIT CHANGES; to read the topic from its start, \
         write /*+ OPTIONS('scan.startup.mode' = 'earliest-offset') */ after the table's name",
    )
}
