//! Finds each key's sessions, and adds two columns of times to each row.
//!
//! Rows are taken in order of time, up to just past the watermark. A session is open until the watermark passes its
//! last millisecond, so of those that have been begun, at most one for each key is open.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, UInt8Array};
use arrow::datatypes::{Int64Type, SchemaRef, UInt8Type};

use super::timestamps;
use crate::change::{BATCH_ROWS, Changes, Op, batch};
use crate::error::Result;
use crate::operator::{Close, Deadline, Operator, Output};
use crate::state::{END, KeyTable, RowCodec, START, StateBatch, TimeBuffer, Timers, millis};

pub struct Sessions {
    key: Vec<usize>,
    /// A row's time, and the last millisecond of the session that it would make alone.
    deadline: Deadline,
    schema: SchemaRef,
    /// With it, rows are held until their session ends, and get the times of its first and last rows. Without it, each
    /// is emitted at once, with its own time and one that names its session.
    holder: Option<RowCodec>,
    buffer: TimeBuffer,
    keys: KeyTable,
    open: Vec<Option<Session>>,
    timers: Timers,
    ended: Vec<Session>,
    held: usize,
    reached: i64,
    late: u64,
}

struct Session {
    name: i64,
    first: i64,
    last: i64,
    rows: Vec<Held>,
}

type Held = (Op, Box<[u8]>);

impl Sessions {
    pub fn new(input: &SchemaRef, key: &[usize], deadline: Deadline, holds: bool, schema: &SchemaRef) -> Result<Self> {
        Ok(Sessions {
            key: key.to_vec(),
            deadline,
            schema: schema.clone(),
            holder: holds.then(|| RowCodec::for_schema(input)).transpose()?,
            buffer: TimeBuffer::new(input, deadline.column, &[]),
            keys: KeyTable::new(RowCodec::for_columns(input, key)?),
            open: Vec::new(),
            timers: Timers::default(),
            ended: Vec::new(),
            held: 0,
            reached: START,
            late: 0,
        })
    }

    fn slots(&mut self, key: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        self.keys.intern(key, rows).inspect(|_| self.open.resize_with(self.keys.slot_count(), || None))
    }

    /// The session that a row joins, unless that would be over already.
    fn admit(&mut self, slot: u32, time: i64) -> Option<&mut Session> {
        let (open, gap) = (&mut self.open[slot as usize], self.deadline.offset + 1);
        self.ended.extend(open.take_if(|open| time > open.last + gap));
        if open.as_ref().map_or(time + gap - 1 <= self.reached, |open| time + gap < open.first) {
            self.late += 1;
            // The key goes again at the end of the epoch, if it has no session.
            self.timers.set(slot, self.timers.get(slot).unwrap_or(time));
            return None;
        }
        let open = open.get_or_insert(Session { name: time, first: time, last: time, rows: Vec::new() });
        (open.first, open.last) = (open.first.min(time), open.last.max(time));
        self.timers.set(slot, open.last + gap - 1);
        Some(open)
    }

    fn take(&mut self, changes: Changes, out: &mut Output) -> Result<()> {
        let slots = self.slots(&changes.columns(&self.key), changes.len())?;
        let times = millis(&changes.rows, self.deadline.column)?;
        if let Some(codec) = &self.holder {
            for (row, bytes) in codec.encode(changes.rows.columns(), changes.len())?.iter().enumerate() {
                if let Some(session) = self.admit(slots[row], times[row]) {
                    session.rows.push((changes.op(row), bytes.data().into()));
                    self.held += 1;
                }
            }
            return Ok(());
        }
        let names: Vec<_> = slots.iter().zip(&times).map(|(slot, time)| Some(self.admit(*slot, *time)?.name)).collect();
        let is_on_time: BooleanArray = names.iter().map(|name| Some(name.is_some())).collect();
        let added = [times.to_vec(), names.into_iter().map(Option::unwrap_or_default).collect()];
        out.push(self.with_times(changes.rows.columns().to_vec(), added, changes.ops)?.filter(&is_on_time)?);
        Ok(())
    }

    fn with_times(&self, mut columns: Vec<ArrayRef>, added: [Vec<i64>; 2], ops: Option<Vec<Op>>) -> Result<Changes> {
        let (of, rows) = (self.schema.field(columns.len()).data_type(), added[0].len());
        columns.extend(added.map(|times| timestamps(times, of)));
        Ok(Changes { rows: batch(&self.schema, columns, rows)?, ops })
    }

