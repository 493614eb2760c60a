//! A job as the data directory holds it, in a file of its own.

use serde::{Deserialize, Serialize};

use super::{Definition, Phase};
use crate::connector::Counts;
use crate::error::Code;

pub const PREFIX: &str = "job-";

pub fn file_name(id: &str) -> String {
    format!("{PREFIX}{id}")
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobRecord {
    pub id: String,
    pub name: String,
    pub started_at: i64,
    pub script_key: Option<String>,
    pub definition: Definition,
    /// `None` while it should be running.
    pub end: Option<End>,
    /// As of its end. Until then the checkpoints have them.
    pub counts: Counts,
    pub savepoint: Option<String>,
    /// Its checkpoints are another server's now.
    pub is_taken_over: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Finished,
    Canceled,
    Failed { cause: String },
}

impl JobRecord {
    pub fn phase(&self) -> Phase {
        match &self.end {
            None => Phase::Suspended,
            Some(End::Finished) => Phase::Finished,
            Some(End::Canceled) => Phase::Canceled,
            Some(End::Failed { cause }) => Phase::Failed(Code::External.with(cause)),
        }
    }

    pub fn ended(&self, phase: &Phase, counts: Counts) -> JobRecord {
        let mut record = JobRecord { counts, ..self.clone() };
        record.end = match phase {
            Phase::Finished => Some(End::Finished),
            Phase::Canceled => Some(End::Canceled),
            Phase::Failed(error) => Some(End::Failed { cause: error.to_string() }),
            Phase::Suspended | Phase::Restarting | Phase::Running | Phase::Complete => None,
        };
        record.is_taken_over |= phase.failure().is_some_and(|error| error.code == Code::InUse);
        if phase.is_over() {
            record.definition = Definition::default(); // It may hold secrets.
        }
        record
    }
}
