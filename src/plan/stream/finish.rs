//! The last passes over a statement's operators: they share scans, and set times to live.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::Schema;

use super::node::Retention;
use super::{Node, Read, Work, rowwise};
use crate::connector::ScanColumn;
use crate::error::Result;

pub fn finish(root: Node, ttl: Duration) -> Result<Node> {
    let mut scans = Scans::default();
    scans.gather(&root);
    set_ttl(scans.share(root, true)?, ttl.as_millis().try_into().unwrap_or(i64::MAX))
}

/// For each table, a scan of all that any part of the statement reads of it.
#[derive(Default)]
struct Scans {
    reads: HashMap<u64, Read>,
    numbers: HashMap<u64, usize>,
    count: usize,
}

impl Scans {
    /// A LIMIT stops its sources, so it has its own.
    fn gather(&mut self, node: &Node) {
        if let Some((identity, read)) = node.read().and_then(|read| Some((read.identity?, read))) {
            self.reads.entry(identity).and_modify(|all| widen(all, read)).or_insert_with(|| read.clone());
        } else if node.retention != Retention::Counted {
            node.inputs().iter().for_each(|(input, _)| self.gather(input));
        }
    }

    fn share(&mut self, mut node: Node, may_share: bool) -> Result<Node> {
        let Work::Read(read) = &mut node.work else {
            let may_share = may_share && node.retention != Retention::Counted;
            return node.map_inputs(|input| self.share(input, may_share));
        };
        let identity = read.identity.filter(|_| may_share);
        let number = identity.map_or(self.count, |identity| *self.numbers.entry(identity).or_insert(self.count));
        let is_known = number < self.count;
        self.count += usize::from(!is_known);
        **read = Read { number, ..identity.map_or(&**read, |identity| &self.reads[&identity]).clone() };
        let own = std::mem::replace(&mut node.schema, read.scan.schema.clone());
        let columns =
            own.fields().iter().map(|field| node.schema.index_of(field.name())).collect::<Result<Vec<_>, _>>()?;
        if is_known {
            node.label.push_str(", shared");
        }
        if own == node.schema { Ok(node) } else { rowwise::select(node, &columns) }
    }
}

fn widen(all: &mut Read, more: &Read) {
    let (mut fields, mut places) = (all.scan.schema.fields().to_vec(), Vec::new());
    for (column, field) in more.scan.columns.iter().zip(more.scan.schema.fields()) {
        let at = fields.iter().position(|own| own.name() == field.name()).unwrap_or(fields.len());
        match (all.scan.columns.get_mut(*places.push_mut(at)), column) {
            (Some(ScanColumn::Physical(_, usage)), ScanColumn::Physical(_, more)) => usage.include(more.clone()),
            (Some(_), _) => {}
            (None, _) => {
                all.scan.columns.push(column.clone());
                fields.push(field.clone());
            }
        }
    }
    all.scan.schema = Arc::new(Schema::new(fields));
    if all.watermark.is_none() {
        all.watermark.clone_from(&more.watermark);
        all.watermark.iter_mut().for_each(|watermark| watermark.columns.clone_from(&places));
    }
}

fn can_expire(node: &Node) -> bool {
    matches!(node.retention, Retention::Growing | Retention::Small)
}

fn set_ttl(mut node: Node, default: i64) -> Result<Node> {
    if can_expire(&node) {
        let ttl = |input: usize| node.inputs().get(input).map(|(input, _)| hint(input).unwrap_or(default));
        node.ttl = [0, 1].map(|input| ttl(input).filter(|ttl| *ttl > 0));
    }
    node.map_inputs(|input| set_ttl(input, default))
}

fn hint(node: &Node) -> Option<i64> {
    match node.inputs() {
        [(input, _)] if node.ttl_hint.is_none() && !can_expire(node) => hint(input),
        _ => node.ttl_hint,
    }
}
