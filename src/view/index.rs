//! Finds a view's rows by its key or, where it has none, by all their columns.

use std::collections::HashMap;
use std::iter::repeat_n;

use arrow::array::{ArrayRef, BooleanArray};

use super::{Shape, Snapshot};
use crate::change::{BATCH_ROWS, Changes};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec};

const NO_ROW: u64 = u64::MAX;

pub struct Index {
    columns: Vec<usize>,
    is_unique: bool,
    keys: KeyTable,
    /// By key: the id of its newest row.
    newest: Vec<u64>,
    /// For a row that is there more than once: the id of the copy before it.
    earlier: HashMap<u64, u64>,
    /// By key: how many retractions still wait for their rows, which they may overtake.
    owed: HashMap<u32, usize>,
}

impl Index {
    pub fn new(shape: &Shape) -> Result<Index> {
        let columns = shape.key.clone().unwrap_or_else(|| (0..shape.schema.fields().len()).collect());
        let keys = KeyTable::new(RowCodec::for_columns(&shape.schema, &columns)?);
        let (newest, earlier, owed) = Default::default();
        Ok(Index { columns, is_unique: shape.key.is_some(), keys, newest, earlier, owed })
    }

    pub fn apply(&mut self, changes: &Changes, rows: &mut Snapshot) -> Result<()> {
        let slots = self.keys.intern(&changes.columns(&self.columns), changes.len())?;
        self.newest.resize(self.keys.slot_count(), NO_ROW);
        let mut next_id = rows.next_id();
        let adds: BooleanArray = (0..changes.len()).map(|row| Some(changes.op(row).adds())).collect();
        rows.append(&arrow::compute::filter_record_batch(&changes.rows, &adds)?);
        for (slot, adds) in slots.iter().zip(adds.values()) {
            let removed = if adds { self.add(*slot, next_id) } else { self.retract(*slot) };
            next_id += u64::from(adds);
            removed.into_iter().for_each(|id| rows.remove(id));
        }
        for slot in slots {
            if self.newest[slot as usize] == NO_ROW && !self.owed.contains_key(&slot) {
                self.keys.remove(slot);
            }
        }
        Ok(())
    }

    /// Returns the row that has to go for it.
    fn add(&mut self, slot: u32, id: u64) -> Option<u64> {
        if let Some(owed) = self.owed.remove(&slot) {
            self.owed.extend((owed > 1).then_some((slot, owed - 1)));
            return Some(id);
        }
        let before = Some(std::mem::replace(&mut self.newest[slot as usize], id)).filter(|id| *id != NO_ROW)?;
        if !self.is_unique {
            self.earlier.insert(id, before);
        }
        self.is_unique.then_some(before)
    }

    fn retract(&mut self, slot: u32) -> Option<u64> {
        let id = self.newest[slot as usize];
        if id == NO_ROW {
            if !self.is_unique {
                *self.owed.entry(slot).or_default() += 1;
            }
            return None;
        }
        self.newest[slot as usize] = self.earlier.remove(&id).unwrap_or(NO_ROW);
        Some(id)
    }

    /// The id of each key's row.
    pub fn find(&self, keys: &[ArrayRef]) -> Result<Vec<Option<u64>>> {
        let slots = self.keys.find(keys, keys.first().map_or(1, |column| column.len()))?;
        Ok(slots.into_iter().map(|slot| Some(self.newest[slot? as usize])).collect())
    }

    /// The retractions that wait for their rows, in batches of columns.
    pub fn owed(&self) -> Result<Vec<Vec<ArrayRef>>> {
        let slots: Vec<_> = self.owed.iter().flat_map(|(slot, count)| repeat_n(*slot, *count)).collect();
        slots.chunks(BATCH_ROWS).map(|slots| self.keys.decode(slots)).collect()
    }

    pub fn key_count(&self) -> usize {
        self.keys.count()
    }
}
