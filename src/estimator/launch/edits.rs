//! The user's own files, changed in the fewest lines that start another run.
//!
//! The changes are those between the files that we would write for the two runs. They count only if the user's files,
//! read again, give the other run.

use serde::{Deserialize, Serialize};

use super::gather::Launch;
use super::groups::Group;
use crate::common::files::{ConfigFile, notebook};
use crate::common::json::Json;
use crate::common::quantity::print::several;
use crate::estimator::cost;
use crate::estimator::scenario::{Allocator, EXPANDABLE_SETTING, Key, Scenario};
use crate::estimator::trainers::formats::{TrainerFile, printed};
use crate::estimator::trainers::{StartedRun, holder};

/// What we write, and what a user's file may have in its place.
#[rustfmt::skip]
const RENAMED: [(&str, &str); 23] = [
    ("gradient_checkpointing", "activation_checkpointing"),
    ("gradient_checkpointing_kwargs", "activation_checkpointing_kwargs"),
    ("dtype", "torch_dtype"),
    ("max_length", "max_seq_length"),
    ("max_length", "model_max_length"), ("max_length", "block_size"), ("max_length", "max_seq_len"),
    ("dtype", "model_init_kwargs.dtype"), ("dtype", "model_init_kwargs.torch_dtype"),
    ("attn_implementation", "model_init_kwargs.attn_implementation"),
    ("tensor_parallel_size", "tp"), ("pipeline_parallel_size", "pp"), ("data_parallel_size", "dp"), ("quantization", "q"),
    ("tp_size", "tp"), ("tp_size", "tensor_parallel_size"), ("dp_size", "dp"), ("mem_fraction_static", "mem_fraction"),
    ("gpu_memory_utilization", "device_memory_utilization"),
    ("eval_strategy", "evaluation_strategy"),
    ("fsdp_config.reshard_after_forward", "fsdp_config.fsdp_reshard_after_forward"),
    ("fsdp_config.auto_wrap_policy", "fsdp_config.fsdp_auto_wrap_policy"),
    ("fsdp_config.offload_params", "fsdp_config.fsdp_offload_params"),
];

/// A trainer may refuse these beside what we write, or let them overrule it.
#[rustfmt::skip]
const IN_THE_WAY: [&str; 14] = [
    "generation_batch_size",
    "chunked_cross_entropy", "liger_cross_entropy", "lora_target_linear", "recompute_activations", "evals_per_epoch",
    "test_datasets", "eval_on_start", "do_eval", "fsdp_config.fsdp_sharding_strategy",
    "fsdp_config.sharding_strategy", "eval_steps", "@gradient_checkpointing_enable", "enable_chunked_prefill",
];

/// We write these alike for both runs, and the user's file may say them in a way that only the first allows.
const SAID_OTHERWISE: [&str; 4] = ["plugins", "lora_target_modules", "tiled_mlp_use_original_mlp", "adapter"];

