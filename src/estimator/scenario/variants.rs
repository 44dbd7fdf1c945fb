//! A scenario's layers and policies, and the scenarios next to it.

use super::choices::{Loss, Mode, Policy, Stack, WeightType};
use super::keys::{Given, Key, LOSS_CHUNK_TOKENS, Scenario, default_max_num_seqs};
use super::policies::Policies;
use super::targets::LoraTargets;
use super::trainer::Trainer;
use crate::estimator::gpu::Gpu;
use crate::estimator::model::{Experts, Layer, Layers, Quantisation};

impl Scenario {
    pub fn layers(&self) -> &Layers {
        &self.model.architecture.layers
    }

    /// One for each layer.
    pub fn policies(&self) -> Vec<Policy> {
        self.policy.per_layer(self.layers().len(), self.every_n_layers)
    }

    /// The policy that every layer shares, if there is one.
    pub fn uniform_policy(&self) -> Option<Policy> {
        if let (Policies::Named(policy), 1) = (&self.policy, self.every_n_layers) { Some(*policy) } else { None }
    }

    /// None without tokens to train, too.
    pub fn deadline_hours(&self) -> Option<f64> {
        self.training_tokens.and(self.deadline_days).map(|days| 24.0 * days)
    }

    /// Whether any layer's input goes to the host.
    pub fn offloads(&self) -> bool {
        self.offload && self.policies().iter().any(|policy| policy.spans_layer())
    }

    /// The rank of the adapters on these experts and their router, if they have any.
    pub fn expert_lora_rank(&self, experts: &Experts) -> Option<f64> {
        self.lora_rank.filter(|_| self.lora_targets.reach_mlps() && experts.takes_adapters)
    }

    /// Whether every linear layer trains or has an adapter.
    pub fn adapts_or_trains_all(&self) -> bool {
        self.lora_rank.is_none() || self.lora_targets == LoraTargets::AllLinear
    }

    /// Whether the model's own weights are served or frozen, and so can be quantised.
    pub fn has_frozen_weights(&self) -> bool {
        self.mode == Mode::Prefill || self.lora_rank.is_some()
    }

    /// Whether the weights are quantised as the checkpoint has them, module by module.
    pub fn follows_checkpoint(&self) -> bool {
        self.weight_dtype.is_some() && self.weight_dtype == self.model.checkpoint.weight_type
    }

    /// Whether a quantised checkpoint's frozen weights are held in the model's precision.
    pub fn unpacks_checkpoint(&self) -> bool {
        self.has_frozen_weights() && self.weight_dtype.is_none() && self.model.checkpoint.weight_type.is_some()
    }

    /// The sequences that vLLM samples at once when it measures its own peak.
    pub fn sampled_sequences(&self) -> f64 {
        let most = self.max_num_seqs.unwrap_or_else(|| default_max_num_seqs(&self.gpu));
        most.min(self.chunk_tokens.unwrap_or(self.sequence_length * self.micro_batch))
    }

    /// Whether bitsandbytes quantises the weights as transformers loads them.
    pub fn uses_bitsandbytes(&self) -> bool {
        let is_anothers =
            self.follows_checkpoint() && self.model.checkpoint.quantisation != Some(Quantisation::Bitsandbytes);
        self.stack == Stack::Transformers
            && !is_anothers
            && matches!(self.weight_dtype, Some(WeightType::Nf4 | WeightType::Int8))
    }

    /// Whether FSDP has 4-bit weights of bitsandbytes' to deal with.
    pub fn has_4bit_under_fsdp(&self) -> bool {
        self.uses_fsdp() && self.uses_bitsandbytes() && self.weight_dtype == Some(WeightType::Nf4)
    }

    /// Whether any layer has an MLP that runs in tiles. Experts do not.
    pub fn tiles_mlp(&self) -> bool {
        self.mlp_tiles > 1.0 && self.layers().kinds().iter().any(Layer::has_mlp)
    }

    /// The policies to compare. One is torchtitan's alone.
    pub fn named_policies(&self) -> Vec<Policy> {
        let own = Policy::KeepAlternateMatmuls;
        let has_it = self.trainer == Trainer::Torchtitan || self.policy == Policies::Named(own);
        Policy::ALL.iter().copied().filter(|&policy| policy != own || has_it).collect()
    }

    /// Each loss comes with its own size of chunk, unless it is the loss already.
    pub fn with_loss(&self, loss: Loss) -> Self {
        let loss_chunk_tokens = match loss {
            _ if loss == self.loss => self.loss_chunk_tokens,
            Loss::Fused => None,
            Loss::Plain | Loss::Chunked => self.loss_chunk_tokens.or(Some(LOSS_CHUNK_TOKENS)),
        };
        self.changed(|s| (s.loss, s.loss_chunk_tokens) = (loss, loss_chunk_tokens))
    }

    pub fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    pub fn with_policy(&self, policy: Policy) -> Self {
        self.changed(|s| (s.policy, s.every_n_layers) = (Policies::Named(policy), 1))
    }

    /// Equal policies are always written alike, so that equal runs are equal scenarios.
    pub fn with_policies(&self, policies: &[Policy]) -> Self {
        self.changed(|s| (s.policy, s.every_n_layers) = Policies::of_layers(policies))
    }

    pub fn with_chunk(&self, tokens: f64) -> Self {
        self.changed(|s| s.chunk_tokens = Some(tokens))
    }

    pub fn unchunked(&self) -> Self {
        // vLLM always chunks, so there "all at once" is a chunk as large as the request.
        let chunk_tokens = (self.stack == Stack::Vllm).then_some(self.sequence_length * self.micro_batch);
        self.changed(|s| s.chunk_tokens = chunk_tokens)
    }

    /// A default reserve follows the GPU, and one that the user chose stays. Their price and rates were the old GPU's.
    pub fn on_gpu(&self, gpu: &Gpu) -> Self {
        if *gpu == self.gpu {
            return self.clone();
        }
        let is_default = self.has_default_reserve();
        let mut given = Given { gpu: Some(gpu.clone()), ..self.to_given() };
        Key::OF_ONE_GPU.into_iter().chain(is_default.then_some(Key::ReserveGib)).for_each(|key| given.remove(key));
        given.with_defaults().expect("a scenario has the required keys")
    }

    /// The same run with no recomputation at all.
    pub fn baseline(&self) -> Self {
        self.with_policy(Policy::None).unchunked().changed(|s| {
            (s.loss, s.offload, s.offload_activations) = (Loss::Plain, false, false);
            (s.mlp_tiles, s.evicted_fraction) = (1.0, 0.0);
        })
    }
}
