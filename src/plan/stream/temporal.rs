//! Lowers a temporal join: both inputs are exchanged by the versions' key.

use super::node::Retention;
use super::{Node, Role, Routing, rowwise};
use crate::error::{Code, Result};
use crate::operator::{Temporal, TemporalSpec};
use crate::plan::extension::Step;
use crate::state::Clock;

pub fn lower(step: &Step, [left, right]: [Node; 2]) -> Result<Node> {
    let ((own, pairs), [left_schema, right_schema]) =
        (step.exprs.split_at(3), [0, 1].map(|at| step.inputs[at].schema()));
    let (left, mut left_key) =
        rowwise::with_columns(left, left_schema, own[..1].iter().chain(pairs.iter().step_by(2)))?;
    let right_exprs = own[1..].iter().chain(pairs.iter().skip(1).step_by(2));
    let (right, mut right_key) = rowwise::with_columns(right, right_schema, right_exprs)?;
    let (times, is_gone) = ([left_key.remove(0), right_key.remove(0)], right_key.remove(0));
    for (input, time) in [&left, &right].into_iter().zip(times) {
        if input.required_instant(time, "a temporal join")?.timeline.clock == Clock::Processing {
            let error = Code::InvalidQuery
                .with("a processing-time temporal join needs a table with lookups, which a topic is not");
            return Err(error.hint("join as of a column with a WATERMARK"));
        }
    }
    if right.updating {
        return Err(Code::InvalidQuery.with("a versioned view must keep the last rows of a stream that only appends"));
    }
    let spec = TemporalSpec {
        inputs: [left.schema.clone(), right.schema.clone()],
        keys: [left_key.clone(), right_key.clone()],
        times,
        is_gone,
        schema: rowwise::nullable(left.schema.fields().iter().chain(right.schema.fields())),
    };
    let label = format!("Temporal join: as of {}", left.names(&times[..1]));
    let state = Some(format!("{label} of {} and {}", left.rows_by(&left_key), right.rows_by(&right_key)));
    let (width, mut times) = (left.schema.fields().len(), left.times.clone());
    times.retain(|at, own| *at == spec.times[0] || matches!(own.role, Role::WindowStart | Role::WindowEnd));
    let inputs = vec![(left, Routing::ByKey(left_key.clone())), (right, Routing::ByKey(right_key))];
    let node = Node::operate(label, &spec.schema.clone(), inputs, move || Temporal::new(&spec));
    let mut node = Node { state, times, clock: Some(Clock::Event), retention: Retention::Lasting, ..node };
    // By the time that a row is retracted, its version may be forgotten.
    if node.updating {
        node = rowwise::pin(node, width, left_key);
    }
    let columns = (0..left_schema.fields().len()).chain((width..).take(right_schema.fields().len()));
    rowwise::select(node, &columns.collect::<Vec<_>>())
}
