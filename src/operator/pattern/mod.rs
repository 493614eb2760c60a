//! `MATCH_RECOGNIZE`, over rows that come in order.
//!
//! Each partition tries one start at a time, so all that it keeps is the rows from that start on. Conditions on a row
//! alone were computed before. The others are evaluated in rounds, for all the partitions that wait for one.

mod attempt;
mod formula;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::SchemaRef;
use attempt::{Attempt, Row, Step};
use formula::Candidates;
pub use formula::{Formula, Term};

use super::{Close, Operator, Output};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::Result;
use crate::state::{ColumnStore, END, KeyTable, RowCodec, START, StateBatch, Timeline, Timers, millis};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Quantifier {
    pub min: usize,
    pub max: usize,
    /// If so, it takes every row that it can, and gives none back. If not, it takes a row only when the rest fails.
    pub is_greedy: bool,
}

/// Where the next match may start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Skip {
    PastLastRow,
    ToNextRow,
    ToFirst(usize),
    ToLast(usize),
}

#[derive(Clone)]
pub enum Test {
    /// A BOOLEAN input column.
    Column(usize),
    Formula(Formula),
}

#[derive(Clone)]
pub struct PatternSpec {
    pub input: SchemaRef,
    pub partition: Vec<usize>,
    pub time: usize,
    pub timeline: Timeline,
    /// At most 64, in order.
    pub variables: Vec<(Quantifier, Test)>,
    pub skip: Skip,
    /// A match takes fewer milliseconds than this.
    pub within: Option<i64>,
    pub measures: Formula,
}

pub struct Matcher {
    spec: PatternSpec,
    keys: KeyTable,
    attempts: Vec<Attempt>,
    store: ColumnStore,
    kept: usize,
    /// When each attempt runs out of time.
    timers: Timers,
    reached: i64,
}

impl Matcher {
    pub fn new(spec: &PatternSpec) -> Result<Self> {
        Ok(Matcher {
            spec: spec.clone(),
            keys: KeyTable::new(RowCodec::for_columns(&spec.input, &spec.partition)?),
            attempts: Vec::new(),
            store: ColumnStore::new(&spec.input)?,
            kept: 0,
            timers: Timers::default(),
            reached: START,
        })
    }

    /// Takes the partitions as far as they can go, given that no more rows will come up to `reached`.
    fn advance(&mut self, slots: Vec<u32>, reached: i64, out: &mut Output) -> Result<()> {
        let (spec, mut active) = (&self.spec, slots.clone());
        self.kept -= slots.iter().map(|slot| self.attempts[*slot as usize].rows.len()).sum::<usize>();
        let mut matches = Candidates::new(&spec.measures);
        while !active.is_empty() {
            let mut questions: Vec<Option<(Candidates, Vec<u32>)>> = spec.variables.iter().map(|_| None).collect();
            for slot in active.drain(..) {
                let attempt = &mut self.attempts[slot as usize];
                loop {
                    match attempt.step(spec, reached) {
                        Step::Waits => break,
                        Step::Asks(variable, formula) => {
                            let own = questions[variable].get_or_insert_with(|| (Candidates::new(formula), Vec::new()));
                            own.0.add(attempt, START);
                            break own.1.push(slot);
                        }
                        Step::Matched => {
                            // A match that a timer completes must not be late for what follows.
                            matches.add(attempt, if reached == START { START } else { self.reached.saturating_add(1) });
                            attempt.skip(spec)?;
                        }
                    }
                    if matches.is_full() {
                        out.push(Changes::inserts(matches.evaluate(&spec.input, &self.store)?));
                    }
                }
            }
            for (mut candidates, askers) in questions.into_iter().flatten() {
                let verdicts = candidates.evaluate(&spec.input, &self.store)?;
                for (slot, verdict) in askers.iter().zip(verdicts.column(0).as_boolean()) {
                    self.attempts[*slot as usize].verdict = Some(verdict == Some(true));
                }
                active.extend(askers);
            }
        }
        out.push(Changes::inserts(matches.evaluate(&spec.input, &self.store)?));
        for slot in slots {
            let rows = &mut self.attempts[slot as usize].rows;
            self.kept += rows.len();
            match (rows.front(), spec.within) {
                (Some(first), Some(within)) => self.timers.set(slot, first.time + within - 1),
                (Some(_), None) => {}
                (None, _) => {
                    self.attempts[slot as usize] = Attempt::default();
                    self.keys.remove(slot);
                }
            }
        }
        if self.store.count() > 2 * (self.kept + self.attempts.len()) + BATCH_ROWS {
            self.store.compact(self.attempts.iter_mut().flat_map(|own| &mut own.rows).map(|row| &mut row.stored))?;
        }
        Ok(())
    }
}

impl Operator for Matcher {
    fn push(&mut self, _: usize, changes: Changes, out: &mut Output) -> Result<()> {
        let mut slots = self.keys.intern(&changes.columns(&self.spec.partition), changes.len())?;
        self.attempts.resize_with(self.keys.slot_count(), Attempt::default);
        let (times, mut fits) = (millis(&changes.rows, self.spec.time)?, vec![0; changes.len()]);
        for (variable, (_, test)) in self.spec.variables.iter().enumerate() {
            if let Test::Column(column) = test {
                let verdicts = fits.iter_mut().zip(changes.rows.column(*column).as_boolean());
                verdicts.for_each(|(fits, verdict)| *fits |= u64::from(verdict == Some(true)) << variable);
            }
        }
        for (row, stored) in self.store.append(changes.rows.columns(), changes.len())?.enumerate() {
            self.attempts[slots[row] as usize].rows.push_back(Row { stored, time: times[row], fits: fits[row] });
        }
        self.kept += changes.len();
        slots.sort_unstable();
        slots.dedup();
        self.advance(slots, START, out)
    }

    fn close_epoch(&mut self, close: &mut Close, out: &mut Output) -> Result<()> {
        let reached = self.spec.timeline.reached(close.time);
        let due = if reached == END { self.keys.slots() } else { self.timers.take_due(reached) };
        if !due.is_empty() {
            self.advance(due, reached, out)?;
        }
        self.reached = if reached == END { self.reached } else { reached };
        close.wake_at(self.spec.timeline, self.timers.next());
        Ok(())
    }

    fn state_rows(&self) -> usize {
        self.kept
    }

    fn snapshot(&self) -> Result<Vec<StateBatch>> {
        let rows: Vec<_> = self.attempts.iter().flat_map(|attempt| &attempt.rows).map(|row| row.stored).collect();
        let state =
            |rows| Ok(StateBatch { table: 0, key: self.spec.partition.clone(), columns: self.store.gather_all(rows)? });
        rows.chunks(BATCH_ROWS).map(state).collect()
    }

    /// The rows lead each attempt back to where it waited.
    fn restore(&mut self, _: usize, columns: &[ArrayRef]) -> Result<()> {
        self.push(0, Changes::inserts(batch(&self.spec.input, columns.to_vec(), columns[0].len())?), &mut Vec::new())
    }
}
