/// The neighbours that share one co-inspection count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CountClass {
    pub count: u32,
    pub neighbours: u32,
}

/// A document's co-inspection counts, as occupied classes in ascending order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Histogram {
    classes: Vec<CountClass>,
    n: u64,
    k: u64,
}

impl Histogram {
    /// Takes `(count, neighbours)` pairs in ascending order of count.
    pub fn from_classes(classes: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let mut histogram = Self::default();
        for (count, neighbours) in classes {
            histogram.add(count, neighbours);
        }
        histogram
    }

    /// Adds neighbours at or above the highest count so far.
    pub fn add(&mut self, count: u32, neighbours: u32) {
        if neighbours == 0 {
            return;
        }
        debug_assert!(count >= self.max_count().max(1));
        match self.classes.last_mut() {
            Some(last) if last.count == count => last.neighbours += neighbours,
            _ => self.classes.push(CountClass { count, neighbours }),
        }
        self.n += u64::from(neighbours);
        self.k += u64::from(count) * u64::from(neighbours);
    }

    pub fn clear(&mut self) {
        self.classes.clear();
        (self.n, self.k) = (0, 0);
    }

    pub fn classes(&self) -> &[CountClass] {
        &self.classes
    }

    /// The number of neighbours.
    pub fn n(&self) -> u64 {
        self.n
    }

    /// The sum of their counts.
    pub fn k(&self) -> u64 {
        self.k
    }

    pub fn max_count(&self) -> u32 {
        self.classes.last().map_or(0, |class| class.count)
    }

    /// The number of neighbours with exactly this count.
    pub fn observed(&self, count: u32) -> u32 {
        self.classes.binary_search_by_key(&count, |class| class.count).map_or(0, |index| self.classes[index].neighbours)
    }

    /// Returns the sample without the highest `floor(fraction * n)` counts.
    pub fn trimmed(&self, fraction: f64) -> Sample {
        // The epsilon keeps a product such as 0.29 * 100 from being truncated to 28.
        let mut excess = (fraction * self.n as f64 + 1e-9) as u64;
        let mut sample = Sample { size: self.n - excess, sum: self.k };
        for class in self.classes.iter().rev() {
            if excess == 0 {
                break;
            }
            let dropped = excess.min(class.neighbours.into());
            sample.sum -= dropped * u64::from(class.count);
            excess -= dropped;
        }
        sample
    }

    pub fn untrimmed(&self) -> Sample {
        Sample { size: self.n, sum: self.k }
    }
}

/// The lowest `size` counts of a histogram.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sample {
    pub size: u64,
    pub sum: u64,
}

impl Sample {
    pub fn mean(self) -> f64 {
        self.sum as f64 / self.size as f64
    }
}
