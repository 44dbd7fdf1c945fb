//! Every scenario key, declared once. This list makes the `Scenario` type, its reader and its writer, and drives the
//! form, the flags, the schema, the reference page and measure.py.

use super::trainer::Trainer;
use std::sync::Arc;

use super::choices::*;
use super::declare::{Description, Group, Scope, keys};
use super::kinds::*;
use super::policies::{NameOrRuns, Policies};
use super::prices::{PRICE, PriceList, Prices};
use super::targets::{LoraTargets, NameOrModules};
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::estimator::gpu::Gpu;
use crate::estimator::model::Model;

pub const MOST_GPUS: u32 = 1 << 16;
pub const MOST_IN_A_BATCH: u32 = 1 << 20;
/// A global batch that is no whole number of sequences is met within this share.
pub const BATCH_TOLERANCE: f64 = 0.05;
pub const LOSS_CHUNK_TOKENS: f64 = 1024.0;
/// DeepSpeed's default, in values.
pub const DEEPSPEED_BUCKET: f64 = 5e8;
/// The two figures that are calibrated on whole runs: see docs/time.md.
pub const SUSTAINED_SHARE: f64 = 0.87;
pub const LAUNCH_US: f64 = 13.0;

const RATE: Number = Number(0.001, 1e9);

keys! {
    /// Estimate a training step, or the reading of a long prompt (prefill).
    Mode mode: Mode = fixed(Mode::Training), OneOf, "Mode", Always, Common;

    /// Name a preset, or give a Hugging Face config.json.
    Model model: Arc<Model> = required, PresetOrConfig, "Model", Always, Common;

    /// This is the number of tokens in the longest sample, or in a user's prompt and answer. 32k is 32,768 and 1M is 1,048,576.
    SequenceLength sequence_length: f64 = required, Tokens, "Context length", Always, Common;

    /// Each GPU takes this many sequences through one forward pass. In prefill they are the users at once, whom an automatic layout shares out among its copies.
    MicroBatch micro_batch: f64 = fixed(1.0), Whole(1, MOST_IN_A_BATCH), "Micro-batch", Always, Common;

    /// Name a preset, or give your own figures.
    Gpu gpu: Gpu = fixed(Gpu::default()), PresetOrFigures, "GPU", Always, Common;

    /// This program launches the run. Settings that you leave alone take its defaults.
    Trainer trainer: Trainer = fixed(Trainer::Loop), OneOf, "Trainer", Always, Common;

    /// This part of each layer is not kept in memory, and runs again in the backward pass.
    Policy policy: Policies = fixed(Policies::Named(Policy::None)), NameOrRuns, "Gradient checkpointing", Training, Common;

    /// The plain loss builds all logits at once. The chunked and fused losses build a few at a time.
    Loss loss: Loss = fixed(Loss::Plain), OneOf, "Loss", Training, Kernels;

    /// Only the eager kernel stores the attention scores.
    Attention attention: Attention = fixed(Attention::Flash), OneOf, "Attention kernel", Always, Kernels;

    /// This library's code runs the model. It follows the trainer.
    Stack stack: Stack = fixed(Stack::Transformers), OneOf, "Stack", Always, Assumptions;

    /// The prompt is read this many tokens at a time. If blank, it is read at once, or in vLLM's default chunks.
    ChunkTokens chunk_tokens: Option<f64> = derived(default_chunk_tokens(stack, &gpu)), Optional(Tokens),
        "Chunk, tokens", Prefill, Serving;

    /// The KV cache is stored in this type. If blank, it has the model's precision.
    KvDtype kv_dtype: Option<CacheType> = fixed(None), OrAsPrecision, "Cache type", Prefill, Serving;

    /// This share of the cache, from 0 to 1, is dropped while the request waits, and computed again later.
    EvictedFraction evicted_fraction: f64 = fixed(0.0), Number(0.0, 1.0), "Evicted share", Prefill, Serving;

    /// You will wait at most this long for the first token.
    LatencyBudgetMs latency_budget_ms: Option<f64> = fixed(None), Optional(Number(0.001, 1e12)),
        "Latency budget, ms", Prefill, Serving;

    /// The policy applies to layers 0, n, 2n and so on, and the others recompute nothing.
    EveryNLayers every_n_layers: u32 = fixed(1), Whole(1, 1 << 16), "Every n layers", Training, Recomputation;

    /// The policy full then replays the whole layer, not only what the backward pass needs.
    Reentrant reentrant: bool = fixed(false), Switch, "Reentrant", Training, Recomputation;

    /// The layer inputs that full, keep-attention and keep-matmuls keep then wait in host memory.
    Offload offload: bool = fixed(false), Switch, "Offload layer inputs", Training, Recomputation;

    /// All that a layer keeps under the policy none then waits in host memory, as in Axolotl with adapters.
    OffloadActivations offload_activations: bool = fixed(false), Switch, "Offload all activations", Training, Recomputation;

    /// The chunked loss takes this many tokens at a time. If blank, the fused loss takes Liger's own chunks.
    LossChunkTokens loss_chunk_tokens: Option<f64> = fixed(Some(LOSS_CHUNK_TOKENS)), Optional(Tokens),
        "Loss chunk, tokens", Training, Kernels;

    /// Liger fuses the norms, the rotary embedding and the MLP's gate.
    Kernels kernels: KernelLibrary = fixed(KernelLibrary::Torch), OneOf, "Kernels", Training, Kernels;

    /// Unsloth packs a batch into one row. If it does not, it compiles each layer, which takes more.
    PaddingFree padding_free: bool = fixed(false), Switch, "Unsloth's padding-free batches", Training, Kernels;

    /// The MLP runs, and is recomputed, in this many slices of the sequence.
    MlpTiles mlp_tiles: f64 = fixed(1.0), Whole(1, 1 << 16), "MLP tiles", Training, Kernels;

    /// Plans may then offload layer inputs. That costs no FLOPs, but takes time and host memory.
    AllowOffload allow_offload: bool = fixed(false), Switch, "Plans may offload", Training, Recomputation;

    /// Plans may then use Liger's fused loss. They always may where the trainer has it as one setting.
    AllowFusedLoss allow_fused_loss: bool = fixed(false), Switch,
        "Plans may fuse the loss", Training, Recomputation;

    /// Under autocast the weights are fp32. A master copy is an fp32 copy, in the optimizer or as FSDP's shards.
    Precision precision: Precision = fixed(Precision::Bf16), OneOf, "Precision", Always, Numerics;

    /// adamw is the fused kernel. The foreach kind needs a temporary copy, and paged state can move to the host.
    Optimizer optimizer: Optimizer = fixed(Optimizer::Adamw), OneOf, "Optimizer", Training, Numerics;

    /// Under dpo and orpo a micro-batch counts pairs. Under grpo it counts completions, and the length is the prompt's and the completion's together.
    Objective objective: Objective = fixed(Objective::Sft), OneOf, "Objective", Training, Objective;

    /// At most this many tokens of a sample are its answer. GRPO generates them, and some trainers make logits for no others. If blank, any may be.
    CompletionLength completion_length: Option<f64> = fixed(None), Optional(Tokens), "Completion, tokens", Training, Objective;

    /// GRPO makes this many completions of each prompt.
    Generations generations: f64 = fixed(8.0), Whole(2, MOST_IN_A_BATCH), "Completions of a prompt", Grpo, Objective;

    /// The completions of this many micro-batches are generated at once. If blank, those of a whole step are.
    GenerationSteps generation_steps: Option<f64> = fixed(None), Optional(Whole(1, MOST_IN_A_BATCH)),
        "Micro-batches generated at once", Grpo, Objective;

    /// The model itself generates, or vLLM does: on the same GPUs, there but asleep during the update, or as a server on others.
    Generator generator: Generator = fixed(Generator::Transformers), OneOf, "Generator", Grpo, Objective;

    /// vLLM takes this share of each training GPU, for its copy of the weights and its cache.
    VllmShare vllm_share: f64 = fixed(0.3), Number(0.01, 1.0), "vLLM's share of the GPU", Grpo, Objective;

    /// This many of the training GPUs split one copy of vLLM.
    VllmTensorParallel vllm_tensor_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "vLLM's tensor parallel", Grpo, Objective;

    /// The trainer's weights and optimizer wait on the host while vLLM generates, as ms-swift can have them do.
    OffloadWhileGenerating offload_while_generating: bool = fixed(false), Switch, "Offload while generating", Grpo, Objective;

    /// GRPO has a reference model when its beta is not 0. Under LoRA that is the base, and takes no more memory.
    ReferenceModel reference_model: bool = fixed(false), Switch, "Reference model", Grpo, Objective;

    /// Each sample has this many images, whose tokens are part of its length. If blank or 0, it is text alone.
    Images images: Option<f64> = fixed(None), Optional(Whole(0, 1 << 16)), "Images in a sample", Training, Images;

    /// An image has at most this many pixels when it reaches the model (max_pixels). If blank, as many as the model and the length allow.
    ImagePixels image_pixels: Option<f64> = fixed(None), Optional(Whole(1, 1 << 30)), "Pixels in an image", Images, Images;

    /// The vision tower trains too, or under LoRA has adapters.
    TrainTower train_tower: bool = fixed(false), Switch, "Train the vision tower", Images, Images;

    /// One step sums this many micro-batches. Above 1, all gradients stay in memory.
    GradientAccumulation gradient_accumulation: f64 = fixed(1.0), Whole(1, MOST_IN_A_BATCH),
        "Gradient accumulation", Training, Numerics;

    /// Each GPU evaluates this many sequences at once, which can be the peak. If blank, the run never evaluates.
    EvaluationBatch evaluation_batch: Option<f64> = fixed(None), Optional(Whole(1, MOST_IN_A_BATCH)),
        "Evaluation batch", Training, Numerics;

    /// The layers' frozen or served weights are stored in this type. If blank, as the checkpoint loads in this stack.
    WeightDtype weight_dtype: Option<WeightType> = fixed(None), OrUnquantised, "Weight type", Always, Numerics;

    /// Logits are computed for the last position, or for every one.
    Logits logits: Logits = fixed(Logits::Last), OneOf, "Logits", Prefill, Serving;

    /// Only fp32 adapters of this rank train. If blank, every weight trains.
    LoraRank lora_rank: Option<f64> = fixed(None), Optional(Whole(1, 1 << 16)), "LoRA rank", Training, Adapters;

    /// These linear layers get adapters: all-linear, attention, or a list such as q_proj, v_proj.
    LoraTargets lora_targets: LoraTargets = fixed(LoraTargets::AllLinear), NameOrModules, "LoRA targets", Lora, Adapters;

    /// A copy of the embedding, of the head or of both trains whole beside the adapters (PEFT's modules_to_save).
    TrainedTables trained_tables: TrainedTables = fixed(TrainedTables::None), OneOf, "Also train", Lora, Adapters;

    /// Above 0, each adapter keeps a mask.
    LoraDropout lora_dropout: f64 = fixed(0.0), Number(0.0, 0.99), "LoRA dropout", Lora, Adapters;

    /// Axolotl's or Unsloth's own kernels run the adapted layers, and keep less. Their files have them unless they say otherwise.
    LoraKernels lora_kernels: bool = fixed(false), Switch, "The trainer's LoRA kernels", Lora, Adapters;

    /// PEFT's prepare_model_for_kbit_training makes whatever is not quantised fp32, under autocast.
    KbitUpcast kbit_upcast: bool = fixed(false), Switch, "Upcast for k-bit training", Lora, Adapters;

    /// nf4's scales are quantised too.
    DoubleQuant double_quant: bool = fixed(false), Switch, "Double quantisation", Lora, Adapters;

    /// This share of the layers' matrices stays in 16 bits, as in Unsloth's own 4-bit checkpoints.
    UnquantisedShare unquantised_share: f64 = fixed(0.0), Number(0.0, 1.0), "Share left in 16 bits", Lora, Adapters;

    /// bitsandbytes leaves experts as they are, unless Axolotl or Unsloth quantises them.
    QuantiseExperts quantise_experts: bool = fixed(false), Switch, "Quantise the experts", Lora, Adapters;

    /// This many GPUs each take their own micro-batch.
    DataParallel data_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Data parallel", Always, Parallel;

    /// Stage 1 shards the optimizer's state, 2 also the gradients, and 3 (FSDP) also the weights.
    ZeroStage zero_stage: u32 = fixed(0), Whole(0, 3), "ZeRO stage", Training, Parallel;

    /// ZeRO 3 runs in DeepSpeed, not FSDP. Stages 1 and 2 always do.
    Deepspeed deepspeed: bool = fixed(false), Switch, "DeepSpeed", Training, Parallel;

    /// FSDP shards the gradients after every micro-batch. If not, they stay whole until the step.
    SyncEachBatch sync_each_batch: bool = fixed(true), Switch, "Sync each micro-batch", Training, Parallel;

    /// FSDP frees a layer's weights after its forward pass. If not (SHARD_GRAD_OP), they stay until its backward pass.
    ReshardAfterForward reshard_after_forward: bool = fixed(true), Switch, "Reshard after forward", Training, Parallel;

    /// FSDP gathers each layer by itself. If not, as with no wrap policy, it gathers all the layers at once.
    WrapLayers wrap_layers: bool = fixed(true), Switch, "Wrap each layer", Training, Parallel;

    /// FSDP shards bitsandbytes' 4-bit weights. It does so only if they are stored as a floating type.
    ShardQuantised shard_quantised: bool = fixed(true), Switch, "Shard the 4-bit weights", Lora, Adapters;

    /// DeepSpeed's buckets hold this many values of gradients in all.
    BucketValues bucket_values: f64 = fixed(DEEPSPEED_BUCKET), Number(1.0, 1e12), "DeepSpeed's buckets", Training, Parallel;

    /// The optimizer's state lives on the host.
    OptimizerOffload optimizer_offload: bool = fixed(false), Switch, "Offload the optimizer", Training, Parallel;

    /// The weights live on the host. FSDP then moves the optimizer too.
    ParameterOffload parameter_offload: bool = fixed(false), Switch, "Offload the weights", Training, Parallel;

    /// This many GPUs split each layer's heads and MLP.
    TensorParallel tensor_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Tensor parallel", Always, Parallel;

    /// The tensor-parallel GPUs also split norms and residuals.
    SequenceParallel sequence_parallel: bool = fixed(false), Switch, "Sequence parallel", Training, Parallel;

    /// This many GPUs split each sequence.
    ContextParallel context_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Context parallel", Always, Parallel;

    /// The layers are split into this many stages. Gradient accumulation caps the micro-batches in flight.
    PipelineParallel pipeline_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Pipeline parallel", Always, Parallel;

    /// Each stage has this many interleaved chunks of layers.
    VirtualStages virtual_stages: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Virtual stages", Training, Parallel;

    /// This many of the data- and context-parallel GPUs split the experts.
    ExpertParallel expert_parallel: f64 = fixed(1.0), Whole(1, MOST_GPUS), "Expert parallel", Always, Parallel;

    /// With causal, pairs of tokens that the mask hides cost no FLOPs. With dense they do, as in PyTorch's counter.
    AttentionFlops attention_flops: Counting = fixed(Counting::Causal), OneOf, "Attention FLOPs", Always, Assumptions;

    /// The run needs this much beyond its tensors. If blank, it is derived in training, and in prefill 1 plus 4 % of the capacity.
    ReserveGib reserve_gib: Option<f64> = derived((mode == Mode::Prefill).then(|| gpu.prefill_reserve_gib())),
        Optional(Number(0.0, 1e9)), "Reserve, GiB", Always, Assumptions;

    /// PyTorch's native allocator can lose a fifth of the memory in gaps. With expandable_segments:True it loses about 1 %.
    Allocator allocator: Allocator = fixed(Allocator::Native), OneOf, "Allocator", Training, Kernels;

    /// Plans have the shortest step, or the fewest recomputed FLOPs.
    Minimise minimise: Minimise = fixed(Minimise::Time), OneOf, "Plans minimise", Training, Assumptions;

    /// Plans and offered lengths leave this share of the GPU free beside the reserve. If blank, they leave enough not to be tight.
    MarginPercent margin_percent: Option<f64> = fixed(None), Optional(Number(0.0, 100.0)),
        "Plans' margin, %", Always, Assumptions;

    /// The run is spread over this many GPUs. Each parallel size that is not given is chosen for it.
    Gpus gpus: Option<f64> = fixed(None), Optional(Whole(1, MOST_GPUS)), "GPUs", Always, Common;

    /// A step has this many tokens. The accumulation follows from it, and with gpus so does the micro-batch.
    GlobalBatchTokens global_batch_tokens: Option<f64> = fixed(None), Optional(Tokens),
        "Global batch, tokens", Training, Parallel;

    /// This many GPUs share a node. Collectives between nodes take the network.
    GpusPerNode gpus_per_node: f64 = fixed(8.0), Whole(1, MOST_GPUS), "GPUs in a node", Always, Parallel;

    /// The whole job trains on this many tokens, such as 500M or 2B. Here M is 10^6, B is 10^9 and T is 10^12.
    TrainingTokens training_tokens: Option<f64> = fixed(None), Optional(JobTokens), "Tokens to train", Training, Budget;

    /// The job must be done within this many days.
    DeadlineDays deadline_days: Option<f64> = fixed(None), Optional(Number(0.001, 1e9)), "Deadline, days", Training, Budget;

    /// It gives the price of an hour for each GPU preset. As a flag, it is like h100-sxm=2.5,h200=3.5.
    GpuPrices gpu_prices: Option<Prices> = fixed(None), Optional(PriceList), "Prices of GPUs", Always, Budget;

    /// An hour of the run's own GPU costs this much. If blank, it is as the list of prices has it.
    PricePerGpuHour price_per_gpu_hour: Option<f64> = derived(gpu_prices.as_ref().and_then(|prices| prices.of(&gpu.name))),
        Optional(PRICE), "Price of a GPU-hour", Always, Budget;

    /// All 16-bit matrix products, attention's too, reach this share of the GPU's rate. If blank, each kernel has its measured rate.
    Utilisation utilisation: Option<f64> = fixed(None), Optional(Number(0.001, 1.0)), "Utilisation", Always, Speed;

    /// In a whole run, a kernel sustains this share of the rate that it reaches alone.
    SustainedShare sustained_share: f64 = fixed(SUSTAINED_SHARE), Number(0.001, 1.0), "Sustained share", Always, Speed;

    /// A large product reaches this rate alone, in the type that the layers multiply in. If blank, it is the measured rate.
    ProductTflops product_tflops: Option<f64> = fixed(None), Optional(RATE), "Products, TFLOP/s", Always, Speed;

    /// The fused attention kernel reaches this rate alone. If blank, it is the measured rate.
    AttentionTflops attention_tflops: Option<f64> = fixed(None), Optional(RATE), "Attention, TFLOP/s", Always, Speed;

    /// Kernels read and write memory at this rate. If blank, it is 80 % of the GPU's bandwidth.
    MemoryGbPerS memory_gb_per_s: Option<f64> = fixed(None), Optional(RATE), "Memory, GB/s", Always, Speed;

    /// In a collective within a node, each GPU sends at this rate. If blank, it is the measured rate of NVLink or PCIe.
    LinkGbPerS link_gb_per_s: Option<f64> = fixed(None), Optional(RATE), "In a node, GB/s", Always, Speed;

    /// Each GPU sends to other nodes at this rate. If blank, it is that of the usual network card for the GPU.
    NetworkGbPerS network_gb_per_s: Option<f64> = fixed(None), Optional(RATE), "Between nodes, GB/s", Always, Speed;

    /// Offloading moves bytes at this rate. If blank, it is that of the GPU's PCIe link.
    HostGbPerS host_gb_per_s: Option<f64> = fixed(None), Optional(RATE), "To the host, GB/s", Always, Speed;

    /// An offloaded optimizer reads and writes its state at this rate, for each GPU. If blank, it is one CPU thread's.
    HostUpdateGbPerS host_update_gb_per_s: Option<f64> = fixed(None), Optional(RATE),
        "Host's optimizer, GB/s", Training, Speed;

    /// The host takes this long to dispatch one PyTorch operator.
    LaunchUs launch_us: f64 = fixed(LAUNCH_US), Number(0.0, 1e6), "Launch, µs", Always, Speed;

    /// Each step of a collective from one GPU to the next takes at least this long. If blank, it is as measured on H100s.
    HopUs hop_us: Option<f64> = fixed(None), Optional(Number(0.0, 1e6)), "Collective's step, µs", Always, Speed;

    /// vLLM may use this share of the GPU. SGLang gives it to the weights and the cache.
    GpuMemoryUtilization gpu_memory_utilization: f64 = fixed(1.0), Number(0.01, 1.0),
        "Server's memory share", Prefill, Serving;

    /// vLLM gives its cache just this much, whatever its share of the GPU. If blank, the cache takes what is left.
    KvCacheGib kv_cache_gib: Option<f64> = fixed(None), Optional(Number(0.0, 1e9)), "vLLM cache, GiB", Prefill, Serving;

    /// The server's scheduler runs at most this many requests together, and keeps memory to sample them. It is a cap, and gives no user a cache. If blank, it is the server's default.
    MaxNumSeqs max_num_seqs: Option<f64> = fixed(None), Optional(Whole(1, 1 << 20)), "Scheduler's cap", Prefill, Serving;

    /// The run also has this, which may take more memory, so it is never said to fit. Type nothing to overrule a file.
    NotCounted not_counted: Option<Arc<str>> = fixed(None), WordsOrNothing, "Not counted", Always, Assumptions;

    /// A model_type that is not supported is read as this family.
    TreatAs treat_as: Option<&'static str> = fixed(None), Optional(FamilyName),
        "Treat an unknown model as", Always, Assumptions;
}

impl Key {
    /// The price and the rates that a user gives hold for one type of GPU.
    pub const OF_ONE_GPU: [Self; 5] =
        [Self::PricePerGpuHour, Self::ProductTflops, Self::AttentionTflops, Self::MemoryGbPerS, Self::LinkGbPerS];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|key| key.name() == name)
    }
}

/// A vLLM 0.35 server's `max_num_batched_tokens`. The other stacks read a prompt all at once.
pub fn default_chunk_tokens(stack: Stack, gpu: &Gpu) -> Option<f64> {
    (stack == Stack::Vllm).then(|| match gpu.vram_gib {
        160.0.. => 16384.0,
        _ if is_large_for_vllm(gpu) => 8192.0,
        _ => 2048.0,
    })
}

/// Likewise its `max_num_seqs`.
pub fn default_max_num_seqs(gpu: &Gpu) -> f64 {
    if is_large_for_vllm(gpu) { 1024.0 } else { 256.0 }
}

fn is_large_for_vllm(gpu: &Gpu) -> bool {
    gpu.vram_gib >= 70.0 && !gpu.name.to_ascii_lowercase().contains("a100")
}
