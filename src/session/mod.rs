//! Executes statements for one user, whether they come over a connection or from a script.

mod brief;
mod databases;
mod ddl;
mod jobs;
mod listings;
mod notices;
mod parameters;
mod rerun;
mod rows;
mod system;
mod views;

use std::sync::Arc;

use futures::StreamExt;
use jobs::{OpenSet, SAVEPOINT_PATH};
use notices::Losses;
pub use notices::Notices;
use rerun::Rerun;
pub use rows::Rows;

use crate::catalog::{Catalog, check_catalog};
use crate::error::{Code, Result};
use crate::plan::{Columns, Plan, Planner, Repeats};
use crate::runtime::{self, Jobs, blocking};
use crate::settings::{RuntimeMode, Settings};
use crate::sql::ast::Query;
use crate::sql::{ObjectKind, Select, Statement};
use crate::store::DataDir;

const JOB_ID: &str = "job id";

/// What all the sessions of a process share.
#[derive(Clone)]
pub struct Engine {
    pub catalog: Catalog,
    pub jobs: Jobs,
}

impl Engine {
    /// Reads what is stored. Its jobs wait for [`Jobs::resume_all`].
    pub async fn open(dir: DataDir) -> Result<Engine> {
        let dir = Arc::new(dir);
        let jobs = Jobs::open(&dir).await?;
        Ok(Engine { catalog: Catalog::open(&dir.catalog, system::tables(&jobs), &jobs.views).await?, jobs })
    }

    pub fn session(&self, mode: RuntimeMode) -> Session {
        let settings = Settings::new(mode);
        let (catalog, jobs) = (self.catalog.for_new_session(), self.jobs.clone());
        Session {
            catalog,
            jobs,
            defaults: settings.clone(),
            settings,
            notices: Notices::default(),
            open_set: None,
            rerun: None,
            repeats: Repeats::default(),
        }
    }

    /// A session for `script`, which may have run before on this engine, and whose jobs have not been resumed.
    pub fn script_session(&self, script: &[Statement]) -> Session {
        let rerun = Rerun::new(script, self.catalog.entries().into_keys(), self.jobs.list());
        Session { rerun: Some(rerun), ..self.session(RuntimeMode::Streaming) }
    }
}

pub struct Session {
    catalog: Catalog,
    jobs: Jobs,
    pub settings: Settings,
    /// What `RESET` goes back to.
    pub defaults: Settings,
    pub notices: Notices,
    open_set: Option<OpenSet>,
    rerun: Option<Rerun>,
    repeats: Repeats,
}

pub enum Outcome {
    /// With the tag that Postgres would give it, such as `CREATE TABLE`.
    Done(String),
    Rows(Rows),
}

