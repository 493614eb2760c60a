//! The `sys` tables, in which the server shows its own state. Each column is one declaration.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use rillway_udfs::Type;

use crate::catalog::SystemTable;
use crate::connector::{Rejection, Split, ValuesSource};
use crate::error::Result;
use crate::runtime::{Job, Jobs};

pub enum Cell<R> {
    Text(fn(&R) -> Option<String>),
    Int(fn(&R) -> i32),
    BigInt(fn(&R) -> Option<i64>),
    /// In milliseconds since 1970.
    Instant(fn(&R) -> Option<i64>),
}

use Cell::{BigInt, Instant, Int, Text};

type Columns<R> = [(&'static str, Cell<R>)];

const JOBS: &Columns<Arc<Job>> = &[
    ("id", Text(|job| Some(job.id.clone()))),
    ("name", Text(|job| Some(job.name()))),
    ("state", Text(|job| Some(job.state().to_owned()))),
    ("started", Instant(|job| Some(job.started_at()))),
    ("error", Text(|job| Some(job.error()?.to_string()))),
    ("rows_in", BigInt(|job| Some(job.status.counters.get().rows_in as i64))),
    ("rows_out", BigInt(|job| Some(job.status.counters.get().rows_out as i64))),
    ("skipped", BigInt(|job| Some(job.status.counters.get().skipped_messages as i64))),
    ("nulled", BigInt(|job| Some(job.status.counters.get().nulled_fields as i64))),
    ("late", BigInt(|job| Some(job.status.counters.get().late_rows as i64))),
    ("watermark", Instant(|job| job.status.watermark())),
    ("state_size", BigInt(|job| Some(job.status.checkpoint.lock().as_ref()?.state_bytes as i64))),
    ("checkpoints", BigInt(|job| Some(job.status.checkpoint.lock().as_ref()?.number as i64))),
    ("last_checkpoint", Instant(|job| Some(job.status.checkpoint.lock().as_ref()?.taken_at))),
    ("parallelism", BigInt(|job| Some(job.pipeline()?.workers as i64))),
    ("savepoint", Text(|job| job.savepoint())),
];

/// Flink's columns, and the error.
pub fn show_jobs(jobs: &Jobs) -> Vec<(&'static str, ArrayRef)> {
    let names = [super::JOB_ID, "job name", "status", "start time", "error"];
    names.into_iter().zip(arrays(JOBS, &jobs.list()).map(|(_, array)| array)).collect()
}

struct Partition {
    job: String,
    table: String,
    split: Split,
    lag: Option<i64>,
}

const PARTITIONS: &Columns<Partition> = &[
    ("job_id", Text(|row| Some(row.job.clone()))),
    ("table_name", Text(|row| Some(row.table.clone()))),
    ("topic", Text(|row| Some(row.split.topic.clone()))),
    ("partition", Int(|row| row.split.partition)),
    ("offset", BigInt(|row| Some(row.split.next))),
    ("lag", BigInt(|row| row.lag)),
    ("watermark", Instant(|row| row.split.watermark)),
];

/// The lag is asked of Kafka now: what a job last heard is stale just when it is stuck.
fn partitions(jobs: &Jobs) -> Vec<Partition> {
    let pipelines: Vec<_> = jobs.list().into_iter().filter_map(|job| Some((job.pipeline()?, job))).collect();
    let reads = pipelines
        .iter()
        .flat_map(|(pipeline, job)| pipeline.reads().into_iter().enumerate().map(move |read| (job, read)));
    std::thread::scope(|threads| {
        let look = |(job, (source, read)): (&'_ Arc<Job>, (usize, &'_ crate::plan::Read))| {
            let shares = job
                .status
                .splits
                .lock()
                .range((source, 0)..(source + 1, 0))
                .flat_map(|(_, splits)| splits.clone())
                .collect();
            let (job, table, source) = (job.id.clone(), read.table.clone(), read.source.clone());
            threads.spawn(move || {
                let mut splits: Vec<Split> = shares;
                splits.sort_by_key(|split| (split.topic.clone(), split.partition));
                let mut lags = source.lag(&splits).unwrap_or_default().into_iter();
                let row = |split| Partition { job: job.clone(), table: table.clone(), split, lag: lags.next() };
                splits.into_iter().map(row).collect::<Vec<_>>()
            })
        };
        let looks: Vec<_> = reads.map(look).collect();
        looks
            .into_iter()
            .flat_map(|look| look.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

const REJECTED: &Columns<(String, Rejection)> = &[
    ("job_id", Text(|(job, _)| Some(job.clone()))),
    ("seen", Instant(|(_, bad)| Some(bad.seen_at))),
    ("topic", Text(|(_, bad)| Some(bad.topic.clone()))),
    ("partition", Int(|(_, bad)| bad.partition)),
    ("offset", BigInt(|(_, bad)| Some(bad.offset))),
    ("action", Text(|(_, bad)| Some(bad.action.to_owned()))),
    ("reason", Text(|(_, bad)| Some(bad.reason.clone()))),
    ("message", Text(|(_, bad)| bad.excerpt.clone())),
];

fn rejected(jobs: &Jobs) -> Vec<(String, Rejection)> {
    let of_job = |job: Arc<Job>| job.status.counters.rejections().into_iter().map(move |bad| (job.id.clone(), bad));
    jobs.list().into_iter().flat_map(of_job).collect()
}

pub fn tables(jobs: &Jobs) -> Vec<(&'static str, SystemTable)> {
    vec![
        ("jobs", table(JOBS, jobs, Jobs::list)),
        ("partitions", table(PARTITIONS, jobs, partitions)),
        ("rejected", table(REJECTED, jobs, rejected)),
    ]
}

fn table<R>(columns: &'static Columns<R>, jobs: &Jobs, rows: fn(&Jobs) -> Vec<R>) -> SystemTable {
    let of = |cell: &Cell<R>| match cell {
        Text(_) => Type::STRING,
        Int(_) => Type::Int,
        BigInt(_) => Type::BigInt,
        Instant(_) => Type::TimestampLtz(3),
    };
    let jobs = jobs.clone();
    let read = move || -> Result<RecordBatch> {
        Ok(RecordBatch::try_from_iter_with_nullable(
            arrays(columns, &rows(&jobs)).map(|(name, array)| (name, array, true)),
        )?)
    };
    SystemTable {
        columns: columns.iter().map(|(name, cell)| ((*name).to_owned(), of(cell))).collect(),
        source: Arc::new(ValuesSource(Box::new(read))),
    }
}

fn arrays<R>(columns: &Columns<R>, rows: &[R]) -> impl Iterator<Item = (&'static str, ArrayRef)> {
    columns.iter().map(|(name, cell)| {
        let array: ArrayRef = match cell {
            Text(of) => Arc::new(rows.iter().map(of).collect::<StringArray>()),
            Int(of) => Arc::new(Int32Array::from_iter_values(rows.iter().map(of))),
            BigInt(of) => Arc::new(rows.iter().map(of).collect::<Int64Array>()),
            Instant(of) => Arc::new(rows.iter().map(of).collect::<TimestampMillisecondArray>().with_timezone("UTC")),
        };
        (*name, array)
    })
}
