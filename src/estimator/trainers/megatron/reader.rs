use crate::common::code::Code;
use crate::common::files::{Syntax, UNKNOWN_FLAGS};
use crate::common::json::Json;
use crate::estimator::model::Layer;
use crate::estimator::scenario::{Key, Scenario, Trainer};
use crate::estimator::trainers::full_where;
use crate::estimator::trainers::reader::{Format, Question, Reader};

pub const FORMAT: Format = Format {
    title: "Megatron-LM",
    trainer: Some(Trainer::Megatron),
    syntax: Syntax::Shell,
    schema: &[],
    recognises: |file| {
        let is_swifts = file.text.contains("megatron sft");
        !is_swifts
            && file.has_any(&[
                "--seq-length",
                "--tensor-model-parallel-size",
                "--recompute-granularity",
                "--num-layers",
            ])
    },
    read,
    finish,
};

#[rustfmt::skip]
const UNMODELLED: &[(&[&str], &str)] = &[
    (&["--fp8-format", "--fp4-format"], "training in a narrower type"),
    (&["--distribute-saved-activations", "--cpu-offloading-num-layers", "--fine-grained-activation-offloading"],
        "activations that are kept elsewhere, which takes less"),
    (&["--cross-entropy-loss-fusion"], "a fused loss, which takes less"),
    (&["--tp-comm-overlap"], "the buffers that overlapping takes"),
    (&["--grad-reduce-in-bf16", "--main-grads-dtype", "--exp-avg-dtype", "--exp-avg-sq-dtype", "--main-params-dtype"],
        "gradients or optimizer state in a narrower type"),
];

#[rustfmt::skip]
const NOT_COUNTED: &[(&[&str], &str)] = &[
    (&[UNKNOWN_FLAGS], "flags that the text takes from elsewhere"),
    (&["--fp32-residual-connection", "--use-legacy-models"], "other activations than Megatron-LM's usual ones"),
    (&["--decoder-first-pipeline-num-layers", "--decoder-last-pipeline-num-layers", "--pipeline-model-parallel-layout", "--account-for-loss-in-pipeline-split"],
        "stages of unequal size"),
    (&["--expert-tensor-parallel-size", "--moe-expert-capacity-factor"], "this layout of the experts"),
    (&["--mtp-num-layers"], "multi-token prediction"),
    (&["--num-distributed-optimizer-instances"], "further copies of the optimizer's state"),
    (&["--enable-cuda-graph", "--cuda-graph-impl"], "CUDA graphs"),
];

/// With these, the flags below do not give the model.
const OTHER_SHAPES: [&str; 8] = [
    "--multi-latent-attention",
    "--moe-shared-expert-intermediate-size",
    "--moe-layer-freq",
    "--hybrid-override-pattern",
    "--hybrid-layer-pattern",
    "--window-size",
    "--squared-relu",
    "--experimental-attention-variant",
];

fn read(reader: &mut Reader) {
    model(reader);
    reader.copy_size("--seq-length", Key::SequenceLength);
    reader.copy_size_or("--micro-batch-size", Key::MicroBatch, 1);
    let precision =
        [("--bf16", "bf16-master"), ("--fp16", "fp16-master")].into_iter().find(|(flag, _)| reader.is_on(flag));
    let (flag, precision) = precision.unwrap_or(("--bf16", "fp32"));
    reader.set(Key::Precision, precision, flag);
    if let Some(backend) = reader.text("--attention-backend") {
        reader.set(
            Key::Attention,
            if ["unfused", "local"].contains(&&backend[..]) { "eager" } else { "flash" },
            "--attention-backend",
        );
    }
    if reader.text("--optimizer").is_some_and(|name| name != "adam") {
        reader.leaves_out("--optimizer", "this optimizer, which is counted as adamw");
    }
    if reader.text("--transformer-impl").as_deref() == Some("local") {
        reader.does_not_count("--transformer-impl", "layers without Transformer Engine's fused kernels");
    }
    layout(reader);
    reader.leaves_out_any(UNMODELLED);
    reader.does_not_count_any(NOT_COUNTED);
    let fraction = "--optimizer-offload-fraction";
    if reader.is_on("--optimizer-cpu-offload") && reader.is_set(fraction) && !reader.exceeds(fraction, 0.999) {
        reader.does_not_count(fraction, "the share of the optimizer that stays on the GPU");
    }
}

