//! CASE. It is DataFusion's own, which computes a branch only for the rows that take it.

use datafusion::error::Result;
use datafusion::logical_expr::{Case, Expr, Operator};

use super::plannable;
use crate::binder::Binder;
use crate::error::FaultKind;
use crate::mark::{ANY_OF, as_call};
use crate::types::Type;

impl Binder<'_> {
    pub(super) fn case(&self, case: Case) -> Result<Expr> {
        let (mut whens, mut thens) = (Vec::new(), Vec::new());
        for (when, then) in case.when_then_expr {
            match as_call(&when) {
                Some((ANY_OF, values)) => whens.extend_from_slice(values),
                _ => whens.push(*when),
            }
            thens.resize(whens.len(), *then);
        }
        let otherwise = case.else_expr.map(|otherwise| *otherwise);
        let Some(value) = case.expr else { return self.choose("CASE", whens, thens, otherwise) };
        if let Some((value, whens)) = self.plainly_comparable(&value, &whens)? {
            return self.branch("CASE", Some(value), whens, thens, otherwise);
        }
        let whens = whens.into_iter().map(|when| self.compare((*value).clone(), Operator::Eq, when));
        self.choose("CASE", whens.collect::<Result<_>>()?, thens, otherwise)
    }

    /// The first of `thens` whose condition holds. `name` is how the user wrote it.
    pub(crate) fn choose(
        &self,
        name: &str,
        conditions: Vec<Expr>,
        thens: Vec<Expr>,
        otherwise: Option<Expr>,
    ) -> Result<Expr> {
        let conditions = conditions.into_iter().map(|condition| self.condition(condition)).collect::<Result<_>>()?;
        self.branch(name, None, conditions, thens, otherwise)
    }

    /// Widens `values` to their common type, and gives that too.
    pub(crate) fn unify(&self, name: &str, values: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
        let values = self.with_literals_typed(values)?;
        let common = self.types_of(&values)?.into_iter().try_fold(Type::Null, |common, next| {
            self.common_type(&[common.clone(), next.clone()]).ok_or_else(|| {
                FaultKind::TypeMismatch
                    .with(format!(
                        "{name} parameters must be of the same type, but {common} and {next} have none in common"
                    ))
                    .hint("convert them with CAST, as in CAST(value AS STRING)")
            })
        })?;
        Ok((values.into_iter().map(|value| self.widen(value, &common)).collect::<Result<_>>()?, common))
    }

    fn branch(
        &self,
        name: &str,
        value: Option<Expr>,
        whens: Vec<Expr>,
        thens: Vec<Expr>,
        otherwise: Option<Expr>,
    ) -> Result<Expr> {
        let (results, of) = self.unify(name, thens.into_iter().chain(otherwise).collect())?;
        let mut results = results.into_iter().map(Box::new);
        let branches = whens.into_iter().map(Box::new).zip(results.by_ref()).collect();
        let case = plannable(Expr::Case(Case::new(value.map(Box::new), branches, results.next())))?;
        // DataFusion's CASE forgets a length or precision that only metadata holds.
        self.cast(case, &of)
    }
}
