//! What a read-only user may do. These are allowlists, so whatever is added to the language starts out refused.

use std::ops::ControlFlow;

use crate::error::{Code, Error, Result};
use crate::settings::{PARALLELISM, SAVEPOINT, Settings};
use crate::sql::ast::{TableFactor, Visit, Visitor};
use crate::sql::{Listing, PostgresStatement as Own, Select, Statement};

fn denied(what: &str) -> Error {
    Code::Forbidden.with(format!("permission denied: a read-only user cannot {what}"))
}

/// Whether it may change anything but its own connection.
pub fn writes(statement: &Statement) -> bool {
    use Statement::*;
    match statement {
        Postgres(own) => matches!(own, Own::User(_)),
        other => !matches!(
            other,
            Select(_) | Explain(_) | Describe(_) | Show(_) | Use(_) | UseCatalog(_) | Set { .. } | Reset(_)
        ),
    }
}

pub fn check_statement(statement: &Statement) -> Result<()> {
    match statement {
        Statement::Select(select)
        | Statement::Postgres(
            Own::Declare { select, .. }
            | Own::CopyOut { select, .. }
            | Own::Prepare { select, .. }
            | Own::Execute { arguments: Some(select), .. },
        ) => check_query(select),
        Statement::Show(Listing::Like { listing, .. }) => check_statement(&Statement::Show((**listing).clone())),
        Statement::Explain(explained) => check_statement(explained),
        Statement::Describe(_)
        | Statement::Set { .. }
        | Statement::Reset(_)
        | Statement::Use(_)
        | Statement::UseCatalog(_)
        | Statement::Show(
            Listing::Objects(..)
            | Listing::Databases
            | Listing::CurrentDatabase
            | Listing::Catalogs
            | Listing::CurrentCatalog
            | Listing::Functions
            | Listing::UserFunctions
            | Listing::Jobs
            | Listing::Settings
            | Listing::Setting(_),
        )
        | Statement::Postgres(
            Own::Transaction(_)
            | Own::Set { .. }
            | Own::Fetch(_)
            | Own::Close(_)
            | Own::Execute { arguments: None, .. }
            | Own::Deallocate(_)
            | Own::DiscardAll
            | Own::DiscardTemporary
            | Own::Nothing(_),
        ) => Ok(()),
        Statement::Postgres(Own::User(_)) => Err(denied("manage users")),
        _ => Err(denied("run this statement").hint("it can run queries, listings and SET")),
    }
}

/// A hint could point a table at any topic or broker that the server reaches.
fn check_query(select: &Select) -> Result<()> {
    struct Hints;
    impl Visitor for Hints {
        type Break = ();

        fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<()> {
            match table {
                TableFactor::Table { with_hints, .. } if !with_hints.is_empty() => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            }
        }
    }
    select.query.visit(&mut Hints).continue_value().ok_or_else(|| denied("use an OPTIONS hint"))
}

/// `max_parallelism` is the server's default.
pub fn check_settings(settings: &Settings, max_parallelism: usize) -> Result<()> {
    if settings.parallelism > max_parallelism {
        return Err(denied(&format!("raise '{PARALLELISM}' above {max_parallelism}")));
    }
    settings.savepoint.as_ref().map_or(Ok(()), |_| Err(denied(&format!("set '{SAVEPOINT}'"))))
}
