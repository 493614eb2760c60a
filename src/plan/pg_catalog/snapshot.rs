//! The catalog at one moment, as PostgreSQL's relations and roles.

use std::collections::HashMap;

use rillway_udfs::Type;
use rillway_udfs::postgres::quote_identifier;
use xxhash_rust::xxh3::xxh3_64;

use super::tables::{self, Schema, Table};
use crate::catalog::Object;
use crate::plan::Planner;
use crate::plan::logical::object::Outline;
use crate::settings::Settings;
use crate::sql::{ObjectKind, query_text};

/// The name of the one database, and of the user who owns everything in it.
pub const RILLWAY: &str = "rillway";
pub const OWNER: u32 = 10;
/// Tools take any lower OID for PostgreSQL's own.
const FIRST_FREE: u32 = 16384;

pub struct Snapshot {
    pub schemas: Vec<Schema>,
    pub relations: Vec<Relation>,
    by_oid: HashMap<u32, usize>,
    pub roles: Vec<Role>,
    pub settings: Settings,
}

#[derive(Clone)]
pub struct Relation {
    pub oid: u32,
    pub schema: Schema,
    pub name: String,
    /// `r` for a table, `v` for a view, `m` for a materialized view and `i` for the index that stands for a key.
    pub kind: char,
    pub columns: Vec<Attribute>,
    pub comment: Option<String>,
    /// The positions of its key's columns, counted from 1.
    pub key: Vec<usize>,
    pub definition: Option<String>,
    pub rows: Option<usize>,
}

#[derive(Clone)]
pub struct Attribute {
    pub name: String,
    pub of: Type,
    pub not_null: bool,
    pub comment: Option<String>,
}

pub struct Role {
    pub oid: u32,
    pub name: String,
    pub only_reads: bool,
}

/// It follows from the name, so that it stays the same from one query to the next. The three after it are free too.
fn free_oid(name: &str, is_taken: impl Fn(u32) -> bool) -> u32 {
    let first = FIRST_FREE + (xxh3_64(name.as_bytes()) >> 36) as u32 * 4;
    (first..).step_by(4).find(|oid| !is_taken(*oid)).unwrap_or(first)
}

impl Snapshot {
    pub fn take(planner: &Planner) -> Snapshot {
        let mut snapshot = Snapshot {
            schemas: vec![Schema::Catalog, Schema::Public, Schema::Information],
            relations: Vec::new(),
            by_oid: HashMap::new(),
            roles: Vec::new(),
            settings: planner.settings.clone(),
        };
        for name in planner.catalog.databases() {
            let oid = free_oid(&format!("{name}."), |oid| snapshot.schemas.iter().any(|own| own.oid() == oid));
            snapshot.schemas.push(Schema::Database(name, oid));
        }
        for (key, object) in planner.catalog.list() {
            let (database, name) = planner.catalog.split(&key);
            let schema = snapshot.schemas.iter().find(|own| Some(own.name()) == database.as_deref());
            let relation = Relation {
                schema: schema.cloned().unwrap_or(Schema::Public),
                name: name.to_owned(),
                ..Relation::of(free_oid(&key, |oid| snapshot.by_oid.contains_key(&oid)), key.clone(), &object, planner)
            };
            let index = relation.index();
            [relation].into_iter().chain(index).for_each(|relation| snapshot.add(relation));
        }
        tables::ALL.iter().for_each(|table| snapshot.add(Relation::of_own(table)));
        for (name, only_reads) in planner.catalog.users.list() {
            let is_taken = |oid| snapshot.roles.iter().any(|role| role.oid == oid);
            let oid = if name == RILLWAY { OWNER } else { free_oid(&name, is_taken) + 3 };
            snapshot.roles.push(Role { oid, name, only_reads });
        }
        snapshot
    }

    fn add(&mut self, relation: Relation) {
        self.by_oid.insert(relation.oid, self.relations.len());
        self.relations.push(relation);
    }

    pub fn relation(&self, oid: u32) -> Option<&Relation> {
        Some(&self.relations[*self.by_oid.get(&oid)?])
    }

    pub fn of_kind(&self, kinds: &'static str) -> impl Iterator<Item = &Relation> {
        self.relations.iter().filter(|relation| kinds.contains(relation.kind))
    }

