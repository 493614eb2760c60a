//! Who may log in.

use crate::error::Result;
use crate::store::Store;

#[derive(Debug, Clone, Default)]
pub struct Users {}

impl Users {
    pub async fn open(_: &Store) -> Result<Users> {
        Ok(Users {})
    }

    /// Each user's name, and whether they can only read. The first is the server's own.
    pub fn list(&self) -> Vec<(String, bool)> {
        vec![("rillway".to_owned(), false)]
    }
}
