//! Executes statements for one user, whether they come over a connection or from a script.

mod listings;
mod notices;
mod rows;

use std::sync::Arc;

use futures::StreamExt;
use notices::Losses;
pub use notices::Notices;
pub use rows::Rows;

use crate::catalog::{Catalog, Object, Table};
use crate::error::{Code, Result};
use crate::options::OptionMap;
use crate::plan::{Columns, Plan, Planner};
use crate::runtime::{self, Execution, Job, Jobs, blocking};
use crate::settings::{RuntimeMode, Settings};
use crate::sql::{Create, Insert, Select, Statement, TableDefinition};

const JOB_ID: &str = "job id";

/// What all the sessions of a process share.
#[derive(Clone, Default)]
pub struct Engine {
    catalog: Catalog,
    pub jobs: Jobs,
}

impl Engine {
    pub fn session(&self, mode: RuntimeMode) -> Session {
        let settings = Settings::new(mode);
        let (catalog, jobs) = (self.catalog.for_new_session(), self.jobs.clone());
        Session { catalog, jobs, defaults: settings.clone(), settings, notices: Notices::default() }
    }
}

pub struct Session {
    catalog: Catalog,
    jobs: Jobs,
    pub settings: Settings,
    /// What `RESET` goes back to.
    defaults: Settings,
    pub notices: Notices,
}

pub enum Outcome {
    /// With the tag that Postgres would give it, such as `CREATE TABLE`.
    Done(String),
    Rows(Rows),
}

impl Session {
    /// Dropping the future, or the rows that it returns, cancels the statement.
    pub async fn execute(&mut self, statement: Statement) -> Result<Outcome> {
        let tag = match statement {
            Statement::Select(select) => return self.select(select).await.map(Outcome::Rows),
            Statement::Insert(insert) => return self.insert(insert).await,
            Statement::Explain(explained) => return self.explain(*explained).await.map(Outcome::Rows),
            Statement::Describe(name) => return self.describe_object(&name).await.map(Outcome::Rows),
            Statement::Show(listing) => return self.show(&listing).map(Outcome::Rows),
            Statement::CreateTable(create) => self.create(create, Self::table).await.map(|()| "CREATE TABLE")?,
            Statement::CreateView(create) => {
                self.create(create, |_, view| Ok(Object::View(Arc::new(view)))).await.map(|()| "CREATE VIEW")?
            }
            Statement::Drop { kind, name, temporary, if_exists } => {
                match self.catalog.remove(&name, temporary, kind) {
                    Err(error) if if_exists && error.code == Code::UndefinedTable => self.skipping(&error.message),
                    outcome => outcome?,
                }
                return Ok(Outcome::Done(format!("DROP {}", kind.noun().to_uppercase())));
            }
            Statement::Set { key, value } => {
                self.notices.extend(self.settings.set(&key, &value)?);
                "SET"
            }
            Statement::Reset(key) => {
                self.settings =
                    key.map_or(Ok(self.defaults.clone()), |key| self.settings.without(&key, &self.defaults))?;
                "RESET"
            }
            Statement::StopJob(id) => {
                let job = self.jobs.get(&id)?;
                if !job.is_running() {
                    self.skipping(&format!("job {id} is already {}", job.status()));
                }
                // In a task of its own, so that cancelling the statement does not leave the job half stopped.
                tokio::spawn(async move { job.stop().await }).await?.map(|()| "STOP JOB")?
            }
            Statement::Postgres(_) => {
                return Err(
                    Code::InvalidQuery.with("transactions, cursors and COPY work only over a Postgres connection")
                );
            }
        };
        Ok(Outcome::Done(tag.to_owned()))
    }

    /// The columns of the rows that a statement would return, if it returns any. Nothing is changed or read.
    pub async fn describe(&mut self, statement: &Statement) -> Result<Option<Columns>> {
        Ok(match statement.clone() {
            Statement::Select(select) => {
                Some(rows::result_columns(&self.plan(move |planner| planner.select(&select)).await?))
            }
            Statement::Insert(_) if self.settings.mode != RuntimeMode::Batch => {
                Some(Rows::of_text(&[JOB_ID], [])?.columns)
            }
            listing @ (Statement::Explain(_) | Statement::Describe(_) | Statement::Show(_)) => {
                match self.execute(listing).await? {
                    Outcome::Rows(rows) => Some(rows.columns),
                    Outcome::Done(_) => None,
                }
            }
            _ => None,
        })
    }

