//! Reference-counted storages, and the most that were ever alive.

use super::graph::Id;

pub type Storage = u16;

/// Live bytes by kind.
#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    /// Left by the forward pass.
    pub kept: f64,
    /// Temporaries, rebuilt tensors and the activations' gradients.
    pub working: f64,
    /// The weights' gradients.
    pub gradients: f64,
}

impl Load {
    pub fn total(&self) -> f64 {
        self.kept + self.working + self.gradients
    }

    fn part(&mut self, kind: Kind) -> &mut f64 {
        match kind {
            Kind::Kept => &mut self.kept,
            Kind::Working => &mut self.working,
            Kind::Gradient => &mut self.gradients,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Kept,
    Working,
    Gradient,
}

struct Entry {
    bytes: f64,
    references: u16,
    kind: Kind,
    tensor: Id,
}

pub struct Memory {
    entries: Vec<Entry>,
    pub live: Load,
    peak: Load,
    peak_total: f64,
}

impl Memory {
    pub fn with_capacity(storages: usize) -> Self {
        Self { entries: Vec::with_capacity(storages), live: Load::default(), peak: Load::default(), peak_total: 0.0 }
    }

    pub fn allocate(&mut self, tensor: Id, bytes: f64, kind: Kind) -> Storage {
        self.entries.push(Entry { bytes, references: 1, kind, tensor });
        *self.live.part(kind) += bytes;
        self.entries.len() as Storage - 1
    }

    pub fn retain(&mut self, storage: Storage) -> Storage {
        self.entries[usize::from(storage)].references += 1;
        storage
    }

    pub fn release(&mut self, storage: Storage) {
        let entry = &mut self.entries[usize::from(storage)];
        entry.references -= 1;
        if entry.references == 0 {
            *self.live.part(entry.kind) -= entry.bytes;
        }
    }

    /// Notes the present load, with temporaries that come and go inside an operator.
    pub fn mark(&mut self, scratch: f64) {
        let total = self.live.total() + scratch;
        if total > self.peak_total {
            (self.peak, self.peak_total) = (Load { working: self.live.working + scratch, ..self.live }, total);
        }
    }

    /// The peak since this was last called.
    pub fn take_peak(&mut self) -> Load {
        self.peak_total = 0.0;
        std::mem::take(&mut self.peak)
    }

    pub fn is_alive(&self, storage: Storage) -> bool {
        self.entries[usize::from(storage)].references > 0
    }

    /// Whatever is alive now was left by the forward pass.
    pub fn keep_all(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.kind = Kind::Kept);
        self.live = Load { kept: self.live.total(), ..Load::default() };
    }

    /// The tensors that own the live storages.
    pub fn alive(&self) -> impl Iterator<Item = Id> {
        self.entries.iter().filter(|entry| entry.references > 0 && entry.bytes > 0.0).map(|entry| entry.tensor)
    }
}
