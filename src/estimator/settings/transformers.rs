//! Python for a loaded `model`. `./dev validate` runs it, and holds its gradients and memory against the estimate.

use super::text::Settings;
use crate::estimator::model::LogitScaling;
use crate::estimator::reading::{Warning, warnings};
use crate::estimator::scenario::{Attention, Logits, LoraTargets, Loss, Mode, Policies, Policy, Precision, Scenario};

const WRAPPER: &str = r#"from functools import partial
import torch
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts
from transformers.modeling_layers import GradientCheckpointingLayer

def recomputed(function, keep=(), reentrant=False, offload=False):
    def is_kept(context, operator, *args, **kwargs):
        return any(name in str(operator) for name in keep)
    options = {"context_fn": partial(create_selective_checkpoint_contexts, is_kept)} if keep else {}
    def run(*args, **kwargs):
        return checkpoint(partial(function, **kwargs), *args, use_reentrant=reentrant, **options)
    def run_offloaded(*args, **kwargs):
        with torch.autograd.graph.save_on_cpu(pin_memory=True):
            return run(*args, **kwargs)
    return run_offloaded if offload else run

model.config.use_cache = False
layers = [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]"#;

const CORE: &str = r#"
import sys
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
kernel = model.config._attn_implementation
eager = sys.modules[type(layers[0]).__module__].eager_attention_forward
plain_core = ALL_ATTENTION_FUNCTIONS.get_interface(kernel, eager)
def core(module, *args, **kwargs):
    marked = getattr(module, "recompute_core", False)
    return (recomputed(plain_core) if marked else plain_core)(module, *args, **kwargs)
ALL_ATTENTION_FUNCTIONS[kernel] = core
"#;

const CHUNKED_LOSS: &str = r#"
import torch
from torch.utils.checkpoint import checkpoint

# Call this in place of model(input_ids=..., labels=...).loss.
def chunked_loss(model, input_ids, labels, chunk=CHUNK):
    hidden = model.get_decoder()(input_ids=input_ids, use_cache=False).last_hidden_state.flatten(0, 1)
    targets = torch.nn.functional.pad(labels[:, 1:], (0, 1), value=-100).flatten()
    def loss_of(states, wanted):
        logits = model.get_output_embeddings()(states)SCALING
        return torch.nn.functional.cross_entropy(logits.float(), wanted, reduction="sum")
    pairs = zip(hidden.split(chunk), targets.split(chunk))
    return sum(checkpoint(loss_of, *pair, use_reentrant=False) for pair in pairs) / (targets != -100).sum()"#;

const ATTENTION_KERNELS: &str = r#""scaled_dot_product", "flash_attn""#;

pub fn write(scenario: &Scenario, out: &mut Settings) {
    if scenario.mode == Mode::Prefill {
        prefill(scenario, out)
    } else {
        training(scenario, out)
    }
    out.code = out.code.trim_start().into();
    launch(scenario, out);
}

