//! Appends values that differ each time they are computed, such as `CURRENT_TIMESTAMP`, to an updating stream.
//! A retraction gets the values that its row got, or it would take back a row that never existed.

use arrow::array::ArrayRef;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::PhysicalExprRef;

use super::{Operator, Output, evaluate};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::Result;
use crate::state::{KeyTable, RowCodec, StateBatch};

pub struct Pin {
    exprs: Vec<PhysicalExprRef>,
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
    /// `schema` is `input` followed by the values of `exprs`.
    pub fn new(input: &Schema, exprs: &[PhysicalExprRef], schema: &SchemaRef, routing: &[usize]) -> Result<Self> {
        let appended: Vec<_> = (input.fields().len()..schema.fields().len()).collect();
        Ok(Pin {
            exprs: exprs.to_vec(),
            schema: schema.clone(),
            routing: routing.to_vec(),
            rows: KeyTable::new(RowCodec::for_schema(input)?),
            codec: RowCodec::for_columns(schema, &appended)?,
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
        let fresh: Vec<_> = self.exprs.iter().map(|expr| evaluate(expr, &changes.rows)).collect::<Result<_>>()?;
        let pinned = self.pin(changes.rows.columns(), &fresh, |row| changes.op(row).adds())?;
        let columns = [changes.rows.columns(), &pinned].concat();
        out.push(Changes { rows: batch(&self.schema, columns, changes.len())?, ops: changes.ops });
        Ok(())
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
        let (input, values) = columns.split_at(columns.len() - self.exprs.len());
        self.pin(input, values, |_| table == 0).map(drop)
    }
}
