//! A table as a plan: a scan of what is stored, under its metadata and computed columns.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, LogicalPlanBuilder};
use rillway_udfs::Type;
use rillway_udfs::interval_literal;
use rillway_udfs::mark::{ROWTIME, as_call};
use xxhash_rust::xxh3::xxh3_64;

use crate::catalog::{SystemTable, Table};
use crate::connector::{Changelog, ScanColumn};
use crate::error::{Code, Result};
use crate::format::Usage;
use crate::options::OptionMap;
use crate::plan::provider::{EventTime, Provider};
use crate::plan::{Columns, Planner, columns};
use crate::sql::{self, ColumnDefinition, ColumnKind, Watermark};

fn named(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

fn raw_name(column: &ColumnDefinition) -> String {
    format!("{}$raw", column.name.value)
}

fn declared_type(column: &ColumnDefinition) -> Option<&Type> {
    match &column.kind {
        ColumnKind::Physical(of) | ColumnKind::Metadata { of, .. } => Some(of),
        ColumnKind::Computed(_) => None,
    }
}

pub fn system(name: &str, table: &SystemTable) -> Result<LogicalPlan> {
    let schema = Arc::new(Schema::new(table.columns.iter().map(|(name, of)| of.field(name)).collect::<Vec<_>>()));
    let columns = (0..table.columns.len()).map(|at| ScanColumn::Physical(at, Usage::Whole)).collect();
    let source = table.source.clone();
    Ok(scan_of(
        name,
        Provider { source, identity: None, columns, schema, primary_key: None, event_time: None, may_expire: false },
    )?
    .build()?)
}

pub fn scan_of(name: &str, provider: Provider) -> Result<LogicalPlanBuilder> {
    Ok(LogicalPlanBuilder::scan(TableReference::bare(name), provider_as_source(Arc::new(provider)), None)?)
}

/// `expr`, which reads the result of some projections, as an expression over what is below them all.
pub fn inline(mut expr: Expr, mut plan: &LogicalPlan) -> Result<Expr> {
    while let LogicalPlan::Projection(projection) = plan {
        let replace = |part| match part {
            Expr::Column(column) => {
                Ok(Transformed::yes(projection.expr[projection.schema.index_of_column(&column)?].clone().unalias()))
            }
            other => Ok(Transformed::no(other)),
        };
        (expr, plan) = (expr.transform_up(replace)?.data, &projection.input);
    }
    Ok(datafusion::logical_expr::expr_rewriter::unnormalize_col(expr))
}

impl Planner {
    pub(super) fn scan(&self, name: &str, table: &Table, hints: &OptionMap) -> Result<LogicalPlan> {
        let (connector, _) = table.connector(hints)?;
        let metadata = table.metadata(connector.as_ref())?;
        let unreadable = || Code::WrongObjectType.with(format!("table {name} can only be written"));
        let source = connector.source()?.ok_or_else(unreadable)?;
        if self.settings.cdc_duplicates && source.changelog() == Changelog::Retract {
            let message =
                "'table.exec.source.cdc-events-duplicate' needs a primary key, by which to know a repeated event";
            return Err(Code::InvalidDefinition.with(message));
        }
        let stored = table.layout.columns.iter().enumerate();
        let mut read: Vec<_> =
            stored.map(|(at, (name, of))| (ScanColumn::Physical(at, Usage::Whole), of.field(name))).collect();
        read.extend(
            metadata.into_iter().map(|(column, key)| (ScanColumn::Metadata(key.key), key.of.field(&raw_name(column)))),
        );
        let (columns, fields): (_, Vec<_>) = read.into_iter().unzip();
        let primary_key = table.layout.primary_key.clone();
        let (identity, schema) =
            (Some(xxh3_64(format!("{name:?} {hints:?}").as_bytes())), Arc::new(Schema::new(fields)));
        let mut provider = Provider {
            source,
            identity,
            columns,
            schema,
            primary_key,
            event_time: None,
            may_expire: !self.settings.state_ttl.is_zero(),
        };
        let plan = self.declare(table, scan_of(name, provider.clone())?)?;
        let Some(declared) = &table.watermark else { return Ok(plan) };
        let [time, watermark] = self.watermark(declared, plan.schema())?;
        let mut options = provider.source.watermark_options();
        options.idle_timeout.get_or_insert(self.settings.idle_timeout);
        provider.event_time =
            Some(EventTime { time: inline(time.clone(), &plan)?, watermark: inline(watermark, &plan)?, options });

        let plan = self.declare(table, scan_of(name, provider)?)?;
        let attribute = self.expression(&sql::ast::Expr::Identifier(declared.column.clone()), plan.schema())?;
        let column = |column: Column| match attribute.try_as_col() == Some(&column) {
            true => Ok(self.event_time(time.clone(), plan.schema())?.alias(column.name)),
            false => Ok(Expr::Column(column)),
        };
        let columns: Vec<_> = plan.schema().columns().into_iter().map(column).collect::<Result<_>>()?;
        Ok(LogicalPlanBuilder::from(plan).project(columns)?.build()?)
    }

    /// `time` as a time attribute, which only a stream has any use for.
    pub(super) fn event_time(&self, time: Expr, schema: &DFSchema) -> Result<Expr> {
        Ok(if self.environment.now.is_some() { time } else { self.binder(schema).labelled(ROWTIME, time)? })
    }

    /// The table's own columns, from those of its scan.
    fn declare(&self, table: &Table, scan: LogicalPlanBuilder) -> Result<LogicalPlan> {
        let binder = self.binder(scan.schema());
        let declared = table.columns.iter().filter_map(|column| match &column.kind {
            ColumnKind::Physical(_) => Some(Ok(named(&column.name.value))),
            ColumnKind::Metadata { of, .. } => {
                Some(binder.cast(named(&raw_name(column)), of).map(|cast| cast.alias(&column.name.value)))
            }
            ColumnKind::Computed(_) => None,
        });
        let declared: Vec<_> = declared.collect::<Result<_, _>>()?;
        self.add_computed(table, scan.project(declared)?.build()?)
    }

    /// `input` has every column that is not computed.
    fn add_computed(&self, table: &Table, input: LogicalPlan) -> Result<LogicalPlan> {
        let column = |column: &ColumnDefinition| match &column.kind {
            ColumnKind::Computed(expr) => {
                Ok(self.row_expression(&expr.tree, input.schema())?.alias(&column.name.value))
            }
            _ => Ok(named(&column.name.value)),
        };
        let exprs: Vec<_> = table.columns.iter().map(column).collect::<Result<_>>()?;
        Ok(LogicalPlanBuilder::from(input).project(exprs)?.build()?)
    }

    pub(super) fn row_expression(&self, expr: &sql::ast::Expr, schema: &DFSchema) -> Result<Expr> {
        let bound = self.expression(expr, schema)?;
        let reads_other_rows = |part: &Expr| {
            Ok(matches!(
                part,
                Expr::AggregateFunction(_)
                    | Expr::WindowFunction(_)
                    | Expr::ScalarSubquery(_)
                    | Expr::Exists(_)
                    | Expr::InSubquery(_)
            ))
        };
        match bound.exists(reads_other_rows)? {
            true => Err(Code::InvalidDefinition.with("a definition cannot hold an aggregate or a subquery")),
            false => Ok(bound),
        }
    }

    pub(super) fn table_columns(&self, table: &Table) -> Result<Columns> {
        let fields = table.columns.iter().filter_map(|column| Some(declared_type(column)?.field(&column.name.value)));
        let schema = Arc::new(DFSchema::try_from(Schema::new(fields.collect::<Vec<_>>()))?);
        let plan =
            self.add_computed(table, LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema }))?;
        if let Some(watermark) = &table.watermark {
            self.watermark(watermark, plan.schema())
                .map_err(|error| error.at(sql::place(watermark.column.span.start)))?;
        }
        columns(&plan)
    }

    /// The time and its watermark, each in milliseconds.
    fn watermark(&self, watermark: &Watermark, schema: &DFSchema) -> Result<[Expr; 2]> {
        let in_millis = |expr: &sql::ast::Expr, text: &str| {
            let (expr, binder) = (self.row_expression(expr, schema)?, self.binder(schema));
            match binder.type_of(&expr)? {
                Type::Timestamp(0..=3) => Ok(binder.cast(expr, &Type::Timestamp(3))?),
                Type::TimestampLtz(0..=3) => Ok(binder.cast(expr, &Type::TimestampLtz(3))?),
                of => Err(Code::InvalidDefinition.with(format!(
                    "a watermark needs a TIMESTAMP or TIMESTAMP_LTZ of up to 3 digits, but {text} is {of}"
                ))),
            }
        };
        let time = in_millis(&sql::ast::Expr::Identifier(watermark.column.clone()), &watermark.column.value)?;
        if matches!(as_call(&self.expression(&watermark.expr.tree, schema)?), Some(("SOURCE_WATERMARK", _))) {
            // All that Kafka promises is the order within a partition.
            let just_before =
                self.binder(schema).operator(time.clone() - interval_literal("0.001", "SECOND", None)?)?;
            return Ok([time, just_before]);
        }
        Ok([time, in_millis(&watermark.expr.tree, &watermark.expr.text)?])
    }
}
