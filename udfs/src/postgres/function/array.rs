//! Operators and functions on arrays, which have one dimension.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Function;
use super::Parameter::{Array, Element, Integer, Text};
use crate::function::array::{comparator, membership};
use crate::function::collection::cardinality;
use crate::function::{Call, function};
use crate::kernel::{Input, append, or_null};
use crate::postgres::output;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("array", &[Element], construct).optional(1).repeating(),
    function("subscript", &[Array, Integer], subscript),
    function("slice", &[Array, Integer, Integer], slice),
    function("cardinality", &[Array], |call| call.returns(Type::Int, cardinality)),
    function("array_length", &[Array, Integer], |call| measure(call, |_, length| length)),
    function("array_lower", &[Array, Integer], |call| measure(call, |first, _| first)),
    function("array_upper", &[Array, Integer], |call| measure(call, |first, length| first + length - 1)),
    function("array_ndims", &[Array], |call| measure(call, |_, _| 1)),
    function("array_dims", &[Array], dimensions),
    function("||", &[Array, Array], join::<true, true>),
    function("||", &[Array, Element], join::<true, false>),
    function("||", &[Element, Array], join::<false, true>),
    function("array_cat", &[Array, Array], join::<true, true>),
    function("array_append", &[Array, Element], join::<true, false>),
    function("array_prepend", &[Element, Array], join::<false, true>),
    function("array_position", &[Array, Element, Integer], position).optional(1),
    function("array_positions", &[Array, Element], positions),
    function("array_remove", &[Array, Element], replace),
    function("array_replace", &[Array, Element, Element], replace),
    function("@>", &[Array, Array], |call| call.returns(Type::Boolean, |input| shares::<true>(input, 0, 1))),
    function("<@", &[Array, Array], |call| call.returns(Type::Boolean, |input| shares::<true>(input, 1, 0))),
    function("&&", &[Array, Array], |call| call.returns(Type::Boolean, |input| shares::<false>(input, 0, 1))),
    function("array_to_string", &[Array, Text, Text], to_string).optional(1),
    function("string_to_array", &[Text, Text, Text], |call| call.returns(Type::array(Type::STRING), split)).optional(1),
];

/// The index of the first argument's first element. It is 0 in the vectors of the catalog.
fn first_index(call: &Call) -> i64 {
    i64::from(!matches!(call.types[0], Type::Postgres(_)))
}

/// The type of the elements of the argument at `position`.
pub(super) fn element_type(call: &Call, position: usize) -> Type {
    match call.types[position].decayed() {
        Type::Array(element) => *element,
        other => other,
    }
}

fn construct(call: Call) -> Result<Expr> {
    if !call.args.is_empty() {
        return call.binder.call_flink("ARRAY", call.args);
    }
    call.returns(Type::array(Type::Null), |input| {
        input.output().lists::<()>(|_, _| Ok(true), |_| Ok(new_empty_array(&Type::Null.data_type())))
    })
}

fn subscript(call: Call) -> Result<Expr> {
    let (element, first) = (element_type(&call, 0), first_index(&call));
    call.returns(element, move |input| {
        let (range, index) = (input[0].ranges(), input[1].integers());
        crate::operator::pick(input, input[0].elements(), |row| {
            range(row).nth(index(row).checked_sub(first)?.try_into().ok()?)
        })
    })
}

fn slice(call: Call) -> Result<Expr> {
    let (of, first) = (Type::array(element_type(&call, 0)), first_index(&call));
    call.returns(of, move |input| {
        let (range, from, to) = (input[0].ranges(), input[1].integers(), input[2].integers());
        input.output().picked(&[input[0].elements()], |row, cells| {
            let [skipped, taken] = [from(row), to(row).saturating_add(1)].map(|index| index.max(first) - first);
            cells.extend(range(row).take(taken as usize).skip(skipped as usize).map(|index| (0, index)));
            Ok(true)
        })
    })
}

/// An empty array has no dimension.
fn measure(call: Call, of_first_and_length: fn(i64, i64) -> i64) -> Result<Expr> {
    let first = first_index(&call);
    call.returns(Type::Int, move |input| {
        let (range, dimension) = (input[0].ranges(), input.operands.get(1).map(|dimension| dimension.integers()));
        let exists = |row| !range(row).is_empty() && dimension.as_ref().is_none_or(|dimension| dimension(row) == 1);
        input.output().integers(|row| exists(row).then(|| of_first_and_length(first, range(row).len() as i64)), or_null)
    })
}

fn dimensions(call: Call) -> Result<Expr> {
    let first = first_index(&call) as usize;
    call.returns(Type::STRING, move |input| {
        let range = input[0].ranges();
        input.output().optional_bytes(|row, out| {
            let last = range(row).len().checked_sub(1);
            last.map(|last| append(out, format!("[{first}:{}]", first + last))).transpose()
        })
    })
}

/// Each side is an array or an element. A NULL array counts as empty, unless both are NULL.
fn join<const LEFT: bool, const RIGHT: bool>(call: Call) -> Result<Expr> {
    let of = Type::array(element_type(&call, usize::from(!LEFT)));
    call.returns(of, |input| {
        let sides = [(input[0], LEFT), (input[1], RIGHT)];
        let sources = sides.map(|(side, is_array)| if is_array { side.elements() } else { side.array });
        let shares = sides.map(|(side, is_array)| {
            let array = is_array.then(|| (side.validity(), side.ranges()));
            move |row| match &array {
                Some((is_valid, range)) => is_valid(row).then(|| range(row)),
                None => Some(side.index(row)..side.index(row) + 1),
            }
        });
        input.output_nulled_by(&[]).picked(&sources, |row, cells| {
            for (source, share) in shares.iter().enumerate() {
                cells.extend(share(row).into_iter().flatten().map(|index| (source, index)));
            }
            Ok(shares.iter().any(|share| share(row).is_some()))
        })
    })
}

