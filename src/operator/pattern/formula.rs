//! Expressions over the rows of a match, evaluated for many matches at once.

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::nullif;
use arrow::datatypes::{Schema, SchemaRef};

use super::attempt::Attempt;
use crate::change::{BATCH_ROWS, batch};
use crate::error::Result;
use crate::operator::aggregate::Calls;
use crate::operator::window::timestamps;
use crate::operator::{AggregateCall, Project};
use crate::state::ColumnStore;

/// A value that is read from the rows of one variable, or of all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Term {
    /// A column of the row that lies `offset` rows from the first or the last.
    Row {
        variable: Option<usize>,
        from_last: bool,
        offset: usize,
        column: usize,
    },
    Aggregate {
        variable: Option<usize>,
        call: AggregateCall,
    },
    /// When the match was complete.
    Time,
}

#[derive(Clone)]
pub struct Formula {
    pub terms: Vec<Term>,
    /// A column for each term.
    pub schema: SchemaRef,
    pub project: Project,
    /// Whether it asks about a row that is not part of the match yet.
    pub is_test: bool,
}

/// The matches for which a formula is to be evaluated.
pub struct Candidates<'a> {
    formula: &'a Formula,
    /// For each term: the stored rows that it reads, and the candidate that reads each.
    reads: Vec<(Vec<u32>, Vec<u32>)>,
    times: Vec<i64>,
}

impl<'a> Candidates<'a> {
    pub fn new(formula: &'a Formula) -> Self {
        Candidates { formula, reads: vec![Default::default(); formula.terms.len()], times: Vec::new() }
    }

    pub fn is_full(&self) -> bool {
        self.times.len() >= BATCH_ROWS || self.reads.iter().any(|(rows, _)| rows.len() >= 8 * BATCH_ROWS)
    }

    pub fn add(&mut self, attempt: &Attempt, earliest: i64) {
        for (term, (rows, readers)) in self.formula.terms.iter().zip(&mut self.reads) {
            let (of, stored) =
                (|variable| attempt.rows_of(variable, self.formula.is_test), |at: usize| attempt.rows[at].stored);
            match *term {
                Term::Row { variable, from_last: true, offset, .. } => {
                    rows.extend(of(variable).nth_back(offset).map(stored))
                }
                Term::Row { variable, offset, .. } => rows.extend(of(variable).nth(offset).map(stored)),
                Term::Aggregate { variable, .. } => rows.extend(of(variable).map(stored)),
                Term::Time => {}
            }
            readers.resize(rows.len(), self.times.len() as u32);
        }
        self.times.push(attempt.seen.unwrap_or(earliest).max(earliest));
    }

    /// Leaves it empty.
    pub fn evaluate(&mut self, input: &Schema, store: &ColumnStore) -> Result<RecordBatch> {
        let Candidates { formula, reads, times } = std::mem::replace(self, Candidates::new(self.formula));
        let (count, mut columns) = (times.len(), Vec::<ArrayRef>::new());
        for ((term, (rows, readers)), field) in formula.terms.iter().zip(reads).zip(formula.schema.fields()) {
            columns.push(match *term {
                Term::Row { column, .. } if rows.len() == count => store.gather(column, &rows)?,
                Term::Row { .. } if rows.is_empty() => new_null_array(field.data_type(), count),
                Term::Row { column, .. } => {
                    let (mut all, mut is_absent) = (vec![rows[0]; count], vec![true; count]);
                    for (row, reader) in rows.into_iter().zip(readers) {
                        (all[reader as usize], is_absent[reader as usize]) = (row, false);
                    }
                    nullif(&store.gather(column, &all)?, &BooleanArray::from(is_absent))?
                }
                Term::Aggregate { call, .. } => {
                    let is_read = |column| [call.argument, call.filter].contains(&Some(column));
                    let read = |column| store.gather(column, if is_read(column) { &rows } else { &[] });
                    let mut calls = Calls::new(input, false, [(call, field.data_type())])?;
                    calls.resize(count);
                    let values = (0..input.fields().len()).map(read).collect::<Result<Vec<_>>>()?;
                    calls.update(&readers, &values, &vec![1; rows.len()])?;
                    calls.evaluate_first(&(0..count as u32).collect::<Vec<_>>())?
                }
                Term::Time => timestamps(times.clone(), field.data_type()),
            });
        }
        formula.project.apply(&batch(&formula.schema, columns, count)?)
    }
}
