//! Finding the column of an object's key.

use std::borrow::Cow;
use std::collections::HashMap;

use super::values::Member;

#[derive(Clone, Copy)]
enum Match {
    None,
    Exact(usize),
    /// In another letter case.
    Folded(usize),
}

pub(super) struct KeyIndex<'c, 't> {
    names: Vec<&'c str>,
    exact: HashMap<&'c str, usize>,
    /// By the name in lower case. It is empty unless keys match in any case.
    folded: HashMap<String, usize>,
    /// The last key at each position. Most objects have the keys of the one before, in its order.
    recent: Vec<(Cow<'t, str>, Match)>,
}

impl<'c, 't> KeyIndex<'c, 't> {
    /// For columns of these `names`.
    pub fn new(names: impl Iterator<Item = &'c str>, ignores_case: bool) -> Self {
        let names: Vec<&str> = names.collect();
        let folded = names.iter().filter(|_| ignores_case);
        Self {
            exact: names.iter().copied().zip(0..).collect(),
            folded: folded.map(|name| name.to_lowercase()).zip(0..).collect(),
            names,
            recent: Vec::new(),
        }
    }

    /// The column of the member at `position` of an object. Positions must come in order.
    #[inline]
    pub fn column_of(&mut self, members: &[Member<'t>], position: usize) -> Option<usize> {
        let key = &members[position].key;
        let found = match self.recent.get(position) {
            Some((recent, found)) if recent == key => *found,
            _ => self.look_up(key.clone(), position),
        };
        match found {
            Match::None => None,
            Match::Exact(column) => Some(column),
            // A key in another letter case stands in only for one that the object lacks.
            Match::Folded(column) => members
                .iter()
                .all(|member| member.key != self.names[column])
                .then_some(column),
        }
    }

    fn look_up(&mut self, key: Cow<'t, str>, position: usize) -> Match {
        let found = match self.exact.get(&*key) {
            Some(&column) => Match::Exact(column),
            None if self.folded.is_empty() => Match::None,
            None => {
                let column = self.folded.get(&key.to_lowercase());
                column.map_or(Match::None, |&column| Match::Folded(column))
            }
        };
        match self.recent.get_mut(position) {
            Some(recent) => *recent = (key, found),
            None => self.recent.push((key, found)),
        }
        found
    }
}
