use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::files::{Syntax, UNKNOWN_FLAGS};
use crate::common::json::Json;
use crate::common::quantity::GIB;
use crate::estimator::scenario::{Key, Precision, Scenario, Trainer, WeightType};
use crate::estimator::trainers::reader::{Format, Reader};

pub const FORMAT: Format = Format {
    title: "vLLM",
    trainer: Some(Trainer::Vllm),
    syntax: Syntax::Shell,
    schema: &[],
    recognises: |file| {
        let is_named =
            ["vllm serve", "vllm.entrypoints.openai", "vllm/vllm-openai"].iter().any(|sign| file.text.contains(sign));
        is_named && file.has_any(&["serve", "--model"]) || file.has("serve") && file.text.contains("vllm")
    },
    read,
    finish,
};

#[rustfmt::skip]
const UNMODELLED: &[(&[&str], &str)] = &[
    (&["--cpu-offload-gb", "--offload-group-size"], "weights that wait on the host"),
    (&["--language-model-only", "--limit-mm-per-prompt"], "a choice of towers; all are counted"),
    (&["--decode-context-parallel-size", "-dcp", "--prefill-context-parallel-size", "-pcp"], "a cache that is split along the sequence"),
];

#[rustfmt::skip]
const NOT_COUNTED: &[(&[&str], &str)] = &[
    (&[UNKNOWN_FLAGS], "flags that the text takes from elsewhere"),
    (&["--config"], "settings in another file"),
    (&["--speculative-config", "-sc", "--spec-model", "--spec-method"], "a draft model"),
    (&["--enable-lora"], "adapters"),
    (&["--num-gpu-blocks-override"], "a set number of the cache's blocks"),
    (&["--disable-sliding-window", "--disable-hybrid-kv-cache-manager", "--mamba-cache-dtype", "--mamba-ssm-cache-dtype", "--kv-cache-dtype-skip-layers"],
        "another layout of the cache"),
    (&["--hf-overrides", "--quantization-config"], "changes to the model's config"),
];

fn read(reader: &mut Reader) {
    let is_positional = reader.file.all("serve").iter().any(|words| !words.items().is_empty());
    reader.model(if is_positional { "serve" } else { "--model" });
    if reader.text("--max-model-len").as_deref() != Some("-1") {
        tokens(reader, "--max-model-len", Key::SequenceLength);
    }
    tokens(reader, "--max-num-batched-tokens", Key::ChunkTokens);
    reader.copy_size("--max-num-seqs", Key::MaxNumSeqs);
    for flag in ["--gpu-memory-utilization", "--device-memory-utilization"] {
        reader.copy(flag, Key::GpuMemoryUtilization);
    }
    if let Some(bytes) = scaled(reader, "--kv-cache-memory-bytes") {
        reader.set(Key::KvCacheGib, bytes / GIB, "--kv-cache-memory-bytes");
    }
    reader.copy("--dtype", Key::Precision);
    reader.copy_size("--tensor-parallel-size", Key::TensorParallel);
    reader.copy_size("--pipeline-parallel-size", Key::PipelineParallel);
    reader.copy_size_or("--data-parallel-size", Key::DataParallel, 1);
    // Its fp8 caches have several names.
    if let Some(name) = reader.text("--kv-cache-dtype") {
        match (name.starts_with("fp8"), Precision::spelt(&name)) {
            (true, _) => reader.set(Key::KvDtype, "fp8", "--kv-cache-dtype"),
            (false, Some(_)) => {}
            (false, None) => reader.leaves_out("--kv-cache-dtype", "this type of cache; 16 bits are counted"),
        }
    }
    reader.leaves_out_any(UNMODELLED);
    reader.does_not_count_any(NOT_COUNTED);
}

/// Its parser takes any start of a flag that is unique, and which are depends on its release. Call this once every flag
/// has been looked for.
fn refuse_abbreviations(reader: &mut Reader) {
    let read = reader.found.looked_at.iter().map(|(_, flag)| flag.clone());
    let unmodelled = UNMODELLED.iter().chain(NOT_COUNTED).flat_map(|(flags, _)| *flags).map(|flag| flag.to_string());
    let known: Vec<String> = read.chain(unmodelled).collect();
    for (flag, _) in reader.file.value.members().iter().filter(|(flag, _)| flag.len() > 6 && !known.contains(flag)) {
        if let Some(whole) = known.iter().find(|whole| whole.starts_with(flag)) {
            reader.refuse(Code::UnknownKey, flag, &format!("may be short for {whole}. Write it in full."));
        }
    }
}

/// There `32k` is 32,000, and `32K` is 32,768.
fn scaled(reader: &mut Reader, flag: &str) -> Option<f64> {
    let text = reader.text(flag)?;
    let powers = [('k', 1), ('m', 2), ('g', 3)].into_iter();
    let mut scales = powers.flat_map(|(suffix, power)| {
        [(suffix, 1000f64.powi(power)), (suffix.to_ascii_uppercase(), 1024f64.powi(power))]
    });
    let number = scales.find_map(|(suffix, scale)| Some(Json::typed(text.strip_suffix(suffix)?).as_f64()? * scale));
    number.filter(|number| number.is_finite()).map(f64::floor).or_else(|| reader.size(flag))
}

fn tokens(reader: &mut Reader, flag: &str, key: Key) {
    if let Some(tokens) = scaled(reader, flag) {
        reader.set(key, tokens, flag);
    }
}

fn finish(reader: &mut Reader, scenario: &Scenario) {
    match scenario.model.architecture.max_length {
        Some(limit) => reader.default(Key::SequenceLength, limit),
        None if reader.found.get(Key::SequenceLength).is_none() => reader.refuse(
            Code::MissingKey,
            "--max-model-len",
            "is absent, and the model's config has no limit. Give one.",
        ),
        None => {}
    }
    if reader.is_on("--no-enable-chunked-prefill") {
        let length = reader.found.get(Key::SequenceLength).map(|length| length.value.clone());
        reader.overrule(Key::ChunkTokens, length, "--no-enable-chunked-prefill");
    }
    if reader.is_on("--enable-expert-parallel") && scenario.layers().has_experts() {
        reader.set(Key::ExpertParallel, scenario.data_parallel, "--enable-expert-parallel");
    }
    quantisation(reader, scenario);
    refuse_abbreviations(reader);
}

fn quantisation(reader: &mut Reader, scenario: &Scenario) {
    // A quantised checkpoint says itself what it is.
    let Some(method) = reader.text("--quantization").filter(|_| scenario.model.checkpoint.quantisation.is_none())
    else {
        return;
    };
    let weight_type = match &method[..] {
        "bitsandbytes" => Some(WeightType::Nf4),
        _ if method.contains("fp8") => Some(WeightType::Fp8),
        _ if method.contains("awq") || method.contains("gptq") => Some(WeightType::Int4),
        _ => WeightType::spelt(&method),
    };
    match weight_type {
        Some(weight_type) => reader.set(Key::WeightDtype, weight_type.name(), "--quantization"),
        None => reader.leaves_out("--quantization", "this method; give the checkpoint's config.json"),
    }
}
