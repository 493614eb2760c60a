//! What a statement says.

use rillway_udfs::Type;

use super::ast::{Expr, Ident, ObjectName, Query};
use super::parameter::Parameter;
use super::postgres::PostgresStatement;
use crate::options::OptionMap;

#[derive(Debug, Clone)]
pub enum Statement {
    Select(Select),
    /// One, or those of a whole statement set.
    Insert(Vec<Insert>),
    /// The start of a statement set whose `END` is in a later text.
    BeginSet(Vec<Insert>),
    /// Of a statement set, or else of a transaction block.
    End,
    Explain(Box<Statement>),
    CreateTable(Create<TableDefinition>),
    /// With the query's text.
    CreateTableAs(Create<TableDefinition>, String),
    CreateDatabase(Create<DatabaseDefinition>),
    DropDatabase {
        name: ObjectName,
        if_exists: bool,
        cascade: bool,
    },
    Use(ObjectName),
    UseCatalog(Ident),
    CreateView(Create<ViewDefinition>),
    CreateMaterializedView(Create<MaterializedDefinition>),
    CreateFunction(Create<FunctionDefinition>),
    Drop {
        kind: ObjectKind,
        name: ObjectName,
        temporary: bool,
        if_exists: bool,
    },
    Alter {
        kind: ObjectKind,
        name: ObjectName,
        if_exists: bool,
        change: Alteration,
    },
    Comment(Comment),
    Describe(ObjectName),
    Show(Listing),
    Set {
        key: String,
        value: String,
    },
    /// Resets one setting, or all.
    Reset(Option<String>),
    StopJob {
        id: String,
        savepoint: bool,
        drain: bool,
    },
    ResumeJob(String),
    Postgres(PostgresStatement),
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub object: ObjectName,
    pub on: Commented,
    /// Empty for none.
    pub text: String,
}

#[derive(Debug, Clone)]
pub enum Commented {
    Object(ObjectKind),
    Column(Ident),
}

#[derive(Debug, Clone)]
pub enum Alteration {
    Set(OptionMap),
    Reset(Vec<String>),
    Rename(ObjectName),
    RenameColumn(Ident, Ident),
    Add(Elements),
    Modify(Elements),
    DropColumns(Vec<Ident>),
    DropPrimaryKey,
    DropWatermark,
}

/// Columns, a primary key and a watermark.
#[derive(Debug, Clone, Default)]
pub struct Elements {
    pub table: TableDefinition,
    /// For each column.
    pub positions: Vec<Option<ColumnPosition>>,
}

#[derive(Debug, Clone)]
pub enum ColumnPosition {
    First,
    After(Ident),
}

#[derive(Debug, Clone)]
pub struct Select {
    pub query: Box<Query>,
    pub emit_changes: bool,
    pub parameters: Vec<Parameter>,
}

#[derive(Debug, Clone)]
pub struct Insert {
    /// As the user wrote it.
    pub text: String,
    pub table: ObjectName,
    pub options: OptionMap,
    /// Empty when the query fills every column.
    pub columns: Vec<Ident>,
    pub query: Box<Query>,
    pub parameters: Vec<Parameter>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    MaterializedView,
    Function,
    Database,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Listing {
    /// Those of a database, or of the current one. Tables stand for all kinds.
    Objects(ObjectKind, Option<ObjectName>),
    Databases,
    CurrentDatabase,
    Catalogs,
    CurrentCatalog,
    /// The rows of a listing whose names match a LIKE pattern, or if it is negated, those that do not.
    Like {
        listing: Box<Listing>,
        pattern: String,
        is_negated: bool,
    },
    /// A statement that would make the object.
    Definition(ObjectKind, ObjectName),
    Functions,
    UserFunctions,
    Jobs,
    Settings,
    Setting(String),
}

#[derive(Debug, Clone)]
pub struct Create<T> {
    pub name: ObjectName,
    pub temporary: bool,
    pub if_not_exists: bool,
    pub or_replace: bool,
    pub definition: T,
}

#[derive(Debug, Clone, Default)]
pub struct TableDefinition {
    /// The whole statement, as the user wrote it.
    pub text: String,
    pub columns: Vec<ColumnDefinition>,
    pub primary_key: Vec<Ident>,
    pub watermark: Option<Watermark>,
    pub partitioned_by: Vec<Ident>,
    pub options: OptionMap,
    pub comment: Option<String>,
    pub like: Option<Like>,
}

#[derive(Debug, Clone)]
pub struct Like {
    pub table: ObjectName,
    /// By [`Feature`].
    pub strategies: [Merge; 7],
}

/// The parts of a table that `LIKE` copies, beside its physical columns.
#[derive(Debug, Clone, Copy)]
pub enum Feature {
    Constraints,
    Distribution,
    Generated,
    Metadata,
    Options,
    Partitions,
    Watermarks,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Merge {
    /// It is an error if both tables have it.
    Including,
    Excluding,
    Overwriting,
}

#[derive(Debug, Clone, Default)]
pub struct DatabaseDefinition {
    /// The whole statement, as the user wrote it.
    pub text: String,
}

#[derive(Debug, Clone)]
pub struct ColumnDefinition {
    pub name: Ident,
    pub kind: ColumnKind,
    pub not_null: bool,
    /// The type's text, if it has NOT NULL on an element or a field, which a [`Type`] does not keep.
    pub strict_type: Option<String>,
    pub comment: Option<String>,
}

#[derive(Debug, Clone)]
pub enum ColumnKind {
    Physical(Type),
    Metadata { of: Type, key: String, is_virtual: bool },
    Computed(Expression),
}

#[derive(Debug, Clone)]
pub struct Watermark {
    pub column: Ident,
    pub expr: Expression,
}

#[derive(Debug, Clone)]
pub struct Expression {
    pub tree: Box<Expr>,
    /// As the user wrote it, but for spaces and comments.
    pub text: String,
}

#[derive(Debug, Clone)]
pub struct ViewDefinition {
    /// The whole statement, as the user wrote it.
    pub text: String,
    /// The one that was current when it was made, unless that was the default. Its query's names are found there.
    pub database: Option<String>,
    pub comment: Option<String>,
    /// Empty when the query names the columns.
    pub columns: Vec<Ident>,
    pub query: Box<Query>,
}

#[derive(Debug, Clone)]
pub struct MaterializedDefinition {
    pub view: ViewDefinition,
    /// Empty when the query's own is taken.
    pub primary_key: Vec<Ident>,
}

#[derive(Debug, Clone)]
pub struct FunctionDefinition {
    /// The whole statement, as the user wrote it.
    pub text: String,
    /// In lower case.
    pub name: String,
    pub parameters: Vec<(Ident, Type)>,
    pub result: Type,
    pub body: Box<Expr>,
}

impl<T> Create<T> {
    /// The same head, over another definition.
    pub fn of<U>(self, definition: U) -> Create<U> {
        let Create { name, temporary, if_not_exists, or_replace, .. } = self;
        Create { name, temporary, if_not_exists, or_replace, definition }
    }
}

impl ObjectKind {
    pub fn noun(self) -> &'static str {
        match self {
            ObjectKind::Table => "table",
            ObjectKind::View => "view",
            ObjectKind::MaterializedView => "materialized view",
            ObjectKind::Function => "function",
            ObjectKind::Database => "database",
        }
    }
}
