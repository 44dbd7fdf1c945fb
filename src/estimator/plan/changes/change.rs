//! One change to a run, other than to its recomputation, which the planner chooses afterwards.

use crate::estimator::gpu::Gpu;
use crate::estimator::scenario::{
    Attention, CacheType, Generator, KernelLibrary, Logits, Loss, Optimizer, Precision, Scenario, Stack, TrainedTables,
    Trainer, WeightType,
};
use crate::estimator::trainers;

/// The rank that most trainers' examples start from.
pub const LORA_RANK: f64 = 16.0;
pub const MLP_TILES: f64 = 8.0;

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    OffloadInputs,
    FusedLoss,
    LossChunks(f64),
    FlashAttention,
    LigerKernels,
    MlpTiles,
    NoKbitUpcast,
    PlainBf16,
    FusedAdamw,
    Adamw8bit,
    OffloadOptimizer,
    OffloadState,
    Lora,
    Weights(WeightType),
    QuantiseExperts,
    EvaluationBatch(f64),
    NoEvaluation,
    /// FSDP gathers one layer at a time, frees it again, and shards 4-bit weights too.
    ShardFully,
    FrozenTables,
    NotReentrant,
    /// The completions of so many micro-batches are generated at once.
    GenerationSteps(f64),
    VllmSleeps,
    VllmShare(f64),
    OffloadWhileGenerating,
    FrozenTower,
    /// The length falls by the tokens that the images no longer make.
    ImagePixels(f64),
    LastLogits,
    /// vLLM's cache has no set size.
    FreeCache,
    /// The share of the GPU that the server takes.
    GpuShare(f64),
    /// None reads the prompt at once.
    PromptChunks(Option<f64>),
    /// None is the model's precision.
    Cache(Option<CacheType>),
    Eviction(f64),
    MicroBatch {
        size: f64,
        accumulation: f64,
    },
    Length(f64),
    Gpu(&'static Gpu),
    /// ZeRO 3 over so many data-parallel copies.
    Sharding(f64),
    ContextParallel(f64),
    TensorParallel(f64),
    /// The run in the layout on the fewest GPUs that will do.
    FewestGpus(Box<Scenario>),
}

impl Change {
    /// It changes nothing where it does not apply.
    pub fn applied(&self, scenario: &Scenario) -> Scenario {
        let mut changed = scenario.clone();
        self.apply(&mut changed);
        changed
    }

