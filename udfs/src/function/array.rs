//! Functions on arrays. Two NULL elements are equal, as are 0 and -0, and NaN equals nothing.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array as _, ArrayRef, AsArray, DynComparator, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, lit};

use super::Parameter::{Any, Array, Boolean, Integer, Text};
use super::string::write_joined;
use super::{Call, Function, function};
use crate::coercion::{common_of_two, is_assignable};
use crate::error::FaultKind;
use crate::kernel::{Input, Operand, Output, nested, or_null};
use crate::operator::pick;
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("ELEMENT", &[Array], only_element).about("The only element. It is NULL for none, and an error for more."),
    function("ARRAY_CONTAINS", &[Array, Any], contains).about("Whether the value, which may be NULL, is an element."),
    function("ARRAY_POSITION", &[Array, Any], position).about("Where the value first is, from 1, or else 0."),
    function("ARRAY_MAX", &[Array], |call| extreme(call, Ordering::Greater))
        .about("The largest or smallest element that is not NULL."),
    function("ARRAY_MIN", &[Array], |call| extreme(call, Ordering::Less)),
    function("ARRAY_APPEND", &[Array, Any], add::<false>).about("The array with the value last, first, or nowhere."),
    function("ARRAY_PREPEND", &[Array, Any], add::<true>),
    function("ARRAY_REMOVE", &[Array, Any], remove),
    function("ARRAY_CONCAT", &[Array], |call| call.unified()?.returns_same(concat))
        .repeating()
        .about("The arrays in a row."),
    function("ARRAY_DISTINCT", &[Array], |call| call.returns_same(|input| distinct(input, |_, _| true)))
        .about("Each element once, in the order in which they first come."),
    function("ARRAY_UNION", &[Array, Array], union)
        .about("The same, of those in either array, in both, or only in the first."),
    function("ARRAY_INTERSECT", &[Array, Array], shared::<true>),
    function("ARRAY_EXCEPT", &[Array, Array], shared::<false>),
    function("ARRAY_SLICE", &[Array, Integer, Integer], slice)
        .optional(1)
        .about("The elements from one position to another. Below 0 they count from the end."),
    function("ARRAY_REVERSE", &[Array], reverse).about("The elements from last to first."),
    function("ARRAY_SORT", &[Array, Boolean, Boolean], sort)
        .optional(2)
        .about("The elements in order. The flags say whether that ascends, and whether NULL comes first."),
    function("ARRAY_JOIN", &[Array, Text, Text], join)
        .optional(1)
        .about("The texts, with a separator between them. NULL is left out, or replaced by the third."),
];

/// Two NULLs are equal.
pub(crate) fn comparator(left: &ArrayRef, right: &ArrayRef) -> Result<DynComparator> {
    Ok(make_comparator(left, right, SortOptions::default())?)
}

/// Reads whether a row's array in `arrays`, whose elements are `held`, has the value at an index of `sought`.
pub(crate) fn membership(
    arrays: Operand,
    held: &ArrayRef,
    sought: &ArrayRef,
) -> Result<impl FnMut(usize, usize) -> bool + use<>> {
    let (order, compare) = (comparator(held, held)?, comparator(held, sought)?);
    let (offsets, is_constant) = (arrays.array.as_list::<i32>().offsets().clone(), arrays.is_constant());
    let (mut sorted, mut sorted_row) = (Vec::new(), None);
    Ok(move |row, index| {
        let row = if is_constant { 0 } else { row };
        if sorted_row.replace(row) != Some(row) {
            sorted.clear();
            sorted.extend(offsets[row] as usize..offsets[row + 1] as usize);
            sorted.sort_unstable_by(|&a, &b| order(a, b));
        }
        sorted.binary_search_by(|&held| compare(held, index)).is_ok()
    })
}

/// Arrow orders floats by their bits, so these have one zero and one NaN.
fn comparable(values: &ArrayRef) -> Result<ArrayRef> {
    if !values.data_type().is_floating() {
        return Ok(Arc::clone(values));
    }
    let value = Operand::column(values).doubles();
    let output = Output::new(values.len(), values.logical_nulls(), values.data_type().clone());
    output.doubles(|at| if value(at).is_nan() { f64::NAN } else { value(at) + 0.0 })
}

fn is_nan(values: &ArrayRef) -> impl Fn(usize) -> bool {
    let floats = values.data_type().is_floating().then(|| Operand::column(values).doubles());
    move |at| floats.as_ref().is_some_and(|value| value(at).is_nan() && values.is_valid(at))
}

