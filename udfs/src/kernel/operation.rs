//! The one UDF behind every cast, operator and function.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::{DataType, FieldRef};
use chrono_tz::Tz;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExpressionPlacement, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

use super::constant::{literal, scalar};
use super::{Input, Operand};
use crate::types::Type;

/// How SQL writes an operation's label and arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Notation {
    /// `LABEL(a, b)`
    Function,
    /// `LABEL[a, b]`
    Brackets,
    /// `(a LABEL b)`
    Infix,
    /// `LABEL(a AS type)`
    Cast,
    /// `a[b]`
    Item,
    /// `a.label`, the field at this position.
    Field(usize),
}

/// An expression whose text is longer than this goes by a digest of it.
const LONGEST_NAME: usize = 300;

type Kernel = dyn Fn(&Input) -> Result<ArrayRef> + Send + Sync;

/// A kernel, bound to its types.
///
/// DataFusion merges expressions that are equal or have the same name. So whatever a kernel captures must follow
/// from its arguments, label, notation, output type and zone.
pub(crate) struct Operation {
    label: String,
    notation: Notation,
    output: Type,
    zone: Option<Tz>,
    field: FieldRef,
    signature: Signature,
    kernel: Box<Kernel>,
    varies_by_row: bool,
    /// DataFusion spells out every part of an expression whenever it asks for the type of any, which takes cubic time.
    digest: Option<String>,
}

impl Operation {
    pub fn new(
        label: impl Into<String>,
        notation: Notation,
        output: Type,
        kernel: impl Fn(&Input) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        let label = label.into();
        let name = match notation {
            Notation::Cast => format!("{label}<{output}>"),
            Notation::Field(_) => format!("FIELD<{label}>"),
            _ => label.clone(),
        };
        let field = Arc::new(output.field(&name));
        let signature = Signature::variadic_any(Volatility::Immutable);
        Operation {
            label,
            notation,
            output,
            zone: None,
            field,
            signature,
            kernel: Box::new(kernel),
            varies_by_row: false,
            digest: None,
        }
    }

    pub fn in_zone(self, zone: Tz) -> Self {
        Operation { zone: Some(zone), ..self }
    }

    /// The expression that runs this on `args`. On literals it is a literal, unless it fails: a fault must wait for
    /// a row that meets it.
    pub fn apply(self, args: Vec<Expr>) -> Expr {
        let literals = args.iter().map(|arg| Some(ColumnarValue::Scalar(arg.as_literal()?.clone())));
        let folded = literals.collect::<Option<Vec<_>>>().and_then(|literals| self.run(&literals, 1).ok());
        match folded {
            Some(ColumnarValue::Scalar(value)) => literal(value, &self.output),
            _ => self.call(args, Volatility::Immutable),
        }
    }

    fn call(self, args: Vec<Expr>, volatility: Volatility) -> Expr {
        let signature =
            if args.is_empty() { Signature::nullary(volatility) } else { Signature::variadic_any(volatility) };
        ScalarUDF::from(Operation { digest: self.digest_for(&args), signature, ..self }).call(args)
    }

    fn digest_for(&self, args: &[Expr]) -> Option<String> {
        let is_digested = |arg| Operation::of(arg).is_some_and(|(operation, _)| operation.digest.is_some());
        let name =
            self.schema_name(args).ok().filter(|name| name.len() > LONGEST_NAME || args.iter().any(is_digested))?;
        // FNV-1a. Stored state is matched by these names, so the hash must never change.
        let hash = name
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Some(format!("{}(…{hash:016x})", self.label))
    }

    /// The expression that runs this, with no arguments, anew for each batch.
    pub fn volatile(self) -> Expr {
        self.call(Vec::new(), Volatility::Volatile)
    }

    /// The expression that runs this anew for each row.
    pub fn volatile_by_row(self, args: Vec<Expr>) -> Expr {
        Operation { varies_by_row: true, ..self }.call(args, Volatility::Volatile)
    }

    /// The operation that `expr` applies, and its arguments.
    pub fn of(expr: &Expr) -> Option<(&Operation, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else { return None };
        Some((call.func.inner().downcast_ref()?, &call.args))
    }

    pub fn output(&self) -> &Type {
        &self.output
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn notation(&self) -> Notation {
        self.notation
    }

    fn run(&self, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
        let data_type = self.field.data_type();
        if rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(data_type)));
        }
        let arrays = args.iter().map(|arg| arg.to_array(1)).collect::<Result<Vec<_>>>()?;
        let operands = args.iter().zip(&arrays).map(|(arg, array)| match arg {
            ColumnarValue::Array(_) => Operand::column(array),
            ColumnarValue::Scalar(_) => Operand::constant(array),
        });
        let operands: Vec<_> = operands.collect();
        let is_constant = !self.varies_by_row && operands.iter().all(|operand| operand.is_constant());
        let result = (self.kernel)(&Input { operands, rows: if is_constant { 1 } else { rows }, data_type })?;
        Ok(if is_constant { ColumnarValue::Scalar(scalar(&result)?) } else { ColumnarValue::Array(result) })
    }

    fn identity(&self) -> (&str, Notation, &Type, Option<Tz>) {
        (&self.label, self.notation, &self.output, self.zone)
    }
}

impl ScalarUDFImpl for Operation {
    fn name(&self) -> &str {
        self.field.name()
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        if let Some(digest) = &self.digest {
            return Ok(digest.clone());
        }
        let args: Vec<_> = args.iter().map(|arg| arg.schema_name().to_string()).collect();
        let label = &self.label;
        Ok(match (self.notation, &args[..]) {
            (Notation::Brackets, _) => format!("{label}[{}]", args.join(", ")),
            (Notation::Infix, [left, right]) => format!("({left} {label} {right})"),
            (Notation::Cast, [value]) => format!("{label}({value} AS {})", self.output),
            (Notation::Item, [base, index]) => format!("{base}[{index}]"),
            // Without the quotes, a row's field would have the name of a table's column.
            (Notation::Field(_), [base]) => format!("{base}.`{label}`"),
            _ => format!("{label}({})", args.join(", ")),
        })
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.field.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::clone(&self.field))
    }

    /// A row's field is taken out near the scan, so that no filter or join carries the whole row along.
    fn placement(&self, args: &[ExpressionPlacement]) -> ExpressionPlacement {
        use ExpressionPlacement::{Column, KeepInPlace, MoveTowardsLeafNodes};
        match (self.notation, args) {
            (Notation::Field(_), [Column | MoveTowardsLeafNodes]) => MoveTowardsLeafNodes,
            _ => KeepInPlace,
        }
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // DataFusion tries a filter on a column of no type, named so, to learn what an outer join's NULLs make of it.
        if args.arg_fields.iter().any(|field| field.name() == "?" && field.data_type().is_null()) {
            return datafusion::common::internal_err!("{} is bound to other types", self.label);
        }
        self.run(&args.args, args.number_rows)
    }
}

impl PartialEq for Operation {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Operation {}

impl Hash for Operation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity().fmt(f)
    }
}
