//! Gives each row once for each of several projections, as grouping sets need.

use super::{Operator, Output, Project};
use crate::change::Changes;
use crate::error::Result;

pub struct Expand {
    projections: Vec<Project>,
    /// A batch, and how many of the projections it has been through.
    open: Option<(Changes, usize)>,
}

impl Expand {
    pub fn new(projections: Vec<Project>) -> Self {
        Expand { projections, open: None }
    }
}

impl Operator for Expand {
    fn push(&mut self, _: usize, changes: Changes, _: &mut Output) -> Result<()> {
        self.open = Some((changes, 0));
        Ok(())
    }

    fn resume(&mut self, out: &mut Output) -> Result<bool> {
        self.open.take_if(|(_, done)| *done == self.projections.len());
        let Some((changes, done)) = &mut self.open else { return Ok(false) };
        self.projections[*done].push(0, changes.clone(), out)?;
        *done += 1;
        Ok(true)
    }
}
