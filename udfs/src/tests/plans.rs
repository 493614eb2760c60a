//! The shapes of bound expressions, which planners rely on.

use datafusion::logical_expr::{Expr, lit};

use super::harness::Table;
use crate::{Binder, Environment, as_field_access};

fn table() -> Table {
    Table::new(&[("i", "ARRAY[1]"), ("s", "ARRAY[CAST('a' AS VARCHAR(2))]"), ("r", "ARRAY[(1, 'a')]")])
}

#[test]
fn casts_of_one_column_differ() {
    let [a, b] = ["CAST(i AS DECIMAL(5, 2))", "CAST(i AS DECIMAL(10, 2))"].map(|sql| table().bind(sql).unwrap());
    assert_eq!(a.schema_name().to_string(), "CAST(i AS DECIMAL(5, 2))");
    assert_ne!(a.to_string(), b.to_string());
    assert_ne!(a, b);
}

#[test]
fn equality_keeps_its_column() {
    assert_eq!(table().bind("s = 'abc'").unwrap(), table().bind("s").unwrap().eq(lit("abc")));
    assert_eq!(table().bind("i = '2'").unwrap(), table().bind("i").unwrap().eq(lit(2)));
}

#[test]
fn field_access_is_recognised() {
    assert_eq!(as_field_access(&table().bind("ITEM(r, 'EXPR$1')").unwrap()), Some((&table().bind("r").unwrap(), 1)));
}

#[test]
fn the_clock_of_a_stream_is_not_folded() {
    let table = table();
    let binder = Binder {
        environment: Environment { zone: chrono_tz::UTC, now: None, dialect: crate::Dialect::Flink },
        ..table.binder()
    };
    let now = binder.call("LOCALTIMESTAMP", vec![]).unwrap();
    assert!(now.is_volatile());
    assert_eq!(table.evaluate(&now).unwrap().null_count(), 0);
}

#[test]
fn nesting_that_doubles_the_work_is_refused() {
    let table = table();
    let (binder, i) = (table.binder(), table.bind("i").unwrap());
    let nest = |name: &str| (0..40).try_fold(i.clone(), |inner: Expr, _| binder.call(name, vec![inner, i.clone()]));
    assert!(nest("COALESCE").is_ok());
    assert!(nest("NULLIF").unwrap_err().to_string().contains("too deeply nested"));
}
