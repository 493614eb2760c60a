//! A table as DataFusion sees it. For a query that ends, its scan is bounded, and a changelog is folded into its table.

use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::{TableType, source_as_provider};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableScan};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use parking_lot::Mutex;
use tokio::sync::mpsc::Sender;

use super::EndingContext;
use crate::change::Changes;
use crate::connector::{
    Changelog, Counters, Reader, Reading, Scan, ScanColumn, Source, TICK, WatermarkOptions, Writer,
};
use crate::error::{Code, Error, Result};
use crate::format::Usage;
use crate::operator::{Consolidate, Operator, Upsert, finish};

#[derive(Debug, Clone)]
pub struct Provider {
    pub source: Arc<dyn Source>,
    /// Scans with the same one give the same rows, and so can be shared.
    pub identity: Option<u64>,
    /// The stored columns in order, and then the metadata.
    pub columns: Vec<ScanColumn>,
    pub schema: SchemaRef,
    pub primary_key: Option<Vec<usize>>,
    pub event_time: Option<EventTime>,
    /// Whether the session gives state a time to live.
    pub may_expire: bool,
}

/// Expressions over the provider's columns, in milliseconds.
#[derive(Debug, Clone)]
pub struct EventTime {
    pub time: Expr,
    pub watermark: Expr,
    pub options: WatermarkOptions,
}

/// A scan of the columns that a query asked for, followed by any that are needed to tell rows apart, or for the watermark.
#[derive(Clone)]
pub struct WideScan {
    pub scan: Scan,
    /// How many the query asked for.
    pub width: usize,
    /// The scan's columns by which a retraction finds its row.
    pub identity: Vec<usize>,
    /// As [`Source::refers_back`].
    pub refers_back: bool,
}

impl Provider {
    pub fn of(scan: &TableScan) -> Result<Provider> {
        let provider = source_as_provider(&scan.source)?;
        provider.downcast_ref::<Provider>().cloned().ok_or_else(|| Code::Internal.with("a table is not of our making"))
    }

    pub fn read(&self, projection: Option<&[usize]>) -> Result<WideScan> {
        let mut wanted = projection.map_or_else(|| (0..self.columns.len()).collect(), <[usize]>::to_vec);
        let is_stored = |column: &usize| matches!(self.columns[*column], ScanColumn::Physical(..));
        let mut columns = self.columns.clone();
        let width = wanted.len();
        let identity = match &self.primary_key {
            Some(key) => key.clone(),
            // A retraction carries its own message's metadata, so only what is stored tells which row it means.
            None if self.source.changelog() == Changelog::Retract && !wanted.iter().all(is_stored) => {
                (0..self.columns.len()).filter(is_stored).collect()
            }
            None => Vec::new(),
        };
        let mut positions = Vec::new();
        for column in identity {
            columns[column] = ScanColumn::Physical(column, Usage::Whole);
            positions.push(wanted.iter().position(|wanted| *wanted == column).unwrap_or_else(|| {
                wanted.push(column);
                wanted.len() - 1
            }));
        }
        let mut for_watermark: Vec<_> =
            self.event_time.iter().flat_map(|event_time| event_time.watermark.column_refs()).collect();
        for_watermark.sort();
        for column in for_watermark {
            wanted.extend(Some(self.schema.index_of(&column.name)?).filter(|column| !wanted.contains(column)));
        }
        let schema = Arc::new(self.schema.project(&wanted)?);
        let scan = Scan { columns: wanted.iter().map(|column| columns[*column].clone()).collect(), schema };
        let identity = if positions.is_empty() { (0..width).collect() } else { positions };
        Ok(WideScan { scan, width, identity, refers_back: self.source.refers_back() })
    }
}

