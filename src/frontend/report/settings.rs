//! What to type. Whatever is wrong with it comes first.

use similar::{ChangeTag, TextDiff};

use super::Block;
use crate::common::quantity::Unit;
use crate::common::quantity::print::several;
use crate::common::words::listed;
use crate::estimator::cost::Fit;
use crate::estimator::plan::largest_batch;
use crate::estimator::scenario::Mode;
use crate::estimator::scenario::Trainer;
use crate::estimator::settings::Settings;
use crate::estimator::trainers::Text;

/// `asked` is the scenario's own trainer.
pub fn what_to_type(settings: &Settings, asked: Trainer, unit: Unit) -> Vec<Block> {
    let Text { code, launch, train, files, command, notes } = &settings.text;
    let (scenario, version) = (&settings.run.scenario, settings.trainer().framework().version);
    let mut blocks: Vec<Block> = caveat(settings, asked, unit).into_iter().map(Block::Paragraph).collect();
    if !settings.warnings.is_empty() {
        blocks.push(Block::List(settings.warnings.iter().map(ToString::to_string).collect()));
    }
    blocks.push(Block::Paragraph(format!("For {version}. {}.", scenario.explain_plan())));
    let parts: Vec<&str> =
        [launch, code, train].into_iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
    blocks.push(Block::Code(parts.join("\n")));
    for (name, text) in files {
        blocks.extend([Block::Paragraph(format!("In {name}:")), Block::Code(text.clone())]);
    }
    if !command.is_empty() {
        blocks.extend([Block::Paragraph("Start it with:".into()), Block::Code(format!("{command}\n"))]);
    }
    let notes = Vec::from_iter(users_held(settings).into_iter().chain(notes.clone()));
    if !notes.is_empty() {
        blocks.push(Block::List(notes));
    }
    blocks
}

/// Where the text takes only a share of the GPU, it holds fewer users than the GPU could.
fn users_held(Settings { run, estimate, .. }: &Settings) -> Option<String> {
    let scenario = Some(&run.scenario).filter(|scenario| scenario.mode == Mode::Prefill && estimate.fits())?;
    let users = several((scenario.data_parallel * largest_batch(scenario)) as usize, "user");
    let is_shared = scenario.gpu_memory_utilization < 1.0;
    is_shared.then(|| format!("This share of the GPU holds {users} at this length. More users need a larger share."))
}

/// The lines in which one run's text differs from another's.
pub fn difference(from: &Settings, to: &Settings) -> String {
    let whole = |Text { launch, code, train, files, command, .. }: &Text| {
        let parts = [launch, code, train].into_iter().chain(files.values()).chain([command]);
        parts.flat_map(|part| part.lines()).map(|line| format!("{line}\n")).collect::<String>()
    };
    let [old, new] = [from, to].map(|settings| whole(&settings.text));
    let diff = TextDiff::from_lines(&old, &new);
    let changed = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal);
    changed.map(|change| format!("{} {}", change.tag(), change.value())).collect()
}

/// None if the text starts the very run that was asked for, and that fits.
fn caveat(settings: &Settings, asked: Trainer, unit: Unit) -> Option<String> {
    let Settings { run, estimate, asked_peak_bytes, .. } = settings;
    if run.missing.is_empty() && estimate.has_room() && asked_peak_bytes.is_none() {
        return None;
    }
    let missing = match &run.missing[..] {
        [] => String::new(),
        missing => format!("The text below leaves out {}. ", listed(missing, "and")),
    };
    let instead = asked_peak_bytes.map_or(String::new(), |asked| format!(", not {}", unit.bytes(asked)));
    let verdict = match estimate.fit() {
        Fit::Fits | Fit::Tight => "fits",
        Fit::Unknown => "may fit",
        Fit::DoesNotFit => "does not fit",
    };
    let (peak, usable) = (unit.bytes(estimate.peak_bytes()), unit.bytes(estimate.usable_bytes()));
    let hint = match settings.trainer() {
        own if own == asked || own == Trainer::Loop => String::new(),
        other => format!(" Set the trainer to {other} to plan within it."),
    };
    let text = if missing.is_empty() { "the text below" } else { "it" };
    Some(format!(
        "{missing}By our estimate the run that {text} starts {verdict}: it peaks at {peak}{instead}, where {usable} are usable.{hint}"
    ))
}
