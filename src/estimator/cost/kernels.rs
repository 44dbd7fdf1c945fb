//! How each stack runs the same model. The rest of the cost model asks this, and never which stack it is.

use crate::estimator::scenario::{Scenario, Stack};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Kernels {
    pub norm: Kernel,
    /// An MLP's activation, and its product with the other half of a gate.
    pub gate: Kernel,
    pub rotary: RotaryKernel,
    pub packing: Packing,
    /// What surrounds attention's products. Fused, it needs no mask, padding or copy, and its softmax is one kernel.
    pub attention: Kernel,
    /// Routing, the experts' biases, and the weighting of their results.
    pub experts: Kernel,
    /// The dropout or scaling of a branch's result. Fused, it is part of the residual sum.
    pub residual: Kernel,
    pub loss: LossKernel,
    pub dequantising: Dequantising,
    pub gathering: Gathering,
    /// Under tensor parallel, every GPU makes the gradient of the whole embedding table.
    pub whole_embedding_gradient: bool,
    /// Tensor parallel may give one key-value head to several GPUs.
    pub replicates_kv_heads: bool,
    pub checkpoint: Checkpoint,
    pub gradients: GradientStorage,
    pub cache: CacheLayout,
    pub chunking: Chunking,
    /// The model's code has a variable for the embeddings until the last layer is done.
    pub keeps_embeddings: bool,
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
    /// Each GPU has its share of the vocabulary, and works in place in one fp32 copy.
    VocabParallel,
    /// There is no loss. Every GPU has all the logits, and samples from an fp32 copy.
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
pub enum Checkpoint {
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
        norm: Kernel::Eager,
        gate: Kernel::Eager,
        rotary: RotaryKernel::Eager,
        packing: Packing::AsPublished,
        attention: Kernel::Eager,
        experts: Kernel::Eager,
        residual: Kernel::Eager,
        loss: LossKernel::Eager,
        dequantising: Dequantising::BeforeProduct,
        gathering: Gathering::PerModule,
        whole_embedding_gradient: true,
        replicates_kv_heads: false,
        checkpoint: Checkpoint::Torch,
        gradients: GradientStorage::PerWeight,
        cache: CacheLayout::Concatenated,
        chunking: Chunking::EachSequence,
        keeps_embeddings: true,
    };

    const MEGATRON: Self = Self {
        norm: Kernel::Fused,
        gate: Kernel::Fused,
        rotary: RotaryKernel::Fused,
        packing: Packing::Copies,
        attention: Kernel::Fused,
        experts: Kernel::Fused,
        residual: Kernel::Fused,
        loss: LossKernel::VocabParallel,
        gathering: Gathering::PerProduct,
        whole_embedding_gradient: false,
        replicates_kv_heads: true,
        checkpoint: Checkpoint::AlwaysReentrant,
        gradients: GradientStorage::Preallocated,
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
        ..Self::MEGATRON
    };

    pub fn of(scenario: &Scenario) -> Self {
        match scenario.stack {
            Stack::Transformers => Self::TRANSFORMERS,
            Stack::Megatron => Self::MEGATRON,
            Stack::Vllm => Self::VLLM,
        }
    }
}
