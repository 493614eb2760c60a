//! Feeds a sink whose primary key is not unique in the query's result: each key shows its newest row, and retracting
//! that row uncovers the one before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{Int64Type, SchemaRef};

use super::{Close, Keyed, Operator, Output, emit_encoded, transition};
use crate::change::{BATCH_ROWS, Changes};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec, StateBatch};

pub struct Materialize {
    schema: SchemaRef,
    codec: RowCodec,
    key: Vec<usize>,
    keys: KeyTable,
    /// By key: the slots of its present rows, by when they were last added.
    present: Vec<BTreeMap<i64, u32>>,
    rows: KeyTable,
    /// By row.
    tallies: Vec<Tally>,
    clock: i64,
    /// The keys changed in this epoch, each with the row that it showed before.
    shown_before: BTreeMap<u32, Option<u32>>,
    touched_rows: Vec<u32>,
    /// Whether rows expire, so that a retraction may be for one that will never come.
    may_forget: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    count: i64,
    added_at: i64,
}

impl Materialize {
    pub fn new(schema: &SchemaRef, key: &[usize], may_forget: bool) -> Result<Self> {
        Ok(Materialize {
            schema: schema.clone(),
            codec: RowCodec::for_schema(schema)?,
            key: key.to_vec(),
            keys: KeyTable::new(RowCodec::for_columns(schema, key)?),
            present: Vec::new(),
            rows: KeyTable::new(RowCodec::for_schema(schema)?),
            tallies: Vec::new(),
            clock: 0,
            shown_before: BTreeMap::new(),
            touched_rows: Vec::new(),
            may_forget,
        })
    }

    /// The slots of each row's key and of the row.
    fn intern(&mut self, columns: &[ArrayRef]) -> Result<Vec<(u32, u32)>> {
        let key: Vec<_> = self.key.iter().map(|column| columns[*column].clone()).collect();
        let keys = self.keys.intern(&key, columns[0].len())?;
        let rows = self.rows.intern(columns, columns[0].len())?;
        self.present.resize_with(self.keys.slot_count(), BTreeMap::new);
        self.tallies.resize(self.rows.slot_count(), Tally::default());
        Ok(keys.into_iter().zip(rows).collect())
    }

    fn set(&mut self, key: u32, row: u32, tally: Tally) {
        let old = std::mem::replace(&mut self.tallies[row as usize], tally);
        if old.count > 0 {
            self.present[key as usize].remove(&old.added_at);
        }
        if tally.count > 0 {
            self.present[key as usize].insert(tally.added_at, row);
        }
    }

    fn shown(&self, key: u32) -> Option<u32> {
        self.present[key as usize].last_key_value().map(|(_, row)| *row)
    }
}

impl Keyed for Materialize {
    fn keys(&self) -> &KeyTable {
        &self.keys
    }

    fn apply(&mut self, changes: &Changes, _: &mut Output) -> Result<Vec<u32>> {
        let slots = self.intern(changes.rows.columns())?;
        for (index, &(key, row)) in slots.iter().enumerate() {
            let shown = self.shown(key);
            self.shown_before.entry(key).or_insert(shown);
            self.touched_rows.push(row);
            self.clock += 1;
            let (op, old) = (changes.op(index), self.tallies[row as usize]);
            let added_at = if op.adds() { self.clock } else { old.added_at };
            self.set(key, row, Tally { count: old.count + op.sign(), added_at });
        }
        Ok(slots.into_iter().map(|(key, _)| key).collect())
    }

    fn expire(&mut self, slots: &[u32], _: &mut Output) -> Result<()> {
        for key in slots {
            for row in std::mem::take(&mut self.present[*key as usize]).into_values() {
                self.tallies[row as usize] = Tally::default();
                self.rows.remove(row);
            }
            self.keys.remove(*key);
        }
        Ok(())
    }
}

impl Operator for Materialize {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.apply(&changes, out).map(drop)
    }

    fn close_epoch(&mut self, _: &mut Close, out: &mut Output) -> Result<()> {
        let shown_before = std::mem::take(&mut self.shown_before);
        let steps = shown_before.iter().flat_map(|(key, before)| transition(*before, self.shown(*key)));
        emit_encoded(&self.codec, &self.schema, steps.map(|(op, row)| (op, self.rows.bytes(row))), out)?;
        for key in shown_before.into_keys().filter(|key| self.present[*key as usize].is_empty()) {
            self.keys.remove(key);
        }
        let is_gone = |count: i64| count == 0 || count < 0 && self.may_forget;
        for row in self.touched_rows.drain(..) {
            if !is_gone(self.tallies[row as usize].count) {
                continue;
            }
            self.tallies[row as usize] = Tally::default();
            self.rows.remove(row);
        }
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.rows.count()
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let state = |rows: &[u32]| {
            let tallies = rows.iter().map(|row| self.tallies[*row as usize]);
            let mut columns = self.rows.decode(rows)?;
            columns.push(Arc::new(Int64Array::from_iter_values(tallies.clone().map(|tally| tally.count))));
            columns.push(Arc::new(Int64Array::from_iter_values(tallies.map(|tally| tally.added_at))));
            Ok(StateBatch { table: 0, key: self.key.clone(), columns })
        };
        self.rows.slots().chunks(BATCH_ROWS).map(state).collect()
    }

    fn restore(&mut self, _: usize, columns: &[ArrayRef]) -> Result<()> {
        let (row, tally) = columns.split_at(self.schema.fields().len());
        let [counts, times] = [0, 1].map(|column| tally[column].as_primitive::<Int64Type>().values());
        for (index, (key, row)) in self.intern(row)?.into_iter().enumerate() {
            self.clock = self.clock.max(times[index]);
            self.set(key, row, Tally { count: counts[index], added_at: times[index] });
        }
        Ok(())
    }
}
