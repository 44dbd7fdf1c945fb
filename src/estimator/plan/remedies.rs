//! When nothing fits: the smallest changes after which something does.

use super::reach::longest_context;
use super::search::leanest;
use crate::common::quantity::print::count;
use crate::estimator::cost;
use crate::estimator::gpu::{self, Gpu};
use crate::estimator::reading::{Warning, layout_divides, warnings};
use crate::estimator::scenario::{Attention, Logits, Mode, Optimizer, Precision, Scenario, Stack, WeightType};

pub struct Remedy {
    pub label: String,
    pub scenario: Scenario,
}

const MOST_GPUS: u32 = 4096;
/// A change that fits only with smaller chunks than this is too slow to suggest.
const LEAST_CHUNK_TOKENS: f64 = 256.0;

pub fn remedies(scenario: &Scenario) -> Vec<Remedy> {
    let mut search = Search { scenario, warnings: warnings(&leanest(scenario)), found: Vec::new() };
    match scenario.mode {
        Mode::Training => search.training(),
        Mode::Prefill => search.prefill(),
    }
    search.either_mode();
    search.found
}

struct Search<'a> {
    scenario: &'a Scenario,
    /// Those that the user's own choices bring.
    warnings: Vec<Warning>,
    found: Vec<Remedy>,
}

fn leanest_practical(scenario: &Scenario) -> Scenario {
    match scenario.mode {
        Mode::Training => leanest(scenario),
        Mode::Prefill => leanest(scenario).with_chunk(LEAST_CHUNK_TOKENS),
    }
}

fn can_fit(scenario: &Scenario) -> bool {
    cost::estimate(&leanest_practical(scenario)).fits()
}

/// Half of `size`, a quarter, and so on down to 1.
fn halves(size: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(size), |size| (*size > 1.0).then(|| (size / 2.0).floor())).skip(1)
}

