//! Functions that users define, in SQL or in Rust.

use std::error::Error;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::DFSchema;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::create_physical_expr;

use crate::binder::Binder;
use crate::coercion::is_assignable;
use crate::error::{FaultKind, mismatch};
use crate::kernel::{Input, Notation, Operation, nested};
use crate::postgres::is_untyped_text;
use crate::types::Type;

type Body = dyn Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync;

/// A scalar function over whole columns.
#[derive(Clone)]
pub struct UserFunction {
    name: String,
    parameters: Vec<Type>,
    schema: SchemaRef,
    result: Type,
    is_volatile: bool,
    body: Arc<Body>,
}

impl UserFunction {
    /// `body` gets a column for each parameter, held as [`Type::data_type`] says and with its NULLs, and gives a value
    /// for each row. It must give the same result for the same arguments, or else be [`UserFunction::volatile`].
    pub fn new(
        name: &str,
        parameters: &[(&str, Type)],
        result: Type,
        body: impl Fn(&RecordBatch) -> Result<ArrayRef, Box<dyn Error + Send + Sync>> + Send + Sync + 'static,
    ) -> UserFunction {
        let (name, data_type) = (name.to_lowercase(), result.data_type());
        let failed = format!("the function {name} has failed");
        let checked = move |args: &RecordBatch| {
            let problem = match body(args) {
                Ok(values) if (values.len(), values.data_type()) == (args.num_rows(), &data_type) => return Ok(values),
                Ok(values) => format!(
                    "it gave {} of {}, not {} of {data_type}",
                    values.len(),
                    values.data_type(),
                    args.num_rows()
                ),
                Err(error) => match error.downcast::<DataFusionError>() {
                    // It has a kind of its own.
                    Ok(error) if matches!(*error, DataFusionError::External(_)) => return Err(*error),
                    Ok(error) => error.to_string(),
                    Err(error) => error.to_string(),
                },
            };
            Err(FaultKind::InvalidValue.with(format!("{failed}: {problem}")).into())
        };
        UserFunction {
            name,
            parameters: parameters.iter().map(|(_, of)| of.clone()).collect(),
            schema: Arc::new(Schema::new(Vec::from_iter(parameters.iter().map(|(name, of)| of.field(name))))),
            result,
            is_volatile: false,
            body: Arc::new(checked),
        }
    }

    /// A function that is called for every row, even with constant arguments.
    pub fn volatile(self) -> UserFunction {
        UserFunction { is_volatile: true, ..self }
    }

    /// In lower case.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Binder<'_> {
    /// The function whose parameters are this binder's columns. A call computes each argument once, unlike a macro.
    pub fn define(&self, name: &str, body: Expr, result: &Type) -> Result<UserFunction> {
        let of = self.type_of(&body)?;
        if !is_assignable(&of, result) {
            let fault =
                FaultKind::TypeMismatch.with(format!("the function {name} returns {result}, but its body is {of}"));
            return Err(fault.hint("convert it with CAST").into());
        }
        let (body, schema): (_, &DFSchema) = (self.cast(body, result)?, self.schema);
        let physical = create_physical_expr(&body, schema, &Default::default(), &Default::default())?;
        Ok(UserFunction {
            name: name.to_lowercase(),
            parameters: schema.fields().iter().map(|field| Type::of(field)).collect::<Result<_, _>>()?,
            schema: Arc::clone(schema.inner()),
            result: result.clone(),
            is_volatile: body.is_volatile(),
            body: Arc::new(move |args| physical.evaluate(args)?.into_array(args.num_rows())),
        })
    }

    /// An argument is converted as INSERT would convert it.
    pub fn call_user(&self, function: &UserFunction, args: Vec<Expr>) -> Result<Expr> {
        let (types, UserFunction { name, parameters, schema, result, is_volatile, body }) =
            (self.types_of(&args)?, function.clone());
        let fits = |((arg, of), wanted)| is_assignable(of, wanted) || self.is_postgres() && is_untyped_text(arg);
        if args.len() != parameters.len() || !args.iter().zip(&types).zip(&parameters).all(fits) {
            let wanted: Vec<_> = parameters.iter().map(Type::to_string).collect();
            return Err(mismatch(&name, &types).hint(format!("use {name}({})", wanted.join(", "))).into());
        }
        let args = args.into_iter().zip(&parameters).map(|(arg, of)| self.cast(arg, of)).collect::<Result<_>>()?;
        let kernel = move |input: &Input| {
            let columns =
                input.operands.iter().map(|arg| nested::as_column(*arg, input.rows)).collect::<Result<_>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(input.rows));
            body(&RecordBatch::try_new_with_options(Arc::clone(&schema), columns, &options)?)
        };
        // The schema's name keeps it apart from a built-in function of PostgreSQL's.
        let operation = Operation::new(format!("public.{name}"), Notation::Function, result, kernel);
        Ok(if is_volatile { operation.volatile_by_row(args) } else { operation.apply(args) })
    }
}
