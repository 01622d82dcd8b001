//! The steps that choose and arrange rows.

use std::sync::Arc;

use tenon_compute::{Error, Result, quote_name};
use tenon_frontend::bind::same_name;
use tenon_frontend::syntax::{At, Expr, ExprKind, PipeStep, Query, Relation, Select};
use tenon_plan::Table;
use tenon_protocol as proto;

use super::{Lowering, column_at};
use crate::show::{Show, Style};

/// One row, whose one column `name` holds `text`.
fn one_text(text: &str, name: &str) -> Query {
    let items = vec![Expr::literal(text).alias(name)];
    Arc::new(
        Select {
            items,
            ..Select::default()
        }
        .into(),
    )
}

/// The rows of `input` for which `condition` holds. The keys that a join hid stay in sight.
pub fn filtered(input: Query, condition: Expr) -> Query {
    Arc::new(Relation::Pipe {
        input,
        step: PipeStep::Where(condition),
        at: At::default(),
    })
}

fn all_of(input: Query) -> Select {
    Select::of(vec![Expr::star()], input)
}

fn hinted(input: Query, name: &str, args: Vec<Expr>) -> Query {
    let hints = vec![Expr::call(&name.to_lowercase(), args)];
    Arc::new(
        Select {
            hints,
            ..all_of(input)
        }
        .into(),
    )
}

/// The `SELECT` that the frame `input` is. Spark lets a filter read the columns that it
/// left out.
fn select_of(input: &Relation) -> Option<&Select> {
    let Relation::Frame(_, step) = input else {
        return None;
    };
    match &**step {
        Relation::Select(select) if !select.is_distinct => Some(select),
        _ => None,
    }
}

impl Lowering<'_> {
    /// `plain`, unless only `other` can be bound.
    fn or_else(&self, plain: Query, other: Option<Query>) -> Query {
        let fits = |other: &Query| self.fields(&plain).is_err() && self.fields(other).is_ok();
        other.filter(fits).unwrap_or(plain.clone())
    }

    pub(super) fn filter(&mut self, step: &proto::Filter) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let condition = self.operand(step.condition.as_ref())?;
        let is_column =
            |item: &Expr| matches!(item.kind, ExprKind::Name(_) | ExprKind::FrameColumn(..));
        let only_picks =
            |select: &&Select| select.grouping.is_none() && select.items.iter().all(is_column);
        let below = select_of(&input).filter(only_picks).map(|select| {
            let from = select
                .from
                .clone()
                .map(|from| filtered(from, condition.clone()));
            Arc::new(
                Select {
                    from,
                    ..select.clone()
                }
                .into(),
            )
        });
        Ok(self.or_else(filtered(input, condition), below))
    }

    pub(super) fn sort(&mut self, step: &proto::Sort) -> Result<Query> {
        Ok(Arc::new(Relation::Arranged {
            input: self.input(step.input.as_deref())?,
            order: self.orderings(&step.order)?,
            distribution: Vec::new(),
        }))
    }

    pub(super) fn limit(
        &mut self,
        input: Option<&proto::Relation>,
        count: Option<i32>,
        offset: Option<i32>,
    ) -> Result<Query> {
        let input = self.input(input)?;
        Ok(Arc::new(Relation::Limit {
            input,
            count: count.map(Expr::literal),
            offset: offset.map(Expr::literal),
        }))
    }

    pub(super) fn tail(&mut self, step: &proto::Tail) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let table = self.materialize(&input)?;
        let rows: usize = table.batches().iter().map(|batch| batch.rows).sum();
        let offset = i32::try_from(rows).map_err(|_| Error::unsupported("tail of so many rows"))?;
        let offset = Some(Expr::literal(offset.saturating_sub(step.limit).max(0)));
        Ok(Arc::new(Relation::Limit {
            input: Arc::new(Relation::provided(table)),
            count: Some(Expr::literal(step.limit)),
            offset,
        }))
    }

    pub(super) fn deduplicate(&mut self, step: &proto::Deduplicate) -> Result<Query> {
        if step.within_watermark() {
            return Err(Error::unsupported("streaming"));
        }
        let input = self.input(step.input.as_deref())?;
        if step.all_columns_as_keys() {
            return Ok(Arc::new(Relation::distinct(input)));
        }
        let fields = self.fields(&input)?;
        let mut partition = Vec::new();
        for name in &step.column_names {
            let keys_before = partition.len();
            let named =
                (0..fields.len()).filter(|&position| same_name(&fields[position].name, name));
            partition.extend(named.map(column_at));
            if partition.len() == keys_before {
                let message = format!("No column is named {}.", quote_name(name));
                return Err(Error::new("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES", message));
            }
        }
        Ok(Arc::new(Relation::deduplicated(input, partition)))
    }

    pub(super) fn hint(&mut self, step: &proto::Hint) -> Result<Query> {
        if let Some(question) = step.name.strip_prefix("tenon.") {
            return self.inquiry(question, step);
        }
        let input = self.input(step.input.as_deref())?;
        Ok(hinted(
            input,
            &step.name,
            self.expressions(&step.parameters)?,
        ))
    }

    pub(super) fn repartition(&mut self, step: &proto::Repartition) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let name = if step.shuffle() {
            "repartition"
        } else {
            "coalesce"
        };
        Ok(hinted(
            input,
            name,
            vec![Expr::literal(step.num_partitions)],
        ))
    }

    pub(super) fn repartition_by(
        &mut self,
        step: &proto::RepartitionByExpression,
    ) -> Result<Query> {
        let input = self.input(step.input.as_deref())?;
        let mut keys = Vec::new();
        for key in &step.partition_exprs {
            keys.push(match &key.expr_type {
                Some(proto::expression::ExprType::SortOrder(order)) => self.ordering(order)?.expr,
                _ => self.expression(key)?,
            });
        }
        let is_name = |key: &Expr| key.as_word().is_some();
        Ok(match step.num_partitions {
            Some(count) if keys.iter().all(is_name) => hinted(
                input,
                "repartition",
                [vec![Expr::literal(count)], keys].concat(),
            ),
            _ => Arc::new(Relation::Arranged {
                input,
                order: Vec::new(),
                distribution: keys,
            }),
        })
    }

    pub(super) fn show(&mut self, step: &proto::ShowString) -> Result<Query> {
        let style = if step.vertical {
            Style::Vertical
        } else {
            Style::Table
        };
        let text = self.shown(step.input.as_deref(), step.num_rows, step.truncate, style)?;
        Ok(one_text(&text, "show_string"))
    }

    /// What a notebook shows with `spark.sql.repl.eagerEval.enabled`.
    pub(super) fn show_html(&mut self, step: &proto::HtmlString) -> Result<Query> {
        let text = self.shown(
            step.input.as_deref(),
            step.num_rows,
            step.truncate,
            Style::Html,
        )?;
        Ok(one_text(&text, "html_string"))
    }

    fn shown(
        &mut self,
        input: Option<&proto::Relation>,
        rows: i32,
        truncate: i32,
        style: Style,
    ) -> Result<String> {
        let rows = rows.clamp(0, i32::MAX - 1);
        let first = self.limit(input, Some(rows + 1), None)?;
        let table = self.materialize(&first)?;
        let show = Show {
            rows: rows as usize,
            truncate: truncate.max(0) as usize,
            style,
        };
        show.text(
            table.fields(),
            table.batches(),
            &self.query.context().time_zone,
        )
    }
}
