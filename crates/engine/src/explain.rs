//! Plans as text.

use std::sync::atomic::Ordering::Relaxed;

use tenon_plan::{Node, Plan};

use crate::exec::{Physical, lock};
use crate::figures::{bytes, count};

/// A node as it is drawn.
struct Item {
    title: String,
    details: Vec<(&'static str, String)>,
    inputs: Vec<Item>,
}

impl Item {
    fn draw(&self, first: &str, later: &str, out: &mut String) {
        out.push_str(&format!("{first}{}\n", self.title.trim_end()));
        for (label, text) in &self.details {
            out.push_str(&format!("{later}{}   {label}: {text}\n", if self.inputs.is_empty() { ' ' } else { '│' }));
        }
        for (place, input) in self.inputs.iter().enumerate() {
            let (branch, stem) = if place + 1 == self.inputs.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            input.draw(&format!("{later}{branch}"), &format!("{later}{stem}"), out);
        }
    }

    fn drawn(&self) -> String {
        let mut out = String::new();
        self.draw("", "", &mut out);
        out
    }

    /// Numbers the nodes, inputs first, and moves what is said of each into `sections`.
    fn number(&mut self, sections: &mut Vec<String>) {
        self.inputs.iter_mut().for_each(|input| input.number(sections));
        let (number, details) =
            (sections.len() + 1, self.details.drain(..).map(|(label, text)| format!("    {label}: {text}\n")));
        sections.push(format!("({number}) {}\n{}", self.title.trim_end(), details.collect::<String>()));
        self.title = format!("{} ({number})", self.title.split(' ').next().unwrap_or_default());
    }
}

/// `hidden_nanoseconds` is the time of the unnamed nodes above, which no line shows otherwise.
fn physical_item(node: &Physical, is_measured: bool, hidden_nanoseconds: u64) -> Item {
    let (metrics, mut details) = (&node.metrics, node.details.clone());
    let nanoseconds = hidden_nanoseconds + metrics.nanoseconds.load(Relaxed);
    if node.name.is_empty() {
        return physical_item(&node.inputs[0], is_measured, nanoseconds);
    }
    if is_measured {
        let (rows, peak, spilled) =
            (metrics.rows.load(Relaxed), metrics.peak_bytes.load(Relaxed), metrics.spilled_bytes.load(Relaxed));
        let measured = format!(
            "{} rows, {:.1} ms, peak memory {}, spilled {}",
            count(rows),
            nanoseconds as f64 / 1e6,
            bytes(peak as f64),
            bytes(spilled as f64)
        );
        details.push(("actual", measured));
        details.extend(lock(&metrics.remarks).iter().cloned());
    }
    let title = [node.name, &node.summary, &format!("(est. {} rows)", count(node.estimated_rows.ceil() as u128))];
    Item {
        title: title.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" "),
        details,
        inputs: node.inputs.iter().map(|input| physical_item(input, is_measured, 0)).collect(),
    }
}

pub fn physical(root: &Physical, is_measured: bool) -> String {
    format!("== Physical Plan ==\n{}", physical_item(root, is_measured, 0).drawn())
}

/// An outline, then each node in full.
pub fn formatted(root: &Physical) -> String {
    let (mut item, mut sections) = (physical_item(root, false, 0), Vec::new());
    item.number(&mut sections);
    format!("== Physical Plan ==\n{}\n{}", item.drawn(), sections.join("\n"))
}

fn logical_item(plan: &Plan) -> Item {
    fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
        items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
    }
    let title = match &plan.node {
        Node::Scan(scan) => format!("Scan {} [{}]", scan.name, list(plan.output())),
        Node::Range { start, step, count, .. } => format!("Range {count} numbers from {start}, step {step}"),
        Node::Filter(conjuncts) => format!("Filter {}", list(conjuncts)),
        Node::Project(columns) => format!("Project {}", list(columns.iter().map(|(_, expr)| expr))),
        Node::Join(join) => {
            let condition = list(join.keys.iter().map(|key| key.to_condition()).chain(join.residual.iter().cloned()));
            format!("{}Join {} {condition}", if join.is_dependent { "Dependent" } else { "" }, join.kind)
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
            format!("Limit {}, offset {offset}", count.map_or("all".to_string(), |count| count.to_string()))
        }
        Node::Union(_) => "Union".to_string(),
        Node::Expand(copies) => format!("Expand {} copies of each row", copies.rows.len()),
        Node::Generate(generate) => format!("Generate {}({})", generate.name, list(&generate.args)),
        Node::Hint(hint) => format!("Hint {hint}"),
        Node::Recursion(recursion) => format!("Recursion {}", recursion.id.label),
        Node::With(id) => format!("With {}", id.label),
        Node::Reference { id, .. } => format!("Reference {}", id.label),
    };
    Item { title, details: Vec::new(), inputs: plan.inputs.iter().map(logical_item).collect() }
}

pub fn logical(heading: &str, plan: &Plan) -> String {
    format!("== {heading} ==\n{}\n", logical_item(plan).drawn())
}