impl Search<'_> {
    /// Keeps the change if a plan then fits and can run, and says whether it did.
    fn attempt(&mut self, label: &str, change: impl FnOnce(&mut Scenario)) -> bool {
        let scenario = self.scenario.changed(change);
        let is_new_refusal = |warning: &Warning| warning.is_refusal() && !self.warnings.contains(warning);
        let helps = scenario != *self.scenario
            && layout_divides(&scenario)
            && !warnings(&leanest(&scenario)).iter().any(is_new_refusal)
            && can_fit(&scenario);
        if helps {
            self.found.push(Remedy { label: label.into(), scenario });
        }
        helps
    }

    /// Tries the sizes in order, and keeps the first that helps.
    fn first_size(
        &mut self,
        mut sizes: impl Iterator<Item = f64>,
        label: impl Fn(f64) -> String,
        change: impl Fn(&mut Scenario, f64),
    ) -> Option<f64> {
        sizes.find(|&size| self.attempt(&label(size), |scenario| change(scenario, size)))
    }

    fn training(&mut self) {
        let offload_helps = self.attempt("Allow offloading layer inputs to the host", |s| s.allow_offload = true);
        self.attempt("Allow the fused loss", |s| s.allow_fused_loss = true);
        self.first_size(
            halves(self.scenario.loss_chunk_tokens).take_while(|&tokens| tokens >= LEAST_CHUNK_TOKENS),
            |tokens| format!("Loss chunks of {} tokens", count(tokens)),
            |s, tokens| s.loss_chunk_tokens = tokens,
        );
        if self.scenario.optimizer == Optimizer::AdamwForeach {
            self.attempt("Use the fused AdamW", |s| s.optimizer = Optimizer::Adamw);
        }
        self.fsdp();
        self.context_parallel(offload_helps);

        let lora = |s: &mut Scenario| s.lora_rank = s.lora_rank.or(Some(16.0));
        if !self.attempt("Train LoRA adapters of rank 16", lora) {
            self.attempt("Train LoRA adapters over nf4 weights", |s| {
                lora(s);
                s.weight_dtype = Some(WeightType::Nf4);
            });
        }
    }

    fn fsdp(&mut self) {
        let scenario = self.scenario;
        let sharded = |s: &mut Scenario, size: f64| (s.data_parallel, s.zero_stage) = (size, 3);
        let sizes: Vec<f64> = (scenario.data_parallel.max(2.0) as u32..=MOST_GPUS).map(f64::from).collect();
        let too_few = sizes.partition_point(|&size| !can_fit(&scenario.changed(|s| sharded(s, size))));
        let label = |size: f64| match scenario.gpus_per_micro_batch() {
            1.0 => format!("FSDP (ZeRO 3) over {} data-parallel GPUs", count(size)),
            each => format!("FSDP (ZeRO 3) with data parallel {}, on {} GPUs", count(size), count(size * each)),
        };
        self.first_size(sizes[too_few..].iter().copied().take(64), label, sharded);
    }

    /// First on the GPUs that are there already, then on more.
    fn context_parallel(&mut self, offload_helps: bool) {
        let scenario = self.scenario;
        let gpus = scenario.data_parallel * scenario.context_parallel;
        let split = |s: &mut Scenario, size: f64| {
            (s.context_parallel, s.data_parallel, s.zero_stage) = (size, (gpus / size).ceil(), 3)
        };
        let label = |size: f64| {
            format!("Context parallel {size} with FSDP, on {} GPUs", count(scenario.changed(|s| split(s, size)).gpus()))
        };
        let sizes = (scenario.context_parallel as u32 + 1..=MOST_GPUS).map(f64::from);
        let sizes = sizes.filter(|size| scenario.sequence_length % size == 0.0).take(24);
        if let Some(enough) = self.first_size(sizes.clone(), label, split).filter(|_| !offload_helps) {
            let offloaded = |s: &mut Scenario, size: f64| {
                split(s, size);
                s.allow_offload = true;
            };
            self.first_size(sizes.filter(|&size| size < enough), |size| label(size) + ", and offloading", offloaded);
        }
    }

    fn prefill(&mut self) {
        self.attempt("Keep the logits of the last position only", |s| s.logits = Logits::Last);
        if !self.attempt("Serve fp8 weights", |s| s.weight_dtype = Some(WeightType::Fp8)) {
            self.attempt("Serve nf4 weights", |s| s.weight_dtype = Some(WeightType::Nf4));
        }
        self.first_size(
            (self.scenario.tensor_parallel as u32 + 1..=128).map(f64::from),
            |size| format!("Tensor parallel over {size} GPUs"),
            |s, size| s.tensor_parallel = size,
        );
    }

    fn either_mode(&mut self) {
        let scenario = self.scenario;
        self.attempt("Use the flash attention kernel", |s| s.attention = Attention::Flash);
        if scenario.precision != Precision::Fp16 && scenario.stack != Stack::Megatron {
            self.attempt("Use plain bf16", |s| s.precision = Precision::Bf16);
        }
        self.first_size(
            halves(scenario.micro_batch),
            |size| format!("A micro-batch of {size}"),
            |s, size| s.micro_batch = size,
        );
        self.larger_gpu();
        let lean = leanest_practical(scenario);
        if let Some(length) = longest_context(&lean, cost::estimate(&lean).headroom_bytes()) {
            self.attempt(&format!("A length of {} tokens", count(length)), |s| s.sequence_length = length);
        }
    }

    fn larger_gpu(&mut self) {
        let mut larger: Vec<&Gpu> =
            gpu::presets().filter(|gpu| gpu.vram_gib > 1.01 * self.scenario.gpu.vram_gib).collect();
        larger.sort_by(|one, other| one.vram_gib.total_cmp(&other.vram_gib));
        for gpu in larger {
            if self.attempt(&format!("A larger GPU: {}", gpu.name), |s| *s = s.on_gpu(gpu)) {
                return;
            }
        }
    }
}