    pub(super) fn apply(&self, s: &mut Scenario) {
        match self {
            Self::OffloadInputs => s.offload = true,
            Self::FusedLoss => *s = s.with_loss(Loss::Fused),
            Self::LossChunks(tokens) => s.loss_chunk_tokens = Some(*tokens),
            Self::FlashAttention => s.attention = Attention::Flash,
            Self::LigerKernels => s.kernels = KernelLibrary::Liger,
            Self::MlpTiles => s.mlp_tiles = s.mlp_tiles.max(MLP_TILES),
            Self::NoKbitUpcast => s.kbit_upcast = false,
            Self::PlainBf16 => plain_bf16(s),
            Self::FusedAdamw if s.optimizer == Optimizer::AdamwForeach => s.optimizer = Optimizer::Adamw,
            Self::Adamw8bit if matches!(s.optimizer, Optimizer::Adamw | Optimizer::AdamwForeach) => {
                s.optimizer = Optimizer::Adamw8bit
            }
            Self::FusedAdamw | Self::Adamw8bit => {}
            Self::OffloadOptimizer => offload_optimizer(s),
            Self::OffloadState => {
                (s.parameter_offload, s.optimizer_offload, s.zero_stage) = (true, true, 3);
                // Axolotl starts FSDP only on several GPUs.
                s.deepspeed |= s.trainer == Trainer::Axolotl && s.world_size() == 1.0;
                take_deepspeeds_precision(s);
            }
            Self::Lora => s.lora_rank = s.lora_rank.or(Some(LORA_RANK)),
            Self::Weights(weight_type) => quantise(s, *weight_type),
            Self::QuantiseExperts => quantise_experts(s),
            Self::EvaluationBatch(size) => s.evaluation_batch = Some(*size),
            Self::NoEvaluation => s.evaluation_batch = None,
            Self::ShardFully if s.uses_fsdp() => {
                (s.reshard_after_forward, s.wrap_layers, s.shard_quantised) = (true, true, true)
            }
            Self::ShardFully => {}
            Self::FrozenTables => s.trained_tables = TrainedTables::None,
            Self::GenerationSteps(steps) => s.generation_steps = Some(*steps),
            Self::VllmSleeps if s.generator == Generator::Colocated => s.generator = Generator::Sleeping,
            Self::OffloadWhileGenerating if s.generator == Generator::Sleeping => s.offload_while_generating = true,
            Self::VllmSleeps | Self::OffloadWhileGenerating => {}
            Self::VllmShare(share) => s.vllm_share = *share,
            Self::FrozenTower => s.train_tower = false,
            Self::ImagePixels(pixels) => shrink_images(s, *pixels),
            Self::NotReentrant => s.reentrant &= !trainers::kernels(s).keeps_replayed_weights,
            Self::FreeCache => s.kv_cache_gib = None,
            Self::GpuShare(share) => s.gpu_memory_utilization = *share,
            Self::LastLogits => s.logits = Logits::Last,
            Self::PromptChunks(tokens) => *s = tokens.map_or_else(|| s.unchunked(), |tokens| s.with_chunk(tokens)),
            Self::Cache(cache_type) => s.kv_dtype = *cache_type,
            Self::Eviction(share) => s.evicted_fraction = *share,
            Self::MicroBatch { size, accumulation } => {
                // As many completions are generated at once as before, so that they stay whole groups.
                s.generation_steps = s.generation_steps.map(|steps| (steps * s.micro_batch / size).ceil());
                (s.micro_batch, s.gradient_accumulation) = (*size, *accumulation)
            }
            Self::Length(tokens) => s.sequence_length = *tokens,
            Self::Gpu(gpu) => *s = s.on_gpu(gpu),
            Self::Sharding(copies) => {
                (s.data_parallel, s.zero_stage) = (*copies, 3);
                take_deepspeeds_precision(s);
            }
            Self::ContextParallel(size) => {
                // First on the GPUs that are there already, then on more.
                let copies = (s.data_parallel * s.context_parallel / size).ceil();
                (s.context_parallel, s.data_parallel, s.zero_stage) = (*size, copies, 3);
            }
            Self::TensorParallel(size) => s.tensor_parallel = *size,
            Self::FewestGpus(laid_out) => s.clone_from(laid_out),
        }
        s.gpus = s.gpus.map(|_| s.world_size());
    }

    /// Whether it stands for one layout, which no other may then replace.
    pub fn names_layout(&self) -> bool {
        matches!(
            self,
            Self::OffloadOptimizer
                | Self::OffloadState
                | Self::Sharding(_)
                | Self::ContextParallel(_)
                | Self::TensorParallel(_)
                | Self::FewestGpus(_)
        )
    }
}

fn shrink_images(scenario: &mut Scenario, pixels: f64) {
    let before = scenario.image_tokens();
    // Images with no limit are counted as filling the whole length, so nothing is known of the text beside them.
    let has_text = before + scenario.images.unwrap_or(0.0) <= scenario.sequence_length;
    scenario.image_pixels = Some(pixels);
    if has_text {
        scenario.sequence_length -= before - scenario.image_tokens();
    }
}

fn plain_bf16(scenario: &mut Scenario) {
    let has_choice = scenario.stack != Stack::Megatron && !scenario.uses_deepspeed();
    if has_choice && scenario.precision != Precision::Fp16 {
        scenario.precision = Precision::Bf16;
    }
}

fn quantise(scenario: &mut Scenario, weight_type: WeightType) {
    if scenario.has_frozen_weights() && scenario.weight_dtype != Some(weight_type) {
        scenario.weight_dtype = Some(weight_type);
        scenario.quantise_experts |= trainers::defaults(&scenario.to_given()).quantise_experts == Some(true);
        quantise_experts(scenario);
    }
}

fn quantise_experts(scenario: &mut Scenario) {
    let can = scenario.trainer == Trainer::Axolotl && scenario.uses_bitsandbytes();
    scenario.quantise_experts |= can && scenario.layers().has_experts();
}

fn offload_optimizer(scenario: &mut Scenario) {
    if scenario.lora_rank.is_none() && !scenario.has_optimizer_on_host() {
        let least_stage = scenario.stack.offloading_stage();
        (scenario.optimizer_offload, scenario.zero_stage) = (true, scenario.zero_stage.max(least_stage));
        take_deepspeeds_precision(scenario);
    }
}

/// DeepSpeed always keeps a master copy.
fn take_deepspeeds_precision(scenario: &mut Scenario) {
    if scenario.uses_deepspeed() {
        scenario.precision = scenario.precision.with_master_copy();
    }
}
