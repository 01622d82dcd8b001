//! A number that tells plans apart by what they compute, whatever their columns are called.

use std::any::Any;
use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::array::ArrayRef;
use tenon_compute::{SqlType, TimeZone, text};

use crate::{Attribute, Expr, MemoryTable, Node, Op, Plan, Scan, Substitution};

impl Plan {
    /// A hash of how this gives `columns`. Plans that differ only in their names have the same.
    pub fn fingerprint(&self, columns: &[Attribute]) -> u64 {
        let mut plan = self
            .clone()
            .project(columns.iter().map(Attribute::passed).collect());
        let mut hasher = DefaultHasher::new();
        let mut numbered = Substitution::new();
        plan.visit_nodes_mut(&mut |node| {
            node.substitute(&numbered);
            for column in node.defined_mut() {
                let next = column.numbered(numbered.len());
                let own = numbered.entry(column.clone()).or_insert(next.expr());
                *column = own.as_column().cloned().unwrap_or(next);
                column.hash(&mut hasher);
            }
            node.visit_expressions_mut(&mut |expr| hash_expr(expr, &mut hasher));
            match node {
                Node::Scan(scan) => hash_source(scan, &mut hasher),
                Node::Reference { columns, .. } => {
                    let sources = columns.iter().map(|(source, _)| numbered.get(source));
                    sources.for_each(|source| source.hash(&mut hasher));
                }
                _ => {}
            }
        });
        // The text has the shape of the plan, and all that is no expression.
        plan.to_string().hash(&mut hasher);
        hasher.finish()
    }
}

/// Hashes what `scan` reads, and takes its name away.
fn hash_source(scan: &mut Scan, hasher: &mut DefaultHasher) {
    scan.name.clear();
    for (position, column) in &scan.columns {
        (position, &column.data_type).hash(hasher);
    }
    let table = &scan.table;
    (table.origin(), table.details(), table.files()).hash(hasher);
    let Some(memory) = (&**table as &dyn Any).downcast_ref::<MemoryTable>() else {
        return;
    };
    for batch in memory.batches() {
        batch.rows.hash(hasher);
        for (array, field) in batch.to_arrays().iter().zip(table.fields()) {
            hash_values(array, &field.data_type, hasher);
        }
    }
}

/// An expression's own hash only has to be fast, and leaves out what this adds.
fn hash_expr(expr: &Expr, hasher: &mut DefaultHasher) {
    (&expr.op, &expr.data_type, expr.args.len()).hash(hasher);
    match &expr.op {
        Op::Literal(value) => hash_values(value.array(), &expr.data_type, hasher),
        Op::InSet(values, _) => hash_values(values, &expr.args[0].data_type, hasher),
        Op::Compare(comparison) => comparison.hash(hasher),
        Op::Cast(mode, ..) => std::mem::discriminant(mode).hash(hasher),
        _ => {}
    }
    for arg in &expr.args {
        hash_expr(arg, hasher);
    }
}

fn hash_values(values: &ArrayRef, data_type: &SqlType, hasher: &mut DefaultHasher) {
    for shown in text::show(values, data_type, &TimeZone::UTC)
        .iter()
        .flatten()
    {
        shown.hash(hasher);
    }
}
