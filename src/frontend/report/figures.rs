//! An estimate's figures, each with its formula.

use serde::{Deserialize, Serialize};

use super::{percent_or_unknown, time_or_unknown};
use crate::api::{Longest, Resolved};
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, duration, figure, flops, percent, roughly, several};
use crate::estimator::cost::{Estimate, MemoryPart, TimePart};
use crate::estimator::plan::{Assessment, Candidate, Reach};
use crate::estimator::scenario::{Mode, Scenario, Trainer};

/// A figure, and the formula that gives it with the numbers filled in.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Figure {
    pub key: String,
    pub label: String,
    pub value: Option<f64>,
    pub text: String,
    pub formula: String,
}

fn shown(key: &str, label: &str, value: Option<f64>, text: String, formula: String) -> Figure {
    Figure { key: key.into(), label: label.into(), value, text, formula }
}

fn in_seconds(key: &str, label: &str, seconds: Option<f64>, formula: String) -> Figure {
    shown(key, label, seconds, time_or_unknown(seconds), formula)
}

fn in_tokens(key: &str, label: &str, tokens: Option<f64>, formula: String) -> Figure {
    shown(
        key,
        label,
        tokens,
        tokens.map_or("no length will do".into(), |tokens| format!("{} tokens", count(tokens))),
        formula,
    )
}

/// All of them.
pub fn figures(run: &Resolved, assessment: &Assessment, unit: Unit) -> Vec<Figure> {
    let figures = FigureSheet::of(&assessment.candidate, unit);
    let own = assessment.reach.map_or_else(|| figures.of_training(), |reach| figures.of_prefill(reach));
    let reach = [Some(figures.longest(run.longest())), run.most_users().map(|most| figures.most_users(most))];
    [figures.peak(), figures.headroom()].into_iter().chain(reach.into_iter().flatten()).chain(own).collect()
}

pub struct FigureSheet<'a> {
    candidate: &'a Candidate,
    scenario: &'a Scenario,
    estimate: &'a Estimate,
    unit: Unit,
}

impl<'a> FigureSheet<'a> {
    pub fn of(candidate: &'a Candidate, unit: Unit) -> Self {
        Self { candidate, scenario: &candidate.scenario, estimate: candidate.estimate(), unit }
    }

    fn bytes(&self, bytes: f64) -> String {
        self.unit.bytes(bytes)
    }

    fn in_bytes(&self, key: &str, label: &str, bytes: f64, formula: String) -> Figure {
        shown(key, label, Some(bytes.round()), self.bytes(bytes), formula)
    }

    pub fn peak(&self) -> Figure {
        let memory = self.estimate.memory();
        let parts = MemoryPart::ALL.iter().filter(|&&part| memory.peak[part] > 0.0);
        let parts: Vec<_> =
            parts.map(|&part| format!("{} {}", part.described(), self.bytes(memory.peak[part]))).collect();
        let formula = format!("{}, {}", parts.join(" + "), memory.moment.described());
        self.in_bytes("peak_bytes", "Peak", self.estimate.peak_bytes(), formula)
    }

    pub fn headroom(&self) -> Figure {
        let estimate = self.estimate;
        let [capacity, reserve, peak] =
            [estimate.capacity_bytes, estimate.reserve_bytes(), estimate.peak_bytes()].map(|bytes| self.bytes(bytes));
        let of_allocator = match estimate.allocator_bytes() {
            0.0 => String::new(),
            bytes => format!(" (of which the allocator loses {})", self.bytes(bytes)),
        };
        let formula = format!("capacity {capacity} − reserve {reserve}{of_allocator} − peak {peak}");
        self.in_bytes("headroom_bytes", "Headroom", estimate.headroom_bytes(), formula)
    }

    pub fn tax(&self) -> Figure {
        let (tax, counting) = (self.estimate.tax_percent(), self.scenario.attention_flops.described());
        let [recompute, forward] = [self.estimate.recompute.total(), self.estimate.forward.total()].map(flops);
        let formula = format!("100 × recomputed {recompute} / forward {forward}; {counting}");
        shown("flop_tax", "FLOP tax", Some(tax), percent(tax), formula)
    }

    pub fn saved(&self) -> Figure {
        let tradeoff = &self.candidate.tradeoff;
        let formula = match self.scenario.mode {
            Mode::Training => {
                let before = tradeoff.baseline_held_bytes;
                let [before, now] = [before, before - tradeoff.difference_bytes].map(|bytes| self.bytes(bytes));
                format!("kept with no recomputation {before} − kept now {now}")
            }
            Mode::Prefill => format!(
                "spared by chunking {} + freed by eviction {}",
                self.bytes(tradeoff.spared_by_chunking_bytes()),
                self.bytes(self.estimate.serving.freed_bytes)
            ),
        };
        let formula = if tradeoff.difference_bytes < 0.0 { format!("the larger of 0 and {formula}") } else { formula };
        self.in_bytes("saved_bytes", "Memory saved", tradeoff.saved_bytes(), formula)
    }

