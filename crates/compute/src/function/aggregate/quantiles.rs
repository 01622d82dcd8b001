//! Greenwald and Khanna's summary of quantiles. With Spark's sizes and its order of steps, it gives
//! what Spark gives for one partition.

/// So many values wait before they are sorted in.
const WAITING_VALUES: usize = 50_000;
/// With so many samples, some are merged.
const CROWDED_SAMPLES: usize = 10_000;

#[derive(Clone, Copy)]
struct Sample {
    value: f64,
    /// Its least rank, less that of the sample before.
    gap: u64,
    /// By how much its rank may be greater than that.
    doubt: u64,
}

#[derive(Clone)]
pub struct Summary {
    /// The share of all values by which a rank may be off.
    error: f64,
    samples: Vec<Sample>,
    /// How many values the samples stand for.
    count: u64,
    waiting: Vec<f64>,
}

impl Summary {
    pub fn new(error: f64) -> Self {
        Self {
            error,
            samples: Vec::new(),
            count: 0,
            waiting: Vec::new(),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.samples.capacity() * size_of::<Sample>() + self.waiting.capacity() * size_of::<f64>()
    }

    /// The most doubt that a sample may have.
    fn leeway(&self) -> f64 {
        2.0 * self.error * self.count as f64
    }

    pub fn insert(&mut self, value: f64) {
        self.waiting.push(value);
        if self.waiting.len() >= WAITING_VALUES {
            self.sort_in();
            if self.samples.len() >= CROWDED_SAMPLES {
                self.compress();
            }
        }
    }

    fn sort_in(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_unstable_by(f64::total_cmp);
        let mut merged = Vec::with_capacity(self.samples.len() + waiting.len());
        let mut old = std::mem::take(&mut self.samples).into_iter().peekable();
        for (place, &value) in waiting.iter().enumerate() {
            merged.extend(std::iter::from_fn(|| {
                old.next_if(|sample| sample.value <= value)
            }));
            self.count += 1;
            let is_extreme =
                merged.is_empty() || (old.peek().is_none() && place + 1 == waiting.len());
            let doubt = if is_extreme { 0 } else { self.leeway() as u64 };
            merged.push(Sample {
                value,
                gap: 1,
                doubt,
            });
        }
        merged.extend(old);
        self.samples = merged;
    }

    /// Merges each sample but the first into the next, where that stays within the leeway.
    fn compress(&mut self) {
        let [first, middle @ .., last] = &self.samples[..] else {
            return;
        };
        let leeway = self.leeway();
        let mut kept = vec![*last];
        for sample in middle.iter().rev() {
            match kept.last_mut() {
                Some(next) if ((sample.gap + next.gap + next.doubt) as f64) < leeway => {
                    next.gap += sample.gap
                }
                _ => kept.push(*sample),
            }
        }
        kept.push(*first);
        kept.reverse();
        self.samples = kept;
    }

    fn compressed(&self) -> Self {
        let mut own = self.clone();
        own.sort_in();
        own.compress();
        own
    }

    pub fn merge(&mut self, later: &Self) {
        if later.samples.is_empty() {
            return later.waiting.iter().for_each(|&value| self.insert(value));
        } else if self.count == 0 && self.waiting.is_empty() {
            return self.clone_from(later);
        }
        let sides = [self.compressed(), later.compressed()];
        let mut places = [0, 0];
        self.waiting.clear();
        self.samples.clear();
        // A sample that falls between two of the other summary takes on that one's doubt.
        while let [Some(own), Some(other)] =
            [0, 1].map(|side| sides[side].samples.get(places[side]))
        {
            let (side, sample) = if own.value < other.value {
                (0, own)
            } else {
                (1, other)
            };
            let added = if places[1 - side] > 0 {
                sides[1 - side].leeway() as u64
            } else {
                0
            };
            self.samples.push(Sample {
                doubt: sample.doubt + added,
                ..*sample
            });
            places[side] += 1;
        }
        (0..2).for_each(|side| self.samples.extend(&sides[side].samples[places[side]..]));
        self.count = sides[0].count + sides[1].count;
        self.compress();
    }

    /// What answers for the values so far, unless there are none.
    pub fn quantiles(&self) -> Option<Quantiles> {
        Some(Quantiles(self.compressed())).filter(|own| own.0.count > 0)
    }
}

pub struct Quantiles(Summary);

impl Quantiles {
    pub fn at(&self, fraction: f64) -> f64 {
        let Summary {
            error,
            samples,
            count,
            ..
        } = &self.0;
        let last = samples[samples.len() - 1].value;
        if fraction <= *error {
            return samples[0].value;
        } else if fraction >= 1.0 - error {
            return last;
        }
        let allowed = samples
            .iter()
            .map(|sample| sample.gap + sample.doubt)
            .max()
            .unwrap_or(0)
            / 2;
        let rank = (fraction * *count as f64).ceil() as u64;
        let mut least = 0;
        let found = samples.iter().find(|sample| {
            least += sample.gap;
            least + sample.doubt <= rank + allowed && rank <= least + allowed
        });
        found.map_or(last, |sample| sample.value)
    }
}
