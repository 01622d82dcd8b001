//! The logical plan: a tree of relational operations.

use std::sync::Arc;

use tenon_compute::{Batch, Field};

use crate::{
    Attribute, AttributeSet, Expr, Hint, Join, JoinKind, MemoryTable, Node, Recursion, Scan,
    SharedId, SortKey, Substitution, Table, Version, Write, WriteTarget,
};

/// An operation and its inputs.
#[derive(Clone)]
pub struct Plan {
    /// The operation.
    pub node: Node,
    /// Its inputs.
    pub inputs: Vec<Plan>,
}

impl Plan {
    /// A plan without inputs.
    pub fn leaf(node: Node) -> Self {
        Self {
            node,
            inputs: Vec::new(),
        }
    }

    /// A scan of all of `table`, under new ids.
    pub fn scan(table: Arc<dyn Table>, name: &str) -> Self {
        let columns = table
            .fields()
            .iter()
            .map(|field| Attribute::new(&*field.name, field.data_type.clone()));
        Self::leaf(Node::Scan(Scan {
            columns: columns.enumerate().collect(),
            table,
            name: name.to_string(),
        }))
    }

    fn literal_rows(columns: Vec<Attribute>, batches: Vec<Batch>, name: &str) -> Self {
        let fields = columns
            .iter()
            .map(|column| Field::new(&*column.label, column.data_type.clone()))
            .collect();
        let table = Arc::new(MemoryTable::new(fields, batches));
        Self::leaf(Node::Scan(Scan {
            table,
            name: name.to_string(),
            columns: columns.into_iter().enumerate().collect(),
        }))
    }

    /// One row of no columns, which is what `SELECT` without `FROM` reads.
    pub fn one_row() -> Self {
        Self::literal_rows(
            Vec::new(),
            vec![Batch {
                columns: Vec::new(),
                rows: 1,
            }],
            "(one row)",
        )
    }

    /// No rows of these columns.
    pub fn empty(columns: Vec<Attribute>) -> Self {
        Self::literal_rows(columns, Vec::new(), "(no rows)")
    }

    /// `node` over this plan.
    pub fn under(self, node: Node) -> Self {
        Self {
            node,
            inputs: vec![self],
        }
    }

    /// The rows for which all of `conjuncts` hold.
    pub fn filter(self, conjuncts: Vec<Expr>) -> Self {
        if conjuncts.is_empty() {
            self
        } else {
            self.under(Node::Filter(conjuncts))
        }
    }

    /// These columns.
    pub fn project(self, columns: Vec<(Attribute, Expr)>) -> Self {
        self.under(Node::Project(columns))
    }

    /// This plan's columns and `added` ones.
    pub fn extend(self, added: Vec<(Attribute, Expr)>) -> Self {
        if added.is_empty() {
            return self;
        }
        let columns = self
            .output()
            .iter()
            .map(Attribute::passed)
            .chain(added)
            .collect();
        self.project(columns)
    }

    /// The join of this plan with `right`.
    pub fn join(self, right: Plan, join: Join) -> Self {
        Self {
            node: Node::Join(Box::new(join)),
            inputs: vec![self, right],
        }
    }

    /// `count` rows after the first `offset`. The limit goes below projections, to stand next to
    /// its sort.
    pub fn limit(mut self, offset: u64, count: Option<u64>) -> Self {
        if !matches!(self.node, Node::Project(_)) {
            return self.under(Node::Limit { offset, count });
        }
        self.take_input().limit(offset, count).under(self.node)
    }

    /// `body`, within which references to `id` read this plan's rows.
    pub fn shared_within(self, id: SharedId, body: Plan) -> Self {
        Self {
            node: Node::With(id),
            inputs: vec![self, body],
        }
    }

    /// A plan that writes `values` of each of this one's rows to `target`.
    pub fn write(self, target: Arc<dyn WriteTarget>, values: Vec<Expr>) -> Self {
        let read = self.versions();
        let keys = &values[values.len() - target.sorted_columns()..];
        let keys: Vec<SortKey> = keys.iter().cloned().map(SortKey::ascending).collect();
        let rows = if keys.is_empty() {
            self
        } else {
            self.under(Node::Sort(keys))
        };
        rows.under(Node::Write(Write {
            target,
            values,
            read,
        }))
    }

    /// The versions of all stored data that the plan reads, also through a cache.
    pub fn versions(&self) -> Vec<Arc<dyn Version>> {
        let mut versions = Vec::new();
        self.visit(&mut |plan| {
            if let Node::Scan(scan) = &plan.node {
                versions.extend(scan.table.clone().versions());
            }
        });
        versions
    }

