//! `min` and `max` of strings.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};

use super::same_kind;
use crate::function::{Accumulator, Groups};
use crate::{Column, Result};

#[derive(Clone)]
struct Text {
    /// The first four bytes as a number. A view has them too, and they settle most comparisons.
    start: u32,
    whole: Box<str>,
}

#[derive(Clone)]
pub struct ExtremeText {
    wanted: Ordering,
    states: Vec<Option<Text>>,
    heap_bytes: usize,
}

impl ExtremeText {
    pub fn new(wanted: Ordering) -> Self {
        Self {
            wanted,
            states: Vec::new(),
            heap_bytes: 0,
        }
    }

    #[inline]
    fn offer<'a>(&mut self, group: usize, start: u32, whole: impl Fn() -> &'a str) {
        let state = &mut self.states[group];
        let order = |best: &Text| {
            start
                .cmp(&best.start)
                .then_with(|| whole().cmp(&best.whole))
        };
        if state.as_ref().is_none_or(|best| order(best) == self.wanted) {
            let whole: Box<str> = whole().into();
            self.heap_bytes += whole.len();
            let beaten = state.replace(Text { start, whole });
            self.heap_bytes -= beaten.map_or(0, |text| text.whole.len());
        }
    }
}

impl Accumulator for ExtremeText {
    fn grow(&mut self, groups: usize) {
        self.states.resize(groups.max(self.states.len()), None);
    }

    fn update(&mut self, groups: Groups, arguments: &[Column]) -> Result<()> {
        let values = arguments[0].to_array();
        let texts = values.as_string_view();
        for (row, view) in texts.views().iter().enumerate() {
            if texts.is_valid(row) {
                let start = ((view >> 32) as u32).swap_bytes();
                self.offer(groups.of(row), start, || texts.value(row));
            }
        }
        Ok(())
    }

    fn merge(&mut self, other: &dyn Accumulator, from: &[u32], into: &[u32]) -> Result<()> {
        let others = &same_kind::<Self>(other).states;
        for (&from, &into) in from.iter().zip(into) {
            if let Some(text) = &others[from as usize] {
                self.offer(into as usize, text.start, || &text.whole);
            }
        }
        Ok(())
    }

    fn results(&self, groups: Range<usize>) -> Result<ArrayRef> {
        let states = self.states[groups].iter();
        let texts = states.map(|state| state.as_ref().map(|text| &*text.whole));
        Ok(Arc::new(texts.collect::<StringViewArray>()))
    }

    fn bytes(&self) -> usize {
        self.states.capacity() * size_of::<Option<Text>>() + self.heap_bytes
    }
}
