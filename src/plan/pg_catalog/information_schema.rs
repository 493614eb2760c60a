//! The rows of `information_schema`. As in PostgreSQL it leaves out materialized views, since tools that know them
//! add them from `pg_catalog`, and would see them twice.

use rillway_udfs::Type;

use super::snapshot::{Attribute, Relation, Snapshot};
use super::tables::{Row, row};
use super::types;

pub fn rows(table: &str, snapshot: &Snapshot) -> Vec<Row> {
    let relations = snapshot.of_kind("rv");
    let keyed = snapshot.keyed().filter(|own| own.kind == 'r');
    let key_columns = || {
        snapshot
            .keyed()
            .filter(|own| own.kind == 'r')
            .flat_map(|own| own.key_columns().zip(1_usize..).map(move |key| (own, key)))
    };
    let of_key = |own: &Relation, more: Row| {
        let schemas = row!(constraint_schema: own.schema.name(), table_schema: own.schema.name());
        [schemas, row!(constraint_name: own.key_name(), table_name: own.name), more].concat()
    };
    match table {
        "character_sets" => vec![Row::new()],
        "column_privileges" => {
            let each = |(own, grant): (&Relation, Row)| {
                own.columns.iter().map(|column| [grant.clone(), row!(column_name: column.name)].concat()).collect::<Vec<_>>()
            };
            grants(snapshot).flat_map(each).collect()
        }
        "columns" => relations.flat_map(|own| own.columns.iter().zip(1..).map(move |(each, at)| column(own, each, at))).collect(),
        "constraint_column_usage" => key_columns().map(|(own, (column, _))| of_key(own, row!(column_name: column.name))).collect(),
        "key_column_usage" => key_columns()
            .map(|(own, (column, at))| of_key(own, row!(column_name: column.name, ordinal_position: at)))
            .collect(),
        "role_table_grants" | "table_privileges" => grants(snapshot).map(|(_, grant)| grant).collect(),
        "schemata" => snapshot.schemas.iter().map(|schema| row!(schema_name: schema.name())).collect(),
        "table_constraints" => keyed.map(|own| of_key(own, row!(constraint_type: "PRIMARY KEY"))).collect(),
        "tables" => relations
            .map(|own| {
                let kind = if own.kind == 'r' { "BASE TABLE" } else { "VIEW" };
                let is_writable = yes_if(own.kind == 'r' && own.schema.holds_users_objects());
                row!(table_schema: own.schema.name(), table_name: own.name, table_type: kind, is_insertable_into: is_writable)
            })
            .collect(),
        "views" => snapshot
            .of_kind("v")
            .map(|own| row!(table_schema: own.schema.name(), table_name: own.name, view_definition: own.definition))
            .collect(),
        _ => Vec::new(),
    }
}

fn yes_if(holds: bool) -> &'static str {
    if holds { "YES" } else { "NO" }
}

fn grants(snapshot: &Snapshot) -> impl Iterator<Item = (&Relation, Row)> {
    snapshot.of_kind("rv").filter(|own| own.schema.holds_users_objects()).flat_map(|own| {
        let all = snapshot.roles.iter().flat_map(|role| ["SELECT", "INSERT"].map(|privilege| (role, privilege)));
        let granted = all.filter(|(role, privilege)| own.allows(role, privilege));
        granted.map(move |(role, privilege)| {
            (own, row!(grantee: role.name, table_schema: own.schema.name(), table_name: own.name, privilege_type: privilege))
        })
    })
}

fn column(own: &Relation, column: &Attribute, position: usize) -> Row {
    let of = types::by_oid(column.of.oid());
    let binary =
        |bits: u8, scale: Option<u8>| row!(numeric_precision: bits, numeric_precision_radix: 2, numeric_scale: scale);
    let mut row = match column.of {
        Type::TinyInt | Type::SmallInt => binary(16, Some(0)),
        Type::Int => binary(32, Some(0)),
        Type::BigInt => binary(64, Some(0)),
        Type::Float => binary(24, None),
        Type::Double => binary(53, None),
        Type::Decimal(precision, scale) => {
            row!(numeric_precision: precision, numeric_precision_radix: 10, numeric_scale: scale)
        }
        Type::Date => row!(datetime_precision: 0),
        Type::Time(digits) | Type::Timestamp(digits) | Type::TimestampLtz(digits) => {
            row!(datetime_precision: digits.min(6))
        }
        _ => Row::new(),
    };
    row.extend(row!(
        table_schema: own.schema.name(),
        table_name: own.name,
        column_name: column.name,
        ordinal_position: position,
        dtd_identifier: position,
        is_nullable: yes_if(!column.not_null),
        data_type: if of.is_some_and(|of| of.category == 'A') { "ARRAY".to_owned() } else { column.of.postgres_name() },
        udt_name: of.map(|of| of.name.clone()),
        is_updatable: "NO",
    ));
    row
}
