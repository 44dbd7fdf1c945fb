use super::refusals;
use crate::estimator::scenario::{Key, Precision, Scenario, Trainer};
use crate::estimator::trainers::findings::Question;
use crate::estimator::trainers::hugging_face::fsdp::{self, Wraps};
use crate::estimator::trainers::hugging_face::{adapters, linear_modules, reader as common};
use crate::estimator::trainers::hugging_face::{grpo, images};
use crate::estimator::trainers::reader::{Format, Reader};
use crate::estimator::trainers::schema;

pub const FORMAT: Format = Format {
    title: "Axolotl",
    trainer: Some(Trainer::Axolotl),
    schema: &[include_str!("keys.txt"), schema::FSDP],
    recognises: |file| {
        file.is_yaml() && file.has_any(&["base_model", "sequence_len"]) || file.program().starts_with("axolotl")
    },
    read,
    finish,
};

/// Without `tiled_mlp_num_shards`.
const TOKENS_IN_A_TILE: f64 = 32768.0;
const HARMLESS_PLUGINS: [&str; 7] =
    ["CutCrossEntropy", "Liger", "ExpertParallel", "LMEval", "Kernels", "Spectrum", "SwanLab"];
const LORA_KERNELS: [&str; 4] = ["lora_mlp_kernel", "lora_qkv_kernel", "lora_o_kernel", "lora_embedding_kernel"];

#[rustfmt::skip]
const UNMODELLED: &[(&[&str], &str)] = &[
    (&["unsloth_lora_mlp", "unsloth_lora_qkv", "unsloth_lora_o", "unsloth_rms_norm", "unsloth_rope", "unsloth_cross_entropy_loss"],
        "Unsloth's kernels, which take less"),
    (&["use_kernels", "fused_attn_kernel", "flash_attn_fuse_mlp", "use_scattermoe", "use_sonicmoe"], "other kernels, which usually take less"),
    (&["chunked_cross_entropy", "flash_attn_cross_entropy", "liger_cross_entropy"], "a leaner cross-entropy over full logits"),
    (&["fp8"], "training in a narrower type"),
    (&["gptq"], "a quantised checkpoint; give its config.json"),
    (&["unfrozen_parameters", "lisa_n_layers"], "frozen parameters; all are counted as training"),
    (&["layer_offloading", "ple_cpu_offload", "lora_on_cpu"], "weights that wait on the host"),
    (&["selective_checkpointing.offload"], "this option of selective checkpointing"),
    (&["precompute_ref_log_probs"], "a reference model that need not stay on the GPU"),
    (&["device_map", "max_memory", "gpu_memory_limit"], "a model that is spread by device_map"),
    (&["peft_layers_to_transform"], "layers without adapters; all are counted alike"),
];

pub const GRPO: grpo::Dialect = grpo::Dialect {
    prefix: "trl.",
    sleeps: "trl.vllm_enable_sleep_mode",
    share: "vllm.gpu_memory_utilization",
    tensor_parallel: "vllm.tensor_parallel_size",
    ..grpo::TRL
};

/// It cuts no prompt, so its length is taken for what the prompts are expected to have.
fn generation(reader: &mut Reader) {
    reader.set(Key::Objective, "grpo", "rl");
    let completion = grpo::read(reader, GRPO);
    let prompt = reader.found.get(Key::SequenceLength).and_then(|length| length.value.as_f64());
    if let Some((prompt, completion)) = prompt.zip(completion) {
        reader.overrule(Key::SequenceLength, prompt + completion, "sequence_len");
        let text = "How long are the longest prompt and its completion together? These figures take sequence_len for the prompt, which Axolotl does not cut.";
        reader.found.assumed.push(Question::new(Key::SequenceLength, text));
    }
}

