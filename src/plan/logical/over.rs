//! The window of a call with OVER.

use arrow::datatypes::IntervalMonthDayNano;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    Expr as Bound, SortExpr, WindowFrame as Frame, WindowFrameBound as Edge, WindowFrameUnits as Units,
};
use rillway_udfs::mark::as_millis;
use rillway_udfs::{Binder, Over};

use super::order::by_length;
use crate::error::{Code, Error, Result};
use crate::sql::ast::*;
use crate::sql::{matching, place};

/// A window without its expressions: the keys of its partition, those of its order, and the distances of its frame.
#[derive(Debug)]
pub struct Layout {
    partition: usize,
    order: Vec<OrderByOptions>,
    frame: Option<WindowFrame>,
}

/// Spells out a window that is, or builds on, one that a WINDOW clause names.
pub fn resolve(window: WindowType, named: &[NamedWindowDefinition]) -> Result<WindowSpec> {
    let (name, own) = match window {
        WindowType::NamedWindow(name) => (name, None),
        WindowType::WindowSpec(mut spec) => match spec.window_name.take() {
            Some(name) => (name, Some(spec)),
            None => return Ok(spec),
        },
    };
    let Some(&at) = matching(&name, named.iter().map(|definition| definition.0.value.as_str()).zip(0..)).first() else {
        return Err(Code::UndefinedObject
            .with(format!("window {} is not defined", name.value))
            .at(place(name.span.start)));
    };
    // A definition sees only those before it.
    let mut spec = match named[at].1.clone() {
        NamedWindowExpr::NamedWindow(other) => resolve(WindowType::NamedWindow(other), &named[..at])?,
        NamedWindowExpr::WindowSpec(spec) => resolve(WindowType::WindowSpec(spec), &named[..at])?,
    };
    if let Some(WindowSpec { partition_by, order_by, window_frame, .. }) = own {
        if !partition_by.is_empty() || spec.window_frame.is_some() || !order_by.is_empty() && !spec.order_by.is_empty()
        {
            return Err(Code::InvalidQuery
                .with(format!("window {} cannot be overridden", name.value))
                .at(place(name.span.start)));
        }
        spec.order_by.extend(order_by);
        spec.window_frame = window_frame;
    }
    Ok(spec)
}

pub fn sort_key(key: Bound, options: &OrderByOptions, binder: &Binder) -> SortExpr {
    let ascending = options.sort != Some(OrderBySort::Desc);
    key.sort(ascending, options.nulls_first.unwrap_or(ascending != binder.is_postgres()))
}

fn distances(frame: &Option<WindowFrame>) -> impl Iterator<Item = &Expr> {
    let bounds = frame.iter().flat_map(|frame| std::iter::once(&frame.start_bound).chain(&frame.end_bound));
    bounds.filter_map(|bound| match bound {
        WindowFrameBound::Preceding(distance) | WindowFrameBound::Following(distance) => distance.as_deref(),
        WindowFrameBound::CurrentRow => None,
    })
}

impl Layout {
    /// Moves the window's expressions to the end of `args`.
    pub fn of(spec: WindowSpec, args: &mut Vec<Expr>) -> Layout {
        let (keys, order): (Vec<_>, _) = spec.order_by.into_iter().map(|key| (key.expr, key.options)).unzip();
        let partition = spec.partition_by.len();
        args.extend(spec.partition_by.into_iter().chain(keys).chain(distances(&spec.window_frame).cloned()));
        Layout { partition, order, frame: spec.window_frame }
    }

    /// Takes them back, once they are bound.
    pub fn bind(&self, args: &mut Vec<Bound>, binder: &Binder) -> Result<Over> {
        let count = self.partition + self.order.len() + distances(&self.frame).count();
        let mut own = args.split_off(args.len() - count).into_iter();
        let partition = own.by_ref().take(self.partition).collect();
        let order =
            self.order.iter().zip(own.by_ref()).map(|(options, key)| by_length(sort_key(key, options, binder), binder));
        let order: Vec<_> = order.collect::<Result<_, _>>()?;
        let Some(frame) = &self.frame else {
            return Ok(Over { frame: Frame::new((!order.is_empty()).then_some(false)), partition, order });
        };
        let units = match frame.units {
            WindowFrameUnits::Rows => Units::Rows,
            WindowFrameUnits::Range if !order.is_empty() => Units::Range,
            _ => return Err(Error::unsupported("a frame of GROUPS, or a RANGE without ORDER BY,")),
        };
        let mut value = |distance: &Option<Box<Expr>>| match distance.as_ref().and_then(|_| own.next()) {
            Some(distance) => measure(distance, units, &order, binder),
            None => Ok(ScalarValue::UInt64(None)),
        };
        let mut edge = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::CurrentRow => Ok(Edge::CurrentRow),
            WindowFrameBound::Preceding(distance) => value(distance).map(Edge::Preceding),
            WindowFrameBound::Following(distance) => value(distance).map(Edge::Following),
        };
        let (start, end) = (edge(&frame.start_bound)?, frame.end_bound.as_ref().map_or(Ok(Edge::CurrentRow), edge)?);
        match (&start, &end) {
            (Edge::Following(far), _) | (_, Edge::Preceding(far)) if far.is_null() => {}
            (Edge::Following(_), Edge::CurrentRow) | (Edge::Following(_) | Edge::CurrentRow, Edge::Preceding(_)) => {}
            _ => return Ok(Over { partition, order, frame: Frame::new_bounds(units, start, end) }),
        }
        Err(Code::InvalidQuery.with("a frame cannot start after its end"))
    }
}

/// A distance, in the type that DataFusion wants for it.
fn measure(distance: Bound, units: Units, order: &[SortExpr], binder: &Binder) -> Result<ScalarValue> {
    let is_negative = |value: &ScalarValue| ScalarValue::new_zero(&value.data_type()).is_ok_and(|zero| *value < zero);
    let (of, constant) =
        (binder.type_of(&distance)?, distance.as_literal().filter(|own| !own.is_null() && !is_negative(own)));
    let key = if let [key] = order { Some(binder.type_of(&key.expr)?) } else { None };
    let value = match (units, key, constant) {
        (Units::Rows, _, Some(rows)) if of.is_integer() => rows.cast_to(&arrow::datatypes::DataType::UInt64).ok(),
        (Units::Range, Some(key), Some(_)) if key.is_timestamp() || key == rillway_udfs::Type::Date => {
            let nanos = as_millis(&distance).and_then(|millis| millis.checked_mul(1_000_000));
            nanos.map(|nanos| ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano::new(0, 0, nanos))))
        }
        (Units::Range, Some(key), Some(_))
            if key.is_number() && (of.is_integer() || of.is_number() && !key.is_integer()) =>
        {
            binder.cast(distance, &key)?.as_literal().cloned()
        }
        _ => None,
    };
    value.ok_or_else(|| {
        Code::InvalidQuery.with("a frame's distance must be a constant that is not negative").hint(
            "ROWS takes a whole number; RANGE needs one key in ORDER BY, and takes a number or an interval of days to seconds",
        )
    })
}
