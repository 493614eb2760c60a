//! All that it takes to plan a job again after a restart.

use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, StoredObject};
use crate::error::{Code, Result};
use crate::options::OptionMap;
use crate::plan::Planner;
use crate::runtime::Pipeline;
use crate::settings::{RuntimeMode, Settings};
use crate::sql::{self, Insert, Statement};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// The text of each `INSERT`.
    pub statements: Vec<String>,
    /// A copy of each table and view that they use, so that nothing which happens to those changes the job.
    pub objects: Vec<StoredObject>,
    pub settings: OptionMap,
}

impl Definition {
    pub fn of(inserts: &[Insert], catalog: &Catalog, settings: &Settings) -> Result<(Definition, Pipeline)> {
        let planner = Planner::new(catalog, settings);
        let outputs = inserts
            .iter()
            .map(|insert| planner.for_next_statement().streaming_insert(insert))
            .collect::<Result<_>>()?;
        let pipeline = Pipeline {
            outputs,
            workers: settings.parallelism,
            checkpoint_interval: settings.checkpoint_interval,
            is_job: true,
        };
        let statements = inserts.iter().map(|insert| insert.text.clone()).collect();
        Ok((Definition { statements, objects: planner.used_objects()?, settings: settings.of_job() }, pipeline))
    }

    pub fn plan(&self) -> Result<Pipeline> {
        let mut settings = Settings::new(RuntimeMode::Streaming);
        self.settings.iter().try_for_each(|(key, value)| settings.set(key, value).map(drop))?;
        let parse = |text: &String| match sql::parse(text)?.pop() {
            Some(Statement::Insert(inserts)) => Ok(inserts),
            _ => Err(Code::Damaged.with("a job's statement is no INSERT")),
        };
        let inserts = self.statements.iter().map(parse).collect::<Result<Vec<_>>>()?.concat();
        let planned = Definition::of(&inserts, &Catalog::of(&self.objects)?, &settings);
        Ok(planned.map_err(|error| error.without_place())?.1)
    }
}