#[derive(Debug, Clone, PartialEq)]
pub struct FileEdit {
    /// Among the launch's files.
    pub file: usize,
    pub name: String,
    pub path: String,
    /// None removes the key.
    pub value: Option<Json>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Rewrite {
    /// A unified diff, which is empty if only the GPUs change.
    pub diff: String,
    /// Each file that changes or is new, with its name and its whole text. Of a notebook, each such cell.
    pub files: Vec<(String, String)>,
    /// Whether those are a notebook's cells.
    pub has_cells: bool,
    /// So many of those, the last ones, are new.
    pub new_files: usize,
    /// What the files say otherwise than the target, and no diff of ours changes.
    pub by_hand: Vec<String>,
    /// Why `patch -p0` will not do, if it will not.
    pub on_applying: Vec<String>,
    /// The same changes one by one, which can be made to the files with their secrets.
    #[serde(skip)]
    pub edits: Vec<FileEdit>,
}

impl Rewrite {
    /// Whether the files start the target as they are.
    pub fn is_empty(&self) -> bool {
        self.diff.is_empty() && self.by_hand.is_empty()
    }
}

impl Launch {
    /// None if these files cannot say all of `target`.
    pub fn rewritten(&self, current: &Scenario, target: &Scenario) -> Option<Rewrite> {
        // A file may hold more than our own text can say.
        let as_printed = |run: &Scenario| printed(&StartedRun::of(run, run.trainer).scenario);
        let (before, after) = (as_printed(current)?, as_printed(target)?);
        let edits = self.edits(&before, &after);
        let is_new =
            |file: &&TrainerFile| file.format.trainer.is_none() && !self.files.iter().any(|own| own.is(file.format));
        let new_files = [None].into_iter().chain(after.iter().filter(is_new).map(Some));
        let conflicts = self.towards(current, target, None).gather().conflicts.len();
        let (changed, edits) = new_files
            .into_iter()
            .find_map(|new| self.towards(current, target, new).fewest(edits.clone(), target, conflicts))?;
        let mut rewrite = Rewrite {
            by_hand: changed.by_hand(target),
            edits,
            new_files: changed.files.len() - self.files.len(),
            ..Rewrite::default()
        };
        for (index, new) in changed.files.iter().enumerate().filter(|(index, new)| self.files.get(*index) != Some(new))
        {
            let old = self.files.get(index).map(|own| &own.file);
            rewrite.diff += &new.file.diff_from(old);
            rewrite.has_cells |= new.file.is_notebook();
            rewrite.files.extend(whole_texts(old, &new.file));
            let name = &new.file.name;
            rewrite.on_applying.extend(match () {
                () if !new.file.takes_patches() => {
                    Some(format!("patch cannot change {name}. The command's --write can."))
                }
                () if name.starts_with('/') => {
                    Some("For a file outside this folder, use patch -d / -p0, or --write.".into())
                }
                () => None,
            });
        }
        // No key of a trainer's file can name this one.
        let launchers = changed.files[self.files.len()..].iter().filter(|new| new.is_accelerates());
        rewrite
            .by_hand
            .extend(launchers.map(|new| format!("Start it with accelerate launch --config_file {}.", new.file.name)));
        Some(rewrite)
    }

    /// This launch on the target's model and GPUs. Answers that the target changes are dropped, so the files must say
    /// them.
    fn towards(&self, current: &Scenario, target: &Scenario, new: Option<&TrainerFile>) -> Self {
        let mut launch = self.clone();
        launch.files.extend(new.cloned());
        for &key in Key::ALL.iter().filter(|&&key| current.value(key) != target.value(key)) {
            match key {
                Key::Model | Key::Gpu => launch.answers.set(key.name(), target.value(key)),
                _ => launch.answers.remove(key.name()),
            }
        }
        launch.answers.set(Key::Gpus.name(), target.world_size().into());
        launch
    }

    fn by_hand(&self, target: &Scenario) -> Vec<String> {
        let unanswered = |key: Key| {
            let mut launch = self.clone();
            launch.answers.remove(key.name());
            let gathered = launch.gather();
            let is_stated = gathered.questions.iter().all(|question| question.key != key);
            gathered.reading.ok().filter(|_| is_stated).map(|reading| reading.scenario)
        };
        let model = unanswered(Key::Model).filter(|filed| !filed.model.has_sizes_of(&target.model));
        let model = model.map(|filed| format!("The files name {}. Change the model there by hand.", filed.model.name));
        let gpus = unanswered(Key::Gpus).filter(|filed| filed.world_size() != target.world_size()).map(|filed| {
            let [filed, wanted] = [&filed, target].map(|run| several(run.world_size() as usize, "GPU"));
            format!("The files start {filed}, and this run takes {wanted}. Change that there by hand.")
        });
        let sets_allocator = |run: &Scenario| run.allocator == Allocator::Expandable;
        let allocator = unanswered(Key::Allocator).filter(|filed| sets_allocator(target) && !sets_allocator(filed));
        model.into_iter().chain(gpus).chain(allocator.map(|_| format!("Start it with {EXPANDABLE_SETTING}."))).collect()
    }

