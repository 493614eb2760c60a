//! Functions that look into JSON.
//!
//! A call that finds nothing to give has missed. Under a lax path that is mostly for `ON EMPTY` to answer, and under a
//! strict one for `ON ERROR`.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{Expr, lit};

use crate::cast::{describe, try_from_text};
use crate::error::FaultKind;
use crate::function::Parameter::{Any, Boolean, Text};
use crate::function::pattern::Patterns;
use crate::function::{Call, Function, function};
use crate::kernel::{Input, Operand, Output, append, check_room, nested};
use crate::text::json::{Document, Kind, Malformed, Path, ROOT, Search};
use crate::types::Type;

pub(in crate::function) const FUNCTIONS: &[Function] = &[
    function("IS JSON", &[Text, Text], is_json).written("text IS [NOT] JSON [VALUE | SCALAR | ARRAY | OBJECT]").about("Whether the text is such JSON. It is never NULL."),
    function("JSON_EXISTS", &[Text, Text, Boolean, Boolean], exists).optional(2).written("JSON_EXISTS(text, path [{TRUE | FALSE | UNKNOWN | ERROR} ON ERROR])").about("Whether the path leads to something other than null."),
    function("JSON_VALUE", &[Text, Text, Any, Boolean, Any, Boolean, Any], value).optional(5).written("JSON_VALUE(text, path [RETURNING type] [{NULL | ERROR | DEFAULT any} ON {EMPTY | ERROR}]...)").about("The scalar at the path. One that is not of the type is an error for `ON ERROR`."),
    function("JSON_QUERY", &[Text, Text, Any, Text, Text, Text], query).optional(4).written("JSON_QUERY(text, path [RETURNING ARRAY<STRING>] [{WITHOUT | WITH [[UN]CONDITIONAL]} [ARRAY] WRAPPER] [{NULL | EMPTY ARRAY | EMPTY OBJECT | ERROR} ON {EMPTY | ERROR}]...)").about("The array or object at the path, with its keys in order."),
];

/// Its number is the position of its clause among those two.
#[derive(Clone, Copy)]
enum Miss {
    Empty,
    Error,
}