fn read_images(reader: &mut Reader, scenario: &Scenario) {
    if !images::read(reader, scenario, &["processor_type", "image_size"]) {
        return;
    }
    let sides: Vec<f64> = reader.names("image_size").iter().filter_map(|side| side.parse().ok()).collect();
    if let Some(last) = sides.last() {
        reader.set(Key::ImagePixels, sides[0] * last, "image_size");
    }
    let is_reached = scenario.lora_rank.is_none()
        || reader.is_on("lora_target_linear")
        || images::targets_reach_tower(reader, "lora_target_modules", scenario);
    let trains = is_reached && !reader.is_on("freeze_mm_modules");
    reader.set(Key::TrainTower, trains, "freeze_mm_modules");
}

fn read(reader: &mut Reader) {
    reader.model("base_model");
    reader.copy_size_or("sequence_len", Key::SequenceLength, 512);
    reader.copy_size_or("micro_batch_size", Key::MicroBatch, 1);
    // Axolotl's log has all three, and then this one only follows from the others.
    if !reader.has("micro_batch_size") || !reader.has("gradient_accumulation_steps") {
        reader.does_not_count_any(&[(&["batch_size"], "the micro-batch that follows from a global batch")]);
    }
    reader.copy_size_or("gradient_accumulation_steps", Key::GradientAccumulation, 1);
    match reader.text("rl").as_deref() {
        None | Some("false") => {}
        Some("dpo" | "ipo") => reader.set(Key::Objective, "dpo", "rl"),
        Some(objective @ ("orpo" | "kto")) => reader.set(Key::Objective, objective, "rl"),
        Some("grpo" | "gdpo") => generation(reader),
        Some(_) => common::refuse_objective(reader, "rl"),
    }
    if let Some(path) = ["reward_model", "process_reward_model"].into_iter().find(|path| reader.is_on(path)) {
        common::refuse_objective(reader, path);
    }
    common::optimizer(reader, "optimizer");
    attention(reader);
    checkpointing(reader);
    plugins(reader);
    adapter(reader);
    layout(reader);
    refusals::check(reader);
    common::arguments(reader);
    reader.leaves_out_any(UNMODELLED);
}

fn attention(reader: &mut Reader) {
    let switches = [
        ("flash_attention", "flash"),
        ("sdp_attention", "sdpa"),
        ("eager_attention", "eager"),
        ("flex_attention", "flash"),
        ("xformers_attention", "flash"),
    ];
    match switches.into_iter().find(|(path, _)| reader.is_on(path)) {
        Some((path, kernel)) if !reader.is_set("attn_implementation") => reader.set(Key::Attention, kernel, path),
        _ => common::attention(reader, "attn_implementation"),
    }
}

fn checkpointing(reader: &mut Reader) {
    const PATH: &str = "gradient_checkpointing";
    const OFFLOADING: &str = "activation_offloading";
    // Older releases name their offloading here.
    let offloads_here = reader.text(PATH).is_some_and(|way| way.starts_with("offload") || way == "unsloth");
    let policy = match () {
        () if !offloads_here && !reader.is_on(PATH) => "none",
        () if reader.is_set("selective_checkpointing") => "keep-attention",
        () => "full",
    };
    let offloading = reader.is_set(OFFLOADING).then(|| reader.text(OFFLOADING)).flatten();
    if policy != "none" && offloading.as_deref().is_some_and(|way| way != "hidden_states") && reader.is_set("adapter") {
        // With adapters, offloading takes the place of recomputation.
        reader.set(Key::Policy, "none", OFFLOADING);
        return reader.set(Key::OffloadActivations, true, OFFLOADING);
    }
    reader.set(Key::Policy, policy, if policy == "keep-attention" { "selective_checkpointing" } else { PATH });
    reader.copy_switch("gradient_checkpointing_kwargs.use_reentrant", Key::Reentrant);
    if offloads_here || offloading.is_some() {
        reader.set(Key::Offload, true, if offloads_here { PATH } else { OFFLOADING });
    }
}

