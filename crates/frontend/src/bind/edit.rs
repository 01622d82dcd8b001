//! A DataFrame's `with_column` and `drop`. Programs chain hundreds of these, so each costs about
//! what it changes.

use tenon_compute::function::{self, Kind};
use tenon_compute::{Error, Result, quote_name};
use tenon_plan::{Attribute, Expr, Node, Plan};

use super::block::{Block, Clause};
use super::scope::{Named, Scope};
use super::select::Arrangement;
use super::{Binder, Bound, same_name};
use crate::syntax::{self, ColumnEdit, Edited, ExprKind, Select};

/// A new column joins the projection below it while it stays this small with the columns that it
/// reads spelled out.
const MAX_MERGED_SIZE: usize = 64;

impl Binder<'_> {
    pub(super) fn edited(&mut self, edited: &Edited) -> Result<Bound> {
        let mut input = self.relation(&edited.input)?;
        match &edited.edit {
            ColumnEdit::Set(name, value) => {
                // A generator gives rows, which only a select list can.
                let is_generator = matches!(&value.kind, ExprKind::Call(call)
                    if function::lookup(&call.name).is_some_and(|entry| matches!(entry.kind, Kind::Generator(_))));
                if is_generator || self.written_joins.is_some() {
                    let items = items_with(&input.scope, name, value);
                    edited.select_list.get_or_init(|| items.clone());
                    return self.select_over(
                        input,
                        &Select {
                            items,
                            ..Select::default()
                        },
                        Arrangement::default(),
                    );
                }
                self.with_column(input, name, value)
            }
            ColumnEdit::Drop(names) => {
                let mut except = Vec::new();
                for (name, parts) in names {
                    let is_whole_name = input
                        .scope
                        .visible()
                        .any(|column| same_name(&column.name, name));
                    if is_whole_name {
                        input
                            .scope
                            .columns
                            .retain(|column| !same_name(&column.name, name));
                        except.push(vec![name.clone()]);
                        continue;
                    }
                    let Some((found, _)) = input
                        .scope
                        .find(parts)?
                        .filter(|(_, used)| *used == parts.len())
                    else {
                        continue;
                    };
                    let found = found.clone();
                    input
                        .scope
                        .columns
                        .retain(|own| own.attribute != found.attribute || own.name != found.name);
                    except.push(parts.to_vec());
                }
                edited.select_list.get_or_init(|| {
                    vec![
                        ExprKind::Star {
                            qualifier: Vec::new(),
                            except,
                        }
                        .into(),
                    ]
                });
                Ok(input)
            }
            ColumnEdit::DropColumn(column) => self.without_column(input, column),
        }
    }

    fn without_column(&mut self, mut input: Bound, column: &syntax::Expr) -> Result<Bound> {
        if let ExprKind::Name(parts) = &column.kind
            && input.scope.find(parts)?.is_none()
        {
            return Ok(input);
        }
        let (value, block) =
            self.within(Block::over(input.scope), |binder| binder.expression(column))?;
        input.scope = block.scope;
        input
            .scope
            .columns
            .retain(|own| Some(&own.attribute) != value.expr.as_column());
        Ok(input)
    }

    pub(super) fn with_column(
        &mut self,
        input: Bound,
        name: &str,
        value: &syntax::Expr,
    ) -> Result<Bound> {
        input.scope.find(&[name.to_string()])?;
        let block = Block {
            clause: Clause::Select,
            ..Block::over(input.scope)
        };
        let (value, block) = self.within(block, |binder| binder.expression(value))?;
        if !block.aggregates.is_empty() || !block.grouping_calls.is_empty() {
            let message = format!(
                "The column {} holds an aggregate, and the others are not grouped.",
                quote_name(name)
            );
            return Err(Error::new("MISSING_GROUP_BY", message).with_hint("Use agg, or a window."));
        }
        // Unlike an alias, this passes on no metadata of the column that it reads.
        let metadata = value.metadata.clone().unwrap_or_else(|| "{}".into());
        let attribute = Attribute::new(name, value.data_type().clone());
        let column = Named::new(name, attribute.with_metadata(Some(metadata)));
        let plan = block.attach(input.plan, value.expr.columns(), None)?;
        let plan = extended(plan, column.attribute.clone(), value.expr);
        let mut scope = block.scope;
        let mut same = scope
            .columns
            .iter_mut()
            .filter(|own| !own.is_hidden && same_name(&own.name, name))
            .peekable();
        if same.peek().is_some() {
            same.for_each(|own| *own = column.clone());
        } else {
            scope.columns.push(column);
        }
        Ok(Bound { plan, scope })
    }
}

/// The select list that gives the column `name` this `value`.
fn items_with(scope: &Scope, name: &str, value: &syntax::Expr) -> Vec<syntax::Expr> {
    let value = value.clone().alias(name);
    if !scope.visible().any(|column| same_name(&column.name, name)) {
        return vec![syntax::Expr::star(), value];
    }
    let item = |own: &Named| {
        if same_name(&own.name, name) {
            value.clone()
        } else {
            ExprKind::Name(own.path()).into()
        }
    };
    scope.visible().map(item).collect()
}

/// `plan` with one more `column`. A projection of its own would have to pass all the others on.
fn extended(mut plan: Plan, column: Attribute, value: Expr) -> Plan {
    if let Node::Project(items) = &mut plan.node {
        let read = value.columns();
        let definitions = items
            .iter()
            .filter(|(own, _)| read.contains(own))
            .cloned()
            .collect();
        let mut merged = value.clone();
        merged.substitute(&definitions);
        if merged.size() <= MAX_MERGED_SIZE && !merged.is_volatile() {
            items.push((column, merged));
            return plan;
        }
    }
    plan.extend(vec![(column, value)])
}
