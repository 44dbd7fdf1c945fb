//! Reference-counted storages, and the most that were ever alive.

use crate::estimator::cost::graph::TensorId;

pub type Storage = usize;

/// Live bytes by category.
#[derive(Debug, Clone, Copy, Default)]
pub struct LiveBytes {
    /// Left by the forward pass.
    pub kept: f64,
    /// Temporaries, rebuilt tensors and the activations' gradients.
    pub working: f64,
    /// The weights' gradients.
    pub gradients: f64,
}

impl LiveBytes {
    pub fn total(&self) -> f64 {
        self.kept + self.working + self.gradients
    }

    fn part(&mut self, category: Category) -> &mut f64 {
        match category {
            Category::Kept => &mut self.kept,
            Category::Working => &mut self.working,
            Category::Gradient => &mut self.gradients,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Category {
    Kept,
    Working,
    Gradient,
}

/// What a storage holds of its tensor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Holding {
    Value,
    Gradient,
    /// What the operator that makes the tensor needs for a moment.
    Temporaries,
}

#[derive(Debug, Clone, Copy)]
pub struct Allocation {
    pub tensor: TensorId,
    pub content: Holding,
    pub bytes: f64,
    pub category: Category,
}

#[derive(Debug, Clone, Copy)]
pub enum Event {
    Allocate(Storage),
    Free(Storage),
}

struct Entry {
    allocation: Allocation,
    references: u16,
}

#[derive(Default)]
pub struct Ledger {
    entries: Vec<Entry>,
    pub live: LiveBytes,
    peak: LiveBytes,
    peak_total: f64,
    /// What was alive at the peak. It is listed only if this is `Some`.
    pub at_peak: Option<Vec<Allocation>>,
    /// Likewise all that has happened, but to storages of no size.
    pub events: Option<Vec<Event>>,
}

impl Ledger {
    pub fn allocate(&mut self, tensor: TensorId, content: Holding, bytes: f64, category: Category) -> Storage {
        self.entries.push(Entry { allocation: Allocation { tensor, content, bytes, category }, references: 1 });
        *self.live.part(category) += bytes;
        self.record(Event::Allocate(self.entries.len() - 1), bytes);
        self.entries.len() - 1
    }

    fn record(&mut self, event: Event, bytes: f64) {
        if let Some(events) = self.events.as_mut().filter(|_| bytes > 0.0) {
            events.push(event);
        }
    }

    /// Puts an operator's temporaries among the events, as tensors of at most `each` bytes.
    pub fn record_temporaries(&mut self, output: TensorId, bytes: f64, each: f64) {
        if self.events.is_some() && bytes > 0.0 {
            let count = (bytes / each).ceil().max(1.0);
            let one = |_| self.allocate(output, Holding::Temporaries, bytes / count, Category::Working);
            let temporaries: Vec<Storage> = (0..count as usize).map(one).collect();
            self.release_all(temporaries);
        }
    }

    pub fn into_allocations(self) -> Vec<Allocation> {
        self.entries.into_iter().map(|entry| entry.allocation).collect()
    }

    pub fn retain(&mut self, storage: Storage) -> Storage {
        self.entries[storage].references += 1;
        storage
    }

    pub fn release(&mut self, storage: Storage) {
        let entry = &mut self.entries[storage];
        entry.references -= 1;
        if entry.references == 0 {
            let Allocation { category, bytes, .. } = entry.allocation;
            *self.live.part(category) -= bytes;
            self.record(Event::Free(storage), bytes);
        }
    }

    pub fn release_all(&mut self, storages: impl IntoIterator<Item = Storage>) {
        storages.into_iter().for_each(|storage| self.release(storage));
    }

    /// Notes the live bytes, with temporaries that come and go inside the operator that makes `output`.
    pub fn mark(&mut self, output: TensorId, scratch: f64) {
        let total = self.live.total() + scratch;
        if total > self.peak_total {
            (self.peak, self.peak_total) = (LiveBytes { working: self.live.working + scratch, ..self.live }, total);
            if self.at_peak.is_some() {
                let temporaries = Allocation {
                    tensor: output,
                    content: Holding::Temporaries,
                    bytes: scratch,
                    category: Category::Working,
                };
                self.at_peak = Some(self.alive().chain((scratch > 0.0).then_some(temporaries)).collect());
            }
        }
    }

    /// The peak since this was last called.
    pub fn take_peak(&mut self) -> LiveBytes {
        self.peak_total = 0.0;
        std::mem::take(&mut self.peak)
    }

    pub fn is_alive(&self, storage: Storage) -> bool {
        self.entries[storage].references > 0
    }

    /// Whatever is alive now was left by the forward pass.
    pub fn keep_all(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.allocation.category = Category::Kept);
        self.live = LiveBytes { kept: self.live.total(), ..LiveBytes::default() };
    }

    pub fn alive(&self) -> impl Iterator<Item = Allocation> {
        let alive = self.entries.iter().filter(|entry| entry.references > 0).map(|entry| entry.allocation);
        alive.filter(|allocation| allocation.bytes > 0.0)
    }
}
