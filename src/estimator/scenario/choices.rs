//! The keys that take one of a few names, with what other tools call them.

use crate::common::choice::choices;
use crate::common::words::capitalised;
pub use crate::estimator::model::WeightType;

choices! {
    pub enum Mode {
        Training = "training" | "train" | "fine-tuning" | "fine-tune",
        Prefill = "prefill" | "inference" | "serving" | "serve",
    }
}

choices! {
    pub enum Objective {
        Sft = "sft" | "pretraining",
        Dpo = "dpo",
        Grpo = "grpo",
        Orpo = "orpo",
        Kto = "kto",
    }
}

choices! {
    /// What writes GRPO's completions.
    pub enum Generator {
        /// The model that trains, through its `generate`.
        Transformers = "transformers" | "generate",
        /// vLLM on the same GPUs, which holds its memory throughout.
        Colocated = "colocated" | "colocate",
        /// The same, but it frees its memory while the model trains.
        Sleeping = "sleeping" | "sleep" | "standby",
        /// vLLM on other GPUs.
        Server = "server",
    }
}

impl Objective {
    /// Whether a row of the data has two sequences, which go through the model together.
    pub(crate) fn has_pairs(self) -> bool {
        matches!(self, Self::Dpo | Self::Orpo)
    }

    /// Whether the reference model runs on each micro-batch, after the trained one.
    pub(crate) fn compares_each_batch(self) -> bool {
        matches!(self, Self::Dpo | Self::Kto)
    }

    pub(crate) fn title(self) -> String {
        self.name().to_uppercase()
    }
}

impl Generator {
    pub(crate) fn is_colocated(self) -> bool {
        matches!(self, Self::Colocated | Self::Sleeping)
    }
}

choices! {
    pub enum KernelLibrary {
        Torch = "torch" | "pytorch",
        Liger = "liger" | "liger-kernel",
    }
}

choices! {
    pub enum Stack {
        Transformers = "transformers" | "hf" | "huggingface",
        Megatron = "megatron" | "megatron-lm" | "megatron-core",
        Vllm = "vllm",
    }
}

choices! {
    pub enum Attention {
        Flash = "flash" | "flash_attention" | "flash_attention_2" | "flash_attention_3" | "flash_attn" | "fa2" | "fa3",
        Sdpa = "sdpa" | "scaled_dot_product_attention",
        Eager = "eager" | "unfused",
    }
}

choices! {
    /// Which of attention's query-key pairs count as FLOPs.
    pub enum Counting {
        /// Only the pairs of tokens that the mask leaves.
        Causal = "causal",
        /// All of them, as PyTorch's counter has it.
        Dense = "dense",
    }
}

choices! {
    pub enum Optimizer {
        Adamw = "adamw" | "adamw_torch_fused" | "adamw_fused" | "fused_adamw",
        AdamwForeach = "adamw-foreach" | "adamw_torch",
        None = "none",
        Adamw8bit = "adamw-8bit" | "adamw_bnb_8bit" | "adamw_torch_8bit",
        PagedAdamw = "paged-adamw" | "paged_adamw_32bit",
        PagedAdamw8bit = "paged-adamw-8bit",
        Adafactor = "adafactor",
        Muon = "muon",
        Sgd = "sgd",
    }
}

choices! {
    pub enum Loss {
        Plain = "plain",
        Chunked = "chunked",
        Fused = "fused" | "liger" | "fused_linear_cross_entropy",
    }
}

choices! {
    pub enum Minimise {
        Flops = "flops" | "tax",
        Time = "time",
    }
}

choices! {
    pub enum CacheType {
        Fp8 = "fp8" | "float8" | "fp8_e4m3" | "fp8_e5m2",
    }
}

choices! {
    pub enum Logits {
        Last = "last",
        All = "all",
    }
}

choices! {
    pub enum Allocator {
        Native = "native",
        Expandable = "expandable" | "expandable_segments" | "expandable_segments:True",
    }
}

choices! {
    /// The vocabulary's tables that train whole beside the adapters.
    pub enum TrainedTables {
        None = "none",
        Embedding = "embedding" | "embed_tokens",
        Head = "head" | "lm_head",
        Both = "both",
    }
}

impl TrainedTables {
    pub fn has_embedding(self) -> bool {
        matches!(self, Self::Embedding | Self::Both)
    }

    pub fn has_head(self) -> bool {
        matches!(self, Self::Head | Self::Both)
    }
}

choices! {
    pub enum Precision {
        Bf16 = "bf16" | "bfloat16" | "torch.bfloat16" | "bf16-true",
        Bf16Autocast = "bf16-autocast" | "bf16-mixed",
        Bf16Master = "bf16-master",
        Fp32 = "fp32" | "float32" | "torch.float32",
        Fp16 = "fp16" | "float16" | "torch.float16" | "half",
        Fp16Autocast = "fp16-autocast" | "fp16-mixed" | "16-mixed",
        Fp16Master = "fp16-master",
    }
}