    pub fn step(&self) -> Figure {
        in_seconds("step_seconds", "Step, roughly", self.estimate.seconds(), self.time_formula())
    }

    fn time_formula(&self) -> String {
        self.estimate.time.map_or("unknown, without the GPU's rate and bandwidth for this precision".into(), |time| {
            let parts = TimePart::ALL.iter().filter(|&&part| time[part] > 0.0);
            parts.map(|&part| format!("{} {}", part.described(), duration(time[part]))).collect::<Vec<_>>().join(" + ")
        })
    }

    /// In training, of all the GPUs together.
    pub fn speed(&self) -> Figure {
        let (tokens, seconds) = (self.scenario.tokens_per_step(), self.estimate.seconds());
        let rate = seconds.map(|seconds| tokens / seconds);
        let text = rate.map_or("unknown".into(), |rate| format!("{} tokens/s", roughly(rate)));
        let formula = format!("{} tokens a step / {}", count(tokens), time_or_unknown(seconds));
        shown(
            "tokens_per_second",
            "Speed, roughly",
            rate,
            text,
            if rate.is_some() { formula } else { self.time_formula() },
        )
    }

    pub fn time_tax(&self) -> Figure {
        let (tradeoff, tax) = (&self.candidate.tradeoff, self.candidate.tradeoff.time_tax_percent());
        let [now, before] =
            [self.estimate.seconds(), tradeoff.baseline_time.map(|time| time.seconds())].map(time_or_unknown);
        let formula = format!("100 × (step {now} / step with no recomputation {before} − 1), as if that fitted");
        shown("time_tax_percent", "Time tax, roughly", tax, percent_or_unknown(tax), formula)
    }

    /// MFU, and what a billion tokens take. None where the time is unknown.
    pub fn economy(&self) -> Vec<Figure> {
        let (scenario, Some(speed)) = (self.scenario, self.candidate.throughput()) else { return Vec::new() };
        let (hours, rate) = (speed.gpu_hours_per_billion_tokens, roughly(speed.tokens_per_second));
        let mfu = format!(
            "100 × {} on each GPU, with nothing computed twice / {} / the GPU's {} TFLOP/s",
            flops(speed.model_flops),
            time_or_unknown(self.estimate.seconds()),
            figure(scenario.gpu.tflops.unwrap_or(0.0))
        );
        let gpu_hours = format!("{} × 10⁹ / {rate} tokens/s / 3,600 s", several(scenario.world_size() as usize, "GPU"));
        let cost = speed.cost_per_billion_tokens.zip(scenario.price_per_gpu_hour).map(|(cost, price)| {
            let formula = format!("{} GPU-hours × your price of {price}", figure(hours));
            shown("cost_per_billion_tokens", "Cost of a billion tokens, roughly", Some(cost), figure(cost), formula)
        });
        let figures = [
            shown(
                "mfu_percent",
                "Model FLOPs utilisation (MFU)",
                Some(speed.mfu_percent),
                percent(speed.mfu_percent),
                mfu,
            ),
            shown(
                "gpu_hours_per_billion_tokens",
                "GPU-hours for a billion tokens",
                Some(hours),
                figure(hours),
                gpu_hours,
            ),
        ];
        let job = scenario.training_tokens.zip(self.candidate.total_hours()).map(|(tokens, hours)| {
            let formula = format!("{} tokens / {rate} tokens/s", count(tokens));
            shown("total_hours", "The whole job, roughly", Some(hours), duration(3600.0 * hours), formula)
        });
        let total = self.candidate.total_cost().zip(scenario.price_per_gpu_hour).map(|(cost, price)| {
            let formula =
                format!("its hours × {} × your price of {price}", several(scenario.world_size() as usize, "GPU"));
            shown("total_cost", "Its cost, roughly", Some(cost), roughly(cost), formula)
        });
        figures.into_iter().chain(cost).chain(job).chain(total).collect()
    }

    pub fn first_token(&self) -> Figure {
        let chunks = several(self.estimate.serving.chunks.ceil() as usize, "chunk");
        let formula = format!("{}, in {chunks}", self.time_formula());
        in_seconds("first_token_seconds", "First token, roughly", self.estimate.seconds(), formula)
    }

    pub fn decoding(&self) -> Figure {
        let rate = self.candidate.decoded_tokens_per_second();
        let text = rate.map_or("unknown".into(), |rate| format!("{} tokens/s", roughly(rate)));
        let formula = format!(
            "1 / {}, in which a step reads the weights and every user's cache, and runs each layer's small kernels",
            time_or_unknown(self.estimate.serving.decoding_seconds)
        );
        shown("decoded_tokens_per_second", "Decoding for each user, roughly", rate, text, formula)
    }