impl Session {
    /// Dropping the future, or the rows that it returns, cancels the statement.
    pub async fn execute(&mut self, statement: Statement) -> Result<Outcome> {
        if self.is_in_set() {
            return self.continue_set(statement).await;
        }
        // A script's jobs are resumed at its end, but what it reads must run before that.
        if self.rerun.is_some()
            && matches!(statement, Statement::Select(_) | Statement::Insert(_) | Statement::CreateTableAs(..))
        {
            self.jobs.resume(|job| job.view().is_some()).await?;
        }
        let tag = match statement {
            Statement::Select(select) => return self.select(select).await.map(Outcome::Rows),
            Statement::Insert(inserts) => return self.insert(inserts).await,
            Statement::BeginSet(inserts) => {
                self.open_set = Some(OpenSet::Gathering(Vec::new()));
                self.continue_set(Statement::Insert(inserts)).await.map(|_| "BEGIN STATEMENT SET")?
            }
            Statement::End => return Err(Code::Syntax.with("END has no statement set to close")),
            Statement::Explain(explained) => return self.explain(*explained).await.map(Outcome::Rows),
            Statement::Describe(name) => return self.describe_object(&name).await.map(Outcome::Rows),
            Statement::Show(listing) => return self.show(&listing).map(Outcome::Rows),
            Statement::CreateTable(create) => self.create_table(create).await.map(|()| "CREATE TABLE")?,
            Statement::CreateTableAs(create, query) => return self.create_table_as(create, &query).await,
            Statement::CreateView(create) => self.create_view(create).await.map(|()| "CREATE VIEW")?,
            Statement::CreateDatabase(create) => self.create_database(create).await.map(|()| "CREATE DATABASE")?,
            Statement::DropDatabase { name, if_exists, cascade } => {
                self.unless_missing(if_exists, self.drop_database(&name, cascade).await).map(|()| "DROP DATABASE")?
            }
            Statement::Use(database) => self.use_database(&database).map(|()| "USE")?,
            Statement::UseCatalog(name) => {
                self.catalog.current = check_catalog(&name).map(|()| None)?;
                "USE CATALOG"
            }
            Statement::CreateMaterializedView(create) => {
                self.create_materialized(create).await.map(|()| "CREATE MATERIALIZED VIEW")?
            }
            Statement::Drop { kind: ObjectKind::MaterializedView, name, if_exists, .. } => self
                .unless_missing(if_exists, self.drop_materialized(&name).await)
                .map(|()| "DROP MATERIALIZED VIEW")?,
            Statement::CreateFunction(create) => self.create_function(create).await.map(|()| "CREATE FUNCTION")?,
            Statement::Comment(comment) => self.comment(comment).await.map(|()| "COMMENT")?,
            Statement::Alter { kind, name, if_exists, change } => {
                let outcome = self.alter(kind, &name, change).await;
                self.unless_missing(if_exists, outcome)?;
                return Ok(Outcome::Done(format!("ALTER {}", kind.noun().to_uppercase())));
            }
            Statement::Drop { kind, name, temporary, if_exists } => {
                self.unless_missing(if_exists, self.drop(kind, &name, temporary).await)?;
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
            Statement::StopJob { id, savepoint, drain } => return self.stop_job(&id, savepoint, drain).await,
            Statement::ResumeJob(id) => self.resume_job(&id).await.map(|()| "RESUME JOB")?,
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
        let starts_job = self.settings.mode != RuntimeMode::Batch
            && matches!(
                (statement, self.is_in_set()),
                (Statement::Insert(_) | Statement::CreateTableAs(..), false) | (Statement::End, true)
            );
        Ok(match statement.clone() {
            _ if starts_job => Some(Rows::of_text(&[JOB_ID], [])?.columns),
            _ if self.is_in_set() => None,
            Statement::Select(select) => Some(rows::result_columns(&self.plan_select(select).await?)),
            Statement::StopJob { savepoint: true, .. } => Some(Rows::of_text(&[SAVEPOINT_PATH], [])?.columns),
            listing @ (Statement::Explain(_) | Statement::Describe(_) | Statement::Show(_)) => {
                match self.execute(listing).await? {
                    Outcome::Rows(rows) => Some(rows.columns),
                    Outcome::Done(_) => None,
                }
            }
            _ => None,
        })
    }

    pub fn drop_temporary_objects(&mut self) {
        self.catalog = self.catalog.for_new_session();
    }

    /// Whether a statement set awaits its `END`.
    pub fn is_in_set(&self) -> bool {
        self.open_set.is_some()
    }

    /// A statement has failed before it got here.
    pub fn spoil_set(&mut self) {
        self.open_set = self.is_in_set().then_some(OpenSet::Spoiled);
    }

    fn unless_missing(&self, may_be_missing: bool, outcome: Result<()>) -> Result<()> {
        outcome.or_else(|error| match may_be_missing && error.code == Code::UndefinedTable {
            true => {
                self.skipping(&error.message);
                Ok(())
            }
            false => Err(error),
        })
    }

    async fn plan<T: Send + 'static>(&self, plan: impl FnOnce(Planner) -> Result<T> + Send + 'static) -> Result<T> {
        let planner = Planner::new(&self.catalog, &self.settings);
        blocking(move || plan(planner)).await
    }

    /// For the queries of a new view or job, which mean Flink whatever this session's own do.
    async fn tell_of_dialect(&self, queries: Vec<Query>) -> Result<()> {
        let find =
            move |planner: Planner| Ok(Vec::from_iter(queries.iter().flat_map(|own| planner.dialect_notice(own))));
        self.plan(find).await.map(|notices| self.notices.extend(notices))
    }

    fn skipping(&self, why: &str) {
        self.notices.extend([format!("{why}, skipping")]);
    }

    pub async fn select(&self, select: Select) -> Result<Rows> {
        let planned = self.plan_select(select).await?;
        let (columns, is_changelog) = (rows::result_columns(&planned), planned.is_changelog);
        let batches = match planned.plan {
            Plan::Ending(plan) => {
                Losses::new(&plan.context.counters, &self.notices).tell_after(runtime::read_ending(&plan).await?)
            }
            Plan::Lookup(lookup) => futures::stream::iter(lookup.read().await?).map(Ok).boxed(),
            Plan::Constant(row) => futures::stream::iter([Ok(row)]).boxed(),
            Plan::Streaming(plan) => {
                let (changes, counters) = runtime::follow(*plan, self.settings.parallelism).await?;
                let batches = changes.map(move |changes| rows::shown(changes?, is_changelog)).boxed();
                Losses::new(&counters, &self.notices).tell_during(batches)
            }
        };
        Ok(Rows { columns, batches })
    }
}
