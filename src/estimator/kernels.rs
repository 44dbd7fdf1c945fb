//! How a run is carried out. The cost model asks this, and never which stack or trainer it is.

use crate::estimator::scenario::{Precision, Scenario, Stack};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Kernels {
    pub norm: NormKernel,
    /// An MLP's activation, and its product with the other half of a gate.
    pub gate: Kernel,
    pub rotary: RotaryKernel,
    pub packing: Packing,
    /// What surrounds attention's products. Fused, it needs no mask, padding or copy, and its softmax is one kernel.
    pub attention: Kernel,
    /// What surrounds a recurrent layer's kernel. Fused, it has one input projection, one kernel each for the convolution
    /// and the gated norm, and its heads are split by tensor parallel.
    pub recurrence: Kernel,
    /// Routing, the experts' biases, and the weighting of their results.
    pub experts: Kernel,
    /// Liger's one kernel for all the experts, which keeps only their gate and up projections.
    pub liger_experts: bool,
    /// Axolotl's or Unsloth's kernels for linear layers with adapters.
    pub fuses_adapters: bool,
    /// Unsloth's leave a layer that has a bias to PEFT.
    pub fuses_beside_bias: bool,
    pub fused_mlp: FusedMlp,
    /// Those unpack 4-bit matrices into a buffer that stays.
    pub keeps_unpacking_buffer: bool,
    /// Offloaded layer inputs come back through so many buffers that stay on the GPU.
    pub staging_buffers: usize,
    pub masks: Masking,
    /// Attention runs on each sample of a packed row, and the results are joined in a copy.
    pub joins_samples: bool,
    /// The dropout or scaling of a branch's result. Fused, it is part of the residual sum.
    pub residual: Kernel,
    pub loss: LossKernel,
    pub chunked_loss: ChunkedLoss,
    pub fused_loss: FusedLoss,
    /// The head passes over the tokens of a prompt.
    pub skips_prompt_logits: bool,
    /// Where the embedding and the head are one table, so is the copy that trains beside the adapters.
    pub ties_trained_tables: bool,
    /// Liger's loss is for training only, unless Trainer itself has applied it. Evaluation then builds all the logits.
    pub fuses_loss_in_evaluation: bool,
    pub dequantising: Dequantising,
    pub gathering: Gathering,
    /// PyTorch's context parallel gathers every GPU's keys and values at once. Transformer Engine passes them round.
    pub gathers_context: bool,
    /// Under tensor parallel, every GPU makes the gradient of the whole embedding table.
    pub whole_embedding_gradient: bool,
    /// Tensor parallel may give one key-value head to several GPUs.
    pub replicates_kv_heads: bool,
    pub checkpoint: Reentrance,
    pub gradients: GradientStorage,
    pub cache: CacheLayout,
    pub chunking: Chunking,
    /// The model's code has a variable for the embeddings until the last layer is done.
    pub keeps_embeddings: bool,
    pub towers: TowerLoading,
    /// bitsandbytes takes a vision tower's linear layers too, unless the trainer exempts them.
    pub quantises_tower: bool,
    pub sharding: Sharding,
    /// DeepSpeed 0.20 gathers frozen weights for a reentrant replay, and frees them only when the backward pass ends.
    pub keeps_replayed_weights: bool,
    /// ZeRO 3's linear layer keeps its input even where its weight is frozen.
    pub frozen_linear_keeps_input: bool,
    /// Weights are gathered, and gradients reduced, while the layers work.
    pub overlaps_replicas: bool,
    /// Trainer exempts the embedding from an 8-bit optimizer's quantisation.
    pub fp32_embedding_state: bool,
    pub casting: Casting,
    pub reference: Reference,
    /// The reference model scores a micro-batch before the trained one has kept anything of it.
    pub reference_runs_first: bool,
    /// ORPO's loss keeps a log-softmax of the chosen answers beside the logits.
    pub keeps_chosen_softmax: bool,
    /// Three passes without gradients come first, and they and the loss take fp32 logits a sequence at a time.
    pub scores_by_sequence: bool,
    /// Autocast stays on while the model generates.
    pub autocasts_generation: bool,
    pub decoding_cache: DecodingCache,
    /// A colocated vLLM works with the trainer's own frozen weights.
    pub shares_weights_with_vllm: bool,
}

/// Where the MLP's LoRA kernel writes its gradients.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FusedMlp {
    /// Over the gate and up projections that it kept.
    OverKept,
    /// Over those, and over its input.
    OverKeptAndInput,
    /// Into new tensors, as it does under `torch.compile`.
    OutOfPlace,
}

/// How the masks of sliding windows are made, where the kernel needs any.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Masking {
    /// Once for all layers, in booleans.
    Shared,
    /// Once, in fp32, for a batch that is packed into one row. The layers without a window have one too.
    PackedInFp32,
    /// By each layer, from a matrix of the distances between tokens.
    FromDistances,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FusedLoss {
    Liger,
    Unsloth,
}

