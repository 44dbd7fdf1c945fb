//! When nothing fits, or in prefill nothing is in time: the smallest changes after which something does.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::faults::faults;
use super::layouts::MOST_GPUS;
use super::levers::{self, LEVERS, Lever};
use super::reach::{longest_context, longest_within_latency};
use super::search::{LEAST_CHUNK_TOKENS, has_plan, leanest, roomiest};
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, several};
use crate::common::words::{capitalised, listed};
use crate::estimator::cost;
use crate::estimator::gpu::{self, Gpu};
use crate::estimator::reading::layout_divides;
use crate::estimator::scenario::{Attention, Logits, Loss, Mode, Precision, Scenario, WeightType};

pub struct Remedy {
    label: String,
    /// What each GPU then needs on the host, where the change moves the model's state there.
    host_bytes: Option<f64>,
    pub scenario: Scenario,
    /// No layout on fewer GPUs will do.
    pub has_fewest_gpus: bool,
}

impl Remedy {
    pub fn described(&self, unit: Unit) -> String {
        let host = self.host_bytes.map(|bytes| format!(" ({} of host memory for each GPU)", unit.bytes(bytes)));
        self.label.clone() + &host.unwrap_or_default()
    }
}

/// A shorter length than this is another task, unless it is at least half of the one asked for.
const LEAST_LENGTH: f64 = 1024.0;
const MOST_COMBINATIONS: usize = 3;

/// `fewest` is the run on the fewest GPUs that will do, if any number does.
pub fn remedies(scenario: &Scenario, fewest: Option<Scenario>) -> Vec<Remedy> {
    let mut search = Search { scenario, faults: faults(&leanest(scenario)), found: Vec::new() };
    match scenario.mode {
        Mode::Training => search.training(),
        Mode::Prefill => search.prefill(),
    }
    search.either_mode();
    if let Some(fewest) = fewest {
        search.on_fewest_gpus(fewest);
    }
    search.found
}

struct Search<'a> {
    scenario: &'a Scenario,
    /// Those that the user's own choices bring.
    faults: Vec<String>,
    found: Vec<Remedy>,
}

/// With the keys of the layout search brought into line with its sizes.
fn searchable(scenario: Scenario) -> Scenario {
    scenario.changed(|s| {
        s.gpus = s.gpus.map(|_| scenario.world_size());
        s.global_batch_tokens = s.global_batch_tokens.filter(|&tokens| tokens == scenario.tokens_per_step());
    })
}

/// Half of `size`, a quarter, and so on down to 1.
fn halves(size: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(size), |size| (*size > 1.0).then(|| (size / 2.0).floor())).skip(1)
}

