//! Keeps a source's rows by their primary key, and so turns upserts into a full changelog.
//!
//! An added row replaces its key's row, and a retraction removes it whatever else it holds. So a repeated event counts
//! once, a delete needs only the key, and nothing is retracted that was never seen.

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;

use super::{Close, Keyed, Operator, Output, emit_encoded, transition};
use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec, StateBatch};
use crate::unchanged;

type Row = Option<Box<[u8]>>;

pub struct Upsert {
    schema: SchemaRef,
    key: Vec<usize>,
    keys: KeyTable,
    codec: RowCodec,
    /// Whether a row that comes again is emitted again, so that state further on lives as long as its own.
    renews: bool,
    /// Whether the input may hold [`unchanged`] values and truncates.
    refers_back: bool,
    rows: Vec<Row>,
    is_touched: Vec<bool>,
    /// The keys changed in this epoch, each with the row that it had before.
    touched: Vec<(u32, Row)>,
}

impl Upsert {
    pub fn new(schema: &SchemaRef, key: &[usize], renews: bool, refers_back: bool) -> Result<Self> {
        Ok(Upsert {
            schema: schema.clone(),
            key: key.to_vec(),
            keys: KeyTable::new(RowCodec::for_columns(schema, key)?),
            codec: RowCodec::for_schema(schema)?,
            renews,
            refers_back,
            rows: Vec::new(),
            is_touched: Vec::new(),
            touched: Vec::new(),
        })
    }

    /// Stores the changes, and calls `replaced` with each row that they displace.
    fn store(&mut self, changes: &Changes, mut replaced: impl FnMut(&mut Self, u32, Row)) -> Result<Vec<u32>> {
        if self.refers_back && changes.is_truncate() {
            for slot in self.keys.slots() {
                let old = self.rows[slot as usize].take();
                replaced(self, slot, old);
            }
            return Ok(Vec::new());
        }
        let slots = self.keys.intern(&changes.columns(&self.key), changes.len())?;
        self.rows.resize(self.keys.slot_count(), None);
        self.is_touched.resize(self.keys.slot_count(), false);
        let encoded = self.codec.encode(changes.rows.columns(), changes.len())?;
        let gaps = if self.refers_back { unchanged::cells(changes) } else { Vec::new() };
        let mut gaps = gaps.chunk_by(|a, b| a.0 == b.0).peekable();
        for (row, &slot) in slots.iter().enumerate() {
            let new = match (gaps.peek().copied(), changes.op(row)) {
                (Some(own @ [(at, _), ..]), _) if *at == row => {
                    gaps.next();
                    self.complete(changes, own, slot)?
                }
                // The row after it needs the one that this would take away.
                (Some([(at, _), ..]), Op::UpdateBefore) if *at == row + 1 && slots[*at] == slot => continue,
                (_, op) => op.adds().then(|| encoded.row(row).data().into()),
            };
            let old = std::mem::replace(&mut self.rows[slot as usize], new);
            replaced(self, slot, old);
        }
        Ok(slots)
    }

    /// The row that has the cells `gaps`, with its key's present values in them.
    fn complete(&self, changes: &Changes, gaps: &[(usize, usize)], slot: u32) -> Result<Row> {
        let (row, column) = gaps[0];
        let Some(old) = self.rows[slot as usize].as_deref() else {
            return Err(unchanged::unknown(self.schema.field(column).name(), "and no earlier event gave its row"));
        };
        let (old, mut new) = (self.codec.decode([old])?, changes.rows.slice(row, 1).columns().to_vec());
        gaps.iter().for_each(|(_, column)| new[*column] = old[*column].clone());
        Ok(Some(self.codec.encode(&new, 1)?.row(0).data().into()))
    }
}

impl Keyed for Upsert {
    fn keys(&self) -> &KeyTable {
        &self.keys
    }

    fn apply(&mut self, changes: &Changes, _: &mut Output) -> Result<Vec<u32>> {
        self.store(changes, |this, slot, old| {
            if !std::mem::replace(&mut this.is_touched[slot as usize], true) {
                this.touched.push((slot, old));
            }
        })
    }

    fn expire(&mut self, slots: &[u32], _: &mut Output) -> Result<()> {
        for slot in slots {
            self.rows[*slot as usize] = None;
            self.keys.remove(*slot);
        }
        Ok(())
    }
}

impl Operator for Upsert {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.apply(&changes, out).map(drop)
    }

    fn close_epoch(&mut self, _: &mut Close, out: &mut Output) -> Result<()> {
        let touched = std::mem::take(&mut self.touched);
        let steps = touched.iter().flat_map(|(slot, old)| {
            let new = self.rows[*slot as usize].as_deref();
            transition(old.as_deref().map(|row| (row, false)), new.map(|row| (row, self.renews)))
        });
        emit_encoded(&self.codec, &self.schema, steps.map(|(op, (row, _))| (op, row)), out)?;
        for (slot, _) in touched {
            self.is_touched[slot as usize] = false;
            if self.rows[slot as usize].is_none() {
                self.keys.remove(slot);
            }
        }
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.keys.count()
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let state = |rows: &[Row]| {
            let columns = self.codec.decode(rows.iter().filter_map(Option::as_deref))?;
            Ok(StateBatch { table: 0, key: self.key.clone(), columns })
        };
        self.rows.chunks(BATCH_ROWS).map(state).collect()
    }

    fn restore(&mut self, _: usize, columns: &[ArrayRef]) -> Result<()> {
        self.store(&Changes::inserts(batch(&self.schema, columns.to_vec(), columns[0].len())?), |_, _, _| {}).map(drop)
    }
}
