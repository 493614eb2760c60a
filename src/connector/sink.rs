//! What a connector that can be written provides.

use std::fmt::Debug;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::change::Changes;
use crate::error::Result;

pub type Writers = Vec<Box<dyn Writer>>;

pub trait Sink: Debug + Send + Sync {
    fn takes_updates(&self) -> bool;

    /// Whether every column is to be cast to STRING for it.
    fn takes_text(&self) -> bool {
        false
    }

    /// Writers of rows that hold the stored columns and then the keys in `metadata`. It may wait on the network.
    fn open(&self, metadata: &[String], writers: usize) -> Result<Writers>;

    /// `None` if it cannot deliver exactly once, or is asked for less.
    fn exactly_once(self: Arc<Self>) -> Option<Arc<dyn ExactlyOnce>> {
        None
    }
}

/// Tells a writer that waits whether its query is still wanted.
pub type GiveUp<'a> = &'a dyn Fn() -> bool;

pub trait Writer: Send {
    /// Waits while the destination is behind.
    fn write(&mut self, changes: &Changes, give_up: GiveUp) -> Result<()>;

    /// No row that is on time will come from before `watermark`. At the input's end it is `i64::MAX`.
    fn advance(&mut self, _watermark: i64) {}

    /// Reports a failure that came after `write` returned. Called once a [`super::TICK`].
    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    /// Waits until everything written is safe. Called once at each checkpoint, and at the end.
    fn flush(&mut self, _give_up: GiveUp) -> Result<()> {
        Ok(())
    }
}

/// Delivery in two steps: rows are encoded and set aside, and later published in a transaction.
pub trait ExactlyOnce: Send + Sync {
    /// Whether the table asks for it in so many words, so that less will not do.
    fn is_demanded(&self) -> bool;

    /// As [`Sink::open`], but each writer hands its encoded rows to one of `stages`.
    fn open_staged(&self, metadata: &[String], stages: Writers) -> Result<Writers>;

    /// Fences every earlier publisher of this `id`, and waits until its last transaction is settled either way.
    fn publisher(&self, id: &str) -> Result<Box<dyn Publisher>>;
}

/// Writes encoded rows in a transaction, which [`Writer::flush`] commits. After any error it is of no more use.
pub trait Publisher: Writer {
    /// Adds a marker to the transaction.
    fn mark(&mut self, marker: Marker, give_up: GiveUp) -> Result<()>;

    /// That of the last transaction that was committed under this publisher's id.
    fn last_marker(&mut self, give_up: GiveUp) -> Result<Option<Marker>>;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    /// Of the job's owner.
    pub generation: u64,
    /// How many chunks of output are published.
    pub published: u64,
}
