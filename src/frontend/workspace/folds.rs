//! The folded parts of the scenario's form: which keys each shows, and what it says while it is closed.

use super::explored::Explored;
use crate::common::json::Json;
use crate::common::words::shortened;
use crate::estimator::plan::layouts::layout_keys;
use crate::estimator::scenario::{Group, Key, Mode};

/// In the order of the form.
pub const FOLDS: [Group; 8] = [
    Group::Adapters,
    Group::Parallel,
    Group::Serving,
    Group::Kernels,
    Group::Numerics,
    Group::Recomputation,
    Group::Speed,
    Group::Assumptions,
];

pub fn title(group: Group, mode: Mode) -> &'static str {
    match (group, mode) {
        (Group::Common, _) => "The run",
        (Group::Adapters, _) => "Adapters",
        (Group::Parallel, _) => "Layout",
        (Group::Serving, _) => "Chunks and cache",
        (Group::Kernels, Mode::Training) => "Loss and kernels",
        (Group::Kernels, Mode::Prefill) => "Kernels",
        (Group::Numerics, Mode::Training) => "Precision, optimizer",
        (Group::Numerics, Mode::Prefill) => "Precision",
        (Group::Recomputation, _) => "Layers, offload",
        (Group::Speed, _) => "Price, speeds",
        (Group::Assumptions, _) => "Limits, assumptions",
    }
}

impl Explored {
    /// A key that has no effect is shown while it is set, so that it can be unset.
    pub fn keys_of(&self, group: Group) -> Vec<Key> {
        let (mode, has_adapters) = (self.mode(), self.gathered.json.get(Key::LoraRank.name()).is_some());
        let applies = |key: Key| key.scope().includes(mode) && (group != Group::Adapters || has_adapters);
        let keys = Key::ALL.iter().copied().filter(|key| key.description().group == group);
        keys.filter(|&key| applies(key) || self.is_set(key) || self.questions().any(|question| question.key == key))
            .collect()
    }

    /// The keys that matter most, and every other that is set.
    pub fn summary(&self, group: Group) -> Vec<String> {
        let keys = self.keys_of(group);
        let (mut words, told) = if group == Group::Parallel { self.sharding_in_words() } else { Default::default() };
        let others = keys.into_iter().filter(|key| !told.contains(key));
        words.extend(others.filter_map(|key| self.in_words(key)));
        words
    }

    fn in_words(&self, key: Key) -> Option<String> {
        let (value, label) = (self.value(key), key.description().label);
        let text = shortened(&value.plain(), 24);
        match (key, &value) {
            (_, Json::Null) => None,
            (Key::Loss, _) => Some(format!("{text} loss")),
            (Key::LoraRank, _) => Some(format!("rank {text}")),
            (Key::WeightDtype, _) => Some(format!("{text} weights")),
            (Key::ChunkTokens, _) => Some(format!("chunks of {text}")),
            (Key::Attention | Key::Precision | Key::Optimizer, _) => Some(text),
            _ if !self.is_set(key) => None,
            (_, Json::Bool(true)) => Some(label.into()),
            (_, Json::Bool(false)) => Some(format!("{label}: no")),
            _ => Some(format!("{label}: {text}")),
        }
    }

    /// The layout in words, and the keys that those words cover.
    fn sharding_in_words(&self) -> (Vec<String>, Vec<Key>) {
        let Some(scenario) = self.scenario() else { return Default::default() };
        let told = vec![Key::DataParallel, Key::ZeroStage];
        match scenario.replicas() {
            _ if !self.open_keys().is_empty() => {
                let is_partial = layout_keys(false).iter().any(|key| self.run.keys.get(key.name()).is_some());
                let whose = if is_partial { "partly automatic" } else { "automatic" };
                (vec![format!("{whose}: {}", scenario.describe_layout())], layout_keys(false))
            }
            replicas if scenario.uses_fsdp() && replicas == scenario.data_parallel => {
                (vec![format!("FSDP over {replicas}")], told)
            }
            _ if scenario.world_size() == 1.0 => (vec!["one GPU".into()], Vec::new()),
            _ => Default::default(),
        }
    }
}
