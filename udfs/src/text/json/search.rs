//! Follows a path through a document.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::path::{Condition, Step, Term};
use super::{Document, Kind, Path, ROOT};
use crate::error::{Fault, FaultKind};
use crate::text::{parse_double, write_double};

/// How often a search may come to each value. Steps such as `..*..*` multiply what they find.
const MAX_VISITS: usize = 64;
const SPARE_VISITS: usize = 100_000;

#[derive(Default)]
pub(crate) struct Search<'a> {
    pub document: Document<'a>,
    /// What the steps so far have led to. A path within a filter keeps its own above that.
    found: Vec<usize>,
    visits_left: usize,
}

enum Value<'a> {
    Null,
    Boolean(bool),
    Number(f64),
    Text(Cow<'a, str>),
    Nested,
}

impl<'a> Search<'a> {
    /// The value at `path` in the document, unless there is none or it is null. All that a path of wildcards, ranges or
    /// filters leads to is one array.
    pub fn find(&mut self, path: &Path) -> Result<Option<usize>, Fault> {
        let Some(steps) = self.steps(path) else { return Ok(None) };
        self.found.clear();
        self.visits_left = MAX_VISITS * self.document.extent(ROOT).len() + SPARE_VISITS;
        Ok(self.follow(steps, ROOT, path.is_lax)?.filter(|node| self.document.kind(*node) != Kind::Null))
    }

    /// Whether what [`Search::find`] misses is only empty, and no error.
    pub fn forgives(&self, path: &Path) -> bool {
        path.is_lax && self.steps(path).is_some()
    }

