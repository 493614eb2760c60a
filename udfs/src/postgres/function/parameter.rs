//! Which arguments a function takes, and how PostgreSQL converts them without being asked.

use datafusion::error::Result;
use datafusion::logical_expr::Expr;

use super::Function;
use crate::binder::Binder;
use crate::function::text_literal;
use crate::postgres::common_type;
use crate::types::Type;

/// A family of types that a function takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    Any,
    /// The elements and the arrays of one call are brought to a common type.
    Element,
    Array,
    Boolean,
    Integer,
    /// A DECIMAL, to which an integer is cast.
    Numeric,
    /// Any number, cast to DOUBLE.
    Double,
    /// Any number, as it is.
    Number,
    Text,
    /// An array of text.
    Texts,
    Bytes,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Interval,
    /// A `jsonb`, or a ROW, MAP or nested array as it is.
    Jsonb,
}

/// How far an argument is from a parameter.
const EXACT: u32 = 0;
const READ: u32 = 1;
const CAST: u32 = 2;
const GENERIC: u32 = 3;
const DECAY: u32 = 4;

pub(super) struct Argument {
    /// A text literal, NULL and an untyped parameter have no type: they take the one that is wanted.
    of: Option<Type>,
    /// Whether it is a literal that spells no array, which `||` had better take for an element.
    is_word: bool,
}

impl Argument {
    pub fn new(arg: &Expr, of: &Type) -> Self {
        let literal = text_literal(arg).filter(|_| of.is_text());
        let is_word = literal.is_some_and(|text| !text.trim_start().starts_with('{'));
        Argument { of: (*of != Type::Null && literal.is_none()).then(|| of.clone()), is_word }
    }

    pub fn type_name(&self) -> String {
        self.of.as_ref().map_or("unknown".to_owned(), Type::postgres_name)
    }
}

impl Parameter {
    /// How far a type is from this family, and what it is cast to.
    fn fit(self, of: &Type) -> Option<(u32, Type)> {
        let exact_if = |is_member: bool| is_member.then(|| (EXACT, of.clone()));
        let fit = match (self, of) {
            (Parameter::Any | Parameter::Element, _) => Some((GENERIC, of.clone())),
            (Parameter::Array, _) => exact_if(matches!(of, Type::Array(_))),
            (Parameter::Boolean, _) => exact_if(*of == Type::Boolean),
            (Parameter::Integer, _) => exact_if(of.is_integer()),
            (Parameter::Numeric, Type::Decimal(..)) | (Parameter::Double, Type::Double) => exact_if(true),
            (Parameter::Numeric, _) => of.digits().map(|(precision, _)| (CAST, Type::Decimal(precision, 0))),
            (Parameter::Double, _) => of.is_number().then_some((CAST, Type::Double)),
            (Parameter::Number, _) => exact_if(of.is_number()),
            (Parameter::Text, _) => exact_if(of.is_text()),
            (Parameter::Texts, _) => exact_if(matches!(of, Type::Array(element) if element.is_text())),
            (Parameter::Bytes, _) => exact_if(of.is_bytes()),
            (Parameter::Date, _) => exact_if(*of == Type::Date),
            (Parameter::Time, _) => exact_if(matches!(of, Type::Time(_))),
            (Parameter::Timestamp, Type::Date) | (Parameter::Timestamptz, Type::Date | Type::Timestamp(_)) => {
                Some((CAST, self.usual()))
            }
            (Parameter::Timestamp, _) => exact_if(matches!(of, Type::Timestamp(_))),
            (Parameter::Timestamptz, _) => exact_if(matches!(of, Type::TimestampLtz(_))),
            (Parameter::Interval, _) => (of.is_interval() || *of == Type::INTERVAL).then_some((EXACT, Type::INTERVAL)),
            (Parameter::Jsonb, _) => exact_if(of.is_jsonb()),
        };
        let decayed = || Some(of.decayed()).filter(|plain| plain != of).and_then(|plain| self.fit(&plain));
        fit.or_else(|| decayed().map(|(distance, to)| (distance + DECAY, to)))
    }

