//! Reading a prompt, all at once or in chunks. Sums over chunks are in closed form, so their number costs nothing.

use super::blocks::{self, cached_tokens, unmasked_pairs};
use super::builder::Span;
use super::estimate::{Estimate, Mix, Moment, Serving, Share, StageMemory};
use super::graph::{Extent, Graph, Role};
use super::region::Region;
use super::time::{Rates, Time};
use super::walk::{self, Parts, Profile};
use super::weights::Weights;
use crate::model::LayerKind;
use crate::scenario::{Attention, Counting, Scenario, Stack};

/// vLLM's page, in tokens.
const PAGE: f64 = 64.0;

struct Prefill<'a> {
    scenario: &'a Scenario,
    /// The tokens of one sequence in a full chunk, and the sequences that share a chunk.
    chunk: f64,
    sequences: f64,
    kinds: Vec<LayerKind>,
    kind_of: Vec<usize>,
    /// Bytes that a token of every sequence adds to a layer's cache on one GPU.
    token_bytes: f64,
}

/// The blocks for one chunk.
struct Pass {
    span: Span,
    layers: Vec<(Graph, Profile)>,
    head: (Graph, Profile),
}

/// Sums over the chunks that read a range of tokens, for one sequence.
struct Totals {
    chunks: f64,
    keys: f64,
    dense_pairs: f64,
    causal_pairs: f64,
}

pub fn estimate(scenario: &Scenario) -> Estimate {
    let prefill = Prefill::new(scenario);
    let (length, chunk) = (scenario.length, prefill.chunk);
    let chunks = (length / chunk).ceil();
    // The cache only grows, so the peak is in the last chunk or, if that is short, the one before.
    let last = prefill.pass(chunks - 1.0);
    let before_last = (length % chunk != 0.0).then(|| prefill.pass(chunks - 2.0));
    let embedding = blocks::embedding(scenario, last.span, false);
    let stage = |rank: usize| {
        let memory = prefill.stage(rank, &embedding, &last);
        let earlier = before_last.as_ref().map(|pass| prefill.stage(rank, &embedding, pass));
        let higher = earlier.filter(|earlier| earlier.peak.total() > memory.peak.total());
        higher.map_or(memory, |earlier| StageMemory { peak: earlier.peak, moment: earlier.moment, ..memory })
    };
    let mut weights = embedding.weights;
    weights += blocks::head_counted_once(scenario, &last.head.0);
    prefill.kind_of.iter().for_each(|&kind| weights += last.layers[kind].0.weights);
    let mut estimate = Estimate::new(scenario, weights, (0..scenario.layout.pipeline as usize).map(stage).collect());

    let middle = (chunks > 1.0).then(|| prefill.pass(((chunks - 1.0) / 2.0).floor()));
    let typical = middle.as_ref().unwrap_or(&last);
    let kept = length - (length * scenario.prefill.evicted).round();
    (estimate.forward, estimate.time) = prefill.work(typical, 0.0, true);
    let (recompute, resume) = prefill.work(typical, kept, false);
    estimate.recompute = recompute;
    let fullest = scenario.layers_on_stage(estimate.fullest);
    estimate.serving = Serving {
        chunks: chunks * scenario.batch / prefill.sequences,
        freed: prefill.kv_cache(&fullest, length) - prefill.kv_cache(&fullest, kept),
        resume_seconds: resume.map(|time| time.seconds()),
        seconds_per_token: prefill.seconds_per_token(&last),
    };
    estimate
}

