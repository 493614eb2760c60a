//! The ranking functions, which are DataFusion's own.

use datafusion::error::Result;
use datafusion::functions_window::rank::{dense_rank, rank};
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::{Expr, ExprFunctionExt, SortExpr, cast};

use crate::binder::Binder;
use crate::error::FaultKind;
use crate::types::Type;

pub(crate) const BUILT: [&str; 3] = ["DENSE_RANK", "RANK", "ROW_NUMBER"];

pub fn is_ranking(name: &str) -> bool {
    BUILT.contains(&name)
}

impl Binder<'_> {
    /// Binds a ranking function by its upper-case name.
    pub fn rank(&self, name: &str, partition: Vec<Expr>, order: Vec<SortExpr>) -> Result<Expr> {
        let function = match name {
            "ROW_NUMBER" => row_number(),
            "RANK" => rank(),
            "DENSE_RANK" => dense_rank(),
            _ => return Err(FaultKind::UnknownFunction.with(format!("{name} is no ranking function")).into()),
        };
        Ok(cast(function.partition_by(partition).order_by(order).build()?, Type::BigInt.data_type()))
    }
}
