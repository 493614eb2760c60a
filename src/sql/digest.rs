//! Tells whether two `INSERT`s are the same.

use std::ops::ControlFlow;

use super::ast::{Expr, Function, FunctionArguments, visit_expressions_mut};
use super::statement::Insert;

impl Insert {
    /// The same for statements that differ only in comments, layout and the quotes around names. Jobs store it.
    pub fn digest(&self) -> String {
        let columns: Vec<_> = self.columns.iter().map(ToString::to_string).collect();
        let mut query = self.query.clone();
        let _ = visit_expressions_mut(&mut query, |expr| {
            // PostgreSQL's reading of a cast's type means nothing to an INSERT.
            if let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = expr
                && ["CAST", "TRY_CAST"].contains(&name.to_string().to_uppercase().as_str())
            {
                list.args.truncate(2);
            }
            ControlFlow::<()>::Continue(())
        });
        let mut text =
            format!("{} {:?} ({}) {query}", self.table, self.options, columns.join(", ")).replace(['`', '"'], "");
        text.extend(self.parameters.iter().map(|parameter| format!(" {} {:?}", parameter.oid, parameter.text)));
        format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes()))
    }
}
