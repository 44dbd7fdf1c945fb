//! The FLOPs and time of a prompt, scaled up from one chunk's pass.

use super::caches::Caches;
use super::pass::Pass;
use crate::estimator::cost::graph::{FlopsScale, Role, TokenSpan};
use crate::estimator::cost::operators::cached_tokens;
use crate::estimator::cost::time::{Rates, Time};
use crate::estimator::cost::walk::{FlopsByPart, Walked};
use crate::estimator::model::Mask;
use crate::estimator::scenario::{Attention, Counting, Logits};

pub struct Work<'a> {
    pass: &'a Pass<'a>,
    pub flops: FlopsByPart,
    time: Time,
    rates: Option<Rates>,
    /// The passes of every sequence.
    chunks: f64,
    /// How many times the typical pass's tokens are read, without the padding that context parallel gives a pass.
    unpadded_passes: f64,
}

/// Sums over the chunks that read a range of tokens, for one sequence.
struct Totals {
    chunks: f64,
    keys: f64,
    dense_pairs: f64,
    causal_pairs: f64,
}

/// The whole prompt, up to its first token.
pub fn of_prompt<'a>(pass: &'a Pass, caches: &Caches) -> Work<'a> {
    let mut work = of_layers(pass, caches, 0.0);
    let projection = pass.embedding.profile.forward.total() * work.unpadded_passes;
    work.flops.mlp += projection / pass.scenario.gpus_per_micro_batch();
    work.spend(projection, 0.0, 1.0);
    let Walked { graph, profile } = &pass.head;
    let times = if pass.scenario.logits == Logits::All { work.unpadded_passes } else { work.chunks };
    let flops = profile.forward.total() * times;
    work.flops.head += flops * (1.0 / pass.scenario.gpus_per_micro_batch());
    work.spend(flops, work.chunks * graph.weights.stored_bytes, 1.0);
    work
}

/// The layers alone, from token `from` on.
pub fn of_layers<'a>(pass: &'a Pass, caches: &Caches, from: f64) -> Work<'a> {
    let (scenario, TokenSpan { sequences, queries, past, .. }) = (pass.scenario, pass.span);
    let (length, chunk, context) = (scenario.sequence_length, pass.chunks.tokens, scenario.context_parallel);
    let (share, groups) = (1.0 / scenario.gpus_per_micro_batch(), scenario.micro_batch / sequences);
    let passes = (length - from) / queries * groups;
    let mut work = Work {
        pass,
        flops: FlopsByPart::default(),
        time: Time::default(),
        rates: Rates::of(scenario),
        chunks: Totals::of(from, length, chunk, Mask::Causal).chunks * groups,
        unpadded_passes: passes * queries / ((queries / context).ceil() * context),
    };
    let counted = |totals: &Totals| match scenario.attention_flops {
        Counting::Dense => totals.dense_pairs,
        Counting::Causal => totals.causal_pairs,
    };
    for (kind, Walked { graph, profile }) in pass.kinds.iter().enumerate() {
        let (mask, layers) =
            (scenario.layers().kinds()[kind].mask().unwrap_or(Mask::Causal), scenario.layers().count_of(kind) as f64);
        let totals = |mask| (Totals::of(from, length, chunk, mask), Totals::of(past, past + queries, chunk, mask));
        let ((all, one), (all_causal, one_causal)) = (totals(mask), totals(Mask::Causal));
        let (mut products, mut pairs) = (0.0, 0.0);
        for op in graph.ops.iter().filter(|op| op.flops > 0.0) {
            let (scale, sum) = match op.flops_scale {
                FlopsScale::Queries => (work.unpadded_passes, &mut products),
                FlopsScale::Keys => (groups * all.keys / one.keys, &mut products),
                FlopsScale::Pairs => (groups * counted(&all) / counted(&one), &mut pairs),
                FlopsScale::AllPairs => (groups * counted(&all_causal) / counted(&one_causal), &mut products),
            };
            *sum += op.flops * scale;
            work.flops.add_at(op.place, op.flops * scale * layers * share);
        }
        let masked = scenario.attention == Attention::Eager
            || graph.given.iter().any(|&id| graph[id].role == Role::Mask)
            || scenario.attention == Attention::Sdpa && mask.shared().is_none();
        let visited = if masked { all.dense_pairs } else { all.causal_pairs } / counted(&all).max(1.0);
        work.spend(products, work.chunks * weight_bytes_read(pass, kind, sequences * queries), layers);
        work.spend(pairs * visited, all.keys * caches.bytes_per_token(kind), layers);
        work.spend(0.0, passes * profile.traffic_bytes, layers);
    }
    work
}

