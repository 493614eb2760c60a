//! A view's rows as of one epoch, in columnar chunks.
//!
//! Each row has an id. Ids count up as rows are added and the chunks stay in their order, so a row is found by
//! bisection, and merging chunks changes no id. Removing a row clears a bit in a copy of its chunk's mask.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch, UInt32Array, UInt64Array};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::compute::{concat_batches, filter, filter_record_batch};
use arrow::datatypes::UInt64Type;
use arrow::util::bit_util::{get_bit, unset_bit};

use crate::change::{BATCH_ROWS, Changes};
use crate::error::Result;

/// Chunks are not merged beyond this, which keeps a column's text far below Arrow's 2 GiB.
const CHUNK_BYTES: usize = 64 << 20;
/// A chunk is rewritten once more than one in this many of its rows are gone.
const WASTE: usize = 4;

#[derive(Clone, Default)]
pub struct Snapshot {
    chunks: Vec<Arc<Chunk>>,
    next_id: u64,
}

#[derive(Clone)]
struct Chunk {
    /// At least one.
    rows: RecordBatch,
    ids: UInt64Array,
    /// A bit for each row, which is set until the row is removed.
    mask: Vec<u8>,
    count: usize,
    bytes: usize,
}

impl Chunk {
    fn new(rows: RecordBatch, ids: UInt64Array) -> Arc<Chunk> {
        let (count, bytes) = (rows.num_rows(), rows.get_array_memory_size());
        Arc::new(Chunk { rows, ids, mask: vec![u8::MAX; count.div_ceil(8)], count, bytes })
    }

    fn merged(run: &[Arc<Chunk>]) -> Result<Arc<Chunk>> {
        let (mut batches, mut ids) = (Vec::new(), Vec::<u64>::new());
        for chunk in run {
            let present = BooleanArray::from(chunk.present());
            batches.push(filter_record_batch(&chunk.rows, &present)?);
            ids.extend(filter(&chunk.ids, &present)?.as_primitive::<UInt64Type>().values());
        }
        Ok(Chunk::new(concat_batches(run[0].rows.schema_ref(), &batches)?, ids.into()))
    }

    fn present(&self) -> BooleanBuffer {
        BooleanBuffer::new(Buffer::from_slice_ref(&self.mask), 0, self.ids.len())
    }

    fn last_id(&self) -> u64 {
        self.ids.value(self.ids.len() - 1)
    }

    /// The rows from the id `from` on. Nothing is copied unless some are gone.
    fn read(&self, from: u64, columns: &[usize]) -> Result<RecordBatch> {
        let start = self.ids.values().partition_point(|id| *id < from);
        let rows = self.rows.project(columns)?.slice(start, self.ids.len() - start);
        if self.count == self.ids.len() {
            return Ok(rows);
        }
        Ok(filter_record_batch(&rows, &self.present().slice(start, rows.num_rows()).into())?)
    }
}