    fn rows_of<'a>(&self, sessions: impl Iterator<Item = &'a Session>) -> Result<Output> {
        let Some(codec) = &self.holder else { return Ok(Vec::new()) };
        let rows: Vec<_> = sessions.flat_map(|session| session.rows.iter().map(move |row| (session, row))).collect();
        let changes = |rows: &[(&Session, &Held)]| {
            let (first, last) = rows.iter().map(|(session, _)| (session.first, session.last)).unzip();
            let (ops, bytes): (_, Vec<_>) = rows.iter().map(|(_, (op, bytes))| (*op, &**bytes)).unzip();
            self.with_times(codec.decode(bytes)?, [first, last], Some(ops))
        };
        rows.chunks(BATCH_ROWS).map(changes).collect()
    }
}

impl Operator for Sessions {
    /// Late rows are taken in order of arrival, since one may bridge the way for the next.
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        let times = millis(&changes.rows, self.deadline.column)?;
        if times.iter().all(|time| *time > self.reached) {
            return self.buffer.push(changes);
        }
        let is_behind: BooleanArray = times.iter().map(|time| Some(*time <= self.reached)).collect();
        self.buffer.push(changes.filter(&BooleanArray::from(!is_behind.values()))?)?;
        self.take(changes.filter(&is_behind)?, out)
    }

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        let (timeline, reached) = (self.deadline.timeline, self.deadline.timeline.reached(close.time));
        // A row that lies exactly one gap after a session still joins it.
        self.buffer.release(reached.saturating_add(1))?.into_iter().try_for_each(|changes| self.take(changes, out))?;
        for slot in self.timers.take_due(reached) {
            self.ended.extend(self.open[slot as usize].take());
            self.keys.remove(slot);
        }
        out.extend(self.rows_of(self.ended.iter())?);
        self.held -= self.ended.drain(..).map(|session| session.rows.len()).sum::<usize>();
        self.reached = if reached == END { self.reached } else { reached };
        close.late += std::mem::take(&mut self.late);
        close.wake_at(timeline, self.timers.next().into_iter().chain(self.buffer.earliest()).min());
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.buffer.count() + self.keys.count() + self.held
    }

    /// The rows that wait, the open sessions, and the rows that those hold.
    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let mut state = self.buffer.snapshot(0, &self.key);
        for slots in self.keys.slots().chunks(BATCH_ROWS) {
            let sessions = || slots.iter().filter_map(|slot| self.open[*slot as usize].as_ref());
            let column = |part: fn(&Session) -> i64| Arc::new(Int64Array::from_iter_values(sessions().map(part))) as _;
            let own = vec![column(|open| open.name), column(|open| open.first), column(|open| open.last)];
            let columns = [self.keys.decode(slots)?, own].concat();
            state.push(StateBatch { table: 1, key: (0..self.key.len()).collect(), columns });
        }
        for held in self.rows_of(self.open.iter().flatten())? {
            let ops = Arc::new(UInt8Array::from_iter_values((0..held.len()).map(|row| held.op(row) as u8)));
            let columns = [&held.rows.columns()[..held.rows.num_columns() - 2], &[ops]].concat();
            state.push(StateBatch { table: 2, key: self.key.clone(), columns });
        }
        Ok(state)
    }

    fn restore(&mut self, table: usize, columns: &[ArrayRef]) -> Result<()> {
        match (table, &self.holder, columns.split_last()) {
            (0, ..) => return self.buffer.restore(columns),
            (2, Some(codec), Some((ops, row))) => {
                let key: Vec<_> = self.key.iter().map(|at| row[*at].clone()).collect();
                let (slots, ops) = (self.keys.find(&key, ops.len())?, ops.as_primitive::<UInt8Type>().values());
                for ((slot, op), bytes) in slots.into_iter().zip(ops).zip(&codec.encode(row, ops.len())?) {
                    if let Some(session) = slot.and_then(|slot| self.open[slot as usize].as_mut()) {
                        session.rows.push((Op::ALL[*op as usize], bytes.data().into()));
                        self.held += 1;
                    }
                }
            }
            _ => {
                let (key, own) = columns.split_at(self.key.len());
                for (row, slot) in self.slots(key, own[0].len())?.into_iter().enumerate() {
                    let [name, first, last] = [0, 1, 2].map(|at| own[at].as_primitive::<Int64Type>().value(row));
                    self.open[slot as usize] = Some(Session { name, first, last, rows: Vec::new() });
                    self.timers.set(slot, last + self.deadline.offset);
                }
            }
        }
        Ok(())
    }
}