    /// The type that an argument without one takes.
    fn usual(self) -> Type {
        match self {
            Parameter::Any | Parameter::Element | Parameter::Text => Type::STRING,
            Parameter::Array | Parameter::Texts => Type::array(Type::STRING),
            Parameter::Boolean => Type::Boolean,
            Parameter::Integer => Type::Int,
            Parameter::Numeric => Type::NUMERIC,
            Parameter::Double | Parameter::Number => Type::Double,
            Parameter::Bytes => Type::BYTES,
            Parameter::Date => Type::Date,
            Parameter::Time => Type::Time(3),
            Parameter::Timestamp => Type::Timestamp(6),
            Parameter::Timestamptz => Type::TimestampLtz(6),
            Parameter::Interval => Type::INTERVAL,
            Parameter::Jsonb => Type::JSONB,
        }
    }

    /// Its type where the call's elements are of type `element`, if it depends on that.
    fn holding(self, element: &Type) -> Option<Type> {
        match self {
            Parameter::Element => Some(element.clone()),
            Parameter::Array => Some(Type::array(element.clone())),
            _ => None,
        }
    }
}

/// How far the arguments are from a form, if it takes them at all.
pub(super) fn distance(form: &Function, arguments: &[Argument]) -> Option<u32> {
    if !form.takes(arguments.len()) {
        return None;
    }
    let distances = arguments.iter().zip(form.each_parameter()).map(|(argument, parameter)| match &argument.of {
        Some(of) => Some(parameter.fit(of)?.0),
        None if *parameter == Parameter::Text => Some(EXACT),
        None if matches!(parameter, Parameter::Any | Parameter::Element) => Some(GENERIC),
        None if *parameter == Parameter::Array && argument.is_word => Some(DECAY),
        None => Some(READ),
    });
    element_type(form, arguments.iter().map(|argument| argument.of.as_ref())).and(distances.sum())
}

/// The type that the call's elements, and the elements of its arrays, have in common.
fn element_type<'a>(form: &Function, types: impl Iterator<Item = Option<&'a Type>>) -> Option<Type> {
    let elements =
        types.zip(form.each_parameter()).filter_map(|(of, parameter)| match (parameter, parameter.fit(of?)?) {
            (Parameter::Element, (_, element)) => Some(element),
            (Parameter::Array, (_, Type::Array(element))) => Some(*element),
            _ => None,
        });
    let common = common_type(&elements.collect::<Vec<_>>())?;
    Some(if common == Type::Null { Type::STRING } else { common })
}

/// Casts the arguments to the types of a form that takes them.
pub(super) fn convert(binder: &Binder, form: &Function, args: Vec<Expr>, arguments: &[Argument]) -> Result<Vec<Expr>> {
    // A literal is read in the widest type of the family, so that it loses no digit or character.
    let known = element_type(form, arguments.iter().map(|argument| argument.of.as_ref()));
    let widest = known.clone().and_then(|of| if of.is_nested() { Some(of) } else { Type::of_oid(of.oid()) });
    let typed = args.into_iter().zip(arguments).zip(form.each_parameter()).map(|((arg, argument), parameter)| {
        let to = match &argument.of {
            // A vector of the catalog keeps its type where it can, which tells that it counts from 0.
            Some(of) if *parameter == Parameter::Array => Some(of.clone()),
            Some(of) => parameter.fit(of).map(|(_, to)| to),
            None if binder.type_of(&arg)? == Type::Null => {
                known.as_ref().and_then(|element| parameter.holding(element))
            }
            None => widest.as_ref().and_then(|element| parameter.holding(element)),
        };
        binder.cast(arg, &to.unwrap_or(parameter.usual()))
    });
    let args = typed.collect::<Result<Vec<_>>>()?;
    let element = element_type(form, binder.types_of(&args)?.iter().map(Some));
    let unified = args.into_iter().zip(form.each_parameter()).map(|(arg, parameter)| {
        match element.as_ref().and_then(|element| parameter.holding(element)) {
            Some(to) => binder.widen(arg, &to),
            None => Ok(arg),
        }
    });
    unified.collect()
}
