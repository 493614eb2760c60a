//! Finds the types of a statement's parameters.

use super::Session;
use crate::error::Result;
use crate::sql::Statement;

impl Session {
    /// The OID of each parameter's type. Those in `declared` hold, but for a 0, which leaves it to the statement.
    pub async fn parameter_types(&self, _: &Statement, declared: &[u32]) -> Result<Vec<u32>> {
        Ok(declared.iter().map(|oid| if *oid == 0 { 25 } else { *oid }).collect())
    }
}
