//! What `COMMENT ON` has said, which is laid over the comments in an object's definition.
//!
//! They have a file of their own, since a materialized view is stored only as its job. A dropped object's stay there
//! until the catalog's next change, which removes them before it can give the name to another.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::{ByName, Catalog, Found};
use crate::error::{Error, Result};
use crate::store::Store;

const FILE: &str = "comments";

/// Of one object. An empty text takes a comment away.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Comments {
    pub own: Option<String>,
    pub columns: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default)]
pub struct AllComments(Arc<RwLock<BTreeMap<String, Comments>>>);

impl AllComments {
    pub async fn open(store: &Store) -> Result<AllComments> {
        let exists = store.list().await?.iter().any(|name| name == FILE);
        Ok(AllComments(Arc::new(RwLock::new(if exists { store.read_json(FILE).await? } else { BTreeMap::new() }))))
    }

    async fn change(&self, store: Option<&Store>, edit: impl FnOnce(&mut BTreeMap<String, Comments>)) -> Result<()> {
        let mut changed = self.0.read().clone();
        edit(&mut changed);
        if let Some(store) = store {
            store.write_json(FILE, &changed).await?;
        }
        *self.0.write() = changed;
        Ok(())
    }

    /// Removes those whose objects are gone.
    pub async fn sweep(&self, store: &Store, objects: &RwLock<ByName>) -> Result<()> {
        let exists = |name: &String| objects.read().contains_key(name);
        if self.0.read().keys().all(exists) {
            return Ok(());
        }
        self.change(Some(store), |all| all.retain(|name, _| exists(name))).await
    }
}

impl Catalog {
    /// Those of the object that the session sees under `name`.
    pub fn comments(&self, name: &str) -> Comments {
        let is_hidden = self.temporary.read().contains_key(name);
        self.comments.0.read().get(name).filter(|_| !is_hidden).cloned().unwrap_or_default()
    }

    pub async fn comment_on(&self, object: Found, column: Option<String>, text: String) -> Result<()> {
        if object.is_temporary {
            return Err(Error::unsupported("COMMENT ON a temporary object"));
        }
        let (store, comments) = (self.store.clone().lock_owned().await, self.comments.clone());
        let edit = |all: &mut BTreeMap<String, Comments>| {
            let comments = all.entry(object.name).or_default();
            match column {
                Some(column) => comments.columns.insert(column, text),
                None => comments.own.replace(text),
            };
        };
        // In a task of its own, so that cancelling the statement cannot part the file from the memory.
        tokio::spawn(async move { comments.change(store.as_ref(), edit).await }).await?
    }
}