/// As the config of the family that has the same layers.
fn model(reader: &mut Reader) {
    let vocabulary = reader.size(reader.either(&["--padded-vocab-size", "--vocab-size"]));
    let sizes = ["--num-layers", "--hidden-size", "--num-attention-heads"].map(|flag| reader.size(flag));
    let ([Some(layers), Some(hidden), Some(heads)], Some(vocabulary)) = (sizes, vocabulary) else {
        let question = "Which model is it? The flags lack its layers, hidden size, heads or --vocab-size. Its config.json would say.";
        return reader.found.missing.push(Question::new(Key::Model, question));
    };
    let (is_gated, experts) = (reader.is_on("--swiglu"), reader.size("--num-experts"));
    let groups = reader.is_on("--group-query-attention").then(|| reader.size("--num-query-groups").unwrap_or(1.0));
    if reader.file.has_any(&OTHER_SHAPES) || !is_gated && (experts.is_some() || groups.is_some()) {
        let question =
            "Which model is it? Its layers are of a kind that is not read from flags. Its config.json would say.";
        return reader.found.missing.push(Question::new(Key::Model, question));
    }
    // Megatron-LM's default for a gated MLP is two thirds of that, down to a multiple of 64.
    let usual_width = if is_gated { (hidden * 8.0 / 3.0 / 64.0).floor() * 64.0 } else { 4.0 * hidden };
    let width = reader.size("--ffn-hidden-size").unwrap_or(usual_width);
    let dropout = |reader: &mut Reader, flag| reader.value(flag).cloned().unwrap_or(0.1.into());
    let own: Vec<(&str, Json)> = if is_gated {
        let family = match (experts.is_some(), reader.is_on("--qk-layernorm")) {
            (false, false) => "llama",
            (false, true) => "qwen3",
            (true, false) => "mixtral",
            (true, true) => "qwen3_moe",
        };
        let width = experts.and(reader.size("--moe-ffn-hidden-size")).unwrap_or(width);
        vec![
            ("model_type", family.into()),
            ("num_hidden_layers", layers.into()),
            ("hidden_size", hidden.into()),
            ("intermediate_size", width.into()),
            ("num_attention_heads", heads.into()),
            ("num_key_value_heads", groups.unwrap_or(heads).into()),
            ("head_dim", reader.size("--kv-channels").unwrap_or(hidden / heads).into()),
            (if family == "mixtral" { "num_local_experts" } else { "num_experts" }, experts.into()),
            ("num_experts_per_tok", experts.map(|_| reader.size("--moe-router-topk").unwrap_or(2.0)).into()),
            ("moe_intermediate_size", experts.map(|_| width).into()),
            ("max_position_embeddings", reader.size("--max-position-embeddings").into()),
        ]
    } else {
        vec![
            ("model_type", "gpt2".into()),
            ("n_layer", layers.into()),
            ("n_embd", hidden.into()),
            ("n_inner", width.into()),
            ("n_head", heads.into()),
            ("n_positions", reader.size(reader.either(&["--max-position-embeddings", "--seq-length"])).into()),
            ("attn_pdrop", dropout(reader, "--attention-dropout")),
            ("resid_pdrop", dropout(reader, "--hidden-dropout")),
            ("embd_pdrop", dropout(reader, "--hidden-dropout")),
        ]
    };
    let is_tied = !reader.is_on("--untie-embeddings-and-output-weights");
    let shared = [("vocab_size", vocabulary.into()), ("tie_word_embeddings", is_tied.into())];
    reader.set(
        Key::Model,
        Json::object(own.into_iter().chain(shared).filter(|(_, value)| *value != Json::Null)),
        "--num-layers",
    );
}

