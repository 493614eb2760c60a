//! Times each format on one thread, reading and writing, on small and large messages, and Flink's beside it.

#[path = "../../tests/integration/support/registry.rs"]
#[expect(dead_code, reason = "the tests use more of it than the benchmark does")]
mod registry;

use std::io::Write;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{
    ArrayRef, Decimal128Array, Int64Array, LargeBinaryArray, RecordBatch, StringArray, TimestampMillisecondArray,
    UInt32Array,
};
use arrow::compute::take_arrays;
use bytes::Bytes;
use clap::Parser;
use rillway::change::Changes;
use rillway::format::parquet::{Parquet, ParquetFile};
use rillway::format::{self, DecodeRequest, Site, Usage};
use rillway::options::{OptionMap, Options};
use rillway_udfs::Type;

/// As in the server.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Flink's distribution has these, and not the others.
const SHARED_FORMATS: [&str; 5] = ["json", "debezium-json", "canal-json", "maxwell-json", "csv"];
const AVRO_FORMATS: [&str; 3] = ["avro", "avro-confluent", "debezium-avro-confluent"];
const FLINK_TIMER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/formats/FlinkFormats.java");
const CELLS: usize = 40_000;
const FILE_BATCH_ROWS: usize = 2000;
const FILE_ROWS: usize = 10 * FILE_BATCH_ROWS;
const TIME: Duration = Duration::from_millis(300);

#[derive(Parser)]
struct Arguments {
    /// A folder of Flink's jars.
    #[arg(long)]
    flink: Option<String>,
    #[arg(long, hide = true)]
    bench: bool,
}

/// Rows that have `groups` times a number, a text, a decimal and a timestamp.
fn rows(groups: usize, count: usize) -> Result<RecordBatch> {
    let mut random = fastrand::Rng::with_seed(1);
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

/// One text of about `length` bytes in each row.
fn texts(length: usize) -> Result<RecordBatch> {
    let texts = (0..CELLS * 10 / length).map(|row| format!("{row:>length$}"));
    Ok(RecordBatch::try_from_iter([("text", Arc::new(StringArray::from_iter_values(texts)) as ArrayRef)])?)
}

fn request(rows: &RecordBatch) -> Result<DecodeRequest> {
    let column = |field: &Arc<arrow::datatypes::Field>| Ok((field.name().clone(), Type::of(field)?));
    let columns: Vec<_> = rows.schema().fields().iter().map(column).collect::<Result<_>>()?;
    let projection = (0..columns.len()).map(|at| (at, Usage::Whole)).collect();
    Ok(DecodeRequest { columns, projection, metadata: Vec::new(), primary_key: None })
}

/// `times` are those of reading and writing all the rows, and `flink` the same.
fn report(name: &str, rows: &RecordBatch, bytes: usize, times: [f64; 2], flink: Option<[f64; 2]>) {
    let (bytes, count) = (bytes as f64, rows.num_rows() as f64);
    let [reading, writing] = [0, 1].map(|at| {
        let ratio = flink.map(|flink| format!("{:.1}", flink[at] / times[at])).unwrap_or_default();
        format!("{:.0} | {:.2} | {ratio}", times[at] / count, times[at] / bytes)
    });
    println!("| `{name}` | {:.0} | {reading} | {writing} |", bytes / count);
}

fn time_messages(name: &str, rows: &RecordBatch, flink: Option<&str>) -> Result<()> {
    let (request, registry) = (request(rows)?, registry::Registry::start(&[]));
    let options = OptionMap::from([(format!("{name}.url"), registry.url)]);
    let site = Site { subject: Some("rows".to_owned()), ..Site::default() };
    let (format, changes) = (format::create(name, &Options::new(&options), &site)?, Changes::inserts(rows.clone()));
    let (mut encoder, mut decoder) = (format.encoder(&request.columns)?, format.decoder(&request)?);
    let messages = encoder.encode(&changes)?;
    let mut read = || {
        messages.iter().try_for_each(|message| decoder.decode(message).map(drop))?;
        decoder.finish()
    };
    assert_eq!(read()?.columns, rows.columns(), "{name} reads back what it wrote");
    let times = [fastest(|| Ok(read().map(drop)?))?, fastest(|| Ok(encoder.encode(&changes).map(drop)?))?];
    let flink = flink.map(|jars| time_flink(jars, name, &request, &messages)).transpose()?;
    report(name, rows, messages.value_data().len(), times, flink);
    Ok(())
}

fn time_flink(jars: &str, name: &str, request: &DecodeRequest, messages: &LargeBinaryArray) -> Result<[f64; 2]> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(&Vec::from_iter(messages.iter().flatten()).join(&b'\n'))?;
    let fields = Vec::from_iter(request.columns.iter().map(|(name, of)| format!("`{name}` {of}"))).join(", ");
    let mut java = Command::new("java");
    java.args(["-XX:+UseParallelGC", "-cp", &format!("{jars}/*"), FLINK_TIMER, name, &format!("ROW<{fields}>")]);
    let output = java.arg(file.path()).output()?;
    let times = String::from_utf8(output.stdout)?.lines().filter_map(|line| line.parse().ok()).collect::<Vec<_>>();
    times.try_into().map_err(|_| String::from_utf8_lossy(&output.stderr).into())
}

