//! One thread's share of a table's partitions.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode;

use super::faults::Faults;
use super::rows::RowBuilder;
use crate::connector::kafka::KafkaTable;
use crate::connector::kafka::cluster::Cluster;
use crate::connector::kafka::native::{Fetcher, Message};
use crate::connector::{Reader, Reading, Scan, Split, TICK};
use crate::error::{Code, Result};

/// How long a query that ends waits for data before it asks whether Kafka is still there.
const PATIENCE: Duration = Duration::from_secs(2);

/// A split, and the offset at which its past ends.
pub struct Dealt {
    pub split: Split,
    pub present: i64,
}

pub struct KafkaReader {
    table: Arc<KafkaTable>,
    rows: RowBuilder,
    /// Made with the first split that has something to read: a client costs threads and connections.
    fetcher: Option<Fetcher>,
    splits: Vec<Split>,
    /// By split: whether the last that came of it was its end.
    is_at_end: Vec<bool>,
    presents: Vec<i64>,
    inbox: Receiver<Dealt>,
    /// Discovery stops when every reader has dropped this.
    _alive: Sender<()>,
    /// Someone waits for the query's end, so an outage is an error. A stream waits it out.
    ending: bool,
    last_message: Instant,
    last_listened: Instant,
}

impl KafkaReader {
    pub fn new(
        table: &Arc<KafkaTable>,
        scan: &Scan,
        ending: bool,
        inbox: Receiver<Dealt>,
        alive: Sender<()>,
        partition_count: Arc<AtomicUsize>,
    ) -> Result<Self> {
        Ok(KafkaReader {
            table: table.clone(),
            rows: RowBuilder::new(&table.message, scan, Faults::new(table), partition_count)?,
            fetcher: None,
            splits: Vec::new(),
            is_at_end: Vec::new(),
            presents: Vec::new(),
            inbox,
            _alive: alive,
            ending,
            last_message: Instant::now(),
            last_listened: Instant::now(),
        })
    }

    /// Takes the `spare` client if it needs one.
    pub fn start_new_splits(&mut self, spare: &mut Option<Cluster>) -> Result<()> {
        for Dealt { split, present } in self.inbox.try_iter() {
            if !split.is_done() {
                let fetcher = match &mut self.fetcher {
                    Some(fetcher) => fetcher,
                    none => none.insert(Fetcher::new(
                        spare.take().map_or_else(|| Cluster::connect(&self.table.properties.consumer), Ok)?,
                    )),
                };
                fetcher.start(self.splits.len(), &split.topic, split.partition, split.next)?;
            }
            self.splits.push(split);
            self.is_at_end.push(false);
            self.presents.push(present);
        }
        Ok(())
    }
}

impl Reader for KafkaReader {
    fn read(&mut self, out: &mut Reading) -> Result<()> {
        self.start_new_splits(&mut None)?;
        if let Some(fetcher) = &mut self.fetcher {
            let (mut outcome, mut heard) = (Ok(()), false);
            fetcher.drain(|split, message| {
                heard = true;
                match message.error() {
                    None => self.is_at_end[split] = false,
                    Some(RDKafkaErrorCode::PartitionEOF) => self.is_at_end[split] = true,
                    Some(_) => {}
                }
                if outcome.is_ok()
                    && let Err(error) = take(&mut self.splits, split, message, &mut self.rows, out)
                {
                    outcome = Err(error);
                }
            });
            let now = Instant::now();
            if heard {
                self.rows.finish(&mut self.splits, out)?;
                outcome?;
                fetcher.stop(|split| self.splits[split].is_done());
                self.last_message = now;
            } else if self.ending && now - self.last_message > PATIENCE {
                fetcher.cluster.partitions(&self.table.topics)?;
                self.last_message = Instant::now();
            } else if now - self.last_listened > TICK {
                fetcher.cluster.listen();
                self.last_listened = now;
            }
        }
        out.is_finished = (self.ending || self.table.bound.is_some()) && self.splits.iter().all(Split::is_done);
        Ok(())
    }

    fn splits(&mut self) -> &mut [Split] {
        &mut self.splits
    }

    fn is_caught_up(&self, split: usize) -> bool {
        self.is_at_end[split]
    }

    fn has_read_past(&self) -> bool {
        self.splits.iter().zip(&self.presents).all(|(split, present)| split.next >= *present)
    }
}

#[inline]
fn take(splits: &mut [Split], split: usize, message: &Message, rows: &mut RowBuilder, out: &mut Reading) -> Result<()> {
    let own = &mut splits[split];
    let next = match message.error() {
        // The last offsets may hold only transaction markers, of which a reader sees nothing.
        Some(RDKafkaErrorCode::PartitionEOF) => message.offset(),
        Some(code) => return take_news(own, code, message),
        None if message.offset() >= own.end => own.end,
        None => rows.append(own, split, message, out).map(|()| message.offset() + 1)?,
    };
    if rows.take_truncate() {
        return rows.truncate(splits, split, message.offset(), out);
    }
    let next = next.min(own.end);
    out.has_advanced |= next > own.next;
    own.next = own.next.max(next);
    if rows.is_full() { rows.finish(splits, out) } else { Ok(()) }
}

#[cold]
fn take_news(split: &Split, code: RDKafkaErrorCode, news: &Message) -> Result<()> {
    use RDKafkaErrorCode::*;
    let text = String::from_utf8_lossy(news.value().unwrap_or_default());
    let error = match code {
        _ if split.is_done() => return Ok(()),
        BrokerTransportFailure
        | AllBrokersDown
        | OperationTimedOut
        | RequestTimedOut
        | LeaderNotAvailable
        | NotLeaderForPartition
        | NetworkException => {
            tracing::warn!(topic = split.topic, "retrying: {text}");
            return Ok(());
        }
        AutoOffsetReset | OffsetOutOfRange => Code::External
            .with("the next offset to read is not in its partition")
            .hint("retention may have removed messages that were not read yet; start again from an offset that exists"),
        _ => Code::External.with(format!("cannot read from Kafka: {text}")),
    };
    Err(split.locate(error, split.next))
}
