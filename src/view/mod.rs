//! What the server keeps of a materialized view.
//!
//! A view's job applies each epoch to its [`Contents`], which then shows a new [`Snapshot`]. A snapshot never changes,
//! and shares its chunks with the one before. So a reader holds one for as long as it likes, the job never waits for
//! it, and the changes between any two can be told without a log.

mod contents;
mod index;
mod snapshot;
#[cfg(test)]
mod tests;
mod waiters;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
pub use contents::Contents;
use parking_lot::RwLock;
pub use snapshot::Snapshot;
use tokio::sync::watch;
use waiters::Waiters;

use crate::error::{Code, Error, Result};
use crate::sql::MaterializedDefinition;

/// A server's views, by the ids of their jobs.
pub type Views = Arc<RwLock<HashMap<String, Arc<MaterializedView>>>>;

#[derive(Debug, Clone)]
pub struct Shape {
    pub schema: SchemaRef,
    /// An added row replaces the one that agrees with it in these columns, and a retraction removes that.
    pub key: Option<Vec<usize>>,
    /// Whether a row can ever go.
    pub is_updating: bool,
}

pub struct MaterializedView {
    pub name: String,
    /// The id of the job that keeps it up to date.
    pub job: String,
    pub definition: MaterializedDefinition,
    pub shape: Shape,
    state: watch::Sender<State>,
    /// Woken when it can be read, or never again.
    pub waiters: Waiters,
}

/// `None` while it catches up.
type State = Option<Result<Shown>>;

#[derive(Clone)]
pub struct Shown {
    pub contents: Arc<Contents>,
    /// Whether its input has ended, and its rows are all stored.
    pub is_final: bool,
}

impl MaterializedView {
    pub fn new(name: &str, job: &str, definition: MaterializedDefinition, shape: Shape) -> Self {
        let (name, job, state) = (name.to_owned(), job.to_owned(), watch::Sender::new(None));
        MaterializedView { name, job, definition, shape, state, waiters: Waiters::default() }
    }

    /// `None` while it catches up.
    pub fn shown(&self) -> Result<Option<Shown>> {
        self.state.borrow().clone().transpose()
    }

    /// Waits until it has caught up.
    pub async fn contents(&self) -> Result<Arc<Contents>> {
        loop {
            if let Some(shown) = self.shown()? {
                return Ok(shown.contents);
            }
            let _ = self.state.subscribe().wait_for(Option::is_some).await;
        }
    }

    /// How many rows it has, if it can be read now.
    pub fn count(&self) -> Option<usize> {
        Some(self.shown().ok()??.contents.snapshot().count())
    }

    pub fn key_names(&self) -> Vec<String> {
        self.shape.key.iter().flatten().map(|at| self.shape.schema.field(*at).name().clone()).collect()
    }

    fn set(&self, state: State) {
        self.state.send_replace(state);
        self.waiters.wake();
    }

    pub fn show(&self, contents: Arc<Contents>, is_final: bool) {
        self.set(Some(Ok(Shown { contents, is_final })));
    }

    /// Its job goes back to a checkpoint, so readers wait until it has caught up again.
    pub fn withdraw(&self) {
        self.set(None);
    }

    pub fn fail(&self, cause: &Error) {
        let error = Code::WrongState.with(format!("materialized view \"{}\" has failed: {cause}", self.name));
        self.set(Some(Err(error.hint(format!("mend the cause, and then: RESUME JOB '{}'", self.job)))));
    }

    pub fn close(&self) {
        self.set(Some(Err(dropped(&self.name))));
    }
}

pub fn dropped(name: &str) -> Error {
    Code::UndefinedTable.with(format!("materialized view \"{name}\" has been dropped"))
}

/// Leaves out the definition, which may hold secrets.
impl fmt::Debug for MaterializedView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