fn python(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

fn training(scenario: &Scenario, out: &mut Settings) {
    match (&scenario.policy, scenario.every_n_layers) {
        (Policies::Named(Policy::None), _) => out.line("model.config.use_cache = False  # No layer is checkpointed."),
        (Policies::Named(Policy::Full), every) => {
            let (reentrant, offload) = (python(scenario.reentrant), python(scenario.offload));
            out.line(&format!(
                "model.activation_checkpointing_enable({{\"use_reentrant\": {reentrant}}}, every_n_layers={every}, offload={offload})"
            ));
        }
        _ => wrapped_layers(scenario, out),
    }
    if scenario.loss == Loss::Chunked {
        let scaling = scenario.model.architecture.head.scaling.map_or(String::new(), scaled_logits);
        out.line(&CHUNKED_LOSS.replace("CHUNK", &scenario.loss_chunk_tokens.to_string()).replace("SCALING", &scaling));
    }
}

fn scaled_logits(scaling: LogitScaling) -> String {
    match scaling {
        LogitScaling::SoftCap(key) => {
            format!("\n        cap = model.config.{key}\n        logits = torch.tanh(logits / cap) * cap")
        }
        LogitScaling::Divide(key) => format!(" / model.config.{key}"),
    }
}

/// A Python expression for the module of `layer` that is, or is not, its attention.
fn module(scenario: &Scenario, is_attention: bool) -> String {
    let mut branches = scenario.layers().kinds().iter().flat_map(|layer| &layer.branches);
    let branch = branches.find(|branch| branch.body.attention().is_some() == is_attention);
    format!("layer.{}", branch.map_or("", |branch| branch.attribute))
}

fn wrapped_layers(scenario: &Scenario, out: &mut Settings) {
    let policies = scenario.policies();
    out.line(WRAPPER);
    if policies.contains(&Policy::CoreAttention) {
        out.line(CORE);
    }
    if scenario.lora_rank.is_some() && policies[0] == Policy::Full {
        out.line("model.enable_input_require_grads()");
    }
    let (attention, mlp) = (module(scenario, true), module(scenario, false));
    let offload = if scenario.offload { ", offload=True" } else { "" };
    let wrap = |part: &str, options: &str| format!("{part}.forward = recomputed({part}.forward{options})");
    for &policy in Policy::ALL.iter().rev().filter(|policy| policies.contains(policy)) {
        let action = match policy {
            Policy::None => continue,
            Policy::CoreAttention => format!("{attention}.recompute_core = True"),
            Policy::Attention => wrap(&attention, ""),
            Policy::Mlp => wrap(&mlp, ""),
            Policy::KeepMatmuls => {
                wrap("layer", &format!(r#", keep=({ATTENTION_KERNELS}, ".mm.", ".addmm.", "._grouped_mm."){offload}"#))
            }
            Policy::KeepAttention => wrap("layer", &format!(", keep=({ATTENTION_KERNELS}){offload}")),
            Policy::Full => wrap("layer", &format!(", reentrant={}{offload}", python(scenario.reentrant))),
        };
        out.line(&format!("for layer in {}:  # {}\n    {action}", slices(&policies, policy), policy.name()));
    }
    if warnings(scenario).contains(&Warning::KeepMatmulsOnExperts) {
        out.lacks("keep-matmuls on these experts, which change a kept product in place");
    }
}

/// A Python expression for the layers that have `wanted`.
fn slices(policies: &[Policy], wanted: Policy) -> String {
    let mut end = 0;
    let runs = policies.chunk_by(|one, next| one == next).filter_map(|run| {
        end += run.len();
        (run[0] == wanted).then(|| format!("layers[{}:{end}]", end - run.len()))
    });
    runs.collect::<Vec<_>>().join(" + ")
}

fn prefill(scenario: &Scenario, out: &mut Settings) {
    let (chunk, keep) =
        (scenario.chunk_tokens.unwrap_or(scenario.sequence_length), u8::from(scenario.logits == Logits::Last));
    out.line(&format!(
        "import torch

cache = None
with torch.no_grad():
    for chunk in input_ids.split({chunk}, dim=1):
        output = model(input_ids=chunk, cache=cache, use_cache=True, logits_to_keep={keep})
        cache = output.cache"
    ));
    if scenario.kv_dtype.is_some() {
        out.lacks("an fp8 cache");
    }
    if scenario.evicted_fraction > 0.0 {
        out.lacks("eviction, which is a server's work");
    }
}

fn launch(scenario: &Scenario, out: &mut Settings) {
    let precision = scenario.precision;
    let dtype = match precision {
        _ if precision.is_autocast() || precision == Precision::Fp32 => "float32",
        _ if precision.is_bf16() => "bfloat16",
        _ => "float16",
    };
    let kernel = match scenario.attention {
        // accelerate's context parallel runs through PyTorch's own fused kernels.
        Attention::Flash if scenario.context_parallel == 1.0 => "flash_attention_2",
        Attention::Eager => "eager",
        _ => "sdpa",
    };
    let mut load = format!("dtype=\"{dtype}\", attn_implementation=\"{kernel}\"");
    // Its experts are split over FSDP's and tensor parallel's GPUs together.
    let (fsdp, ep) = if scenario.expert_parallel > 1.0 {
        (scenario.replicas(), scenario.expert_parallel * scenario.tensor_parallel)
    } else {
        (1.0, 1.0)
    };
    let pp = if scenario.is_fully_sharded() || fsdp > 1.0 { 1.0 } else { scenario.pipeline_parallel };
    let sizes = [("tp", scenario.tensor_parallel), ("pp", pp), ("fsdp", fsdp), ("ep", ep)];
    let sizes: Vec<String> =
        sizes.iter().filter(|(_, size)| *size > 1.0).map(|(name, size)| format!("{name}_size={size}")).collect();
    if !sizes.is_empty() {
        load += &format!(",\n    distributed_config=transformers.DistributedConfig({})", sizes.join(", "));
    }
    let mut lines = vec![format!("model = transformers.AutoModelForCausalLM.from_pretrained(\n    MODEL, {load})")];
    if let Some(rank) = scenario.lora_rank {
        let targets = if scenario.lora_targets == LoraTargets::Attention {
            r#"r".*\.(self_attn|attention|attn)\.(\w+_proj\w*|query_key_value|dense|c_attn)""#
        } else {
            "\"all-linear\""
        };
        lines.push(format!("model = peft.get_peft_model(model, peft.LoraConfig(\n    r={}, lora_dropout={}, target_modules={targets}))", rank, scenario.lora_dropout));
    }
    if scenario.mode == Mode::Training {
        lines.push(format!(
            "arguments = transformers.TrainingArguments(\n    {})",
            trainer_arguments(scenario).join(",\n    ")
        ));
    }
    if scenario.gpus() > 1.0 {
        lines.push(format!("# Start {} processes with torchrun, one for each GPU.", scenario.gpus()));
    }
    out.launch = lines.join("\n") + "\n";
    let unsupported = [
        (scenario.sequence_parallel, "sequence parallel"),
        (scenario.virtual_stages > 1.0, "virtual stages"),
        (pp < scenario.pipeline_parallel, "a pipeline with FSDP"),
        (scenario.context_parallel > 1.0 && scenario.mode == Mode::Prefill, "context parallel in prefill"),
    ];
    unsupported.iter().filter(|(asked, _)| *asked).for_each(|(_, what)| out.lacks(what));
    if scenario.context_parallel * scenario.expert_parallel > 1.0
        && scenario.zero_stage < 3
        && scenario.mode == Mode::Training
    {
        out.note("Its context or expert parallel needs FSDP. Set zero_stage to 3 to count that.");
    }
    if matches!(scenario.zero_stage, 1 | 2) || precision.has_master_copy() {
        out.note(
            "ZeRO 1 and 2 and a master copy of the weights come from DeepSpeed: pass its configuration as deepspeed=.",
        );
    }
    if let Some(weights) = scenario.weight_dtype {
        out.note(&format!("Load the model with a quantization_config for {}.", weights.name()));
    }
}

fn trainer_arguments(scenario: &Scenario) -> Vec<String> {
    let precision = scenario.precision;
    let mut arguments = vec![format!(
        "per_device_train_batch_size={}, gradient_accumulation_steps={}",
        scenario.micro_batch, scenario.gradient_accumulation
    )];
    if precision.is_autocast() {
        arguments.push(if precision.is_bf16() { "bf16=True" } else { "fp16=True" }.into());
    }
    if (scenario.is_fully_sharded() || scenario.context_parallel > 1.0) && scenario.expert_parallel == 1.0 {
        arguments.push(r#"fsdp=True, fsdp_config={"version": 2, "reshard_after_forward": True}"#.into());
    }
    if scenario.context_parallel > 1.0 {
        arguments.push(format!(
            "parallelism_config=accelerate.ParallelismConfig(cp_size={}, dp_shard_size={})",
            scenario.context_parallel, scenario.data_parallel
        ));
    }
    if scenario.loss == Loss::Fused {
        let config = r#"{"fused_linear_cross_entropy": True, "rms_norm": False, "swiglu": False, "rope": False}"#;
        arguments.push(format!("use_liger_kernel=True,\n    liger_kernel_config={config}"));
    }
    arguments
}
