//! How GRPO comes by its completions: from the model's own `generate`, or from vLLM.

use super::phases::{ForwardPass, Held, Phase, PhasePlace, cast_weights};
use crate::estimator::cost::breakdown::MemoryPart::{Buffers, Cache, Loss, Working};
use crate::estimator::cost::breakdown::Moment;
use crate::estimator::cost::graph::{Dtype, TokenSpan, Weights};
use crate::estimator::cost::operators::CachedTokens;
use crate::estimator::cost::time::{Time, TimePart};
use crate::estimator::cost::{blocks, prefill};
use crate::estimator::kernels::{DecodingCache, Kernels};
use crate::estimator::model::Body;
use crate::estimator::scenario::{Generator, Scenario};

const VLLM: &str = "vLLM's weights and cache";
/// The last token's logits, their scaled copy, and the probabilities.
const SAMPLED_COPIES: f64 = 3.0;

pub fn phases(scenario: &Scenario, kernels: &Kernels, weights: &Weights) -> Vec<Phase> {
    let phase = |pass, held| Phase { moment: Moment::Generation, place: PhasePlace::BeforeMicroBatch, pass, held };
    match scenario.generator {
        _ if !scenario.generates() => Vec::new(),
        Generator::Transformers => {
            let (sequences, queries) = (scenario.generation_batch(), scenario.prompt_tokens());
            let prompts = ForwardPass::of_layers(
                scenario,
                TokenSpan { sequences, queries, generates: true, ..TokenSpan::whole(scenario) },
            );
            // Sharded weights are gathered for all of it.
            let gathered = Held::new(Buffers, "the whole model, gathered", weights.gathered_bytes)
                .in_tensors(scenario.layers().len());
            let throughout = vec![gathered, cast_weights(scenario, kernels, weights)];
            let reading = [throughout.clone(), vec![cache(scenario, cache_bytes(scenario, queries))]].concat();
            vec![phase(Some(prompts), reading), phase(None, [throughout, decoding(scenario, kernels)].concat())]
        }
        Generator::Sleeping => {
            let absent =
                if scenario.offload_while_generating { weights.stored_bytes + weights.optimizer_bytes } else { 0.0 };
            let bytes = (vllm_bytes(scenario, kernels, weights) - absent).max(0.0);
            vec![phase(None, vec![Held::new(Cache, VLLM, bytes)])]
        }
        Generator::Colocated | Generator::Server => vec![phase(None, Vec::new())],
    }
}

/// What a vLLM that never sleeps holds through the whole step.
pub fn standing(scenario: &Scenario, kernels: &Kernels, weights: &Weights) -> Option<Held> {
    let stays = scenario.generates() && scenario.generator == Generator::Colocated;
    stays.then(|| Held::new(Cache, VLLM, vllm_bytes(scenario, kernels, weights)))
}

/// It fills its share with cache, whatever the completions need.
fn vllm_bytes(scenario: &Scenario, kernels: &Kernels, weights: &Weights) -> f64 {
    let shared = if kernels.shares_weights_with_vllm { weights.stored_bytes } else { 0.0 };
    (scenario.vllm_share * scenario.gpu.capacity() - shared).max(0.0)
}

/// What vLLM's share lacks for its weights and one sequence. It does not start without that.
pub fn vllm_shortfall_bytes(scenario: &Scenario) -> f64 {
    if !scenario.has_colocated_vllm() {
        return 0.0;
    }
    let need = prefill::estimate(&scenario.as_served(1.0, scenario.sequence_length)).peak_bytes();
    (need - scenario.vllm_share * scenario.gpu.capacity()).max(0.0)
}

fn cache(scenario: &Scenario, bytes: f64) -> Held {
    Held::new(Cache, "keys or values of the generated batch", bytes).in_tensors(2 * scenario.layers().len())
}

/// Of every sequence that is generated at once, after so many tokens. A window's tensor keeps the whole prompt alive.
fn cache_bytes(scenario: &Scenario, tokens: f64) -> f64 {
    let layers = scenario.layers();
    let of_kind = |(kind, layer)| {
        let each = blocks::caches(scenario, layer).into_iter().map(|cache| match cache.reach {
            CachedTokens::All => cache.bytes * tokens,
            CachedTokens::Latest(window) => cache.bytes * tokens.min(window.max(scenario.prompt_tokens())),
            CachedTokens::State => cache.bytes,
        });
        layers.count_of(kind) as f64 * each.sum::<f64>()
    };
    scenario.generation_batch() * layers.kinds().iter().enumerate().map(of_kind).sum::<f64>()
}

/// At the highest point of writing the completions, a token at a time.
fn decoding(scenario: &Scenario, kernels: &Kernels) -> Vec<Held> {
    let (prompt, length, batch) = (scenario.prompt_tokens(), scenario.sequence_length, scenario.generation_batch());
    let bytes = match kernels.decoding_cache {
        DecodingCache::Concatenated => cache_bytes(scenario, length),
        DecodingCache::Buffered { spare_tokens } => {
            let copying = cache_bytes(scenario, prompt) + cache_bytes(scenario, prompt + spare_tokens);
            copying.max(cache_bytes(scenario, length + spare_tokens))
        }
    };
    // Prompts differ in length, and with a mask for the padding, attention repeats the keys and values for every head.
    let columns = scenario.layers().bodies().map(|body| match body {
        Body::GroupedAttention(attention) => attention.heads * (attention.head_size + attention.value_size),
        _ => 0.0,
    });
    let repeated = batch * length * columns.fold(0.0, f64::max) * Dtype::Half.bytes();
    let logits = SAMPLED_COPIES * batch * scenario.model.architecture.vocabulary * Dtype::Fp32.bytes();
    vec![
        cache(scenario, bytes),
        Held::new(Working, "one layer's keys or values, for every head", repeated).in_tensors(2),
        Held::new(Loss, "logits that the next tokens are drawn from", logits),
    ]
}

/// For one step, if every completion runs to its limit. It is a server's time, and so the least that `generate` takes.
pub fn time(scenario: &Scenario) -> Time {
    if !scenario.generates() {
        return Time::default();
    }
    let served = prefill::estimate(&scenario.as_served(scenario.generation_batch(), scenario.prompt_tokens()));
    let writing = served.serving.decoding_seconds.unwrap_or(0.0) * scenario.completion_tokens();
    let rounds = scenario.gradient_accumulation / scenario.micro_batches_generated();
    Time::default().with(TimePart::Generation, rounds * (served.seconds().unwrap_or(0.0) + writing))
}