/// All the rows are one file. As in a sink, they come a batch at a time.
fn time_parquet(rows: &RecordBatch, compression: &str) -> Result<()> {
    let options = OptionMap::from([("parquet.compression".to_owned(), compression.to_owned())]);
    let (request, parquet) = (request(rows)?, Parquet::new(&Options::new(&options))?);
    let piece = |start: usize| {
        let batch = UInt32Array::from_iter_values((start as u32..).take(FILE_BATCH_ROWS));
        Ok(parquet.piece(&request.columns, &take_arrays(rows.columns(), &batch, None)?)?.into())
    };
    let pieces = || (0..rows.num_rows()).step_by(FILE_BATCH_ROWS).map(piece).collect::<Result<Vec<_>>>();
    let write = || -> Result<_> { Ok(parquet.file(&pieces()?)?) };
    let file = Bytes::from(write()?);
    let read = || -> Result<_> {
        let whole = file.clone();
        let fetch = move |range: std::ops::Range<u64>| Ok(whole.slice(range.start as usize..range.end as usize));
        let (mut file, mut count) = (ParquetFile::open(file.len() as u64, Box::new(fetch), &request, 0)?, 0);
        while count < rows.num_rows() {
            count += file.read()?.1;
        }
        Ok(())
    };
    report(&format!("parquet {compression}"), rows, file.len(), [fastest(read)?, fastest(|| write().map(drop))?], None);
    Ok(())
}

fn main() -> Result<()> {
    let Arguments { flink, bench: true } = Arguments::parse() else { return Ok(()) };
    let runtime = tokio::runtime::Runtime::new()?;
    let _for_the_registry = runtime.enter();
    println!("| Format | Bytes | Read, ns | For a byte | Ratio | Write, ns | For a byte | Ratio |");
    println!("| --- | --: | --: | --: | --: | --: | --: | --: |");
    for (groups, texts) in [(1, texts(100)?), (50, texts(5000)?)] {
        let (rows, file) = (rows(groups, CELLS / 4 / groups)?, rows(groups, FILE_ROWS)?);
        SHARED_FORMATS.iter().try_for_each(|name| time_messages(name, &rows, flink.as_deref()))?;
        AVRO_FORMATS.iter().try_for_each(|name| time_messages(name, &rows, None))?;
        ["uncompressed", "snappy"].iter().try_for_each(|compression| time_parquet(&file, compression))?;
        time_messages("raw", &texts, flink.as_deref())?;
    }
    Ok(())
}