choices! {
    /// What runs again in the backward pass.
    pub enum Policy {
        None = "none" | "off",
        CoreAttention = "core-attention" | "core_attn",
        Attention = "attention",
        Mlp = "mlp",
        KeepMatmuls = "keep-matmuls",
        /// torchtitan's per-operator policy. A plan lists it apart, and TypeScript's `Policy` does not have it.
        #[cfg_attr(test, ts(skip))]
        KeepAlternateMatmuls = "keep-alternate-matmuls",
        KeepAttention = "keep-attention",
        Full = "full" | "gradient_checkpointing" | "activation_checkpointing",
    }
}

impl Counting {
    pub(crate) fn described(self) -> &'static str {
        match self {
            Self::Causal => "attention's FLOPs leave out the masked pairs of tokens",
            Self::Dense => "attention's FLOPs include the masked pairs of tokens",
        }
    }
}

impl Stack {
    /// The ZeRO stage that an offloaded optimizer brings with it.
    pub(crate) fn offloading_stage(self) -> u32 {
        if self == Self::Megatron { 1 } else { 2 }
    }
}

impl Precision {
    pub(crate) fn is_autocast(self) -> bool {
        matches!(self, Self::Bf16Autocast | Self::Fp16Autocast)
    }

    pub(crate) fn has_master_copy(self) -> bool {
        matches!(self, Self::Bf16Master | Self::Fp16Master)
    }

    pub(crate) fn is_bf16(self) -> bool {
        self.plain() == Self::Bf16
    }

    /// The type of the matrix products, with no wider copy of anything.
    pub(crate) fn plain(self) -> Self {
        match self {
            Self::Bf16 | Self::Bf16Autocast | Self::Bf16Master => Self::Bf16,
            Self::Fp16 | Self::Fp16Autocast | Self::Fp16Master => Self::Fp16,
            Self::Fp32 => Self::Fp32,
        }
    }

    /// Whether there is an fp32 copy of the weights beside 16-bit products.
    pub(crate) fn is_mixed(self) -> bool {
        self != self.plain()
    }

    pub(crate) fn with_autocast(self) -> Self {
        match self.plain() {
            Self::Bf16 => Self::Bf16Autocast,
            Self::Fp16 => Self::Fp16Autocast,
            other => other,
        }
    }

    pub(crate) fn with_master_copy(self) -> Self {
        match self.plain() {
            Self::Bf16 => Self::Bf16Master,
            Self::Fp16 => Self::Fp16Master,
            other => other,
        }
    }
}

impl Optimizer {
    /// Its state is in CUDA's managed memory, which moves to the host when the GPU is short.
    pub(crate) fn is_paged(self) -> bool {
        matches!(self, Self::PagedAdamw | Self::PagedAdamw8bit)
    }
}

impl Policy {
    /// Whether the checkpoint spans the layer, so that its input is what offloading moves.
    pub(crate) fn spans_layer(self) -> bool {
        matches!(self, Self::KeepMatmuls | Self::KeepAlternateMatmuls | Self::KeepAttention | Self::Full)
    }

    pub(crate) fn replays_attention(self) -> bool {
        self.spans_layer() || self == Self::Attention
    }

    pub(crate) fn keeps_products(self) -> bool {
        matches!(self, Self::KeepMatmuls | Self::KeepAlternateMatmuls)
    }

    /// What follows "recompute".
    pub(crate) fn object(self) -> &'static str {
        match self {
            Self::None => "nothing",
            Self::CoreAttention => "attention scores",
            Self::Attention => "attention",
            Self::Mlp => "the MLP",
            Self::KeepMatmuls => "all but matmuls",
            Self::KeepAlternateMatmuls => "all but half the matmuls",
            Self::KeepAttention => "all but attention",
            Self::Full => "the whole layer",
        }
    }

    pub(crate) fn title(self) -> String {
        match self {
            Self::None => "Off".into(),
            Self::Full => "Every layer".into(),
            Self::CoreAttention | Self::Attention | Self::Mlp => format!("Only {}", self.object()),
            Self::KeepMatmuls | Self::KeepAlternateMatmuls | Self::KeepAttention => capitalised(self.object()),
        }
    }

    pub(crate) fn runs_again(self) -> &'static str {
        match self {
            Self::None => "nothing",
            Self::CoreAttention => "scores, softmax and the product with V (\"selective\" in Megatron-LM)",
            Self::Attention => "the attention module, projections included",
            Self::Mlp => "the MLP or the experts",
            Self::KeepMatmuls => "the layer, except its linear products and the fused attention kernel",
            Self::KeepAlternateMatmuls => "the layer, except every other linear product and the fused attention kernel",
            Self::KeepAttention => "the layer, except the fused attention kernel (\"selective\" in Axolotl)",
            Self::Full => "the whole layer (gradient checkpointing)",
        }
    }
}
