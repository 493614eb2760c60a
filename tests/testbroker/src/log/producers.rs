//! What a partition knows about its writers. All of it is rebuilt from the log on open.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::batch::Header;
use crate::error::{Error, Result};

/// An idempotent producer has at most this many batches in flight.
const REMEMBERED_BATCHES: usize = 5;

#[derive(Default)]
pub struct Producers {
    by_id: BTreeMap<i64, Producer>,
    /// The first offset of every open transaction.
    open: BTreeSet<i64>,
    /// In the order of their markers.
    aborted: Vec<Aborted>,
}

#[derive(Clone, Default)]
pub struct Producer {
    pub epoch: i16,
    pub last_timestamp: i64,
    pub transaction_start: Option<i64>,
    recent: VecDeque<Written>,
}

#[derive(Clone)]
struct Written {
    sequences: (i32, i32),
    offset: i64,
}

#[derive(Clone, Copy)]
pub struct Aborted {
    pub producer_id: i64,
    pub first_offset: i64,
    marker_offset: i64,
    /// The last stable offset once this transaction had ended.
    stable_offset: i64,
}

impl Producer {
    pub fn last_sequence(&self) -> i32 {
        self.recent.back().map_or(-1, |written| written.sequences.1)
    }
}

impl Producers {
    /// Vets a data batch. For a retry of one already written, returns the offset it got.
    pub fn check(&self, header: &Header) -> Result<Option<i64>> {
        let Some(producer) = self.by_id.get(&header.producer_id()) else {
            return Ok(None);
        };
        if header.producer_epoch() < producer.epoch {
            return Err(Error::InvalidProducerEpoch);
        }
        let mut expected = 0;
        if header.producer_epoch() == producer.epoch {
            let sequences = (header.first_sequence(), header.last_sequence());
            if let Some(written) = producer.recent.iter().find(|w| w.sequences == sequences) {
                return Ok(Some(written.offset));
            }
            expected = producer.last_sequence().wrapping_add(1) & i32::MAX;
        }
        if header.first_sequence() != expected {
            return Err(Error::OutOfOrderSequenceNumber);
        }
        if producer.transaction_start.is_some() && !header.is_transactional() {
            return Err(Error::InvalidTxnState);
        }
        Ok(None)
    }

    /// Takes note of a batch now in the log. `aborts` is true for an abort marker.
    pub fn record(&mut self, header: &Header, aborts: bool) {
        let (producer_id, offset) = (header.producer_id(), header.base_offset());
        if producer_id < 0 {
            return;
        }
        let producer = self.by_id.entry(producer_id).or_default();
        producer.last_timestamp = header.max_timestamp();
        if producer.epoch != header.producer_epoch() {
            producer.epoch = header.producer_epoch();
            producer.recent.clear();
        }
        if !header.is_control() {
            if producer.recent.len() == REMEMBERED_BATCHES {
                producer.recent.pop_front();
            }
            let sequences = (header.first_sequence(), header.last_sequence());
            producer.recent.push_back(Written { sequences, offset });
            if header.is_transactional() {
                self.open.insert(*producer.transaction_start.get_or_insert(offset));
            }
        } else if let Some(first_offset) = producer.transaction_start.take() {
            self.open.remove(&first_offset);
            if aborts {
                self.aborted.push(Aborted {
                    producer_id,
                    first_offset,
                    marker_offset: offset,
                    stable_offset: self.first_open_offset().unwrap_or(header.next_offset()),
                });
            }
        }
    }

    pub fn first_open_offset(&self) -> Option<i64> {
        self.open.first().copied()
    }

    /// The aborted transactions that overlap the offsets `from..until`.
    pub fn aborted(&self, from: i64, until: i64) -> Vec<Aborted> {
        let first = self.aborted.partition_point(|aborted| aborted.marker_offset < from);
        let mut overlapping = Vec::new();
        for aborted in &self.aborted[first..] {
            if aborted.first_offset < until {
                overlapping.push(*aborted);
            }
            if aborted.stable_offset >= until {
                break;
            }
        }
        overlapping
    }

    pub fn all(&self) -> &BTreeMap<i64, Producer> {
        &self.by_id
    }
}
