//! The accuracy page's data, and docs/accuracy.md with its plot. `UPDATE=1 cargo test` writes them again.

#[path = "support/pages.rs"]
mod pages;
#[path = "support/records.rs"]
mod records;
#[path = "support/reference.rs"]
mod reference;
#[path = "support/scenarios.rs"]
mod scenarios;
#[path = "support/times.rs"]
mod times;
#[path = "support/virtual_gpu.rs"]
mod virtual_gpu;

use pages::assert_current;
use recompute_tax::chart::{self, Colour, Size, svg};
use recompute_tax::report::accuracy::{Accuracy, Case, Evidence};
use reference::{cases, median};
use scenarios::{figure, peak};
use times::{ranked_pairs, timed};

const OWN_RUNS: [&str; 2] = ["h100", "h200"];
const SEEN_TRACES: [&str; 7] =
    ["traced", "traced-random", "liger", "linear-attention", "families", "families-random", "families-more"];
/// A case stands for the first of these that it has.
const FIGURES: [&str; 6] = [
    "peak_bytes",
    "weight_bytes",
    "activation_peak_bytes",
    "layer_activation_bytes",
    "kv_cache_bytes",
    "forward_flops",
];

const MISSES: [&str; 6] = [
    "Real GPUs have run only our own loops, and none of those at the edge of its memory. Trainers ran on a virtual GPU.",
    "One published LoRA run under FSDP took 55.8 GiB where we give 37.7, and two QLoRA runs failed where we fit. They are not among the cases.",
    "Others' runs of torchtitan and Axolotl reserved up to twice our peak. Part of that may be tensors that we miss.",
    "In small traced models, Llama 4 under LoRA and MiniMax M3's prefill are low, and LFM2 is high. TRL's ORPO is high.",
    "vLLM's activation peak is mostly low. Under a pipeline it is high, since the log is of a stage that does not sample.",
    "Short steps, eager attention and torchtitan on many GPUs take longer than we estimate.",
];

fn case(set: &str, of: &reference::Case, figure: &str, reference: f64, estimate: f64) -> Case {
    let source = of.line["source"].as_str().map(String::from);
    Case { set: set.into(), label: of.label(), figure: figure.into(), reference, estimate, source }
}

fn memory(sets: &[&str]) -> Vec<Case> {
    let of_set = |set: &&str| {
        let of_case = |one: reference::Case| {
            let (name, reference) =
                FIGURES.iter().find_map(|name| Some((name, one.reference(name)?))).expect("a figure");
            case(set, &one, name, reference, one.estimated(name).round())
        };
        cases(set).into_iter().map(of_case).collect::<Vec<_>>()
    };
    sets.iter().flat_map(of_set).collect()
}

fn time(sets: &[&str]) -> Vec<Case> {
    let of_set =
        |set| timed(set).into_iter().map(move |run| case(set, &run.case, "time_ms", run.measured_ms, run.estimated_ms));
    sets.iter().copied().flat_map(of_set).collect()
}

fn on_virtual_gpu(runs: Vec<virtual_gpu::Case>) -> Vec<Case> {
    let case = |run: virtual_gpu::Case| Case {
        set: "virtual-gpu".into(),
        figure: "peak_bytes".into(),
        reference: figure(&run.measured, "peak_bytes"),
        estimate: peak(&run.on(&run.gpu)),
        label: run.name.replace(['"', '{', '}'], "").replace(',', " "),
        source: None,
    };
    runs.into_iter().map(case).collect()
}

fn remarks() -> Vec<String> {
    let own: Vec<_> = OWN_RUNS
        .iter()
        .chain(&SEEN_TRACES)
        .chain(&["traced-unseen", "two-process"])
        .flat_map(|set| cases(set))
        .collect();
    let errors = |name| own.iter().filter_map(|case| case.error(name)).map(f64::abs).collect::<Vec<_>>();
    let worst = |name| errors(name).into_iter().fold(0.0, f64::max);
    let runs = timed("h100");
    let pairs = ranked_pairs(&runs);
    let ranked = pairs.iter().filter(|(fast, slow)| fast.estimated_ms < slow.estimated_ms).count();
    vec![
        "Memory and FLOPs have no fitted constant, and a step's time has two.".into(),
        format!(
            "In our own runs and traces, the kept activations are off by a median of {:.1} % and at worst {:.1} %, and the FLOP tax by at most {:.1} points.",
            median(errors("held_bytes")),
            worst("held_bytes"),
            worst("recompute_flops")
        ),
        format!("Of {} pairs of policies timed on an H100, we rank {ranked} rightly.", pairs.len()),
    ]
}