fn plugins(reader: &mut Reader) {
    let plugins = reader.names("plugins");
    let has = |name: &str| plugins.iter().any(|plugin| plugin.ends_with(name));
    if has_cut_cross_entropy(reader) {
        reader.overrule(Key::Loss, "fused", "plugins");
        reader
            .leaves_out("plugins", "Cut Cross Entropy, which is counted as Liger's fused loss and takes a little less");
    }
    if has("LigerPlugin") {
        if reader.is_on("liger_fused_linear_cross_entropy") {
            reader.overrule(Key::Loss, "fused", "liger_fused_linear_cross_entropy");
        }
        let kernels = ["liger_rms_norm", "liger_rope", reader.either(&["liger_glu_activation", "liger_swiglu"])];
        match Vec::from_iter(kernels.into_iter().filter(|path| reader.is_on(path)))[..] {
            [] => {}
            [first, _, _] => reader.set(Key::Kernels, "liger", first),
            [first, ..] => reader.leaves_out(first, "only some of Liger's kernels; none are counted"),
        }
    }
    if !plugins.iter().all(|plugin| HARMLESS_PLUGINS.iter().any(|known| plugin.contains(known))) {
        reader.does_not_count("plugins", "a plugin that is unknown here");
    }
}

fn adapter(reader: &mut Reader) {
    if reader.is_on("model_quantization_config_kwargs.dequantize")
        && !reader.is_on("load_in_4bit")
        && !reader.is_on("load_in_8bit")
    {
        reader.set(Key::WeightDtype, "unquantised", "model_quantization_config_kwargs.dequantize");
    }
    match reader.text("adapter").as_deref() {
        None | Some("false") => return,
        Some("lora" | "qlora") => {}
        Some(_) => reader.does_not_count("adapter", "another kind of adapter than LoRA"),
    }
    reader.copy_size("lora_r", Key::LoraRank);
    if reader.found.get(Key::LoraRank).is_none() {
        let text = format!("What is the adapters' rank? {} has no lora_r.", reader.files[0].name);
        reader.found.missing.push(Question::new(Key::LoraRank, &text));
    }
    reader.copy("lora_dropout", Key::LoraDropout);
    adapters::read_trained_tables(reader, "lora_modules_to_save");
    if !is_wrongly_quantised(reader) {
        common::bitsandbytes(reader);
    }
    reader.copy_switch("bnb_config_kwargs.bnb_4bit_use_double_quant", Key::DoubleQuant);
    reader.copy_switch("quantize_moe_experts", Key::QuantiseExperts);
}

/// They are on unless the file sets any of them.
fn lora_kernels(reader: &mut Reader, scenario: &Scenario) {
    let switches = LORA_KERNELS.map(|path| reader.switch(path));
    let are_automatic =
        switches == [None; 4] && !["rl", "trust_remote_code", "load_in_8bit"].iter().any(|path| reader.is_set(path));
    let are_on = are_automatic || switches[..3] == [Some(true); 3];
    if are_on && scenario.takes_lora_kernels() && !reader.is_on("tiled_mlp") {
        reader.set(Key::LoraKernels, true, LORA_KERNELS[0]);
    } else if are_automatic || switches.contains(&Some(true)) {
        reader.leaves_out(
            LORA_KERNELS[0],
            "Axolotl's LoRA kernels in this run; PEFT's layers are counted, which take more",
        );
    }
}

fn layout(reader: &mut Reader) {
    if let Some(path) = ["fsdp_config", "fsdp"].into_iter().find(|path| reader.is_set(path)) {
        fsdp::read(reader, path, Wraps::EachLayer);
    }
    reader.copy_size("tensor_parallel_size", Key::TensorParallel);
    reader.copy_size(reader.either(&["context_parallel_size", "sequence_parallel_degree"]), Key::ContextParallel);
    reader.copy_size("expert_parallel_size", Key::ExpertParallel);
    if let Some(shards) = reader.size("dp_shard_size") {
        // The experts' GPUs are a dimension of their own there.
        let copies = shards * reader.size("expert_parallel_size").unwrap_or(1.0);
        reader.set(Key::DataParallel, copies, "dp_shard_size");
    }
    if reader.size("dp_replicate_size") > Some(1.0) {
        reader.leaves_out("dp_replicate_size", "further copies of the sharded model; one is counted");
    }
}

