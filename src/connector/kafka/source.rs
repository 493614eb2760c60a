//! Reads topics: deals their partitions out to readers, and decodes on each reader's own thread.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::error::RDKafkaErrorCode;

use super::KafkaTable;
use super::cluster::{Cluster, Partition};
use super::native::{Fetcher, Message};
use super::position::Position;
use super::rows::RowBuilder;
use super::splits::{self, Split};
use crate::change::Changes;
use crate::connector::{Changelog, Progress, ReadContext, Reader, Scan, Source, TICK};
use crate::error::{Code, Error, Result};

/// How long a query that ends waits for data before it asks whether Kafka is still there.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct KafkaSource(pub Arc<KafkaTable>);

impl Source for KafkaSource {
    fn changelog(&self) -> Changelog {
        self.0.message.changelog()
    }

    fn has_no_past(&self) -> bool {
        self.0.start == Position::Latest && self.0.bound.is_none()
    }

    fn open(&self, scan: &Scan, context: &ReadContext) -> Result<Vec<Box<dyn Reader>>> {
        let table = &self.0;
        let cluster = Cluster::connect(&table.properties.consumer)?;
        let partitions = cluster.partitions(&table.topics)?;
        let splits = splits::resolve(table, &cluster, &partitions, context)?;
        let (inboxes, receivers): (Vec<Sender<Split>>, Vec<_>) = (0..context.readers).map(|_| mpsc::channel()).unzip();
        let turn = context.turn.clone();
        let deal = move |split| drop(inboxes[turn.fetch_add(1, Relaxed) % inboxes.len()].send(split));
        splits.into_iter().filter(|split| !split.is_done()).for_each(&deal);

        let (alive, readers_gone) = mpsc::channel();
        let mut spare = None;
        match table.discovery.filter(|_| table.bound.is_none() && !context.ending) {
            Some(interval) => {
                let discovery = Discovery { cluster, table: table.clone(), known: partitions.into_iter().collect() };
                let thread = std::thread::Builder::new().name("discovery".to_owned());
                thread.spawn(move || discovery.run(interval, &readers_gone, deal)).map_err(Error::no_thread)?;
            }
            None => spare = Some(cluster),
        }
        let reader = |inbox: Receiver<Split>| -> Result<Box<dyn Reader>> {
            let mut reader = KafkaReader {
                table: table.clone(),
                rows: RowBuilder::new(&table.message, scan, context.counters.clone())?,
                fetcher: None,
                splits: Vec::new(),
                inbox,
                _alive: alive.clone(),
                bounded: table.bound.is_some() || context.ending,
                ending: context.ending,
                last_message: Instant::now(),
                last_listened: Instant::now(),
            };
            reader.start_new_splits(&mut spare)?;
            Ok(Box::new(reader))
        };
        receivers.into_iter().map(reader).collect()
    }
}

/// Finds partitions that were added after the start. They are read from their beginning, so nothing in them is missed.
struct Discovery {
    cluster: Cluster,
    table: Arc<KafkaTable>,
    known: HashSet<Partition>,
}

impl Discovery {
    fn run(mut self, interval: Duration, readers_gone: &Receiver<()>, deal: impl Fn(Split)) {
        while readers_gone.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            self.cluster.listen();
            match self.cluster.partitions(&self.table.topics) {
                Ok(partitions) => {
                    for (topic, partition) in partitions.into_iter().filter(|found| self.known.insert(found.clone())) {
                        let next = Offset::Beginning.to_raw().unwrap_or_default();
                        deal(Split { topic, partition, next, end: Split::UNBOUNDED });
                    }
                }
                Err(error) => tracing::warn!("cannot look for new partitions: {error}"),
            }
        }
    }
}

struct KafkaReader {
    table: Arc<KafkaTable>,
    rows: RowBuilder,
    /// Made with the first split: a client costs threads and connections.
    fetcher: Option<Fetcher>,
    splits: Vec<Split>,
    inbox: Receiver<Split>,
    /// Discovery stops when every reader has dropped this.
    _alive: Sender<()>,
    bounded: bool,
    /// Someone waits for the query's end, so an outage is an error. A stream waits it out.
    ending: bool,
    last_message: Instant,
    last_listened: Instant,
}

impl KafkaReader {
    fn start_new_splits(&mut self, spare: &mut Option<Cluster>) -> Result<()> {
        for split in self.inbox.try_iter() {
            let fetcher = match &mut self.fetcher {
                Some(fetcher) => fetcher,
                none => none.insert(Fetcher::new(match spare.take() {
                    Some(cluster) => cluster,
                    None => Cluster::connect(&self.table.properties.consumer)?,
                })),
            };
            fetcher.start(self.splits.len(), &split.topic, split.partition, split.next)?;
            self.splits.push(split);
        }
        Ok(())
    }
}

impl Reader for KafkaReader {
    fn read(&mut self, out: &mut Vec<Changes>) -> Result<Progress> {
        self.start_new_splits(&mut None)?;
        if let Some(fetcher) = &mut self.fetcher {
            let (mut outcome, mut heard) = (Ok(()), false);
            fetcher.drain(&mut |split, message| {
                heard = true;
                if outcome.is_ok()
                    && let Err(error) = take(&mut self.splits, split, message, &mut self.rows, out)
                {
                    outcome = Err(error);
                }
            });
            let now = Instant::now();
            if heard {
                self.rows.finish(&self.splits, out)?;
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
        Ok(if self.bounded && self.splits.iter().all(Split::is_done) { Progress::Finished } else { Progress::Open })
    }
}

#[inline]
fn take(
    splits: &mut [Split],
    split: usize,
    message: &Message,
    rows: &mut RowBuilder,
    out: &mut Vec<Changes>,
) -> Result<()> {
    if let Some(code) = message.error() {
        return take_news(&mut splits[split], code, message);
    }
    splits[split].next = message.offset() + 1;
    if message.offset() < splits[split].end {
        rows.append(splits, split, message)?;
        if rows.is_full() {
            rows.finish(splits, out)?;
        }
    }
    Ok(())
}

#[cold]
fn take_news(split: &mut Split, code: RDKafkaErrorCode, news: &Message) -> Result<()> {
    use RDKafkaErrorCode::*;
    let text = String::from_utf8_lossy(news.value().unwrap_or_default());
    match code {
        // The last offsets may hold only transaction markers, of which a reader sees nothing.
        PartitionEOF => split.next = split.next.max(news.offset()),
        _ if split.is_done() => {}
        BrokerTransportFailure
        | AllBrokersDown
        | OperationTimedOut
        | RequestTimedOut
        | LeaderNotAvailable
        | NotLeaderForPartition
        | NetworkException => tracing::warn!(topic = split.topic, "retrying: {text}"),
        AutoOffsetReset | OffsetOutOfRange => {
            let error = Code::External.with("the next offset to read is not in its partition");
            let hint =
                "retention may have removed messages that were not read yet; start again from an offset that exists";
            return Err(split.locate(error.hint(hint), split.next));
        }
        _ => {
            return Err(split.locate(Code::External.with(format!("cannot read from Kafka: {text}")), split.next));
        }
    }
    Ok(())
}
