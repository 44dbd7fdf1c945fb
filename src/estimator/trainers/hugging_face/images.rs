//! Whether a run has images. Files seldom say how many a sample has, so that stays a question.

use super::adapters;
use crate::estimator::model::{Vision, VisionKind};
use crate::estimator::scenario::{Key, Scenario};
use crate::estimator::trainers::reader::Reader;
use crate::estimator::trainers::run::StartedRun;

/// Whether it has any. `signs` are keys that only such a run has. A model that is made for images needs no sign.
pub fn read(reader: &mut Reader, scenario: &Scenario, signs: &[&str]) -> bool {
    let checkpoint = scenario.model.checkpoint;
    let is_for_images = checkpoint
        .vision
        .is_some_and(|vision| matches!(vision.kind, VisionKind::Qwen2 | VisionKind::Qwen25 | VisionKind::Qwen3));
    let has_sign = checkpoint.multimodal && signs.iter().any(|path| reader.has(path));
    if is_for_images || has_sign {
        let question =
            "How many images has a sample at most? No file says, so these figures are for 1. For text alone it is 0.";
        reader.assumes(Key::Images, 1u32, question);
    }
    is_for_images || has_sign || scenario.images.is_some()
}

/// Each limit has its path and the pixels of its unit. The least counts.
pub fn read_pixels(reader: &mut Reader, limits: &[(&str, f64)]) {
    let given = limits.iter().filter_map(|&(path, unit)| Some((reader.size(path)? * unit, path)));
    if let Some((pixels, path)) = given.min_by(|one, other| one.0.total_cmp(&other.0)) {
        reader.set(Key::ImagePixels, pixels.min(f64::from(1u32 << 30)), path);
    }
}

/// For a trainer that leaves it to PEFT, which adapts the modules of these names wherever they are.
pub fn targets_reach_tower(reader: &mut Reader, path: &str, scenario: &Scenario) -> bool {
    let listed = reader.names(path);
    let is_reached = |name: &String| {
        let is_a_pattern = name.contains(['*', '|']) && !name.contains("language");
        let is_its_own = scenario.model.checkpoint.vision.is_some_and(|vision| vision.modules().contains(&&name[..]));
        name == "all-linear" || is_a_pattern || is_its_own
    };
    listed.iter().any(is_reached) || listed.is_empty() && is_reached(&"q_proj".into())
}

/// Whether the tower trains if nothing is done to freeze it.
pub fn trains_by_default(scenario: &Scenario) -> bool {
    let modules = scenario.model.checkpoint.vision.map_or(&[][..], Vision::modules);
    let is_reached = |names: Vec<&str>| names.iter().any(|name| modules.contains(name));
    scenario.lora_rank.is_none() || adapters::target_names(scenario).is_none_or(is_reached)
}

pub fn restrict_targets(run: &mut StartedRun) {
    let is_missed = |s: &Scenario| s.trains_tower() && !trains_by_default(s);
    run.lacks_if(is_missed, "adapters on the tower beside these targets", |s| s.train_tower = false);
}

/// For a trainer whose limit is the length of a side.
pub fn restrict_to_squares(run: &mut StartedRun) {
    let square = |pixels: f64| pixels.sqrt().floor().powi(2);
    run.lacks("a limit of pixels that is no square", |s| s.image_pixels = s.image_pixels.map(square));
}
