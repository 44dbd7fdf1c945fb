//! How a run is spread over GPUs, and whether that divides the model.

use super::keys::MOST_GPUS;
use super::{Mode, Scenario, Stack};
use crate::problem::Problem;
use crate::quantity::MAX_TOKENS;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layout {
    pub data: f64,
    pub zero_stage: u32,
    pub tensor: f64,
    pub sequence: bool,
    pub context: f64,
    pub pipeline: f64,
    pub virtual_stages: f64,
    pub expert: f64,
}

impl Layout {
    /// The GPUs that hold the same weights, over which ZeRO shards them.
    pub fn replicas(&self) -> f64 {
        (self.data * self.context).max(self.expert)
    }

    pub fn gpus(&self) -> f64 {
        self.replicas() * self.tensor * self.pipeline
    }

    pub fn gpus_per_micro_batch(&self) -> f64 {
        self.tensor * self.context * self.pipeline
    }

    pub fn is_fully_sharded(&self) -> bool {
        self.zero_stage == 3 && self.replicas() > 1.0
    }

    /// The ways that tokens are split between a layer's tensor-parallel parts.
    pub fn sequence_split(&self) -> f64 {
        if self.sequence { self.tensor } else { 1.0 }
    }
}

pub fn problems(scenario: &Scenario) -> Vec<Problem> {
    let Scenario { model, layout, length, .. } = scenario;
    let layers = model.layers.len() as f64;
    let mut problems = Vec::new();
    let mut check = |key: &str, size: f64, divides: &dyn Fn(f64) -> bool, what: &dyn Fn() -> String| {
        if !divides(size) {
            let mut outwards = (1..MOST_GPUS).flat_map(|step| [size - f64::from(step), size + f64::from(step)]);
            let nearest = outwards.find(|&other| (1.0..=MOST_GPUS.into()).contains(&other) && divides(other));
            let nearest = nearest.unwrap_or(1.0);
            let message = format!("{key} {size} does not divide {}. The nearest size that does is {nearest}.", what());
            problems.push(Problem::new("bad-layout", key, message).or_set(nearest.into()));
        }
    };

    // Megatron-LM and vLLM copy a key-value head to several GPUs; transformers cannot.
    let copies_heads = scenario.stack != Stack::Transformers;
    // The experts' width, unless it is the dense layers' that fails to divide.
    let has_dense = model.layers.iter().any(|layer| !layer.sparse);
    let experts = model.experts.filter(|_| model.layers.iter().any(|layer| layer.sparse));
    let width = |size: f64| match experts {
        Some(experts) if !has_dense || model.mlp_width % size == 0.0 => experts.width,
        _ => model.mlp_width,
    };
    let splits_layer = |size: f64| {
        let kv_heads = model.kv_heads % size == 0.0 || copies_heads && size % model.kv_heads == 0.0;
        model.heads % size == 0.0 && kv_heads && width(size) % size == 0.0
    };
    check("tensor_parallel", layout.tensor, &splits_layer, &|| {
        format!(
            "the {} heads, {} key-value heads and MLP width of {}",
            model.heads,
            model.kv_heads,
            width(layout.tensor)
        )
    });
    check("pipeline_parallel", layout.pipeline, &|size| layers % size == 0.0, &|| format!("the {layers} layers"));
    let per_stage = layers / layout.pipeline;
    if per_stage.fract() == 0.0 && layout.pipeline > 1.0 {
        check("virtual_stages", layout.virtual_stages, &|size| per_stage % size == 0.0, &|| {
            format!("a stage's {per_stage} layers")
        });
    }
    check("context_parallel", layout.context, &|size| length % size == 0.0, &|| format!("the {length} tokens"));
    if let Some(experts) = model.experts {
        let group = layout.data * layout.context;
        let splits = |size: f64| experts.count % size == 0.0 && (group % size == 0.0 || size % group == 0.0);
        check("expert_parallel", layout.expert, &splits, &|| match experts.count % layout.expert == 0.0 {
            true => format!("the {group} data- and context-parallel GPUs"),
            false => format!("the {} experts", experts.count),
        });
    }
    let multiple = layout.context * layout.sequence_split();
    if problems.is_empty() && length % multiple != 0.0 && scenario.mode == Mode::Training {
        let nearest = (length / multiple).round().min((f64::from(MAX_TOKENS) / multiple).floor()).max(1.0) * multiple;
        let message =
            format!("sequence_parallel needs a sequence_length that {multiple} divides. The nearest is {nearest}.");
        problems.push(Problem::new("bad-layout", "sequence_length", message).or_set(nearest.into()));
    }
    if layout.virtual_stages > 1.0 && layout.pipeline == 1.0 {
        let message = "virtual_stages needs a pipeline. Set pipeline_parallel above 1, or virtual_stages to 1.";
        problems.push(Problem::new("bad-layout", "virtual_stages", message.into()).or_set(1u32.into()));
    }
    problems
}

impl Scenario {
    /// With virtual stages, a GPU has every `pipeline`-th chunk of layers.
    pub fn layers_on_stage(&self, rank: usize) -> Vec<usize> {
        let (layers, stages) = (self.model.layers.len(), self.layout.pipeline as usize);
        let chunk = layers / stages / self.layout.virtual_stages as usize;
        (rank * chunk..layers).step_by(stages * chunk).flat_map(|start| start..start + chunk).collect()
    }

    pub fn layout_divides(&self) -> bool {
        problems(self).is_empty()
    }
}