/// Only `qlora` quantises to 4 bits. `lora` takes the flag, and then only upcasts the weights to fp32.
fn is_wrongly_quantised(reader: &mut Reader) -> bool {
    reader.text("adapter").as_deref() == Some("lora") && reader.is_on("load_in_4bit")
}

/// With data held out, it evaluates unless it is told not to.
fn evaluation(reader: &mut Reader, scenario: &Scenario) {
    let strategy = reader.either(&["eval_strategy", "evaluation_strategy"]);
    let is_off = reader.value(strategy).is_some() && !reader.is_set(strategy);
    let held_out = ["val_set_size", "test_datasets"].map(|path| reader.is_set(path));
    // These only say when.
    ["eval_steps", "evals_per_epoch", "eval_on_start"].into_iter().for_each(|path| _ = reader.value(path));
    if is_off || !held_out.contains(&true) {
        return;
    }
    let batch = reader.size("eval_batch_size").unwrap_or(scenario.micro_batch);
    if reader.size("eval_sequence_len") > Some(scenario.sequence_length) {
        reader.does_not_count("eval_sequence_len", "evaluation on longer sequences");
    }
    // Cut Cross Entropy evaluates without the logits, unlike the fused loss that it is counted as.
    if !has_cut_cross_entropy(reader) {
        reader.set(Key::EvaluationBatch, batch, reader.either(&["eval_batch_size", "val_set_size", "test_datasets"]));
    } else if batch > scenario.micro_batch {
        reader.does_not_count("eval_batch_size", "evaluation on larger batches");
    }
}

fn has_cut_cross_entropy(reader: &mut Reader) -> bool {
    let has_plugin = reader.names("plugins").iter().any(|plugin| plugin.ends_with("CutCrossEntropyPlugin"));
    has_plugin && reader.switch("cut_cross_entropy") != Some(false)
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    grpo::finish(reader, scenario, GRPO);
    read_images(reader, scenario);
    common::finish(reader, scenario);
    evaluation(reader, scenario);
    if scenario.uses_fsdp() && scenario.world_size() == 1.0 {
        // On one GPU it never starts FSDP.
        reader.overrule(Key::ParameterOffload, false, "fsdp_config");
    }
    let is_fp32 = reader.switch("bf16") == Some(false) && !reader.is_on("fp16") || reader.is_on("float32");
    let (half, path) = common::half_or_default(reader, scenario);
    let (precision, path) = match () {
        () if scenario.uses_deepspeed() => (half.with_master_copy(), path),
        () if is_wrongly_quantised(reader) && !scenario.uses_fsdp() => (half.with_autocast(), "load_in_4bit"),
        () => (half, path),
    };
    let precision = if is_fp32 { Precision::Fp32 } else { precision };
    reader.set(Key::Precision, precision.name(), path);
    if scenario.lora_rank.is_some() {
        lora_kernels(reader, &scenario.changed(|s| s.precision = precision));
    }
    if reader.is_on("tiled_mlp") {
        let tiles = (scenario.sequence_length / scenario.context_parallel / TOKENS_IN_A_TILE).ceil();
        reader.copy_size_or("tiled_mlp_num_shards", Key::MlpTiles, tiles as u32);
    }
    match scenario.lora_rank {
        None => {}
        Some(_) if reader.is_on("lora_target_linear") => {
            reader.set(Key::LoraTargets, linear_modules(scenario).to_json(), "lora_target_linear")
        }
        Some(_) => adapters::read_targets(reader, "lora_target_modules", scenario, linear_modules(scenario)),
    }
}
