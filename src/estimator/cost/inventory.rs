//! The tensors that are alive at the peak, part by part. Each part's entries add up to that part.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::breakdown::{MemoryBreakdown, MemoryPart, first_highest};
use super::graph::{Graph, Parameter, Role, TensorId, WeightKind};
use super::walk::{Allocation, Holding};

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

impl Entry {
    pub fn total_bytes(&self) -> f64 {
        self.bytes * self.count
    }
}

#[derive(Debug, Clone, Default)]
pub struct Inventory(Vec<Entry>);

impl Inventory {
    /// The largest first.
    pub fn of_part(&self, part: MemoryPart) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.part == part)
    }

    /// An optimizer's entry is all its state for one weight, and so is no single tensor.
    pub fn largest_tensor(&self) -> Option<&Entry> {
        let single = self.0.iter().filter(|entry| !entry.shape.is_empty() && entry.part != MemoryPart::Optimizer);
        first_highest(single, |entry| entry.bytes)
    }

    fn add(&mut self, entry: Entry) {
        let is_alike = |other: &&mut Entry| {
            (other.part, other.bytes, &other.name, &other.shape) == (entry.part, entry.bytes, &entry.name, &entry.shape)
        };
        match self.0.iter_mut().find(is_alike) {
            Some(other) => other.count += entry.count,
            None => self.0.push(entry),
        }
    }

    /// Bytes that are not one tensor.
    pub(super) fn add_bytes(&mut self, part: MemoryPart, name: &str, bytes: f64, count: f64) {
        self.add(Entry { part, name: name.into(), shape: Vec::new(), dtype: None, bytes, count });
    }

    pub(super) fn add_tensor(&mut self, part: MemoryPart, graph: &Graph, id: TensorId, count: f64) {
        self.add(Entry { count, ..entry(part, graph, id) });
    }

    pub(super) fn add_allocation(&mut self, part: MemoryPart, graph: &Graph, allocation: &Allocation) {
        let entry = entry(part, graph, allocation.tensor);
        match allocation.content {
            Holding::Value => self.add(entry),
            Holding::Gradient => self.add(Entry { name: format!("{} (gradient)", entry.name), ..entry }),
            Holding::Temporaries => {
                self.add_bytes(part, &format!("{} (temporaries)", entry.name), allocation.bytes, 1.0)
            }
        }
    }

    /// `bytes` picks what each of `parameters` takes of this part.
    pub(super) fn add_parameters(&mut self, part: MemoryPart, block: &RepeatedBlock, bytes: fn(&Parameter) -> f64) {
        for parameter in block.parameters {
            let entry = entry(part, block.graph, parameter.tensor);
            self.add(Entry { dtype: None, bytes: bytes(parameter), count: block.count, ..entry });
        }
    }

    /// Adds what `peak` has beyond the entries. Entries that exceed their part are of another instant, and are dropped.
    pub(super) fn completed(mut self, peak: &MemoryBreakdown) -> Self {
        self.0.retain(|entry| entry.total_bytes() > 0.0);
        for &part in MemoryPart::ALL {
            let (listed, rounding) = (self.of_part(part).map(Entry::total_bytes).sum::<f64>(), 1e-9 * peak[part]);
            let rest = if listed > peak[part] + rounding {
                self.0.retain(|entry| entry.part != part);
                peak[part]
            } else {
                peak[part] - listed
            };
            if rest > rounding {
                self.add_bytes(part, unlisted(part), rest, 1.0);
            }
        }
        self.0 =
            self.0.into_iter().sorted_by_cached_key(|entry| OrderedFloat(-entry.total_bytes())).collect::<Vec<_>>();
        self
    }
}

/// So many blocks with the same weights.
pub(super) struct RepeatedBlock<'a> {
    pub graph: &'a Graph,
    pub parameters: &'a [Parameter],
    pub count: f64,
}

impl<'a> RepeatedBlock<'a> {
    pub fn of(graph: &'a Graph, count: f64) -> Self {
        Self { graph, parameters: &graph.parameters, count }
    }

    /// The ends that a stage has. A tied table is the embedding's, unless only the head is here.
    pub fn ends(embedding: Option<&'a Graph>, head: Option<&'a Graph>, tied: bool) -> impl Iterator<Item = Self> {
        let head = head.map(|graph| {
            let own = graph.parameters.len() - usize::from(tied && embedding.is_some());
            Self { parameters: &graph.parameters[..own], ..Self::of(graph, 1.0) }
        });
        embedding.map(|graph| Self::of(graph, 1.0)).into_iter().chain(head)
    }
}

pub(super) fn entry(part: MemoryPart, graph: &Graph, id: TensorId) -> Entry {
    let tensor = &graph[id];
    let (name, shape) = if tensor.role == Role::Weight {
        let parameter = graph.parameters.iter().find(|parameter| parameter.tensor == id);
        let sides = parameter.and_then(|parameter| parameter.sides);
        let name = match product_of(graph, id).filter(|_| sides.is_some()) {
            _ if parameter.is_some_and(|parameter| parameter.kind == WeightKind::Adapter) => "adapter".into(),
            Some(product) => format!("matrix for {product}"),
            None => "weight".into(),
        };
        (name, weight_shape(tensor.shape[2], sides))
    } else {
        (tensor.name.into(), tensor.shape.to_vec())
    };
    let name = if tensor.module.is_empty() { name } else { format!("{}: {name}", tensor.module) };
    Entry { part, name, shape, dtype: Some(tensor.dtype.name()), bytes: tensor.bytes, count: 1.0 }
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

fn unlisted(part: MemoryPart) -> &'static str {
    match part {
        MemoryPart::Weights => "weights",
        MemoryPart::Optimizer => "optimizer state",
        MemoryPart::Gradients => "gradients that wait to be summed, sharded or applied",
        MemoryPart::Buffers => "gathered weights, and gradients on their way between GPUs",
        MemoryPart::Cache => "keys and values",
        MemoryPart::Activations => "position tables, masks and other tensors that the layers share",
        MemoryPart::Working => "other temporaries and shared tensors",
        MemoryPart::Loss => "logits and their copies",
    }
}
