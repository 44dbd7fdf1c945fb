//! What each family's code in transformers 5.27 does, which no config key says.

#[derive(Debug, PartialEq)]
pub struct Family {
    pub name: &'static str,
    pub norm: Norm,
    /// Norms after attention and the MLP as well as before.
    pub sandwich_norms: bool,
    pub query_key_norms: bool,
    pub positions: Positions,
    pub fused_qkv: bool,
    pub gated: bool,
    pub fused_gate: bool,
    pub fp32_softmax: bool,
    pub attention_sinks: bool,
    pub router: Router,
    /// The config class's own values for keys that a file may leave out.
    pub defaults: &'static [(&'static str, f64)],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Norm {
    /// Normalises in fp32, casts back, then scales.
    Rms,
    /// Scales in fp32 too.
    RmsScaledInFp32,
    Layer,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Positions {
    Learned,
    Rotary,
    /// Rotary, assembled by a concatenation that leaves each head contiguous.
    RotaryJoined,
    /// Rotary, in complex fp32.
    RotaryComplex,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Router {
    None,
    /// An fp32 softmax whose weights stay in fp32.
    Softmax,
    /// An fp32 softmax whose weights are cast back.
    SoftmaxCastBack,
    /// The projection itself runs in fp32.
    Fp32,
    /// Top-k, then a softmax; the experts have biases and a clamped gate.
    TopKFirst,
}

const LLAMA: Family = Family {
    name: "llama",
    norm: Norm::Rms,
    sandwich_norms: false,
    query_key_norms: false,
    positions: Positions::Rotary,
    fused_qkv: false,
    gated: true,
    fused_gate: false,
    fp32_softmax: true,
    attention_sinks: false,
    router: Router::None,
    defaults: &[],
};

const GEMMA: Family = Family { norm: Norm::RmsScaledInFp32, sandwich_norms: true, ..LLAMA };
const GPT: Family = Family { norm: Norm::Layer, fused_qkv: true, gated: false, ..LLAMA };
const KV_HEADS: &str = "num_key_value_heads";
const WINDOW: &str = "sliding_window";

static FAMILIES: [Family; 14] = [
    LLAMA,
    Family { name: "mistral", defaults: &[(KV_HEADS, 8.0), (WINDOW, 4096.0)], ..LLAMA },
    Family { name: "qwen2", defaults: &[(KV_HEADS, 32.0), (WINDOW, 4096.0), ("max_window_layers", 28.0)], ..LLAMA },
    Family {
        name: "qwen3",
        query_key_norms: true,
        defaults: &[(KV_HEADS, 32.0), ("head_dim", 128.0), (WINDOW, 4096.0), ("max_window_layers", 28.0)],
        ..LLAMA
    },
    Family {
        name: "gemma2",
        defaults: &[
            (KV_HEADS, 4.0),
            ("head_dim", 256.0),
            (WINDOW, 4096.0),
            ("attn_logit_softcapping", 50.0),
            ("final_logit_softcapping", 30.0),
        ],
        ..GEMMA
    },
    Family {
        name: "gemma3_text",
        query_key_norms: true,
        // Gemma 3's published configs leave out whatever equals these.
        defaults: &[
            ("vocab_size", 262_208.0),
            ("num_attention_heads", 8.0),
            (KV_HEADS, 4.0),
            ("head_dim", 256.0),
            (WINDOW, 4096.0),
            ("sliding_window_pattern", 6.0),
            ("max_position_embeddings", 131_072.0),
        ],
        ..GEMMA
    },
    Family { name: "phi3", positions: Positions::RotaryJoined, fused_qkv: true, fused_gate: true, ..LLAMA },
    Family { name: "gpt_neox", positions: Positions::RotaryJoined, defaults: &[("rotary_pct", 0.25)], ..GPT },
    Family {
        name: "gpt2",
        positions: Positions::Learned,
        fp32_softmax: false,
        defaults: &[("n_positions", 1024.0), ("attn_pdrop", 0.1), ("resid_pdrop", 0.1), ("embd_pdrop", 0.1)],
        ..GPT
    },
    Family { name: "mixtral", router: Router::Softmax, defaults: &[(KV_HEADS, 8.0)], ..LLAMA },
    Family {
        name: "qwen3_moe",
        query_key_norms: true,
        router: Router::SoftmaxCastBack,
        defaults: &[(KV_HEADS, 4.0), (WINDOW, 4096.0), ("decoder_sparse_step", 1.0)],
        ..LLAMA
    },
    Family {
        name: "gpt_oss",
        norm: Norm::RmsScaledInFp32,
        positions: Positions::RotaryJoined,
        fp32_softmax: false,
        attention_sinks: true,
        router: Router::TopKFirst,
        defaults: &[(KV_HEADS, 8.0), ("head_dim", 64.0), (WINDOW, 128.0)],
        ..LLAMA
    },
    Family {
        name: "deepseek_v2",
        positions: Positions::RotaryComplex,
        router: Router::Fp32,
        defaults: &[("q_lora_rank", 1536.0), ("n_shared_experts", 2.0), ("first_k_dense_replace", 0.0)],
        ..LLAMA
    },
    Family {
        name: "deepseek_v3",
        positions: Positions::RotaryJoined,
        router: Router::Fp32,
        defaults: &[("q_lora_rank", 1536.0), ("n_shared_experts", 1.0), ("first_k_dense_replace", 3.0)],
        ..LLAMA
    },
];

pub static FAMILY_NAMES: [&str; FAMILIES.len()] = {
    let mut names = [""; FAMILIES.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = FAMILIES[index].name;
        index += 1;
    }
    names
};

pub fn find(model_type: &str) -> Option<&'static Family> {
    // The language models of these multimodal types are the named family, layer for layer.
    let name = match model_type {
        "gemma3" => "gemma3_text",
        "qwen2_vl" | "qwen2_vl_text" | "qwen2_5_vl" | "qwen2_5_vl_text" => "qwen2",
        "qwen3_vl_text" => "qwen3",
        "qwen3_vl_moe_text" => "qwen3_moe",
        name => name,
    };
    FAMILIES.iter().find(|family| family.name == name)
}
