//! Functions that return a set of rows. Each is bound as an array, which a planner turns into rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, UInt32Array, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::IntervalMonthDayNanoType;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::function::Json;
use super::{Special, is_untyped_text};
use crate::binder::Binder;
use crate::error::{FaultKind, mismatch};
use crate::kernel::{Input, Notation, Operation, Output, nested, or_null};
use crate::types::Type;
use crate::value::Moment;

/// How many values `generate_series` makes for one batch of rows.
const MAX_SERIES: usize = 1 << 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetColumns {
    /// One, which takes the function's name or its alias.
    Unnamed,
    Named(&'static [&'static str]),
}

/// The columns of the function of this upper-case name, if it returns a set.
pub fn set_columns(name: &str) -> Option<SetColumns> {
    Some(match name.replace("JSON_", "JSONB_").as_str() {
        "UNNEST" | "GENERATE_SERIES" | "GENERATE_SUBSCRIPTS" | "REGEXP_SPLIT_TO_TABLE" | "STRING_TO_TABLE" => {
            SetColumns::Unnamed
        }
        "JSONB_OBJECT_KEYS" => SetColumns::Unnamed,
        "JSONB_ARRAY_ELEMENTS" | "JSONB_ARRAY_ELEMENTS_TEXT" => SetColumns::Named(&["value"]),
        "JSONB_EACH" | "JSONB_EACH_TEXT" => SetColumns::Named(&["key", "value"]),
        "_PG_EXPANDARRAY" => SetColumns::Named(&["x", "n"]),
        _ => return None,
    })
}

