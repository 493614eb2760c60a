//! Fits a checkpoint to a query that may have been edited since. Where there is doubt, it refuses.

use super::Manifest;
use super::manifest::StatementName;
use crate::error::{Code, Error, Result};
use crate::runtime::Pipeline;

impl Manifest {
    /// The same checkpoint in the order of `pipeline`. A statement that is new starts afresh.
    pub fn fitted_to(mut self, pipeline: &Pipeline) -> Result<Manifest> {
        let Manifest { statements, mut sources, mut operators, .. } = Manifest::blank(pipeline);
        let before = pair(&self.statements, &statements)?;
        let all_sources = self.sources.clone();
        for source in &mut sources {
            let is_it = |stored: &super::SourceState| {
                Some(stored.statement) == before[source.statement] && stored.name == source.name
            };
            match self.sources.iter().position(is_it) {
                Some(found) => source.splits = self.sources.remove(found).splits,
                None if all_sources.iter().any(is_it) => {
                    return Err(misfit(format!("the query reads {} more often", source.name)));
                }
                None => {}
            }
        }
        if let Some(source) = self.sources.first() {
            return Err(misfit(format!("it has offsets in {}, which the query does not read as often", source.name)));
        }
        let mut new = None;
        for operator in operators.iter_mut().filter(|operator| before[operator.statement].is_some()) {
            match self
                .operators
                .iter()
                .position(|stored| Some(stored.statement) == before[operator.statement] && stored.name == operator.name)
            {
                Some(found) => operator.chains = self.operators.remove(found).chains,
                None => new = new.or(Some(operator.name.clone())),
            }
        }
        match (self.operators.first().map(|operator| &operator.name), new) {
            (None, None) => Ok(Manifest { statements, sources, operators, ..self }),
            (Some(old), Some(new)) => Err(misfit(format!("it has the operator [{old}], where the query has [{new}]"))),
            (Some(old), None) => Err(misfit(format!("it has the operator [{old}], which the query lacks"))),
            (None, Some(new)) => Err(misfit(format!("it lacks the query's operator [{new}]"))),
        }
    }
}

/// Which old statement each new one is: the same text, or else the only one left for its table, or the only one left.
fn pair(old: &[StatementName], new: &[StatementName]) -> Result<Vec<Option<usize>>> {
    let mut pairs = vec![None; new.len()];
    let unpaired =
        |pairs: &[Option<usize>]| (0..old.len()).filter(|old| !pairs.contains(&Some(*old))).collect::<Vec<_>>();
    for (index, statement) in new.iter().enumerate() {
        pairs[index] = unpaired(&pairs).into_iter().find(|found| old[*found] == *statement);
    }
    for by_table in [true, false] {
        for (index, statement) in new.iter().enumerate() {
            let is_like = |other: &StatementName| !by_table || other.sink == statement.sink;
            let rivals = (0..new.len()).filter(|rival| pairs[*rival].is_none() && is_like(&new[*rival]));
            let candidates: Vec<_> = unpaired(&pairs).into_iter().filter(|found| is_like(&old[*found])).collect();
            if let (true, [found]) = (rivals.eq([index]), &candidates[..]) {
                pairs[index] = Some(*found);
            }
        }
    }
    match unpaired(&pairs).first() {
        Some(lost) => Err(misfit(format!(
            "it has an INSERT into {}, and the query has none that is clearly the same",
            old[*lost].sink
        ))),
        None => Ok(pairs),
    }
}

fn misfit(why: String) -> Error {
    Code::InvalidQuery.with(format!("the stored state does not fit the query: {why}")).hint(
        "an operator with state must keep its keys, aggregates and stored columns, and any filter on the changelog below it",
    )
}

#[test]
fn statements_are_paired_by_text_and_then_by_table() {
    let pair = |old: &str, new: &str| {
        let names = |list: &str| {
            list.split(' ')
                .map(|name| StatementName { sink: name[..1].into(), digest: name.into() })
                .collect::<Vec<_>>()
        };
        pair(&names(old), &names(new)).ok()
    };
    assert_eq!(pair("a1 a2", "a2 a1"), Some(vec![Some(1), Some(0)]));
    assert_eq!(pair("a1", "b1 a2"), Some(vec![None, Some(0)]));
    assert_eq!(pair("a1 b1", "c1 a2"), Some(vec![Some(1), Some(0)]));
    assert_eq!([pair("a1", "b1 c1"), pair("a1 a2", "a3 a4"), pair("a1 b1", "a1")], [None, None, None]);
}
