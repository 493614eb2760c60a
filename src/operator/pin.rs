//! Steadies the values on an updating stream that differ each time they are computed, such as `CURRENT_TIMESTAMP`.
//! A retraction gets the values that its row got, or it would take back a row that never existed.

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;

use super::{Operator, Output};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec, StateBatch};

pub struct Pin {
    /// The columns from here on are those that differ.
    width: usize,
    schema: SchemaRef,
    routing: Vec<usize>,
    rows: KeyTable,
    codec: RowCodec,
    /// By row.
    copies: Vec<Copies>,
}

/// The values of each copy of a row.
#[derive(Default)]
struct Copies {
    values: Vec<Box<[u8]>>,
    /// Whether they are retractions that wait for their rows.
    owed: bool,
}

impl Pin {
    pub fn new(schema: &SchemaRef, width: usize, routing: &[usize]) -> Result<Self> {
        let all: Vec<_> = (0..schema.fields().len()).collect();
        Ok(Pin {
            width,
            schema: schema.clone(),
            routing: routing.to_vec(),
            rows: KeyTable::new(RowCodec::for_columns(schema, &all[..width])?),
            codec: RowCodec::for_columns(schema, &all[width..])?,
            copies: Vec::new(),
        })
    }

    /// The values for each row: those of a copy that it cancels, or else its `fresh` ones.
    fn pin(&mut self, input: &[ArrayRef], fresh: &[ArrayRef], adds: impl Fn(usize) -> bool) -> Result<Vec<ArrayRef>> {
        let slots = self.rows.intern(input, fresh[0].len())?;
        self.copies.resize_with(self.rows.slot_count(), Copies::default);
        let fresh = self.codec.encode(fresh, slots.len())?;
        let mut pinned: Vec<Box<[u8]>> = Vec::with_capacity(slots.len());
        for (row, slot) in slots.iter().enumerate() {
            let copies = &mut self.copies[*slot as usize];
            let cancelled = copies.values.pop_if(|_| copies.owed == adds(row));
            pinned.push(cancelled.unwrap_or_else(|| {
                copies.owed = !adds(row);
                copies.values.push_mut(fresh.row(row).data().into()).clone()
            }));
        }
        for slot in slots.into_iter().filter(|slot| self.copies[*slot as usize].values.is_empty()) {
            self.rows.remove(slot);
        }
        self.codec.decode(pinned.iter().map(|values| &**values))
    }
}

impl Operator for Pin {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        let (row, fresh) = changes.rows.columns().split_at(self.width);
        let columns = [row, &self.pin(row, fresh, |row| changes.op(row).adds())?].concat();
        out.push(Changes { rows: batch(&self.schema, columns, changes.len())?, ops: changes.ops });
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.rows.count()
    }

    /// Table 0 holds the rows that are present, and table 1 those that are owed.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let mut state = Vec::new();
        for owed in [false, true] {
            let rows = self.copies.iter().zip(0..).filter(|(copies, _)| copies.owed == owed);
            let all: Vec<_> = rows.flat_map(|(copies, slot)| copies.values.iter().map(move |v| (slot, &**v))).collect();
            for chunk in all.chunks(BATCH_ROWS) {
                let (slots, values): (Vec<u32>, Vec<&[u8]>) = chunk.iter().copied().unzip();
                let columns = [self.rows.decode(&slots)?, self.codec.decode(values)?].concat();
                state.push(StateBatch { table: owed.into(), key: self.routing.clone(), columns });
            }
        }
        Ok(state)
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        let (input, values) = columns.split_at(self.width);
        self.pin(input, values, |_| table == 0).map(drop)
    }
}
