//! Ends an operator's state key by key: when a window closes, or when a key has had no row for its time to live.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Int64Type;

use super::{Close, Operator, Output};
use crate::change::{BATCH_ROWS, Changes};
use crate::error::Result;
use crate::state::{Clock, KeyTable, StateBatch, Time, Timeline, Timers, millis};

/// The state table of the timers, past those of any operator.
const TIMERS: usize = u16::MAX as usize;

/// An operator with one input, whose state is split by the key that routes it.
pub trait Keyed: Operator {
    fn keys(&self) -> &KeyTable;

    /// As [`Operator::push`]. Returns the slot of each row's key. Unless it emits only final results, it may leave out
    /// the rows that it ignores.
    fn apply(&mut self, changes: &Changes, out: &mut Output) -> Result<Vec<u32>>;

    /// Forgets the keys. An operator that emits only final results does so now.
    fn expire(&mut self, slots: &[u32], out: &mut Output) -> Result<()>;

    /// Those of the keys that hold no more rows than retractions.
    fn owed(&self, _slots: &[u32]) -> Result<Vec<u32>> {
        Ok(Vec::new())
    }
}

/// A moment for each row: a column's value, plus an offset.
#[derive(Debug, Clone, Copy)]
pub struct Deadline {
    pub timeline: Timeline,
    pub column: usize,
    pub offset: i64,
}

impl Deadline {
    pub fn of(&self, changes: &Changes) -> Result<ScalarBuffer<i64>> {
        Ok(millis(&changes.rows, self.column)?.iter().map(|time| time + self.offset).collect())
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Lifetime {
    /// Until the latest deadline of the key's rows.
    Until(Deadline),
    /// This many milliseconds after the key's last row.
    Idle(i64),
}

pub struct Expiring<K> {
    inner: K,
    lifetime: Lifetime,
    routing: Option<Vec<usize>>,
    timers: Timers,
    /// The keys whose time to live starts anew when the epoch closes.
    touched: Vec<u32>,
}

impl<K: Keyed + 'static> Expiring<K> {
    /// If only some parts of the key route the rows, `routing` has their positions in it.
    pub fn boxed(inner: K, lifetime: Option<Lifetime>, routing: Option<Vec<usize>>) -> Box<dyn Operator> {
        let Some(lifetime) = lifetime else { return Box::new(inner) };
        Box::new(Expiring { inner, lifetime, routing, timers: Timers::default(), touched: Vec::new() })
    }
}

/// When state that is written at `time` expires. It is rounded up a little, so that a job wakes for many keys at once.
pub fn expiry(time: Time, ttl: i64) -> i64 {
    let step = (ttl / 64).max(1);
    time.now.saturating_add(ttl).div_euclid(step).saturating_add(1).saturating_mul(step)
}

impl<K: Keyed> Operator for Expiring<K> {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        let slots = self.inner.apply(&changes, out)?;
        let Lifetime::Until(deadline) = self.lifetime else {
            self.touched.extend(slots);
            return Ok(());
        };
        for (slot, due) in slots.into_iter().zip(&deadline.of(&changes)?) {
            if self.timers.get(slot) < Some(*due) {
                self.timers.set(slot, *due);
            }
        }
        Ok(())
    }

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        self.inner.close_epoch(close, out)?;
        let (timeline, reached) = match self.lifetime {
            Lifetime::Until(Deadline { timeline, .. }) => {
                close.hold_back(timeline, 0);
                (timeline, timeline.reached(close.time))
            }
            Lifetime::Idle(ttl) => {
                let (touched, due) = (std::mem::take(&mut self.touched), expiry(close.time, ttl));
                touched.iter().for_each(|slot| self.timers.set(*slot, due));
                // A retraction of a row that has expired must not cancel a later row.
                self.inner.owed(&touched)?.into_iter().for_each(|slot| self.timers.set(slot, close.time.now));
                (Timeline::of(Clock::Processing), close.time.now)
            }
        };
        self.timers.take_due(reached).chunks(BATCH_ROWS).try_for_each(|slots| self.inner.expire(slots, out))?;
        close.wake_at(timeline, self.timers.next());
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.inner.state_rows()
    }

    /// The timers come last, since they are restored to keys that are there.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let (mut state, keys) = (self.inner.snapshot()?, self.inner.keys());
        let timers: Vec<_> = keys.slots().into_iter().filter_map(|slot| Some((slot, self.timers.get(slot)?))).collect();
        for timers in timers.chunks(BATCH_ROWS) {
            let (slots, due): (Vec<u32>, Vec<i64>) = timers.iter().copied().unzip();
            let mut columns = keys.decode(&slots)?;
            let key = (0..columns.len()).collect();
            columns.push(Arc::new(Int64Array::from(due)));
            state.push(StateBatch { table: TIMERS, key, columns });
        }
        if let Some(routing) = &self.routing {
            state.iter_mut().for_each(|batch| batch.key = routing.iter().map(|part| batch.key[*part]).collect());
        }
        Ok(state)
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        let (TIMERS, Some((due, key))) = (table, columns.split_last()) else {
            return self.inner.restore(table, columns);
        };
        for (slot, due) in
            self.inner.keys().find(key, due.len())?.into_iter().zip(due.as_primitive::<Int64Type>().values())
        {
            slot.into_iter().for_each(|slot| self.timers.set(slot, *due));
        }
        Ok(())
    }
}
