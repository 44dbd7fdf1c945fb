//! One way in which a run may have differed from its settings.

use std::fmt;

use crate::common::quantity::print::count;
use crate::estimator::scenario::{
    Attention, CacheType, KernelLibrary, Logits, Loss, Mode, Optimizer, Policy, Precision, Scenario, Stack,
    TrainedTables, Trainer, WeightType,
};

const RANKS: [f64; 6] = [8.0, 16.0, 32.0, 64.0, 128.0, 256.0];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Difference {
    Policy(Policy),
    Precision(Precision),
    Attention(Attention),
    Loss(Loss),
    /// Its layers and its loss together.
    Liger(bool),
    Kernels(KernelLibrary),
    Weights(Option<WeightType>),
    KbitUpcast(bool),
    /// None trains every weight.
    LoraRank(Option<f64>),
    TrainedTables(TrainedTables),
    Optimizer(Optimizer),
    Offload(bool),
    ZeroStage(u32),
    Accumulation(f64),
    Evaluation(f64),
    MicroBatch(f64),
    Length(f64),
    Logits(Logits),
    Cache(Option<CacheType>),
    Unchunked,
    /// The loop holds the model's output, and with it the logits, from one forward pass to the next. No key says that.
    KeptLogits,
}

impl Difference {
    /// The mistakes that are made most, the likeliest first. A log's one figure can tell no more than these apart.
    pub fn common(run: &Scenario) -> Vec<Self> {
        let precisions = [run.precision.plain(), run.precision.with_autocast(), Precision::Fp32].map(Self::Precision);
        let weights = [None, Some(WeightType::Nf4)].map(Self::Weights).into_iter().filter(|_| run.has_frozen_weights());
        let attention = [Attention::Eager, Attention::Flash].map(Self::Attention);
        let of_mode = match run.mode {
            Mode::Training => vec![
                Self::Policy(Policy::None),
                Self::Policy(Policy::Full),
                Self::Loss(Loss::Plain),
                Self::Liger(false),
                Self::Liger(true),
                Self::Optimizer(Optimizer::Adamw),
                Self::Optimizer(Optimizer::Adamw8bit),
                Self::LoraRank(None),
            ],
            Mode::Prefill => vec![
                Self::Logits(Logits::All),
                Self::Logits(Logits::Last),
                Self::Unchunked,
                Self::Weights(Some(WeightType::Fp8)),
            ],
        };
        let sharding = (0..=3).map(Self::ZeroStage).filter(|_| run.mode == Mode::Training && run.replicas() > 1.0);
        let attention = attention.into_iter().filter(|_| run.stack != Stack::Vllm);
        let is_own_loop = run.mode == Mode::Training && run.trainer == Trainer::Loop && run.loss == Loss::Plain;
        of_mode
            .into_iter()
            .chain(is_own_loop.then_some(Self::KeptLogits))
            .chain(precisions)
            .chain(attention)
            .chain(weights)
            .chain(sharding)
            .collect()
    }

    /// Those that only a snapshot's blocks can show.
    pub fn rarer(run: &Scenario) -> Vec<Self> {
        let mut all = vec![Self::Attention(Attention::Sdpa), Self::Precision(run.precision.with_master_copy())];
        all.extend(run.has_frozen_weights().then_some(Self::Weights(Some(WeightType::Int8))));
        if run.mode == Mode::Prefill {
            return [all, vec![Self::Cache(None), Self::Cache(Some(CacheType::Fp8))]].concat();
        }
        all.extend([Policy::KeepAttention, Policy::KeepMatmuls, Policy::Attention, Policy::Mlp].map(Self::Policy));
        all.extend([Loss::Chunked, Loss::Fused].map(Self::Loss));
        all.extend([KernelLibrary::Torch, KernelLibrary::Liger].map(Self::Kernels));
        all.extend(
            [Optimizer::AdamwForeach, Optimizer::Adafactor, Optimizer::Sgd, Optimizer::Muon].map(Self::Optimizer),
        );
        all.extend([Optimizer::PagedAdamw, Optimizer::PagedAdamw8bit].map(Self::Optimizer));
        all.extend(RANKS.map(|rank| Self::LoraRank(Some(rank))));
        all.extend(run.lora_rank.iter().flat_map(|_| TrainedTables::ALL).map(|&tables| Self::TrainedTables(tables)));
        all.extend(run.uses_bitsandbytes().then_some(Self::KbitUpcast(!run.kbit_upcast)));
        all.extend([
            Self::Offload(!run.offload),
            Self::Accumulation(if run.gradient_accumulation > 1.0 { 1.0 } else { 2.0 }),
        ]);
        // Trainer evaluates 8 sequences at once unless it is told otherwise.
        all.extend([run.micro_batch, 8.0].map(Self::Evaluation).into_iter().filter(|_| run.evaluation_batch.is_none()));
        all
    }

