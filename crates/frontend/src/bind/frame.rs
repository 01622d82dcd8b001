//! Columns that are named by their DataFrame, as in PySpark's `orders.id == customers.id`.
//!
//! Such a name is looked up among the columns that its frame had, and the column found there must
//! still be in sight. A frame that occurs twice, as in a self-join, gives two columns. Spark then
//! takes the one of a direct input of the step, and otherwise calls the name ambiguous.

use std::sync::Arc;

use hashbrown::HashMap;
use tenon_compute::{Error, Result, SqlType, quote_name};
use tenon_plan::{Attribute, AttributeSet, Expr, Node, Plan, Scan};

use super::expression::Value;
use super::scope::{Named, Scope};
use super::{Binder, Bound, BoundQuery, quote_path, same_name};
use crate::syntax::{self, At, FrameId, Relation};

/// The frames that have been bound, each after its inputs.
#[derive(Default)]
pub struct Frames {
    bound: Vec<BoundFrame>,
    /// Within how many frames the binder is.
    depth: usize,
}

struct BoundFrame {
    id: FrameId,
    depth: usize,
    /// Those that a step left alone are shared with the frame before, since a chain of a thousand
    /// steps may have a thousand columns.
    columns: Vec<Arc<Named>>,
}

impl BoundFrame {
    fn scope(&self) -> Scope {
        self.columns
            .iter()
            .map(|column| Named::clone(column))
            .collect()
    }
}

impl Frames {
    fn push(&mut self, id: FrameId, scope: &Scope) {
        let before = self.bound.last().map_or(&[][..], |frame| &frame.columns);
        let shared = |(position, column): (usize, &Named)| match before.get(position) {
            Some(same) if **same == *column => same.clone(),
            _ => Arc::new(column.clone()),
        };
        let columns = scope.columns.iter().enumerate().map(shared).collect();
        self.bound.push(BoundFrame {
            id,
            depth: self.depth,
            columns,
        });
    }

    /// Lets the columns of the first input stand for those of `output`, by position. Its frames
    /// start at `start`.
    fn pass_first_input(&mut self, start: usize, output: &Scope) {
        let frames = &mut self.bound[start..];
        let Some(first) = frames.iter().position(|frame| frame.depth == self.depth) else {
            return;
        };
        let attribute = |column: &Named| column.attribute.clone();
        let input = frames[first].scope();
        let before = input.visible().map(attribute);
        let passed: HashMap<Attribute, Attribute> =
            before.zip(output.visible().map(attribute)).collect();
        for column in frames[..=first]
            .iter_mut()
            .flat_map(|frame| &mut frame.columns)
        {
            if let Some(after) = passed.get(&column.attribute) {
                Arc::make_mut(column).attribute = after.clone();
            }
        }
    }
}

fn value_of(column: &Named, is_outer: bool) -> Value {
    let qualifier = (!is_outer).then(|| column.qualifier.clone());
    Value {
        qualifier,
        ..Value::named(column.attribute.expr(), &column.name)
    }
}

