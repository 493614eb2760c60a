//! A small SQL front end for the binder.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;
use chrono_tz::Tz;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::{Case, Expr, Like, Operator, binary_expr, ident, lit};
use datafusion::physical_expr::create_physical_expr;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::sqlparser::ast::{self, Expr as Sql};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use crate::*;

pub struct Table {
    pub batch: RecordBatch,
    pub schema: DFSchema,
}

impl Table {
    pub fn of(columns: Vec<(&str, Type, ArrayRef)>, rows: usize) -> Table {
        let schema = Schema::new(columns.iter().map(|(name, of, _)| of.field(name)).collect::<Vec<_>>());
        let arrays = columns.into_iter().map(|(_, _, array)| array).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::new(schema.clone()), arrays, &options).unwrap();
        Table { batch, schema: schema.try_into().unwrap() }
    }

    /// Each column is a name and an array literal.
    pub fn new(columns: &[(&str, &str)]) -> Table {
        let empty = Table::of(vec![], 1);
        let columns: Vec<_> = columns
            .iter()
            .map(|&(name, values)| {
                let values = empty.bind(values).unwrap();
                let Ok(Type::Array(of)) = empty.binder().type_of(&values) else { panic!("{name} is no array") };
                (name, *of, empty.evaluate(&values).unwrap().as_list::<i32>().value(0))
            })
            .collect();
        let rows = columns.first().map_or(1, |column| column.2.len());
        Table::of(columns, rows)
    }

    pub fn binder(&self) -> Binder<'_> {
        Binder {
            schema: &self.schema,
            environment: Environment { zone: Tz::America__New_York, now: Some(0), dialect: crate::Dialect::Flink },
        }
    }

    pub fn bind(&self, sql: &str) -> Result<Expr> {
        bind(&self.binder(), &Parser::new(&GenericDialect).try_with_sql(sql).unwrap().parse_expr().unwrap())
    }

    /// Runs `expr` with no coercion or optimisation.
    pub fn evaluate(&self, expr: &Expr) -> Result<ArrayRef> {
        let physical = create_physical_expr(expr, &self.schema, &Default::default(), &Default::default())?;
        physical.evaluate(&self.batch)?.into_array(self.batch.num_rows())
    }

    /// Checks lines of `expression => TYPE: value | value`, or `expression => error: words of the message`.
    pub fn check(&self, lines: &str) {
        let mut wrong = Vec::new();
        for (sql, expected) in lines.lines().filter_map(|line| line.trim().split_once(" => ")) {
            let actual = self.answer(sql).unwrap_or_else(|error| format!("error: {error}"));
            let is_right = match expected.strip_prefix("error: ") {
                Some(words) => actual.starts_with("error: ") && actual.contains(words),
                None => actual == expected,
            };
            if !is_right {
                wrong.push(format!("{sql} => {actual}"));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    pub fn answer(&self, sql: &str) -> Result<String> {
        let expr = self.bind(sql)?;
        let of = self.binder().type_of(&expr)?;
        let context = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1));
        let batches = block_on(context.read_batch(self.batch.clone())?.select([expr.clone().alias("x")])?.collect())?;
        let answer = show(&of, batches[0].column(0))?;
        if !expr.exists(|node| Ok(matches!(node, Expr::AggregateFunction(_))))? {
            assert_eq!(answer, show(&of, &self.evaluate(&expr)?)?, "optimising changes {sql}");
        }
        Ok(answer)
    }
}

/// A plan of one partition in memory needs no runtime.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}

fn show(of: &Type, values: &ArrayRef) -> Result<String> {
    let table = Table::of(vec![("x", of.clone(), Arc::clone(values))], values.len());
    let text = table.evaluate(&table.bind("CAST(x AS STRING)")?)?;
    let values: Vec<_> = text.as_string::<i32>().iter().map(|value| value.unwrap_or("NULL")).collect();
    Ok(format!("{of}: {}", values.join(" | ")))
}