    pub fn keyed(&self) -> impl Iterator<Item = &Relation> {
        self.relations.iter().filter(|relation| !relation.key.is_empty())
    }
}

impl Relation {
    fn of(oid: u32, name: String, object: &Object, planner: &Planner) -> Relation {
        let Outline { comment, columns: mut details, key, statement, rows } = Outline::of(object);
        // A view whose table has been dropped has no columns, and must not hide the other objects.
        let columns = planner.for_next_statement().describe(object).unwrap_or_default();
        let key = key.iter().filter_map(|name| Some(columns.iter().position(|(own, _)| own == name)? + 1)).collect();
        details.resize(columns.len(), (false, None));
        let columns = columns.into_iter().zip(details);
        let mut said = planner.catalog.comments(&name);
        let over = |said: Option<String>, declared: Option<String>| said.or(declared).filter(|text| !text.is_empty());
        let attribute = |((name, of), (not_null, comment))| {
            let comment = over(said.columns.remove(&name), comment);
            Attribute { name, of, not_null, comment }
        };
        let (columns, comment) = (columns.map(attribute).collect(), over(said.own, comment));
        let kind = match object.kind() {
            ObjectKind::View => 'v',
            ObjectKind::MaterializedView => 'm',
            _ => 'r',
        };
        let definition = statement.map(|statement| format!(" {};", query_text(&statement)));
        Relation { oid, schema: Schema::Public, name, kind, columns, comment, key, definition, rows }
    }

    fn of_own(table: &Table) -> Relation {
        let attribute = |column: &tables::Column| Attribute {
            name: column.name.to_owned(),
            of: column.of.clone(),
            not_null: false,
            comment: None,
        };
        Relation {
            oid: table.oid,
            schema: table.schema.clone(),
            name: table.name.to_owned(),
            // PostgreSQL's own views have OIDs from 12000 up.
            kind: if table.oid < 12000 { 'r' } else { 'v' },
            columns: table.columns.iter().map(attribute).collect(),
            comment: None,
            key: Vec::new(),
            definition: None,
            rows: None,
        }
    }

    fn index(&self) -> Option<Relation> {
        let columns: Vec<_> = self.key_columns().map(|column| Attribute { comment: None, ..column.clone() }).collect();
        let (oid, name, key) = (self.index_oid(), self.key_name(), Vec::new());
        (!columns.is_empty()).then_some(Relation {
            oid,
            name,
            kind: 'i',
            columns,
            comment: None,
            key,
            definition: None,
            schema: self.schema.clone(),
            ..*self
        })
    }

    /// As SQL writes it.
    pub fn full_name(&self) -> String {
        format!("{}.{}", quote_identifier(self.schema.name()), quote_identifier(&self.name))
    }

    /// The same, but without a schema that is searched.
    pub fn short_name(&self) -> String {
        if self.schema.is_searched() { quote_identifier(&self.name).to_string() } else { self.full_name() }
    }

    pub fn index_oid(&self) -> u32 {
        self.oid + 1
    }

    pub fn constraint_oid(&self) -> u32 {
        self.oid + 2
    }

    pub fn key_name(&self) -> String {
        format!("{}_pkey", self.name)
    }

    pub fn key_columns(&self) -> impl Iterator<Item = &Attribute> {
        self.key.iter().map(|position| &self.columns[position - 1])
    }

    /// As SQL lists them.
    pub fn key_list(&self) -> String {
        self.key_columns().map(|column| quote_identifier(&column.name).to_string()).collect::<Vec<_>>().join(", ")
    }

    pub fn index_definition(&self, table: &str) -> String {
        format!(
            "CREATE UNIQUE INDEX {} ON {table} USING btree ({})",
            quote_identifier(&self.key_name()),
            self.key_list()
        )
    }

    /// Whether a user may `SELECT`, `INSERT` and so on.
    pub fn allows(&self, role: &Role, privilege: &str) -> bool {
        let is_writable = self.kind == 'r' && self.schema.holds_users_objects() && !role.only_reads;
        privilege.eq_ignore_ascii_case("SELECT") || is_writable && privilege.eq_ignore_ascii_case("INSERT")
    }
}
