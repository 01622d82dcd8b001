//! A column of a plan. It is known by its id; names belong to the front end and positions to
//! operators.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tenon_compute::SqlType;

use crate::{Expr, Length};

/// A column, equal only to its own clones.
#[derive(Clone, Debug)]
pub struct Attribute {
    id: u64,
    /// What plans and reports call it. It plays no part in equality.
    pub label: Arc<str>,
    /// Its type.
    pub data_type: SqlType,
    /// Its declared length, if it comes unchanged from a `CHAR` or `VARCHAR` column.
    pub length: Option<Length>,
    /// The metadata that a DataFrame gave it, as JSON.
    pub metadata: Option<Arc<str>>,
}

/// A set of columns.
pub type AttributeSet = hashbrown::HashSet<Attribute>;

/// Expressions to put in the place of columns.
pub type Substitution = hashbrown::HashMap<Attribute, Expr>;

pub(crate) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

impl Attribute {
    /// A column that differs from every other.
    pub fn new(label: impl Into<Arc<str>>, data_type: SqlType) -> Self {
        Self {
            id: next_id(),
            label: label.into(),
            data_type,
            length: None,
            metadata: None,
        }
    }

    /// A new column with this one's label and type.
    pub fn fresh_id(&self) -> Self {
        Self {
            id: next_id(),
            ..self.clone()
        }
    }

    /// The column that stands for the one with this `number` in any plan, so that plans can be
    /// compared.
    pub(crate) fn numbered(&self, number: usize) -> Self {
        Self {
            // Counting down, so that no other column has the id.
            id: u64::MAX - number as u64,
            ..self.labelled(format!("#{number}"))
        }
    }

    /// The same column under another label.
    pub fn labelled(&self, label: impl Into<Arc<str>>) -> Self {
        Self {
            label: label.into(),
            ..self.clone()
        }
    }

    /// The same column with a declared length.
    pub fn with_length(self, length: Option<Length>) -> Self {
        Self { length, ..self }
    }

    /// The same column with this metadata.
    pub fn with_metadata(self, metadata: Option<Arc<str>>) -> Self {
        Self { metadata, ..self }
    }

    /// The expression that reads this column.
    pub fn expr(&self) -> Expr {
        Expr::column(self.clone())
    }

    /// This column as an item of a projection that passes it through.
    pub fn passed(&self) -> (Attribute, Expr) {
        (self.clone(), self.expr())
    }
}

impl PartialEq for Attribute {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Attribute {}

impl Hash for Attribute {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}
