//! `regclass` and its kin: OIDs that are written and shown as names.

use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::dialect::PostgreSqlDialect;
use datafusion::sql::sqlparser::parser::Parser;
use rillway_udfs::postgres::{Special, quote_identifier};
use rillway_udfs::{Binder, Type};

use super::snapshot::{Relation, Snapshot};
use super::types;
use crate::error::{Code, Result};
use crate::plan::Planner;
use crate::plan::logical::names::folded;
use crate::sql::ast::Ident;
use crate::sql::matching;

fn named_oid(of: &Type) -> Option<Special> {
    if let Type::Postgres(special) = of { special.is_named_oid().then_some(*special) } else { None }
}

impl Snapshot {
    /// By its OID, or by its name as SQL writes it.
    pub fn find_relation(&self, text: &str) -> Option<&Relation> {
        if let Ok(oid) = text.parse() {
            return self.relation(oid);
        }
        let name = Parser::new(&PostgreSqlDialect {}).try_with_sql(text).ok()?.parse_object_name(false).ok()?;
        let mut parts = name.0.iter().rev().filter_map(|part| part.as_ident());
        let (name, schema): (&Ident, _) = (parts.next()?, parts.next().map(folded));
        let is_in_schema = |own: &&Relation| match &schema {
            Some(schema) => own.schema.name() == schema.value,
            None => own.schema.is_searched(),
        };
        matching(name, self.relations.iter().filter(is_in_schema).map(|own| (own.name.as_str(), own)))
            .into_iter()
            .next()
    }

    pub fn find_oid(&self, kind: Special, text: &str) -> Option<u32> {
        let plain = text.trim_matches('"');
        text.parse().ok().or((text == "-").then_some(0)).or_else(|| match kind {
            Special::RegClass => Some(self.find_relation(text)?.oid),
            Special::RegType => types::by_name(text),
            Special::RegProc => types::function_oid(plain.strip_prefix("pg_catalog.").unwrap_or(plain)),
            Special::RegNamespace => Some(self.schemas.iter().find(|schema| schema.name() == plain)?.oid()),
            _ => Some(self.roles.iter().find(|role| role.name == plain)?.oid),
        })
    }

    pub fn name_of(&self, kind: Special, oid: u32) -> Option<String> {
        let quoted = |name: &str| quote_identifier(name).to_string();
        match kind {
            _ if oid == 0 => Some("-".to_owned()),
            Special::RegClass => self.relation(oid).map(Relation::short_name),
            Special::RegType => types::written(oid, -1),
            Special::RegProc => types::FUNCTIONS.iter().find(|(_, own)| *own == oid).map(|(name, _)| name.clone()),
            Special::RegNamespace => {
                self.schemas.iter().find(|schema| schema.oid() == oid).map(|own| quoted(own.name()))
            }
            _ => self.roles.iter().find(|role| role.oid == oid).map(|role| quoted(&role.name)),
        }
    }
}

impl Planner {
    /// `None` unless the cast is between such an OID and text.
    pub(in crate::plan) fn catalog_cast(&self, value: &Expr, to: &Type, binder: &Binder) -> Result<Option<Expr>> {
        let (from, is_text) = (binder.type_of(value)?, |of: &Type| matches!(of, Type::Char(_) | Type::VarChar(_)));
        Ok(Some(match (named_oid(&from), named_oid(to)) {
            (Some(kind), _) if is_text(to) => {
                let snapshot = self.snapshot()?;
                let name = binder.by_row(&format!("{kind}out"), vec![value.clone()], Type::STRING, move |args| {
                    Ok(args[0].as_ref().and_then(|oid| snapshot.name_of(kind, oid.parse().ok()?)).or(args[0].clone()))
                })?;
                binder.cast(name, to)?
            }
            (_, Some(kind)) if is_text(&from) => {
                let snapshot = self.snapshot()?;
                binder.by_row(&format!("{kind}in"), vec![value.clone()], to.clone(), move |args| {
                    let oid = |name: &String| snapshot.find_oid(kind, name).ok_or_else(|| absent(kind, name));
                    Ok(args[0].as_ref().map(oid).transpose()?.map(|oid| oid.to_string()))
                })?
            }
            _ => return Ok(None),
        }))
    }

    /// A function that takes any value as its text takes such an OID as its name.
    pub(in crate::plan) fn with_name_for(&self, function: &str, arg: Expr, binder: &Binder) -> Result<Expr> {
        match matches!(function, "||" | "CONCAT" | "CONCAT_WS" | "FORMAT") {
            true => Ok(self.catalog_cast(&arg, &Type::STRING, binder)?.unwrap_or(arg)),
            false => Ok(arg),
        }
    }

    /// A result shows such OIDs as their names.
    pub(in crate::plan) fn with_names_shown(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if !plan.schema().fields().iter().any(|field| Type::of(field).is_ok_and(|of| named_oid(&of).is_some())) {
            return Ok(plan);
        }
        let binder = self.binder(plan.schema());
        let shown = |column: datafusion::common::Column| {
            let (value, named) =
                (Expr::Column(column.clone()), |name: Expr| name.alias_qualified(column.relation, column.name));
            Ok(self.catalog_cast(&value, &Type::STRING, &binder)?.map_or(value, named))
        };
        let columns: Vec<_> = plan.schema().columns().into_iter().map(shown).collect::<Result<_>>()?;
        Ok(LogicalPlanBuilder::from(plan).project(columns)?.build()?)
    }
}

pub fn absent(kind: Special, name: &str) -> crate::error::Error {
    let (code, noun) = match kind {
        Special::RegClass => (Code::UndefinedTable, "relation"),
        Special::RegType => (Code::UndefinedObject, "type"),
        Special::RegProc => (Code::UndefinedFunction, "function"),
        Special::RegNamespace => (Code::UndefinedSchema, "schema"),
        _ => (Code::UndefinedObject, "role"),
    };
    code.with(format!("{noun} \"{name}\" does not exist"))
}
