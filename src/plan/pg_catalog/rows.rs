//! The rows of `pg_catalog`. A table of things that do not exist here, such as triggers, has none.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use chrono::{Offset, TimeZone, Utc};
use chrono_tz::{OffsetComponents, OffsetName, TZ_VARIANTS, Tz};
use datafusion::sql::sqlparser::keywords::ALL_KEYWORDS;
use rillway_udfs::postgres::quote_identifier;

use super::information_schema;
use super::snapshot::{RILLWAY, Relation, Snapshot};
use super::tables::{Row, Schema, Table, row};
use super::types::{self, PgType};
use crate::error::Result;

const HEAP: u32 = 2;
const BTREE: u32 = 403;
pub const DATABASE: u32 = 16383;

pub fn of(table: &Table, snapshot: &Snapshot) -> Vec<Row> {
    let (relations, roles) = (snapshot.relations.iter(), snapshot.roles.iter());
    match table.name {
        _ if table.schema == Schema::Information => information_schema::rows(table.name, snapshot),
        "pg_am" => vec![row!(oid: HEAP, amname: "heap", amtype: 't'), row!(oid: BTREE, amname: "btree", amtype: 'i')],
        "pg_attribute" => relations.flat_map(attributes).collect(),
        "pg_class" => relations.map(class).collect(),
        "pg_collation" => {
            [(100, "default"), (950, "C"), (951, "POSIX")].map(|(oid, name)| row!(oid: oid, collname: name)).into()
        }
        "pg_constraint" => snapshot.keyed().map(constraint).collect(),
        "pg_database" => vec![row!(oid: DATABASE, datname: RILLWAY)],
        "pg_description" => relations.flat_map(comments).collect(),
        "pg_index" => snapshot.keyed().map(index).collect(),
        "pg_indexes" => {
            let definition = |own: &Relation| row!(indexname: own.key_name(), indexdef: own.index_definition(&own.full_name()));
            snapshot.keyed().map(|own| [row!(schemaname: own.schema.name(), tablename: own.name), definition(own)].concat()).collect()
        }
        "pg_language" => vec![row!(oid: 12, lanname: "internal")],
        "pg_matviews" => {
            let view = |own: &Relation| {
                row!(schemaname: own.schema.name(), matviewname: own.name, hasindexes: !own.key.is_empty(), definition: own.definition)
            };
            snapshot.of_kind("m").map(view).collect()
        }
        "pg_namespace" => snapshot.schemas.iter().map(|schema| row!(oid: schema.oid(), nspname: schema.name())).collect(),
        "pg_proc" => types::FUNCTIONS.iter().map(|(name, oid)| row!(oid: *oid, proname: *name, prosrc: *name)).collect(),
        "pg_range" => types::RANGES.map(|(range, ends)| row!(rngtypid: range, rngsubtype: ends)).into(),
        "pg_roles" => roles
            .map(|role| row!(oid: role.oid, rolname: role.name, rolsuper: !role.only_reads, rolcreaterole: !role.only_reads))
            .collect(),
        "pg_settings" => {
            let all = snapshot.settings.for_postgres().into_iter();
            all.map(|(name, value, about)| row!(name: name, setting: value, short_desc: about)).collect()
        }
        "pg_stat_all_tables" | "pg_stat_user_tables" => snapshot
            .of_kind("rm")
            .filter(|own| own.schema.holds_users_objects())
            .map(|own| row!(relid: own.oid, schemaname: own.schema.name(), relname: own.name, n_live_tup: own.rows))
            .collect(),
        "pg_tables" => snapshot
            .of_kind("r")
            .map(|own| row!(schemaname: own.schema.name(), tablename: own.name, hasindexes: !own.key.is_empty()))
            .collect(),
        "pg_tablespace" => vec![row!(oid: 1663, spcname: "pg_default")],
        "pg_timezone_names" => TZ_VARIANTS.iter().map(zone).collect(),
        "pg_type" => types::ALL.iter().map(pg_type).collect(),
        "pg_user" => roles.map(|role| row!(usename: role.name, usesysid: role.oid, usesuper: !role.only_reads)).collect(),
        "pg_views" => snapshot
            .of_kind("v")
            .map(|own| row!(schemaname: own.schema.name(), viewname: own.name, definition: own.definition))
            .collect(),
        _ => Vec::new(),
    }
}

