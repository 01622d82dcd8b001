//! The plan of a `SELECT`, from its `FROM` to its `ORDER BY`.

use tenon_compute::Result;
use tenon_plan::{Attribute, AttributeSet, Expr, Hint, HintKind, Node, Plan, SortKey};

use super::block::{Block, Clause, Item};
use super::scope::{Named, Scope};
use super::{Binder, Bound};
use crate::syntax::{self, ExprKind, FrameId, Grouping, Ordering, Relation, Select};

/// What follows a query: `ORDER BY` or `SORT BY`, and `DISTRIBUTE BY`.
#[derive(Clone, Copy, Default)]
pub struct Arrangement<'a> {
    pub order: &'a [Ordering],
    pub distribution: &'a [syntax::Expr],
}

impl Arrangement<'_> {
    /// Whether a key reads a column by the frame `id`, or by its position.
    fn names_frame(&self, id: FrameId) -> bool {
        let is_of_frame = |part: &syntax::Expr| match &part.kind {
            ExprKind::FrameColumn(own, _) | ExprKind::FrameStar(own) => *own == id,
            // `find` does not look into a window or a changed struct.
            ExprKind::Call(call) => call.over.is_some(),
            ExprKind::ColumnAt(_) | ExprKind::WithMember(..) | ExprKind::Star { .. } => true,
            _ => false,
        };
        let mut keys = self
            .order
            .iter()
            .map(|key| &key.expr)
            .chain(self.distribution);
        keys.any(|key| key.find(&is_of_frame).is_some())
    }
}

impl Binder<'_> {
    /// `input`, arranged. Only a plain `SELECT` can be ordered by what it does not show.
    pub(super) fn arranged(
        &mut self,
        relation: &Relation,
        arrangement: Arrangement,
    ) -> Result<Bound> {
        match relation {
            Relation::Select(select) if !select.is_distinct => self.select(select, arrangement),
            // A DataFrame can too, unless the keys need the frame itself to be bound first.
            Relation::Frame(id, step)
                if matches!(**step, Relation::Select(_))
                    && !self.resolver.caches_frame(*id)
                    && !arrangement.names_frame(*id) =>
            {
                self.within_frame(*id, step, |binder| binder.arranged(step, arrangement))
            }
            _ => {
                let input = self.relation(relation)?;
                self.extended(
                    input,
                    &[],
                    arrangement,
                    matches!(relation, Relation::Pipe { .. }),
                )
            }
        }
    }

    pub(super) fn select(&mut self, select: &Select, arrangement: Arrangement) -> Result<Bound> {
        let mut hints = self.hints(&select.hints, select.filter.as_ref());
        let first_read = self.outer_names.len();
        let outer_reads = std::mem::replace(
            &mut self.reads_file_metadata,
            super::file_metadata::is_read_by(select),
        );
        let source = select
            .from
            .as_ref()
            .map(|from| self.source(from, &mut hints));
        self.reads_file_metadata = outer_reads;
        let mut input = source.unwrap_or_else(|| {
            Ok(Bound {
                plan: Plan::one_row(),
                scope: Scope::default(),
            })
        })?;
        let read_in_from = self.outer_names.split_off(first_read);
        if let Some(filter) = &select.filter {
            input = self.filtered(input, filter)?;
        }
        let read_in_where = self.outer_names.split_off(first_read);
        let mut result = self.select_over(input, select, arrangement)?;
        // A subquery's header lists the outer columns from the top of its plan down.
        self.outer_names
            .extend(read_in_where.into_iter().chain(read_in_from));
        if select.is_distinct {
            result = super::set_operation::distinct(result)?;
        }
        self.finish_hints(hints, result)
    }

    /// The rows of `input` for which the `WHERE` with this `condition` holds.
    pub(super) fn filtered(&mut self, input: Bound, condition: &syntax::Expr) -> Result<Bound> {
        self.record_filter(condition, &input)?;
        let (condition, block) = self.within(Block::over(input.scope), |binder| {
            binder.condition(condition, "WHERE")
        })?;
        Ok(Bound {
            plan: block.filter(input.plan, condition, None)?,
            scope: block.scope,
        })
    }

    pub(super) fn select_over(
        &mut self,
        input: Bound,
        select: &Select,
        arrangement: Arrangement,
    ) -> Result<Bound> {
        let (input, time_window) = self.with_time_window(input, select)?;
        let named_windows = select.windows.clone();
        let block = Block {
            clause: Clause::Select,
            named_windows,
            time_window,
            ..Block::over(input.scope)
        };
        let (clauses, mut block) =
            self.within(block, |binder| binder.clauses(select, arrangement))?;

        let mut plan = input.plan;
        let groups = clauses.groups.as_ref();
        if let Some(groups) = groups {
            let sets = match &select.grouping {
                Some(Grouping::Sets(_, sets)) => Some(sets.as_slice()),
                _ => None,
            };
            plan = self.aggregate(plan, &block, groups, sets)?;
        }
        let items = std::mem::take(&mut block.items);
        if let Some(having) = clauses.having {
            plan = block.filter(plan, having, groups)?;
        }
        for generator in clauses.generators {
            plan = block.attach(plan, Expr::columns_of(&generator.args), groups)?;
            plan = plan.under(Node::Generate(generator));
        }
        plan = block.attach(plan, block.window_columns(), groups)?;
        if let Some(qualify) = clauses.qualify {
            plan = block.filter(plan, qualify, groups)?;
        }
        let shown = items.iter().map(|item| &item.value.expr);
        let sort_keys = clauses.order.iter().map(|key| &key.expr);
        let read = Expr::columns_of(shown.chain(sort_keys).chain(&clauses.distribution));
        plan = block.attach(plan, read, groups)?;

        let (columns, scope) = output_columns(items);
        let plan = distributed(plan, clauses.distribution);
        let plan = project_sorted(plan, columns, clauses.order);
        Ok(Bound { plan, scope })
    }
}

