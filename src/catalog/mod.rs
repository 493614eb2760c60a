//! Databases, tables, views and functions, by name.

mod comments;
mod databases;
mod derive;
mod functions;
mod stored;
mod table;
pub mod users;

use std::collections::BTreeMap;
use std::sync::Arc;

use comments::AllComments;
pub use comments::Comments;
pub use databases::{DEFAULT_CATALOG, DEFAULT_DATABASE, Database, check_catalog, is_system};
pub use functions::{function_entry, register_function, registered_function};
use parking_lot::RwLock;
use rillway_udfs::Type;
pub use stored::StoredObject;
pub use table::Table;
use users::Users;

use crate::connector::Source;
use crate::error::{Code, Error, Result};
use crate::sql::ast::{Ident, ObjectName};
use crate::sql::{self, DatabaseDefinition, FunctionDefinition, ObjectKind, ViewDefinition};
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
    Database(DatabaseDefinition),
}

/// A table in `sys`, which shows the server's own state.
#[derive(Debug, Clone)]
pub struct SystemTable {
    pub columns: Vec<(String, Type)>,
    pub source: Arc<dyn Source>,
}

pub struct Found {
    /// Its key, which has its name as it was created.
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
            Object::Database(_) => ObjectKind::Database,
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
    pub current: Database,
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

    /// The tables and views that the session sees, by key.
    pub fn list(&self) -> BTreeMap<String, Object> {
        self.entries()
            .into_iter()
            .filter(|(_, object)| !matches!(object, Object::Function(_) | Object::Database(_)))
            .collect()
    }

    /// The same, with its functions and databases.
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
        self.get_by_key(&self.key(name)?)
    }

    pub fn get_by_key(&self, name: &Ident) -> Result<Found> {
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

    pub fn contains(&self, key: &Ident, temporary: bool) -> bool {
        self.objects(temporary).read().contains_key(&key.value)
    }

    /// An object under that key is an error, unless this `replaces` it and it has no job.
    pub async fn create(&self, name: &Ident, temporary: bool, object: Object, replaces: bool) -> Result<()> {
        let stays = |taken: &Object| !replaces || taken.kind() == ObjectKind::MaterializedView;
        self.change(temporary, |objects| match objects.insert(name.value.clone(), object).filter(stays) {
            Some(taken) => Err(taken_by(&taken, name)),
            None => Ok(()),
        })
        .await
    }

    pub async fn replace(&self, old: &Found, object: Object) -> Result<()> {
        let gone = || Code::UndefinedTable.with(format!("\"{}\" has just been dropped", old.name));
        self.change(old.is_temporary, |objects| objects.insert(old.name.clone(), object).map(drop).ok_or_else(gone))
            .await
    }

    /// An object under the new key is an error, unless this `replaces` it and it has no job.
    pub async fn rename(&self, old: &Found, new: &Ident, replaces: bool) -> Result<()> {
        let comments = self.comments(&old.name);
        self.change(old.is_temporary, |objects| {
            let object = objects.remove(&old.name).ok_or_else(|| not_found("table", &Ident::new(&old.name)))?;
            let taken = objects.insert(new.value.clone(), object);
            let taken = taken.filter(|taken| !replaces || taken.kind() == ObjectKind::MaterializedView);
            taken.map_or(Ok(()), |taken| Err(taken_by(&taken, new)))
        })
        .await?;
        let columns = comments.columns.into_iter().map(|(column, text)| (Some(column), text));
        for (column, text) in columns.chain(comments.own.map(|text| (None, text))) {
            self.comment_on(self.get_by_key(new)?, column, text).await?;
        }
        Ok(())
    }

    /// Removes a database with the tables and views in it.
    pub async fn remove_database(&self, database: &str) -> Result<()> {
        let is_outside = |key: &String| key.split_once('.').is_none_or(|(own, _)| own != database);
        self.temporary.write().retain(|key, _| is_outside(key));
        self.change(false, |objects| {
            objects.retain(|key, _| is_outside(key));
            Ok(())
        })
        .await
    }

    pub async fn remove(&self, name: &Ident, temporary: bool, kind: ObjectKind) -> Result<()> {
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

fn taken_by(object: &Object, key: &Ident) -> Error {
    let message = format!("{} \"{}\" already exists", object.kind().noun(), key.value.trim_end_matches('.'));
    Code::DuplicateTable.with(message).at(sql::place(key.span.start))
}