    /// In a document that is only `null`, every path is at fault.
    fn steps<'p>(&self, path: &'p Path) -> Option<&'p [Step]> {
        path.steps.as_deref().filter(|_| self.document.kind(ROOT) != Kind::Null)
    }

    fn follow(&mut self, steps: &[Step], start: usize, is_lax: bool) -> Result<Option<usize>, Fault> {
        let (base, mut is_single) = (self.found.len(), true);
        self.found.push(start);
        for (position, step) in steps.iter().enumerate() {
            let (end, is_last) = (self.found.len(), position + 1 == steps.len());
            let has_descended = position > 0 && matches!(steps[position - 1], Step::Descend);
            for at in base..end {
                let node = self.found[at];
                self.visit(if is_single { 1 } else { self.document.extent(node).len() })?;
                let count = self.found.len();
                if !self.take(step, node, is_last, has_descended)? && is_single && !is_lax {
                    self.found.truncate(base);
                    return Ok(None);
                }
                self.visit(self.found.len() - count)?;
            }
            self.found.drain(base..end);
            is_single &= match step {
                Step::Members(names) => names.len() == 1 || is_last,
                Step::Elements(indexes) => indexes.len() == 1,
                Step::Length | Step::Keys | Step::Summary(_) => true,
                Step::Slice(..) | Step::All | Step::Descend | Step::Filter(_) => false,
            };
        }
        let result = if is_single { self.found.get(base).copied() } else { Some(self.gather(Kind::Array, base)?) };
        self.found.truncate(base);
        Ok(result)
    }

    fn visit(&mut self, count: usize) -> Result<(), Fault> {
        let too_many = || FaultKind::TooLarge.with("the JSON path comes to the same values too many times");
        self.visits_left = self.visits_left.checked_sub(count).ok_or_else(too_many)?;
        Ok(())
    }

    /// Makes one value of all that was found from `start` on.
    fn gather(&mut self, kind: Kind, start: usize) -> Result<usize, Fault> {
        self.visit(self.found[start..].iter().map(|node| self.document.extent(*node).len()).sum())?;
        let gathered = self.document.gather(kind, &self.found[start..]);
        self.found.truncate(start);
        Ok(gathered)
    }

    /// Adds what `step` leads to from `node`. Gives whether the step suits it.
    fn take(&mut self, step: &Step, node: usize, is_last: bool, has_descended: bool) -> Result<bool, Fault> {
        let (document, found) = (&self.document, &mut self.found);
        let (start, count) = (found.len(), || document.children(node).count());
        match (step, document.kind(node)) {
            (Step::Members(names), Kind::Object) if names.len() > 1 && is_last => {
                found.extend(names.iter().filter_map(|name| document.key(node, name)).flat_map(|key| [key, key + 1]));
                let object = self.gather(Kind::Object, start)?;
                self.found.push(object);
            }
            (Step::Members(names), Kind::Object) => {
                found.extend(names.iter().filter_map(|name| Some(document.key(node, name)? + 1)));
                return Ok(found.len() > start || names.len() > 1);
            }
            (Step::Elements(indexes), Kind::Array) => found.extend(indexes.iter().filter_map(|&index| {
                document
                    .children(node)
                    .nth(usize::try_from(if index < 0 { index + count() as i64 } else { index }).ok()?)
            })),
            (&Step::Slice(from, to), Kind::Array) => {
                let [from, to] =
                    [from, to].map(|bound| (if bound < 0 { bound + count() as i64 } else { bound }).max(0));
                found.extend(document.children(node).take(to as usize).skip(from as usize));
            }
            (Step::All, Kind::Object) => found.extend(document.keys(node).map(|key| key + 1)),
            (Step::All, _) => found.extend(document.children(node)),
            (Step::Descend, _) => found.extend(document.extent(node).filter(|own| !document.kind(*own).is_scalar())),
            (Step::Filter(condition), Kind::Object) => self.keep_if(condition, node)?,
            // Its objects are come to anyway.
            (Step::Filter(_), Kind::Array) if has_descended => {}
            (Step::Filter(condition), Kind::Array) => {
                let mut element = node + 1;
                while element < self.document.extent(node).end {
                    self.keep_if(condition, element)?;
                    element = self.document.extent(element).end;
                }
            }
            (Step::Length, kind @ (Kind::Array | Kind::Object)) => {
                let length = if kind == Kind::Array { count() } else { count() / 2 };
                found.push(self.document.compute(|out| out.extend(itoa::Buffer::new().format(length).bytes())));
            }
            (Step::Keys, Kind::Object) => {
                found.extend(document.keys(node));
                let keys = self.gather(Kind::Array, start)?;
                self.found.push(keys);
            }
            (Step::Summary(summary), Kind::Array) => {
                let numbers = document.children(node).filter(|own| document.kind(*own) == Kind::Number);
                let result = summary(&mut numbers.filter_map(|number| parse_double(document.bytes(number))));
                let result = result.filter(|result| result.is_finite());
                found.extend(result.map(|result| self.document.compute(|out| write_double(out, result))));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn keep_if(&mut self, condition: &Condition, node: usize) -> Result<(), Fault> {
        if self.holds(condition, node)? {
            self.found.push(node);
        }
        Ok(())
    }

    fn holds(&mut self, condition: &Condition, node: usize) -> Result<bool, Fault> {
        Ok(match condition {
            Condition::Any(parts) | Condition::All(parts) => {
                let decisive = matches!(condition, Condition::Any(_));
                for part in parts {
                    if self.holds(part, node)? == decisive {
                        return Ok(decisive);
                    }
                }
                !decisive
            }
            Condition::Not(inner) => !self.holds(inner, node)?,
            Condition::Exists(term) => self.value(term, node)?.is_some(),
            Condition::Matches(term, pattern) => match self.value(term, node)? {
                Some(Value::Text(text)) => pattern.is_found(&text)?,
                _ => false,
            },
            Condition::Compare(left, satisfies, choices) => {
                let Some(left) = self.value(left, node)? else { return Ok(false) };
                for right in choices {
                    if self.value(right, node)?.and_then(|right| order(&left, &right)).is_some_and(satisfies) {
                        return Ok(true);
                    }
                }
                false
            }
        })
    }

    fn value<'t>(&mut self, term: &'t Term, node: usize) -> Result<Option<Value<'t>>, Fault>
    where
        'a: 't,
    {
        Ok(match term {
            Term::Null => Some(Value::Null),
            Term::Boolean(value) => Some(Value::Boolean(*value)),
            Term::Number(value) => Some(Value::Number(*value)),
            Term::Text(text) => Some(Value::Text(text.into())),
            Term::Path { is_from_root, steps } => {
                let found = self.follow(steps, if *is_from_root { ROOT } else { node }, false)?;
                found.map(|found| match self.document.kind(found) {
                    Kind::Null => Value::Null,
                    Kind::Boolean => Value::Boolean(self.document.bytes(found) == b"true"),
                    Kind::Number | Kind::Computed => {
                        Value::Number(parse_double(self.document.bytes(found)).unwrap_or(f64::NAN))
                    }
                    Kind::Text | Kind::EscapedText => Value::Text(self.document.text(found)),
                    Kind::Array | Kind::Object => Value::Nested,
                })
            }
        })
    }
}

/// Values of different kinds have no order, but a number may equal its text.
fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Null, Value::Null) => Some(Ordering::Equal),
        (Value::Boolean(a), Value::Boolean(b)) => (a == b).then_some(Ordering::Equal),
        (Value::Number(a), Value::Number(b)) => a.partial_cmp(b),
        (Value::Text(a), Value::Text(b)) => Some(super::key_order(a, b)),
        (Value::Number(number), Value::Text(text)) | (Value::Text(text), Value::Number(number)) => {
            (text.parse() == Ok(*number)).then_some(Ordering::Equal)
        }
        _ => None,
    }
}
