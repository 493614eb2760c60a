//! Who may log in.

pub mod verifier;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use verifier::{Key, Salt, Verifier};

use crate::error::{Code, Result};
use crate::sql::postgres::{UserChange, UserStatement};
use crate::store::Store;

/// The server's own user, whose password is not stored. The one database has the same name.
pub const OWNER: &str = "rillway";
const FILE: &str = "users";
const MAX_NAME_BYTES: usize = 63;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct User {
    pub verifier: Verifier,
    pub is_read_only: bool,
    /// Ends the user's connections, when they are dropped or their role changes.
    #[serde(skip)]
    pub revoked: CancellationToken,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Stored {
    /// Gives a salt to each name that has no stored one.
    salting_key: Key,
    users: BTreeMap<String, User>,
}

#[derive(Clone, Default)]
pub struct Users {
    current: Arc<RwLock<Stored>>,
    /// Its lock lets one change through at a time.
    store: Arc<tokio::sync::Mutex<Option<Store>>>,
}

impl Users {
    pub async fn open(store: &Store) -> Result<Users> {
        let stored = match store.list().await?.iter().any(|name| name == FILE) {
            true => store.read_json(FILE).await?,
            false => Stored { salting_key: verifier::random()?, users: BTreeMap::new() },
        };
        Ok(Users { current: Arc::new(stored.into()), store: Arc::new(Some(store.clone()).into()) })
    }

    /// Each user's name, and whether they can only read. The first is the server's own.
    pub fn list(&self) -> Vec<(String, bool)> {
        let current = self.current.read();
        let created = current.users.iter().map(|(name, user)| (name.clone(), user.is_read_only));
        [(OWNER.to_owned(), false)].into_iter().chain(created).collect()
    }

    /// One that `CREATE USER` has made.
    pub fn get(&self, name: &str) -> Option<User> {
        self.current.read().users.get(name).cloned()
    }

    /// It is as steady as a stored one, across restarts too, so a login does not tell which users exist.
    pub fn salt_for(&self, name: &str) -> Salt {
        let signature = verifier::sign(&self.current.read().salting_key, name.as_bytes());
        std::array::from_fn(|index| signature[index])
    }

    /// Returns a notice if there was nothing to do. A change shows only once it is stored.
    pub async fn apply(&self, statement: UserStatement) -> Result<Option<String>> {
        let (store, current) = (self.store.clone().lock_owned().await, self.current.clone());
        // In a task of its own, so that cancelling the statement cannot part the file from the memory.
        let commit = async move {
            let mut changed = current.read().clone();
            let before = changed.users.get(&statement.name).cloned();
            let Some(after) = changed_user(&statement, before.clone())? else {
                return Ok(Some(format!("user \"{}\" does not exist, skipping", statement.name)));
            };
            let loses_role = |user: &User| after.as_ref().is_none_or(|after| after.is_read_only != user.is_read_only);
            let revoked = before.filter(loses_role).map(|user| user.revoked);
            changed.users.remove(&statement.name);
            changed.users.extend(after.map(|user| (statement.name, user)));
            if let Some(store) = &*store {
                store.write_json(FILE, &changed).await?;
            }
            *current.write() = changed;
            revoked.inspect(CancellationToken::cancel);
            Ok(None)
        };
        tokio::spawn(commit).await?
    }
}

/// What stands under the name afterwards, or `None` if the statement is to be skipped.
fn changed_user(statement: &UserStatement, before: Option<User>) -> Result<Option<Option<User>>> {
    let name = &statement.name;
    let new = |verifier, is_read_only| User { verifier, is_read_only, revoked: CancellationToken::new() };
    Ok(Some(match (&statement.change, before) {
        (UserChange::Create { .. }, before) if before.is_some() || name == OWNER => {
            return Err(Code::DuplicateObject.with(format!("user \"{name}\" already exists")));
        }
        _ if name == OWNER => {
            let error = Code::Forbidden.with(format!("\"{OWNER}\" is the server's own user, and SQL cannot change it"));
            return Err(error.hint("RILLWAY_PASSWORD sets its password"));
        }
        _ if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) => {
            return Err(
                Code::InvalidOption.with(format!("a user's name must have 1 to {MAX_NAME_BYTES} printable bytes"))
            );
        }
        (UserChange::Create { password, is_read_only }, _) => Some(new(Verifier::read(&password.0)?, *is_read_only)),
        (UserChange::Drop { if_exists: true }, None) => return Ok(None),
        (_, None) => return Err(Code::UndefinedObject.with(format!("user \"{name}\" does not exist"))),
        (UserChange::Drop { .. }, Some(_)) => None,
        (UserChange::Alter { password, is_read_only }, Some(user)) => {
            let verifier = password.as_ref().map_or(Ok(user.verifier), |password| Verifier::read(&password.0))?;
            Some(match *is_read_only {
                Some(is_read_only) if is_read_only != user.is_read_only => new(verifier, is_read_only),
                _ => User { verifier, ..user },
            })
        }
    }))
}

impl std::fmt::Debug for Users {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Users")
    }
}