    /// Calls `visit` with this plan, and then with each inside it.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a Plan)) {
        visit(self);
        self.inputs.iter().for_each(|input| input.visit(visit));
    }

    /// Removes and returns the last input.
    pub fn take_input(&mut self) -> Plan {
        self.inputs.pop().expect("the node has an input")
    }

    /// The same operation on inputs that went through `rewrite`.
    pub fn map_inputs(self, rewrite: impl FnMut(Plan) -> Plan) -> Self {
        Self {
            node: self.node,
            inputs: self.inputs.into_iter().map(rewrite).collect(),
        }
    }

    /// The columns given.
    pub fn output(&self) -> Vec<Attribute> {
        let with_input = |added: &mut dyn Iterator<Item = Attribute>| {
            let mut columns = self.inputs[0].output();
            columns.extend(added);
            columns
        };
        match &self.node {
            Node::Scan(scan) => scan
                .columns
                .iter()
                .map(|(_, column)| column.clone())
                .collect(),
            Node::Range { column, .. } => vec![column.clone()],
            Node::Project(columns) => columns.iter().map(|(column, _)| column.clone()).collect(),
            Node::Aggregate { keys, calls } => keys
                .iter()
                .map(|(key, _)| key)
                .chain(calls.iter().map(|(result, _)| result))
                .cloned()
                .collect(),
            Node::Union(branches)
            | Node::Expand(branches)
            | Node::Recursion(Recursion { branches, .. }) => branches.columns.clone(),
            Node::Reference { columns, .. } => {
                columns.iter().map(|(_, column)| column.clone()).collect()
            }
            Node::Filter(_) | Node::Sort(_) | Node::Limit { .. } | Node::Hint(_) => {
                self.inputs[0].output()
            }
            Node::With(_) => self.inputs[1].output(),
            Node::Write(_) => Vec::new(),
            Node::Transform(call) => call
                .columns
                .iter()
                .map(|(column, _)| column.clone())
                .collect(),
            Node::Window(window) => {
                with_input(&mut window.functions.iter().map(|(column, _)| column.clone()))
            }
            Node::Generate(generate) => with_input(&mut generate.columns.iter().cloned()),
            Node::Join(join) => match &join.kind {
                JoinKind::Semi | JoinKind::Anti => self.inputs[0].output(),
                JoinKind::Mark(mark) => with_input(&mut std::iter::once(mark.clone())),
                _ => with_input(&mut self.inputs[1].output().into_iter()),
            },
        }
    }

    /// The columns given, as a set.
    pub fn output_set(&self) -> AttributeSet {
        self.output().into_iter().collect()
    }

    /// Whether this plan, or one inside it, passes `test`.
    pub fn any(&self, test: &mut dyn FnMut(&Plan) -> bool) -> bool {
        test(self) || self.inputs.iter().any(|input| input.any(test))
    }

    /// Calls `visit` with every node, inputs first.
    pub fn visit_nodes_mut(&mut self, visit: &mut dyn FnMut(&mut Node)) {
        self.inputs
            .iter_mut()
            .for_each(|input| input.visit_nodes_mut(visit));
        visit(&mut self.node);
    }

    /// Whether some expression anywhere in the plan passes `test`.
    pub fn any_expression(&mut self, mut test: impl FnMut(&Expr) -> bool) -> bool {
        let mut found = false;
        self.visit_nodes_mut(&mut |node| found = found || node.any_expression(&mut test));
        found
    }

    /// The columns that the plan reads but that come from an enclosing query, in order of
    /// appearance.
    pub fn outer_columns(&mut self) -> Vec<Attribute> {
        let mut known = AttributeSet::new();
        let mut outer = Vec::new();
        self.visit_nodes_mut(&mut |node| {
            node.visit_expressions_mut(&mut |expr| {
                expr.visit_columns(&mut |column| {
                    if known.insert(column.clone()) {
                        outer.push(column.clone());
                    }
                });
            });
            known.extend(node.defined_mut().into_iter().map(|column| column.clone()));
        });
        outer
    }

    /// A copy that shares no column of its own with this plan, and what each column became.
    pub fn fresh_copy(&self) -> (Plan, Substitution) {
        let mut copy = self.clone();
        let mut renamed = Substitution::new();
        let mut shared = hashbrown::HashMap::new();
        self.visit(&mut |plan| {
            if let Node::With(id) | Node::Recursion(Recursion { id, .. }) = &plan.node {
                shared.insert(id.clone(), SharedId::new(&id.label));
            }
        });
        let rename = |column: &mut Attribute, renamed: &mut Substitution| {
            let twin = renamed
                .entry(column.clone())
                .or_insert_with(|| column.fresh_id().expr());
            *column = twin
                .as_column()
                .expect("columns are renamed to columns")
                .clone();
        };
        copy.visit_nodes_mut(&mut |node| {
            node.substitute(&renamed);
            if let Node::With(id)
            | Node::Reference { id, .. }
            | Node::Recursion(Recursion { id, .. }) = node
                && let Some(new_id) = shared.get(id)
            {
                *id = new_id.clone();
                if let Node::Reference { columns, .. } = node {
                    for (source, _) in columns {
                        rename(source, &mut renamed);
                    }
                }
            }
            node.defined_mut()
                .into_iter()
                .for_each(|column| rename(column, &mut renamed));
        });
        (copy, renamed)
    }

    /// The hints that reach a join directly above this plan, outermost first.
    pub fn hints(&self) -> Vec<&Hint> {
        let below = std::iter::successors(Some(self), |plan| {
            match (&plan.node, plan.inputs.as_slice()) {
                (Node::With(_), [_, input]) | (_, [input]) => Some(input),
                // A subquery in a filter or a select list does not hide the relation that it is
                // asked of.
                (Node::Join(join), [left, _])
                    if join.origin.is_none() && join.kind != JoinKind::Inner =>
                {
                    Some(left)
                }
                _ => None,
            }
        });
        below
            .filter_map(|plan| {
                if let Node::Hint(hint) = &plan.node {
                    Some(hint)
                } else {
                    None
                }
            })
            .collect()
    }
}
