//! The changes that are worth trying on a run. A ladder is one kind of change, from its mildest step to its harshest.

use crate::estimator::model::Vision;
use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::change::Change;
use crate::estimator::gpu::{self, Gpu};
use crate::estimator::plan::search::LEAST_CHUNK_TOKENS;
use crate::estimator::scenario::{CacheType, Generator, Loss, Mode, Scenario, Stack, Trainer, WeightType};

pub type Ladder = Vec<Change>;

/// Half of `size`, a quarter, and so on down to 1.
fn halves(size: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(size), |size| (*size > 1.0).then(|| (size / 2.0).floor())).skip(1)
}

/// The ladders of changes that keep the task and the GPUs, the mildest ladder first.
pub fn of_settings(scenario: &Scenario) -> Vec<Ladder> {
    use Change::*;
    let ladders = match scenario.mode {
        Mode::Training => {
            let single = [
                ShardFully,
                NotReentrant,
                OffloadInputs,
                FusedLoss,
                FlashAttention,
                FusedAdamw,
                LigerKernels,
                MlpTiles,
                NoKbitUpcast,
                PlainBf16,
                Adamw8bit,
                Weights(WeightType::Nf4),
                QuantiseExperts,
                OffloadOptimizer,
                OffloadState,
                FrozenTables,
            ];
            let mut ladders = vec![evaluation_batches(scenario), micro_batches(scenario), vec![VllmSleeps]];
            ladders.extend([generation_batches(scenario), vllm_shares(scenario), vec![OffloadWhileGenerating]]);
            ladders.extend(single.map(|change| vec![change]));
            ladders.extend([loss_chunks(scenario), image_sizes(scenario), vec![FrozenTower]]);
            ladders
        }
        Mode::Prefill => vec![
            vec![FreeCache],
            shares_of_gpu(scenario),
            vec![FlashAttention],
            vec![PlainBf16],
            vec![LastLogits],
            vec![Weights(WeightType::Fp8), Weights(WeightType::Nf4)],
            micro_batches(scenario),
        ],
    };
    let with_effect =
        |ladder: Ladder| ladder.into_iter().filter(|change| change.applied(scenario) != *scenario).collect_vec();
    ladders.into_iter().map(with_effect).filter(|ladder| !ladder.is_empty()).collect()
}

/// In training the accumulation keeps the size of a step.
fn micro_batches(scenario: &Scenario) -> Ladder {
    let step = scenario.micro_batch * scenario.gradient_accumulation;
    let change = |size: f64| match scenario.mode {
        Mode::Training => (step % size == 0.0).then_some(Change::MicroBatch { size, accumulation: step / size }),
        Mode::Prefill => Some(Change::MicroBatch { size, accumulation: 1.0 }),
    };
    halves(scenario.micro_batch).filter_map(change).collect()
}

/// Larger ones, or for SGLang also smaller ones, which leave more for the activations.
fn shares_of_gpu(scenario: &Scenario) -> Ladder {
    let now = scenario.gpu_memory_utilization;
    let steps = [0.75, 0.8, 0.85, 0.9, 0.95]
        .into_iter()
        .filter(|_| scenario.stack == Stack::Vllm && scenario.kv_cache_gib.is_none());
    let smaller = steps.clone().rev().filter(|&share| share < now && scenario.trainer == Trainer::Sglang);
    steps.filter(|&share| share > now).chain(smaller).map(Change::GpuShare).collect()
}

/// Fewer completions at once, as long as all the GPUs' are whole groups.
fn generation_batches(scenario: &Scenario) -> Ladder {
    let steps = scenario.micro_batches_generated();
    let fewer = (1..steps.min(1024.0) as u32).rev().map(f64::from).filter(|fewer| steps % fewer == 0.0);
    let applies = scenario.generates() && scenario.generator == Generator::Transformers;
    fewer
        .map(Change::GenerationSteps)
        .filter(|change| applies && change.applied(scenario).generates_whole_groups())
        .collect()
}

/// Smaller ones leave more to the trainer. vLLM may need a larger one to start at all.
fn vllm_shares(scenario: &Scenario) -> Ladder {
    let shares = (1..=9).map(|tenths| f64::from(tenths) / 10.0);
    let nearest_first = shares.sorted_by_key(|share| OrderedFloat((share - scenario.vllm_share).abs()));
    nearest_first.filter(|_| scenario.has_colocated_vllm()).map(Change::VllmShare).collect()
}

/// Squares of whole tokens, each with about half the pixels of the one before.
fn image_sizes(scenario: &Scenario) -> Ladder {
    let Some((each, now)) = scenario.vision().and_then(Vision::pixels_per_token).zip(scenario.tokens_per_image())
    else {
        return Vec::new();
    };
    let tokens = [90.0, 64.0, 45.0, 32.0, 22.0, 16.0].map(|side: f64| side * side);
    tokens.into_iter().filter(|&tokens| tokens < now).map(|tokens| Change::ImagePixels(tokens * each)).collect()
}

fn evaluation_batches(scenario: &Scenario) -> Ladder {
    let smaller = scenario.evaluation_batch.into_iter().flat_map(halves).map(Change::EvaluationBatch);
    smaller.chain([Change::NoEvaluation]).collect()
}

fn loss_chunks(scenario: &Scenario) -> Ladder {
    let chunk = scenario.loss_chunk_tokens.filter(|_| scenario.loss != Loss::Fused);
    chunk
        .into_iter()
        .flat_map(halves)
        .take_while(|&tokens| tokens >= LEAST_CHUNK_TOKENS)
        .map(Change::LossChunks)
        .collect()
}

pub fn of_context_parallel(scenario: &Scenario, most_gpus: u32) -> Ladder {
    let sizes = (scenario.context_parallel as u32 + 1..=most_gpus).map(f64::from);
    sizes.filter(|size| scenario.sequence_length % size == 0.0).take(24).map(Change::ContextParallel).collect()
}

pub fn of_tensor_parallel(scenario: &Scenario) -> Ladder {
    (scenario.tensor_parallel as u32 + 1..=128).map(|size| Change::TensorParallel(size.into())).collect()
}

/// The usual presets that have more of `measure`, the least first.
pub fn of_gpus(scenario: &Scenario, measure: fn(&Gpu) -> f64) -> Ladder {
    let better = gpu::usual().filter(|gpu| measure(gpu) > 1.01 * measure(&scenario.gpu));
    better.sorted_by_key(|gpu| OrderedFloat(measure(gpu))).map(Change::Gpu).collect()
}

/// What prefill has in place of policies, to be shown side by side.
pub fn of_serving(scenario: &Scenario) -> Vec<Change> {
    let chunks = [32768.0, 8192.0, 2048.0, 512.0].into_iter().filter(|&tokens| tokens < scenario.sequence_length);
    let shares = [0.0, 0.25, 0.5].into_iter().filter(|&share| share > 0.0 || scenario.evicted_fraction > 0.0);
    let mut changes = vec![Change::PromptChunks(None)];
    changes.extend(chunks.map(|tokens| Change::PromptChunks(Some(tokens))));
    changes.push(Change::Cache(scenario.kv_dtype.is_none().then_some(CacheType::Fp8)));
    changes.extend(shares.map(Change::Eviction));
    changes
}
