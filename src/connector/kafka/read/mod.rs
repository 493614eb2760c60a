//! Reads topics: deals their partitions out to readers, each of which decodes on its own thread.

mod faults;
mod group;
mod reader;
mod rows;
mod splits;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use rdkafka::Offset;
use reader::{Dealt, KafkaReader};

use super::KafkaTable;
use super::cluster::{Cluster, Partition};
use super::position::Position;
use super::write::KafkaSink;
use crate::connector::{Bookmark, Changelog, ReadContext, Reader, Scan, Sink, Source, Split, WatermarkOptions};
use crate::error::{Code, Error, Result};

#[derive(Debug)]
pub struct KafkaSource(pub Arc<KafkaTable>);

impl Source for KafkaSource {
    fn name(&self) -> String {
        format!("topic {}", self.0.topics)
    }

    fn changelog(&self) -> Changelog {
        self.0.message.changelog()
    }

    fn refers_back(&self) -> bool {
        self.0.message.refers_back()
    }

    fn has_no_past(&self) -> bool {
        self.0.start == Position::Latest && self.0.bound.is_none()
    }

    fn watermark_options(&self) -> WatermarkOptions {
        self.0.watermarks.clone()
    }

    fn open(&self, scan: &Scan, context: &ReadContext, stored: Option<&[Split]>) -> Result<Vec<Box<dyn Reader>>> {
        let table = &self.0;
        let cluster = Cluster::connect(&table.properties.consumer)?;
        let partitions = cluster.partitions(&table.topics)?;
        let discovery = table.discovery.filter(|_| table.bound.is_none() && !context.ending);
        if partitions.is_empty() && discovery.is_none() {
            let servers = &table.properties.servers;
            return Err(Code::UndefinedObject.with(format!("no topic at {servers} matches {}", table.topics)));
        }
        let count = Arc::new(AtomicUsize::new(partitions.len()));
        let splits = splits::resolve(table, &cluster, &partitions, context, stored)?;
        let (inboxes, receivers): (Vec<Sender<Dealt>>, Vec<_>) = (0..context.readers).map(|_| mpsc::channel()).unzip();
        let turn = context.turn.clone();
        // A split that is done costs nothing, and so takes no turn.
        let deal = move |dealt: Dealt| {
            drop(inboxes[turn.fetch_add((!dealt.split.is_done()).into(), Relaxed) % inboxes.len()].send(dealt))
        };
        splits.into_iter().for_each(|split| deal(Dealt { present: splits::present(table, context, &split), split }));

        let (alive, readers_gone) = mpsc::channel();
        let mut spare = None;
        match discovery {
            Some(interval) => {
                let (table, known, count) = (table.clone(), partitions.into_iter().collect(), count.clone());
                let discovery = Discovery { cluster, table, known, count };
                let thread = std::thread::Builder::new().name("discovery".to_owned());
                thread.spawn(move || discovery.run(interval, &readers_gone, deal)).map_err(Error::no_thread)?;
            }
            None => spare = Some(cluster),
        }
        let reader = |inbox| -> Result<Box<dyn Reader>> {
            let mut reader = KafkaReader::new(table, scan, context.ending, inbox, alive.clone(), count.clone())?;
            reader.start_new_splits(&mut spare)?;
            Ok(Box::new(reader))
        };
        receivers.into_iter().map(reader).collect()
    }

    fn dead_letters(&self) -> Option<Arc<dyn Sink>> {
        Some(Arc::new(KafkaSink::for_dead_letters(&self.0, self.0.dead_letter_topic.as_ref()?)))
    }

    fn lag(&self, splits: &[Split]) -> Result<Vec<i64>> {
        let partitions: Vec<_> = splits.iter().map(|split| (split.topic.clone(), split.partition)).collect();
        let ends = Cluster::connect(&self.0.properties.consumer)?.known_offsets(&partitions, Offset::End)?;
        Ok(splits.iter().zip(ends).map(|(split, end)| (end.min(split.end) - split.next).max(0)).collect())
    }

    fn bookmark(&self) -> Result<Option<Box<dyn Bookmark>>> {
        let properties = &self.0.properties;
        let commits = properties.group.is_some() && properties.commits_offsets;
        commits.then(|| Ok(Box::new(group::Group::connect(properties)?) as _)).transpose()
    }
}

/// Finds partitions that were added after the start. They are read from their beginning, so nothing in them is missed.
struct Discovery {
    cluster: Cluster,
    table: Arc<KafkaTable>,
    known: HashSet<Partition>,
    /// Of `known`.
    count: Arc<AtomicUsize>,
}

impl Discovery {
    fn run(mut self, interval: Duration, readers_gone: &Receiver<()>, deal: impl Fn(Dealt)) {
        while readers_gone.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            self.cluster.listen();
            if let Err(error) = self.look(&deal) {
                tracing::warn!("cannot look for new partitions: {error}");
            }
        }
    }

    fn look(&mut self, deal: &impl Fn(Dealt)) -> Result<()> {
        let mut found = self.cluster.partitions(&self.table.topics)?;
        found.retain(|partition| !self.known.contains(partition));
        for (next, (topic, partition)) in self.cluster.known_offsets(&found, Offset::Beginning)?.into_iter().zip(found)
        {
            self.known.insert((topic.clone(), partition));
            self.count.store(self.known.len(), Relaxed);
            let cluster_id = self.cluster.id();
            let split = Split { topic, partition, cluster_id, next, end: Split::UNBOUNDED, watermark: None };
            deal(Dealt { split, present: next });
        }
        Ok(())
    }
}
