//! Functions about values and the server, that need no catalog.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, StringArray};
use arrow::datatypes::{DataType, Float64Type};
use async_trait::async_trait;
use datafusion::common::not_impl_err;
use datafusion::error::Result;
use datafusion::logical_expr::async_udf::{AsyncScalarUDF, AsyncScalarUDFImpl};
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};

use super::Function;
use super::Parameter::{Any, Double, Numeric};
use crate::function::{Call, function};
use crate::kernel::{append, or_null};
use crate::postgres::Special;
use crate::text::{POWERS_OF_TEN, write_decimal};
use crate::types::Type;

pub(super) const FUNCTIONS: &[Function] = &[
    function("pg_typeof", &[Any], type_of),
    function("bool", &[Any], cast),
    function("int2", &[Any], cast),
    function("int4", &[Any], cast),
    function("int8", &[Any], cast),
    function("float4", &[Any], cast),
    function("float8", &[Any], cast),
    function("oid", &[Any], cast),
    function("text", &[Any], cast),
    function("name", &[Any], cast),
    function("timestamptz", &[Any], cast),
    function("date", &[Any], cast),
    function("pg_size_pretty", &[Numeric], pretty_size),
    function("pg_sleep", &[Double], |call| {
        let sleep = Sleep(Signature::exact(vec![DataType::Float64], Volatility::Volatile));
        Ok(AsyncScalarUDF::new(Arc::new(sleep)).into_scalar_udf().call(call.args))
    }),
];

/// A type's name, called as a function.
fn cast(mut call: Call) -> Result<Expr> {
    let [value] = call.take();
    call.binder.cast(value, &Type::of_postgres_name(call.name).unwrap_or(Type::STRING))
}

/// The argument stays in the plan, where an aggregate in it still groups the query.
fn type_of(call: Call) -> Result<Expr> {
    let oid = i64::from(call.types[0].oid());
    call.returns(Type::Postgres(Special::RegType), move |input| {
        input.output_nulled_by(&[]).values(|_| Some(oid), or_null)
    })
}

/// In the first unit of which there are fewer than 10,240.
fn pretty_size(call: Call) -> Result<Expr> {
    let (_, scale) = call.types[0].digits().unwrap_or_default();
    call.returns(Type::STRING, move |input| {
        let size = input[0].unscaled();
        input.output().bytes(|row, out| {
            let bytes = size(row) / POWERS_OF_TEN[usize::from(scale)];
            if bytes.abs() < 10_240 {
                write_decimal(out, size(row), scale);
                return append(out, " bytes");
            }
            let count = |power: usize| (bytes / (1 << (10 * power + 9)) + bytes.signum()) / 2;
            let power = (0..4).find(|&power| count(power).abs() < 10_240).unwrap_or(4);
            append(out, format!("{} {}", count(power), ["kB", "MB", "GB", "TB", "PB"][power]))
        })
    })
}

/// Waits for each row, without holding a thread. Dropping the query ends the wait. Its `void` is empty text.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Sleep(Signature);

impl ScalarUDFImpl for Sleep {
    fn name(&self) -> &str {
        "pg_sleep"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        not_impl_err!("pg_sleep outside the select list or the WHERE clause of a query that ends")
    }
}

#[async_trait]
impl AsyncScalarUDFImpl for Sleep {
    async fn invoke_async_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let seconds = args.args[0].to_array(args.number_rows)?;
        let seconds = seconds.as_primitive::<Float64Type>();
        let total: f64 = seconds.iter().flatten().map(|seconds| seconds.max(0.0)).sum();
        tokio::time::sleep(Duration::try_from_secs_f64(total).unwrap_or(Duration::MAX)).await;
        Ok(ColumnarValue::Array(Arc::new(seconds.iter().map(|seconds| seconds.map(|_| "")).collect::<StringArray>())))
    }
}
