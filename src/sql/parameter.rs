//! The values of `$1`, `$2` and so on.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::ast::{Value, ValueWithSpan, Visit, Visitor};
use super::statement::{Insert, Select, Statement};

/// It never becomes part of any SQL text: the planner makes a constant of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// Of its type. With 0 the type is still to be found, and the statement can be planned but not run.
    pub oid: u32,
    /// In PostgreSQL's text form. `None` is NULL.
    pub text: Option<String>,
}

impl Statement {
    /// The parts of it that can have parameters.
    pub fn queries_mut(&mut self) -> (Option<&mut Select>, &mut [Insert]) {
        match self {
            Statement::Select(select) => (Some(select), &mut []),
            Statement::Postgres(own) => (own.select_mut(), &mut []),
            Statement::Insert(inserts) | Statement::BeginSet(inserts) => (None, inserts),
            Statement::Explain(explained) => explained.queries_mut(),
            _ => (None, &mut []),
        }
    }

    pub fn bind(&mut self, parameters: Vec<Parameter>) {
        let (select, inserts) = self.queries_mut();
        inserts.iter_mut().for_each(|insert| insert.parameters.clone_from(&parameters));
        if let Some(select) = select {
            select.parameters = parameters;
        }
    }

    /// The highest number that a parameter in it has.
    pub fn parameter_count(&mut self) -> usize {
        let ((select, inserts), mut highest) = (self.queries_mut(), Highest(0));
        for query in select.iter().map(|select| &select.query).chain(inserts.iter().map(|insert| &insert.query)) {
            let _ = query.visit(&mut highest);
        }
        highest.0
    }
}

struct Highest(usize);

impl Visitor for Highest {
    type Break = ();

    fn pre_visit_value(&mut self, value: &ValueWithSpan) -> ControlFlow<()> {
        if let Value::Placeholder(name) = &value.value {
            self.0 = self.0.max(name.strip_prefix('$').and_then(|number| number.parse().ok()).unwrap_or(0));
        }
        ControlFlow::Continue(())
    }
}
