//! Plans as text.

use std::fmt;

use crate::{Node, Plan};

/// A node of a logical or a physical plan, as `EXPLAIN` draws it.
pub struct Outline {
    /// The node's line.
    pub title: String,
    /// The lines below it, each with its label.
    pub details: Vec<(&'static str, String)>,
    /// The node's inputs.
    pub inputs: Vec<Outline>,
}

impl Outline {
    /// Draws the title after `first`, and each later line after `later`.
    fn draw(&self, first: &str, later: &str, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{first}{}", self.title.trim_end())?;
        let trunk = if self.inputs.is_empty() { ' ' } else { '│' };
        for (label, text) in &self.details {
            writeln!(f, "{later}{trunk}   {label}: {text}")?;
        }
        for (place, input) in self.inputs.iter().enumerate() {
            let is_last = place + 1 == self.inputs.len();
            let (branch, stem) = if is_last {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            input.draw(&format!("{later}{branch}"), &format!("{later}{stem}"), f)?;
        }
        Ok(())
    }
}

impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.draw("", "", f)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        outline(self).fmt(f)
    }
}

fn outline(plan: &Plan) -> Outline {
    fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
        items
            .into_iter()
            .map(|item| item.to_string())
            .collect::<Vec<_>>()
            .join(", ")
    }
    let title = match &plan.node {
        Node::Scan(scan) => format!("Scan {} [{}]", scan.name, list(plan.output())),
        Node::Range {
            start, step, count, ..
        } => format!("Range {count} numbers from {start}, step {step}"),
        Node::Filter(conjuncts) => format!("Filter {}", list(conjuncts)),
        Node::Project(columns) => format!("Project {}", list(columns.iter().map(|(_, expr)| expr))),
        Node::Join(join) => {
            let condition = list(
                join.keys
                    .iter()
                    .map(|key| key.to_condition())
                    .chain(join.residual.iter().cloned()),
            );
            let closest = join
                .closest
                .as_ref()
                .map(|closest| format!(" [{closest}]"))
                .unwrap_or_default();
            format!(
                "{}Join {}{closest} {condition}",
                if join.is_dependent { "Dependent" } else { "" },
                join.kind
            )
        }
        Node::Aggregate { keys, calls } => format!(
            "Aggregate [{}] by [{}]",
            list(calls.iter().map(|(_, call)| call)),
            list(keys.iter().map(|(_, key)| key))
        ),
        Node::Window(window) => format!(
            "Window {} by [{}] in order [{}]",
            list(window.functions.iter().map(|(_, function)| function)),
            list(&window.partition),
            list(&window.order)
        ),
        Node::Sort(keys) => format!("Sort {}", list(keys)),
        Node::Limit { offset, count } => {
            format!(
                "Limit {}, offset {offset}",
                count.map_or("all".to_string(), |count| count.to_string())
            )
        }
        Node::Union(_) => "Union".to_string(),
        Node::Expand(copies) => format!("Expand {} copies of each row", copies.rows.len()),
        Node::Generate(generate) => format!("Generate {}({})", generate.name, list(&generate.args)),
        Node::Transform(call) => format!(
            "Transform {}({}) by [{}]",
            call.name,
            list(&call.args),
            list(&call.partition)
        ),
        Node::Write(write) => format!(
            "Write {} [{}]",
            write.target.describe(),
            list(&write.values)
        ),
        Node::Hint(hint) => format!("Hint {hint}"),
        Node::Recursion(recursion) => format!("Recursion {}", recursion.id.label),
        Node::With(id) => format!("With {}", id.label),
        Node::Reference { id, .. } => format!("Reference {}", id.label),
    };
    Outline {
        title,
        details: Vec::new(),
        inputs: plan.inputs.iter().map(outline).collect(),
    }
}
