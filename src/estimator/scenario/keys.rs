//! Every scenario key, declared once. This list makes the `Scenario` type, its reader and its writer, and drives the
//! form, the flags, the schema, the reference page and measure.py.

use std::sync::Arc;

use super::choices::*;
use super::declare::{Description, Group, Scope, keys};
use super::kinds::*;
use super::policies::{NameOrRuns, Policies};
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::estimator::gpu::Gpu;
use crate::estimator::model::Model;

pub const MOST_GPUS: u32 = 1 << 16;
pub const LOSS_CHUNK_TOKENS: f64 = 1024.0;

keys! {
    /// A training step, or reading a long prompt.
    Mode mode: Mode = fixed(Mode::Training), OneOf, "Mode", Always, Common;

    /// A preset, or a Hugging Face config.json.
    Model model: Arc<Model> = required, PresetOrConfig, "Model", Always, Common;

    /// 32k is 32,768 and 1M is 1,048,576.
    SequenceLength sequence_length: f64 = required, Tokens, "Length, tokens", Always, Common;

    /// Sequences in one forward pass.
    MicroBatch micro_batch: f64 = fixed(1.0), Whole(1, 1 << 20), "Micro-batch", Always, Common;

    /// A preset, or your own figures.
    Gpu gpu: Gpu = fixed(Gpu::default()), PresetOrFigures, "GPU", Always, Common;

    /// What launches the run. Keys that are left out take its defaults.
    Trainer trainer: Trainer = fixed(Trainer::Loop), OneOf, "Trainer", Always, Common;

    /// What runs again in the backward pass.
    Policy policy: Policies = fixed(Policies::Named(Policy::None)), NameOrRuns, "Policy", Training, Common;

    /// plain builds all logits at once.
    Loss loss: Loss = fixed(Loss::Plain), OneOf, "Loss", Training, Common;

    /// Only eager stores the scores.
    Attention attention: Attention = fixed(Attention::Flash), OneOf, "Attention kernel", Always, Common;

    /// Whose code the model is. It follows the trainer.
    Stack stack: Stack = fixed(Stack::Transformers), OneOf, "Stack", Always, Assumptions;

    /// Blank: all at once, or vLLM's default for the GPU.
    ChunkTokens chunk_tokens: Option<f64> = derived(default_chunk_tokens(stack, &gpu)), Optional(Tokens),
        "Chunk, tokens", Prefill, Common;

    /// Blank: as the precision.
    KvDtype kv_dtype: Option<CacheType> = fixed(None), OrAsPrecision, "Cache type", Prefill, Common;

    /// The end of the prompt whose cache is dropped while it waits, then rebuilt.
    EvictedFraction evicted_fraction: f64 = fixed(0.0), Number(0.0, 1.0), "Evicted share", Prefill, Common;

    /// The longest wait for the first token.
    LatencyBudgetMs latency_budget_ms: Option<f64> = fixed(None), Optional(Number(0.001, 1e12)),
        "Latency budget, ms", Prefill, Common;

    /// A named policy goes to layers 0, n, 2n and so on.
    EveryNLayers every_n_layers: u32 = fixed(1), Whole(1, 1 << 16), "Every n layers", Training, Recomputation;

    /// full replays the whole layer, not only what the backward pass needs.
    Reentrant reentrant: bool = fixed(false), Switch, "Reentrant", Training, Recomputation;

    /// Moves the inputs that full, keep-attention and keep-matmuls keep to the host.
    Offload offload: bool = fixed(false), Switch, "Offload layer inputs", Training, Recomputation;

    /// For the chunked loss. Left out, the fused loss takes Liger's own chunks.
    LossChunkTokens loss_chunk_tokens: Option<f64> = fixed(Some(LOSS_CHUNK_TOKENS)), Optional(Tokens),
        "Loss chunk, tokens", Training, Recomputation;

    /// liger fuses the norms, the rotary embedding and the MLP's gate.
    Kernels kernels: KernelLibrary = fixed(KernelLibrary::Torch), OneOf, "Kernels", Training, Recomputation;

    /// The MLP runs, and is recomputed, in this many slices of the sequence.
    MlpTiles mlp_tiles: f64 = fixed(1.0), Whole(1, 1 << 16), "MLP tiles", Training, Recomputation;

    /// Offloading costs no FLOPs, but takes time and host memory.
    AllowOffload allow_offload: bool = fixed(false), Switch, "The planner may offload", Training, Recomputation;

    /// It needs Liger. A trainer that has it as one setting always may.
    AllowFusedLoss allow_fused_loss: bool = fixed(false), Switch,
        "The planner may fuse the loss", Training, Recomputation;

    /// autocast keeps fp32 weights; master keeps an fp32 copy, in the optimizer or as FSDP's shards.
    Precision precision: Precision = fixed(Precision::Bf16), OneOf, "Precision", Always, Numerics;

    /// adamw is the fused kernel; foreach needs a temporary copy; paged state can move to the host.
    Optimizer optimizer: Optimizer = fixed(Optimizer::Adamw), OneOf, "Optimizer", Training, Numerics;

    /// Under dpo a micro-batch counts pairs, and there is a reference model.
    Objective objective: Objective = fixed(Objective::Sft), OneOf, "Objective", Training, Numerics;

    /// Micro-batches a step. Above 1, all gradients stay resident.
    GradientAccumulation gradient_accumulation: f64 = fixed(1.0), Whole(1, 1 << 20),
        "Gradient accumulation", Training, Numerics;

    /// For the layers' frozen or served weights. Blank: as the precision.
    WeightDtype weight_dtype: Option<WeightType> = fixed(None), OrAsPrecision, "Weight type", Always, Numerics;

    /// For the last position, or for every one.
    Logits logits: Logits = fixed(Logits::Last), OneOf, "Logits", Prefill, Numerics;

    /// Blank: every weight trains. Adapters are fp32.
    LoraRank lora_rank: Option<f64> = fixed(None), Optional(Whole(1, 1 << 16)), "LoRA rank", Training, Adapters;

    /// The linear layers that get adapters.
    LoraTargets lora_targets: LoraTargets = fixed(LoraTargets::AllLinear), OneOf, "LoRA targets", Lora, Adapters;

    /// Above 0, each adapter keeps a mask.
    LoraDropout lora_dropout: f64 = fixed(0.0), Number(0.0, 0.99), "LoRA dropout", Lora, Adapters;

    /// PEFT's prepare_model_for_kbit_training: what is not quantised becomes fp32, under autocast.
    KbitUpcast kbit_upcast: bool = fixed(false), Switch, "Upcast for k-bit training", Lora, Adapters;

    /// nf4's scales are quantised too.
    DoubleQuant double_quant: bool = fixed(false), Switch, "Double quantisation", Lora, Adapters;

    /// bitsandbytes leaves experts as they are, unless Axolotl quantises them.
    QuantiseExperts quantise_experts: bool = fixed(false), Switch, "Quantise the experts", Lora, Adapters;

    /// GPUs that each take their own micro-batch.
    DataParallel data_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Data parallel", Always, Parallel;

    /// 1 shards the optimizer, 2 also gradients, 3 (FSDP) also weights.
    ZeroStage zero_stage: u32 = fixed(0), Whole(0, 3), "ZeRO stage", Training, Parallel;

    /// ZeRO 3 runs in DeepSpeed, not FSDP. Stages 1 and 2 always do.
    Deepspeed deepspeed: bool = fixed(false), Switch, "DeepSpeed", Training, Parallel;

    /// FSDP shards the gradients after every micro-batch. If not, they stay whole until the step.
    SyncEachBatch sync_each_batch: bool = fixed(true), Switch, "Sync each micro-batch", Training, Parallel;

    /// The optimizer's state lives on the host.
    OptimizerOffload optimizer_offload: bool = fixed(false), Switch, "Offload the optimizer", Training, Parallel;

    /// The weights live on the host. FSDP then moves the optimizer too.
    ParameterOffload parameter_offload: bool = fixed(false), Switch, "Offload the weights", Training, Parallel;

    /// GPUs that split each layer's heads and MLP.
    TensorParallel tensor_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Tensor parallel", Always, Parallel;

    /// The tensor-parallel GPUs also split norms and residuals.
    SequenceParallel sequence_parallel: bool = fixed(false), Switch, "Sequence parallel", Training, Parallel;

    /// GPUs that split each sequence.
    ContextParallel context_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Context parallel", Always, Parallel;

    /// Stages. Gradient accumulation caps the micro-batches in flight.
    PipelineParallel pipeline_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Pipeline parallel", Always, Parallel;

    /// Interleaved chunks of layers on each stage.
    VirtualStages virtual_stages: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Virtual stages", Training, Parallel;

    /// Data- and context-parallel GPUs that split the experts.
    ExpertParallel expert_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Expert parallel", Always, Parallel;

    /// causal counts the unmasked pairs; dense counts all, as PyTorch's counter does.
    AttentionFlops attention_flops: Counting = fixed(Counting::Causal), OneOf, "Attention FLOPs", Always, Assumptions;

    /// For the CUDA context and allocator slack. Blank: 1 plus 4 % of the capacity.
    ReserveGib reserve_gib: f64 = derived(gpu.default_reserve_gib()), Number(0.0, 1e9),
        "Reserve, GiB", Always, Assumptions;

    /// The share of the GPU's rate that matrix products reach. Affects time only.
    Utilisation utilisation: f64 = fixed(0.5), Number(0.001, 1.0), "Utilisation", Always, Assumptions;

    /// The share of the GPU that vLLM may use.
    GpuMemoryUtilization gpu_memory_utilization: f64 = fixed(1.0), Number(0.01, 1.0),
        "vLLM memory share", Prefill, Assumptions;

    /// The family to assume for a model_type that is not supported.
    TreatAs treat_as: Option<&'static str> = fixed(None), Optional(FamilyName),
        "Treat an unknown model as", Always, Assumptions;
}

impl Key {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|key| key.name() == name)
    }
}

/// A vLLM 0.35 server's `max_num_batched_tokens`. The other stacks read a prompt all at once.
pub fn default_chunk_tokens(stack: Stack, gpu: &Gpu) -> Option<f64> {
    (stack == Stack::Vllm).then(|| match gpu.vram_gib {
        160.0.. => 16384.0,
        70.0.. if !gpu.name.to_ascii_lowercase().contains("a100") => 8192.0,
        _ => 2048.0,
    })
}
