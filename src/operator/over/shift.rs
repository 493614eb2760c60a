//! `LAG` and `LEAD`: pairs each row with the one that came a fixed number of rows before it in its partition.

use std::collections::VecDeque;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::kernels::zip::zip;

use super::Stage;
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::Result;
use crate::operator::{Close, Keyed, Operator, Output};
use crate::state::{END, KeyTable, RowCodec, StateBatch};

pub struct Shift {
    stage: Stage,
    value: usize,
    default: usize,
    distance: usize,
    /// Whether the earlier row of a pair gets the later one's value, and so waits for it.
    leads: bool,
    keys: KeyTable,
    codec: RowCodec,
    /// Each partition's last rows.
    recent: Vec<VecDeque<Box<[u8]>>>,
    count: usize,
}

impl Shift {
    pub fn new(stage: &Stage, value: usize, offset: i64, default: usize) -> Result<Self> {
        Ok(Shift {
            stage: stage.clone(),
            value,
            default,
            distance: offset.unsigned_abs() as usize,
            leads: offset > 0,
            keys: KeyTable::new(RowCodec::for_columns(&stage.input, &stage.partition)?),
            codec: RowCodec::for_schema(&stage.input)?,
            recent: Vec::new(),
            count: 0,
        })
    }

    fn with_value(&self, mut columns: Vec<ArrayRef>, value: ArrayRef) -> Result<Changes> {
        let rows = columns.push_mut(value).len();
        Ok(Changes::inserts(batch(&self.stage.schema, columns, rows)?))
    }
}

impl Keyed for Shift {
    fn keys(&self) -> &KeyTable {
        &self.keys
    }

    fn apply(&mut self, changes: &Changes, out: &mut Output) -> Result<Vec<u32>> {
        let (slots, later) =
            (self.keys.intern(&changes.columns(&self.stage.partition), changes.len())?, changes.rows.columns());
        self.recent.resize_with(self.keys.slot_count(), VecDeque::new);
        let (encoded, mut partners) = (self.codec.encode(later, changes.len())?, Vec::new());
        for (slot, row) in slots.iter().zip(&encoded) {
            let recent = &mut self.recent[*slot as usize];
            recent.push_back(row.data().into());
            partners.push(if recent.len() > self.distance { recent.pop_front() } else { None });
        }
        let is_paired: BooleanArray = partners.iter().map(|partner| Some(partner.is_some())).collect();
        self.count += is_paired.false_count();
        // A row without a partner stands in for it.
        let earlier =
            self.codec.decode(partners.iter().zip(&encoded).map(|(row, own)| row.as_deref().unwrap_or(own.data())))?;
        out.push(match self.leads {
            true => self.with_value(earlier, later[self.value].clone())?.filter(&is_paired)?,
            false => self.with_value(later.to_vec(), zip(&is_paired, &earlier[self.value], &later[self.default])?)?,
        });
        Ok(slots)
    }

    /// Rows that still wait get their default.
    fn expire(&mut self, slots: &[u32], out: &mut Output) -> Result<()> {
        let rows: Vec<_> = slots.iter().flat_map(|slot| std::mem::take(&mut self.recent[*slot as usize])).collect();
        self.count -= rows.len();
        slots.iter().for_each(|slot| self.keys.remove(*slot));
        for rows in rows.chunks(BATCH_ROWS).filter(|_| self.leads) {
            let columns = self.codec.decode(rows.iter().map(|row| &**row))?;
            out.push(self.with_value(columns.clone(), columns[self.default].clone())?);
        }
        Ok(())
    }
}

impl Operator for Shift {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        self.apply(&changes, out).map(drop)
    }

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        if self.leads && close.time.watermark == END { self.expire(&self.keys.slots(), out) } else { Ok(()) }
    }

    fn state_rows(&self) -> usize {
        self.count
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let state = |rows: &[&[u8]]| {
            Ok(StateBatch {
                table: 0,
                key: self.stage.partition.clone(),
                columns: self.codec.decode(rows.iter().copied())?,
            })
        };
        self.recent.iter().flatten().map(|row| &**row).collect::<Vec<_>>().chunks(BATCH_ROWS).map(state).collect()
    }

    fn restore(&mut self, _: usize, columns: &[ArrayRef]) -> Result<()> {
        self.push(0, Changes::inserts(batch(&self.stage.input, columns.to_vec(), columns[0].len())?), &mut Vec::new())
    }
}
