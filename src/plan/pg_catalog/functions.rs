//! The functions that tell of the session and of the catalog. Their values are in PostgreSQL's text form.

use std::ops::RangeInclusive;

use datafusion::logical_expr::Expr;
use rillway_udfs::postgres::{Special, quote_identifier};
use rillway_udfs::{Binder, Dialect};

use super::references::absent;
use super::snapshot::{RILLWAY, Relation, Role, Snapshot};
use super::tables::{Cell, Schema};
use super::types;
use crate::error::{Code, Result};
use crate::plan::Planner;
use crate::settings::Settings;
use crate::sql::parse_type;

type Args<'a> = &'a [Option<String>];
type Answer = Result<Option<String>>;

#[derive(Clone, Copy)]
enum Body {
    Session(fn(&Settings, Args) -> Answer),
    /// NULL if its first argument is.
    Catalog(fn(&Snapshot, &str, Args) -> Answer),
}
use Body::{Catalog, Session};

/// Its names, how many arguments it takes, and its type.
struct Function(&'static str, RangeInclusive<usize>, &'static str, Body);

fn is(value: impl Cell) -> Answer {
    Ok(value.text())
}

const FUNCTIONS: &[Function] = &[
    Function("current_database current_catalog", 0..=0, "text", Session(|_, _| is(RILLWAY))),
    Function("current_schema", 0..=0, "text", Session(|_, _| is(Schema::Public.name()))),
    Function(
        "current_schemas",
        1..=1,
        "_text",
        Session(|_, args| is(if is_true(&args[0]) { "{pg_catalog,public}" } else { "{public}" })),
    ),
    Function(
        "current_user session_user current_role user",
        0..=0,
        "text",
        Session(|settings, _| is(settings.user.clone())),
    ),
    Function("current_setting", 1..=2, "text", Session(setting)),
    Function("version", 0..=0, "text", Session(version)),
    Function("pg_backend_pid", 0..=0, "int4", Session(|settings, _| is(settings.connection))),
    Function("getdatabaseencoding pg_client_encoding", 0..=0, "text", Session(|_, _| is("UTF8"))),
    Function(
        "pg_encoding_to_char",
        1..=1,
        "text",
        Session(|_, args| is((args[0].as_deref() == Some("6")).then_some("UTF8"))),
    ),
    Function(
        "pg_char_to_encoding",
        1..=1,
        "int4",
        Session(|_, args| is(if args[0].as_deref() == Some("UTF8") { 6 } else { -1 })),
    ),
    Function("pg_is_in_recovery", 0..=0, "bool", Session(|_, _| is(false))),
    // A session has no schema of its own, and can take no lock.
    Function("pg_my_temp_schema", 0..=0, "oid", Session(|_, _| is(0))),
    Function("pg_is_other_temp_schema pg_relation_is_publishable", 1..=1, "bool", Session(|_, _| is(false))),
    Function("pg_advisory_unlock_all", 0..=0, "text", Session(|_, _| is(""))),
    Function("pg_tablespace_location", 1..=1, "text", Session(|_, _| is(""))),
    Function("pg_get_expr", 2..=3, "text", Session(|_, args| Ok(args[0].clone()))),
    // As for any OID that is not of such an object: there are none.
    Function(
        "pg_get_partkeydef pg_get_ruledef pg_get_triggerdef pg_get_serial_sequence pg_get_statisticsobjdef
         pg_get_statisticsobjdef_columns pg_get_partition_constraintdef shobj_description pg_get_functiondef
         pg_get_function_result pg_get_function_arguments pg_get_function_identity_arguments",
        1..=2,
        "text",
        Session(|_, _| Ok(None)),
    ),
    Function("pg_stat_get_numscans", 1..=1, "int8", Session(|_, _| Ok(None))),
    Function(
        "pg_type_is_visible pg_function_is_visible pg_collation_is_visible pg_operator_is_visible pg_opclass_is_visible
         pg_conversion_is_visible pg_statistics_obj_is_visible",
        1..=1,
        "bool",
        Session(|_, args| is(args[0].as_ref().map(|_| true))),
    ),
    Function(
        "pg_table_is_visible",
        1..=1,
        "bool",
        Catalog(|all, own, _| is(all.find_relation(own).map(|own| own.schema.is_searched()))),
    ),
    Function("format_type", 2..=2, "text", Session(format_type)),
    Function(
        "pg_get_userbyid",
        1..=1,
        "text",
        Catalog(|all, oid, _| is(role(all, oid).map_or(format!("unknown (OID={oid})"), |role| role.name.clone()))),
    ),
    Function(
        "pg_get_viewdef",
        1..=2,
        "text",
        Catalog(|all, own, _| is(all.find_relation(own).and_then(|own| own.definition.clone()))),
    ),
    Function("pg_get_indexdef", 1..=3, "text", Catalog(index_definition)),
    Function(
        "pg_get_constraintdef",
        1..=2,
        "text",
        Catalog(|all, oid, _| {
            is(keyed(all, oid, Relation::constraint_oid).map(|own| format!("PRIMARY KEY ({})", own.key_list())))
        }),
    ),
    Function(
        "obj_description",
        1..=2,
        "text",
        Catalog(|all, own, _| is(all.find_relation(own).and_then(|own| own.comment.clone()))),
    ),
    Function("col_description", 2..=2, "text", Catalog(|all, own, args| is(column_comment(all, own, args)))),
    // A table's rows are not kept here, and a materialized view does not measure its own.
    Function(
        "pg_relation_size pg_table_size pg_total_relation_size pg_indexes_size",
        1..=2,
        "int8",
        Catalog(|all, own, _| is(all.find_relation(own).filter(|own| own.kind != 'm').map(|_| 0))),
    ),
    Function("pg_database_size", 1..=1, "int8", Session(|_, _| Ok(None))),
    Function(
        "has_table_privilege has_any_column_privilege",
        2..=3,
        "bool",
        Catalog(|all, _, args| on_table(all, args, 0)),
    ),
    Function("has_column_privilege", 3..=4, "bool", Catalog(|all, _, args| on_table(all, args, 1))),
    Function(
        "has_schema_privilege has_database_privilege has_function_privilege has_type_privilege",
        2..=3,
        "bool",
        Catalog(|all, _, args| {
            let (role, args) = grantee(all, args, 2)?;
            let is_free =
                |privilege: &str| ["USAGE", "CONNECT", "EXECUTE"].contains(&privilege.to_uppercase().as_str());
            is(privileges(&args[1]).any(|privilege| is_free(privilege) || !role.only_reads))
        }),
    ),
    Function(
        "pg_has_role",
        2..=3,
        "bool",
        Catalog(|all, _, args| {
            let (own, args) = grantee(all, args, 2)?;
            is(args[0]
                .as_ref()
                .map(|other| !own.only_reads || role(all, other).is_some_and(|other| other.oid == own.oid)))
        }),
    ),
    Function("to_regclass", 1..=1, "regclass", Catalog(|all, name, _| is(all.find_oid(Special::RegClass, name)))),
    Function("to_regtype", 1..=1, "regtype", Catalog(|all, name, _| is(all.find_oid(Special::RegType, name)))),
    Function("to_regproc", 1..=1, "regproc", Catalog(|all, name, _| is(all.find_oid(Special::RegProc, name)))),
    Function(
        "to_regnamespace",
        1..=1,
        "regnamespace",
        Catalog(|all, name, _| is(all.find_oid(Special::RegNamespace, name))),
    ),
    Function("to_regrole", 1..=1, "regrole", Catalog(|all, name, _| is(all.find_oid(Special::RegRole, name)))),
];

fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.iter().find(|function| function.0.split_whitespace().any(|own| own.eq_ignore_ascii_case(name)))
}

pub fn has_function(name: &str) -> bool {
    find(name).is_some()
}

impl Planner {
    /// `None` if `name` is none of these.
    pub(in crate::plan) fn catalog_function(&self, name: &str, args: &[Expr], binder: &Binder) -> Result<Option<Expr>> {
        let Some(Function(_, arity, of, body)) = find(name) else { return Ok(None) };
        let (label, of) = (name.to_lowercase(), parse_type(of, Dialect::Postgres)?);
        if !arity.contains(&args.len()) {
            return Err(
                Code::UndefinedFunction.with(format!("the function {label} does not take {} arguments", args.len()))
            );
        }
        if self.is_for_job {
            return Err(Code::InvalidQuery.with(format!("a job has no session, so it cannot call {label}")));
        }
        Ok(Some(match *body {
            Session(answer) => {
                let settings = self.settings.clone();
                binder.by_row(&label, args.to_vec(), of, move |args| Ok(answer(&settings, args)?))?
            }
            Catalog(answer) => {
                let snapshot = self.snapshot()?;
                binder.by_row(&label, args.to_vec(), of, move |args| {
                    Ok(args[0].as_ref().map_or(Ok(None), |first| answer(&snapshot, first, args))?)
                })?
            }
        }))
    }
}

