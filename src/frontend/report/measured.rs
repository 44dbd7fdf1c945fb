//! A measurement beside its estimate, in words and tables.

use itertools::Itertools;

use super::{Block, Table, Tone};
use crate::api::{Resolved, Run};
use crate::common::quantity::GIB;
use crate::common::quantity::Unit;
use crate::common::quantity::print::{count, duration, figure, percent};
use crate::common::words::{capitalised, listed, shortened};
use crate::estimator::cost::MemoryPart;
use crate::estimator::measured::{Agreement, Expected, Gap, Measurement, NamedGroup, Quantity, Source};

const MOST_GROUPS: usize = 12;

pub const HOW_TO_RECORD: &str = "torch.cuda.memory._record_memory_history(max_entries=200_000)\n\
                                 # ... two or three training steps ...\n\
                                 torch.cuda.memory._dump_snapshot(\"snapshot.pickle\")\n";

/// Under any view of the run's figures.
pub fn standing(run: &Run) -> &'static str {
    match run.measurements().next() {
        Some(_) => "These are estimates, except where they are called measured.",
        None => "These are estimates.",
    }
}

/// What follows the figure in a sentence.
pub fn counted(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::Allocated => "at the peak",
        Quantity::Reserved => "reserved",
        Quantity::Weights => "of weights",
        Quantity::ActivationPeak => "of activations",
        Quantity::Cache => "of KV cache",
        Quantity::Process => "in nvidia-smi",
    }
}

fn title(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::Allocated => "Peak of the tensors",
        Quantity::Reserved => "Reserved: tensors and PyTorch's cache",
        Quantity::Weights => "Weights",
        Quantity::ActivationPeak => "Peak of the activations",
        Quantity::Cache => "Room for the KV cache",
        Quantity::Process => "All that is in use, at one moment",
    }
}

fn source_title(source: Source) -> &'static str {
    match source {
        Source::Snapshot => "a PyTorch snapshot",
        Source::Axolotl => "Axolotl's log",
        Source::Torchtitan => "torchtitan's log",
        Source::Megatron => "Megatron-LM's log",
        Source::Unsloth => "Unsloth's output",
        Source::Swift => "ms-swift's log",
        Source::Trainer => "Trainer's metrics",
        Source::MemorySummary => "memory_summary()",
        Source::NvidiaSmi => "nvidia-smi",
        Source::Vllm => "vLLM's log",
        Source::Printed => "your script's output",
    }
}

impl From<Agreement> for Tone {
    fn from(agreement: Agreement) -> Self {
        match agreement {
            Agreement::Agrees => Self::Good,
            Agreement::Explained | Agreement::Grows | Agreement::Unexplained => Self::Caution,
            Agreement::Unknown => Self::Neutral,
        }
    }
}

/// Such as "Measured 21.3 GiB reserved".
fn measured(quantity: Quantity, bytes: f64, unit: Unit) -> String {
    format!("Measured {} {}", unit.bytes(bytes), counted(quantity))
}

pub fn what_was_measured(measurement: &Measurement, unit: Unit) -> String {
    match (measurement.main_figure(), measurement.step_seconds) {
        (Some((quantity, bytes)), _) => measured(quantity, bytes, unit),
        (None, Some(seconds)) => format!("Measured {} a step", duration(seconds)),
        (None, None) => "Measured no memory".into(),
    }
}

/// The answer in one sentence.
pub fn verdict(gap: &Gap, unit: Unit) -> String {
    let opening = gap.main_figure().map(|main| measured(main.quantity, main.measured, unit));
    let opening = opening.unwrap_or_else(|| what_was_measured(&gap.measurement, unit));
    let verdict = match gap.agreement() {
        Agreement::Agrees => "the estimate agrees".into(),
        // A snapshot's explanations are equally likely, and a log's are guesses in their order.
        Agreement::Explained if gap.measurement.recording.is_some() => {
            format!(
                "this is what the run takes with {}",
                gap.explanations.iter().map(|one| one.label()).join(", or with ")
            )
        }
        Agreement::Explained => format!("this is what the run would take with {}", gap.explanations[0].label()),
        Agreement::Unexplained if gap.is_of_another_model() => "its weights do not have this model's sizes".into(),
        Agreement::Grows => {
            let step = if gap.measurement.recording.is_some() { "step" } else { "logged step" };
            format!("memory grows by {} with each {step}", small(gap.measurement.growth_bytes.unwrap_or(0.0), unit))
        }
        Agreement::Unexplained => "no change of settings that we tried explains it".into(),
        Agreement::Unknown if gap.measurement.ran_out_of_memory => "the run then ran out of memory".into(),
        Agreement::Unknown if gap.measurement.bytes.is_empty() => "the log has no figure of memory".into(),
        Agreement::Unknown if gap.figures.is_empty() => "we estimate no such figure for this kind of run".into(),
        Agreement::Unknown => "the recording has no whole step, so it may miss the peak".into(),
    };
    format!("{opening}: {verdict}.")
}

