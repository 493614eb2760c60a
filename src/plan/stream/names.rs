//! Names for the columns of streaming operators. Stored state is matched by them, so they must not depend on the aliases
//! of tables, or on the numbers in names that DataFusion makes up.

use arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::Expr;
use rillway_udfs::Type;
use rillway_udfs::mark::{PLAIN_TIME, ROWTIME, as_call};
use xxhash_rust::xxh3::xxh3_64;

/// A name holds those of its inputs, so without a limit it could double at each step of a plan.
const LONGEST: usize = 200;

/// The text of `expr`, which reads `logical`, whose columns the stream calls as `names` does.
pub fn text(expr: &Expr, logical: &DFSchema, names: &Schema) -> String {
    let plain = expr.clone().transform_up(|part| {
        Ok(match part {
            Expr::Alias(alias) => Transformed::yes(*alias.expr),
            _ if let Some((ROWTIME | PLAIN_TIME, [time])) = as_call(&part) => Transformed::yes(time.clone()),
            Expr::Column(column) => {
                let name = logical.maybe_index_of_column(&column).map_or(&column.name, |at| names.field(at).name());
                Transformed::yes(Expr::Column(Column::new_unqualified(name)))
            }
            other => Transformed::no(other),
        })
    });
    let text = plain.map_or_else(|_| expr.schema_name().to_string(), |plain| plain.data.schema_name().to_string());
    match text.len() > LONGEST {
        true => format!("{}…{:016x}", &text[..text.floor_char_boundary(LONGEST / 2)], xxh3_64(text.as_bytes())),
        false => text,
    }
}

/// Each column's name and type.
pub fn typed(schema: &Schema) -> String {
    let column = |field: &arrow::datatypes::FieldRef| match Type::of(field) {
        Ok(of) => format!("{} {of}", field.name()),
        Err(_) => format!("{} {}", field.name(), field.data_type()),
    };
    schema.fields().iter().map(column).collect::<Vec<_>>().join(", ")
}
