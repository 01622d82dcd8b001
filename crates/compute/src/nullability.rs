//! What Spark's schema says of a value beyond its type. Only schemas show it.

use std::sync::Arc;

/// Whether a value may be NULL, and the same of its parts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Nullability {
    /// Whether the value itself is never NULL.
    pub is_filled: bool,
    /// Of an array's elements, of a map's values and then its keys, or of each of a struct's
    /// members. Those that are not listed are nullable.
    pub parts: Vec<Nullability>,
    /// The metadata of a column or a member, as JSON. It travels the same ways.
    pub metadata: Option<Arc<str>>,
}

impl Nullability {
    /// That of a value of whose parts nothing is known.
    pub fn filled_if(is_filled: bool) -> Self {
        Self {
            is_filled,
            ..Self::default()
        }
    }

    /// Makes `comment` its metadata, which is how Spark shows a column's `COMMENT`.
    pub fn set_comment(&mut self, comment: &str) {
        self.metadata = Some(serde_json::json!({ "comment": comment }).to_string().into());
    }

    /// That of the part at `position`.
    pub fn part(&self, position: usize) -> Self {
        self.parts.get(position).cloned().unwrap_or_default()
    }

    /// That of a value which is one of `self` and `other`. As in a union, the first has its way with
    /// the metadata.
    pub fn either(self, other: Self) -> Self {
        let parts = self
            .parts
            .into_iter()
            .zip(other.parts)
            .map(|(own, other)| own.either(other));
        Self {
            is_filled: self.is_filled && other.is_filled,
            parts: parts.collect(),
            metadata: self.metadata,
        }
    }
}
