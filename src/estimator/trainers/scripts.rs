//! The calls of transformers, PEFT, TRL, vLLM and SGLang that hold a script's settings. Their keywords give the keys of
//! TRL's and the servers' own configs, so one reader serves a config, a command and a script.

use crate::common::files::CallKind::{Action, Many, Settings, Start};
use crate::common::files::{CallKind, KnownCall, Scaffold};

pub const SFT_TRAINER: &str = "@SFTTrainer";
pub const DPO_TRAINER: &str = "@DPOTrainer";
pub const GRPO_TRAINER: &str = "@GRPOTrainer";
pub const ORPO_TRAINER: &str = "@ORPOTrainer";
pub const KTO_TRAINER: &str = "@KTOTrainer";
pub const TRAINER: &str = "@Trainer";
pub const SFT_CONFIG: &str = "@SFTConfig";
pub const DPO_CONFIG: &str = "@DPOConfig";
pub const GRPO_CONFIG: &str = "@GRPOConfig";
pub const ORPO_CONFIG: &str = "@ORPOConfig";
pub const KTO_CONFIG: &str = "@KTOConfig";
pub const PROCESSOR: &str = "@AutoProcessor";
pub const TRAINING_ARGUMENTS: &str = "@TrainingArguments";
pub const LOADER: &str = "@from_pretrained";
pub const CHECKPOINTED_MODEL: &str = "@gradient_checkpointing_enable";
pub const BACKWARD: &str = "@backward";
pub const GENERATION: &str = "@generate";
pub const VLLM: &str = "@LLM";
pub const SGLANG: &str = "@Engine";
const ADAPTED_MODEL: &str = "@get_peft_model";

pub const TRAINERS: &[&str] = &[SFT_TRAINER, DPO_TRAINER, GRPO_TRAINER, ORPO_TRAINER, KTO_TRAINER, TRAINER];

pub const fn call(names: &'static [&'static str], sign: &'static str, kind: CallKind) -> KnownCall {
    KnownCall { names, sign, kind, positional: &[], keys: &[], takes_any_key: false, scaffold: None }
}

/// Older releases of TRL take some settings here.
#[rustfmt::skip]
const fn trainer(names: &'static [&'static str], sign: &'static str, positional: &'static [&'static str]) -> KnownCall {
    let keys = &[
        ("model", "model_name_or_path"), ("args", "args"), ("peft_config", "peft_config"), ("tokenizer", "tokenizer"),
        ("max_seq_length", "max_seq_length"), ("max_length", "max_length"), ("model_init_kwargs", "model_init_kwargs"),
        ("compute_metrics", "compute_metrics"), ("compute_loss_func", "compute_loss_func"), ("optimizers", "optimizers"),
        ("max_prompt_length", "max_prompt_length"), ("data_collator", "data_collator"),
    ];
    KnownCall { positional, keys, ..call(names, sign, Start) }
}

const fn arguments(names: &'static [&'static str], sign: &'static str) -> KnownCall {
    KnownCall { takes_any_key: true, ..call(names, sign, Settings(&[])) }
}