    fn edits(&self, before: &[TrainerFile], after: &[TrainerFile]) -> Vec<FileEdit> {
        let mut edits = Vec::new();
        for group in Group::all_of(&self.files).unwrap_or_default() {
            let leaves =
                |files| <[TrainerFile]>::iter(files).find(|file| file.is(group.format)).map(|file| file.file.leaves());
            let edit = |path: &str, value: Option<Json>| {
                let path = in_own_words(&group.files, path);
                let file = group.indices[holder(&group.files, &path)];
                FileEdit { file, name: self.files[file].file.name.clone(), path, value }
            };
            let (old, Some(new)) = (leaves(before).unwrap_or_default(), leaves(after)) else { continue };
            let changed = new.iter().filter(|leaf| !old.contains(leaf) || SAID_OTHERWISE.contains(&&leaf.0[..]));
            let removed = old.iter().filter(|(path, _)| new.iter().all(|(other, _)| other != path));
            let all = changed
                .map(|(path, value)| (path, Some((*value).clone())))
                .chain(removed.map(|(path, _)| (path, None)));
            edits.extend(all.map(|(path, value)| edit(path, value)));
            let in_the_way = IN_THE_WAY.into_iter().filter(|path| new.iter().all(|(other, _)| other != path));
            edits.extend(in_the_way.map(|path| edit(path, None)));
        }
        edits.retain(|edit| self.files[edit.file].file.all(&edit.path).last().copied() != edit.value.as_ref());
        edits
    }

    /// Drops each edit that the run does not need. One that no reader looks at stays, since the trainer may need it.
    /// The files have so many `conflicts` as they are.
    fn fewest(&self, mut edits: Vec<FileEdit>, target: &Scenario, conflicts: usize) -> Option<(Self, Vec<FileEdit>)> {
        let figures = |scenario: &Scenario| {
            let estimate = cost::estimate(scenario);
            (estimate.peak_bytes(), estimate.recompute.total(), estimate.seconds(), scenario.tokens_per_step())
        };
        let wanted = figures(target);
        let reaching = |edits: &[FileEdit]| {
            let launch = self.edited(edits)?;
            let gathered = launch.gather();
            // A new file counts only if the trainer's own names it.
            let agree = gathered.conflicts.len() <= conflicts;
            let is_reached = agree && gathered.reading.is_ok_and(|reading| figures(&reading.scenario) == wanted);
            is_reached.then_some((launch, gathered.looked_at))
        };
        let (mut launch, looked_at) = reaching(&edits)?;
        for index in (0..edits.len()).rev() {
            let is_known = looked_at.contains(&(edits[index].name.clone(), edits[index].path.clone()));
            let fewer = [&edits[..index], &edits[index + 1..]].concat();
            if let Some((leaner, _)) = is_known.then(|| reaching(&fewer)).flatten() {
                (launch, edits) = (leaner, fewer);
            }
        }
        Some((launch, edits))
    }

    fn edited(&self, edits: &[FileEdit]) -> Option<Self> {
        let mut launch = self.clone();
        for FileEdit { file, path, value, .. } in edits {
            launch.files[*file].file = launch.files[*file].file.edited(path, value.as_ref())?;
        }
        Some(launch)
    }
}

fn whole_texts(old: Option<&ConfigFile>, new: &ConfigFile) -> Vec<(String, String)> {
    match old.filter(|old| old.is_notebook()) {
        Some(old) => notebook::changed_cells(old, new)
            .into_iter()
            .map(|(number, _, text)| (format!("cell-{number}.py"), text.into()))
            .collect(),
        None => vec![(new.name.clone(), new.saved_text().trim_start_matches('\n').into())],
    }
}

fn in_own_words(files: &[&ConfigFile], path: &str) -> String {
    let first = path.split('.').next().unwrap_or(path);
    match RENAMED
        .iter()
        .find(|(ours, theirs)| (*ours == first || *ours == path) && files.iter().any(|file| file.has(theirs)))
    {
        Some((ours, theirs)) => path.replacen(ours, theirs, 1),
        None => path.into(),
    }
}
