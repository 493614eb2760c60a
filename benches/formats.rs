//! Times each format on one thread, reading and writing, on small and large messages.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use rillway::change::Changes;
use rillway::error::Result;
use rillway::format::{self, DecodeRequest, Site, Usage};
use rillway::options::{OptionMap, Options};
use rillway_udfs::Type;

/// Those with a schema registry differ from `avro` only in a message's first five bytes, or in an envelope.
const FORMATS: [&str; 6] = ["json", "debezium-json", "canal-json", "maxwell-json", "csv", "avro"];
const CELLS: usize = 40_000;
const TIME: Duration = Duration::from_millis(300);

/// Rows that have `groups` times a number, a text, a decimal and a timestamp.
fn rows(groups: usize) -> Result<RecordBatch> {
    let (count, mut random) = (CELLS / 4 / groups, fastrand::Rng::with_seed(1));
    let mut columns: Vec<ArrayRef> = Vec::new();
    for _ in 0..groups {
        let mut numbers = |most: i64| Vec::from_iter((0..count).map(|_| random.i64(0..most)));
        let (ids, cents, times) = (numbers(10_000_000), numbers(1_000_000), numbers(2_000_000_000_000));
        let text = |_| String::from_iter((0..random.usize(5..40)).map(|_| char::from(b"aeinrst "[random.usize(..8)])));
        columns.push(Arc::new(StringArray::from_iter_values((0..count).map(text))));
        columns.push(Arc::new(Int64Array::from(ids)));
        columns.push(Arc::new(
            Decimal128Array::from_iter_values(cents.into_iter().map(i128::from)).with_precision_and_scale(10, 2)?,
        ));
        columns.push(Arc::new(TimestampMillisecondArray::from(times)));
    }
    Ok(RecordBatch::try_from_iter(
        columns.into_iter().enumerate().map(|(at, column)| (format!("column_{at}"), column)),
    )?)
}

/// In nanoseconds.
fn fastest(mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while start.elapsed() < TIME {
        let began = Instant::now();
        run()?;
        best = best.min(began.elapsed());
    }
    Ok(best.as_nanos() as f64)
}

fn report(name: &str, rows: &RecordBatch) -> Result<()> {
    let column = |field: &Arc<arrow::datatypes::Field>| Ok((field.name().clone(), Type::of(field)?));
    let columns: Vec<_> = rows.schema().fields().iter().map(column).collect::<Result<_>>()?;
    let format = format::create(name, "", &Options::new(&OptionMap::new()), &Site::default())?;
    let (mut encoder, changes) = (format.encoder(&columns)?, Changes::inserts(rows.clone()));
    let projection = (0..columns.len()).map(|at| (at, Usage::Whole)).collect();
    let mut decoder =
        format.decoder(&DecodeRequest { columns, projection, metadata: Vec::new(), primary_key: None })?;
    let messages = encoder.encode(&changes)?;
    let mut read = || {
        messages.iter().try_for_each(|message| decoder.decode(message).map(drop))?;
        decoder.finish()
    };
    assert_eq!(read()?.columns, rows.columns(), "{name} reads back what it wrote");
    let (reading, writing) = (fastest(|| read().map(drop))?, fastest(|| encoder.encode(&changes).map(drop))?);
    let (bytes, count) = (messages.value_data().len() as f64, rows.num_rows() as f64);
    let times = |time: f64| format!("{:.0} | {:.2}", time / count, time / bytes);
    println!("| `{name}` | {:.0} | {} | {} |", bytes / count, times(reading), times(writing));
    Ok(())
}

fn main() -> Result<()> {
    println!(
        "| Format | Bytes | Read, ns | For a byte | Write, ns | For a byte |\n| --- | --: | --: | --: | --: | --: |"
    );
    [rows(1)?, rows(50)?].iter().try_for_each(|rows| FORMATS.iter().try_for_each(|name| report(name, rows)))
}