impl Snapshot {
    pub fn count(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.count).sum()
    }

    /// That of the next row to be added.
    pub fn next_id(&self) -> u64 {
        self.next_id
    }

    pub fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    pub fn chunk(&self, at: usize, columns: &[usize]) -> Result<RecordBatch> {
        self.chunks[at].read(0, columns)
    }

    /// The chunk that would hold `id`.
    fn chunk_of(&self, id: u64) -> usize {
        self.chunks.partition_point(|chunk| chunk.last_id() < id)
    }

    /// Its chunk and its row in that, if it is there.
    fn locate(&self, id: u64) -> Option<(usize, usize)> {
        let at = self.chunk_of(id);
        let chunk = self.chunks.get(at)?;
        chunk.ids.values().binary_search(&id).ok().filter(|row| get_bit(&chunk.mask, *row)).map(|row| (at, row))
    }

    pub fn contains(&self, id: u64) -> bool {
        self.locate(id).is_some()
    }

    /// The rows with these ids, each once.
    pub fn take(&self, ids: impl Iterator<Item = u64>, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let mut places: Vec<_> = ids.filter_map(|id| self.locate(id)).collect();
        places.sort_unstable();
        places.dedup();
        if let [(at, row)] = places[..] {
            return Ok(vec![self.chunks[at].rows.project(columns)?.slice(row, 1)]);
        }
        // Slices would each count as a whole chunk against a query's memory.
        let of_chunk = |places: &[(usize, usize)]| {
            let wanted = UInt32Array::from_iter_values(places.iter().map(|(_, row)| *row as u32));
            Ok(Changes::inserts(self.chunks[places[0].0].rows.project(columns)?).take(&wanted)?.rows)
        };
        places.chunk_by(|a, b| a.0 == b.0).map(of_chunk).collect()
    }

    /// The rows from the id `from` on, in order.
    pub fn rows_from(&self, from: u64, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        self.chunks[self.chunk_of(from)..].iter().map(|chunk| chunk.read(from, columns)).collect()
    }

    /// The rows that `later`, a later snapshot of the same contents, no longer has.
    pub fn removed_in(&self, later: &Snapshot, columns: &[usize]) -> Result<Vec<RecordBatch>> {
        let mut removed = Vec::new();
        for chunk in &self.chunks {
            let stays = match later.chunks.get(later.chunk_of(chunk.last_id())) {
                Some(heir) if Arc::ptr_eq(heir, chunk) => continue,
                Some(heir) if heir.ids.values().ptr_eq(chunk.ids.values()) => heir.present(),
                _ => BooleanBuffer::collect_bool(chunk.ids.len(), |row| later.contains(chunk.ids.value(row))),
            };
            let gone = &chunk.present() & &!&stays;
            if gone.count_set_bits() > 0 {
                removed.push(filter_record_batch(&chunk.rows.project(columns)?, &gone.into())?);
            }
        }
        Ok(removed)
    }

    pub(super) fn append(&mut self, rows: &RecordBatch) {
        for start in (0..rows.num_rows()).step_by(BATCH_ROWS) {
            let count = BATCH_ROWS.min(rows.num_rows() - start);
            let ids = UInt64Array::from_iter_values(self.next_id..self.next_id + count as u64);
            self.chunks.push(Chunk::new(rows.slice(start, count), ids));
            self.next_id += count as u64;
        }
    }

    pub(super) fn remove(&mut self, id: u64) {
        if let Some((at, row)) = self.locate(id) {
            let chunk = Arc::make_mut(&mut self.chunks[at]);
            unset_bit(&mut chunk.mask, row);
            chunk.count -= 1;
        }
    }

    /// Frees the rows that are gone, and merges small chunks. A chunk takes in the one before it unless that is more than
    /// twice as large, so a row is copied only a few times however small the epochs are.
    pub(super) fn tidy(&mut self) -> Result<()> {
        let mut tidied: Vec<Arc<Chunk>> = Vec::with_capacity(self.chunks.len());
        for chunk in self.chunks.drain(..).filter(|chunk| chunk.count > 0) {
            let (mut start, mut count, mut bytes) = (tidied.len(), chunk.count, chunk.bytes);
            while let Some(before) = tidied[..start].last()
                && before.count <= 2 * count
                && before.count + count <= BATCH_ROWS
                && before.bytes + bytes <= CHUNK_BYTES
            {
                (start, count, bytes) = (start - 1, count + before.count, bytes + before.bytes);
            }
            let is_wasteful = (chunk.ids.len() - chunk.count) * WASTE > chunk.ids.len();
            tidied.push(chunk);
            if is_wasteful || start + 1 < tidied.len() {
                let merged = Chunk::merged(&tidied.split_off(start))?;
                tidied.push(merged);
            }
        }
        self.chunks = tidied;
        Ok(())
    }

    /// How many rows take memory.
    #[cfg(test)]
    pub(super) fn held(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.ids.len()).sum()
    }
}