/// Builds arrays of the first operand's elements, whose indexes `push` gathers.
fn chosen(input: &Input, output: Output, mut push: impl FnMut(usize, &mut Vec<u32>)) -> Result<ArrayRef> {
    let push = |row, indexes: &mut Vec<u32>| {
        push(row, indexes);
        Ok(true)
    };
    output.lists(push, |indexes| Ok(take(input[0].elements(), &UInt32Array::from(indexes), None)?))
}

fn indexes(arrays: Operand) -> impl Fn(usize) -> std::ops::Range<u32> {
    let range = arrays.ranges();
    move |row| range(row).start as u32..range(row).end as u32
}

fn element_type(call: &Call) -> Type {
    if let Type::Array(element) = &call.types[0] { Type::clone(element) } else { Type::Null }
}

/// Gives the second argument the type of the first's elements. Where that would lose something, those widen instead.
fn with_element(mut call: Call) -> Result<Call> {
    let (element, of) = (element_type(&call), &call.types[1]);
    let fits = is_assignable(of, &element) && element.length().is_none() && !element.is_nested();
    let element = if fits { element } else { common_of_two(&element, of).ok_or_else(|| call.mismatch())? };
    call.types = vec![Type::array(element.clone()), element];
    let args = call.args.into_iter().zip(&call.types).map(|(arg, of)| call.binder.widen(arg, of));
    Ok(Call { args: args.collect::<Result<_>>()?, ..call })
}

/// Reads whether the first operand's element at an index is a row's second operand.
fn is_sought(input: &Input) -> Result<impl Fn(usize, usize) -> bool> {
    let (elements, sought) = (input[0].elements(), input[1]);
    let (compare, is_nan) = (comparator(&comparable(elements)?, &comparable(sought.array)?)?, is_nan(elements));
    Ok(move |row, index| compare(index, sought.index(row)).is_eq() && !is_nan(index))
}

fn only_element(call: Call) -> Result<Expr> {
    let of = element_type(&call);
    call.returns(of, |input| {
        let (range, is_valid) = (input[0].ranges(), input[0].validity());
        if let Some(row) = (0..input.rows).find(|row| is_valid(*row) && range(*row).len() > 1) {
            let message = format!("ELEMENT needs an array of at most one element, and this has {}", range(row).len());
            return Err(FaultKind::InvalidValue.with(message).into());
        }
        pick(input, input[0].elements(), |row| range(row).next())
    })
}

fn contains(call: Call) -> Result<Expr> {
    with_element(call)?.returns(Type::Boolean, |input| {
        let (range, is_sought) = (input[0].ranges(), is_sought(input)?);
        input.output_nulled_by(&[input[0]]).booleans(|row| range(row).any(|index| is_sought(row, index)))
    })
}

fn position(call: Call) -> Result<Expr> {
    with_element(call)?.returns(Type::Int, |input| {
        let (range, is_sought) = (input[0].ranges(), is_sought(input)?);
        let position = |row| range(row).position(|index| is_sought(row, index)).map_or(0, |found| found as i32 + 1);
        input.output().values(|row| Some(position(row)), or_null)
    })
}

fn extreme(call: Call, wanted: Ordering) -> Result<Expr> {
    let of = element_type(&call);
    call.returns(of, move |input| {
        let (elements, range) = (comparable(input[0].elements())?, input[0].ranges());
        let (order, is_valid) = (comparator(&elements, &elements)?, Operand::column(&elements).validity());
        let better = |best, next| if order(next, best) == wanted { next } else { best };
        pick(input, input[0].elements(), |row| range(row).filter(|index| is_valid(*index)).reduce(better))
    })
}

fn add<const FIRST: bool>(call: Call) -> Result<Expr> {
    with_element(call)?.returns_same(|input| {
        let range = input[0].ranges();
        input.output_nulled_by(&[input[0]]).picked(&[input[0].elements(), input[1].array], |row, cells| {
            let added = (1, input[1].index(row));
            cells.extend(FIRST.then_some(added));
            cells.extend(range(row).map(|index| (0, index)));
            cells.extend((!FIRST).then_some(added));
            Ok(true)
        })
    })
}

fn remove(call: Call) -> Result<Expr> {
    with_element(call)?.returns_same(|input| {
        let (indexes, is_sought) = (indexes(input[0]), is_sought(input)?);
        chosen(input, input.output_nulled_by(&[input[0]]), |row, kept| {
            kept.extend(indexes(row).filter(|index| !is_sought(row, *index as usize)));
        })
    })
}