    async fn plan<T: Send + 'static>(&self, plan: impl FnOnce(Planner) -> Result<T> + Send + 'static) -> Result<T> {
        let planner = Planner::new(&self.catalog, &self.settings);
        blocking(move || plan(planner)).await
    }

    fn skipping(&self, why: &str) {
        self.notices.extend([format!("{why}, skipping")]);
    }

    pub async fn select(&self, select: Select) -> Result<Rows> {
        let planned = self.plan(move |planner| planner.select(&select)).await?;
        let (columns, is_changelog) = (rows::result_columns(&planned), planned.is_changelog);
        let batches = match planned.plan {
            Plan::Ending(plan) => {
                Losses::new(&plan.context.counters, &self.notices).tell_after(runtime::read_ending(&plan).await?)
            }
            Plan::Streaming(plan) => {
                let (changes, counters) = Execution::follow(plan, self.settings.parallelism).await?;
                let batches = changes.map(move |changes| rows::shown(changes?, is_changelog)).boxed();
                Losses::new(&counters, &self.notices).tell_during(batches)
            }
        };
        Ok(Rows { columns, batches })
    }

    async fn insert(&self, insert: Insert) -> Result<Outcome> {
        let (plan, target) = self.plan(move |planner| planner.insert(&insert)).await?;
        let plan = match plan {
            Plan::Streaming(plan) => plan,
            Plan::Ending(plan) => {
                let _losses = Losses::new(&plan.context.counters, &self.notices);
                return Ok(Outcome::Done(format!("INSERT 0 {}", runtime::write_ending(&plan, target).await?)));
            }
        };
        let name = self.settings.job_name.clone().unwrap_or_else(|| format!("insert-into_{}", target.name));
        let execution = Execution::start(plan, self.settings.parallelism, move |writers| target.open(writers)).await?;
        let job = self.jobs.add(name, execution);
        tokio::spawn(log_end(job.clone()));
        if self.settings.dml_sync {
            let _losses = Losses::new(&job.execution.counters, &self.notices);
            let _if_cancelled = StopOnDrop(job.clone());
            job.finish().await?;
        }
        Rows::of_text(&[JOB_ID], [vec![Some(job.id.clone())]]).map(Outcome::Rows)
    }

    async fn create<T>(&self, create: Create<T>, make: impl FnOnce(&Self, T) -> Result<Object>) -> Result<()> {
        let Create { name, temporary, if_not_exists, definition } = create;
        if if_not_exists && self.catalog.contains(&name, temporary)? {
            self.skipping(&format!("{name} already exists"));
            return Ok(());
        }
        let object = make(self, definition)?;
        let object = self.plan(move |planner| planner.describe(&object).map(|_| object)).await?;
        match self.catalog.create(&name, temporary, object) {
            Err(error) if if_not_exists && error.code == Code::DuplicateTable => Ok(()),
            outcome => outcome,
        }
    }

    /// Flink checks options only when a table is used. Here a mistake shows at once, but a gap is let through.
    fn table(&self, definition: TableDefinition) -> Result<Object> {
        let table = Table::new(definition)?;
        match table.connector(&OptionMap::new()) {
            Ok((connector, notices)) => {
                table.metadata(connector.as_ref())?;
                self.notices.extend(notices);
            }
            Err(gap) if gap.code == Code::MissingOption => {
                self.notices
                    .extend([format!("{gap}, so the table can be used only with an OPTIONS hint that gives it")]);
            }
            Err(error) => return Err(error),
        }
        Ok(Object::Table(Arc::new(table)))
    }
}

/// A statement that waits for its job takes the job with it when it is cancelled.
struct StopOnDrop(Arc<Job>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let job = self.0.clone();
        tokio::spawn(async move { job.stop().await });
    }
}

async fn log_end(job: Arc<Job>) {
    match job.execution.wait().await {
        Ok(()) => tracing::info!(job = job.id, name = job.name, "the job has ended"),
        Err(error) => tracing::error!(job = job.id, name = job.name, "the job has failed: {error}"),
    }
    if let Some(losses) = notices::describe_losses(&job.execution.counters) {
        tracing::warn!(job = job.id, name = job.name, "{losses}");
    }
}
