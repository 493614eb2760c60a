//! A script that runs again over what it made before, as `serve --init` does at every start.
//!
//! Its tables and views replace those from before. Each of its `INSERT`s goes on with the job that it started then.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::runtime::Job;
use crate::sql::{Insert, Statement};

pub struct Rerun {
    /// From before, and not yet created again.
    objects: BTreeSet<String>,
    /// From before, and not yet matched.
    jobs: Vec<Arc<Job>>,
    /// Of the script's statements.
    keys: BTreeSet<String>,
}

pub fn key(inserts: &[Insert]) -> String {
    inserts.iter().map(Insert::digest).collect()
}

impl Rerun {
    pub fn new(script: &[Statement], objects: impl Iterator<Item = String>, mut jobs: Vec<Arc<Job>>) -> Self {
        jobs.retain(|job| job.script_key().is_some());
        // A job that has not ended comes before one that has.
        jobs.sort_by_key(|job| job.phase().is_over());
        let keys = script
            .iter()
            .filter_map(|statement| if let Statement::Insert(inserts) = statement { Some(key(inserts)) } else { None });
        Rerun { objects: objects.collect(), jobs, keys: keys.collect() }
    }

    pub fn is_from_before(&self, object: &str) -> bool {
        self.objects.contains(object)
    }

    pub fn note_created(&mut self, object: &str) {
        self.objects.remove(object);
    }

    /// The job of the same statements, or else one of the same name whose statements the script no longer has.
    pub fn claim(&mut self, key: &str, name: &str) -> Option<Arc<Job>> {
        let is_edited = |job: &Arc<Job>| {
            job.name() == name
                && !job.phase().is_over()
                && job.script_key().is_some_and(|old| !self.keys.contains(&old))
        };
        let same = self.jobs.iter().position(|job| job.script_key().as_deref() == Some(key));
        let found = same
            .filter(|found| !self.jobs[*found].phase().is_over())
            .or_else(|| self.jobs.iter().position(is_edited))
            .or(same)?;
        Some(self.jobs.remove(found))
    }
}
