//! The values that an operator needs as columns.

use std::collections::HashMap;

use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;

use crate::error::{Error, Result};
use crate::operator::{AggregateCall, AggregateKind};

#[derive(Default)]
pub struct Wanted {
    pub exprs: Vec<Expr>,
    places: HashMap<Expr, usize>,
}

impl Wanted {
    /// It starts with all the columns of `schema`.
    pub fn after(schema: &DFSchema) -> Self {
        let mut wanted = Wanted::default();
        schema.columns().into_iter().for_each(|column| wanted.push(Expr::Column(column), true));
        wanted
    }

    /// Adds a column even if there is one with the same value. Unless it `is_shared`, nothing else reads it.
    pub fn push(&mut self, expr: Expr, is_shared: bool) {
        if is_shared {
            self.places.entry(expr.clone()).or_insert(self.exprs.len());
        }
        self.exprs.push(expr);
    }

    pub fn place(&mut self, expr: &Expr) -> usize {
        if !self.places.contains_key(expr) {
            self.push(expr.clone(), true);
        }
        self.places[expr]
    }

    pub fn places<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<usize> {
        exprs.into_iter().map(|expr| self.place(expr)).collect()
    }

    /// `expr` is one of the basic aggregates, with or without OVER.
    pub fn call(&mut self, expr: &Expr) -> Result<AggregateCall> {
        let (name, args, distinct, filter) = match expr {
            Expr::Alias(alias) => return self.call(&alias.expr),
            Expr::AggregateFunction(call) => {
                (call.func.name(), &call.params.args, call.params.distinct, &call.params.filter)
            }
            Expr::WindowFunction(call) => {
                (call.fun.name(), &call.params.args, call.params.distinct, &call.params.filter)
            }
            _ => return Err(Error::unsupported(format!("the aggregate {expr}"))),
        };
        let kind = match (name, args.len()) {
            ("count", 1) => AggregateKind::Count,
            ("sum", 1) => AggregateKind::Sum,
            ("min", 1) => AggregateKind::Min,
            ("max", 1) => AggregateKind::Max,
            ("first_value", 1) => AggregateKind::First,
            ("last_value", 1) => AggregateKind::Last,
            ("array_agg", 1) => AggregateKind::List,
            ("collect", 1) => AggregateKind::Collect,
            ("var_pop", 1) => AggregateKind::Variance,
            _ => return Err(Error::unsupported(format!("here, the aggregate {name}"))),
        };
        let counts_rows =
            kind == AggregateKind::Count && !distinct && args[0].as_literal().is_some_and(|value| !value.is_null());
        let argument = (!counts_rows).then(|| self.place(&args[0]));
        Ok(AggregateCall { kind, argument, distinct, filter: filter.as_deref().map(|filter| self.place(filter)) })
    }
}
