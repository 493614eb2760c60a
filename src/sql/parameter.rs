//! The values of `$1`, `$2` and so on.

use serde::{Deserialize, Serialize};

use super::statement::Statement;

/// It never becomes part of any SQL text: the planner makes a constant of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// Of its type. With 0 the type is still to be found, and the statement can be planned but not run.
    pub oid: u32,
    /// In PostgreSQL's text form. `None` is NULL.
    pub text: Option<String>,
}

impl Statement {
    pub fn bind(&mut self, parameters: Vec<Parameter>) {
        match self {
            Statement::Select(select) => select.parameters = parameters,
            Statement::Postgres(own) => {
                own.select_mut().into_iter().zip([parameters]).for_each(|(select, all)| select.parameters = all)
            }
            Statement::Insert(inserts) | Statement::BeginSet(inserts) => {
                inserts.iter_mut().for_each(|insert| insert.parameters.clone_from(&parameters));
            }
            Statement::Explain(explained) => explained.bind(parameters),
            _ => {}
        }
    }
}