/// Where `generate` keeps the keys and values of a training model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DecodingCache {
    /// Each token makes a new, longer tensor.
    Concatenated,
    /// The prompt's cache is copied into buffers with room for so many more tokens.
    Buffered { spare_tokens: f64 },
}

/// How much of a multimodal model's towers each tensor-parallel GPU has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TowerLoading {
    None,
    Whole,
    Split,
}

/// How a reference model is held.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reference {
    /// A second model, sharded like the first; under LoRA, the first without its adapters.
    LikeTheModel,
    /// TRL's. FSDP gathers the second model all at once; under LoRA it is a frozen copy of the adapters.
    OneUnit,
}

/// What holds the sharded state.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sharding {
    /// As in the ZeRO paper, with no buffer of a library's own.
    Ideal,
    Fsdp(Fsdp),
    DeepSpeed,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fsdp {
    /// The embedding and the head are gathered only while they work. If not, they are the root's, and stay gathered.
    pub ends_are_units: bool,
    pub gathered: Gathered,
    pub reduces_in_fp32: bool,
    /// bitsandbytes quantises on the GPU, so each has the whole model until all of it is sharded.
    pub loads_4bit_whole: bool,
}

/// How long FSDP holds a layer's weights whole.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gathered {
    WhileWorking,
    /// From its forward pass to its backward pass.
    UntilBackward,
    /// Through all the micro-batches of a pipeline.
    WholeStep,
    /// The layers are one unit, so they arrive together and their gradients leave together.
    AsOneUnit,
}

impl Fsdp {
    /// `fully_shard` on each layer and on the model.
    pub const PLAIN: Self = Self {
        ends_are_units: false,
        gathered: Gathered::WhileWorking,
        reduces_in_fp32: false,
        loads_4bit_whole: true,
    };
}