fn accuracy() -> Accuracy {
    let loops =
        ["loops.jsonl", "near-full.jsonl", "longest.jsonl"].into_iter().flat_map(virtual_gpu::scripts).collect();
    let published = memory(&["published-fine-tuning", "published"]).into_iter();
    let (published_peaks, formulas) = published.partition(|case| case.figure == "peak_bytes");
    let kinds = [
        ("Real GPUs", "Peaks of our own plain loops, on H100 and H200", memory(&OWN_RUNS)),
        ("Real trainers", "Peaks on a virtual GPU, after we mended our model", on_virtual_gpu(virtual_gpu::trainers())),
        ("Plain loops", "Peaks of scripts that fill a virtual GPU", on_virtual_gpu(loops)),
        ("Two processes", "Peaks of FSDP, data and tensor parallel on CPUs", memory(&["two-process"])),
        ("Unseen traces", "Peaks on fake tensors, not used in writing the model", memory(&["traced-unseen"])),
        ("Other traces", "The same, but most were used in writing it", memory(&SEEN_TRACES)),
        ("Others' runs", "Published peaks on A100s", published_peaks),
        ("Formulas", "Published formulas and sizes: no measurement", formulas),
        ("vLLM's logs", "Its weights and its activation peak, on an H100", memory(&["published-vllm"])),
        (
            "Time, calibrated",
            "Steps on H100, H200 and A100; some set our rates",
            time(&["h100", "h200", "published-times"]),
        ),
        ("Time, unseen", "Others' steps on many GPUs, and first tokens", time(&["reported-times"])),
    ];
    let kinds =
        kinds.into_iter().map(|(name, about, cases)| Evidence { name: name.into(), about: about.into(), cases });
    Accuracy { remarks: remarks(), misses: MISSES.map(String::from).into(), kinds: kinds.collect() }
}

fn markdown(accuracy: &Accuracy) -> String {
    let table = accuracy.table();
    let row = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let rows: String = table.rows.iter().map(|own| row(&own.cells)).collect();
    let misses: String = accuracy.misses.iter().map(|miss| format!("- {miss}\n")).collect();
    format!(
        "# Accuracy\n\nAn error is the estimate less the reference, in percent of the reference. The median leaves out the sign.\n\n\
         {}|---|---|--:|--:|--:|\n{rows}\n![The error of each case, by kind of evidence](accuracy.svg)\n\n{}\n\n\
         ## Known misses\n\n{misses}\n\
         [Every case](../www/accuracy.json) is also a download on the page, under **How accurate are they?** \
         [The reference files](../fixtures/reference/README.md) say how each set was made, and \
         [the virtual GPU](virtual-gpu.md) how often a \"fits\" ran.\n",
        row(&table.columns),
        accuracy.remarks.join("\n"),
    )
}

#[test]
fn the_accuracy_page_is_current() {
    let accuracy = accuracy();
    // A case to a line, so that a change shows in a diff.
    let json = serde_json::to_string(&accuracy).unwrap().replace(r#"{"set":"#, "\n{\"set\":") + "\n";
    assert_current("www/accuracy.json", &json);
    assert_current("docs/accuracy.md", &markdown(&accuracy));
    let colour = |colour| match colour {
        Colour::Panel => "#fff",
        Colour::Blue => "#2f6fde",
        Colour::Line => "#dde",
        _ => "#333",
    };
    let plot = chart::accuracy::errors(&accuracy, Size { width: 640.0, height: 280.0 });
    assert_current("docs/accuracy.svg", &svg::standalone(&plot, |own| colour(own).into()));

    let csv = accuracy.csv();
    assert_eq!(csv.lines().count(), 1 + accuracy.kinds.iter().map(|kind| kind.cases.len()).sum::<usize>());
    assert!(csv.contains("\"Real GPUs\",h100,\"gpt2 1k full B8 eager\",peak_bytes,"));
}

#[test]
fn the_median_has_no_sign_and_the_worst_keeps_its_own() {
    let case = |estimate| Case {
        set: "".into(),
        label: "".into(),
        figure: "".into(),
        reference: 100.0,
        estimate,
        source: None,
    };
    let kind = Evidence { name: "".into(), about: "".into(), cases: [101.0, 97.0, 105.0, 80.0].map(case).into() };
    let accuracy = Accuracy { kinds: vec![kind], ..Accuracy::default() };
    assert_eq!(accuracy.table().rows[0].cells[2..], ["4", "4.0 %", "−20.0 %"]);
}
