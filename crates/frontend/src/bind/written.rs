//! The joins of a query as they are written, for diagnosis, which asks its questions of each in
//! SQL.

use std::sync::Arc;

use tenon_compute::{Result, TextPosition};
use tenon_plan::{AttributeSet, HintKind, JoinKind, JoinOrigin, Node, Plan, Side};

use super::block::Block;
use super::hint::FromClause;
use super::join::shared_columns;
use super::scope::Named;
use super::{Binder, Bound, WrittenKey, WrittenTerm};
use crate::syntax::{self, Constraint, Definition, Expr, ExprKind, Relation};

/// A join that stands in the query, or in a view or `WITH` definition that the query reads.
#[derive(Clone)]
pub struct WrittenJoin {
    /// The join.
    pub original: syntax::Join,
    /// The same, with what `WHERE` says of each comma join within it as that join's condition.
    pub syntax: syntax::Join,
    /// Its place in the statement.
    pub position: Option<TextPosition>,
    /// The view that it stands in.
    pub view: Option<String>,
    /// What its names and values depend on.
    pub context: syntax::Context,
    /// The `WITH` definitions that it can see, outermost first.
    pub definitions: Vec<Definition>,

    /// The recorded joins within its sides, by their numbers.
    pub inputs: Vec<usize>,
    /// What its sides are called. It is shared with the join in the plan, and so tells which that
    /// is.
    pub origin: Arc<JoinOrigin>,

    /// The equalities of its condition. That of an inner join takes in what `WHERE` says of both
    /// sides.
    pub keys: Vec<WrittenKey>,
    /// The other conjuncts of its condition.
    pub residual: Vec<WrittenTerm>,
    /// The conjuncts of `WHERE` that drop every row in which this side is padded with NULLs.
    pub filters_on_padding: [Vec<Expr>; 2],
    /// The same from the `WHERE` of queries that read this one's result.
    pub outer_filters_on_padding: [Vec<Expr>; 2],
    /// The conjuncts of `WHERE` that could be applied to this side before the join.
    pub filters_on_side: [Vec<Expr>; 2],
    /// The conjuncts of `WHERE` that read this side, and are no part of the condition.
    pub where_terms: [Vec<Expr>; 2],
    /// Whether it reads an enclosing query's columns, and so cannot run alone.
    pub is_correlated: bool,
    /// Whether a side has other rows each time that it is read, as with `rand()`.
    pub is_volatile: bool,
    /// For each side, the assertions that name a relation of it. All but `ASSERT_MATCHED` concern
    /// only its first join.
    pub assertions: [Vec<tenon_plan::Hint>; 2],
}

fn assertions_in(plan: &Plan) -> Vec<tenon_plan::Hint> {
    let hints = plan.hints().into_iter();
    hints
        .filter(|hint| matches!(hint.kind, HintKind::AssertUnique | HintKind::AssertMatched))
        .cloned()
        .collect()
}