fn class(own: &Relation) -> Row {
    let method = match own.kind {
        'v' => 0,
        'i' => BTREE,
        _ => HEAP,
    };
    let mut row =
        row!(oid: own.oid, relname: own.name, relnamespace: own.schema.oid(), relkind: own.kind, relam: method);
    row.extend(row!(relnatts: own.columns.len(), relhasindex: !own.key.is_empty()));
    row.extend(own.rows.into_iter().flat_map(|rows| row!(reltuples: rows)));
    row
}

fn attributes(own: &Relation) -> impl Iterator<Item = Row> {
    own.columns.iter().zip(1_usize..).map(|(column, position)| {
        let of = types::by_oid(column.of.oid());
        let length = of.map_or(-1, |of| of.length);
        row!(
            attrelid: own.oid,
            attname: column.name,
            attnum: position,
            atttypid: column.of.oid(),
            atttypmod: types::modifier(&column.of),
            attlen: length,
            attndims: u32::from(of.is_some_and(PgType::is_array)),
            attbyval: (1..=8).contains(&length),
            attstorage: if length < 0 { 'x' } else { 'p' },
            attnotnull: column.not_null,
            attcollation: of.map(|of| of.collation),
        )
    })
}

fn comments(own: &Relation) -> impl Iterator<Item = Row> {
    let all = [&own.comment].into_iter().chain(own.columns.iter().map(|column| &column.comment)).enumerate();
    all.filter(|(_, text)| text.is_some())
        .map(|(position, text)| row!(objoid: own.oid, objsubid: position, description: *text))
}

fn listed(numbers: impl Iterator<Item = usize>, separator: &str) -> String {
    numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(separator)
}

fn constraint(own: &Relation) -> Row {
    let key = format!("{{{}}}", listed(own.key.iter().copied(), ","));
    let mut row = row!(oid: own.constraint_oid(), conname: own.key_name(), connamespace: own.schema.oid(), conrelid: own.oid, conindid: own.index_oid());
    row.extend(row!(conkey: key, confupdtype: ' ', confdeltype: ' ', confmatchtype: ' '));
    row
}

fn index(own: &Relation) -> Row {
    let (width, zeros) = (own.key.len(), listed(own.key.iter().map(|_| 0), " "));
    let mut row = row!(indexrelid: own.index_oid(), indrelid: own.oid, indnatts: width, indnkeyatts: width);
    row.extend(
        row!(indkey: listed(own.key.iter().copied(), " "), indcollation: zeros, indclass: zeros, indoption: zeros),
    );
    row
}

fn pg_type(of: &PgType) -> Row {
    row!(
        oid: of.oid,
        typname: of.name,
        typlen: of.length,
        typbyval: (1..=8).contains(&of.length),
        typtype: match of.category {
            'P' | 'X' => 'p',
            'R' => 'r',
            _ => 'b',
        },
        typcategory: of.category,
        typelem: of.element,
        typarray: of.array,
        typinput: of.function("in"),
        typoutput: of.function("out"),
        typreceive: of.function("recv"),
        typsend: of.function("send"),
        typstorage: if of.length == -1 { 'x' } else { 'p' },
        typcollation: of.collation,
    )
}

fn zone(zone: &Tz) -> Row {
    let offset = zone.offset_from_utc_datetime(&Utc::now().naive_utc());
    let seconds = format!("{} seconds", offset.fix().local_minus_utc());
    row!(name: zone.name(), abbrev: offset.abbreviation(), utc_offset: seconds, is_dst: !offset.dst_offset().is_zero())
}

/// The words that the parser knows. One is reserved if it needs quotes to be a name.
pub fn keywords() -> Result<RecordBatch> {
    let words: Vec<_> = ALL_KEYWORDS.iter().map(|word| word.to_lowercase()).collect();
    let kind = |kinds: [&'static str; 2]| {
        let each = words.iter().map(|word| kinds[usize::from(quote_identifier(word) != *word)]);
        Arc::new(StringArray::from_iter_values(each)) as ArrayRef
    };
    let kinds = [("catcode", kind(["U", "R"])), ("catdesc", kind(["unreserved", "reserved"]))];
    Ok(RecordBatch::try_from_iter([("word", Arc::new(StringArray::from(words)) as ArrayRef)].into_iter().chain(kinds))?)
}
