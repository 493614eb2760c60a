//! Time attributes: the columns whose values a watermark or the clock says something about.

use std::collections::BTreeMap;

use arrow::compute::SortOptions;

use super::{Node, Routing};
use crate::error::{Code, Result};
use crate::operator::{Deadline, Sort};
use crate::state::{TimeBuffer, Timeline};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attribute {
    pub role: Role,
    pub timeline: Timeline,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Row,
    WindowStart,
    WindowEnd,
    /// The end of a window whose result this is, and which is therefore never late.
    ClosedEnd,
    WindowTime,
}

impl Attribute {
    pub fn is_instant(self) -> bool {
        matches!(self.role, Role::Row | Role::WindowTime)
    }

    pub fn is_end(self) -> bool {
        matches!(self.role, Role::WindowEnd | Role::ClosedEnd)
    }
}

impl Node {
    /// The time in `column`, if it can order rows or put them into windows.
    pub(super) fn instant(&self, column: usize) -> Option<Deadline> {
        let attribute = self.times.get(&column).filter(|attribute| attribute.is_instant())?;
        Some(Deadline { timeline: attribute.timeline, column, offset: 0 })
    }

    pub(super) fn required_instant(&self, column: usize, user: &str) -> Result<Deadline> {
        self.instant(column).ok_or_else(|| {
            let name = self.schema.field(column).name();
            Code::InvalidQuery.with(format!("on a stream, {user} needs a time attribute, and {name} is not one")).hint(
                "a column with a WATERMARK or from PROCTIME() is one, until it is cast, computed on, grouped or passed through a regular join",
            )
        })
    }

    /// The last millisecond of each row's window, if `key` has the window's start and end.
    pub(super) fn window_in(&self, key: &[usize]) -> Option<Deadline> {
        let attributes = || key.iter().filter_map(|column| Some((*column, *self.times.get(column)?)));
        let (column, end) = attributes().find(|(_, attribute)| attribute.is_end())?;
        let has_start = attributes().any(|(_, attribute)| attribute.role == Role::WindowStart);
        has_start.then_some(Deadline { timeline: end.timeline, column, offset: -1 })
    }

    /// The parts of `key` that say nothing of a window. Rows are routed by those, so that a key's windows close in order.
    pub(super) fn beside_windows(&self, key: &[usize]) -> Vec<usize> {
        (0..key.len()).filter(|part| self.times.get(&key[*part]).is_none_or(|own| own.role == Role::Row)).collect()
    }

    /// The attributes among `columns` that still hold once rows have waited for their windows to close.
    pub(super) fn closed_times(&self, columns: std::ops::Range<usize>) -> BTreeMap<usize, Attribute> {
        let closed = |own: Attribute| if own.is_end() { Attribute { role: Role::ClosedEnd, ..own } } else { own };
        self.times
            .range(columns)
            .filter(|(_, own)| own.role != Role::Row)
            .map(|(at, own)| (*at, closed(*own)))
            .collect()
    }

    /// Its rows in order of `time` and then of `ties`, on the worker that owns their `key`. Late rows are let in.
    pub(super) fn sorted(self, key: &[usize], time: Deadline, ties: &[(usize, SortOptions)]) -> Node {
        let label = format!("Sort by time: {}", self.names(&[time.column]));
        let (schema, state) = (self.schema.clone(), Some(format!("{label} of {}", self.rows_by(key))));
        let (routing, key, ties) = (Routing::ByKey(key.to_vec()), key.to_vec(), ties.to_vec());
        let node = self.extend(label, &schema.clone(), routing, move || {
            Ok(Sort::new(TimeBuffer::new(&schema, time.column, &ties), time.timeline, &key))
        });
        Node { state, clock: Some(time.timeline.clock), ..node }
    }
}
