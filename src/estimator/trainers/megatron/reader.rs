use crate::common::code::Code;
use crate::common::json::Json;
use crate::estimator::model::Layer;
use crate::estimator::scenario::{Key, Scenario, Trainer};
use crate::estimator::trainers::findings::Question;
use crate::estimator::trainers::full_where;
use crate::estimator::trainers::reader::{Format, Reader};

pub const FORMAT: Format = Format {
    title: "Megatron-LM",
    trainer: Some(Trainer::Megatron),
    schema: &[include_str!("keys.txt")],
    recognises: |file| {
        let has_its_flags =
            file.has_any(&["tensor_model_parallel_size", "recompute_granularity", "num_layers", "seq_length"]);
        file.is_command() && has_its_flags && !file.has("per_device_train_batch_size")
    },
    read,
    finish,
};

#[rustfmt::skip]
const UNMODELLED: &[(&[&str], &str)] = &[
    (&["fp8_format", "fp4_format"], "training in a narrower type"),
    (&["distribute_saved_activations", "cpu_offloading_num_layers", "fine_grained_activation_offloading"],
        "activations that are kept elsewhere, which takes less"),
    (&["cross_entropy_loss_fusion"], "a fused loss, which takes less"),
    (&["tp_comm_overlap"], "the buffers that overlapping takes"),
    (&["grad_reduce_in_bf16", "main_grads_dtype", "exp_avg_dtype", "exp_avg_sq_dtype", "main_params_dtype"],
        "gradients or optimizer state in a narrower type"),
];

const MASK: &str = "create_attention_mask_in_dataloader";

/// With these, the flags below do not give the model.
const OTHER_SHAPES: [&str; 8] = [
    "multi_latent_attention",
    "moe_shared_expert_intermediate_size",
    "moe_layer_freq",
    "hybrid_override_pattern",
    "hybrid_layer_pattern",
    "window_size",
    "squared_relu",
    "experimental_attention_variant",
];

fn read(reader: &mut Reader) {
    model(reader);
    reader.copy_size("seq_length", Key::SequenceLength);
    reader.copy_size_or("micro_batch_size", Key::MicroBatch, 1);
    let precision = [("bf16", "bf16-master"), ("fp16", "fp16-master")].into_iter().find(|(flag, _)| reader.is_on(flag));
    let (flag, precision) = precision.unwrap_or(("bf16", "fp32"));
    reader.set(Key::Precision, precision, flag);
    if let Some(backend) = reader.text("attention_backend") {
        reader.set(
            Key::Attention,
            if ["unfused", "local"].contains(&&backend[..]) { "eager" } else { "flash" },
            "attention_backend",
        );
    }
    if reader.text("optimizer").is_some_and(|name| name != "adam") {
        reader.leaves_out("optimizer", "this optimizer, which is counted as adamw");
    }
    if reader.text("transformer_impl").as_deref() == Some("local") {
        reader.does_not_count("transformer_impl", "layers without Transformer Engine's fused kernels");
    }
    layout(reader);
    reader.leaves_out_any(UNMODELLED);
    let fraction = "optimizer_offload_fraction";
    if reader.is_on("optimizer_cpu_offload") && reader.is_set(fraction) && !reader.exceeds(fraction, 0.999) {
        reader.does_not_count(fraction, "the share of the optimizer that stays on the GPU");
    }
}