/// What a trainer does to types, beyond what the precision says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Casting {
    /// FSDP or DeepSpeed gives the model 16-bit weights, adapters included, and no autocast is needed.
    pub whole_model: bool,
    /// Autocast is on though the weights are 16-bit, which matters to fp32 adapters.
    pub autocast: bool,
    pub half_adapters: bool,
    /// DeepSpeed does not cast a model that was sharded as it loaded, so PEFT's adapters stay fp32.
    pub fp32_adapters: bool,
    /// The embedding, the norms and the head are fp32, and the other weights are not.
    pub fp32_ends: bool,
    /// They are 16-bit, though the other weights are fp32.
    pub half_ends: bool,
    /// A table that trains beside the adapters is fp32, like them.
    pub fp32_trained_tables: bool,
    /// The residual stream is fp32, and no weight is for that.
    pub fp32_stream: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NormKernel {
    Eager,
    /// Keeps its input, and no more.
    Fused,
    /// Also keeps each row's scale.
    FusedWithScale,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ChunkedLoss {
    /// The head and the loss under a checkpoint for each chunk of tokens.
    Checkpointed,
    /// TRL's: one kernel that goes over tiles of tokens and vocabulary, and again going back.
    Tiled,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kernel {
    /// PyTorch's operators, one at a time, as the model's code in transformers has them.
    Eager,
    Fused,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RotaryKernel {
    Eager,
    Fused,
    /// It writes into the projections' results.
    InPlace,
}

/// Whether projections that share an input run as one product.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Packing {
    AsPublished,
    /// Always, and the queries, keys and values are views of the result.
    Views,
    /// Always, and they are copied out of it.
    Copies,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LossKernel {
    /// Every GPU has all the logits. The loss casts them to fp32 and keeps their log-softmax.
    Eager,
    /// As `Eager`, on each GPU's share of the vocabulary.
    EagerSharded,
    /// Each GPU has its share of the vocabulary, and works in place in one fp32 copy.
    VocabParallel,
    /// There is no loss. Every GPU has all the logits of as many sequences as the server may run, and samples from them.
    Sampler,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dequantising {
    /// Into a temporary of the weight's full size, as in bitsandbytes.
    BeforeProduct,
    InKernel,
}

/// When sequence parallel gathers the tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gathering {
    /// Once for a module, which keeps all of them.
    PerModule,
    /// Inside each product, which keeps only this GPU's share.
    PerProduct,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reentrance {
    /// `torch.utils.checkpoint`, which is reentrant only if it is asked to be.
    Torch,
    AlwaysReentrant,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GradientStorage {
    /// Autograd makes each as it goes. DistributedDataParallel reduces them in buckets, a second copy.
    PerWeight,
    /// Buffers that exist from the start, in fp32 if there are master weights.
    Preallocated,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CacheLayout {
    /// Each chunk makes a new, longer tensor.
    Concatenated,
    /// Pages that are set aside beforehand.
    Paged,
}

/// What `chunk_tokens` limits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Chunking {
    EachSequence,
    WholePass,
}

impl Kernels {
    const TRANSFORMERS: Self = Self {
        norm: NormKernel::Eager,
        gate: Kernel::Eager,
        rotary: RotaryKernel::Eager,
        packing: Packing::AsPublished,
        attention: Kernel::Eager,
        recurrence: Kernel::Eager,
        experts: Kernel::Eager,
        liger_experts: false,
        fuses_adapters: false,
        fuses_beside_bias: true,
        fused_mlp: FusedMlp::OverKept,
        keeps_unpacking_buffer: false,
        staging_buffers: 0,
        masks: Masking::Shared,
        joins_samples: false,
        residual: Kernel::Eager,
        loss: LossKernel::Eager,
        chunked_loss: ChunkedLoss::Checkpointed,
        fused_loss: FusedLoss::Liger,
        skips_prompt_logits: false,
        ties_trained_tables: false,
        fuses_loss_in_evaluation: false,
        dequantising: Dequantising::BeforeProduct,
        gathering: Gathering::PerModule,
        gathers_context: true,
        whole_embedding_gradient: true,
        replicates_kv_heads: false,
        checkpoint: Reentrance::Torch,
        gradients: GradientStorage::PerWeight,
        cache: CacheLayout::Concatenated,
        chunking: Chunking::EachSequence,
        keeps_embeddings: true,
        towers: TowerLoading::Whole,
        sharding: Sharding::Ideal,
        keeps_replayed_weights: false,
        frozen_linear_keeps_input: false,
        overlaps_replicas: true,
        fp32_embedding_state: false,
        reference: Reference::LikeTheModel,
        reference_runs_first: false,
        keeps_chosen_softmax: false,
        scores_by_sequence: false,
        quantises_tower: true,
        autocasts_generation: false,
        decoding_cache: DecodingCache::Concatenated,
        shares_weights_with_vllm: false,
        casting: Casting {
            whole_model: false,
            autocast: false,
            half_adapters: false,
            fp32_adapters: false,
            fp32_ends: false,
            half_ends: false,
            fp32_trained_tables: false,
            fp32_stream: false,
        },
    };

    const MEGATRON: Self = Self {
        norm: NormKernel::Fused,
        gate: Kernel::Fused,
        rotary: RotaryKernel::Fused,
        packing: Packing::Copies,
        attention: Kernel::Fused,
        recurrence: Kernel::Fused,
        experts: Kernel::Fused,
        residual: Kernel::Fused,
        loss: LossKernel::VocabParallel,
        gathering: Gathering::PerProduct,
        gathers_context: false,
        whole_embedding_gradient: false,
        replicates_kv_heads: true,
        checkpoint: Reentrance::AlwaysReentrant,
        gradients: GradientStorage::Preallocated,
        towers: TowerLoading::None,
        ..Self::TRANSFORMERS
    };

    const VLLM: Self = Self {
        rotary: RotaryKernel::InPlace,
        packing: Packing::Views,
        loss: LossKernel::Sampler,
        dequantising: Dequantising::InKernel,
        cache: CacheLayout::Paged,
        chunking: Chunking::WholePass,
        keeps_embeddings: false,
        towers: TowerLoading::Split,
        ..Self::MEGATRON
    };

    /// Before the trainer has changed anything. `trainers::kernels` has those of the run.
    pub fn of_stack(scenario: &Scenario) -> Self {
        let mut kernels = match scenario.stack {
            Stack::Transformers => Self::TRANSFORMERS,
            Stack::Megatron => Self::MEGATRON,
            Stack::Vllm => Self::VLLM,
        };
        // As our text sets them up. Each has a flag that overlaps, at the price of more buffers.
        kernels.overlaps_replicas = match scenario.stack {
            Stack::Megatron => scenario.zero_stage >= 2,
            Stack::Transformers | Stack::Vllm => !scenario.uses_deepspeed(),
        };
        let precision = scenario.precision;
        if scenario.uses_fsdp() {
            kernels.sharding = Sharding::Fsdp(Fsdp::PLAIN);
            kernels.casting.whole_model = precision.has_master_copy() && scenario.stack == Stack::Transformers;
        } else if scenario.uses_deepspeed() && (precision.has_master_copy() || precision == Precision::Fp32) {
            (kernels.sharding, kernels.casting.whole_model) = (Sharding::DeepSpeed, true);
        }
        let gathers_frozen = scenario.uses_deepspeed() && scenario.zero_stage == 3 && scenario.lora_rank.is_some();
        kernels.keeps_replayed_weights = gathers_frozen && scenario.reentrant;
        kernels.frozen_linear_keeps_input = gathers_frozen && !scenario.uses_bitsandbytes();
        kernels.casting.fp32_adapters = kernels.frozen_linear_keeps_input;
        kernels
    }

    pub fn fsdp(&self) -> Option<Fsdp> {
        if let Sharding::Fsdp(fsdp) = self.sharding { Some(fsdp) } else { None }
    }
}