/// It takes no filter and no limit, which could not go below the fold.
#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        _: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let context = state.config().get_extension::<EndingContext>();
        let context = context.ok_or_else(|| Code::Internal.with("a scan has no context"))?;
        let (read, source, changelog) = (self.read(projection)?, self.source.clone(), self.source.changelog());
        let (scan, counters) = (read.scan.clone(), context.counters.clone());
        let open = move || -> Result<Vec<Share>> {
            let sink = source.dead_letters().filter(|_| context.writes_dead_letters);
            let mut writers = sink.map(|sink| sink.open(&[], context.read.readers)).transpose()?.into_iter().flatten();
            Ok(source.open(&scan, &context.read, None)?.into_iter().map(|reader| (reader, writers.next())).collect())
        };
        let readers = tokio::task::spawn_blocking(open).await.map_err(Error::from)??;
        let schema = Arc::new(read.scan.schema.project(&(0..read.width).collect::<Vec<_>>())?);
        // A retraction may be in another partition than its row, so one fold takes all readers.
        let groups = match changelog {
            Changelog::Append => readers.into_iter().map(|reader| vec![reader]).collect(),
            _ => vec![readers],
        };
        let part = |readers| {
            Arc::new(Part {
                schema: schema.clone(),
                read: read.clone(),
                changelog,
                counters: counters.clone(),
                readers: Mutex::new(readers),
            }) as _
        };
        Ok(Arc::new(StreamingTableExec::try_new(
            schema.clone(),
            groups.into_iter().map(part).collect(),
            None,
            [],
            false,
            None,
        )?))
    }
}

/// One partition of a bounded scan.
struct Part {
    schema: SchemaRef,
    read: WideScan,
    changelog: Changelog,
    counters: Arc<Counters>,
    readers: Mutex<Vec<Share>>,
}

/// A reader, and where its dead letters go.
type Share = (Box<dyn Reader>, Option<Box<dyn Writer>>);

type Batches = Sender<DataFusionResult<RecordBatch>>;

impl PartitionStream for Part {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), 2);
        let (batches, read, changelog) = (stream.tx(), self.read.clone(), self.changelog);
        let (readers, counters) = (std::mem::take(&mut *self.readers.lock()), self.counters.clone());
        stream.spawn_blocking(move || {
            // Through the channel, an error stays behind the rows that came before it.
            if let Err(error) = run(readers, &read, changelog, &counters, &batches) {
                let _ = batches.blocking_send(Err(error.into()));
            }
            Ok(())
        });
        stream.build()
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Part").field("changelog", &self.changelog).finish_non_exhaustive()
    }
}

fn run(
    readers: Vec<Share>,
    read: &WideScan,
    changelog: Changelog,
    counters: &Counters,
    batches: &Batches,
) -> Result<()> {
    let asked: Vec<_> = (0..read.width).collect();
    let send = |changes: Changes| {
        let _ = batches.blocking_send(Ok(changes.rows.project(&asked)?));
        Ok(())
    };
    let mut fold: Box<dyn Operator> = match changelog {
        Changelog::Append => return read_all(readers, counters, batches, send),
        Changelog::Upsert => Box::new(Upsert::new(&read.scan.schema, &read.identity, false, read.refers_back)?),
        Changelog::Retract => Box::new(Consolidate::new(&read.scan.schema, &read.identity, &[])?),
    };
    // The whole scan is one epoch, whose net changes are the table.
    let mut table = Vec::new();
    read_all(readers, counters, batches, |changes| fold.push(0, changes, &mut table))?;
    table.extend(finish(&mut *fold)?);
    table.into_iter().try_for_each(|changes| {
        // A retraction that is left over is of a row from before the scan's start.
        let added: BooleanArray = (0..changes.len()).map(|row| Some(changes.op(row).adds())).collect();
        send(changes.filter(&added)?)
    })
}

/// Reads to the end, or until nobody listens on `batches`.
fn read_all(
    mut readers: Vec<Share>,
    counters: &Counters,
    batches: &Batches,
    mut take: impl FnMut(Changes) -> Result<()>,
) -> Result<()> {
    let give_up = || batches.is_closed();
    while !readers.is_empty() && !give_up() {
        let (mut open, mut idle) = (Vec::new(), true);
        for (mut reader, mut dead_letters) in readers {
            let mut reading = Reading::default();
            let outcome = reader.read(&mut reading);
            reading.report_to(counters);
            idle &= !reading.has_advanced;
            if let Some(writer) = dead_letters.as_mut().filter(|_| !reading.dead_letters.is_empty()) {
                reading.dead_letters.iter().try_for_each(|letters| writer.write(letters, &give_up))?;
                writer.flush(&give_up)?;
            }
            reading.batches.into_iter().try_for_each(|fetched| take(fetched.changes))?;
            outcome?;
            if !reading.is_finished {
                open.push((reader, dead_letters));
            }
        }
        readers = open;
        if idle && !readers.is_empty() {
            std::thread::park_timeout(TICK);
        }
    }
    Ok(())
}
