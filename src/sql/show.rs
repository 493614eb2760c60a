//! Reads what follows `SHOW`.

use datafusion::sql::sqlparser::parser::Parser;

use super::parser::Words;
use super::statement::{Listing, ObjectKind, Statement};
use super::{ddl, setting};
use crate::error::Result;

pub fn statement(parser: &mut Parser) -> Result<Statement> {
    if parser.take_words("COLUMNS FROM") || parser.take_words("COLUMNS IN") {
        let table = parser.parse_object_name(false)?;
        return parser.refuse(&["LIKE", "NOT LIKE"], "SHOW COLUMNS ... ").map(|()| Statement::Describe(table));
    }
    if parser.take_words("CREATE") {
        parser.refuse(&["DATABASE"], "SHOW CREATE ")?;
        let (_, kind) = ddl::object_kind(parser, "SHOW CREATE ")?;
        return Ok(Statement::Show(Listing::Definition(kind, parser.parse_object_name(false)?)));
    }
    parser.refuse(&["MODULES", "JARS", "PARTITIONS"], "SHOW ")?;
    let listings = [
        ("TABLES", Listing::Objects(ObjectKind::Table, None)),
        ("VIEWS", Listing::Objects(ObjectKind::View, None)),
        ("MATERIALIZED VIEWS", Listing::Objects(ObjectKind::MaterializedView, None)),
        ("MATERIALIZED TABLES", Listing::Objects(ObjectKind::MaterializedView, None)),
        ("DATABASES", Listing::Databases),
        ("CURRENT DATABASE", Listing::CurrentDatabase),
        ("CATALOGS", Listing::Catalogs),
        ("CURRENT CATALOG", Listing::CurrentCatalog),
        ("FUNCTIONS", Listing::Functions),
        ("USER FUNCTIONS", Listing::UserFunctions),
        ("JOBS", Listing::Jobs),
        ("ALL", Listing::Settings),
    ];
    let Some((_, mut listing)) = listings.into_iter().find(|(word, _)| parser.take_words(word)) else {
        return Ok(Statement::Show(Listing::Setting(setting::key(parser)?)));
    };
    if let Listing::Objects(_, database) = &mut listing
        && (parser.take_words("FROM") || parser.take_words("IN"))
    {
        *database = Some(parser.parse_object_name(false)?);
    }
    parser.refuse(&["FROM", "IN", "ILIKE", "NOT ILIKE"], "SHOW ... ")?;
    let is_negated = parser.take_words("NOT LIKE");
    if is_negated || parser.take_words("LIKE") {
        listing = Listing::Like { listing: Box::new(listing), pattern: parser.quoted_text()?, is_negated };
    }
    Ok(Statement::Show(listing))
}