/// Decoding reads the weights and the cache once a token, stage after stage.
pub fn seconds_per_token(pass: &Pass, caches: &Caches) -> Option<f64> {
    let scenario = pass.scenario;
    let layers: Vec<usize> = (0..scenario.layers().len()).collect();
    let read = |&layer: &usize| weight_bytes_read(pass, scenario.layers().kind_of(layer), scenario.micro_batch);
    let weights = layers.iter().map(read).sum::<f64>() + pass.head.graph.weights.stored_bytes;
    Some((weights + caches.needed_bytes(&layers, scenario.sequence_length)) / Rates::of(scenario)?.bytes_per_second)
}

/// A few tokens reach only some of the experts.
fn weight_bytes_read(pass: &Pass, kind: usize, tokens: f64) -> f64 {
    let (weights, experts) = (&pass.kinds[kind].graph.weights, pass.scenario.layers().kinds()[kind].experts());
    let touched = experts.map_or(1.0, |experts| (tokens * experts.per_token / experts.count).min(1.0));
    weights.stored_bytes - weights.expert_bytes * (1.0 - touched)
}

impl Work<'_> {
    /// Adds a kernel that runs in so many layers.
    fn spend(&mut self, flops: f64, bytes: f64, layers: f64) {
        let (Some(rates), scenario) = (self.rates, self.pass.scenario) else { return };
        let arithmetic = flops * (1.0 / scenario.gpus_per_micro_batch()) / rates.flops_per_second;
        let reading = bytes / scenario.pipeline_parallel / rates.bytes_per_second;
        self.time.add_roofline(arithmetic * layers, reading * layers);
    }

    pub fn time(&self) -> Option<Time> {
        // The first chunk must pass every stage before the pipeline is full.
        let filling = (self.chunks + self.pass.scenario.pipeline_parallel - 1.0) / self.chunks.max(1.0);
        self.rates.map(|_| self.time.times(filling))
    }
}

impl Totals {
    fn of(from: f64, to: f64, chunk: f64, mask: Mask) -> Self {
        let mut totals = Self::within(from, to, chunk, mask.window());
        if let Some(ratio) = mask.ratio() {
            let uncompressed = Self::within(from, to, chunk, None);
            totals.dense_pairs += uncompressed.dense_pairs / ratio;
        }
        Self { causal_pairs: mask.pairs(to) - mask.pairs(from), ..totals }
    }

    /// Without the causal pairs.
    fn within(from: f64, to: f64, chunk: f64, window: Option<f64>) -> Self {
        let full = ((to - from) / chunk).floor();
        let rest = to - from - full * chunk;
        // The cache grows with each of the first chunks, until it has reached the window.
        let reach = cached_tokens(to, window);
        let growing = ((reach - from) / chunk).ceil().clamp(0.0, full);
        let full_keys = growing * (from + chunk * (growing - 1.0) / 2.0) + (full - growing) * reach + full * chunk;
        let rest_keys = if rest > 0.0 { cached_tokens(to - rest, window) + rest } else { 0.0 };
        Self {
            chunks: full + f64::from(u8::from(rest > 0.0)),
            keys: full_keys + rest_keys,
            dense_pairs: chunk * full_keys + rest * rest_keys,
            causal_pairs: 0.0,
        }
    }
}
