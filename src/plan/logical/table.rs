//! A table as a plan: a scan of what is stored, under its metadata and computed columns.

use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, LogicalPlanBuilder};
use rillway_udfs::Type;

use crate::catalog::Table;
use crate::connector::{Changelog, ScanColumn};
use crate::error::{Code, Result};
use crate::format::Usage;
use crate::options::OptionMap;
use crate::plan::provider::Provider;
use crate::plan::{Columns, Planner, columns};
use crate::sql::{self, ColumnDefinition, ColumnKind, Watermark};

fn named(name: &str) -> Expr {
    Expr::Column(Column::new_unqualified(name))
}

fn declared_type(column: &ColumnDefinition) -> Option<&Type> {
    match &column.kind {
        ColumnKind::Physical(of) | ColumnKind::Metadata { of, .. } => Some(of),
        ColumnKind::Computed(_) => None,
    }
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
        let raw_name = |column: &ColumnDefinition| format!("{}$raw", column.name.value);
        read.extend(
            metadata.into_iter().map(|(column, key)| (ScanColumn::Metadata(key.key), key.of.field(&raw_name(column)))),
        );
        let (columns, fields): (_, Vec<_>) = read.into_iter().unzip();
        let primary_key = table.layout.primary_key.clone();
        let provider = Provider { source, columns, schema: Arc::new(Schema::new(fields)), primary_key };
        let scan = LogicalPlanBuilder::scan(TableReference::bare(name), provider_as_source(Arc::new(provider)), None)?;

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

    fn row_expression(&self, expr: &sql::ast::Expr, schema: &DFSchema) -> Result<Expr> {
        let bound = self.expression(expr, schema)?;
        let reads_other_rows = |part: &Expr| {
            Ok(matches!(
                part,
                Expr::AggregateFunction(_) | Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_)
            ))
        };
        match bound.exists(reads_other_rows)? {
            true => Err(Code::InvalidDefinition.with("a table's definition cannot hold an aggregate or a subquery")),
            false => Ok(bound),
        }
    }

    pub(super) fn table_columns(&self, table: &Table) -> Result<Columns> {
        let fields = table.columns.iter().filter_map(|column| Some(declared_type(column)?.field(&column.name.value)));
        let schema = Arc::new(DFSchema::try_from(Schema::new(fields.collect::<Vec<_>>()))?);
        let plan =
            self.add_computed(table, LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema }))?;
        if let Some(watermark) = &table.watermark {
            self.check_watermark(watermark, plan.schema())
                .map_err(|error| error.at(sql::place(watermark.column.span.start)))?;
        }
        columns(&plan)
    }

    fn check_watermark(&self, watermark: &Watermark, schema: &DFSchema) -> Result<()> {
        let column = sql::ast::Expr::Identifier(watermark.column.clone());
        for (expr, text) in [(&column, &watermark.column.value), (&watermark.expr.tree, &watermark.expr.text)] {
            let of = self.binder(schema).type_of(&self.row_expression(expr, schema)?)?;
            if !matches!(of, Type::Timestamp(0..=3) | Type::TimestampLtz(0..=3)) {
                let message =
                    format!("a watermark needs a TIMESTAMP or TIMESTAMP_LTZ of up to 3 digits, but {text} is {of}");
                return Err(Code::InvalidDefinition.with(message));
            }
        }
        Ok(())
    }
}