impl<'a> Prefill<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        let limit = scenario.prefill.chunk.unwrap_or(f64::INFINITY);
        let (kinds, kind_of) = scenario.model.distinct_layers();
        // vLLM's limit is on all the tokens of a pass; transformers takes a chunk of every sequence.
        let sharing = if scenario.stack == Stack::Vllm { (limit / scenario.length).max(1.0) } else { f64::INFINITY };
        Self {
            scenario,
            chunk: limit.min(scenario.length),
            sequences: sharing.min(scenario.batch),
            kinds,
            kind_of,
            token_bytes: scenario.batch * blocks::cache_bytes_per_token(scenario) / scenario.layout.context,
        }
    }

    fn pass(&self, index: f64) -> Pass {
        let past = index * self.chunk;
        let queries = self.chunk.min(self.scenario.length - past);
        let span = Span { sequences: self.sequences, queries, past, previous_chunk: self.chunk.min(past) };
        let walked = |graph: Graph| {
            let profile = walk::profile(&graph, &Region::default(), false);
            (graph, profile)
        };
        let layers = self.kinds.iter().map(|&kind| walked(blocks::layer(self.scenario, span, kind, false))).collect();
        Pass { span, layers, head: walked(blocks::head(self.scenario, span)) }
    }

    /// The cache that decoding needs after `tokens` tokens.
    fn kv_cache(&self, layers: &[usize], tokens: f64) -> f64 {
        let model = &self.scenario.model;
        layers.iter().map(|&index| model.layers[index].window.map_or(tokens, |window| window.min(tokens))).sum::<f64>()
            * self.token_bytes
    }

    /// What vLLM sets aside: whole pages, and for a window the chunks in flight and one page more.
    fn pages(&self, layers: &[usize]) -> f64 {
        let Scenario { length, model, layout, .. } = self.scenario;
        let whole = (length / PAGE).ceil();
        let windowed = |window: f64| ((window - 1.0 + (layout.pipeline + 1.0) * self.chunk) / PAGE).ceil() + 1.0;
        let pages =
            layers.iter().map(|&index| model.layers[index].window.map_or(whole, |window| windowed(window).min(whole)));
        pages.sum::<f64>() * PAGE * self.token_bytes
    }

    fn stage(&self, rank: usize, embedding: &Graph, pass: &Pass) -> StageMemory {
        let scenario = self.scenario;
        let layers = scenario.layers_on_stage(rank);
        let has_head = rank + 1 == scenario.layout.pipeline as usize;
        let block = |index: usize| &pass.layers[self.kind_of[index]];
        let mut weights =
            blocks::end_weights(scenario, (rank == 0).then_some(embedding), has_head.then_some(&pass.head.0));
        layers.iter().for_each(|&index| weights += block(index).0.weights);
        let paged = if scenario.stack == Stack::Vllm { self.pages(&layers) } else { 0.0 };
        let resident = Mix::default().with(Share::Weights, weights.stored).with(Share::Cache, paged);

        let given = |graph: &Graph, role: Role| {
            graph.given[1..].iter().map(|&id| &graph[id]).filter(|t| t.role == role).map(|t| t.bytes).sum::<f64>()
        };
        let earlier: Vec<f64> = pass.layers.iter().map(|(graph, _)| given(graph, Role::Activation)).collect();
        let mut masks = [0.0; 2];
        for (kind, (graph, _)) in self.kinds.iter().zip(&pass.layers) {
            masks[usize::from(kind.window.is_some())] = given(graph, Role::Mask);
        }
        let shared = masks[0] + masks[1] + blocks::position_table_bytes(scenario, pass.span);
        // transformers keeps a name for the embeddings until the last layer is done.
        let embeddings = if scenario.stack == Stack::Vllm { 0.0 } else { pass.head.0[pass.head.0.given[0]].bytes };

        let mut cache: f64 = layers.iter().map(|&index| earlier[self.kind_of[index]]).sum();
        let (mut peak, mut moment) = (Mix::default(), Moment::Start);
        let mut visit = |now: Moment, mix: Mix| {
            if mix.total() > peak.total() {
                (peak, moment) = (mix, now);
            }
        };
        for (position, &index) in layers.iter().enumerate() {
            let Profile { held, forward_peak, .. } = block(index).1;
            cache += held - earlier[self.kind_of[index]];
            let working = forward_peak - held + shared + if position > 0 { embeddings } else { 0.0 };
            visit(Moment::Forward(index), resident.with(Share::Cache, cache).with(Share::Working, working));
        }
        if has_head {
            visit(Moment::Head, resident.with(Share::Cache, cache).with(Share::Loss, pass.head.1.forward_peak));
        }
        let held = cache + paged;
        StageMemory {
            held,
            layers_held: held,
            peak,
            moment,
            in_flight: 1.0,
            kv_cache: self.kv_cache(&layers, scenario.length),
        }
    }

    fn totals(&self, from: f64, to: f64, window: Option<f64>) -> Totals {
        let chunk = self.chunk;
        let full = ((to - from) / chunk).floor();
        let rest = to - from - full * chunk;
        let reach = cached_tokens(to, window);
        let growing = ((reach - from) / chunk).ceil().clamp(0.0, full);
        let full_keys = growing * (from + chunk * (growing - 1.0) / 2.0) + (full - growing) * reach + full * chunk;
        let rest_keys = if rest > 0.0 { cached_tokens(to - rest, window) + rest } else { 0.0 };
        Totals {
            chunks: full + f64::from(u8::from(rest > 0.0)),
            keys: full_keys + rest_keys,
            dense_pairs: chunk * full_keys + rest * rest_keys,
            causal_pairs: unmasked_pairs(to, window) - unmasked_pairs(from, window),
        }
    }

    /// The FLOPs and time of reading the prompt from token `from` on, scaled up from one pass.
    fn work(&self, pass: &Pass, from: f64, with_head: bool) -> (Parts, Option<Time>) {
        let Scenario { length, batch, layout, counting, attention, .. } = *self.scenario;
        let Span { sequences, queries, past, .. } = pass.span;
        let (share, groups) = (1.0 / layout.gpus_per_micro_batch(), batch / sequences);
        let rates = Rates::of(self.scenario);
        let (mut flops, mut time) = (Parts::default(), Time::default());
        let mut spend = |arithmetic: f64, reading: f64, times: f64| {
            let seconds = rates.map_or((0.0, 0.0), |rates| {
                (arithmetic * share / rates.flops, reading / layout.pipeline / rates.bytes)
            });
            time.add_roofline(seconds.0 * times, seconds.1 * times);
        };
        let counted =
            |totals: &Totals| if counting == Counting::Dense { totals.dense_pairs } else { totals.causal_pairs };
        let passes = (length - from) / queries * groups;
        // A pass rounds its tokens up to a multiple of the context-parallel GPUs. The prompt's FLOPs have no such padding.
        let unpadded = passes * queries / ((queries / layout.context).ceil() * layout.context);
        let chunks = self.totals(from, length, None).chunks * groups;
        for (kind, (graph, profile)) in pass.layers.iter().enumerate() {
            let (window, layers) =
                (self.kinds[kind].window, self.kind_of.iter().filter(|&&other| other == kind).count() as f64);
            let (all, one) = (self.totals(from, length, window), self.totals(past, past + queries, window));
            let (mut products, mut pairs) = (0.0, 0.0);
            for op in graph.ops.iter().filter(|op| op.flops > 0.0) {
                let (scale, sum) = match op.extent {
                    Extent::Queries => (unpadded, &mut products),
                    Extent::Keys => (groups * all.keys / one.keys, &mut products),
                    Extent::Pairs => (groups * counted(&all) / counted(&one), &mut pairs),
                };
                *sum += op.flops * scale;
                flops.add_at(op.place, op.flops * scale * layers * share);
            }
            let masked = attention == Attention::Eager || graph.given.iter().any(|&id| graph[id].role == Role::Mask);
            let visited = if masked { all.dense_pairs } else { all.causal_pairs } / counted(&all).max(1.0);
            spend(products, chunks * self.read_bytes(&graph.weights, sequences * queries), layers);
            spend(pairs * visited, all.keys * self.token_bytes, layers);
            spend(0.0, passes * profile.traffic, layers);
        }
        if with_head {
            let (graph, profile) = &pass.head;
            let head = profile.forward.total() * if self.scenario.prefill.all_logits { unpadded } else { chunks };
            flops.head += head * share;
            spend(head, chunks * graph.weights.stored, 1.0);
        }
        // The first chunk must pass every stage before the pipeline is full.
        let filling = (chunks + layout.pipeline - 1.0) / chunks.max(1.0);
        (flops, rates.map(|_| time.times(filling)))
    }

    /// The weights that `tokens` tokens touch.
    fn read_bytes(&self, weights: &Weights, tokens: f64) -> f64 {
        let touched =
            self.scenario.model.experts.map_or(1.0, |experts| (tokens * experts.per_token / experts.count).min(1.0));
        weights.stored - weights.stored_experts * (1.0 - touched)
    }

    /// Decoding reads the weights and the cache once a token, stage after stage.
    fn seconds_per_token(&self, pass: &Pass) -> Option<f64> {
        let Scenario { batch, length, .. } = *self.scenario;
        let layers: Vec<usize> = (0..self.kind_of.len()).collect();
        let weights: f64 = self.kind_of.iter().map(|&kind| self.read_bytes(&pass.layers[kind].0.weights, batch)).sum();
        Some((weights + pass.head.0.weights.stored + self.kv_cache(&layers, length)) / Rates::of(self.scenario)?.bytes)
    }
}
