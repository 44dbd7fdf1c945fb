//! The one table of scenario keys. It drives reading, the form, the flags, the schema and the reference page.

use super::{Attention, Counting, Loss, Mode, Optimizer, Precision, Stack, WeightType};
use crate::model::FAMILY_NAMES;

pub struct Key {
    pub name: &'static str,
    pub label: &'static str,
    pub kind: Kind,
    /// As it would be typed; empty where the key may be absent or its default follows from other keys.
    pub default: &'static str,
    /// The only mode in which the key has an effect.
    pub mode: Option<Mode>,
    pub group: Group,
    pub help: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Model,
    Gpu,
    Policy,
    Tokens,
    Whole(u32, u32),
    Number(f64, f64),
    Choice(&'static [&'static str]),
    Switch,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Common,
    Recomputation,
    Numerics,
    Adapters,
    Parallel,
    Assumptions,
}

pub fn find(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

impl Key {
    pub fn applies_in(&self, mode: Mode) -> bool {
        self.mode.is_none_or(|only| only == mode)
    }
}

const BOTH: Option<Mode> = None;
const TRAINING: Option<Mode> = Some(Mode::Training);
const PREFILL: Option<Mode> = Some(Mode::Prefill);
const BATCH: Kind = Kind::Whole(1, 1 << 20);
pub(super) const MOST_GPUS: u32 = 1 << 16;
const GPUS: Kind = Kind::Whole(1, MOST_GPUS);
pub const LORA_TARGETS: &[&str] = &["all-linear", "attention"];

const fn key(
    (name, label): (&'static str, &'static str),
    kind: Kind,
    default: &'static str,
    mode: Option<Mode>,
    group: Group,
    help: &'static str,
) -> Key {
    Key { name, label, kind, default, mode, group, help }
}

#[rustfmt::skip]
pub static KEYS: [Key; 40] = {
    use Group::*;
    use Kind::*;
    [
    key(("mode", "Mode"), Choice(Mode::NAMES), "training", BOTH, Common,
        "A training step, or reading a long prompt."),
    key(("model", "Model"), Model, "", BOTH, Common,
        "A preset, or a Hugging Face config.json."),
    key(("sequence_length", "Length, tokens"), Tokens, "", BOTH, Common,
        "32k is 32,768 and 1M is 1,048,576."),
    key(("micro_batch", "Micro-batch"), BATCH, "1", BOTH, Common,
        "Sequences in one forward pass."),
    key(("gpu", "GPU"), Gpu, crate::model::gpu::DEFAULT, BOTH, Common,
        "A preset, or your own figures."),
    key(("policy", "Policy"), Policy, "none", TRAINING, Common,
        "What runs again in the backward pass."),
    key(("loss", "Loss"), Choice(Loss::NAMES), "plain", TRAINING, Common,
        "plain builds all logits at once."),
    key(("attention", "Attention kernel"), Choice(Attention::NAMES), "flash", BOTH, Common,
        "Only eager stores the scores."),
    key(("stack", "Stack"), Choice(Stack::NAMES), "transformers", BOTH, Common,
        "megatron trains; vllm serves."),
    key(("chunk_tokens", "Chunk, tokens"), Tokens, "", PREFILL, Common,
        "Blank: all at once, or vLLM's default for the GPU."),
    key(("kv_dtype", "Cache type"), Choice(&["fp8"]), "", PREFILL, Common,
        "Blank: as the precision."),
    key(("evicted_fraction", "Evicted share"), Number(0.0, 1.0), "0", PREFILL, Common,
        "The end of the prompt whose cache is dropped while it waits, then rebuilt."),
    key(("latency_budget_ms", "Latency budget, ms"), Number(0.001, 1e12), "", PREFILL, Common,
        "The longest wait for the first token."),
    key(("every_n_layers", "Every n layers"), Whole(1, 1 << 16), "1", TRAINING, Recomputation,
        "A named policy goes to layers 0, n, 2n and so on."),
    key(("reentrant", "Reentrant"), Switch, "false", TRAINING, Recomputation,
        "full replays the whole layer, not only what the backward pass needs."),
    key(("offload", "Offload layer inputs"), Switch, "false", TRAINING, Recomputation,
        "Moves the inputs that full, keep-attention and keep-matmuls keep to the host."),
    key(("loss_chunk_tokens", "Loss chunk, tokens"), Tokens, "1024", TRAINING, Recomputation,
        "For the chunked and fused losses."),
    key(("allow_offload", "The planner may offload"), Switch, "false", TRAINING, Recomputation,
        "Offloading costs no FLOPs, but takes time and host memory."),
    key(("allow_fused_loss", "The planner may fuse the loss"), Switch, "false", TRAINING, Recomputation,
        "Needs a Liger-style kernel. No trace stands behind it."),
    key(("precision", "Precision"), Choice(Precision::NAMES), "bf16", BOTH, Numerics,
        "autocast keeps fp32 weights; master adds an fp32 copy to the optimizer."),
    key(("optimizer", "Optimizer"), Choice(Optimizer::NAMES), "adamw", TRAINING, Numerics,
        "adamw is the fused kernel; foreach needs a temporary copy."),
    key(("gradient_accumulation", "Gradient accumulation"), BATCH, "1", TRAINING, Numerics,
        "Micro-batches a step. Above 1, all gradients stay resident."),
    key(("weight_dtype", "Weight type"), Choice(WeightType::NAMES), "", BOTH, Numerics,
        "For the layers' frozen or served weights. Blank: as the precision."),
    key(("logits", "Logits"), Choice(&["last", "all"]), "last", PREFILL, Numerics,
        "For the last position, or for every one."),
    key(("lora_rank", "LoRA rank"), Whole(1, 1 << 16), "", TRAINING, Adapters,
        "Blank: every weight trains. Adapters are fp32."),
    key(("lora_targets", "LoRA targets"), Choice(LORA_TARGETS), "all-linear", TRAINING, Adapters,
        "The linear layers that get adapters."),
    key(("lora_dropout", "LoRA dropout"), Number(0.0, 0.99), "0", TRAINING, Adapters,
        "Above 0, each adapter keeps a mask."),
    key(("data_parallel", "Data parallel"), GPUS, "1", BOTH, Parallel,
        "GPUs that each take their own micro-batch."),
    key(("zero_stage", "ZeRO stage"), Whole(0, 3), "0", TRAINING, Parallel,
        "1 shards the optimizer, 2 also gradients, 3 (FSDP) also weights."),
    key(("tensor_parallel", "Tensor parallel"), GPUS, "1", BOTH, Parallel,
        "GPUs that split each layer's heads and MLP."),
    key(("sequence_parallel", "Sequence parallel"), Switch, "false", TRAINING, Parallel,
        "The tensor-parallel GPUs also split norms and residuals."),
    key(("context_parallel", "Context parallel"), GPUS, "1", BOTH, Parallel,
        "GPUs that split each sequence."),
    key(("pipeline_parallel", "Pipeline parallel"), GPUS, "1", BOTH, Parallel,
        "Stages. Gradient accumulation caps the micro-batches in flight."),
    key(("virtual_stages", "Virtual stages"), GPUS, "1", TRAINING, Parallel,
        "Interleaved chunks of layers on each stage."),
    key(("expert_parallel", "Expert parallel"), GPUS, "1", BOTH, Parallel,
        "Data- and context-parallel GPUs that split the experts."),
    key(("attention_flops", "Attention FLOPs"), Choice(Counting::NAMES), "causal", BOTH, Assumptions,
        "causal counts the unmasked pairs; dense counts all, as PyTorch's counter does."),
    key(("reserve_gib", "Reserve, GiB"), Number(0.0, 1e9), "", BOTH, Assumptions,
        "For the CUDA context and allocator slack. Blank: 1 plus 4 % of the capacity."),
    key(("utilisation", "Utilisation"), Number(0.001, 1.0), "0.5", BOTH, Assumptions,
        "The share of the GPU's rate that matrix products reach. Affects time only."),
    key(("gpu_memory_utilization", "vLLM memory share"), Number(0.01, 1.0), "1", PREFILL, Assumptions,
        "The share of the GPU that vLLM may use."),
    key(("treat_as", "Treat an unknown model as"), Choice(&FAMILY_NAMES), "", BOTH, Assumptions,
        "The family to assume for a model_type that is not supported."),
    ]
};
