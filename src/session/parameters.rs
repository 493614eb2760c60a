//! Finds the types of a statement's parameters.

use rillway_udfs::Type;

use super::Session;
use crate::error::{Code, Result};
use crate::sql::{Parameter, Statement};

/// The protocol counts them in 16 bits.
const MOST_PARAMETERS: usize = u16::MAX as usize;
/// PostgreSQL's type `unknown`.
const UNKNOWN: u32 = 705;

impl Session {
    /// The OID of each parameter's type. Those in `declared` hold, but for a 0, which leaves it to the statement.
    pub async fn parameter_types(&self, statement: &Statement, declared: &[u32]) -> Result<Vec<u32>> {
        let mut statement = statement.clone();
        let count = statement.parameter_count().max(declared.len());
        if count > MOST_PARAMETERS {
            return Err(Code::LimitExceeded.with(format!("a statement can have at most {MOST_PARAMETERS} parameters")));
        }
        let mut oids: Vec<_> = declared.iter().map(|oid| if *oid == UNKNOWN { 0 } else { *oid }).collect();
        oids.resize(count, 0);
        if oids.contains(&0) {
            statement.bind(oids.iter().map(|oid| Parameter { oid: *oid, text: None }).collect());
            // A fault of the statement's own shows when it is described or run.
            let found = self.plan(move |planner| {
                let (selects, inserts) = statement.queries_mut();
                let of_selects = selects.into_iter().map(|select| planner.parameter_types(select));
                let all = of_selects.chain(inserts.iter().map(|insert| planner.insert_parameter_types(insert)));
                Ok(all.flatten().flatten().collect::<Vec<_>>())
            });
            for (number, of) in found.await? {
                oids[number - 1] = if oids[number - 1] == 0 { of.oid() } else { oids[number - 1] };
            }
        }
        Ok(oids.into_iter().map(|oid| if oid == 0 { Type::STRING.oid() } else { oid }).collect())
    }
}
