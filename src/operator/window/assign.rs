//! Gives each row once for each of its windows, with the window's start, end and time as further columns.

use arrow::array::UInt32Array;
use arrow::datatypes::SchemaRef;
use chrono_tz::Tz;
use rillway_udfs::{to_instant, to_wall_clock};

use super::{Shape, timestamps};
use crate::change::{BATCH_ROWS, Changes, batch};
use crate::error::Result;
use crate::operator::{Operator, Output};
use crate::state::millis;

/// What a row's windows follow from, and so what it gets.
#[derive(Debug, Clone, Copy)]
pub enum Bounds {
    /// Its time is in this column.
    OfRow(usize),
    /// The same, but it gets the start of its pane and the end of the last window with that pane, and so comes once.
    PaneOfRow(usize),
    /// It stands for a pane, whose start is in this column.
    OfPane(usize),
    /// The times of its session's first and last rows are in these columns.
    OfSession(usize, usize),
}

pub struct Assign {
    shape: Shape,
    bounds: Bounds,
    /// In which windows are laid out.
    zone: Tz,
    schema: SchemaRef,
    open: Option<(Changes, Vec<Windows>)>,
    /// How far the open batch has come: a row, and a window of it.
    next: (usize, i64),
}

/// The start and end of a row's first window, and how many it has.
type Windows = (i64, i64, i64);

impl Assign {
    pub fn new(shape: Shape, bounds: Bounds, zone: Tz, schema: &SchemaRef) -> Self {
        Assign { shape, bounds, zone, schema: schema.clone(), open: None, next: (0, 0) }
    }

    /// How far each of a row's windows starts and ends after the one before.
    fn strides(&self) -> (i64, i64) {
        match self.shape {
            Shape::Hop { slide, .. } => (slide, slide),
            Shape::Cumulate { step, .. } => (0, step),
            Shape::Session { .. } => (0, 0),
        }
    }

    fn windows(&self, time: i64) -> Windows {
        let align = |length: i64, offset: i64| time - (time - offset).rem_euclid(length);
        let (start, end, count, offset) = match self.shape {
            Shape::Hop { slide, size, offset } => {
                let last = align(slide, offset);
                let count = if slide == size { 1 } else { (last + size - time + slide - 1).div_euclid(slide) };
                let start = last - (count - 1) * slide;
                (start, start + size, count, offset)
            }
            Shape::Cumulate { step, size, offset } => {
                let (start, end) = (align(size, offset), align(step, offset) + step);
                (start, end, (start + size - end) / step + 1, offset)
            }
            Shape::Session { gap } => (time, time + gap, 1, 0),
        };
        match (self.bounds, self.shape.pane()) {
            (Bounds::PaneOfRow(_), Some(pane)) => (align(pane, offset), end + (count - 1) * self.strides().1, 1),
            _ => (start, end, count),
        }
    }
}

impl Operator for Assign {
    fn push(&mut self, _: usize, changes: Changes, _: &mut Output) -> Result<()> {
        let (times, local) = (|at| millis(&changes.rows, at), |time: i64| to_wall_clock(time, self.zone));
        let windows = match self.bounds {
            Bounds::OfRow(at) | Bounds::PaneOfRow(at) => times(at)?.iter().map(|t| self.windows(local(*t))).collect(),
            Bounds::OfPane(at) => times(at)?.iter().map(|start| self.windows(*start)).collect(),
            Bounds::OfSession(first, last) => {
                let session = |(first, last): (&i64, &i64)| (local(*first), local(self.windows(*last).1), 1);
                times(first)?.iter().zip(&times(last)?).map(session).collect()
            }
        };
        (self.open, self.next) = (Some((changes, windows)), (0, 0));
        Ok(())
    }

    fn resume(&mut self, out: &mut Output) -> Result<bool> {
        let (strides, (row, done)) = (self.strides(), &mut self.next);
        self.open.take_if(|(changes, _)| *row == changes.len());
        let Some((changes, windows)) = &self.open else { return Ok(false) };
        let (mut rows, mut starts, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        while let Some((start, end, count)) = windows.get(*row).filter(|_| rows.len() < BATCH_ROWS.max(windows.len())) {
            if *done < *count {
                rows.push(*row as u32);
                starts.push(start + *done * strides.0);
                ends.push(end + *done * strides.1);
            }
            (*row, *done) = if *done + 1 < *count { (*row, *done + 1) } else { (*row + 1, 0) };
        }
        let is_each_once = rows.iter().copied().eq(0..changes.len() as u32);
        let Changes { rows, ops } =
            if is_each_once { changes.clone() } else { changes.take(&UInt32Array::from(rows))? };
        let times = ends.iter().map(|end| to_instant(end - 1, self.zone)).collect();
        let added = [starts, ends, times].into_iter().zip(&self.schema.fields()[rows.num_columns()..]);
        let columns =
            rows.columns().iter().cloned().chain(added.map(|(values, to)| timestamps(values, to.data_type())));
        out.push(Changes { rows: batch(&self.schema, columns.collect(), rows.num_rows())?, ops });
        Ok(true)
    }
}