/// As the config of the family that has the same layers.
fn model(reader: &mut Reader) {
    let vocabulary = reader.size(reader.either(&["padded_vocab_size", "vocab_size"]));
    let sizes = ["num_layers", "hidden_size", "num_attention_heads"].map(|flag| reader.size(flag));
    let ([Some(layers), Some(hidden), Some(heads)], Some(vocabulary)) = (sizes, vocabulary) else {
        let question = "Which model is it? The flags lack its layers, hidden size, heads or --vocab-size. Its config.json would say.";
        return reader.found.missing.push(Question::new(Key::Model, question));
    };
    let (is_gated, experts) = (reader.is_on("swiglu"), reader.size("num_experts"));
    let groups = reader.is_on("group_query_attention").then(|| reader.size("num_query_groups").unwrap_or(1.0));
    if OTHER_SHAPES.iter().any(|flag| reader.has(flag)) || !is_gated && (experts.is_some() || groups.is_some()) {
        let question =
            "Which model is it? Its layers are of a kind that is not read from flags. Its config.json would say.";
        return reader.found.missing.push(Question::new(Key::Model, question));
    }
    // Megatron-LM's default for a gated MLP is two thirds of that, down to a multiple of 64.
    let usual_width = if is_gated { (hidden * 8.0 / 3.0 / 64.0).floor() * 64.0 } else { 4.0 * hidden };
    let width = reader.size("ffn_hidden_size").unwrap_or(usual_width);
    let dropout = |reader: &mut Reader, flag| reader.value(flag).cloned().unwrap_or(0.1.into());
    let own: Vec<(&str, Json)> = if is_gated {
        let family = match (experts.is_some(), reader.is_on("qk_layernorm")) {
            (false, false) => "llama",
            (false, true) => "qwen3",
            (true, false) => "mixtral",
            (true, true) => "qwen3_moe",
        };
        let width = experts.and(reader.size("moe_ffn_hidden_size")).unwrap_or(width);
        vec![
            ("model_type", family.into()),
            ("num_hidden_layers", layers.into()),
            ("hidden_size", hidden.into()),
            ("intermediate_size", width.into()),
            ("num_attention_heads", heads.into()),
            ("num_key_value_heads", groups.unwrap_or(heads).into()),
            ("head_dim", reader.size("kv_channels").unwrap_or(hidden / heads).into()),
            (if family == "mixtral" { "num_local_experts" } else { "num_experts" }, experts.into()),
            ("num_experts_per_tok", experts.map(|_| reader.size("moe_router_topk").unwrap_or(2.0)).into()),
            ("moe_intermediate_size", experts.map(|_| width).into()),
            ("max_position_embeddings", reader.size("max_position_embeddings").into()),
        ]
    } else {
        vec![
            ("model_type", "gpt2".into()),
            ("n_layer", layers.into()),
            ("n_embd", hidden.into()),
            ("n_inner", width.into()),
            ("n_head", heads.into()),
            ("n_positions", reader.size(reader.either(&["max_position_embeddings", "seq_length"])).into()),
            ("attn_pdrop", dropout(reader, "attention_dropout")),
            ("resid_pdrop", dropout(reader, "hidden_dropout")),
            ("embd_pdrop", dropout(reader, "hidden_dropout")),
        ]
    };
    let is_tied = !reader.is_on("untie_embeddings_and_output_weights");
    let shared = [("vocab_size", vocabulary.into()), ("tie_word_embeddings", is_tied.into())];
    reader.set(
        Key::Model,
        Json::object(own.into_iter().chain(shared).filter(|(_, value)| *value != Json::Null)),
        "num_layers",
    );
}

