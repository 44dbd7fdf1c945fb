//! When nothing fits: the smallest changes after which something does.

use super::{leanest, longest_context};
use crate::cost;
use crate::model::gpu::{self, Gpu};
use crate::quantity::print::count;
use crate::scenario::{Attention, Lora, Mode, Optimizer, Precision, Scenario, Stack, WeightType};

pub struct Remedy {
    pub label: String,
    pub scenario: Scenario,
}

const MOST_GPUS: u32 = 4096;

pub fn remedies(scenario: &Scenario) -> Vec<Remedy> {
    let mut search = Search { scenario, found: Vec::new() };
    match scenario.mode {
        Mode::Training => search.training(),
        Mode::Prefill => search.prefill(),
    }
    search.either_mode();
    search.found
}

struct Search<'a> {
    scenario: &'a Scenario,
    found: Vec<Remedy>,
}

fn can_fit(scenario: &Scenario) -> bool {
    scenario.layout_divides() && cost::estimate(&leanest(scenario)).fits()
}

impl Search<'_> {
    fn attempt(&mut self, label: &str, change: &dyn Fn(&mut Scenario)) -> bool {
        let scenario = self.scenario.changed(change);
        let helps = scenario != *self.scenario && can_fit(&scenario);
        if helps {
            self.found.push(Remedy { label: label.into(), scenario });
        }
        helps
    }

    /// Tries the sizes in order, and keeps the first that helps.
    fn first_size(
        &mut self,
        sizes: &mut dyn Iterator<Item = f64>,
        label: &dyn Fn(f64) -> String,
        change: &dyn Fn(&mut Scenario, f64),
    ) -> bool {
        for size in sizes {
            if self.attempt(&label(size), &|s| change(s, size)) {
                return true;
            }
        }
        false
    }

    fn training(&mut self) {
        let layout = self.scenario.layout;
        let offload_helps =
            self.attempt("Allow offloading layer inputs to the host", &|s| s.training.allow_offload = true);
        self.attempt("Allow the fused loss", &|s| s.training.allow_fused_loss = true);
        if self.scenario.training.optimizer == Optimizer::AdamwForeach {
            self.attempt("Use the fused AdamW", &|s| s.training.optimizer = Optimizer::Adamw);
        }

        let sharded = |s: &mut Scenario, size: f64| (s.layout.data, s.layout.zero_stage) = (size, 3);
        let sizes: Vec<f64> = (layout.data.max(2.0) as u32..=MOST_GPUS).map(f64::from).collect();
        let too_few = sizes
            .partition_point(|&size| !cost::estimate(&leanest(&self.scenario.changed(&|s| sharded(s, size)))).fits());
        let label = |size: f64| match layout.gpus_per_micro_batch() {
            1.0 => format!("FSDP (ZeRO 3) over {} data-parallel GPUs", count(size)),
            each => format!("FSDP (ZeRO 3) with data parallel {}, on {} GPUs", count(size), count(size * each)),
        };
        self.first_size(&mut sizes[too_few..].iter().copied().take(64), &label, &sharded);

        // First on the GPUs that are there already, then on more.
        let gpus = layout.data * layout.context;
        let split = |s: &mut Scenario, size: f64| {
            (s.layout.context, s.layout.data, s.layout.zero_stage) = (size, (gpus / size).ceil(), 3);
        };
        let label = |size: f64| {
            let total = (size * (gpus / size).ceil()).max(layout.expert) * layout.tensor * layout.pipeline;
            format!("Context parallel {size} with FSDP, on {} GPUs", count(total))
        };
        let length = self.scenario.length;
        let sizes =
            || (layout.context as u32 + 1..=MOST_GPUS).map(f64::from).filter(|size| length % size == 0.0).take(24);
        if self.first_size(&mut sizes(), &label, &split) && !offload_helps {
            let enough = self.found.last().map_or(0.0, |remedy| remedy.scenario.layout.context);
            let offloaded = |s: &mut Scenario, size: f64| {
                split(s, size);
                s.training.allow_offload = true;
            };
            self.first_size(
                &mut sizes().filter(|&size| size < enough),
                &|size| label(size) + ", and offloading",
                &offloaded,
            );
        }

        let lora = |s: &mut Scenario| {
            s.training.lora.get_or_insert(Lora { rank: 16.0, attention_only: false, dropout: 0.0 });
        };
        let _ = self.attempt("Train LoRA adapters of rank 16", &lora)
            || self.attempt("Train LoRA adapters over nf4 weights", &|s| {
                lora(s);
                s.weight_type = Some(WeightType::Nf4);
            });
    }

    fn prefill(&mut self) {
        self.attempt("Keep the logits of the last position only", &|s| s.prefill.all_logits = false);
        let _ = self.attempt("Serve fp8 weights", &|s| s.weight_type = Some(WeightType::Fp8))
            || self.attempt("Serve nf4 weights", &|s| s.weight_type = Some(WeightType::Nf4));
        let mut sizes = (self.scenario.layout.tensor as u32 + 1..=128).map(f64::from);
        self.first_size(&mut sizes, &|size| format!("Tensor parallel over {size} GPUs"), &|s, size| {
            s.layout.tensor = size
        });
    }

    fn either_mode(&mut self) {
        let scenario = self.scenario;
        self.attempt("Use the flash attention kernel", &|s| s.attention = Attention::Flash);
        if scenario.precision != Precision::Fp16 && scenario.gpu.bf16 && scenario.stack != Stack::Megatron {
            self.attempt("Use plain bf16", &|s| s.precision = Precision::Bf16);
        }
        let mut batches =
            std::iter::successors(Some(scenario.batch), |batch| (*batch > 1.0).then(|| (batch / 2.0).floor())).skip(1);
        self.first_size(&mut batches, &|size| format!("A micro-batch of {size}"), &|s, size| s.batch = size);

        let mut capacity = scenario.gpu.vram_gib;
        let next = |above: f64| {
            gpu::PRESETS.iter().filter(|preset| preset.1 > 1.01 * above).min_by(|a, b| a.1.total_cmp(&b.1))
        };
        while let Some(gpu) = next(capacity).and_then(|preset| Gpu::preset(preset.0)) {
            capacity = gpu.vram_gib;
            if self.attempt(&format!("A larger GPU: {}", gpu.name), &|s| s.move_to(gpu.clone())) {
                break;
            }
        }
        let lean = leanest(scenario);
        if let Some(length) = longest_context(&lean, cost::estimate(&lean).headroom()) {
            self.attempt(&format!("A length of {} tokens", count(length)), &|s| s.length = length);
        }
    }
}
