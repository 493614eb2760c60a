//! `FOR SYSTEM_TIME AS OF`: each row waits for its time, and then gets the version of its key that was in force then,
//! or NULLs.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, new_null_array};
use arrow::datatypes::SchemaRef;

use super::{Close, Operator, Output};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::Result;
use crate::state::{
    FURTHEST, KeyTable, RowCodec, START, StateBatch, TimeBuffer, Timers, checked_millis, millis, raw_millis,
};

/// Input 0 has the rows, and input 1 the versions.
#[derive(Clone)]
pub struct TemporalSpec {
    pub inputs: [SchemaRef; 2],
    pub keys: [Vec<usize>; 2],
    pub times: [usize; 2],
    /// The column that is true in a version which ends its key.
    pub is_gone: usize,
    pub schema: SchemaRef,
}

/// `None` where the key has ended.
type Versions = BTreeMap<i64, Option<Box<[u8]>>>;

pub struct Temporal {
    spec: TemporalSpec,
    waiting: TimeBuffer,
    keys: KeyTable,
    codec: RowCodec,
    nulls: Box<[u8]>,
    versions: Vec<Versions>,
    count: usize,
    /// When each key's oldest version is no longer needed.
    timers: Timers,
    watermark: i64,
}

impl Temporal {
    pub fn new(spec: &TemporalSpec) -> Result<Self> {
        let codec = RowCodec::for_schema(&spec.inputs[1])?;
        let nulls: Vec<_> = spec.inputs[1].fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
        Ok(Temporal {
            spec: spec.clone(),
            waiting: TimeBuffer::new(&spec.inputs[0], spec.times[0], &[]),
            keys: KeyTable::new(RowCodec::for_columns(&spec.inputs[1], &spec.keys[1])?),
            nulls: codec.encode(&nulls, 1)?.row(0).data().into(),
            codec,
            versions: Vec::new(),
            count: 0,
            timers: Timers::default(),
            watermark: START,
        })
    }

    /// An end that has no time, as a tombstone may not, undoes the key's latest version.
    fn add(&mut self, key: &[ArrayRef], time: &ArrayRef, is_gone: &BooleanArray, row: &[ArrayRef]) -> Result<()> {
        checked_millis(&arrow::compute::filter(time, &BooleanArray::from(!is_gone.values()))?, "of a versioned table")?;
        let (slots, times) = (self.keys.intern(key, time.len())?, raw_millis(time));
        self.versions.resize_with(self.keys.slot_count(), Versions::new);
        for (index, (slot, bytes)) in slots.into_iter().zip(&self.codec.encode(row, time.len())?).enumerate() {
            let versions = &mut self.versions[slot as usize];
            let latest = versions.last_key_value().map_or(-FURTHEST, |(time, _)| *time);
            let time = if time.is_valid(index) { times[index] } else { latest };
            let version = (!is_gone.value(index)).then(|| bytes.data().into());
            self.count += usize::from(versions.insert(time, version).is_none());
            self.schedule(slot);
        }
        Ok(())
    }

    fn schedule(&mut self, slot: u32) {
        let mut versions = self.versions[slot as usize].iter();
        match (versions.next(), versions.next()) {
            (Some((due, None)), None) | (_, Some((due, _))) => self.timers.set(slot, *due),
            _ => {}
        }
    }

    fn prune(&mut self, slot: u32, watermark: i64) {
        let versions = &mut self.versions[slot as usize];
        self.count -= versions.len();
        while versions.keys().nth(1).is_some_and(|next| *next <= watermark) {
            versions.pop_first();
        }
        versions
            .first_entry()
            .filter(|first| *first.key() <= watermark && first.get().is_none())
            .map(|end| end.remove());
        self.count += versions.len();
        if versions.is_empty() { self.keys.remove(slot) } else { self.schedule(slot) }
    }

    /// Also returns how many late rows found only versions after their time.
    fn join(&self, changes: Changes) -> Result<(Changes, u64)> {
        let slots = self.keys.find(&changes.columns(&self.spec.keys[0]), changes.len())?;
        let (times, mut late) = (millis(&changes.rows, self.spec.times[0])?, 0);
        let found = slots.into_iter().zip(&times).map(|(slot, time)| {
            let version = slot.and_then(|slot| self.versions[slot as usize].range(..=time).next_back());
            late += u64::from(slot.is_some() && version.is_none() && *time <= self.watermark);
            version.and_then(|(_, row)| row.as_deref()).unwrap_or(&self.nulls)
        });
        let columns = [changes.rows.columns(), &self.codec.decode(found)?].concat();
        Ok((Changes { rows: batch(&self.spec.schema, columns, times.len())?, ops: changes.ops }, late))
    }
}

impl Operator for Temporal {
    fn push(&mut self, input: usize, changes: Changes, _: &mut Output) -> Result<()> {
        if input == 0 {
            return self.waiting.push(changes);
        }
        let (key, row) = (changes.columns(&self.spec.keys[1]), changes.rows.columns());
        self.add(&key, &row[self.spec.times[1]], row[self.spec.is_gone].as_boolean(), row)
    }

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        let watermark = close.time.watermark;
        for changes in self.waiting.release(watermark)? {
            let (joined, late) = self.join(changes)?;
            out.push(joined);
            close.late += late;
        }
        self.timers.take_due(watermark).into_iter().for_each(|slot| self.prune(slot, watermark));
        self.watermark = watermark;
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.waiting.count() + self.count
    }

    /// The rows that wait, and the versions: each with its key, its time and whether it is an end.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let mut state = self.waiting.snapshot(0, &self.spec.keys[0]);
        let all = self.versions.iter().zip(0..).flat_map(|(own, slot)| own.iter().map(move |version| (slot, version)));
        for versions in all.collect::<Vec<_>>().chunks(BATCH_ROWS) {
            let (slots, (times, rows)): (Vec<u32>, (Vec<i64>, Vec<&Option<_>>)) = versions.iter().copied().unzip();
            let mut columns = self.keys.decode(&slots)?;
            columns.push(Arc::new(Int64Array::from(times)));
            columns.push(Arc::new(rows.iter().map(|row| Some(row.is_none())).collect::<BooleanArray>()));
            columns.extend(self.codec.decode(rows.iter().map(|row| row.as_deref().unwrap_or(&self.nulls)))?);
            state.push(StateBatch { table: 1, key: (0..self.spec.keys[1].len()).collect(), columns });
        }
        Ok(state)
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        if table == 0 {
            return self.waiting.restore(columns);
        }
        let (key, own) = columns.split_at(self.spec.keys[1].len());
        self.add(key, &own[0], own[1].as_boolean(), &own[2..])
    }
}
