//! All that it takes to plan a job again after a restart.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Database, StoredObject};
use crate::error::{Code, Result};
use crate::options::OptionMap;
use crate::plan::{Node, Planner, Target};
use crate::runtime::Pipeline;
use crate::settings::{RuntimeMode, Settings};
use crate::sql::{self, Insert, MaterializedDefinition, Parameter, Statement};
use crate::view::{MaterializedView, Views};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// The text of each `INSERT`, or that of one `CREATE MATERIALIZED VIEW`.
    pub statements: Vec<String>,
    /// By statement, if any has some.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Vec<Parameter>>,
    /// The name of the materialized view that it keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub view: Option<String>,
    /// The one that was current, unless that was the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Database,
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
        let statements = inserts.iter().map(|insert| insert.text.clone()).collect();
        let mut definition = Definition::using(statements, &planner, catalog, settings)?;
        if inserts.iter().any(|insert| !insert.parameters.is_empty()) {
            definition.parameters = inserts.iter().map(|insert| insert.parameters.clone()).collect();
        }
        Ok((definition, pipeline(outputs, settings, None)))
    }

    pub fn of_view(
        name: &str,
        job: &str,
        mut view: MaterializedDefinition,
        catalog: &Catalog,
        settings: &Settings,
    ) -> Result<(Definition, Pipeline, Arc<MaterializedView>)> {
        if settings.checkpoint_interval.is_none() {
            let error = Code::WrongState.with("a materialized view is kept in checkpoints, and they are off");
            return Err(error.hint("RESET 'execution.checkpointing.interval'"));
        }
        let planner = Planner::new(catalog, settings);
        view.view.database.clone_from(&catalog.current);
        let (node, target, shape) = planner.materialize(name, &view)?;
        let mut definition = Definition::using(vec![view.view.text.clone()], &planner, catalog, settings)?;
        definition.view = Some(name.to_owned());
        let view = Arc::new(MaterializedView::new(name, job, view, shape));
        Ok((definition, pipeline(Arc::new([(node, target)]), settings, Some(view.clone())), view))
    }

    fn using(statements: Vec<String>, planner: &Planner, catalog: &Catalog, settings: &Settings) -> Result<Definition> {
        let objects = planner.used_objects()?;
        Ok(Definition {
            statements,
            database: catalog.current.clone(),
            objects,
            settings: settings.of_job(),
            ..Definition::default()
        })
    }

    pub fn plan(&self, job: &str, views: &Views) -> Result<Pipeline> {
        self.replan(job, views).map_err(|error| error.without_place())
    }

    fn replan(&self, job: &str, views: &Views) -> Result<Pipeline> {
        let (mut settings, mut inserts) = (Settings::new(RuntimeMode::Streaming), Vec::new());
        self.settings.iter().try_for_each(|(key, value)| settings.set(key, value).map(drop))?;
        let catalog = Catalog::of(&self.objects, views)?.using(&self.database);
        for (at, text) in self.statements.iter().enumerate() {
            let mut statement = sql::parse(text)?.pop();
            statement.iter_mut().zip(self.parameters.get(at)).for_each(|(own, values)| own.bind(values.clone()));
            match (statement, &self.view) {
                (Some(Statement::Insert(more)), None) => inserts.extend(more),
                (Some(Statement::CreateMaterializedView(create)), Some(name)) => {
                    return Ok(Definition::of_view(name, job, create.definition, &catalog, &settings)?.1);
                }
                _ => return Err(Code::Damaged.with("a job's statement is neither an INSERT nor a materialized view")),
            }
        }
        Ok(Definition::of(&inserts, &catalog, &settings)?.1)
    }
}

fn pipeline(outputs: Arc<[(Node, Target)]>, settings: &Settings, view: Option<Arc<MaterializedView>>) -> Pipeline {
    let (workers, checkpoint_interval) = (settings.parallelism, settings.checkpoint_interval);
    Pipeline { outputs, workers, checkpoint_interval, is_job: true, view }
}
