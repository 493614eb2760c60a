//! The log of one partition: a file of batches, and an index of them in memory.

mod batch;
mod producers;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, Thread, ThreadId};

use bytes::Bytes;

use self::batch::HEADER_LEN;
pub use self::batch::{Header, Stamp};
use self::producers::{Aborted, Producers};
use crate::error::{Error, Result, storage};

/// With one node, leadership never moves.
pub const LEADER_EPOCH: i32 = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
}

impl From<i8> for Isolation {
    fn from(level: i8) -> Self {
        if level == 1 { Self::ReadCommitted } else { Self::ReadUncommitted }
    }
}

/// A run of whole batches. Logs only grow, so it stays valid without a lock.
pub struct FileSlice {
    pub file: Arc<File>,
    pub position: u64,
    pub len: usize,
}

impl FileSlice {
    pub fn load(&self) -> io::Result<Bytes> {
        let mut bytes = vec![0; self.len];
        self.file.read_exact_at(&mut bytes, self.position)?;
        Ok(bytes.into())
    }
}

/// Where a batch ends. Every field is non-decreasing along the index.
struct Entry {
    next_offset: i64,
    next_position: u64,
    /// The greatest timestamp in this batch or any before it.
    max_timestamp: i64,
}

pub struct Log {
    file: Arc<File>,
    /// The file that holds `start_offset`, once records have been deleted.
    start_path: PathBuf,
    start_offset: i64,
    index: Vec<Entry>,
    producers: Producers,
    watchers: HashMap<ThreadId, Thread>,
}

impl Log {
    pub fn open(topic_dir: &Path, partition: usize) -> io::Result<Self> {
        let path = topic_dir.join(format!("{partition}.log"));
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        let start_path = path.with_extension("start");
        let start_offset =
            if start_path.exists() { fs::read_to_string(&start_path)?.parse().map_err(io::Error::other)? } else { 0 };
        let mut log = Self {
            file: Arc::new(file),
            start_path,
            start_offset,
            index: Vec::new(),
            producers: Producers::default(),
            watchers: HashMap::new(),
        };
        log.recover()?;
        Ok(log)
    }

    /// Replays the batch headers, and drops a last batch that a kill cut short.
    fn recover(&mut self) -> io::Result<()> {
        let file_len = self.file.metadata()?.len();
        let mut header = Header([0; HEADER_LEN]);
        while self.len() + HEADER_LEN as u64 <= file_len {
            self.file.read_exact_at(&mut header.0, self.len())?;
            let end = self.len() + header.batch_len() as u64;
            if end > file_len || header.base_offset() != self.end_offset() {
                break;
            }
            let aborts = header.is_control()
                && batch::is_abort(self.slice(self.len(), end).load()?).map_err(io::Error::other)?;
            self.record(&header, aborts);
        }
        self.file.set_len(self.len())
    }

    pub fn start_offset(&self) -> i64 {
        self.start_offset
    }

    /// The high watermark.
    pub fn end_offset(&self) -> i64 {
        self.index.last().map_or(0, |entry| entry.next_offset)
    }

    /// Where readers stop: for `ReadCommitted`, the last stable offset.
    pub fn visible_end(&self, isolation: Isolation) -> i64 {
        match (isolation, self.producers.first_open_offset()) {
            (Isolation::ReadCommitted, Some(offset)) => offset.max(self.start_offset),
            _ => self.end_offset(),
        }
    }

    pub fn max_timestamp(&self) -> i64 {
        self.index.last().map_or(-1, |entry| entry.max_timestamp)
    }

    pub fn producers(&self) -> &Producers {
        &self.producers
    }

    /// Appends a data batch, unless it is a retry, and returns its first offset.
    pub fn append(&mut self, header: Header, records: &[u8]) -> Result<i64> {
        match self.producers.check(&header)? {
            Some(offset) => Ok(offset),
            None => self.write(header, records, false),
        }
    }

    pub fn end_transaction(&mut self, producer_id: i64, epoch: i16, commit: bool) -> Result<()> {
        let marker = batch::marker(producer_id, epoch, commit)?;
        let (header, records) = Header::split(&marker)?;
        self.write(header, records, !commit).map(drop)
    }

