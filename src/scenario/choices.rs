//! The keys that take one of a few names. The first name of each is its default.

macro_rules! choices {
    ($name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            pub const NAMES: &[&str] = &[$($text),+];

            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }
    };
}

choices!(Mode { Training = "training", Prefill = "prefill" });
choices!(Stack { Transformers = "transformers", Megatron = "megatron", Vllm = "vllm" });
choices!(Attention { Flash = "flash", Sdpa = "sdpa", Eager = "eager" });
choices!(Counting { Causal = "causal", Dense = "dense" });
choices!(Optimizer { Adamw = "adamw", AdamwForeach = "adamw-foreach", None = "none" });
choices!(Loss { Plain = "plain", Chunked = "chunked", Fused = "fused" });
choices!(WeightType { Fp8 = "fp8", Int8 = "int8", Nf4 = "nf4" });
choices!(Precision {
    Bf16 = "bf16",
    Bf16Autocast = "bf16-autocast",
    Bf16Master = "bf16-master",
    Fp32 = "fp32",
    Fp16 = "fp16",
    Fp16Autocast = "fp16-autocast",
    Fp16Master = "fp16-master",
});
choices!(Policy {
    None = "none",
    CoreAttention = "core-attention",
    Attention = "attention",
    Mlp = "mlp",
    KeepMatmuls = "keep-matmuls",
    KeepAttention = "keep-attention",
    Full = "full",
});

impl Precision {
    pub fn is_autocast(self) -> bool {
        matches!(self, Self::Bf16Autocast | Self::Fp16Autocast)
    }

    pub fn has_master_copy(self) -> bool {
        matches!(self, Self::Bf16Master | Self::Fp16Master)
    }

    pub fn is_bf16(self) -> bool {
        matches!(self, Self::Bf16 | Self::Bf16Autocast | Self::Bf16Master)
    }
}

impl Policy {
    /// Whether the checkpoint spans the layer, so that its input is what offloading moves.
    pub fn spans_layer(self) -> bool {
        matches!(self, Self::KeepMatmuls | Self::KeepAttention | Self::Full)
    }

    pub fn runs_again(self) -> &'static str {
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
