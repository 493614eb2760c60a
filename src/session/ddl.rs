//! `CREATE`, `ALTER`, `COMMENT ON` and `DROP`.

use std::sync::Arc;

use super::{Outcome, Session};
use crate::catalog::{Found, Object, StoredObject, Table, function_entry, registered_function};
use crate::error::{Code, Error, Result};
use crate::options::OptionMap;
use crate::plan::{Planner, is_built_in};
use crate::runtime::{Job, Phase};
use crate::sql::ast::{Ident, ObjectName};
use crate::sql::{
    self, Alteration, Comment, Commented, Create, FunctionDefinition, ObjectKind, Statement, TableDefinition,
    ViewDefinition,
};

impl Session {
    /// Returns whether the object is new.
    pub(super) async fn create<T>(
        &mut self,
        key: &Ident,
        create: Create<T>,
        make: impl FnOnce(&Self, T) -> Result<Object>,
    ) -> Result<bool> {
        let Create { name, temporary, if_not_exists, or_replace, definition } = create;
        if if_not_exists && self.catalog.contains(key, temporary) {
            self.skipping(&format!("{name} already exists"));
            return Ok(false);
        }
        let object = self.described(make(self, definition)?).await?;
        let is_alike = |old: Found| old.is_temporary != temporary || old.object.kind() == object.kind();
        let replaces = or_replace && self.catalog.get_by_key(key).is_ok_and(is_alike);
        let replaces = self.claim(key, temporary) || replaces;
        match self.catalog.create(key, temporary, object, replaces).await {
            Err(error) if if_not_exists && error.code == Code::DuplicateTable => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Whether an earlier run of the script made the object, which this run then replaces.
    fn claim(&mut self, key: &Ident, temporary: bool) -> bool {
        let Some(rerun) = self.rerun.as_mut().filter(|_| !temporary) else { return false };
        let is_from_before = rerun.is_from_before(&key.value);
        rerun.note_created(&key.value);
        is_from_before
    }

    /// Finding an object's columns checks its definition.
    async fn described(&self, object: Object) -> Result<Object> {
        self.plan(move |planner| planner.describe(&object).map(|_| object)).await
    }

    pub(super) async fn create_function(&mut self, create: Create<FunctionDefinition>) -> Result<()> {
        let (own, key) = (&create.definition.name, function_entry(&create.name)?);
        let taken = |why: &str| {
            Err(Code::DuplicateFunction.with(format!("the function {own} {why}")).hint("choose another name"))
        };
        if is_built_in(&own.to_uppercase()) || registered_function(own).is_some() {
            return taken("is built in");
        }
        // One that hid another would change what stored views and tables mean.
        if self.catalog.contains(&key, !create.temporary) {
            return taken(if create.temporary { "is in the catalog" } else { "is a temporary one" });
        }
        self.create(&key, create, |_, function| Ok(Object::Function(Arc::new(function)))).await.map(drop)
    }

    pub(super) async fn create_view(&mut self, mut create: Create<ViewDefinition>) -> Result<()> {
        create.definition.database.clone_from(&self.catalog.current);
        let (key, query) = (self.catalog.new_key(&create.name)?, *create.definition.query.clone());
        self.create(&key, create, |_, view| Ok(Object::View(Arc::new(view)))).await?;
        self.tell_of_dialect(vec![query]).await
    }

    pub(super) async fn create_table(&mut self, create: Create<TableDefinition>) -> Result<()> {
        let make = |session: &Self, mut definition: TableDefinition| {
            session.checked(match definition.like.take() {
                Some(like) => {
                    let base = table_of(&session.catalog.get(&like.table)?)?.definition();
                    Table::derived(like.apply(base, definition)?)?
                }
                None => Table::new(definition)?,
            })
        };
        self.create(&self.catalog.new_key(&create.name)?, create, make).await.map(drop)
    }

    /// Makes the table, and then runs an `INSERT` into it. If that cannot start, the table goes again.
    pub(super) async fn create_table_as(
        &mut self,
        mut create: Create<TableDefinition>,
        query: &str,
    ) -> Result<Outcome> {
        let (key, temporary) = (self.catalog.new_key(&create.name)?, create.temporary);
        let Some(Statement::CreateView(view)) = sql::parse(&format!("CREATE VIEW query AS {query}"))?.pop() else {
            return Err(Code::Internal.with("a query is no view"));
        };
        let view = Object::View(Arc::new(ViewDefinition { database: self.catalog.current.clone(), ..view.definition }));
        let columns = self.plan(move |planner| planner.describe(&view)).await.map_err(Error::without_place)?;
        create.definition.take_columns(&columns)?;
        let names: Vec<_> = columns.iter().map(|(name, _)| sql::quoted_name(name)).collect();
        let insert = format!("INSERT INTO {} ({}) {query}", self.catalog.full_name(&key.value), names.join(", "));
        let Some(Statement::Insert(inserts)) = sql::parse(&insert)?.pop() else {
            return Err(Code::Internal.with("a query makes no INSERT"));
        };
        let is_new = self.create(&key, create, |session, table| session.checked(Table::derived(table)?)).await?;
        let outcome = self.insert(inserts).await.map_err(Error::without_place);
        if outcome.is_err() && is_new {
            self.catalog.remove(&key, temporary, ObjectKind::Table).await?;
        }
        outcome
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

    /// A job that runs keeps the definition that it started with.
    pub(super) async fn alter(&mut self, kind: ObjectKind, name: &ObjectName, change: Alteration) -> Result<()> {
        let found = self.catalog.get_by_key(&self.catalog.key(name)?)?;
        if found.object.kind() != kind {
            return Err(Code::WrongObjectType.with(format!("\"{}\" is not a {}", found.name, kind.noun())));
        }
        if let Alteration::Rename(new) = &change {
            let home = self.catalog.using(&self.catalog.split(&found.name).0);
            let key = self.check_unused(&found, "rename").and_then(|()| home.new_key(new))?;
            let replaces = self.claim(&key, found.is_temporary);
            return self.catalog.rename(&found, &key, replaces).await;
        }
        let mut definition = table_of(&found)?.definition();
        definition.alter(change)?;
        let altered = self.described(self.checked(Table::derived(definition)?)?).await;
        let explained = |error: Error| match error.code {
            Code::UndefinedColumn => error.hint("a computed column or the watermark needs it"),
            _ => error,
        };
        self.catalog.replace(&found, altered.map_err(|error| explained(error.without_place()))?).await
    }

    pub(super) async fn comment(&self, Comment { object, on, text }: Comment) -> Result<()> {
        let found = self.catalog.get_by_key(&self.catalog.key(&object)?)?;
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
        let key = if kind == ObjectKind::Function { function_entry(name)? } else { self.catalog.key(name)? };
        let is_it = |found: &Found| found.is_temporary == temporary && found.object.kind() == kind;
        if let Some(found) = self.catalog.get_by_key(&key).ok().filter(is_it) {
            self.check_unused(&found, "drop")?;
            if kind == ObjectKind::Function {
                self.check_unread(kind, &found.name).await?;
            }
        }
        self.catalog.remove(&key, temporary, kind).await
    }

    pub(super) fn check_unused(&self, found: &Found, verb: &str) -> Result<()> {
        // Other sessions may have temporary objects of the same name.
        let own = StoredObject::of(&found.name, found.is_temporary, &found.object);
        let is_it = |used: &StoredObject| match found.is_temporary {
            true => own.as_ref() == Some(used),
            false => !used.is_temporary && used.name == found.name,
        };
        let mut running =
            self.jobs.list().into_iter().filter(|job| matches!(job.phase(), Phase::Running | Phase::Restarting));
        match running.find(|job| job.definition().objects.iter().any(is_it)) {
            Some(job) => Err(in_use(verb, found.object.kind(), &found.name, &job)),
            None => Ok(()),
        }
    }

    /// Refuses to drop what another definition reads.
    pub(super) async fn check_unread(&self, kind: ObjectKind, key: &str) -> Result<()> {
        let (objects, own) = (self.catalog.entries(), key.to_owned());
        let find = move |planner: Planner| {
            let mut others = objects.into_iter().filter(|(name, _)| *name != own);
            Ok(others.find(|(_, object)| planner.reads(object, &own)))
        };
        let Some((reader, object)) = self.plan(find).await? else { return Ok(()) };
        let message =
            format!("cannot drop {} \"{key}\", since {} \"{reader}\" uses it", kind.noun(), object.kind().noun());
        Err(Code::InUse.with(message).hint("drop that first"))
    }
}

fn table_of(found: &Found) -> Result<&Table> {
    match &found.object {
        Object::Table(table) => Ok(table),
        _ => Err(Code::WrongObjectType.with(format!("\"{}\" is not a table", found.name))),
    }
}

/// The error for doing something to what `job` uses.
pub fn in_use(verb: &str, kind: ObjectKind, name: &str, job: &Job) -> Error {
    let (user, hint) = match job.view() {
        Some(view) => (format!("materialized view \"{}\"", view.name), "drop that first".to_owned()),
        None => (format!("job {}", job.id), format!("stop it first: STOP JOB '{}'", job.id)),
    };
    Code::InUse.with(format!("cannot {verb} {} \"{name}\", since {user} uses it", kind.noun())).hint(hint)
}