fn layout(reader: &mut Reader) {
    reader.copy_size("--tensor-model-parallel-size", Key::TensorParallel);
    reader.copy_size("--context-parallel-size", Key::ContextParallel);
    reader.copy_size("--pipeline-model-parallel-size", Key::PipelineParallel);
    reader.copy_size("--num-virtual-stages-per-pipeline-rank", Key::VirtualStages);
    reader.copy_size("--expert-model-parallel-size", Key::ExpertParallel);
    reader.copy_switch("--sequence-parallel", Key::SequenceParallel);
    reader.copy_switch("--optimizer-cpu-offload", Key::OptimizerOffload);
    let fsdp =
        ["--use-megatron-fsdp", "--use-custom-fsdp", "--use-torch-fsdp2"].into_iter().find(|flag| reader.is_on(flag));
    let stage: u32 = match (fsdp, reader.text("--data-parallel-sharding-strategy").as_deref()) {
        (None, _) => reader.is_on("--use-distributed-optimizer").into(),
        (_, Some("no_shard")) => 0,
        (_, Some("optim")) => 1,
        (_, Some("optim_grads")) => 2,
        _ => 3,
    };
    reader.set(Key::ZeroStage, stage, fsdp.unwrap_or("--use-distributed-optimizer"));
    // torchrun's, which a script often takes from its environment.
    let literal = |flag: &str| reader.file.all(flag).last().map(|words| words.items().first().and_then(Json::as_f64));
    if let (Some(Some(each)), Some(nodes)) = (literal("--nproc-per-node"), literal("--nnodes").unwrap_or(Some(1.0))) {
        reader.set(Key::Gpus, (each * nodes).min(1e12), "--nproc-per-node");
    }
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    let together = scenario.micro_batch * scenario.replicas() / scenario.context_parallel;
    match reader.size("--global-batch-size") {
        Some(global) if global % together == 0.0 => {
            reader.set(Key::GradientAccumulation, global / together, "--global-batch-size")
        }
        Some(_) => {
            let reason = format!("must be a multiple of {together}, the micro-batch times the data-parallel size.");
            reader.refuse(Code::BadLayout, "--global-batch-size", &reason)
        }
        None => reader.default(Key::GradientAccumulation, 1u32),
    }
    let mut scenario = scenario.clone();
    if let Some(layers) = reader.size("--num-layers-per-virtual-pipeline-stage") {
        let chunks = scenario.layers().len() as f64 / scenario.pipeline_parallel / layers;
        reader.set(Key::VirtualStages, chunks, "--num-layers-per-virtual-pipeline-stage");
        scenario.virtual_stages = chunks.max(1.0);
    }
    recomputation(reader, &scenario);
    let layers = scenario.layers().kinds();
    let counted = [
        ("--hidden-dropout", layers.iter().flat_map(|layer| &layer.branches).any(|branch| branch.dropout.is_some())),
        ("--attention-dropout", layers.iter().filter_map(Layer::attention).any(|core| core.dropout)),
    ];
    for (flag, is_counted) in counted {
        if !is_counted && reader.value(flag).and_then(Json::as_f64) != Some(0.0) {
            reader.leaves_out(flag, "this dropout, which is 0.1 unless you set it, and keeps masks");
        }
    }
}

fn recomputation(reader: &mut Reader, scenario: &Scenario) {
    const FLAG: &str = "--recompute-granularity";
    // The older flag overrules the newer one.
    let granularity = reader.is_on("--recompute-activations").then(|| "selective".into()).or(reader.text(FLAG));
    match granularity.as_deref() {
        None => reader.default(Key::Policy, "none"),
        Some("selective") => {
            let modules = reader.names("--recompute-modules");
            let has_mlp = modules.iter().any(|module| module == "mlp" || module == "moe");
            let counted: &[&str] = if has_mlp { &["mlp", "moe"] } else { &["core_attn"] };
            if !modules.iter().all(|module| counted.contains(&&module[..])) {
                reader.leaves_out(
                    "--recompute-modules",
                    &format!("this list of modules, which is counted as {}", counted[0]),
                );
            }
            reader.set(Key::Policy, counted[0], reader.either(&["--recompute-activations", FLAG]));
        }
        Some("full") => match (reader.text("--recompute-method").as_deref(), reader.size("--recompute-num-layers")) {
            (Some("uniform"), Some(layers)) => {
                if layers > 1.0 {
                    reader.leaves_out(
                        "--recompute-num-layers",
                        "groups of layers; each layer is counted as its own group",
                    );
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