fn is_true(arg: &Option<String>) -> bool {
    arg.as_deref().is_some_and(|text| text.starts_with('t'))
}

fn number<N: std::str::FromStr>(args: Args, at: usize) -> Option<N> {
    args.get(at)?.as_ref()?.parse().ok()
}

fn setting(settings: &Settings, args: Args) -> Answer {
    let value = args[0].as_ref().map(|name| settings.get(name)).transpose();
    if args.get(1).is_some_and(is_true) { Ok(value.unwrap_or_default()) } else { value }
}

fn version(settings: &Settings, _: Args) -> Answer {
    let version = settings.get("server_version")?;
    let number = version.split(' ').next().unwrap_or_default();
    is(format!("PostgreSQL {number} on {}, Rillway {}", std::env::consts::ARCH, env!("CARGO_PKG_VERSION")))
}

fn format_type(_: &Settings, args: Args) -> Answer {
    let written = |oid| {
        types::written(oid, number(args, 1).unwrap_or(-1)).unwrap_or(if oid == 0 { "-" } else { "???" }.to_owned())
    };
    is(number(args, 0).map(written))
}

fn role<'a>(snapshot: &'a Snapshot, name_or_oid: &str) -> Option<&'a Role> {
    snapshot.roles.iter().find(|role| role.name == name_or_oid || name_or_oid.parse() == Ok(role.oid))
}

/// The relation whose index or constraint has this OID.
fn keyed<'a>(snapshot: &'a Snapshot, oid: &str, own_oid: fn(&Relation) -> u32) -> Option<&'a Relation> {
    let oid: u32 = oid.parse().ok()?;
    snapshot.relation(oid & !3).filter(|own| !own.key.is_empty() && own_oid(own) == oid)
}

fn index_definition(snapshot: &Snapshot, oid: &str, args: Args) -> Answer {
    let definition = |own: &Relation| match number(args, 1) {
        None | Some(0_usize) => {
            own.index_definition(&if args.get(2).is_some_and(is_true) { own.short_name() } else { own.full_name() })
        }
        Some(position) => {
            own.key_columns().nth(position - 1).map(|key| quote_identifier(&key.name).to_string()).unwrap_or_default()
        }
    };
    is(keyed(snapshot, oid, Relation::index_oid).map(definition))
}

fn column_comment(snapshot: &Snapshot, relation: &str, args: Args) -> Option<String> {
    snapshot.find_relation(relation)?.columns.get(number::<usize>(args, 1)?.checked_sub(1)?)?.comment.clone()
}

/// The role that is asked about, and the `needed` arguments after it. Without one it is the session's.
fn grantee<'a>(snapshot: &'a Snapshot, args: Args<'a>, needed: usize) -> Result<(&'a Role, Args<'a>)> {
    let (given, rest) = args.split_at(args.len() - needed);
    let name = given.iter().flatten().next().unwrap_or(&snapshot.settings.user);
    Ok((role(snapshot, name).ok_or_else(|| absent(Special::RegRole, name))?, rest))
}

fn privileges(list: &Option<String>) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|list| list.split(',')).map(str::trim)
}

/// `between` arguments stand between the table and the privileges.
fn on_table(snapshot: &Snapshot, args: Args, between: usize) -> Answer {
    let (role, args) = grantee(snapshot, args, 2 + between)?;
    let Some(name) = &args[0] else { return Ok(None) };
    match snapshot.find_relation(name) {
        Some(own) => is(privileges(&args[1 + between]).any(|privilege| own.allows(role, privilege))),
        None if name.parse::<u32>().is_ok() => Ok(None),
        None => Err(absent(Special::RegClass, name)),
    }
}
