//! Tables, views and functions, by name.

mod comments;
mod functions;
mod stored;
mod table;
pub mod users;

use std::collections::BTreeMap;
use std::sync::Arc;

use comments::AllComments;
pub use comments::Comments;
pub use functions::{function_entry, register_function, registered_function};
use parking_lot::RwLock;
use rillway_udfs::Type;
pub use stored::StoredObject;
pub use table::Table;
use users::Users;

use crate::connector::Source;
use crate::error::{Code, Error, Result};
use crate::sql::ast::{Ident, ObjectName};
use crate::sql::{self, FunctionDefinition, ObjectKind, ViewDefinition};
use crate::store::Store;
use crate::view::{MaterializedView, Views};

const FILE: &str = "objects";
const SYSTEM: &str = "sys";

#[derive(Debug, Clone)]
pub enum Object {
    Table(Arc<Table>),
    /// Planned anew at each use, so it reads whatever its names mean by then.
    View(Arc<ViewDefinition>),
    Materialized(Arc<MaterializedView>),
    System(SystemTable),
    /// Kept under the name that [`function_entry`] gives.
    Function(Arc<FunctionDefinition>),
}

/// A table in `sys`, which shows the server's own state.
#[derive(Debug, Clone)]
pub struct SystemTable {
    pub columns: Vec<(String, Type)>,
    pub source: Arc<dyn Source>,
}

pub struct Found {
    /// As it was created.
    pub name: String,
    pub is_temporary: bool,
    pub object: Object,
}

impl Object {
    pub fn kind(&self) -> ObjectKind {
        match self {
            Object::Table(_) | Object::System(_) => ObjectKind::Table,
            Object::View(_) => ObjectKind::View,
            Object::Materialized(_) => ObjectKind::MaterializedView,
            Object::Function(_) => ObjectKind::Function,
        }
    }
}

type ByName = BTreeMap<String, Object>;
type Objects = Arc<RwLock<ByName>>;

/// What one session sees: the server's objects, and its own temporary ones, which hide those of the same name.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    permanent: Objects,
    temporary: Objects,
    system: Arc<Vec<(&'static str, SystemTable)>>,
    pub users: Users,
    comments: AllComments,
    /// Where the permanent ones are kept. Its lock lets one change through at a time.
    store: Arc<tokio::sync::Mutex<Option<Store>>>,
}

impl Catalog {
    pub async fn open(store: &Store, system: Vec<(&'static str, SystemTable)>, views: &Views) -> Result<Catalog> {
        let exists = store.list().await?.iter().any(|name| name == FILE);
        let stored: Vec<StoredObject> = if exists { store.read_json(FILE).await? } else { Vec::new() };
        let catalog = Catalog::of(&stored, views)?;
        let kept = |view: &Arc<MaterializedView>| (view.name.clone(), Object::Materialized(view.clone()));
        catalog.permanent.write().extend(views.read().values().map(kept));
        Ok(Catalog {
            system: Arc::new(system),
            comments: AllComments::open(store).await?,
            users: Users::open(store).await?,
            store: Arc::new(Some(store.clone()).into()),
            ..catalog
        })
    }

    /// One that holds just these, and stores nothing.
    pub fn of(stored: &[StoredObject], views: &Views) -> Result<Catalog> {
        let catalog = Catalog::default();
        for object in stored {
            catalog.objects(object.is_temporary).write().insert(object.name.clone(), object.revive(views)?);
        }
        Ok(catalog)
    }

    pub fn for_new_session(&self) -> Catalog {
        Catalog { temporary: Objects::default(), ..self.clone() }
    }

    fn objects(&self, temporary: bool) -> &Objects {
        if temporary { &self.temporary } else { &self.permanent }
    }

    pub fn system_names(&self) -> impl Iterator<Item = &'static str> {
        self.system.iter().map(|(name, _)| *name)
    }

    /// The tables and views that the session sees, by name.
    pub fn list(&self) -> BTreeMap<String, Object> {
        self.entries().into_iter().filter(|(_, object)| object.kind() != ObjectKind::Function).collect()
    }

    /// The same, with its functions.
    pub fn entries(&self) -> BTreeMap<String, Object> {
        let mut objects = self.permanent.read().clone();
        objects.extend(self.temporary.read().clone());
        objects
    }

    pub fn get(&self, name: &ObjectName) -> Result<Found> {
        if let [Some(database), Some(name)] = name.0.iter().map(|part| part.as_ident()).collect::<Vec<_>>()[..]
            && sql::resolve(database, [(SYSTEM, ())]).is_some()
        {
            let found = sql::resolve(name, self.system.iter().map(|entry| (entry.0, entry)));
            let (name, table) =
                found.ok_or_else(|| not_found("table", name).suggest(&name.value, self.system_names()))?;
            return Ok(Found { name: (*name).to_owned(), is_temporary: false, object: Object::System(table.clone()) });
        }
        let name = local_name(name)?;
        let (permanent, temporary) = (self.permanent.read(), self.temporary.read());
        let visible = || temporary.iter().chain(permanent.iter().filter(|(name, _)| !temporary.contains_key(*name)));
        match sql::resolve(name, visible().map(|entry| (entry.0.as_str(), entry))) {
            Some((name, object)) => {
                Ok(Found { name: name.clone(), is_temporary: temporary.contains_key(name), object: object.clone() })
            }
            None => Err(not_found("table", name).suggest(&name.value, visible().map(|(name, _)| name.as_str()))),
        }
    }

