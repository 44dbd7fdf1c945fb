//! Tensors by name: those that are alive at the peak, and those that a run ever makes.

use super::breakdown::{MemoryBreakdown, MemoryPart, Moment, first_highest};
use super::graph::{Graph, Role, TensorId, WeightKind};
use super::walk::{Allocation, Holding};

/// Its product is in the loss's module, but a server has it too.
const OUTPUT_HEAD: &str = "output head's matrix";

/// Tensors that are alike.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub part: MemoryPart,
    pub name: String,
    /// Empty where the entry is not one tensor. A weight has its whole shape, though this GPU may hold a shard of it.
    pub shape: Vec<f64>,
    pub dtype: Option<&'static str>,
    /// Of each.
    pub bytes: f64,
    pub count: f64,
}

/// A tensor, with when it is made.
#[derive(Debug, Clone, PartialEq)]
pub struct Allocated {
    pub tensor: Entry,
    pub moment: Moment,
}

impl Entry {
    pub fn total_bytes(&self) -> f64 {
        self.bytes * self.count
    }

    /// Its name as a sentence has it.
    pub fn described(&self) -> String {
        match self.name.split_once(": ") {
            Some((module, name)) => format!("the {name} in the {module}"),
            None => format!("the {}", self.name),
        }
    }

    pub(super) fn of_bytes(part: MemoryPart, name: &str, bytes: f64) -> Self {
        Self { part, name: name.into(), shape: Vec::new(), dtype: None, bytes, count: 1.0 }
    }

    pub(super) fn of_tensor(part: MemoryPart, graph: &Graph, id: TensorId) -> Self {
        let tensor = &graph[id];
        let (name, shape) = if tensor.role == Role::Weight {
            let parameter = graph.parameters.iter().find(|parameter| parameter.tensor == id);
            let sides = parameter.and_then(|parameter| parameter.sides);
            let name = match product_of(graph, id).filter(|_| sides.is_some()) {
                _ if parameter.is_some_and(|parameter| parameter.kind == WeightKind::Adapter) => "adapter".into(),
                Some("embeddings") => "lookup table".into(),
                Some("logits") => OUTPUT_HEAD.into(),
                Some(product) => format!("{product} matrix"),
                None => "weight".into(),
            };
            (name, weight_shape(tensor.shape[2], sides))
        } else {
            (tensor.name.into(), tensor.shape.to_vec())
        };
        let name =
            if tensor.module.is_empty() || name == OUTPUT_HEAD { name } else { format!("{}: {name}", tensor.module) };
        Self { part, name, shape, dtype: Some(tensor.dtype.name()), bytes: tensor.bytes, count: 1.0 }
    }

    /// What a weight takes of this part.
    pub(super) fn of_weight(part: MemoryPart, graph: &Graph, id: TensorId, bytes: f64) -> Self {
        let weight = Self::of_tensor(part, graph, id);
        let name = match part {
            MemoryPart::Gradients => format!("{} (gradient)", weight.name),
            MemoryPart::Optimizer | MemoryPart::Working => format!("{} (optimizer's)", weight.name),
            MemoryPart::Buffers => format!("{} (gathered)", weight.name),
            _ => weight.name,
        };
        Self { name, dtype: None, bytes, ..weight }
    }

    pub(super) fn of_allocation(part: MemoryPart, graph: &Graph, allocation: &Allocation) -> Self {
        let tensor = Self { bytes: allocation.bytes, ..Self::of_tensor(part, graph, allocation.tensor) };
        match allocation.content {
            Holding::Value => tensor,
            Holding::Gradient => Self { name: format!("{} (gradient)", tensor.name), ..tensor },
            Holding::Temporaries => Self::of_bytes(part, &format!("{} (temporaries)", tensor.name), tensor.bytes),
        }
    }
}

/// The largest first.
#[derive(Debug, Clone, Default)]
pub struct Inventory(Vec<Entry>);

impl Inventory {
    pub fn of_part(&self, part: MemoryPart) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.part == part)
    }

    /// The optimizer's state has the weights' shapes, and says no more than they do.
    pub fn largest_tensor(&self) -> Option<&Entry> {
        let single = self.0.iter().filter(|entry| !entry.shape.is_empty() && entry.part != MemoryPart::Optimizer);
        first_highest(single, |entry| entry.bytes)
    }

    /// With an entry of that name for what each part of `peak` has beyond the listed ones.
    pub(super) fn with_rest(self, peak: &MemoryBreakdown, name: &str) -> Self {
        let rest = |&part: &MemoryPart| {
            let bytes = peak[part] - self.of_part(part).map(Entry::total_bytes).sum::<f64>();
            (bytes > 1e-6 * peak.total()).then(|| Entry::of_bytes(part, name, bytes))
        };
        let rest: Vec<Entry> = MemoryPart::ALL.iter().filter_map(rest).collect();
        self.0.into_iter().chain(rest).collect()
    }
}

impl FromIterator<Entry> for Inventory {
    fn from_iter<Entries: IntoIterator<Item = Entry>>(entries: Entries) -> Self {
        let mut all: Vec<Entry> = Vec::new();
        for entry in entries.into_iter().filter(|entry| entry.total_bytes() > 0.0) {
            let is_alike = |other: &&mut Entry| {
                (other.part, other.bytes, &other.name, &other.shape)
                    == (entry.part, entry.bytes, &entry.name, &entry.shape)
            };
            match all.iter_mut().find(is_alike) {
                Some(other) => other.count += entry.count,
                None => all.push(entry),
            }
        }
        all.sort_by(|one, other| other.total_bytes().total_cmp(&one.total_bytes()));
        Self(all)
    }
}

/// A matrix has no name of its own, so it is known by the first activation that is made with it.
fn product_of(graph: &Graph, weight: TensorId) -> Option<&'static str> {
    let made_with = |id: &TensorId| graph.ops.iter().find(|op| op.inputs.contains(id))?.outputs.first().copied();
    let mut made = std::iter::successors(made_with(&weight), made_with);
    made.find(|&id| graph[id].role == Role::Activation).map(|id| graph[id].name)
}

/// A stack of experts has a matrix for each.
fn weight_shape(values: f64, sides: Option<[f64; 2]>) -> Vec<f64> {
    match sides {
        Some([rows, columns]) if values > rows * columns => vec![values / (rows * columns), rows, columns],
        Some(sides) => sides.to_vec(),
        None => vec![values],
    }
}