fn layout(reader: &mut Reader) {
    reader.copy_size("tensor_model_parallel_size", Key::TensorParallel);
    reader.copy_size("context_parallel_size", Key::ContextParallel);
    reader.copy_size("pipeline_model_parallel_size", Key::PipelineParallel);
    reader.copy_size("num_virtual_stages_per_pipeline_rank", Key::VirtualStages);
    reader.copy_size("expert_model_parallel_size", Key::ExpertParallel);
    reader.copy_switch("sequence_parallel", Key::SequenceParallel);
    reader.copy_switch("optimizer_cpu_offload", Key::OptimizerOffload);
    let fsdp = ["use_megatron_fsdp", "use_custom_fsdp", "use_torch_fsdp2"].into_iter().find(|flag| reader.is_on(flag));
    let stage: u32 = match (fsdp, reader.text("data_parallel_sharding_strategy").as_deref()) {
        (None, _) => reader.is_on("use_distributed_optimizer").into(),
        (_, Some("no_shard")) => 0,
        (_, Some("optim")) => 1,
        (_, Some("optim_grads")) => 2,
        _ => 3,
    };
    reader.set(Key::ZeroStage, stage, fsdp.unwrap_or("use_distributed_optimizer"));
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    let together = scenario.micro_batch * scenario.replicas() / scenario.context_parallel;
    match reader.size("global_batch_size") {
        Some(global) if global % together == 0.0 => {
            reader.set(Key::GradientAccumulation, global / together, "global_batch_size")
        }
        Some(_) => {
            let reason = format!("must be a multiple of {together}, the micro-batch times the data-parallel size.");
            reader.refuse(Code::BadLayout, "global_batch_size", &reason)
        }
        None => reader.default(Key::GradientAccumulation, 1u32),
    }
    let mut scenario = scenario.clone();
    if let Some(layers) = reader.size("num_layers_per_virtual_pipeline_stage") {
        let chunks = scenario.layers().len() as f64 / scenario.pipeline_parallel / layers;
        reader.set(Key::VirtualStages, chunks, "num_layers_per_virtual_pipeline_stage");
        scenario.virtual_stages = chunks.max(1.0);
    }
    recomputation(reader, &scenario);
    // It has a byte for each pair of tokens.
    let mask_bytes = scenario.micro_batch * scenario.sequence_length.powi(2) / scenario.context_parallel;
    if mask_bytes > scenario.tight_bytes() / 2.0 && reader.switch(MASK) != Some(false) {
        reader.does_not_count(
            MASK,
            "the data loader's mask, which --no-create-attention-mask-in-dataloader does away with",
        );
    }
    let layers = scenario.layers().kinds();
    let counted = [
        ("hidden_dropout", layers.iter().flat_map(|layer| &layer.branches).any(|branch| branch.dropout.is_some())),
        ("attention_dropout", layers.iter().filter_map(Layer::attention).any(|core| core.dropout)),
    ];
    for (flag, is_counted) in counted {
        if !is_counted && reader.value(flag).and_then(Json::as_f64) != Some(0.0) {
            reader.leaves_out(flag, "this dropout, which is 0.1 unless you set it, and keeps masks");
        }
    }
}

fn recomputation(reader: &mut Reader, scenario: &Scenario) {
    const FLAG: &str = "recompute_granularity";
    // The older flag overrules the newer one.
    let granularity = reader.is_on("recompute_activations").then(|| "selective".into()).or(reader.text(FLAG));
    match granularity.as_deref() {
        None => reader.default(Key::Policy, "none"),
        Some("selective") => {
            let modules = reader.names("recompute_modules");
            let has_mlp = modules.iter().any(|module| module == "mlp" || module == "moe");
            let counted: &[&str] = if has_mlp { &["mlp", "moe"] } else { &["core_attn"] };
            if !modules.iter().all(|module| counted.contains(&&module[..])) {
                reader.leaves_out(
                    "recompute_modules",
                    &format!("this list of modules, which is counted as {}", counted[0]),
                );
            }
            reader.set(Key::Policy, counted[0], reader.either(&["recompute_activations", FLAG]));
        }
        Some("full") => match (reader.text("recompute_method").as_deref(), reader.size("recompute_num_layers")) {
            (Some("uniform"), Some(layers)) => {
                if layers > 1.0 {
                    reader
                        .leaves_out("recompute_num_layers", "groups of layers; each layer is counted as its own group");
                }
                reader.set(Key::Policy, "full", FLAG);
            }
            (Some("block"), Some(layers)) => {
                let chunk = scenario.layers_per_chunk().max(1);
                let planned = scenario.with_policies(&full_where(scenario, |layer| ((layer % chunk) as f64) < layers));
                [Key::Policy, Key::EveryNLayers].into_iter().for_each(|key| reader.set(key, planned.value(key), FLAG));
            }
            _ => reader.refuse(
                Code::MissingKey,
                FLAG,
                "full needs --recompute-method, uniform or block, and --recompute-num-layers.",
            ),
        },
        Some(_) => reader.refuse(Code::UnknownValue, FLAG, "must be full or selective."),
    }
}