    pub fn most_users(&self, most: f64) -> Figure {
        let each = self.bytes(self.estimate.memory().held_bytes / self.scenario.micro_batch);
        let formula = format!("the most that fit, where each takes {each} of cache on each GPU of its copy");
        shown("most_sequences", "Users at this length", Some(most), count(most), formula)
    }

    pub fn longest(&self, longest: Option<Longest>) -> Figure {
        let tokens = longest.map(|longest| longest.tokens);
        let [usable, roomy] = [self.scenario.usable_bytes(), self.scenario.roomy_bytes()];
        let [usable, margin] = [usable, usable - roomy].map(|bytes| self.bytes(bytes));
        let peak = if self.scenario.needs_replay() { "peak, with what the allocator loses," } else { "peak" };
        let formula = format!("the last length whose {peak} is within the usable {usable} − a margin of {margin}");
        match self.scenario.mode {
            Mode::Training => in_tokens("longest_context_tokens", "Longest context", tokens, formula),
            Mode::Prefill => in_tokens("longest_prompt_tokens", "Longest prompt", tokens, formula),
        }
    }

    fn of_training(&self) -> Vec<Figure> {
        let (estimate, memory) = (self.estimate, self.estimate.memory());
        let [layers, others] =
            [memory.layer_bytes, memory.held_bytes - memory.layer_bytes].map(|bytes| self.bytes(bytes));
        let kept = format!("after the forward pass: layers {layers} + loss and shared tensors {others}");
        let [recompute, forward, backward] =
            [estimate.recompute.total(), estimate.forward.total(), estimate.backward_flops].map(flops);
        let (extra, extra_formula) = (
            estimate.extra_step_flops_percent(),
            format!("100 × recomputed {recompute} / (forward {forward} + backward {backward})"),
        );
        let [rebuilt, offloaded] = [estimate.rebuilt_bytes, estimate.offloaded_bytes].map(|bytes| self.bytes(bytes));
        let moved = format!("recomputed tensors {rebuilt} + sent to the host {offloaded}, for each micro-batch");
        let mut figures = vec![
            self.in_bytes("held_bytes", "Kept for the backward pass", memory.held_bytes, kept),
            self.saved(),
            self.tax(),
            shown(
                "extra_step_flops_percent",
                "Extra FLOPs in a whole step",
                Some(extra),
                percent(extra),
                extra_formula,
            ),
            self.in_bytes("moved_bytes", "Written again or offloaded", estimate.moved_bytes(), moved),
            self.step(),
            self.time_tax(),
            self.speed(),
        ];
        figures.extend(self.economy());

        if estimate.host_bytes() > 0.0 {
            let [state, inputs] =
                [estimate.host_state_bytes(), estimate.host_activation_bytes()].map(|bytes| self.bytes(bytes));
            let formula =
                format!("weights, gradients and optimizer state {state} + layer inputs {inputs}, for each GPU");
            figures.push(self.in_bytes("host_bytes", "Host memory", estimate.host_bytes(), formula));
        }
        figures
    }

    fn of_prefill(&self, reach: Reach) -> Vec<Figure> {
        let (scenario, estimate, memory, serving) =
            (self.scenario, self.estimate, self.estimate.memory(), self.estimate.serving);
        let cache = format!(
            "what decoding needs, each layer trimmed to its window; {} holds {} after prefill",
            if scenario.trainer == Trainer::Sglang { scenario.trainer.name() } else { scenario.stack.name() },
            self.bytes(memory.held_bytes)
        );
        let decoding = "(the active weights + the cache) / the GPU's bandwidth: a lower bound".into();
        let mut figures = vec![
            self.in_bytes("kv_cache_bytes", "KV cache", memory.kv_cache_bytes, cache),
            self.first_token(),
            self.decoding(),
            in_seconds("per_token_seconds", "Each later token, at best", serving.seconds_per_token, decoding),
            self.saved(),
        ];
        if scenario.evicted_fraction > 0.0 {
            let (share, work) = (percent(100.0 * scenario.evicted_fraction), flops(estimate.recompute.total()));
            let formula = format!("the last {share} of the prompt goes through the layers again: {work}");
            figures.push(in_seconds("resume_seconds", "Added on resuming", serving.resume_seconds, formula));
        }
        if let Some(budget) = scenario.latency_budget_ms.filter(|_| estimate.time.is_some()) {
            let formula =
                format!("the last length whose first token comes within {}", time_or_unknown(Some(budget / 1000.0)));
            figures.push(in_tokens(
                "longest_within_budget_tokens",
                "Longest in time",
                reach.longest_in_time_tokens,
                formula,
            ));
            let prompts = reach.prompts_in_time;
            let formula =
                "the most that can be sent at once and all get their first token in time, memory aside".into();
            let text = prompts.map_or("unknown".into(), count);
            figures.push(shown("prompts_within_latency_budget", "Prompts in time", prompts, text, formula));
        }
        figures.extend(self.economy());
        figures.push(self.tax());
        figures
    }
}