impl Binder<'_> {
    pub(super) fn record_join(
        &mut self,
        join: &syntax::Join,
        origin: Arc<JoinOrigin>,
        sides: [&Bound; 2],
        from: &mut FromClause,
    ) -> Result<()> {
        if self.written_joins.is_none() {
            return Ok(());
        }
        let columns = sides.map(|side| side.plan.output_set());
        let mut written = self.new_written_join(join, origin, sides);
        let shared = shared_columns(&join.constraint, sides.map(|side| &side.scope))?;
        for pair in &shared {
            written.keys.push(self.shared_key(pair));
        }

        // Binding the conditions again must record no join twice.
        let mut recorded = self.written_joins.take().unwrap_or_default();
        written.inputs = self.recorded_among(&recorded, sides.map(|side| &side.plan));
        let both = sides
            .iter()
            .flat_map(|side| &side.scope.columns)
            .cloned()
            .collect();
        let outcome = self.within(Block::over(both), |binder| {
            if let Constraint::On(condition) = &join.constraint {
                for term in condition.conjuncts() {
                    binder.sort_conjunct(term, false, &columns, &mut written);
                }
            }
            for term in from.filter.iter().flat_map(|filter| filter.conjuncts()) {
                binder.sort_where_conjunct(term, sides, &columns, &mut written);
            }
            let mut read = binder.columns_of_condition(&written.without_where());
            read.extend(
                shared
                    .iter()
                    .flatten()
                    .map(|column| column.attribute.clone()),
            );
            written.add_asserted_matches(&read, &columns, from)
        });

        for side in Side::BOTH {
            if join.kind.keeps_unmatched(side.other()) {
                from.pad(&columns[side as usize]);
                // A filter that this join's padding could pass says nothing of the joins below.
                let still_holds = &written.filters_on_side[side as usize];
                for inner in self.recorded_among(&recorded, [&sides[side as usize].plan]) {
                    for filters in &mut recorded[inner].filters_on_side {
                        filters.retain(|term| still_holds.contains(term));
                    }
                }
            }
        }
        written.spell_out_comma_joins(&recorded);
        recorded.push(written);
        self.written_joins = Some(recorded);
        outcome.map(drop)
    }

    /// The record of `join`, as yet without its conditions.
    fn new_written_join(
        &self,
        join: &syntax::Join,
        origin: Arc<JoinOrigin>,
        sides: [&Bound; 2],
    ) -> WrittenJoin {
        let is_volatile = |side: &Bound| {
            side.plan
                .clone()
                .any_expression(tenon_plan::Expr::is_volatile)
        };
        let is_correlated = |side: &Bound| !side.plan.clone().outer_columns().is_empty();
        let view = self.view_place.and(self.views.last());
        WrittenJoin {
            original: join.clone(),
            syntax: join.clone(),
            position: self.place(join.at),
            view: view.and_then(|name| name.last().cloned()),
            context: self.context.clone(),
            definitions: self
                .definitions
                .iter()
                .map(|defined| defined.syntax.clone())
                .collect(),
            inputs: Vec::new(),
            origin,
            keys: Vec::new(),
            residual: Vec::new(),
            filters_on_padding: Default::default(),
            outer_filters_on_padding: Default::default(),
            filters_on_side: Default::default(),
            where_terms: Default::default(),
            is_correlated: sides.into_iter().any(is_correlated),
            is_volatile: sides.into_iter().any(is_volatile),
            assertions: sides.map(|side| assertions_in(&side.plan)),
        }
    }

    /// The key that `USING` or `NATURAL` makes of two columns with one name.
    fn shared_key(&self, pair: &[Named; 2]) -> WrittenKey {
        let name = |column: &Named| Expr::from(ExprKind::Name(column.path()));
        let types = pair
            .each_ref()
            .map(|column| column.attribute.data_type.clone());
        WrittenKey::new(pair.each_ref().map(name), types, false, self.coercion())
    }

    /// Records what a conjunct of `WHERE` is to the join: part of its condition, or a filter on a
    /// side.
    fn sort_where_conjunct(
        &mut self,
        term: &Expr,
        sides: [&Bound; 2],
        columns: &[AttributeSet; 2],
        written: &mut WrittenJoin,
    ) {
        let kind = written.original.kind.clone();
        // A conjunct that does not bind reads a table which is joined later, or a key of USING.
        let Ok(value) = self.expression(term) else {
            let side = usize::from(kind == JoinKind::Right);
            let alone = self.within(Block::over(sides[side].scope.clone()), |binder| {
                binder.expression(term)
            });
            let is_filter = alone.is_ok_and(|(value, _)| {
                value.expr.reads_only(&columns[side]) && !value.expr.is_volatile()
            });
            if is_filter && kind != JoinKind::Full {
                written.filters_on_side[side].push(term.clone());
            }
            return;
        };
        let is_outermost = self.blocks.len() == 1;
        let block = self.block();
        let read = block.columns_behind(&value.expr);
        let is_steady = !block.is_volatile(&value.expr);
        let has_subquery = read.iter().any(|column| block.pending(column).is_some());
        let reads = columns.each_ref().map(|side| !read.is_disjoint(side));
        // Spark would refuse a subquery or a random value in ON, so these stay filters.
        if kind == JoinKind::Inner && reads == [true, true] && is_steady && !has_subquery {
            return self.sort_conjunct(term, true, columns, written);
        }
        let visible_sides = if kind.gives_pairs() { 2 } else { 1 };
        for (index, side) in Side::BOTH.into_iter().enumerate().take(visible_sides) {
            let own = &columns[index];
            let is_padded = kind.keeps_unmatched(side.other());
            let drops_padding = is_padded && value.expr.rejects_nulls_of(own);
            if drops_padding {
                written.filters_on_padding[index].push(term.clone());
            }
            if !reads[index] {
                continue;
            }
            written.where_terms[index].push(term.clone());
            let reads_only_side = if has_subquery {
                is_outermost && !reads[1 - index]
            } else {
                read.is_subset(own)
            };
            if is_steady && reads_only_side && (drops_padding || !is_padded) {
                written.filters_on_side[index].push(term.clone());
            }
        }
    }

    fn columns_of_condition(&mut self, written: &WrittenJoin) -> AttributeSet {
        match written
            .condition()
            .map(|condition| self.expression(&condition))
        {
            Some(Ok(condition)) => self.block().columns_behind(&condition.expr),
            _ => AttributeSet::new(),
        }
    }

    /// The plan that a reference to a `WITH` definition reads.
    fn referenced(&self, plan: &Plan) -> Option<&Plan> {
        let Node::Reference { id, .. } = &plan.node else {
            return None;
        };
        self.recorded_definitions
            .iter()
            .find(|(own, _)| own == id)
            .map(|(_, plan)| plan)
    }

    /// The numbers of the `recorded` joins that `plans` run.
    fn recorded_among<const N: usize>(
        &self,
        recorded: &[WrittenJoin],
        plans: [&Plan; N],
    ) -> Vec<usize> {
        let mut found = Vec::new();
        let mut open = plans.to_vec();
        let mut entered = Vec::new();
        while let Some(plan) = open.pop() {
            found.extend(recorded.iter().position(|written| written.is(plan)));
            open.extend(&plan.inputs);
            if let Some(definition) = self
                .referenced(plan)
                .filter(|&own| !entered.contains(&std::ptr::from_ref(own)))
            {
                entered.push(std::ptr::from_ref(definition));
                open.push(definition);
            }
        }
        found
    }

    /// Records which outer joins in the views, subqueries and definitions of `input` lose their
    /// padding to `filter`.
    pub(super) fn record_filter(&mut self, filter: &Expr, input: &Bound) -> Result<()> {
        let Some(mut joins) = self.written_joins.take() else {
            return Ok(());
        };
        let outcome = self.within(Block::over(input.scope.clone()), |binder| {
            for term in filter.conjuncts() {
                let Ok(value) = binder.expression(term) else {
                    continue;
                };
                binder.follow_filter(term, value.expr, &input.plan, &mut joins);
            }
            Ok(())
        });
        self.written_joins = Some(joins);
        outcome.map(|_| ())
    }

    /// Follows `term`, which is `test` over the columns of `plan`, down to the joins that those
    /// come from.
    fn follow_filter(
        &self,
        term: &Expr,
        mut test: tenon_plan::Expr,
        plan: &Plan,
        joins: &mut [WrittenJoin],
    ) {
        if !test.reads_any(&plan.output_set()) {
            return;
        }
        match &plan.node {
            Node::Project(items) => test.substitute(&items.iter().cloned().collect()),
            Node::Reference { columns, .. } => {
                test.substitute(
                    &columns
                        .iter()
                        .map(|(source, own)| (own.clone(), source.expr()))
                        .collect(),
                );
            }
            Node::Join(join)
                if let Some(written) = joins.iter_mut().find(|written| written.is(plan)) =>
            {
                for side in Side::BOTH.into_iter().filter(|side| {
                    join.kind.gives_pairs() && join.kind.keeps_unmatched(side.other())
                }) {
                    let own = &written.filters_on_padding[side as usize];
                    let outer = &mut written.outer_filters_on_padding[side as usize];
                    if test.rejects_nulls_of(&plan.inputs[side as usize].output_set())
                        && !own.contains(term)
                        && !outer.contains(term)
                    {
                        outer.push(term.clone());
                    }
                }
            }
            Node::Filter(_) | Node::Hint(_) | Node::Sort(_) | Node::With(_) | Node::Join(_) => {}
            _ => return,
        }
        plan.inputs
            .iter()
            .chain(self.referenced(plan))
            .for_each(|input| self.follow_filter(term, test.clone(), input, joins));
    }
}