impl Binder<'_> {
    /// The array of a function that has [`set_columns`]. Where it has several, the elements are ROWs.
    pub fn set(&self, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
        let types = self.types_of(&args)?;
        let is_array = |of: &Type| matches!(of.decayed(), Type::Array(_));
        let bound = |function, array: &Expr| self.call(function, vec![array.clone(), lit(1)]);
        let json = name.replace("JSON_", "JSONB_");
        let member = if name.ends_with("_TEXT") { Type::STRING } else { Type::JSONB };
        match (json.as_str(), &args[..]) {
            ("UNNEST", [_]) if matches!(types[0], Type::Map(..)) => Ok(args.remove(0)),
            ("UNNEST", [array]) if is_array(&types[0]) => self.cast(array.clone(), &types[0].decayed()),
            ("UNNEST", [_, _, ..]) if types.iter().all(is_array) => self.side_by_side(args),
            ("GENERATE_SERIES", [_, _] | [_, _, _]) => self.series(args),
            ("GENERATE_SUBSCRIPTS", [array, _]) if is_array(&types[0]) => {
                self.series(vec![bound("ARRAY_LOWER", array)?, bound("ARRAY_UPPER", array)?])
            }
            ("_PG_EXPANDARRAY", [array]) if is_array(&types[0]) => {
                let positions = self.series(vec![lit(1), bound("ARRAY_LENGTH", array)?])?;
                self.zip(vec![("x".to_owned(), array.clone()), ("n".to_owned(), positions)])
            }
            ("REGEXP_SPLIT_TO_TABLE" | "STRING_TO_TABLE", _) => self.call(&name.replace("TABLE", "ARRAY"), args),
            ("JSONB_OBJECT_KEYS", [object]) => self.json_parts(object, Part::Keys, Type::STRING),
            ("JSONB_ARRAY_ELEMENTS" | "JSONB_ARRAY_ELEMENTS_TEXT", [array]) => {
                self.json_parts(array, Part::Elements, member)
            }
            ("JSONB_EACH" | "JSONB_EACH_TEXT", [object]) => self.zip(vec![
                ("key".to_owned(), self.json_parts(object, Part::Keys, Type::STRING)?),
                ("value".to_owned(), self.json_parts(object, Part::Values, member)?),
            ]),
            _ => Err(mismatch(name, &types).into()),
        }
    }

    /// One array of ROWs from several arrays. The shorter ones are filled with NULL.
    pub fn side_by_side(&self, arrays: Vec<Expr>) -> Result<Expr> {
        self.zip(arrays.into_iter().enumerate().map(|(position, array)| (format!("unnest{position}"), array)).collect())
    }

    fn zip(&self, arrays: Vec<(String, Expr)>) -> Result<Expr> {
        let field = |(name, array): &(String, Expr)| match self.type_of(array)?.decayed() {
            Type::Array(element) => Ok((name.clone(), *element)),
            other => Err(mismatch("UNNEST", &[other]).into()),
        };
        let row = Type::Row(arrays.iter().map(field).collect::<Result<_>>()?);
        let (label, row_type) = (format!("zip<{row}>"), row.data_type());
        let kernel = move |input: &Input| {
            let readers: Vec<_> = input.operands.iter().map(|array| (array.ranges(), array.validity())).collect();
            let range = |at: usize, row| if readers[at].1(row) { readers[at].0(row) } else { 0..0 };
            let longest = |row| (0..readers.len()).map(|at| range(at, row).len()).max().unwrap_or(0);
            let offsets = OffsetBuffer::<i32>::try_from_lengths((0..input.rows).map(longest))
                .map_err(|_| FaultKind::Overflow.with("overflow: one batch of rows has too many elements"))?;
            let length = offsets[input.rows] as usize;
            let field = |at: usize| {
                let filled =
                    |row| range(at, row).map(|at| Some(at as u32)).chain(std::iter::repeat(None)).take(longest(row));
                match input[at].array.as_list::<i32>().values() {
                    none if none.is_empty() => Ok(new_null_array(none.data_type(), length)),
                    values => take(values, &(0..input.rows).flat_map(filled).collect::<UInt32Array>(), None),
                }
            };
            let rows = nested::row(&row_type, length, (0..readers.len()).map(field).collect::<Result<_, _>>()?, None)?;
            nested::list(input.data_type, offsets, Arc::new(rows), None)
        };
        let arrays = arrays.into_iter().map(|(_, array)| array).collect();
        Ok(Operation::new(label, Notation::Function, Type::array(row), kernel).apply(arrays))
    }

    fn series(&self, mut args: Vec<Expr>) -> Result<Expr> {
        let types = self.types_of(&args)?;
        let is_step = |step: &Expr, of: &Type| of.is_interval() || *of == Type::INTERVAL || is_untyped_text(step);
        let is_timed =
            types[..2].iter().any(Type::is_temporal) || args.get(2).is_some_and(|step| is_step(step, &types[2]));
        let step = if args.len() == 3 { args.remove(2) } else { lit(1) };
        let (of, step) = if is_timed {
            let is_plain = types[..2].iter().any(|of| matches!(of, Type::Timestamp(_)))
                && !types.iter().any(|of| matches!(of, Type::TimestampLtz(_)));
            (if is_plain { Type::Timestamp(6) } else { Type::TimestampLtz(6) }, self.cast(step, &Type::INTERVAL)?)
        } else {
            let numbers: Vec<_> = types.iter().map(Type::decayed).chain([Type::Int]).collect();
            let of = self.common_type(&numbers).filter(|of| of.digits().is_some());
            let of = of.ok_or_else(|| mismatch("GENERATE_SERIES", &types))?;
            let step = self.cast(step, &of)?;
            (of, step)
        };
        let mut args = args.into_iter().map(|end| self.cast(end, &of)).collect::<Result<Vec<_>>>()?;
        // With this, a long series is not folded into the plan as a constant.
        let unfolded = |_: &Input| Ok(Arc::new(Int32Array::from(vec![0])) as ArrayRef);
        args.extend([step, Operation::new("unfolded", Notation::Function, Type::Int, unfolded).volatile()]);
        let (zone, list) = (self.environment.zone, Type::array(of.clone()));
        let kernel = move |input: &Input| series(input, &of, zone);
        Ok(Operation::new("generate_series", Notation::Function, list, kernel).in_zone(zone).apply(args))
    }

    fn json_parts(&self, json: &Expr, part: Part, of: Type) -> Result<Expr> {
        let as_text = of != Type::JSONB;
        let kernel = move |input: &Input| {
            let (text, is_valid) = (input[0].text(), input[0].validity());
            let parts = |row| if is_valid(row) { part.of(text(row), as_text) } else { Ok(Vec::new()) };
            let lists = (0..input.rows).map(parts).collect::<Result<Vec<_>>>()?;
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
            let texts = arrow::array::StringArray::from_iter(lists.into_iter().flatten());
            nested::list(input.data_type, offsets, Arc::new(texts), None)
        };
        let operation =
            Operation::new(format!("json_parts<{part:?}, {of}>"), Notation::Function, Type::array(of), kernel);
        Ok(operation.apply(vec![self.cast(json.clone(), &Type::Postgres(Special::Jsonb))?]))
    }
}