/// The projection that computes the select items, and the scope that names them.
fn output_columns(items: Vec<Item>) -> (Vec<(Attribute, Expr)>, Scope) {
    let mut columns = Vec::new();
    let mut scope = Scope::default();
    let mut listed = AttributeSet::new();
    for Item {
        value,
        header,
        qualifier,
        ..
    } in items
    {
        let attribute = match value.expr.as_column() {
            // A column that is shown twice stays one column, so its name is not ambiguous.
            Some(column) if qualifier.is_some() => column.clone(),
            column => {
                let length = column.and_then(|column| column.length);
                Attribute::new(&*header, value.data_type().clone())
                    .with_length(length)
                    .with_metadata(value.metadata.clone())
            }
        };
        if listed.insert(attribute.clone()) {
            columns.push((attribute.clone(), value.expr));
        }
        scope.columns.push(Named {
            qualifier: qualifier.unwrap_or_default(),
            ..Named::new(header, attribute)
        });
    }
    (columns, scope)
}

fn distributed(plan: Plan, keys: Vec<Expr>) -> Plan {
    if keys.is_empty() {
        return plan;
    }
    let kind = HintKind::Partitions {
        count: None,
        keys,
        shuffles: true,
    };
    plan.under(Node::Hint(Hint {
        kind,
        text: "DISTRIBUTE BY".to_string(),
        position: None,
    }))
}

/// Computes `columns` before the sort, which then carries only them and its keys.
fn project_sorted(
    plan: Plan,
    mut columns: Vec<(Attribute, Expr)>,
    mut order: Vec<SortKey>,
) -> Plan {
    if order.is_empty() {
        return plan.project(columns);
    }
    let shown = columns.iter().map(|(column, _)| column.passed()).collect();
    for key in &mut order {
        let known = columns.iter().position(|(_, expr)| *expr == key.expr);
        let place = known.unwrap_or_else(|| {
            columns.push((key.expr.new_attribute(), key.expr.clone()));
            columns.len() - 1
        });
        key.expr = columns[place].0.expr();
    }
    plan.project(columns)
        .under(Node::Sort(order))
        .project(shown)
}