    /// Brings a job's copy up to date, if the object is still there.
    pub fn refresh(&self, copy: &mut StoredObject) {
        let objects = self.objects(copy.is_temporary).read();
        if let Some(current) =
            objects.get(&copy.name).and_then(|object| StoredObject::of(&copy.name, copy.is_temporary, object))
        {
            *copy = current;
        }
    }

    pub fn contains(&self, name: &ObjectName, temporary: bool) -> Result<bool> {
        Ok(self.objects(temporary).read().contains_key(&local_name(name)?.value))
    }

    /// An object of that name is an error, unless this `replaces` it and it has no job.
    pub async fn create(&self, name: &ObjectName, temporary: bool, object: Object, replaces: bool) -> Result<()> {
        let name = local_name(name)?;
        let stays = |taken: &Object| !replaces || taken.kind() == ObjectKind::MaterializedView;
        self.change(temporary, |objects| match objects.insert(name.value.clone(), object).filter(stays) {
            Some(taken) => {
                let error =
                    Code::DuplicateTable.with(format!("{} \"{}\" already exists", taken.kind().noun(), name.value));
                Err(error.at(sql::place(name.span.start)))
            }
            None => Ok(()),
        })
        .await
    }

    pub async fn replace(&self, old: &Found, object: Object) -> Result<()> {
        let gone = || Code::UndefinedTable.with(format!("\"{}\" has just been dropped", old.name));
        self.change(old.is_temporary, |objects| objects.insert(old.name.clone(), object).map(drop).ok_or_else(gone))
            .await
    }

    pub async fn remove(&self, name: &ObjectName, temporary: bool, kind: ObjectKind) -> Result<()> {
        let name = local_name(name)?;
        let find = |objects: &ByName| {
            sql::resolve(name, objects.iter().map(|(name, object)| (name.as_str(), (name.clone(), object.kind()))))
        };
        let wrong = |message: String| Code::WrongObjectType.with(message).at(sql::place(name.span.start));
        if !temporary && let Some((found, kind)) = find(&self.temporary.read()) {
            let error = wrong(format!("\"{found}\" is a temporary {}", kind.noun()));
            return Err(error.hint(format!("use DROP TEMPORARY {}", kind.noun().to_uppercase())));
        }
        self.change(temporary, |objects| {
            let (found, found_kind) = find(objects).ok_or_else(|| not_found(kind.noun(), name))?;
            if found_kind != kind {
                let error = wrong(format!("\"{found}\" is not a {}", kind.noun()));
                return Err(error.hint(format!("use DROP {}", found_kind.noun().to_uppercase())));
            }
            objects.remove(&found);
            Ok(())
        })
        .await
    }

    /// Takes out a materialized view whose job is gone.
    pub async fn forget(&self, view: &MaterializedView) {
        let _no_other_change = self.store.lock().await;
        self.permanent.write().retain(|_, object| !matches!(object, Object::Materialized(own) if own.job == view.job));
    }

    /// A change shows only once it is stored, and one that fails leaves no trace.
    async fn change(&self, temporary: bool, edit: impl FnOnce(&mut ByName) -> Result<()>) -> Result<()> {
        let (store, current) = (self.store.clone().lock_owned().await, self.objects(temporary).clone());
        let mut changed = current.read().clone();
        edit(&mut changed)?;
        // In a task of its own, so that cancelling the statement cannot part the file from the memory.
        let comments = self.comments.clone();
        let commit = async move {
            if let Some(store) = store.as_ref().filter(|_| !temporary) {
                comments.sweep(store, &current).await?;
                let all = changed.iter().filter_map(|(name, object)| StoredObject::of(name, false, object));
                // A materialized view is stored as its job.
                let stored: Vec<_> = all.filter(|object| object.job.is_none()).collect();
                store.write_json(FILE, &stored).await?;
            }
            *current.write() = changed;
            Ok(())
        };
        tokio::spawn(commit).await?
    }
}

fn not_found(noun: &str, name: &Ident) -> Error {
    Code::UndefinedTable.with(format!("{noun} \"{}\" does not exist", name.value)).at(sql::place(name.span.start))
}

/// The last part of a name. There is one database, which goes by Flink's default names and by Postgres's.
pub fn local_name(name: &ObjectName) -> Result<&Ident> {
    let parts: Vec<&Ident> = name.0.iter().filter_map(|part| part.as_ident()).collect();
    let is = |part: &Ident, names: [&str; 2]| sql::resolve(part, names.map(|name| (name, ()))).is_some();
    let is_database = |part| is(part, ["default_database", "public"]);
    match parts[..] {
        [local] => Ok(local),
        [database, _] if is(database, [SYSTEM; 2]) => {
            Err(Code::WrongObjectType.with("the tables in sys can only be read"))
        }
        [database, local] if is_database(database) => Ok(local),
        [catalog, database, local] if is(catalog, ["default_catalog", "rillway"]) && is_database(database) => Ok(local),
        _ => {
            let error = Code::UndefinedTable.with(format!("the database of {name} does not exist"));
            Err(error
                .hint("the only database is default_database")
                .at(parts.first().and_then(|p| sql::place(p.span.start))))
        }
    }
}