/// Reads a row's JSON into the search, and gives what is at its path, and what kind of miss that would be.
fn finder<'a>(
    input: &Input<'a>,
    paths: &Patterns<Path>,
) -> impl FnMut(usize, &mut Search<'a>) -> Result<(Option<usize>, Miss)> + use<'a> {
    let (text, mut paths) = (input[0].text(), paths.of(input[1]));
    move |row, search| {
        let path = paths.at(row)?;
        let (found, is_forgiven) = match search.document.read(text(row)) {
            // As in Flink, what follows the first value does not count.
            Ok(()) | Err(Malformed::Trailing(_)) => (search.find(path)?, search.forgives(path)),
            Err(_) => (None, path.is_lax),
        };
        Ok((found, if is_forgiven { Miss::Empty } else { Miss::Error }))
    }
}

fn raised(input: &Input, row: usize, wanted: &str) -> DataFusionError {
    let [json, path] = [input[0], input[1]].map(|text| describe(text, row, &Type::STRING));
    FaultKind::InvalidValue.with(format!("the path {path} leads to no {wanted} in {json}")).into()
}

fn is_true(flag: Operand) -> impl Fn(usize) -> bool {
    let (is_valid, value) = (flag.validity(), flag.integers());
    move |row| is_valid(row) && value(row) != 0
}

/// A result that is NULL where the JSON or the path is.
fn output(input: &Input) -> Output {
    input.output_nulled_by(&input.operands[..2])
}

/// The second argument is the kind that is asked for.
fn is_json(call: Call) -> Result<Expr> {
    let is_wanted: fn(Kind) -> bool = match call.word(1)?.as_str() {
        "SCALAR" => Kind::is_scalar,
        "ARRAY" => |kind| kind == Kind::Array,
        "OBJECT" => |kind| kind == Kind::Object,
        _ => |_| true,
    };
    call.returns(Type::Boolean, move |input| {
        let (is_valid, text, mut document) = (input[0].validity(), input[0].text(), Document::default());
        let is_json = |row| is_valid(row) && document.read(text(row)).is_ok() && is_wanted(document.kind(ROOT));
        input.output_nulled_by(&[]).booleans(is_json)
    })
}

/// The further arguments are whether an error is raised, and else its answer.
fn exists(mut call: Call) -> Result<Expr> {
    call.args.resize(4, lit(false));
    let paths = Patterns::new(&call.args[1], Path::new)?;
    call.returns(Type::Boolean, move |input| {
        let (mut find, mut search) = (finder(input, &paths), Search::default());
        let (raises, has_answer, answer) = (is_true(input[2]), input[3].validity(), input[3].integers());
        output(input).try_booleans(|row| match find(row, &mut search)? {
            (found @ Some(_), _) | (found, Miss::Empty) => Ok(Some(found.is_some())),
            _ if raises(row) => Err(raised(input, row, "value")),
            _ => Ok(has_answer(row).then(|| answer(row) != 0)),
        })
    })
}

/// The third argument is a NULL of the result's type. Then each kind of miss has whether it is raised, and its default.
fn value(mut call: Call) -> Result<Expr> {
    let (paths, zone) = (Patterns::new(&call.args[1], Path::new)?, call.binder.environment.zone);
    let of = call.types.get(2).filter(|of| **of != Type::Null).cloned().unwrap_or(Type::STRING);
    if !matches!(call.args.len(), 2 | 7) || of.is_nested() || of.is_interval() || of.has_special() {
        return Err(FaultKind::TypeMismatch.with(format!("JSON_VALUE cannot return {of}")).into());
    }
    for default in call.args.iter_mut().skip(4).step_by(2) {
        *default = call.binder.cast(std::mem::take(default), &of)?;
    }
    call.returns_in(zone, of.clone(), move |input| {
        let (mut find, mut search, mut misses) = (finder(input, &paths), Search::default(), vec![None; input.rows]);
        let texts = output(input).typed(DataType::Utf8).optional_bytes(|row, out| {
            let (found, miss) = find(row, &mut search)?;
            let scalar = found.filter(|found| search.document.kind(*found).is_scalar());
            misses[row] = scalar.is_none().then_some(miss);
            Ok(scalar.map(|scalar| search.document.write_bare(scalar, out)))
        })?;
        let values = if of.is_text() { Arc::clone(&texts) } else { try_from_text(&texts, &of, zone)? };
        let [_, _, _, on_empty, if_empty, on_error, if_error] = input.operands[..] else { return Ok(values) };
        let miss = |row: usize| misses[row].or((texts.is_valid(row) && values.is_null(row)).then_some(Miss::Error));
        let raises = [is_true(on_empty), is_true(on_error)];
        if let Some(row) = (0..input.rows).find(|row| miss(*row).is_some_and(|miss| raises[miss as usize](*row))) {
            return Err(raised(input, row, &format!("value of the type {of}")));
        }
        let cells = (0..input.rows).map(|row| (miss(row).map_or(2, |miss| miss as usize), row));
        nested::gather(&[if_empty, if_error, Operand::column(&values)], cells)
    })
}

/// The third argument is a NULL of the result's type. The others are the words of the wrapper and of each kind of miss.
fn query(call: Call) -> Result<Expr> {
    let paths = Patterns::new(&call.args[1], Path::new)?;
    let (wrapper, answers) = (call.word(3)?, [call.word(4)?, call.word(5)?]);
    let of = match call.types.get(2) {
        None | Some(Type::Null) => Type::STRING,
        Some(of @ Type::VarChar(_)) => of.clone(),
        Some(of) if *of == Type::array(Type::STRING) && !answers.iter().any(|answer| answer == "EMPTY OBJECT") => {
            of.clone()
        }
        Some(of) => return Err(FaultKind::TypeMismatch.with(format!("this JSON_QUERY cannot return {of}")).into()),
    };
    let query = Query { paths, wrapper, answers, is_array: !of.is_text() };
    call.returns(of, move |input| if query.is_array { query.arrays(input) } else { query.texts(input) })
}

struct Query {
    paths: Patterns<Path>,
    wrapper: String,
    answers: [String; 2],
    is_array: bool,
}

impl Query {
    /// What a row gives, if `found` is at its path.
    fn result(
        &self,
        input: &Input,
        row: usize,
        (found, miss): (Option<usize>, Miss),
        document: &mut Document,
    ) -> Result<Option<usize>> {
        let wrapped = found.map(|found| match (self.wrapper.as_str(), document.kind(found)) {
            ("CONDITIONAL", Kind::Array) => found,
            ("CONDITIONAL" | "UNCONDITIONAL", _) => document.gather(Kind::Array, &[found]),
            _ => found,
        });
        let is_wanted = |kind| kind == Kind::Array || kind == Kind::Object && !self.is_array;
        match (wrapped.filter(|found| is_wanted(document.kind(*found))), self.answers[miss as usize].as_str()) {
            (None, "ERROR") => Err(raised(input, row, if self.is_array { "array" } else { "array or object" })),
            (None, "EMPTY ARRAY") => Ok(Some(document.gather(Kind::Array, &[]))),
            (None, "EMPTY OBJECT") => Ok(Some(document.gather(Kind::Object, &[]))),
            (found, _) => Ok(found),
        }
    }

    fn texts(&self, input: &Input) -> Result<ArrayRef> {
        let (mut find, mut search) = (finder(input, &self.paths), Search::default());
        output(input).optional_bytes(|row, out| {
            let found = find(row, &mut search)?;
            Ok(self.result(input, row, found, &mut search.document)?.map(|found| search.document.write(found, out)))
        })
    }

    fn arrays(&self, input: &Input) -> Result<ArrayRef> {
        let (mut find, mut search) = (finder(input, &self.paths), Search::default());
        let (written, mut elements) = (RefCell::new(Vec::new()), Vec::new());
        let push = |row, places: &mut Vec<Option<Range<usize>>>| {
            let (found, written) = (find(row, &mut search)?, &mut *written.borrow_mut());
            let Some(array) = self.result(input, row, found, &mut search.document)? else { return Ok(false) };
            elements.extend(search.document.children(array));
            for element in elements.drain(..) {
                let start = written.len();
                search.document.write_bare(element, written);
                places.push((search.document.kind(element) != Kind::Null).then_some(start..written.len()));
            }
            check_room(written, 0).map(|()| true)
        };
        output(input).lists(push, |places| {
            let (texts, written) = (Output::new(places.len(), None, DataType::Utf8), written.borrow());
            texts.optional_bytes(|at, out| places[at].clone().map(|place| append(out, &written[place])).transpose())
        })
    }
}
