//! Functions that a server adds, such as those that look things up in its catalog.

use arrow::array::StringArray;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::{from_postgres_text, output};
use crate::binder::Binder;
use crate::kernel::{Input, Notation, Operation};
use crate::types::Type;

impl Binder<'_> {
    /// Calls `compute` for each row, with values in PostgreSQL's text form, and so suits only small tables. Within a
    /// statement, one label must always give the same answer to the same arguments.
    pub fn by_row(
        &self,
        label: &str,
        args: Vec<Expr>,
        of: Type,
        compute: impl Fn(&[Option<String>]) -> Result<Option<String>> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let (types, zone, result) = (self.types_of(&args)?, self.environment.zone, of.clone());
        let kernel = move |input: &Input| {
            let operands = input.operands.iter().zip(&types);
            let readers: Vec<_> =
                operands.map(|(value, of)| (value, value.validity(), output::text(value.array, of, zone))).collect();
            let answer = |row| {
                let texts = readers.iter().map(|(value, is_valid, cell)| {
                    let mut text = Vec::new();
                    is_valid(row).then(|| cell(value.index(row), &mut text))?;
                    String::from_utf8(text).ok()
                });
                compute(&texts.collect::<Vec<_>>())
            };
            from_postgres_text((0..input.rows).map(answer).collect::<Result<StringArray>>()?, &result)
        };
        Ok(Operation::new(label, Notation::Function, of, kernel).apply(args))
    }
}
