//! `CREATE`, `ALTER`, `COMMENT ON` and `DROP`.

use std::sync::Arc;

use super::Session;
use crate::catalog::{Object, StoredObject, Table, function_entry, local_name, registered_function};
use crate::error::{Code, Error, Result};
use crate::options::OptionMap;
use crate::plan::is_built_in;
use crate::runtime::{Job, Phase};
use crate::sql::ast::ObjectName;
use crate::sql::{self, Comment, Commented, Create, FunctionDefinition, ObjectKind, OptionChange, TableDefinition};

impl Session {
    pub(super) async fn create<T>(
        &mut self,
        create: Create<T>,
        make: impl FnOnce(&Self, T) -> Result<Object>,
    ) -> Result<()> {
        let Create { name, temporary, if_not_exists, definition } = create;
        if if_not_exists && self.catalog.contains(&name, temporary)? {
            self.skipping(&format!("{name} already exists"));
            return Ok(());
        }
        let object = make(self, definition)?;
        let object = self.plan(move |planner| planner.describe(&object).map(|_| object)).await?;
        let (local, rerun) = (&local_name(&name)?.value, self.rerun.as_mut().filter(|_| !temporary));
        let replaces = rerun.as_ref().is_some_and(|rerun| rerun.is_from_before(local));
        rerun.into_iter().for_each(|rerun| rerun.note_created(local));
        match self.catalog.create(&name, temporary, object, replaces).await {
            Err(error) if if_not_exists && error.code == Code::DuplicateTable => Ok(()),
            outcome => outcome,
        }
    }

    pub(super) async fn create_function(&mut self, create: Create<FunctionDefinition>) -> Result<()> {
        let own = &create.definition.name;
        if is_built_in(&own.to_uppercase()) || registered_function(own).is_some() {
            return Err(Code::DuplicateFunction
                .with(format!("the function {own} is built in"))
                .hint("choose another name"));
        }
        let create = Create { name: function_entry(&create.name)?, ..create };
        self.create(create, |_, function| Ok(Object::Function(Arc::new(function)))).await
    }

    pub(super) fn table(&self, definition: TableDefinition) -> Result<Object> {
        self.checked(Table::new(definition)?)
    }

    /// Flink checks options only when a table is used. Here a mistake shows at once, but a gap is let through.
    fn checked(&self, table: Table) -> Result<Object> {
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

    /// A job that runs keeps the options that it started with.
    pub(super) async fn alter(&self, name: &ObjectName, change: OptionChange) -> Result<()> {
        let found = self.catalog.get(name)?;
        let Object::Table(table) = &found.object else {
            return Err(Code::WrongObjectType.with(format!("\"{}\" has no options to alter", found.name)));
        };
        let mut table = Table::clone(table);
        match change {
            OptionChange::Set(options) => table.options.extend(options),
            OptionChange::Reset(keys) => table.options.retain(|key, _| !keys.contains(key)),
        }
        self.catalog.replace(&found, self.checked(table)?).await
    }

    pub(super) async fn comment(&self, Comment { object, on, text }: Comment) -> Result<()> {
        let found = local_name(&object).and_then(|_| self.catalog.get(&object))?;
        let column = match on {
            Commented::Object(kind) if kind == found.object.kind() => None,
            Commented::Object(kind) => {
                return Err(Code::WrongObjectType.with(format!("\"{}\" is not a {}", found.name, kind.noun())));
            }
            Commented::Column(column) => {
                let described = found.object.clone();
                let columns = self.plan(move |planner| planner.describe(&described)).await?;
                let name = sql::resolve(&column, columns.iter().map(|(name, _)| (name.as_str(), name)));
                let unknown = format!("column \"{}\" of \"{}\" does not exist", column.value, found.name);
                Some(name.ok_or_else(|| Code::UndefinedColumn.with(unknown))?.clone())
            }
        };
        self.catalog.comment_on(found, column, text).await
    }

    pub(super) async fn drop(&self, kind: ObjectKind, name: &ObjectName, temporary: bool) -> Result<()> {
        // Other sessions may have temporary objects of the same name.
        if let Some(found) =
            self.catalog.get(name).ok().filter(|found| found.is_temporary == temporary && found.object.kind() == kind)
        {
            let own = StoredObject::of(&found.name, temporary, &found.object);
            let is_it = |used: &StoredObject| {
                if temporary { own.as_ref() == Some(used) } else { !used.is_temporary && used.name == found.name }
            };
            let mut running =
                self.jobs.list().into_iter().filter(|job| matches!(job.phase(), Phase::Running | Phase::Restarting));
            if let Some(job) = running.find(|job| job.definition().objects.iter().any(is_it)) {
                return Err(in_use(found.object.kind(), &found.name, &job));
            }
        }
        self.catalog.remove(name, temporary, kind).await
    }
}

/// The error for dropping what `job` uses.
pub fn in_use(kind: ObjectKind, name: &str, job: &Job) -> Error {
    let (user, hint) = match job.view() {
        Some(view) => (format!("materialized view \"{}\"", view.name), "drop that first".to_owned()),
        None => (format!("job {}", job.id), format!("stop it first: STOP JOB '{}'", job.id)),
    };
    Code::InUse.with(format!("cannot drop {} \"{name}\", since {user} uses it", kind.noun())).hint(hint)
}
