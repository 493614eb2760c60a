//! The `datagen` and `faker` sources, which make rows up.

mod faker;
mod generator;
mod options;
mod random;

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch, StructArray};
use arrow::datatypes::Fields;
use fastrand::Rng;

use self::generator::{Generator, Style};
use self::options::{RATE, ROWS};
use super::{
    Connector, Fetched, Layout, Lookup, ReadContext, Reader, Reading, Scan, ScanColumn, Sink, Source, Split,
    WatermarkOptions,
};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::{Code, Error, Result};
use crate::options::{Options, invalid_value};

const BATCH_BYTES: usize = 4 << 20;

#[derive(Debug, Clone)]
struct Datagen {
    name: &'static str,
    fields: Fields,
    columns: Arc<[Generator]>,
    rows_per_second: i64,
    rows: i64,
    watermarks: WatermarkOptions,
}

pub fn create(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    table(&random::DATAGEN, layout, options)
}

pub fn create_faker(layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    let table = table(&faker::FAKER, layout, options)?;
    // Tutorials have expressions for computed columns.
    options.under("fields.").ignore_unasked(".expression", "the table stores no such column");
    Ok(table)
}

#[cfg(test)]
pub fn reference() -> Vec<crate::options::Row> {
    [options::reference(), crate::options::rows_under("fields.NAME.", options::field::reference())].concat()
}

fn table(style: &Style, layout: &Layout, options: &Options) -> Result<Arc<dyn Connector>> {
    let mut rows = options.get(&ROWS)?.unwrap_or(Split::UNBOUNDED);
    let column =
        |(name, of): &(String, _)| Generator::new(style, of, options.under(&format!("fields.{name}.")), &mut rows);
    let columns: Arc<[_]> = layout.columns.iter().map(column).collect::<Result<_>>()?;
    if let Some(column) = layout.not_null.iter().find(|column| columns[**column].null_rate > 0.0) {
        return Err(Code::InvalidOption
            .with(format!("{} is NOT NULL, and so can have no 'null-rate'", layout.columns[*column].0)));
    }
    let watermarks = WatermarkOptions::read(options)?;
    match options.require(&RATE)? {
        0 => Err(invalid_value(RATE.key, "0", "1 or more")),
        rows_per_second => Ok(Arc::new(Datagen {
            name: style.name,
            fields: layout.columns.iter().map(|(name, of)| of.field(name)).collect(),
            columns,
            rows_per_second,
            rows,
            watermarks,
        })),
    }
}

impl Connector for Datagen {
    fn source(self: Arc<Self>) -> Result<Option<Arc<dyn Source>>> {
        Ok(Some(self))
    }

    fn sink(self: Arc<Self>) -> Result<Arc<dyn Sink>> {
        Err(Code::WrongObjectType.with(format!("a '{}' table can only be read", self.name)))
    }
}

impl Source for Datagen {
    fn name(&self) -> String {
        self.name.to_owned()
    }

    fn has_no_past(&self) -> bool {
        self.rows == Split::UNBOUNDED
    }

    fn cannot_end(&self, table: &str) -> Error {
        Code::InvalidQuery
            .with(format!("a query that ends cannot read table {table}, which makes rows for ever"))
            .hint("end the query with LIMIT or EMIT CHANGES, or give the table a 'number-of-rows'")
    }

    fn watermark_options(&self) -> WatermarkOptions {
        self.watermarks.clone()
    }

    fn lookup(&self, key: &[usize]) -> Option<Box<dyn Lookup>> {
        (self.name == faker::FAKER.name).then(|| Box::new(MadeUp { table: self.clone(), key: key.to_vec() }) as _)
    }

    fn open(&self, scan: &Scan, context: &ReadContext, stored: Option<&[Split]>) -> Result<Vec<Box<dyn Reader>>> {
        let new = Split {
            topic: self.name.to_owned(),
            partition: 0,
            cluster_id: None,
            next: 0,
            end: self.rows,
            watermark: None,
        };
        let mut splits = vec![Split { end: self.rows, ..stored.and_then(<[Split]>::first).cloned().unwrap_or(new) }];
        let reader = |_| {
            let (table, scan, splits) = (self.clone(), scan.clone(), std::mem::take(&mut splits));
            let started = (!context.ending).then(Instant::now);
            Box::new(DatagenReader { table, scan, splits, started, made: 0, random: Rng::new() }) as _
        };
        Ok((0..context.readers).map(reader).collect())
    }
}

/// Every key has a row.
struct MadeUp {
    table: Datagen,
    key: Vec<usize>,
}

impl Lookup for MadeUp {
    fn find(&self, keys: &RecordBatch) -> Result<ArrayRef> {
        let column = |(at, column): (usize, &Generator)| match self.key.iter().position(|own| *own == at) {
            Some(part) => Ok(keys.column(part).clone()),
            None => column.make(0, keys.num_rows(), &mut Rng::new()),
        };
        let columns = self.table.columns.iter().enumerate().map(column).collect::<Result<_>>()?;
        Ok(Arc::new(StructArray::try_new(self.table.fields.clone(), columns, None)?))
    }
}

struct DatagenReader {
    table: Datagen,
    scan: Scan,
    /// One, for the reader that makes the rows.
    splits: Vec<Split>,
    /// A query that ends has no rate to keep.
    started: Option<Instant>,
    made: i64,
    random: Rng,
}

impl DatagenReader {
    /// Each second's rows may come at its start.
    fn allowance(&self) -> i64 {
        let due =
            |started: Instant| (started.elapsed().as_secs() as i64 + 1).saturating_mul(self.table.rows_per_second);
        self.started.map_or(i64::MAX, due) - self.made
    }
}

impl Reader for DatagenReader {
    fn read(&mut self, out: &mut Reading) -> Result<()> {
        let row_bytes: usize = self.table.columns.iter().map(|column| column.bytes).sum();
        let most = self.allowance().min((BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS) as i64);
        for split in self.splits.iter_mut().filter(|split| !split.is_done() && most > 0) {
            let rows = most.min(split.end - split.next) as usize;
            let read = self.scan.columns.iter().filter_map(|column| match column {
                ScanColumn::Physical(at, _) => Some(self.table.columns[*at].make(split.next, rows, &mut self.random)),
                ScanColumn::Metadata(_) => None,
            });
            let changes = Changes::inserts(batch(&self.scan.schema, read.collect::<Result<_>>()?, rows)?);
            out.batches.push(Fetched { changes, splits: vec![0; rows] });
            out.counts.rows_in += rows as u64;
            (split.next, self.made, out.has_advanced) = (split.next + rows as i64, self.made + rows as i64, true);
        }
        out.is_finished = self.splits.iter().all(Split::is_done);
        Ok(())
    }

    fn splits(&mut self) -> &mut [Split] {
        &mut self.splits
    }

    fn is_caught_up(&self, _: usize) -> bool {
        self.allowance() <= 0
    }

    fn has_read_past(&self) -> bool {
        self.table.has_no_past()
    }
}
