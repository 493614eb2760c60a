//! Reads a message: finds its schema, and takes its row or its change.

use std::sync::Arc;

use hashbrown::HashMap;

use super::bytes::{Input, malformed};
use super::read::RecordPlan;
use super::registry::Registry;
use super::schema::Schema;
use crate::change::Op;
use crate::error::{Code, Result};
use crate::format::envelope::Images;
use crate::format::envelope::debezium::{Effect, effect};
use crate::format::{DecodeRequest, Decoded, Decoder};

/// How many schemas stay known.
const MAX_PLANS: usize = 1000;

/// A record, or a union with one. `None` is its branch for null.
type Branches<T> = (bool, Vec<Option<T>>);

enum Member {
    Image { is_after: bool, plans: Branches<(RecordPlan, Arc<Schema>)> },
    Op(Arc<Schema>),
    Other(Arc<Schema>),
}

enum Body {
    Row(RecordPlan),
    Event(Vec<Member>),
}

pub struct AvroDecoder {
    registry: Option<Arc<Registry>>,
    is_debezium: bool,
    /// By the schema's id. An id that the registry lacks keeps its error.
    plans: HashMap<u32, Result<Branches<Body>>>,
    images: Images,
    truncates: bool,
}

fn branches<T>(
    schema: &Arc<Schema>,
    mut plan: impl FnMut(&[super::schema::Field], &Arc<Schema>) -> Result<T>,
) -> Result<Branches<T>> {
    let (is_union, all) =
        if let Schema::Union(all) = &**schema { (true, &all[..]) } else { (false, std::slice::from_ref(schema)) };
    let each = all.iter().map(|branch| match &**branch {
        Schema::Null => Ok(None),
        Schema::Record(fields) => plan(fields, branch).map(Some),
        other => {
            Err(Code::BadData.with(format!("cannot read an Avro {} as a row, which must be a record", other.noun())))
        }
    });
    Ok((is_union, each.collect::<Result<_>>()?))
}

fn choose<'b, T>(input: &mut Input, (is_union, all): &'b Branches<T>) -> Result<Option<&'b T>> {
    Ok(if *is_union { input.choose(all)? } else { &all[0] }.as_ref())
}

impl AvroDecoder {
    pub fn new(request: &DecodeRequest, registry: Option<Arc<Registry>>, is_debezium: bool) -> Self {
        let mut images = Images::new(request);
        images.take_placeholders();
        AvroDecoder { registry, is_debezium, plans: HashMap::new(), images, truncates: false }
    }

    pub fn learn(&mut self, id: u32, schema: &Arc<Schema>) -> Result<()> {
        let row = &self.images.row;
        let member = |field: &super::schema::Field| match field.name.as_str() {
            name @ ("before" | "after") => {
                // Under a primary key, only the key of an old row matters.
                let is_whole = name == "after" || !self.images.has_primary_key();
                let plans =
                    branches(&field.schema, |fields, own| Ok((RecordPlan::new(fields, row, is_whole), own.clone())))?;
                Ok(Member::Image { is_after: name == "after", plans })
            }
            "op" => Ok(Member::Op(field.schema.clone())),
            _ => Ok(Member::Other(field.schema.clone())),
        };
        let plans = branches(schema, |fields, _| match self.is_debezium {
            true => fields.iter().map(member).collect::<Result<_>>().map(Body::Event),
            false => Ok(Body::Row(RecordPlan::new(fields, row, false))),
        })?;
        self.plans.insert(id, Ok(plans));
        Ok(())
    }

    /// Takes the id from the message's start, and has its schema known.
    fn identify(&mut self, input: &mut Input) -> Result<u32> {
        let Some(registry) = &self.registry else { return Ok(0) };
        let [0, id @ ..] = input.array::<5>()? else {
            return Err(malformed("the message does not start with a schema registry's id")
                .hint("for messages without one, the format is 'avro'"));
        };
        let id = u32::from_be_bytes(id);
        if !self.plans.contains_key(&id) {
            let schema = registry.schema(id);
            if self.plans.len() >= MAX_PLANS {
                self.plans.clear();
            }
            match schema.and_then(|schema| self.learn(id, &schema)) {
                Err(error) if error.is_bad_message() => drop(self.plans.insert(id, Err(error))),
                outcome => outcome?,
            }
        }
        Ok(id)
    }

    fn read(&mut self, input: &mut Input) -> Result<()> {
        let id = self.identify(input)?;
        match choose(input, self.plans[&id].as_ref().map_err(Clone::clone)?)? {
            Some(Body::Row(plan)) => self.images.push(Op::Insert, |row, at| plan.read(input, &mut row.columns, at))?,
            Some(Body::Event(members)) => self.truncates = read_event(members, input, &mut self.images)?,
            None => {}
        }
        // Nothing else tells that the bytes were written by another schema.
        if self.registry.is_none() && !input.rest.is_empty() {
            return Err(malformed("bytes are left over after the last column"));
        }
        Ok(())
    }
}

/// Returns whether it is a truncate.
fn read_event(members: &[Member], input: &mut Input, images: &mut Images) -> Result<bool> {
    let (mut found, mut op) = ([None, None], &[][..]);
    for member in members {
        match member {
            Member::Image { is_after, plans } => {
                if let Some((plan, schema)) = choose(input, plans)? {
                    found[usize::from(*is_after)] = Some((plan, input.clone()));
                    input.skip(schema)?;
                }
            }
            Member::Op(schema) => {
                let branch = if let Schema::Union(all) = &**schema { input.choose(all)? } else { schema };
                if let Schema::String(_) = **branch { op = input.bytes(None)? } else { input.skip(branch)? }
            }
            Member::Other(schema) => input.skip(schema)?,
        }
    }
    let is_keyed = images.has_primary_key();
    let Effect::Changes(changes) = effect(op, found[0].as_ref(), found[1].as_ref(), is_keyed)? else { return Ok(true) };
    for (op, (plan, image)) in changes.into_iter().flatten() {
        images.push(op, |row, at| plan.read(&mut image.clone(), &mut row.columns, at))?;
    }
    Ok(false)
}

impl Decoder for AvroDecoder {
    fn decode(&mut self, message: Option<&[u8]>) -> Result<usize> {
        let before = self.images.count();
        if let Some(message @ [_, ..]) = message
            && let Err(error) = self.read(&mut Input::new(message))
        {
            self.images.truncate(before);
            let has_guessed = self.registry.is_none() && error.hint.is_none();
            let layout = "a message must have the table's columns in order, with NOT NULL on those that are no unions";
            return Err(if has_guessed { error.hint(layout) } else { error });
        }
        Ok(self.images.count() - before)
    }

    fn take_truncate(&mut self) -> bool {
        std::mem::take(&mut self.truncates)
    }

    fn finish(&mut self) -> Result<Decoded> {
        let (columns, ops) = self.images.finish(self.images.count())?;
        Ok(Decoded { columns, ops: self.is_debezium.then_some(ops), skipped_messages: 0, nulled_fields: 0 })
    }
}
