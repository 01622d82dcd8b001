//! The names by which a relation's columns can be reached.

use tenon_compute::{Error, Result, quote_name};
use tenon_plan::Attribute;

use super::{quote_path, same_name};

/// One name of a column.
#[derive(Clone, PartialEq)]
pub struct Named {
    pub name: String,
    pub qualifier: Vec<String>,
    pub attribute: Attribute,
    /// Whether `*` leaves it out, as it does a key that `USING` merged away. Only a qualified name
    /// reaches it.
    pub is_hidden: bool,
    /// Whether it is hidden, but no `*` has it and a bare name reaches it, as with `_metadata`.
    pub is_virtual: bool,
}

impl Named {
    pub fn new(name: impl Into<String>, attribute: Attribute) -> Self {
        Self {
            name: name.into(),
            qualifier: Vec::new(),
            attribute,
            is_hidden: false,
            is_virtual: false,
        }
    }

    /// Whether `qualifier` is the end of this column's.
    pub fn is_within(&self, qualifier: &[String]) -> bool {
        qualifier.len() <= self.qualifier.len()
            && self
                .qualifier
                .iter()
                .rev()
                .zip(qualifier.iter().rev())
                .all(|(a, b)| same_name(a, b))
    }

    /// The shortest qualified name.
    pub fn path(&self) -> Vec<String> {
        self.qualifier
            .last()
            .into_iter()
            .chain([&self.name])
            .cloned()
            .collect()
    }
}

#[derive(Clone, Default)]
pub struct Scope {
    pub columns: Vec<Named>,
}

impl Scope {
    /// Each column under its label.
    pub fn of(attributes: impl IntoIterator<Item = Attribute>) -> Self {
        attributes
            .into_iter()
            .map(|attribute| Named::new(attribute.label.to_string(), attribute))
            .collect()
    }

    pub fn visible(&self) -> impl Iterator<Item = &Named> {
        self.columns.iter().filter(|column| !column.is_hidden)
    }

    /// The visible columns, each once.
    pub fn attributes(&self) -> Vec<Attribute> {
        let mut seen = hashbrown::HashSet::new();
        self.visible()
            .filter(|column| seen.insert(&column.attribute))
            .map(|column| column.attribute.clone())
            .collect()
    }

    /// The visible columns, as those of a relation with this name.
    pub fn qualified(self, qualifier: &[String]) -> Self {
        let requalify = |column: Named| {
            let column = Named {
                qualifier: qualifier.to_vec(),
                ..column
            };
            Named {
                attribute: column.attribute.labelled(column.path().join(".")),
                ..column
            }
        };
        self.columns
            .into_iter()
            .filter(|column| !column.is_hidden || column.is_virtual)
            .map(requalify)
            .collect()
    }

    /// The column that `parts` starts with, and how many parts name it. The rest are members of a
    /// struct.
    pub fn find(&self, parts: &[String]) -> Result<Option<(&Named, usize)>> {
        for is_hidden in [false, true] {
            for qualifiers in (0..parts.len()).rev() {
                let matches = |column: &&Named| {
                    column.is_hidden == is_hidden
                        && (!is_hidden || qualifiers > 0 || column.is_virtual)
                        && same_name(&column.name, &parts[qualifiers])
                        && column.is_within(&parts[..qualifiers])
                };
                let mut found = self.columns.iter().filter(matches);
                let Some(first) = found.next() else { continue };
                if found.any(|other| other.attribute != first.attribute) {
                    let candidates: Vec<_> = self
                        .columns
                        .iter()
                        .filter(matches)
                        .map(|column| quote_path(&column.path()))
                        .collect();
                    let message = format!(
                        "{} is ambiguous. It could be any of [{}].",
                        quote_path(parts),
                        candidates.join(", ")
                    );
                    return Err(Error::new("AMBIGUOUS_REFERENCE", message)
                        .with_hint("Put a table's name or alias before it."));
                }
                return Ok(Some((first, qualifiers + 1)));
            }
        }
        Ok(None)
    }

    /// How a user would write each column, given how they wrote the one that was not found.
    pub fn spellings(&self, is_qualified: bool) -> impl Iterator<Item = String> {
        let columns = self
            .columns
            .iter()
            .filter(move |column| is_qualified || !column.is_hidden);
        columns.map(move |column| {
            if is_qualified {
                quote_path(&column.path())
            } else {
                quote_name(&column.name)
            }
        })
    }

    /// The names of the relations in this scope.
    pub fn relation_names(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for name in self
            .columns
            .iter()
            .filter_map(|column| column.qualifier.last())
        {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }
}

impl FromIterator<Named> for Scope {
    fn from_iter<T: IntoIterator<Item = Named>>(columns: T) -> Self {
        Self {
            columns: columns.into_iter().collect(),
        }
    }
}
