//! "All settings": which keys it lists under which headings, and what it says while it is closed.

use super::explored::Explored;
use crate::common::quantity::print::several;
use crate::estimator::plan::layouts::layout_keys;
use crate::estimator::reading::KEY_SYNONYMS;
use crate::estimator::scenario::Given;
use crate::estimator::scenario::{Domain, Group, Key};

/// In the order of the form.
pub const GROUPS: [(Group, &str); 11] = [
    (Group::Adapters, "Adapters"),
    (Group::Objective, "Objective"),
    (Group::Images, "Images"),
    (Group::Serving, "Chunks and cache"),
    (Group::Kernels, "Loss and kernels"),
    (Group::Numerics, "Precision and optimizer"),
    (Group::Recomputation, "Layers and offloading"),
    (Group::Parallel, "Layout"),
    (Group::Budget, "Budget"),
    (Group::Assumptions, "Limits and assumptions"),
    (Group::Speed, "Rates, to calibrate the time"),
];

/// Whether each word of a search is in one of these texts.
pub fn is_found(search: &str, texts: &[&str]) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], " ");
    let all = plain(&texts.join(" "));
    plain(search).split_whitespace().all(|word| all.contains(word))
}

/// A key is found by its label, its name, its help, its choices, its heading and what other tools call it.
pub fn finds(search: &str, key: Key) -> bool {
    let about = key.description();
    let heading = GROUPS.iter().filter(|(group, _)| *group == about.group).map(|(_, heading)| *heading);
    let synonyms = KEY_SYNONYMS.iter().filter(|(own, _)| *own == key).flat_map(|(_, names)| names.iter().copied());
    let choices = if let Domain::Choice(names) = about.domain { names } else { &[] };
    let texts: Vec<&str> = [about.label, key.name(), about.help].into_iter().chain(heading).chain(synonyms).collect();
    is_found(search, &[&texts, choices].concat())
}

impl Explored {
    /// The keys that are not always in view. One that has no effect is listed while it is set, so that it can be unset.
    pub fn settings(&self) -> Vec<Key> {
        let (mode, has_adapters) = (self.mode(), self.gathered.json.get(Key::LoraRank.name()).is_some());
        let given = Given::of(&self.gathered.json);
        let takes_images = given.model.as_ref().is_some_and(|model| model.checkpoint.multimodal);
        let applies = |key: Key| {
            key.scope().includes(mode)
                && match key.description().group {
                    Group::Adapters => has_adapters,
                    Group::Images => takes_images && given.meets(key.scope()),
                    _ => given.meets(key.scope()),
                }
        };
        // The list of prices is a column of the hardware's table.
        let keys =
            Key::ALL.iter().copied().filter(|&key| key.description().group != Group::Common && key != Key::GpuPrices);
        keys.filter(|&key| applies(key) || self.is_set(key) || self.questions().any(|question| question.key == key))
            .collect()
    }

    /// The automatic layout if there is one, and how many settings are not at their defaults.
    pub fn settings_in_words(&self) -> String {
        let layout = self.scenario().filter(|_| !self.open_keys().is_empty()).map(|scenario| {
            let is_partial = layout_keys(false).iter().any(|key| self.run.keys.get(key.name()).is_some());
            format!("{}automatic: {}", if is_partial { "partly " } else { "" }, scenario.describe_layout())
        });
        // The method says that much.
        let is_told = |key: &Key| [Key::LoraRank, Key::WeightDtype].contains(key) && self.run.files.is_empty();
        let set = self.settings().into_iter().filter(|key| self.is_set(*key) && !is_told(key)).count();
        let set = (set > 0).then(|| format!("{} changed", several(set, "default")));
        set.into_iter().chain(layout).collect::<Vec<_>>().join(" · ")
    }
}
