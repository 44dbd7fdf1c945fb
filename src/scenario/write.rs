//! A scenario with every value spelt out, so that a later default or preset cannot change what it means.

use super::keys::{KEYS, LORA_TARGETS};
use super::{Policy, Scenario, WeightType};
use crate::json::Json;

impl Scenario {
    pub fn to_json(&self) -> Json {
        let saved = KEYS.iter().filter(|key| key.applies_in(self.mode)).map(|key| (key.name, self.value(key.name)));
        Json::object(saved.filter(|(_, value)| *value != Json::Null))
    }

    /// The keys whose values differ from those in `other`; null removes a key.
    pub fn changes_from(&self, other: &Self) -> Vec<(&'static str, Json)> {
        let settings = KEYS.iter().filter(|key| key.name != "model").map(|key| (key.name, self.value(key.name)));
        let mut changes: Vec<_> = settings.filter(|(name, value)| *value != other.value(name)).collect();
        // The two keys give the policies together, and either may have been written in another way.
        if self.training.policies != other.training.policies {
            changes.retain(|(name, _)| !matches!(*name, "policy" | "every_n_layers"));
            changes.extend(["policy", "every_n_layers"].map(|name| (name, self.value(name))));
        }
        changes
    }

    /// The policy and interval, if they give the layers' policies without a list of runs.
    pub fn regular_policy(&self) -> Option<(Policy, usize)> {
        let policies = &self.training.policies;
        let first = *policies.first()?;
        let every = policies.iter().skip(1).position(|policy| *policy == first).map_or(policies.len(), |gap| gap + 1);
        let expected = |index: usize| if index.is_multiple_of(every) { first } else { Policy::None };
        policies.iter().enumerate().all(|(index, policy)| *policy == expected(index)).then_some((first, every))
    }

    fn value(&self, key: &str) -> Json {
        let Self { layout, training, prefill, .. } = self;
        match key {
            "mode" => self.mode.name().into(),
            "model" => self.model.config.clone(),
            "sequence_length" => self.length.into(),
            "micro_batch" => self.batch.into(),
            "gpu" => self.gpu.to_json(),
            "policy" => {
                self.regular_policy().map_or_else(|| runs(&training.policies), |(policy, _)| policy.name().into())
            }
            "loss" => training.loss.name().into(),
            "attention" => self.attention.name().into(),
            "stack" => self.stack.name().into(),
            "chunk_tokens" => prefill.chunk.map(|chunk| chunk.min(crate::quantity::MAX_TOKENS.into())).into(),
            "kv_dtype" => prefill.fp8_cache.then_some("fp8").into(),
            "evicted_fraction" => prefill.evicted.into(),
            "latency_budget_ms" => prefill.latency_budget_ms.into(),
            "every_n_layers" => (self.regular_policy().map_or(1, |(_, every)| every) as u32).into(),
            "reentrant" => training.reentrant.into(),
            "offload" => training.offload.into(),
            "loss_chunk_tokens" => training.loss_chunk.into(),
            "allow_offload" => training.allow_offload.into(),
            "allow_fused_loss" => training.allow_fused_loss.into(),
            "precision" => self.precision.name().into(),
            "optimizer" => training.optimizer.name().into(),
            "gradient_accumulation" => training.accumulation.into(),
            "weight_dtype" => self.weight_type.map(WeightType::name).into(),
            "logits" => if prefill.all_logits { "all" } else { "last" }.into(),
            "lora_rank" => training.lora.map(|lora| lora.rank).into(),
            "lora_targets" => training.lora.map(|lora| LORA_TARGETS[usize::from(lora.attention_only)]).into(),
            "lora_dropout" => training.lora.map(|lora| lora.dropout).into(),
            "data_parallel" => layout.data.into(),
            "zero_stage" => layout.zero_stage.into(),
            "tensor_parallel" => layout.tensor.into(),
            "sequence_parallel" => layout.sequence.into(),
            "context_parallel" => layout.context.into(),
            "pipeline_parallel" => layout.pipeline.into(),
            "virtual_stages" => layout.virtual_stages.into(),
            "expert_parallel" => layout.expert.into(),
            "attention_flops" => self.counting.name().into(),
            "reserve_gib" => self.reserve_gib.into(),
            "utilisation" => self.utilisation.into(),
            "gpu_memory_utilization" => prefill.memory_share.into(),
            "treat_as" => self.treat_as.into(),
            _ => Json::Null,
        }
    }
}

fn runs(policies: &[Policy]) -> Json {
    let run = |run: &[Policy]| Json::object([("policy", run[0].name().into()), ("layers", (run.len() as u32).into())]);
    Json::array(policies.chunk_by(|one, next| one == next).map(run))
}