/// What stands behind the verdict, and how far it can be trusted.
pub fn reasons(gap: &Gap, unit: Unit) -> Vec<String> {
    let (agreement, has_blocks) = (gap.agreement(), gap.measurement.recording.is_some());
    let main = gap.main_figure();
    let against = main.filter(|_| agreement != Agreement::Unknown).map(|main| {
        let (estimated, error) = (range(main.expected, unit), format!("{:.0} %", 100.0 * main.our_error));
        let standing = if main.agrees() { "within" } else { "beyond" };
        let of = counted(main.quantity);
        format!("These settings should take {estimated} {of}. The difference is {standing} our error of {error}.")
    });
    let others = gap.explanations.iter().skip(1).map(|one| one.label()).collect_vec();
    let explanation = gap.explanations.first().map(|first| match (agreement, has_blocks, &others[..]) {
        (Agreement::Agrees, ..) => format!("Its blocks are those of {}.", first.label()),
        (_, true, []) => {
            format!("With that change we estimate {}, with blocks of like sizes.", unit.bytes(first.peak_bytes()))
        }
        (_, true, _) => "These make blocks of the same sizes, so the snapshot cannot tell them apart.".into(),
        (_, false, []) => {
            "A log gives only a total, so another cause may have the same sum. A snapshot would tell.".into()
        }
        (_, false, _) => {
            format!("It would take as much with {}. A snapshot would tell which it is.", listed(&others, "or"))
        }
    });
    let is_more = main.is_some_and(|main| main.gap_bytes() > 0.0 && !main.agrees());
    let doubt = match (agreement, main.map(|main| main.quantity)) {
        (Agreement::Grows, _) if !has_blocks => {
            Some("Either its batches get longer, or something keeps tensors from earlier steps.")
        }
        _ if gap.is_of_another_model() => Some("It is probably the snapshot of another run."),
        (Agreement::Grows, _) => {
            Some("Something keeps tensors from earlier steps, such as a list of losses or outputs.")
        }
        (Agreement::Unknown | Agreement::Agrees, _) => None,
        _ if gap.explanations.first().is_some_and(|first| first.kept_bytes() > 0.0) => {
            Some("The output holds all the logits. To free them, keep only the loss: loss = model(…).loss.")
        }
        (_, Some(Quantity::Reserved)) if is_more => {
            Some("Or nothing is wrong: with batches of many lengths, PyTorch's cache can grow to fill the GPU.")
        }
        (_, Some(Quantity::Process)) if is_more => Some(
            "Or nothing is wrong: nvidia-smi also counts other processes, and PyTorch's cache can grow to fill the GPU.",
        ),
        (Agreement::Unexplained, _) if is_more => {
            Some("The run has something that we do not count, or our estimate is wrong.")
        }
        (Agreement::Unexplained, _) => {
            Some("The file may be of another run or another moment, or our estimate is too high.")
        }
        (Agreement::Explained, _) => None,
    };
    let left_out = is_more.then_some("Every other figure here is for the settings as they are stated.");
    let cache = gap.figures.iter().skip(1).find(|figure| figure.quantity == Quantity::Cache && !figure.agrees()).map(|cache| {
        let (own, ours) = (unit.bytes(cache.measured), range(cache.expected, unit));
        format!("But its KV cache has {own}, where we expect {ours}. Check the GPU, and the share of it that vLLM may take.")
    });
    against
        .into_iter()
        .chain(explanation)
        .chain(cache)
        .chain(doubt.into_iter().chain(left_out).map(String::from))
        .collect()
}

/// Which file is which, where the run has two of one kind.
pub fn on_pair(run: &Resolved, unit: Unit) -> Option<String> {
    let pair = run.pair()?;
    let (quantity, sizes) = pair.recomputing.measurement.shared_figure(pair.baseline.measurement)?;
    let [lower, higher] = [pair.recomputing, pair.baseline].map(|file| shortened(file.name, 60));
    Some(format!(
        "Two runs: {lower} ({} {}) is taken to be with recomputation, and {higher} ({}) without.",
        unit.bytes(sizes[0]),
        counted(quantity),
        unit.bytes(sizes[1])
    ))
}

fn range(Expected { least, most }: Expected, unit: Unit) -> String {
    if unit.number(least) == unit.number(most) {
        unit.bytes(most)
    } else {
        format!("{} to {}", unit.number(least), unit.bytes(most))
    }
}

/// A single block is seldom as large as the unit.
fn small(bytes: f64, unit: Unit) -> String {
    let (size, name) = if unit == Unit::Gib { (GIB / 1024.0, "MiB") } else { (1e6, "MB") };
    match bytes / size {
        _ if bytes >= unit.size() => unit.bytes(bytes),
        whole @ 100.0.. => format!("{} {name}", count(whole)),
        small => format!("{} {name}", figure(small)),
    }
}

fn signed(value: Option<f64>) -> String {
    value.map_or("–".into(), |value| {
        format!("{}{}", if value > 0.0 { "+" } else { "" }, percent((10.0 * value).round() / 10.0))
    })
}

