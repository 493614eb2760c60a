//! One partition's search for a match that starts at its first row.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Formula, PatternSpec, Skip, Test};
use crate::error::{Code, Result};
use crate::state::END;

pub struct Row {
    pub stored: u32,
    pub time: i64,
    /// A bit for each variable whose test is a column that is true.
    pub fits: u64,
}

/// The rows of a match are adjacent and each variable stands once, so a variable's rows are a range.
#[derive(Default)]
pub struct Attempt {
    pub rows: VecDeque<Row>,
    /// Where each variable that is done with ends.
    ends: Vec<usize>,
    /// The row that is tried next.
    next: usize,
    /// Where a reluctant variable could have taken another row: that variable, and the row.
    choices: Vec<(usize, usize)>,
    /// Whether it has just come back to such a place.
    must_take: bool,
    /// Whether it has run out of time, which a later start may not.
    ran_out: bool,
    /// The answer to [`Step::Asks`].
    pub verdict: Option<bool>,
    /// The time of the latest row that was tried.
    pub seen: Option<i64>,
}

pub enum Step<'a> {
    Waits,
    /// Whether the next row fits this variable.
    Asks(usize, &'a Formula),
    Matched,
}

impl Attempt {
    /// The rows of a variable, or of all. While it asks, they include the row in question.
    pub fn rows_of(&self, variable: Option<usize>, is_asking: bool) -> Range<usize> {
        let end = |variable: usize| self.ends.get(variable).copied().unwrap_or(self.next + usize::from(is_asking));
        match variable {
            Some(0) => 0..end(0),
            Some(variable) => end(variable - 1)..end(variable),
            None => 0..end(usize::MAX),
        }
    }

    pub fn step<'a>(&mut self, spec: &'a PatternSpec, reached: i64) -> Step<'a> {
        while let Some(first) = self.rows.front() {
            let variable = self.ends.len();
            let Some((quantifier, test)) = spec.variables.get(variable) else { return Step::Matched };
            let count = self.next - self.ends.last().unwrap_or(&0);
            let is_reluctant = count >= quantifier.min && !quantifier.is_greedy && !self.must_take;
            // As in Flink, a greedy range fails if it is full and yet another row fits it.
            let may_overflow =
                quantifier.is_greedy && quantifier.min < quantifier.max && variable + 1 < spec.variables.len();
            if count == quantifier.max && !may_overflow || is_reluctant {
                self.choices.extend((count < quantifier.max).then_some((variable, self.next)));
                self.ends.push(self.next);
                continue;
            }
            let last_time = spec.within.map_or(END, |within| first.time + within - 1);
            self.ran_out |=
                self.rows.get(self.next).map_or((last_time..END).contains(&reached), |row| row.time > last_time);
            let fits = match (self.rows.get(self.next).inspect(|row| self.seen = self.seen.max(Some(row.time))), test) {
                (None, _) if reached < last_time => return Step::Waits,
                (None, _) => false,
                (Some(row), _) if row.time > last_time => false,
                (Some(row), Test::Column(_)) => row.fits >> variable & 1 == 1,
                (Some(_), Test::Formula(formula)) => match self.verdict.take() {
                    Some(verdict) => verdict,
                    None => return Step::Asks(variable, formula),
                },
            };
            self.must_take = false;
            if fits && count < quantifier.max {
                self.next += 1;
            } else if !fits && count >= quantifier.min && quantifier.is_greedy {
                self.ends.push(self.next);
            } else if let Some((variable, next)) = self.choices.pop() {
                self.ends.truncate(variable);
                (self.next, self.must_take) = (next, true);
            } else {
                self.restart(self.hopeless_starts(spec));
            }
        }
        Step::Waits
    }

    /// If only the rows themselves decide, every start within an opening `A+` fails as the first did.
    fn hopeless_starts(&self, spec: &PatternSpec) -> usize {
        let (opening, is_plain) =
            (spec.variables[0].0, spec.variables.iter().all(|own| matches!(own.1, Test::Column(_))));
        match is_plain && !self.ran_out && opening.is_greedy && opening.max == usize::MAX {
            true => self.rows_of(Some(0), false).len(),
            false => 1,
        }
    }

    /// Moves on after a match.
    pub fn skip(&mut self, spec: &PatternSpec) -> Result<()> {
        let start = match spec.skip {
            Skip::PastLastRow => Some(self.next),
            Skip::ToNextRow => Some(1),
            Skip::ToFirst(variable) => self.rows_of(Some(variable), false).next(),
            Skip::ToLast(variable) => self.rows_of(Some(variable), false).next_back(),
        };
        let stuck = || {
            Code::InvalidQuery.with("AFTER MATCH SKIP TO names a variable that has no row in a match, or has its first")
        };
        start.filter(|start| *start > 0).map(|start| self.restart(start)).ok_or_else(stuck)
    }

    fn restart(&mut self, start: usize) {
        self.rows.drain(..start.max(1));
        self.ends.clear();
        self.choices.clear();
        (self.next, self.ran_out) = (0, false);
    }
}