    pub fn applied(self, run: &Scenario) -> Scenario {
        match self {
            Self::Policy(policy) => run.with_policy(policy),
            Self::Loss(loss) => run.with_loss(loss),
            Self::Liger(true) => Self::Kernels(KernelLibrary::Liger).applied(&run.with_loss(Loss::Fused)),
            Self::Liger(false) if run.kernels == KernelLibrary::Liger => {
                Self::Kernels(KernelLibrary::Torch).applied(&run.with_loss(Loss::Plain))
            }
            Self::Liger(false) | Self::KeptLogits => run.clone(),
            Self::Unchunked => run.unchunked(),
            Self::Precision(precision) => run.changed(|s| s.precision = precision),
            Self::Attention(attention) => run.changed(|s| s.attention = attention),
            Self::Kernels(kernels) => run.changed(|s| s.kernels = kernels),
            Self::Weights(weight_type) => run.changed(|s| s.weight_dtype = weight_type),
            Self::KbitUpcast(upcast) => run.changed(|s| s.kbit_upcast = upcast),
            // Quantised weights cannot train.
            Self::LoraRank(rank) => run.changed(|s| (s.lora_rank, s.weight_dtype) = (rank, rank.and(s.weight_dtype))),
            Self::TrainedTables(tables) => run.changed(|s| s.trained_tables = tables),
            Self::Optimizer(optimizer) => run.changed(|s| s.optimizer = optimizer),
            Self::Offload(offload) => run.changed(|s| s.offload = offload),
            Self::ZeroStage(stage) => run.changed(|s| s.zero_stage = stage),
            Self::Accumulation(count) => run.changed(|s| s.gradient_accumulation = count),
            Self::Evaluation(size) => run.changed(|s| s.evaluation_batch = Some(size)),
            Self::MicroBatch(size) => run.changed(|s| s.micro_batch = size),
            Self::Length(tokens) => run.changed(|s| s.sequence_length = tokens),
            Self::Logits(logits) => run.changed(|s| s.logits = logits),
            Self::Cache(cache_type) => run.changed(|s| s.kv_dtype = cache_type),
        }
    }

    /// Whether it is the data's doing, and no setting's.
    pub fn is_of_the_batch(self) -> bool {
        matches!(self, Self::Length(_) | Self::MicroBatch(_))
    }
}

/// The words after "with".
impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let either = |is_on: bool, on: &str, off: &str| if is_on { on } else { off }.to_owned();
        out.write_str(&match *self {
            Self::Policy(Policy::None) => "checkpointing off".into(),
            Self::Policy(Policy::Full) => "checkpointing on".into(),
            Self::Policy(policy) => format!("the checkpointing policy {policy}"),
            Self::Precision(Precision::Fp32) => "fp32 throughout".into(),
            Self::Precision(precision) if precision.is_autocast() => "fp32 weights".into(),
            Self::Precision(precision) if precision.has_master_copy() => "an fp32 master copy of the weights".into(),
            Self::Precision(precision) => format!("{precision} weights"),
            Self::Attention(attention) => format!("{attention} attention"),
            Self::Loss(Loss::Plain) | Self::Logits(Logits::All) => "all logits built at once".into(),
            Self::Loss(loss) => format!("a {loss} loss"),
            Self::Liger(is_on) => either(is_on, "Liger on", "Liger off"),
            Self::Kernels(kernels) => either(kernels == KernelLibrary::Liger, "Liger's layers", "PyTorch's own layers"),
            Self::Weights(None) => "weights that are not quantised".into(),
            Self::Weights(Some(weight_type)) => format!("{weight_type} weights"),
            Self::KbitUpcast(is_on) => either(is_on, "PEFT's upcast to fp32", "no upcast to fp32"),
            Self::LoraRank(None) => "every weight trained".into(),
            Self::LoraRank(Some(rank)) => format!("LoRA of rank {rank}"),
            Self::TrainedTables(TrainedTables::None) => "the embedding and the head frozen".into(),
            Self::TrainedTables(TrainedTables::Both) => "the embedding and the head trained".into(),
            Self::TrainedTables(table) => format!("the {table} trained"),
            Self::Optimizer(optimizer) => format!("the optimizer {optimizer}"),
            Self::Offload(is_on) => either(is_on, "layer inputs offloaded", "no offloading of layer inputs"),
            Self::ZeroStage(0) => "no sharding".into(),
            Self::ZeroStage(stage) => format!("ZeRO stage {stage}"),
            Self::Accumulation(count) => either(count > 1.0, "gradient accumulation", "no gradient accumulation"),
            Self::Evaluation(size) => format!("evaluation in batches of {size}"),
            Self::MicroBatch(size) => format!("a micro-batch of {size}"),
            Self::Length(tokens) => format!("a length of {}", count(tokens)),
            Self::Logits(Logits::Last) => "only the last token's logits".into(),
            Self::Cache(cache_type) => either(cache_type.is_some(), "an fp8 cache", "a cache that is not quantised"),
            Self::KeptLogits => "the model's output kept in a variable".into(),
            Self::Unchunked => "the prompt read at once".into(),
        })
    }
}
