//! Flink's types, casts and built-in functions, for DataFusion.
//!
//! A SQL planner hands each expression node to a [`Binder`], children first. The binder checks the node by Flink's
//! rules and returns a DataFusion expression that needs no further coercion. Comparisons, logic, CASE and the
//! basic aggregates stay DataFusion's own, so that its optimiser sees through them. Whatever DataFusion would answer
//! differently becomes one kind of UDF, which holds the types that it was bound to and a closure over whole arrays.
//!
//! Each layer uses only those below it:
//!
//! | Module | Job |
//! | --- | --- |
//! | `function`, `aggregate`, `over`, `unnest` | Built-in functions: a table of declarations for each family |
//! | [`postgres`] | PostgreSQL's functions, coercions and text forms, which the binder uses in that [`Dialect`] |
//! | `user` | Functions that users define |
//! | [`mark`] | Calls that only a planner reads |
//! | `operator` | Arithmetic, comparison, CASE, LIKE, and access to parts of a value |
//! | `cast`, `literal` | CAST and TRY_CAST; literals from their text |
//! | `kernel` | The UDF, and the loops that read operands and build results |
//! | `value`, [`text`] | One decimal or moment at a time, and their text |
//! | [`types`], [`map`], `coercion` | Flink's types, and which converts to which |
//!
//! ```
//! use datafusion::common::DFSchema;
//! use rillway_udfs::{Binder, Dialect, Environment, Type, number_literal};
//!
//! let environment = Environment { zone: chrono_tz::UTC, now: None, dialect: Dialect::Flink };
//! let binder = Binder { schema: &DFSchema::empty(), environment };
//! let half = binder.operator(number_literal("7")? / number_literal("2.0")?)?;
//! assert_eq!(binder.type_of(&half)?, Type::Decimal(17, 6));
//! # Ok::<(), datafusion::error::DataFusionError>(())
//! ```

mod aggregate;
mod binder;
mod cast;
mod coercion;
mod error;
mod function;
mod kernel;
mod literal;
pub mod map;
pub mod mark;
mod operator;
mod over;
pub mod postgres;
#[cfg(test)]
mod tests;
pub mod text;
pub mod types;
mod unnest;
mod user;
mod value;

pub use aggregate::{Call as AggregateCall, is_aggregate};
pub use binder::{Binder, Dialect, Environment};
pub use coercion::is_assignable;
pub use error::{Fault, FaultKind};
pub use function::{check_is_built, function_names, is_flink_name};
pub use literal::{interval_literal, number_literal, typed_literal};
pub use mark::{to_instant, to_wall_clock};
pub use operator::as_field_access;
pub use over::{Over, needs_over};
pub use types::Type;
pub use user::UserFunction;
