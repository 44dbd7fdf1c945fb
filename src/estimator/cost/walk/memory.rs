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

struct Entry {
    bytes: f64,
    references: u16,
    category: Category,
    tensor: TensorId,
}

#[derive(Default)]
pub struct Memory {
    entries: Vec<Entry>,
    pub live: LiveBytes,
    peak: LiveBytes,
    peak_total: f64,
}

impl Memory {
    pub fn allocate(&mut self, tensor: TensorId, bytes: f64, category: Category) -> Storage {
        self.entries.push(Entry { bytes, references: 1, category, tensor });
        *self.live.part(category) += bytes;
        self.entries.len() - 1
    }

    pub fn retain(&mut self, storage: Storage) -> Storage {
        self.entries[storage].references += 1;
        storage
    }

    pub fn release(&mut self, storage: Storage) {
        let entry = &mut self.entries[storage];
        entry.references -= 1;
        if entry.references == 0 {
            *self.live.part(entry.category) -= entry.bytes;
        }
    }

    pub fn release_all(&mut self, storages: impl IntoIterator<Item = Storage>) {
        storages.into_iter().for_each(|storage| self.release(storage));
    }

    /// Notes the live bytes, with temporaries that come and go inside an operator.
    pub fn mark(&mut self, scratch: f64) {
        let total = self.live.total() + scratch;
        if total > self.peak_total {
            (self.peak, self.peak_total) = (LiveBytes { working: self.live.working + scratch, ..self.live }, total);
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
        self.entries.iter_mut().for_each(|entry| entry.category = Category::Kept);
        self.live = LiveBytes { kept: self.live.total(), ..LiveBytes::default() };
    }

    /// The tensors that own the live storages.
    pub fn alive(&self) -> impl Iterator<Item = TensorId> {
        self.entries.iter().filter(|entry| entry.references > 0 && entry.bytes > 0.0).map(|entry| entry.tensor)
    }
}
