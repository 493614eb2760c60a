//! Tables and views, by name.

mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
pub use table::Table;

use crate::error::{Code, Error, Result};
use crate::sql::ast::{Ident, ObjectName};
use crate::sql::{self, ObjectKind, ViewDefinition};

#[derive(Debug, Clone)]
pub enum Object {
    Table(Arc<Table>),
    /// Planned anew at each use, so it reads whatever its names mean by then.
    View(Arc<ViewDefinition>),
}

impl Object {
    pub fn kind(&self) -> ObjectKind {
        match self {
            Object::Table(_) => ObjectKind::Table,
            Object::View(_) => ObjectKind::View,
        }
    }
}

type Objects = Arc<RwLock<BTreeMap<String, Object>>>;

/// What one session sees: the server's objects, and its own temporary ones, which hide those of the same name.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    permanent: Objects,
    temporary: Objects,
}

impl Catalog {
    pub fn for_new_session(&self) -> Catalog {
        Catalog { permanent: self.permanent.clone(), temporary: Objects::default() }
    }

    fn objects(&self, temporary: bool) -> &Objects {
        if temporary { &self.temporary } else { &self.permanent }
    }

    /// The objects that the session sees, by name.
    pub fn list(&self) -> BTreeMap<String, Object> {
        let mut objects = self.permanent.read().clone();
        objects.extend(self.temporary.read().clone());
        objects
    }

    /// The object, and its name as it was created.
    pub fn get(&self, name: &ObjectName) -> Result<(String, Object)> {
        let name = local_name(name)?;
        let (permanent, temporary) = (self.permanent.read(), self.temporary.read());
        let visible = || temporary.iter().chain(permanent.iter().filter(|(name, _)| !temporary.contains_key(*name)));
        match sql::resolve(name, visible().map(|entry| (entry.0.as_str(), entry))) {
            Some((name, object)) => Ok((name.clone(), object.clone())),
            None => Err(not_found("table", name).suggest(&name.value, visible().map(|(name, _)| name.as_str()))),
        }
    }

    pub fn contains(&self, name: &ObjectName, temporary: bool) -> Result<bool> {
        Ok(self.objects(temporary).read().contains_key(&local_name(name)?.value))
    }

    pub fn create(&self, name: &ObjectName, temporary: bool, object: Object) -> Result<()> {
        let name = local_name(name)?;
        let mut objects = self.objects(temporary).write();
        if let Some(taken) = objects.get(&name.value) {
            let error = Code::DuplicateTable.with(format!("{} \"{}\" already exists", taken.kind().noun(), name.value));
            return Err(error.at(sql::place(name.span.start)));
        }
        objects.insert(name.value.clone(), object);
        Ok(())
    }

    pub fn remove(&self, name: &ObjectName, temporary: bool, kind: ObjectKind) -> Result<()> {
        let name = local_name(name)?;
        let find = |objects: &BTreeMap<String, Object>| {
            sql::resolve(name, objects.iter().map(|(name, object)| (name.as_str(), (name.clone(), object.kind()))))
        };
        let wrong = |message: String| Code::WrongObjectType.with(message).at(sql::place(name.span.start));
        if !temporary && let Some((found, kind)) = find(&self.temporary.read()) {
            let error = wrong(format!("\"{found}\" is a temporary {}", kind.noun()));
            return Err(error.hint(format!("use DROP TEMPORARY {}", kind.noun().to_uppercase())));
        }
        let mut objects = self.objects(temporary).write();
        let (found, found_kind) = find(&objects).ok_or_else(|| not_found(kind.noun(), name))?;
        if found_kind != kind {
            let error = wrong(format!("\"{found}\" is not a {}", kind.noun()));
            return Err(error.hint(format!("use DROP {}", found_kind.noun().to_uppercase())));
        }
        objects.remove(&found);
        Ok(())
    }
}

fn not_found(noun: &str, name: &Ident) -> Error {
    Code::UndefinedTable.with(format!("{noun} \"{}\" does not exist", name.value)).at(sql::place(name.span.start))
}

/// The last part of a name. There is one database, which goes by Flink's default names and by Postgres's.
fn local_name(name: &ObjectName) -> Result<&Ident> {
    let parts: Vec<&Ident> = name.0.iter().filter_map(|part| part.as_ident()).collect();
    let is = |part: &Ident, names: [&str; 2]| sql::resolve(part, names.map(|name| (name, ()))).is_some();
    let is_database = |part| is(part, ["default_database", "public"]);
    match parts[..] {
        [local] => Ok(local),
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
