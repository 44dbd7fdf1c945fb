//! GPUs, by name or by their figures.

mod figures;
mod mention;
mod presets;
mod speeds;

use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::spelling::folded;
use crate::common::words::listed;
pub use figures::{Gpu, KEYS};
pub use mention::mentioned_in;
use presets::{PRESETS, Preset};
pub use speeds::{Rate, Source, Speeds};

pub fn presets() -> impl Iterator<Item = &'static Gpu> {
    PRESETS.iter().map(|preset| &preset.gpu)
}

/// Those that are worth proposing in place of another.
pub fn usual() -> impl Iterator<Item = &'static Gpu> {
    PRESETS.iter().filter(|preset| !preset.is_rare).map(|preset| &preset.gpu)
}

/// A preset of that capacity, or else a GPU of which nothing more is known.
pub fn with_capacity(bytes: f64) -> Gpu {
    let distance = |gpu: &&Gpu| (gpu.capacity() / bytes - 1.0).abs();
    // Several cards have each capacity, and the usual ones come first.
    let nearest = [0.002, 0.01].into_iter().find_map(|within| presets().find(|gpu| distance(gpu) < within));
    nearest.cloned().unwrap_or(Gpu::of_capacity(bytes))
}

pub fn names() -> Vec<&'static str> {
    presets().map(|gpu| gpu.name.as_str()).collect()
}

/// A preset's name for people. Any other name stays as it is.
pub fn title(name: &str) -> &str {
    PRESETS.iter().find(|preset| preset.gpu.name == name).map_or(name, |preset| &preset.title)
}

/// A name without the words that tell no two presets apart: `NVIDIA GeForce RTX 4090` is `4090`.
fn bare(name: &str) -> String {
    let name = ["nvidia", "geforce", "tesla", "amd", "instinct", "sxm", "rtx", "generation"]
        .iter()
        .fold(folded(name), |name, word| name.replace(word, ""));
    // Only as a unit: a GB200 is no B200.
    name.match_indices("gb")
        .find(|(at, _)| *at > 0)
        .map_or(name.clone(), |(at, _)| [&name[..at], &name[at + 2..]].concat())
}

/// GPUs whose names differ by one letter are different cards, so only the sizes of one card are offered as repairs.
fn unknown(value: &Json) -> Problem {
    let card = bare(&value.plain());
    let is_size_of_it = |name: &&str| {
        bare(name).strip_prefix(&card).is_some_and(|size| name.ends_with(&format!("-{size}")) && size.len() <= 2)
    };
    let sizes: Vec<&str> = names().into_iter().filter(is_size_of_it).collect();
    let advice = match sizes[..] {
        [] => "The command `presets` lists the cards that have a name.".into(),
        _ => format!("It comes in several sizes; the presets have {}.", listed(&sizes, "and")),
    };
    let message = format!(
        "gpu cannot be {}. {advice} For another GPU, give an object with vram_gib, tflops and bandwidth_gb_per_s.",
        value.described()
    );
    sizes
        .into_iter()
        .fold(Problem::new(Code::UnknownValue, "gpu", message), |problem, size| problem.or_set(size.into()))
}

impl Default for Gpu {
    fn default() -> Self {
        PRESETS[0].gpu.clone()
    }
}

impl Gpu {
    pub fn preset(name: &str) -> Option<Self> {
        let wanted = bare(name);
        let is_named =
            |preset: &&Preset| [&preset.gpu.name].into_iter().chain(&preset.aliases).any(|name| bare(name) == wanted);
        PRESETS.iter().find(is_named).map(|preset| preset.gpu.clone())
    }

    /// Known only for NVIDIA's cards among the presets.
    pub fn compute_capability(&self) -> Option<f64> {
        PRESETS.iter().find(|preset| preset.gpu.name == self.name)?.hardware.compute_capability
    }

    /// A GPU that is no preset is taken to be like the usual preset with the nearest rate and bandwidth.
    pub fn speeds(&self) -> Option<Speeds> {
        let (tflops, bandwidth) = self.tflops.zip(self.bandwidth_gb_per_s)?;
        let ratio = |own: f64, other: Option<f64>| other.map_or(f64::MAX, |other| (own / other).max(other / own));
        let distance = |preset: &&Preset| match &preset.gpu {
            gpu if gpu.name == self.name => 0.0,
            gpu => ratio(tflops, gpu.tflops) * ratio(bandwidth, gpu.bandwidth_gb_per_s),
        };
        let likely = PRESETS.iter().filter(|preset| !preset.is_rare || preset.gpu.name == self.name);
        let nearest = likely.min_by(|one, other| distance(one).total_cmp(&distance(other)))?;
        Some(Speeds::of(tflops, bandwidth, &nearest.gpu, &nearest.hardware))
    }

    /// As a person would give it: a preset by its name, and any other by its figures.
    pub fn spelling(&self) -> Json {
        if presets().any(|preset| preset == self) { self.name.as_str().into() } else { self.to_json() }
    }

    /// A preset's name, or an object of figures.
    pub fn read(value: &Json) -> Result<Self, Problem> {
        match value {
            Json::Object(_) => Self::of_figures(value),
            name => Self::preset(&name.plain()).ok_or_else(|| unknown(name)),
        }
    }
}