    /// The batches from the one that holds `offset` on, and the aborted transactions in them.
    ///
    /// They fit in `max_bytes`, except that `at_least_one` lets a larger first batch through.
    pub fn read(
        &self,
        offset: i64,
        max_bytes: usize,
        at_least_one: bool,
        isolation: Isolation,
    ) -> Result<Option<(FileSlice, Vec<Aborted>)>> {
        if !(self.start_offset..=self.end_offset()).contains(&offset) {
            return Err(Error::OffsetOutOfRange);
        }
        let first = self.batch_holding(offset);
        let position = self.position_of(first);
        let visible = &self.index[first..self.batch_holding(self.visible_end(isolation)).max(first)];
        let fitting = visible.partition_point(|e| e.next_position - position <= max_bytes as u64);
        let count = fitting.max(usize::from(at_least_one));
        Ok(count.checked_sub(1).and_then(|last| visible.get(last)).map(|last| {
            let aborted = match isolation {
                Isolation::ReadCommitted => self.producers.aborted(offset, last.next_offset),
                Isolation::ReadUncommitted => Vec::new(),
            };
            (self.slice(position, last.next_position), aborted)
        }))
    }

    /// The first record with a timestamp of `timestamp` or later.
    pub fn find_timestamp(&self, timestamp: i64) -> Result<Option<Stamp>> {
        let reaching = self.index.partition_point(|entry| entry.max_timestamp < timestamp);
        for batch in reaching.max(self.batch_holding(self.start_offset))..self.index.len() {
            let slice = self.slice(self.position_of(batch), self.index[batch].next_position);
            let found = batch::stamps(slice.load().map_err(storage)?)?
                .into_iter()
                .find(|stamp| stamp.timestamp >= timestamp && stamp.offset >= self.start_offset);
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Hides the records before `offset` and returns the new start. Their space is not freed.
    pub fn delete_before(&mut self, offset: i64) -> Result<i64> {
        if !(0..=self.end_offset()).contains(&offset) {
            return Err(Error::OffsetOutOfRange);
        }
        if offset > self.start_offset {
            let temporary = self.start_path.with_extension("tmp");
            fs::write(&temporary, offset.to_string()).map_err(storage)?;
            fs::rename(&temporary, &self.start_path).map_err(storage)?;
            self.start_offset = offset;
        }
        Ok(self.start_offset)
    }

    /// Has the calling thread unparked at the next append.
    pub fn watch(&mut self) {
        let current = thread::current();
        self.watchers.insert(current.id(), current);
    }

    fn write(&mut self, mut header: Header, records: &[u8], aborts: bool) -> Result<i64> {
        header.place_at(self.end_offset());
        let position = self.len();
        let written = (self.file.write_all_at(&header.0, position))
            .and_then(|()| self.file.write_all_at(records, position + HEADER_LEN as u64));
        if let Err(error) = written {
            let _ = self.file.set_len(position);
            return Err(storage(error));
        }
        self.record(&header, aborts);
        self.watchers.drain().for_each(|(_, watcher)| watcher.unpark());
        Ok(header.base_offset())
    }

    fn record(&mut self, header: &Header, aborts: bool) {
        self.producers.record(header, aborts);
        self.index.push(Entry {
            next_offset: header.next_offset(),
            next_position: self.len() + header.batch_len() as u64,
            max_timestamp: self.max_timestamp().max(header.max_timestamp()),
        });
    }

    fn batch_holding(&self, offset: i64) -> usize {
        self.index.partition_point(|entry| entry.next_offset <= offset)
    }

    fn position_of(&self, batch: usize) -> u64 {
        self.index[..batch].last().map_or(0, |entry| entry.next_position)
    }

    fn len(&self) -> u64 {
        self.position_of(self.index.len())
    }

    fn slice(&self, position: u64, end: u64) -> FileSlice {
        FileSlice { file: self.file.clone(), position, len: (end - position) as usize }
    }
}
