//! The keys that take one of a few names, with what other tools call them.

use crate::common::choice::choices;

choices! {
    pub enum Mode {
        Training = "training" | "train" | "fine-tuning" | "fine-tune",
        Prefill = "prefill" | "inference" | "serving" | "serve",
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
        /// Those that the mask leaves.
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
    pub enum WeightType {
        Fp8 = "fp8" | "float8" | "fp8_e4m3" | "float8_e4m3fn",
        Int8 = "int8" | "8bit" | "load_in_8bit",
        Nf4 = "nf4" | "4bit" | "load_in_4bit" | "bnb-4bit" | "qlora",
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
    pub enum LoraTargets {
        AllLinear = "all-linear" | "all",
        Attention = "attention" | "attn",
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
        KeepAttention = "keep-attention",
        Full = "full" | "gradient_checkpointing" | "activation_checkpointing",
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
}

impl Policy {
    /// Whether the checkpoint spans the layer, so that its input is what offloading moves.
    pub(crate) fn spans_layer(self) -> bool {
        matches!(self, Self::KeepMatmuls | Self::KeepAttention | Self::Full)
    }

    pub(crate) fn runs_again(self) -> &'static str {
        match self {
            Self::None => "nothing",
            Self::CoreAttention => "scores, softmax and the product with V (\"selective\" in Megatron-LM)",
            Self::Attention => "the attention module, projections included",
            Self::Mlp => "the MLP or the experts",
            Self::KeepMatmuls => "the layer, except its linear products and the fused attention kernel",
            Self::KeepAttention => "the layer, except the fused attention kernel (\"selective\" in Axolotl)",
            Self::Full => "the whole layer (gradient checkpointing)",
        }
    }
}
