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
    CreateView(Create<ViewDefinition>),
    CreateMaterializedView(Create<MaterializedDefinition>),
    CreateFunction(Create<FunctionDefinition>),
    Drop {
        kind: ObjectKind,
        name: ObjectName,
        temporary: bool,
        if_exists: bool,
    },
    AlterTable {
        name: ObjectName,
        if_exists: bool,
        change: OptionChange,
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
pub enum OptionChange {
    Set(OptionMap),
    Reset(Vec<String>),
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
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Listing {
    Tables,
    SystemTables,
    Views,
    MaterializedViews,
    /// The statement that made a materialized view.
    Definition(ObjectName),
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
    pub definition: T,
}

#[derive(Debug, Clone, Default)]
pub struct TableDefinition {
    /// The whole statement, as the user wrote it.
    pub text: String,
    pub columns: Vec<ColumnDefinition>,
    pub primary_key: Vec<Ident>,
    pub watermark: Option<Watermark>,
    pub options: OptionMap,
    pub comment: Option<String>,
}

#[derive(Debug, Clone)]
pub struct ColumnDefinition {
    pub name: Ident,
    pub kind: ColumnKind,
    pub not_null: bool,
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

impl ObjectKind {
    pub fn noun(self) -> &'static str {
        match self {
            ObjectKind::Table => "table",
            ObjectKind::View => "view",
            ObjectKind::MaterializedView => "materialized view",
            ObjectKind::Function => "function",
        }
    }
}