impl WrittenJoin {
    /// Takes on `ASSERT_MATCHED` for the relations, within a side that is a join, whose columns are
    /// `read`.
    fn add_asserted_matches(
        &mut self,
        read: &AttributeSet,
        columns: &[AttributeSet; 2],
        from: &FromClause,
    ) -> Result<()> {
        // An anti join looks for the rows without a match.
        if self.original.kind == JoinKind::Anti {
            return Ok(());
        }
        for (side, own) in columns.iter().enumerate() {
            if matches!(*self.original.sides[side], Relation::Join(_)) {
                let read_of_side = read.intersection(own).cloned().collect();
                self.assertions[side].extend(from.asserted_matches(&read_of_side)?);
            }
        }
        Ok(())
    }

    /// Gives this join, and the `recorded` ones that are its sides, the conditions found in
    /// `WHERE`.
    fn spell_out_comma_joins(&mut self, recorded: &[WrittenJoin]) {
        if self.original.constraint == Constraint::None
            && let Some(condition) = self.condition()
        {
            self.syntax.constraint = Constraint::On(condition);
        }
        for side in &mut self.syntax.sides {
            let Relation::Join(own) = &**side else {
                continue;
            };
            if let Some(inner) = recorded.iter().rfind(|inner| inner.original == **own) {
                *side = Relation::Join(Box::new(inner.syntax.clone())).into();
            }
        }
    }

    /// The join as if its query had no `WHERE`. A comma join keeps the condition that it has there.
    pub fn without_where(&self) -> Self {
        let mut bare = Self {
            filters_on_side: Default::default(),
            ..self.clone()
        };
        if self.original.constraint != Constraint::None {
            bare.keys.retain(|key| key.where_term.is_none());
            bare.residual.retain(|term| !term.is_in_where);
        }
        bare
    }

    /// Whether the join at the top of `plan` is this one.
    pub fn is(&self, plan: &Plan) -> bool {
        matches!(&plan.node, Node::Join(join) if join.origin.as_ref().is_some_and(|origin| Arc::ptr_eq(origin, &self.origin)))
    }

    /// The keys and the residual as one condition, if there are any.
    pub fn condition(&self) -> Option<Expr> {
        Expr::all(
            self.keys
                .iter()
                .map(|key| key.equality(key.sides.clone()))
                .chain(self.residual.iter().map(|term| term.expr.clone())),
        )
    }
}
