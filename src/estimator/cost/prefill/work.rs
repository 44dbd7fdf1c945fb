//! The FLOPs and time of a prompt, scaled up from one chunk's pass.

use super::caches::Caches;
use super::pass::Pass;

use crate::estimator::cost::graph::{FlopsScale, Graph, Op, OpKind, Role, TokenSpan};
use crate::estimator::cost::operators::cached_tokens;
use crate::estimator::cost::time::{Clock, Collective, ProcessGroup, Rates, Time, TimePart, Work};
use crate::estimator::cost::walk::{FlopsByPart, Walked, forward_work};
use crate::estimator::kernels::CacheLayout;
use crate::estimator::model::Mask;
use crate::estimator::scenario::{Attention, Counting, Logits};
use crate::estimator::trainers;

/// What it takes to read some tokens.
pub struct Prompt<'a> {
    pass: &'a Pass<'a>,
    pub flops: FlopsByPart,
    /// Of all the stages, one after another.
    time: Time,
    rates: Option<Rates>,
    /// The passes of every sequence.
    chunks: f64,
    /// How many times the typical pass's tokens are read; and the same without the padding of context parallel.
    passes: f64,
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
pub fn of_prompt<'a>(pass: &'a Pass, caches: &Caches) -> Prompt<'a> {
    let mut prompt = of_layers(pass, caches, 0.0);
    let projection = pass.embedding.profile.forward.total() * prompt.unpadded_passes;
    prompt.flops.mlp += projection / pass.scenario.gpus_per_micro_batch();
    prompt.spend(prompt.passes, operators(&pass.embedding.graph).map(|(_, work)| work));

    let (Walked { graph, profile }, has_all) = (&pass.head, pass.scenario.logits == Logits::All);
    let times = if has_all { prompt.unpadded_passes } else { prompt.chunks };
    prompt.flops.head += profile.forward.total() * times * (1.0 / pass.scenario.gpus_per_micro_batch());
    // For the last position alone, only reading the head takes time. The graph's rows may be all that vLLM has room for.
    let last_only = |work| if has_all { work } else { Work { bytes: 0.0, exchanges: &[], ..work } };
    prompt.spend(times, operators(graph).map(|(_, work)| last_only(work)));
    prompt
}

/// The layers alone, from token `from` on.
pub fn of_layers<'a>(pass: &'a Pass, caches: &Caches, from: f64) -> Prompt<'a> {
    let (scenario, TokenSpan { sequences, queries, past, .. }) = (pass.scenario, pass.span);
    let (length, chunk, context) = (scenario.sequence_length, pass.chunks.tokens, scenario.context_parallel);
    let (share, groups) = (1.0 / scenario.gpus_per_micro_batch(), scenario.micro_batch / sequences);
    let (passes, kernels) = ((length - from) / queries * groups, trainers::kernels(scenario));
    let mut prompt = Prompt {
        pass,
        flops: FlopsByPart::default(),
        time: Time::default(),
        rates: Rates::of(scenario, &kernels),
        chunks: Totals::of(from, length, chunk, Mask::Causal).chunks * groups,
        passes,
        unpadded_passes: passes * queries / ((queries / context).ceil() * context),
    };
    if passes == 0.0 {
        return prompt;
    }
    let counted = |totals: &Totals| match scenario.attention_flops {
        Counting::Dense => totals.dense_pairs,
        Counting::Causal => totals.causal_pairs,
    };
    for (kind, Walked { graph, .. }) in pass.kinds.iter().enumerate() {
        let (mask, layers) =
            (scenario.layers().kinds()[kind].mask().unwrap_or(Mask::Causal), scenario.layers().count_of(kind) as f64);
        let totals = |mask| (Totals::of(from, length, chunk, mask), Totals::of(past, past + queries, chunk, mask));
        let ((all, one), (all_causal, one_causal)) = (totals(mask), totals(Mask::Causal));
        let unpadded_passes = prompt.unpadded_passes;
        // How many times its FLOPs in the typical pass an operator has in all.
        let scale = |op: &Op| match op.flops_scale {
            FlopsScale::Queries => unpadded_passes,
            FlopsScale::Keys => groups * all.keys / one.keys,
            FlopsScale::Pairs => groups * counted(&all) / counted(&one),
            FlopsScale::AllPairs => groups * counted(&all_causal) / counted(&one_causal),
        };
        for op in graph.ops.iter().filter(|op| op.flops > 0.0) {
            prompt.flops.add_at(op.place, op.flops * scale(op) * layers * share);
        }

        let masked = scenario.attention == Attention::Eager
            || graph.given.iter().any(|&id| graph[id].role == Role::Mask)
            || scenario.attention == Attention::Sdpa && mask.shared().is_none();
        let visited = if masked { all.dense_pairs } else { all.causal_pairs } / counted(&all).max(1.0);
        let pages = if kernels.cache == CacheLayout::Paged { all.keys * caches.bytes_per_token(kind) } else { 0.0 };
        let touched = touched_share(pass, kind, sequences * queries);
        let average = |(op, work): (&Op, Work<'a>)| Work {
            flops: op.flops / op.timing.gpus * scale(op) / passes
                * if op.flops_scale == FlopsScale::Pairs { visited } else { 1.0 },
            bytes: work.bytes + if op.kind == OpKind::FusedAttention { pages / passes } else { 0.0 },
            weight_bytes: work.weight_bytes * if op.routed { touched } else { 1.0 },
            ..work
        };
        prompt.spend(passes * layers, operators(graph).map(average));
    }
    prompt
}

pub fn operators(graph: &Graph) -> impl Iterator<Item = (&Op, Work<'_>)> {
    graph.ops.iter().map(|op| (op, forward_work(graph, op)))
}

/// A few tokens reach only some of the experts.
pub fn touched_share(pass: &Pass, kind: usize, tokens: f64) -> f64 {
    let experts = pass.scenario.layers().kinds()[kind].experts();
    experts.map_or(1.0, |experts| (tokens * experts.per_token / experts.count).min(1.0))
}

impl Prompt<'_> {
    /// Adds a block that runs so many times.
    fn spend<'w>(&mut self, times: f64, block: impl Iterator<Item = Work<'w>>) {
        let Some(rates) = &self.rates else { return };
        let mut clock = Clock::new(rates);
        block.for_each(|work| clock.run(&work));
        self.time = self.time + clock.finish() * times;
    }

    pub fn time(&self) -> Option<Time> {
        let (stages, stream) = (self.pass.scenario.pipeline_parallel, &self.pass.embedding.graph);
        let sending =
            self.passes * self.rates?.exchanging(ProcessGroup::Pipeline, Collective::Send, stream[stream.output].bytes);
        let stage = (self.time * (1.0 / stages)).with(TimePart::Pipeline, sending);
        // The first chunk must pass every other stage before the pipeline is full.
        Some(stage.with(TimePart::Pipeline, stage.seconds() * (stages - 1.0) / self.chunks.max(1.0)))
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