/// Each figure beside its estimate.
pub fn figures(gap: &Gap, unit: Unit) -> Block {
    let sources = gap.measurement.sources.iter().map(|&source| source_title(source)).collect_vec();
    let mut table = Table::new(
        &format!("From {}", listed(&sources, "and")),
        &["Figure", "Measured", "Estimated", "Above the estimate"],
        1,
    );
    for (&quantity, &bytes) in &gap.measurement.bytes {
        let compared = gap.figures.iter().find(|figure| figure.quantity == quantity);
        let estimated = compared.map_or("unknown".into(), |figure| range(figure.expected, unit));
        table.row(&[
            title(quantity),
            &unit.bytes(bytes),
            &estimated,
            &signed(compared.and_then(|figure| figure.gap_percent()).filter(|&gap| gap != 0.0)),
        ]);
    }
    if let Some(seconds) = gap.step_seconds() {
        let estimated = gap.estimate.seconds();
        let difference = signed(estimated.map(|ours| 100.0 * (seconds / ours - 1.0)));
        table.row(&["Time of a step", &duration(seconds), &super::time_or_unknown(estimated), &difference]);
    }
    Block::Table(table)
}

fn part_name(named: &NamedGroup) -> String {
    match named.part {
        MemoryPart::Weights if named.optimizer_share > 0.0 => "Weights and optimizer state".into(),
        MemoryPart::Weights if named.tensor.is_none() && named.group.size.is_some() => "Lasts like a weight".into(),
        part => capitalised(part.described()),
    }
}

/// `bytes` picks what is shown of each group.
fn groups_table(title: &str, groups: &[NamedGroup], bytes: fn(&NamedGroup) -> f64, unit: Unit) -> Option<Block> {
    let has_origins = groups.iter().any(|named| named.group.origin.is_some());
    let keep = |cells: [&str; 5]| -> Vec<String> {
        cells
            .into_iter()
            .enumerate()
            .filter(|(column, _)| *column != 2 || has_origins)
            .map(|(_, cell)| cell.into())
            .collect()
    };
    let columns = keep(["Part", "A tensor of that size", "Made by", "Blocks", "In all"]);
    let mut table = Table { title: title.into(), figures_from: columns.len() - 2, columns, rows: Vec::new() };
    for named in groups {
        let tensor = named.tensor.as_deref().unwrap_or("none of ours");
        let (tensor, blocks) = match named.group.size {
            Some(size) => (tensor, format!("{} × {}", count((bytes(named) / size).ceil()), small(size, unit))),
            None => ("–", "other sizes".into()),
        };
        let origin = named.group.origin.as_deref().unwrap_or("–");
        let cells = keep([&part_name(named), tensor, origin, &blocks, &unit.bytes(bytes(named))]);
        table.rows.push(super::TableRow { cells, ..Default::default() });
    }
    (!groups.is_empty()).then_some(Block::Table(table))
}

pub fn unexpected_blocks(gap: &Gap, unit: Unit) -> Option<Block> {
    groups_table(
        "The largest blocks at the peak that we did not expect",
        &gap.unexpected(),
        |named| named.unexpected_bytes,
        unit,
    )
}

/// The figures, and a snapshot's blocks.
pub fn details(gap: &Gap, unit: Unit) -> Vec<Block> {
    let largest =
        gap.named_groups().into_iter().filter(|named| named.group.at_peak_bytes > 0.0).take(MOST_GROUPS).collect_vec();
    let blocks = groups_table("The largest blocks at the peak", &largest, |named| named.group.at_peak_bytes, unit);
    let note = match &gap.measurement.recording {
        None => vec![Block::Paragraph("To record a snapshot:".into()), Block::Code(HOW_TO_RECORD.into())],
        Some(recording) => {
            let start = if recording.starts_mid_run { "It starts in the middle of the run. " } else { "" };
            let steps = match recording.optimizer_steps {
                0 => "It marks no optimizer step, so growth from step to step is unknown.".into(),
                steps => format!("It has {}.", crate::common::quantity::print::several(steps, "optimizer step")),
            };
            let method =
                "A block's part follows from how long it lives, and its tensor from its size. Recording slows a step.";
            vec![Block::Paragraph(format!("{start}{steps} {method}"))]
        }
    };
    [figures(gap, unit)].into_iter().chain(blocks).chain(note).collect()
}

/// All of it, for a terminal or a report.
pub fn blocks(run: &Resolved, unit: Unit) -> Vec<Block> {
    let Some(gap) = run.gap() else { return Vec::new() };
    let reasons = reasons(&gap, unit).into_iter().chain(on_pair(run, unit)).collect();
    let tables = unexpected_blocks(&gap, unit).into_iter().chain(details(&gap, unit));
    let tables = tables.filter(|block| matches!(block, Block::Table(_)));
    [Block::Heading(verdict(&gap, unit)), Block::List(reasons)].into_iter().chain(tables).collect()
}