fn series(input: &Input, of: &Type, zone: chrono_tz::Tz) -> Result<ArrayRef> {
    let (first, last) = (input[0].unscaled(), input[1].unscaled());
    let validities: Vec<_> = input.operands.iter().map(|operand| operand.validity()).collect();
    let next: Box<dyn Fn(usize, i128) -> Option<i128>> =
        match input[2].array.as_primitive_opt::<IntervalMonthDayNanoType>() {
            Some(steps) => Box::new(move |row, micros| {
                let (step, zone) =
                    (steps.value(input[2].index(row)), if *of == Type::Timestamp(6) { chrono_tz::UTC } else { zone });
                let mut moment = Moment::of(micros as i64, of);
                if step.months != 0 || step.days != 0 {
                    let shown = moment.to_wall_clock(zone).plus_months(step.months.into())?;
                    moment = Moment { days: shown.days + i64::from(step.days), ..shown }.to_last_instant(zone);
                }
                Some(i128::from(moment.value(of)?) + i128::from(step.nanoseconds / 1000))
            }),
            None => {
                let step = input[2].unscaled();
                Box::new(move |row, value| value.checked_add(step(row)))
            }
        };
    let (mut values, mut offsets) = (Vec::new(), vec![0]);
    for row in 0..input.rows {
        let start = validities.iter().all(|is_valid| is_valid(row)).then(|| first(row));
        let direction = start.and_then(|start| Some(next(row, start)?.cmp(&start)));
        if direction.is_some_and(|direction| direction.is_eq()) {
            return Err(FaultKind::InvalidArgument.with("step size cannot equal zero").into());
        }
        let all = std::iter::successors(start, |value| next(row, *value));
        let room = MAX_SERIES + 1 - values.len();
        values.extend(all.take_while(|value| Some(value.cmp(&last(row))) != direction).take(room));
        if values.len() > MAX_SERIES {
            return Err(FaultKind::InvalidArgument
                .with(format!("generate_series makes at most {MAX_SERIES} values"))
                .into());
        }
        offsets.push(values.len() as i32);
    }
    let output = Output::new(values.len(), None, of.data_type());
    let values = match of {
        Type::Decimal(..) => output.values(|at| Some(values[at]), or_null)?,
        _ => output.integers(|at| Some(values[at] as i64), or_null)?,
    };
    nested::list(input.data_type, OffsetBuffer::new(offsets.into()), values, None)
}

#[derive(Debug, Clone, Copy)]
enum Part {
    Elements,
    Keys,
    Values,
}

impl Part {
    /// `as_text`, a string has no quotes, and JSON's null is NULL.
    fn of(self, json: &str, as_text: bool) -> Result<Vec<Option<String>>> {
        let written = |value: Json| match value {
            Json::Null if as_text => None,
            Json::Text(text) if as_text => Some(text.into_owned()),
            other => {
                let mut out = Vec::new();
                other.write(&mut out);
                String::from_utf8(out).ok()
            }
        };
        Ok(match (self, Json::parse(json)?) {
            (Part::Elements, Json::Array(elements)) => elements.into_iter().map(written).collect(),
            (Part::Keys, Json::Object(members)) => members.into_iter().map(|(key, _)| Some(key.into_owned())).collect(),
            (Part::Values, Json::Object(members)) => members.into_iter().map(|(_, value)| written(value)).collect(),
            (Part::Elements, _) => {
                return Err(FaultKind::InvalidArgument.with("only a JSON array has elements").into());
            }
            _ => return Err(FaultKind::InvalidArgument.with("only a JSON object has keys").into()),
        })
    }
}