impl Search<'_> {
    fn adds_no_fault(&self, scenario: &Scenario) -> bool {
        faults(scenario).iter().all(|fault| self.faults.contains(fault))
    }

    /// Whether a plan then fits, and its text starts it.
    fn helps(&self, scenario: &Scenario) -> bool {
        scenario != self.scenario
            && layout_divides(scenario)
            && has_plan(scenario)
            && self.adds_no_fault(&roomiest(scenario))
    }

    /// Keeps the change if it helps, and says whether it does.
    fn attempt(&mut self, label: &str, change: impl FnOnce(&mut Scenario)) -> bool {
        let scenario = self.scenario.changed(change);
        let helps = self.helps(&scenario);
        if helps {
            let moves_state = scenario.has_optimizer_on_host() && !self.scenario.has_optimizer_on_host();
            let host_bytes = moves_state.then(|| cost::estimate(&leanest(&scenario)).host_bytes());
            self.found.push(Remedy {
                label: capitalised(label),
                host_bytes,
                scenario: searchable(scenario),
                has_fewest_gpus: false,
            });
        }
        helps
    }

    /// It comes before the changes that take more GPUs, unless one of the changes to the layout is that layout.
    fn on_fewest_gpus(&mut self, scenario: Scenario) {
        let (gpus, layout) = (scenario.world_size(), scenario.describe_layout());
        let is_it = |remedy: &&mut Remedy| {
            remedy.scenario.describe_layout() == layout && self.scenario.describe_layout() != layout
        };
        if let Some(remedy) = self.found.iter_mut().find(is_it) {
            remedy.has_fewest_gpus = true;
            return remedy.label += ", the fewest GPUs that will do";
        }
        let label = match gpus == self.scenario.world_size() {
            true => format!("Another layout on these GPUs: {layout}"),
            false => format!("{}, the fewest that will do: {layout}", several(gpus as usize, "GPU")),
        };
        let takes_more = |remedy: &Remedy| remedy.scenario.world_size() > gpus.max(self.scenario.world_size());
        let place = self.found.iter().position(takes_more).unwrap_or(self.found.len());
        self.found.insert(place, Remedy { label, host_bytes: None, scenario, has_fewest_gpus: true });
    }

    fn pull(&mut self, levers: &[&Lever]) -> bool {
        let label = listed(&levers.iter().map(|lever| lever.label).collect::<Vec<_>>(), "and");
        self.attempt(&label, |scenario| levers.iter().for_each(|lever| (lever.pull)(scenario)))
    }

    /// Each lever that is enough alone. Then, of the others, the mildest pairs that are; or else as many as it takes.
    fn levers(&mut self) {
        let scenario = self.scenario;
        let is_usable = |lever: &&Lever| {
            let pulled = scenario.changed(lever.pull);
            pulled != *scenario && self.adds_no_fault(&leanest(&pulled))
        };
        let usable: Vec<&Lever> = LEVERS.iter().filter(is_usable).collect();
        let weak: Vec<&Lever> = usable.into_iter().filter(|lever| !self.pull(&[lever])).collect();
        let pairs = weak
            .iter()
            .enumerate()
            .flat_map(|(index, &second)| weak[..index].iter().map(move |&first| [first, second]));
        pairs.filter(|pair| self.pull(pair)).take(MOST_COMBINATIONS).for_each(drop);
        if self.found.is_empty() {
            self.fewest_of(weak);
        }
    }

    /// Takes levers until a plan fits, and then drops each that it can do without, the harshest first.
    fn fewest_of(&mut self, mut levers: Vec<&Lever>) {
        let helps =
            |levers: &[&Lever]| self.helps(&self.scenario.changed(|s| levers.iter().for_each(|lever| (lever.pull)(s))));
        let Some(enough) = (1..=levers.len()).find(|&count| helps(&levers[..count])) else { return };
        levers.truncate(enough);
        for index in (0..enough).rev() {
            let fewer = [&levers[..index], &levers[index + 1..]].concat();
            if helps(&fewer) {
                levers = fewer;
            }
        }
        self.pull(&levers);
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
        self.levers();
        let offload_helps = self.helps(&self.scenario.changed(|s| s.allow_offload = true));
        if let Some(chunk) = self.scenario.loss_chunk_tokens.filter(|_| self.scenario.loss != Loss::Fused) {
            self.first_size(
                halves(chunk).take_while(|&tokens| tokens >= LEAST_CHUNK_TOKENS),
                |tokens| format!("Loss chunks of {} tokens", count(tokens)),
                |s, tokens| s.loss_chunk_tokens = Some(tokens),
            );
        }
        self.fsdp();
        self.context_parallel(offload_helps);

        let lora = |s: &mut Scenario| s.lora_rank = Some(16.0);
        if self.scenario.lora_rank.is_none() && !self.attempt("Train LoRA adapters of rank 16", lora) {
            self.attempt("Train LoRA adapters over nf4 weights", |s| {
                lora(s);
                levers::nf4(s);
            });
        }
    }

    fn fsdp(&mut self) {
        let scenario = self.scenario;
        let sharded = |s: &mut Scenario, size: f64| {
            (s.data_parallel, s.zero_stage) = (size, 3);
            levers::with_deepspeeds_precision(s);
        };
        let name = if scenario.changed(|s| sharded(s, 2.0)).uses_fsdp() { "FSDP (ZeRO 3)" } else { "ZeRO 3" };
        let sizes: Vec<f64> = (scenario.data_parallel.max(2.0) as u32..=MOST_GPUS).map(f64::from).collect();
        let too_few = sizes.partition_point(|&size| !has_plan(&scenario.changed(|s| sharded(s, size))));
        let label = |size: f64| match scenario.gpus_per_micro_batch() {
            1.0 => format!("{name} over {} data-parallel GPUs", count(size)),
            each => format!("{name} with data parallel {}, on {} GPUs", count(size), count(size * each)),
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
            format!(
                "Context parallel {size} with FSDP, on {} GPUs",
                count(scenario.changed(|s| split(s, size)).world_size())
            )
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
        self.attempt("Use the flash attention kernel", |s| s.attention = Attention::Flash);
        if self.scenario.precision != Precision::Fp16 {
            self.attempt("Use plain bf16", |s| s.precision = Precision::Bf16);
        }
        self.attempt("Keep the logits of the last position only", |s| s.logits = Logits::Last);
        if !self.attempt("Serve fp8 weights", |s| s.weight_dtype = Some(WeightType::Fp8)) {
            self.attempt("Serve nf4 weights", |s| s.weight_dtype = Some(WeightType::Nf4));
        }
        let groups = self.scenario.world_size() / self.scenario.tensor_parallel;
        self.first_size(
            (self.scenario.tensor_parallel as u32 + 1..=128).map(f64::from),
            |size| match groups {
                1.0 => format!("Tensor parallel over {size} GPUs"),
                _ => format!("Tensor parallel {size}, on {} GPUs", count(size * groups)),
            },
            |s, size| s.tensor_parallel = size,
        );
    }

    fn either_mode(&mut self) {
        let scenario = self.scenario;
        self.first_size(
            halves(scenario.micro_batch),
            |size| format!("A micro-batch of {size}"),
            |s, size| s.micro_batch = size,
        );
        self.other_gpu();
        let lean = roomiest(scenario);
        let reach = |run: &Scenario| {
            let estimate = cost::estimate(run);
            let in_memory = longest_context(run, estimate.headroom_bytes())?;
            let is_timed = estimate.time.and(estimate.budget_seconds).is_some();
            Some(if is_timed { in_memory.min(longest_within_latency(run, &estimate)?) } else { in_memory })
        };
        // Under a latency budget the run as it is may go further, since its chunks are larger.
        let runs = [&lean].into_iter().chain(scenario.latency_budget_ms.map(|_| scenario));
        let longest = runs.filter_map(reach).reduce(f64::max);
        let is_useful = |length: &f64| *length >= LEAST_LENGTH.min(scenario.sequence_length / 2.0);
        if let Some(length) = longest.filter(is_useful) {
            // Some trainers need a length that splits evenly twice over.
            let multiple = 2.0 * scenario.context_parallel * scenario.tensor_parallel;
            let lengths = [length, length - length % multiple].into_iter().filter(is_useful);
            self.first_size(
                lengths,
                |length| format!("A length of {} tokens", count(length)),
                |s, length| s.sequence_length = length,
            );
        }
    }

    /// The smallest that is large enough; or if only time is short, the slowest that is fast enough.
    fn other_gpu(&mut self) {
        let has_room = cost::estimate(&roomiest(self.scenario)).fits();
        let (word, measure): (_, fn(&Gpu) -> f64) =
            if has_room { ("faster", |gpu| gpu.tflops.unwrap_or(0.0)) } else { ("larger", |gpu| gpu.vram_gib) };
        let better = gpu::presets().filter(|gpu| measure(gpu) > 1.01 * measure(&self.scenario.gpu));
        for gpu in better.into_iter().sorted_by_cached_key(|gpu| OrderedFloat(measure(gpu))) {
            if self.attempt(&format!("A {word} GPU: {}", gpu.name), |s| *s = s.on_gpu(gpu)) {
                return;
            }
        }
    }
}
