//! No trainer's text drops a key in silence.

use super::cost;
use super::reading::read;
use super::scenario::{Key, Mode, OLDER_VLLM_SHARE, Scenario, Trainer};
use super::settings::Settings;
use crate::common::json::{Document, Json};

fn json(text: &str) -> Json {
    Document::read(text.as_bytes()).unwrap().value
}

/// Values to try, as a JSON list. A new key must get its own.
fn values(key: Key) -> &'static str {
    use Key::*;
    match key {
        // These choose the text or the model, or steer only the estimate or the planner.
        Mode | Model | Trainer | Gpu | TreatAs | NotCounted | Allocator | ReserveGib | Utilisation | AttentionFlops => {
            "[]"
        }
        AllowOffload | AllowFusedLoss | LatencyBudgetMs | Minimise | MarginPercent | Gpus | GlobalBatchTokens => "[]",
        TrainingTokens | DeadlineDays | GpuPrices => "[]",
        GpusPerNode | PricePerGpuHour | SustainedShare | ProductTflops | AttentionTflops | MemoryGbPerS => "[]",
        LinkGbPerS | NetworkGbPerS | HostGbPerS | HostUpdateGbPerS | LaunchUs | HopUs => "[]",
        Reentrant | Offload | KbitUpcast | DoubleQuant | QuantiseExperts | Deepspeed | SyncEachBatch => "[true, false]",
        OptimizerOffload | ParameterOffload | SequenceParallel | ReshardAfterForward | WrapLayers | ShardQuantised
        | LoraKernels | OffloadActivations => "[true, false]",
        MicroBatch | EveryNLayers | MlpTiles | GradientAccumulation | LoraRank | DataParallel | TensorParallel => {
            "[2, 4]"
        }
        ContextParallel | PipelineParallel | VirtualStages | ExpertParallel => "[2]",
        SequenceLength | ChunkTokens | LossChunkTokens => "[512]",
        EvictedFraction | LoraDropout | GpuMemoryUtilization | KvCacheGib => "[0.5]",
        ZeroStage => "[0, 1, 2, 3]",
        Policy => {
            r#"["none", "core-attention", "attention", "mlp", "keep-matmuls", "keep-alternate-matmuls", "keep-attention", "full"]"#
        }
        Loss => r#"["plain", "chunked", "fused"]"#,
        Attention => r#"["flash", "sdpa", "eager"]"#,
        Stack => r#"["transformers", "megatron", "vllm"]"#,
        Kernels => r#"["liger"]"#,
        Objective => r#"["dpo", "grpo", "orpo", "kto"]"#,
        Generator => r#"["colocated", "sleeping", "server"]"#,
        Generations | GenerationSteps | VllmTensorParallel | Images => "[2]",
        PaddingFree | OffloadWhileGenerating | ReferenceModel | TrainTower => "[true, false]",
        CompletionLength => "[100]",
        ImagePixels => "[200704, 300000]",
        VllmShare | UnquantisedShare => "[0.4]",
        Precision => r#"["bf16", "bf16-autocast", "bf16-master", "fp32", "fp16"]"#,
        Optimizer => {
            r#"["adamw-foreach", "none", "adamw-8bit", "paged-adamw", "paged-adamw-8bit", "adafactor", "muon", "sgd"]"#
        }
        WeightDtype => r#"["fp8", "int8", "nf4", "int4", "mxfp4", "nvfp4", "unquantised"]"#,
        MaxNumSeqs | EvaluationBatch => "[16]",
        BucketValues => "[1e6]",
        TrainedTables => r#"["embedding", "head", "both"]"#,
        KvDtype => r#"["fp8"]"#,
        Logits => r#"["all"]"#,
        LoraTargets => r#"["all-linear", "attention", ["q_proj", "v_proj"], ["o_proj", "down_proj"]]"#,
    }
}

const BASES: [&str; 12] = [
    r#""model": "qwen2.5-vl-3b", "images": 1, "image_pixels": 1003520, "lora_rank": 8"#,
    r#""model": "llama-3.2-1b", "objective": "grpo", "completion_length": 1024, "micro_batch": 4, "gradient_accumulation": 4"#,
    r#""model": "qwen3-4b", "objective": "grpo", "completion_length": 1024, "micro_batch": 8, "generator": "sleeping", "lora_rank": 8"#,
    r#""model": "llama-3.2-1b", "lora_rank": 8, "weight_dtype": "nf4", "data_parallel": 2, "zero_stage": 3"#,
    r#""model": "qwen3-8b-fp8", "lora_rank": 8"#,
    r#""model": "gpt-oss-20b", "mode": "prefill""#,
    r#""model": "llama-3.2-1b""#,
    r#""model": "llama-3.2-1b", "policy": "full", "data_parallel": 2, "zero_stage": 3, "gradient_accumulation": 2"#,
    r#""model": "llama-3.2-1b", "tensor_parallel": 2, "pipeline_parallel": 2, "gradient_accumulation": 4"#,
    r#""model": "mistral-7b-v0.1", "lora_rank": 8, "weight_dtype": "nf4", "policy": "full", "loss": "fused""#,
    r#""model": "mixtral-8x7b", "lora_rank": 8, "weight_dtype": "nf4", "data_parallel": 2, "zero_stage": 2"#,
    r#""model": "llama-3.2-1b", "mode": "prefill""#,
];

fn figures(scenario: &Scenario) -> [f64; 6] {
    let estimate = cost::estimate(scenario);
    let (held, flops) = (estimate.memory().held_bytes, estimate.recompute.total());
    // vLLM's text may ask for less than the whole GPU.
    let share = scenario.gpu_memory_utilization;
    let room = scenario
        .changed(|s| s.gpu_memory_utilization = if share < OLDER_VLLM_SHARE { share } else { 1.0 })
        .room_bytes();
    [estimate.peak_bytes(), held, flops, estimate.forward.total(), estimate.host_bytes(), room]
}

#[test]
fn every_key_is_written_without_effect_or_listed_as_left_out() {
    let (mut silent, mut changes) = (Vec::new(), 0);
    for (trainer, base) in Trainer::ALL.iter().flat_map(|trainer| BASES.map(|base| (*trainer, base))) {
        let base = json(&format!(r#"{{"trainer": "{trainer}", "sequence_length": 8192, {base}}}"#));
        let Ok(before) = read(&base).map(|reading| reading.scenario) else { continue };
        let settings = Settings::of(&before, Some(trainer));
        for (key, value) in Key::ALL
            .iter()
            .flat_map(|&key| json(values(key)).items().to_vec().into_iter().map(move |value| (key, value)))
        {
            let mut changed = base.clone();
            changed.set(key.name(), value.clone());
            let Ok(after) = read(&changed).map(|reading| reading.scenario) else { continue };
            let other = Settings::of(&after, Some(trainer));
            // One text starts one run, whatever was asked for.
            let is_one_run =
                other.text != settings.text || figures(&other.run.scenario) == figures(&settings.run.scenario);
            let is_faithful = !other.run.missing.is_empty() || figures(&other.run.scenario) == figures(&after);
            changes += usize::from(figures(&after) != figures(&before));
            if !(is_one_run && is_faithful) {
                silent.push(format!("{} {} in {}", key.name(), value.compact(), base.compact()));
            }
        }
        assert_eq!(
            before.mode == Mode::Prefill,
            [Trainer::Vllm, Trainer::Sglang].contains(&trainer) || base.get("mode").is_some()
        );
    }
    assert!(silent.is_empty() && changes > 1000, "{changes} changes\n{}", silent.join("\n"));
}
