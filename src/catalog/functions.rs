//! Users' functions: those in SQL, which are objects of the catalog, and those in Rust, which belong to the process.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use rillway_udfs::UserFunction;

use super::{Catalog, Found, Object, databases};
use crate::error::{Error, Result};
use crate::sql::ast::{Ident, ObjectName};

static REGISTERED: RwLock<BTreeMap<String, UserFunction>> = RwLock::new(BTreeMap::new());

/// Makes a function known to every session and job. Do so before an engine opens, since its jobs may call it.
pub fn register_function(function: UserFunction) {
    REGISTERED.write().insert(function.name().to_owned(), function);
}

pub fn registered_function(name: &str) -> Option<UserFunction> {
    REGISTERED.read().get(&name.to_lowercase()).cloned()
}

/// As in Flink, letter case does not count. The brackets let a table have the same name.
fn key(name: &str) -> String {
    format!("{}()", name.to_lowercase())
}

/// The key under which the catalog keeps a function. All databases share them.
pub fn function_entry(name: &ObjectName) -> Result<Ident> {
    match databases::parts(name, 2)?[..] {
        [database, _] if !databases::is_default(database) => {
            Err(Error::unsupported("a function of one database")
                .hint("leave the database out: all share their functions"))
        }
        ref parts => Ok(Ident { value: key(&parts[parts.len() - 1].value), ..*parts[parts.len() - 1] }),
    }
}

impl Catalog {
    pub fn function(&self, name: &str) -> Option<Found> {
        let name = key(name);
        let find = |is_temporary| Some((is_temporary, self.objects(is_temporary).read().get(&name)?.clone()));
        let (is_temporary, object) = find(true).or_else(|| find(false))?;
        matches!(object, Object::Function(_)).then_some(Found { name, is_temporary, object })
    }

    /// Of both kinds, in order.
    pub fn function_names(&self) -> Vec<String> {
        let name = |object| if let Object::Function(function) = object { Some(function.name.clone()) } else { None };
        let mut names: Vec<_> =
            self.entries().into_values().filter_map(name).chain(REGISTERED.read().keys().cloned()).collect();
        names.sort();
        names.dedup();
        names
    }
}