/// Reads whether the first operand's element at an index is a row's second operand.
fn is_sought(input: &Input) -> Result<impl Fn(usize, usize) -> bool> {
    let (compare, sought) = (comparator(input[0].elements(), input[1].array)?, input[1]);
    Ok(move |row, index| compare(index, sought.index(row)).is_eq())
}

fn position(call: Call) -> Result<Expr> {
    let first = first_index(&call);
    call.returns(Type::Int, move |input| {
        let (range, is_sought) = (input[0].ranges(), is_sought(input)?);
        let start = input.operands.get(2).map(|start| start.integers());
        let find = |row| {
            let start = start.as_ref().map_or(first, |start| start(row));
            (first..).zip(range(row)).find(|&(position, index)| position >= start && is_sought(row, index))
        };
        input.output_nulled_by(&[input[0]]).integers(|row| Some(find(row)?.0), or_null)
    })
}

fn positions(call: Call) -> Result<Expr> {
    let first = first_index(&call) as i32;
    call.returns(Type::array(Type::Int), move |input| {
        let (range, is_sought) = (input[0].ranges(), is_sought(input)?);
        let push = |row, found: &mut Vec<i32>| {
            found.extend((first..).zip(range(row)).filter(|pair| is_sought(row, pair.1)).map(|pair| pair.0));
            Ok(true)
        };
        input.output_nulled_by(&[input[0]]).lists(push, |found| Ok(Arc::new(arrow::array::Int32Array::from(found))))
    })
}

/// Puts the third argument in the place of each element that is the second, or without one drops them.
fn replace(call: Call) -> Result<Expr> {
    let of = Type::array(element_type(&call, 0));
    call.returns(of, |input| {
        let (range, is_sought, new) = (input[0].ranges(), is_sought(input)?, input.operands.get(2));
        let sources = [input[0].elements(), new.unwrap_or(&input[1]).array];
        input.output_nulled_by(&[input[0]]).picked(&sources, |row, cells| {
            let cell =
                |index| if is_sought(row, index) { new.map(|new| (1, new.index(row))) } else { Some((0, index)) };
            cells.extend(range(row).filter_map(cell));
            Ok(true)
        })
    })
}

/// Whether the operand at `whole` has all, or else any, of the elements of that at `part`. None has a NULL.
fn shares<const ALL: bool>(input: &Input, whole: usize, part: usize) -> Result<ArrayRef> {
    let (sought, range) = (input[part].elements(), input[part].ranges());
    let (is_valid, mut is_held) =
        (output::validity(sought), membership(input[whole], input[whole].elements(), sought)?);
    input.output().booleans(|row| {
        let is_held = |index| is_valid(index) && is_held(row, index);
        if ALL { range(row).all(is_held) } else { range(row).any(is_held) }
    })
}

/// A NULL element is left out, unless there is a text for it.
fn to_string(mut call: Call) -> Result<Expr> {
    let (zone, mut element) = (call.binder.environment.zone, element_type(&call, 0));
    // Only a cast knows the name that such an `oid` stands for.
    if matches!(element, Type::Postgres(special) if special.is_named_oid()) {
        element = Type::STRING;
        call.args[0] = call.binder.cast(call.args[0].clone(), &Type::array(Type::STRING))?;
    }
    call.returns_in(zone, Type::STRING, move |input| {
        let (elements, range, separator) = (input[0].elements(), input[0].ranges(), input[1].bytes());
        let (is_valid, cell) = (output::validity(elements), output::text(elements, &element, zone));
        let null = input.operands.get(2).map(|null| (null.validity(), null.bytes()));
        input.output_nulled_by(&input.operands[..2]).bytes(|row, out| {
            let null = null.as_ref().filter(|(is_given, _)| is_given(row)).map(|(_, null)| null(row));
            for (position, index) in range(row).filter(|&index| null.is_some() || is_valid(index)).enumerate() {
                append(out, if position > 0 { separator(row) } else { &[] })?;
                match null {
                    Some(null) if !is_valid(index) => append(out, null)?,
                    _ => cell(index, out),
                }
            }
            Ok(())
        })
    })
}

/// A NULL separator splits between all characters, and an empty one nowhere.
fn split(input: &Input) -> Result<ArrayRef> {
    let (text, has_separator, separator) = (input[0].text(), input[1].validity(), input[1].text());
    let null = input.operands.get(2).map(|null| (null.validity(), null.text()));
    input.output_nulled_by(&[input[0]]).texts(|row, parts| {
        let element =
            |part| null.as_ref().is_none_or(|(is_given, null)| !is_given(row) || null(row) != part).then_some(part);
        match (text(row), separator(row)) {
            ("", _) => {}
            (text, _) if !has_separator(row) => parts.extend(text.split_inclusive(|_| true).map(element)),
            (text, "") => parts.push(element(text)),
            (text, separator) => parts.extend(text.split(separator).map(element)),
        }
        Ok(true)
    })
}
