//! What an outer, semi or anti join shows of one input's own rows, which depends on whether they have a match.

use crate::change::Op;

/// Which of an input's rows show on their own, with NULL for the other input's columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alone {
    Never,
    Matched,
    Unmatched,
    /// With a last column that tells whether it has a match.
    Marked,
}

impl Alone {
    pub fn shows(self, is_matched: bool) -> bool {
        match self {
            Alone::Never => false,
            Alone::Matched => is_matched,
            Alone::Unmatched => !is_matched,
            Alone::Marked => true,
        }
    }
}

/// How many matches each stored row has. What that changes is emitted once, at the end of the epoch.
#[derive(Default)]
pub struct Matches {
    rows: Vec<Tally>,
    touched: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    matches: i64,
    /// As of the last epoch.
    copies: i64,
    was_matched: bool,
    is_touched: bool,
}

/// A stored row that comes or goes, as often as `copies`.
pub struct Step {
    pub op: Op,
    pub row: u32,
    pub is_matched: bool,
    pub copies: usize,
}

impl Matches {
    pub fn get(&self, row: u32) -> i64 {
        self.rows[row as usize].matches
    }

    /// Nothing is emitted for that.
    pub fn forget(&mut self, row: u32) {
        self.rows[row as usize] = Tally::default();
    }

    pub fn touch(&mut self, row: u32) -> &mut i64 {
        self.rows.resize(self.rows.len().max(row as usize + 1), Tally::default());
        let tally = &mut self.rows[row as usize];
        if !std::mem::replace(&mut tally.is_touched, true) {
            self.touched.push(row);
        }
        &mut tally.matches
    }

    /// Ends the epoch. `count` tells how many copies of a row there are.
    pub fn settle(&mut self, alone: Alone, count: impl Fn(u32) -> i64) -> Vec<Step> {
        let mut steps = Vec::new();
        for row in self.touched.drain(..) {
            let Tally { matches, copies: old_copies, was_matched, .. } = self.rows[row as usize];
            let (copies, is_matched) = (count(row).max(0), matches > 0);
            self.rows[row as usize] = Tally { matches, copies, was_matched: is_matched, is_touched: false };
            let kept = if is_matched == was_matched { copies.min(old_copies) } else { 0 };
            let both = [(Op::Delete, was_matched, old_copies - kept), (Op::Insert, is_matched, copies - kept)];
            for (op, is_matched, copies) in both {
                if copies > 0 && alone.shows(is_matched) {
                    steps.push(Step { op, row, is_matched, copies: copies as usize });
                }
            }
        }
        steps
    }
}