fn bind(binder: &Binder, sql: &Sql) -> Result<Expr> {
    let one = |sql: &Sql| bind(binder, sql);
    let boxed = |sql: &Sql| one(sql).map(Box::new);
    let all = |list: &[Sql]| list.iter().map(one).collect::<Result<Vec<_>>>();
    let node = match sql {
        Sql::Nested(inner) => return one(inner),
        Sql::Identifier(name) => ident(&name.value),
        Sql::Value(value) => match &value.value {
            ast::Value::Number(text, _) => number_literal(text)?,
            ast::Value::Boolean(value) => lit(*value),
            other => other.clone().into_string().map_or(lit(ScalarValue::Null), lit),
        },
        Sql::TypedString(typed) => {
            typed_literal(&typed.data_type.to_string(), &typed.value.clone().into_string().unwrap())?
        }
        Sql::Interval(interval) => {
            let [leading, trailing] =
                [&interval.leading_field, &interval.last_field].map(|unit| unit.as_ref().map(ToString::to_string));
            interval_literal(
                interval.value.to_string().trim_matches('\''),
                &leading.unwrap_or_default(),
                trailing.as_deref(),
            )?
        }
        Sql::Cast { kind: ast::CastKind::TryCast, expr, data_type, .. } => {
            return binder.try_cast(one(expr)?, &type_of(data_type));
        }
        Sql::Cast { expr, data_type, .. } => return binder.cast(one(expr)?, &type_of(data_type)),
        Sql::Array(array) => return binder.call("ARRAY", all(&array.elem)?),
        Sql::Tuple(fields) => return binder.call("ROW", all(fields)?),
        Sql::Function(function) => {
            let ast::FunctionArguments::List(list) = &function.args else {
                return binder.call(&function.name.to_string(), vec![]);
            };
            let args = list.args.iter().filter_map(|arg| match arg {
                ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(arg)) => Some(one(arg)),
                _ => None,
            });
            let (name, mut args) = (function.name.to_string().replace('`', ""), args.collect::<Result<Vec<_>>>()?);
            return match name.as_str() {
                "ITEM" => binder.item(args.remove(0), args.remove(0)),
                name if is_aggregate(name) => binder.aggregate(name, args, list.duplicate_treatment.is_some(), None),
                name => binder.call(name, args),
            };
        }
        Sql::UnaryOp { op: ast::UnaryOperator::Not, expr } => Expr::Not(boxed(expr)?),
        Sql::UnaryOp { expr, .. } => Expr::Negative(boxed(expr)?),
        Sql::BinaryOp { left, op, right } => {
            use Operator::*;
            let known = [Plus, Minus, Multiply, Divide, Modulo, Eq, NotEq, Lt, LtEq, Gt, GtEq, And, Or, StringConcat];
            let symbol = op.to_string().replace("<>", "!=");
            binary_expr(one(left)?, known.into_iter().find(|known| known.to_string() == symbol).unwrap(), one(right)?)
        }
        Sql::IsDistinctFrom(left, right) => binary_expr(one(left)?, Operator::IsDistinctFrom, one(right)?),
        Sql::InList { expr, list, negated } => one(expr)?.in_list(all(list)?, *negated),
        Sql::Between { expr, low, high, .. } => one(expr)?.between(one(low)?, one(high)?),
        Sql::Like { negated, expr, pattern, escape_char, .. } => {
            let escape = escape_char.as_ref().and_then(|quoted| quoted.to_string().chars().nth(1));
            Expr::Like(Like::new(*negated, boxed(expr)?, boxed(pattern)?, escape, false))
        }
        Sql::Case { operand, conditions, else_result, .. } => Expr::Case(Case::new(
            operand.as_deref().map(boxed).transpose()?,
            conditions.iter().map(|when| Ok((boxed(&when.condition)?, boxed(&when.result)?))).collect::<Result<_>>()?,
            else_result.as_deref().map(boxed).transpose()?,
        )),
        other => panic!("the harness cannot bind {other}"),
    };
    binder.operator(node)
}

/// The type that is spelled so, among those that the tests use.
fn type_of(sql: &ast::DataType) -> Type {
    let spelled = sql.to_string().replace(' ', "");
    let name = spelled.trim_matches('`');
    types()
        .into_iter()
        .find(|of| of.to_string().replace([' ', '`'], "") == name)
        .unwrap_or_else(|| panic!("no type {name}"))
}

pub fn types() -> Vec<Type> {
    use Type::*;
    let row = |x, y| Row(vec![("x".to_owned(), x), ("y".to_owned(), y)]);
    let mut types = vec![Null, Boolean, TinyInt, SmallInt, Int, BigInt, Float, Double];
    types.extend([Decimal(5, 2), Decimal(10, 2), Decimal(38, 0), Decimal(38, 18), Decimal(38, 38)]);
    types.extend([Char(4), VarChar(2), Type::STRING, Binary(3), Type::BYTES, IntervalMonths, IntervalMillis]);
    types.extend([
        Date,
        Time(0),
        Time(3),
        Timestamp(0),
        Timestamp(1),
        Timestamp(3),
        Timestamp(9),
        TimestampLtz(3),
        TimestampLtz(9),
    ]);
    types.extend([Type::array(Int), Type::array(VarChar(2)), row(Int, Type::STRING), row(Double, Int)]);
    types.extend([
        Type::map(Type::STRING, Type::BYTES),
        Type::map(Type::STRING, Type::STRING),
        Type::map(Int, Type::STRING),
    ]);
    types
}