fn concat(input: &Input) -> Result<ArrayRef> {
    let (sources, ranges): (Vec<_>, Vec<_>) = input.operands.iter().map(|own| (own.elements(), own.ranges())).unzip();
    input.output().picked(&sources, |row, cells| {
        ranges.iter().enumerate().for_each(|(source, range)| cells.extend(range(row).map(|index| (source, index))));
        Ok(true)
    })
}

/// The first of each value among the elements that `keeps` passes.
fn distinct(input: &Input, mut keeps: impl FnMut(usize, usize) -> bool) -> Result<ArrayRef> {
    let (elements, indexes, mut own) = (comparable(input[0].elements())?, indexes(input[0]), Vec::new());
    let (order, is_nan) = (comparator(&elements, &elements)?, is_nan(&elements));
    chosen(input, input.output(), |row, kept| {
        own.extend(indexes(row).filter(|index| keeps(row, *index as usize)));
        nested::keep_one_of_each::<false>(&mut own, &order, &is_nan);
        kept.append(&mut own);
    })
}

fn union(call: Call) -> Result<Expr> {
    call.unified()?.returns_same(|input| {
        let both = concat(input)?;
        distinct(&Input { operands: vec![Operand::column(&both)], ..*input }, |_, _| true)
    })
}

/// The elements of the first array that the second has, or lacks.
fn shared<const HAS: bool>(call: Call) -> Result<Expr> {
    call.unified()?.returns_same(|input| {
        let (sought, held) = (comparable(input[0].elements())?, comparable(input[1].elements())?);
        let (mut is_held, is_nan) = (membership(input[1], &held, &sought)?, is_nan(&sought));
        distinct(input, |row, index| (is_held(row, index) && !is_nan(index)) == HAS)
    })
}

/// As in Flink, an end of 0 counts as 1.
fn slice(mut call: Call) -> Result<Expr> {
    call.args.resize(3, lit(-1));
    call.returns_same(|input| {
        let (indexes, from, to) = (indexes(input[0]), input[1].integers(), input[2].integers());
        chosen(input, input.output(), |row, kept| {
            let [from, to] =
                [from(row), to(row)].map(|at| if at < 0 { at + indexes(row).len() as i64 + 1 } else { at });
            kept.extend(indexes(row).take(if to == 0 { 1 } else { to.max(0) as usize }).skip(from.max(1) as usize - 1));
        })
    })
}

fn reverse(call: Call) -> Result<Expr> {
    call.returns_same(|input| {
        let indexes = indexes(input[0]);
        chosen(input, input.output(), |row, kept| kept.extend(indexes(row).rev()))
    })
}

/// NULL is the lowest value, unless the third argument places it.
fn sort(call: Call) -> Result<Expr> {
    call.returns_same(|input| {
        let (elements, indexes) = (comparable(input[0].elements())?, indexes(input[0]));
        let flags: Vec<_> = input.operands[1..].iter().map(|flag| flag.integers()).collect();
        let [nulls_lowest, nulls_highest] = [true, false]
            .map(|nulls_first| make_comparator(&elements, &elements, SortOptions { descending: false, nulls_first }));
        let (nulls_lowest, nulls_highest) = (nulls_lowest?, nulls_highest?);
        chosen(input, input.output(), |row, kept| {
            let [ascends, nulls_first] =
                [flags.first(), flags.last()].map(|flag| flag.is_none_or(|flag| flag(row) != 0));
            let (order, start) = (if ascends == nulls_first { &nulls_lowest } else { &nulls_highest }, kept.len());
            kept.extend(indexes(row));
            kept[start..].sort_unstable_by(|&a, &b| {
                if ascends { order(a as usize, b as usize) } else { order(b as usize, a as usize) }
            });
        })
    })
}

fn join(call: Call) -> Result<Expr> {
    if !element_type(&call).is_text() {
        return Err(call.mismatch().hint("cast the array to ARRAY<STRING>").into());
    }
    call.returns(Type::STRING, |input| {
        let (texts, range, separator) = (input[0].elements().as_string::<i32>(), input[0].ranges(), input[1].bytes());
        let null = input.operands.get(2).map(|null| null.bytes());
        input.output().bytes(|row, out| {
            let part = |index| {
                if texts.is_valid(index) {
                    Some(texts.value(index).as_bytes())
                } else {
                    null.as_ref().map(|null| null(row))
                }
            };
            write_joined(out, range(row).filter_map(part), separator(row))
        })
    })
}
