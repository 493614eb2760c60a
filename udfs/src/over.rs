//! Calls with OVER: ranks, LAG and LEAD, which are DataFusion's own, and aggregates.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::functions_window::cume_dist::cume_dist_udwf;
use datafusion::functions_window::lead_lag::{lag_udwf, lead_udwf};
use datafusion::functions_window::nth_value::{first_value_udwf, last_value_udwf, nth_value_udwf};
use datafusion::functions_window::ntile::ntile_udwf;
use datafusion::functions_window::rank::{dense_rank_udwf, percent_rank_udwf, rank_udwf};
use datafusion::functions_window::row_number::row_number_udwf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, SortExpr, WindowFrame, cast, lit};

use crate::binder::Binder;
use crate::error::{FaultKind, mismatch};
use crate::kernel::integer_literal;
use crate::types::Type;

pub(crate) const BUILT: [&str; 5] = ["DENSE_RANK", "LAG", "LEAD", "RANK", "ROW_NUMBER"];

/// Whether the function of this upper-case name can be called only with OVER.
pub fn needs_over(name: &str) -> bool {
    BUILT.contains(&name) || ["CUME_DIST", "NTH_VALUE", "NTILE", "PERCENT_RANK"].contains(&name)
}

pub struct Over {
    pub partition: Vec<Expr>,
    pub order: Vec<SortExpr>,
    pub frame: WindowFrame,
}

impl Over {
    fn of(&self, mut function: WindowFunction) -> Expr {
        function.params.partition_by.clone_from(&self.partition);
        function.params.order_by.clone_from(&self.order);
        function.params.window_frame = self.frame.clone();
        function.into()
    }

    /// Turns a bound aggregate into one over this window. An aggregate among its arguments stays one.
    pub fn aggregate(&self, aggregate: Expr) -> Result<Expr> {
        let windowed = aggregate.transform_down(|part| {
            let Expr::AggregateFunction(call) = part else { return Ok(Transformed::no(part)) };
            if !call.params.order_by.is_empty() {
                return Err(FaultKind::Unsupported
                    .with("an aggregate with both ORDER BY and OVER is not supported")
                    .into());
            }
            let mut function = WindowFunction::new(call.func, call.params.args);
            (function.params.distinct, function.params.filter) = (call.params.distinct, call.params.filter);
            Ok(Transformed::new(self.of(function), true, TreeNodeRecursion::Jump))
        });
        Ok(windowed?.data)
    }
}

impl Binder<'_> {
    /// Binds a function that [`needs_over`], or the FIRST_VALUE or LAST_VALUE of PostgreSQL, which keep a NULL.
    pub fn navigate(&self, name: &str, args: Vec<Expr>, over: &Over) -> Result<Expr> {
        let rank = |function| Ok(cast(over.of(WindowFunction::new(function, Vec::new())), Type::BigInt.data_type()));
        let value_of = |function, args: Vec<Expr>| {
            let of = self.type_of(&args[0])?;
            self.cast(over.of(WindowFunction::new(function, args)), &of)
        };
        match (name, &args[..]) {
            ("ROW_NUMBER", []) => rank(row_number_udwf()),
            ("RANK", []) => rank(rank_udwf()),
            ("DENSE_RANK", []) => rank(dense_rank_udwf()),
            ("LAG" | "LEAD", [value, more @ ..]) if more.len() <= 2 => self.shifted(name, value, more, over),
            ("PERCENT_RANK", []) => Ok(over.of(WindowFunction::new(percent_rank_udwf(), args))),
            ("CUME_DIST", []) => Ok(over.of(WindowFunction::new(cume_dist_udwf(), args))),
            ("NTILE", [count]) => Ok(cast(
                over.of(WindowFunction::new(ntile_udwf(), vec![positive(name, count)?])),
                Type::Int.data_type(),
            )),
            ("FIRST_VALUE", [value]) => value_of(first_value_udwf(), vec![value.clone()]),
            ("LAST_VALUE", [value]) => value_of(last_value_udwf(), vec![value.clone()]),
            ("NTH_VALUE", [value, position]) => {
                value_of(nth_value_udwf(), vec![value.clone(), positive(name, position)?])
            }
            _ => Err(mismatch(name, &self.types_of(&args)?).into()),
        }
    }

    fn shifted(&self, name: &str, value: &Expr, more: &[Expr], over: &Over) -> Result<Expr> {
        let offset = more.first().map_or(Some(1), integer_literal).filter(|offset| i32::try_from(*offset).is_ok());
        let offset = offset
            .ok_or_else(|| FaultKind::Unsupported.with(format!("the offset of {name} must be a constant INT")))?;
        let function = if name == "LAG" { lag_udwf() } else { lead_udwf() };
        let shift = |args: Vec<Expr>| over.of(WindowFunction::new(function.clone(), args));
        let (mut values, of) = self.unify(name, std::iter::once(value).chain(more.get(1)).cloned().collect())?;
        let (value, offset) = (values.remove(0), lit(offset));
        let shifted = match values.pop() {
            None => shift(vec![value, offset]),
            Some(default) if default.as_literal().is_some() => shift(vec![value, offset, default]),
            // DataFusion takes only a constant default.
            Some(default) => {
                let exists = shift(vec![lit(true), offset.clone()]).is_not_null();
                self.choose(name, vec![exists], vec![self.cast(shift(vec![value, offset]), &of)?], Some(default))?
            }
        };
        self.cast(shifted, &of)
    }
}

fn positive(name: &str, number: &Expr) -> Result<Expr> {
    // A statement is described with NULL for its parameters.
    let number =
        if number.as_literal().is_some_and(|value| value.is_null()) { Some(1) } else { integer_literal(number) };
    let refused = || FaultKind::InvalidArgument.with(format!("{name} takes a constant number above 0")).into();
    number.filter(|number| *number > 0).map(lit).ok_or_else(refused)
}