/// A call is of the first kind that has its name. Of two that give one key, the earlier counts.
#[rustfmt::skip]
pub const CALLS: &[KnownCall] = &[
    trainer(&["*SFTTrainer"], SFT_TRAINER, &["model", "args"]),
    trainer(&["*DPOTrainer"], DPO_TRAINER, &["model", "ref_model", "args"]),
    trainer(&["*GRPOTrainer"], GRPO_TRAINER, &["model", "reward_funcs", "args"]),
    trainer(&["*ORPOTrainer"], ORPO_TRAINER, &["model", "args"]),
    trainer(&["*KTOTrainer"], KTO_TRAINER, &["model", "ref_model", "args"]),
    trainer(&["*Trainer"], TRAINER, &["model", "args"]),
    arguments(&["SFTConfig"], SFT_CONFIG),
    arguments(&["DPOConfig"], DPO_CONFIG),
    arguments(&["GRPOConfig"], GRPO_CONFIG),
    arguments(&["ORPOConfig"], ORPO_CONFIG),
    arguments(&["KTOConfig"], KTO_CONFIG),
    arguments(&["*TrainingArguments"], TRAINING_ARGUMENTS),
    KnownCall {
        positional: &["pretrained_model_name_or_path"],
        keys: &[
            ("pretrained_model_name_or_path", "model_name_or_path"), ("dtype", "dtype"), ("torch_dtype", "torch_dtype"),
            ("attn_implementation", "attn_implementation"), ("quantization_config", "quantization_config"),
            ("load_in_4bit", "load_in_4bit"), ("load_in_8bit", "load_in_8bit"), ("device_map", "device_map"),
            ("distributed_config", "distributed_config"), ("tp_plan", "tp_plan"),
        ],
        ..call(&[
            "*ForCausalLM.from_pretrained", "*ForConditionalGeneration.from_pretrained", "*LMHeadModel.from_pretrained",
            "AutoModelForImageTextToText.from_pretrained", "AutoModelForVision2Seq.from_pretrained",
        ], LOADER, Action)
    },
    KnownCall {
        keys: &[
            ("load_in_4bit", "load_in_4bit"), ("load_in_8bit", "load_in_8bit"),
            ("bnb_4bit_use_double_quant", "use_bnb_nested_quant"), ("bnb_4bit_quant_storage", "bnb_4bit_quant_storage"),
        ],
        scaffold: Some(Scaffold {
            import: "from transformers import BitsAndBytesConfig",
            key: "quantization_config",
            code: "BitsAndBytesConfig(bnb_4bit_quant_type=\"nf4\", bnb_4bit_compute_dtype=\"bfloat16\")",
        }),
        ..call(&["BitsAndBytesConfig"], "@BitsAndBytesConfig", Settings(&[LOADER, SFT_TRAINER, DPO_TRAINER, GRPO_TRAINER, ORPO_TRAINER, KTO_TRAINER]))
    },
    KnownCall {
        positional: &["model", "peft_config"],
        keys: &[("peft_config", "peft_config")],
        ..call(&["get_peft_model"], ADAPTED_MODEL, Action)
    },
    KnownCall { positional: &["peft_config"], keys: &[("peft_config", "peft_config")], ..call(&["add_adapter"], "@add_adapter", Action) },
    KnownCall {
        keys: &[
            ("r", "lora_r"), ("lora_dropout", "lora_dropout"), ("target_modules", "lora_target_modules"),
            ("modules_to_save", "lora_modules_to_save"), ("use_dora", "use_dora"), ("target_parameters", "lora_target_parameters"),
            ("rank_pattern", "lora_rank_pattern"), ("layer_replication", "lora_layer_replication"),
        ],
        scaffold: Some(Scaffold { import: "from peft import LoraConfig", key: "peft_config", code: "LoraConfig(task_type=\"CAUSAL_LM\")" }),
        ..call(&["LoraConfig"], "use_peft", Settings(&[SFT_TRAINER, DPO_TRAINER, GRPO_TRAINER, ORPO_TRAINER, KTO_TRAINER, TRAINER, ADAPTED_MODEL]))
    },
    KnownCall {
        positional: &["model", "use_gradient_checkpointing"],
        keys: &[("use_gradient_checkpointing", "use_gradient_checkpointing")],
        ..call(&["prepare_model_for_kbit_training", "prepare_model_for_int8_training"], "kbit_upcast", Action)
    },
    KnownCall { keys: &[("max_pixels", "max_pixels")], ..call(&["*Processor.from_pretrained"], PROCESSOR, Action) },
    call(&["gradient_checkpointing_enable", "activation_checkpointing_enable"], CHECKPOINTED_MODEL, Action),
    KnownCall {
        keys: &[("max_length", "model_max_length"), ("model_max_length", "model_max_length")],
        ..call(&["*tokenizer", "tok", "processor", "apply_chat_template", "encode", "*Tokenizer.from_pretrained"], "@tokenizer", Many)
    },
    KnownCall { keys: &[("batch_size", "per_device_train_batch_size")], ..call(&["DataLoader"], "@DataLoader", Many) },
    call(&["PeftModel.from_pretrained", "AutoPeftModelForCausalLM.from_pretrained"], "saved_adapters", Settings(TRAINERS)),
    call(&["backward"], BACKWARD, Action),
    call(&["generate"], GENERATION, Action),
    KnownCall { positional: &["model"], takes_any_key: true, ..call(&["LLM", "*EngineArgs"], VLLM, Action) },
    KnownCall { takes_any_key: true, ..call(&["Engine"], SGLANG, Action) },
    // As SGLang logs it, with every default of its release.
    KnownCall {
        keys: &[
            ("model_path", "model_path"), ("context_length", "context_length"), ("mem_fraction_static", "mem_fraction_static"),
            ("chunked_prefill_size", "chunked_prefill_size"), ("tp_size", "tp_size"), ("pp_size", "pp_size"), ("dtype", "dtype"),
            ("kv_cache_dtype", "kv_cache_dtype"), ("quantization", "quantization"), ("speculative_algorithm", "speculative_algorithm"),
            ("enable_dp_attention", "enable_dp_attention"), ("lora_paths", "lora_paths"),
        ],
        ..call(&["ServerArgs"], SGLANG, Action)
    },
];