impl Binder<'_> {
    /// The DataFrame `id`, which is `input`, and to whose rows the step above may apply a `filter`.
    pub(super) fn data_frame(
        &mut self,
        id: FrameId,
        input: &Relation,
        filter: Option<&syntax::Expr>,
    ) -> Result<Bound> {
        let bound = self.within_frame(id, input, |binder| {
            if filter.is_none() {
                return binder.relation(input);
            }
            let mut from = binder.hints(&[], filter);
            binder.source(input, &mut from)
        })?;
        Ok(self.through_cache(id, bound))
    }

    /// The rows of `bound` from the cache of the frame `id`, if it has one. Its names stay.
    fn through_cache(&mut self, id: FrameId, mut bound: Bound) -> Bound {
        let is_cached = self.reads_frame_caches && self.resolver.caches_frame(id);
        if !is_cached || !bound.plan.outer_columns().is_empty() {
            return bound;
        }
        let mut seen = AttributeSet::new();
        let mut columns: Vec<Attribute> = bound
            .scope
            .columns
            .iter()
            .map(|column| column.attribute.clone())
            .collect();
        columns.retain(|column| seen.insert(column.clone()));
        let named = |column: &Attribute| (column.label.to_string(), column.clone());
        let query = BoundQuery {
            plan: self.bound_views.clone().around(bound.plan.clone()),
            columns: columns.iter().map(named).collect(),
            warnings: Vec::new(),
            joins: Vec::new(),
            has_wide_natural_join: false,
        };
        if let Some(table) = self.resolver.frame_rows(id, query) {
            bound.plan = Plan::leaf(Node::Scan(Scan {
                table,
                name: "(cached rows)".to_string(),
                columns: columns.into_iter().enumerate().collect(),
            }));
        }
        bound
    }

    /// What `bind` makes of `input`, under the name of the frame `id`.
    pub(super) fn within_frame(
        &mut self,
        id: FrameId,
        input: &Relation,
        bind: impl FnOnce(&mut Self) -> Result<Bound>,
    ) -> Result<Bound> {
        let start = self.frames.bound.len();
        self.frames.depth += 1;
        let bound = bind(self)?;
        let renews_columns = match input {
            Relation::SetOperation { .. } => true,
            Relation::Select(select) => {
                select.is_distinct && select.items == [syntax::Expr::star()]
            }
            _ => false,
        };
        if renews_columns {
            self.frames.pass_first_input(start, &bound.scope);
        }
        self.frames.depth -= 1;
        self.frames.push(id, &bound.scope);
        Ok(bound)
    }

    /// The column in sight that holds `attribute`: in this block, or else in the one around it.
    fn in_sight(&self, attribute: &Attribute) -> Option<Value> {
        self.blocks
            .iter()
            .rev()
            .take(2)
            .enumerate()
            .find_map(|(distance, block)| {
                let column = block
                    .scope
                    .columns
                    .iter()
                    .find(|column| column.attribute == *attribute)?;
                Some(value_of(column, distance > 0))
            })
    }

    /// What `find` gives for the one occurrence of the frame `id` that is meant. Messages call it
    /// `name`.
    fn in_frame<T>(
        &self,
        id: FrameId,
        name: &str,
        find: impl Fn(&Scope) -> Result<Option<T>>,
    ) -> Result<T> {
        let mut direct = Vec::new();
        let mut deeper = Vec::new();
        for frame in self.frames.bound.iter().filter(|frame| frame.id == id) {
            let found = if frame.depth == self.frames.depth {
                &mut direct
            } else {
                &mut deeper
            };
            found.extend(find(&frame.scope())?);
        }
        let mut found = if direct.is_empty() { deeper } else { direct };
        if found.len() > 1 {
            let message = format!("{name} is ambiguous: its DataFrame is on both sides of a join.");
            let error = Error::new("AMBIGUOUS_COLUMN_REFERENCE", message);
            return Err(error.with_hint("Give each side an alias, and write col(\"alias.name\")."));
        }
        found.pop().ok_or_else(|| {
            let message =
                format!("{name} belongs to a DataFrame whose column does not reach this one.");
            Error::new("CANNOT_RESOLVE_DATAFRAME_COLUMN", message)
        })
    }

    /// `frame["a.b"]`.
    pub(super) fn frame_column(&mut self, id: FrameId, parts: &[String], at: At) -> Result<Value> {
        let mut occurrences = self.frames.bound.iter().filter(|frame| frame.id == id);
        if let Some(frame) = occurrences.next()
            && frame.scope().find(parts)?.is_none()
        {
            return Err(self.unresolved(parts));
        }
        let (mut value, parts_used) = self.in_frame(id, &quote_path(parts), |scope| {
            let found = scope.find(parts)?;
            Ok(found.and_then(|(column, used)| Some((self.in_sight(&column.attribute)?, used))))
        })?;
        for member in &parts[parts_used..] {
            value = Value {
                name: Some(member.clone()),
                ..self.member(value, member, at)?
            };
        }
        Ok(value)
    }

    /// `frame["*"]`.
    pub(super) fn frame_star(&mut self, id: FrameId) -> Result<Vec<Value>> {
        self.in_frame(id, "*", |scope| {
            Ok(scope
                .visible()
                .map(|column| self.in_sight(&column.attribute))
                .collect())
        })
    }

    /// The input's column at `position`, from 0.
    pub(super) fn column_at(&mut self, position: usize) -> Result<Value> {
        let column = self.block().scope.visible().nth(position);
        let column =
            column.ok_or_else(|| Error::internal("A column's position is past the last."))?;
        Ok(value_of(column, false))
    }

    /// The struct `holder` with the member `name` set to `value`, or without it.
    pub(super) fn with_member(
        &mut self,
        holder: Value,
        name: &str,
        value: Option<Value>,
        at: At,
    ) -> Result<Value> {
        let SqlType::Struct(fields) = holder.data_type().clone() else {
            let message = format!("{} is {}, not a struct.", holder.text, holder.data_type());
            return Err(Error::new(
                "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE",
                message,
            ));
        };
        let change = match &value {
            Some(value) => format!("WithField({})", value.text),
            None => "dropfield()".to_string(),
        };
        let renamed = value.map(|value| Value::named(value.expr, name));
        let mut members = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            if same_name(&field.name, name) {
                members.extend(renamed.clone());
            } else {
                members.push(Value::named(
                    self.field(holder.expr.clone(), position),
                    &field.name,
                ));
            }
        }
        if !fields.iter().any(|field| same_name(&field.name, name)) {
            members.extend(renamed);
        }
        if members.is_empty() {
            let message = format!(
                "Without {}, the struct would have no member.",
                quote_name(name)
            );
            return Err(Error::new(
                "DATATYPE_MISMATCH.CANNOT_DROP_ALL_FIELDS",
                message,
            ));
        }
        let changed = self.apply("struct", members, at)?;
        let null = Value::new(
            Expr::literal(tenon_compute::Scalar::null(changed.data_type().clone())),
            "NULL",
        );
        let is_null = self.apply("isnull", vec![holder.clone()], at)?;
        let result = self.apply("if", vec![is_null, null, changed], at)?;
        Ok(Value::new(
            result.expr,
            format!("update_fields({}, {change})", holder.text),
        ))
    }
}
