//! Well-known models, written from their published dimensions.

use crate::json::{Document, Json};
use crate::words::folded;

const COLUMNS: [&str; 7] = [
    "num_hidden_layers",
    "hidden_size",
    "intermediate_size",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
    "max_position_embeddings",
];

const TIED: &str = r#""tie_word_embeddings":true"#;
const QWEN3: &str = r#""head_dim":128"#;
const GPT: &str = r#""attn_pdrop":0.1,"resid_pdrop":0.1,"embd_pdrop":0.1"#;

/// Name, family, the sizes in `COLUMNS`, and any other keys.
#[rustfmt::skip]
const PRESETS: [(&str, &str, [u32; 7], &str); 26] = [
    ("llama-2-7b",       "llama",       [32,  4096,  11008, 32,  32,  32000,  4096],   ""),
    ("llama-3.1-8b",     "llama",       [32,  4096,  14336, 32,  8,   128256, 131072], ""),
    ("llama-3.1-70b",    "llama",       [80,  8192,  28672, 64,  8,   128256, 131072], ""),
    ("llama-3.1-405b",   "llama",       [126, 16384, 53248, 128, 8,   128256, 131072], ""),
    ("llama-3.2-1b",     "llama",       [16,  2048,  8192,  32,  8,   128256, 131072], TIED),
    ("llama-3.2-3b",     "llama",       [28,  3072,  8192,  24,  8,   128256, 131072], TIED),
    ("mistral-7b-v0.1",  "mistral",     [32,  4096,  14336, 32,  8,   32000,  32768],  r#""sliding_window":4096"#),
    ("mixtral-8x7b",     "mixtral",     [32,  4096,  14336, 32,  8,   32000,  32768],
        r#""num_local_experts":8,"num_experts_per_tok":2"#),
    ("qwen2.5-0.5b",     "qwen2",       [24,  896,   4864,  14,  2,   151936, 32768],  TIED),
    ("qwen2.5-7b",       "qwen2",       [28,  3584,  18944, 28,  4,   152064, 131072], ""),
    ("qwen3-8b",         "qwen3",       [36,  4096,  12288, 32,  8,   151936, 40960],  QWEN3),
    ("qwen3-32b",        "qwen3",       [64,  5120,  25600, 64,  8,   151936, 40960],  QWEN3),
    ("qwen3-30b-a3b",    "qwen3_moe",   [48,  2048,  6144,  32,  4,   151936, 40960],
        r#""head_dim":128,"num_experts":128,"num_experts_per_tok":8,"moe_intermediate_size":768,"decoder_sparse_step":1"#),
    ("qwen3-235b-a22b",  "qwen3_moe",   [94,  4096,  12288, 64,  4,   151936, 40960],
        r#""head_dim":128,"num_experts":128,"num_experts_per_tok":8,"moe_intermediate_size":1536,"decoder_sparse_step":1"#),
    ("gemma-2-9b",       "gemma2",      [42,  3584,  14336, 16,  8,   256000, 8192],
        r#""head_dim":256,"sliding_window":4096,"attn_logit_softcapping":50,"final_logit_softcapping":30"#),
    ("gemma-3-27b-it",   "gemma3_text", [62,  5376,  21504, 32,  16,  262208, 131072],
        r#""head_dim":128,"sliding_window":1024,"sliding_window_pattern":6"#),
    ("phi-3-mini-128k",  "phi3",        [32,  3072,  8192,  32,  32,  32064,  131072], r#""sliding_window":262144"#),
    ("pythia-1.4b",      "gpt_neox",    [24,  2048,  8192,  16,  16,  50304,  2048],   r#""rotary_pct":0.25"#),
    ("gpt-oss-20b",      "gpt_oss",     [24,  2880,  2880,  64,  8,   201088, 131072],
        r#""head_dim":64,"sliding_window":128,"num_local_experts":32,"num_experts_per_tok":4"#),
    ("deepseek-v2-lite", "deepseek_v2", [27,  2048,  10944, 16,  16,  102400, 163840],
        r#""q_lora_rank":null,"kv_lora_rank":512,"qk_nope_head_dim":128,"qk_rope_head_dim":64,"v_head_dim":128,
        "n_routed_experts":64,"n_shared_experts":2,"num_experts_per_tok":6,"moe_intermediate_size":1408,
        "first_k_dense_replace":1"#),
    ("deepseek-v3",      "deepseek_v3", [61,  7168,  18432, 128, 128, 129280, 163840],
        r#""q_lora_rank":1536,"kv_lora_rank":512,"qk_nope_head_dim":128,"qk_rope_head_dim":64,"v_head_dim":128,
        "n_routed_experts":256,"n_shared_experts":1,"num_experts_per_tok":8,"moe_intermediate_size":2048,
        "first_k_dense_replace":3"#),
    ("gpt2",             "gpt2",        [12,  768,   3072,  12,  12,  50257,  1024],   GPT),
    // Korthikanti et al., arXiv 2205.05198, table 3.
    ("gpt-22b",          "gpt2",        [48,  6144,  24576, 64,  64,  51200,  2048],   GPT),
    ("gpt-175b",         "gpt2",        [96,  12288, 49152, 96,  96,  51200,  2048],   GPT),
    ("gpt-530b",         "gpt2",        [105, 20480, 81920, 128, 128, 51200,  2048],   GPT),
    ("gpt-1t",           "gpt2",        [128, 25600, 102400, 160, 160, 51200, 2048],   GPT),
];

pub fn names() -> Vec<&'static str> {
    PRESETS.iter().map(|preset| preset.0).collect()
}

pub fn config(name: &str) -> Option<Json> {
    let wanted = folded(name);
    let (name, family, sizes, others) = PRESETS.iter().find(|preset| preset.0 == name || folded(preset.0) == wanted)?;
    let mut config = Document::read(format!("{{{others}}}").as_bytes()).ok()?.value;
    config.set("name", (*name).into());
    config.set("model_type", (*family).into());
    COLUMNS.iter().zip(sizes).for_each(|(key, &size)| config.set(key, size.into()));
    Some(config)
}
