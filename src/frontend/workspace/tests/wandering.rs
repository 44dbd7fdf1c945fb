//! Random sequences of actions, reloads and a full storage. `PROPTEST_CASES` makes a longer run, with other cases.

use std::collections::HashMap;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::frontend::report::Tone;

const SMALL_RUN: &str = r#"{"model": "llama-3.2-1b", "sequence_length": 4096, "gpus": 2, "trainer": "transformers"}"#;
const TEXTS: [&str; 8] =
    [AXOLOTL, ERROR, QWEN2, RECORD, SMALL_RUN, "vllm serve Qwen/Qwen3-4B --max-model-len 4096", "{\"a\": 1,}", "words"];
#[rustfmt::skip]
const EDITS: [(&str, &str); 20] = [
    ("sequence_length", "2k"), ("sequence_length", "16k"), ("sequence_length", "1e"), ("gpus", "1"), ("gpus", "4"),
    ("gpu", "t4"), ("gpu", "h100-sxm"), ("trainer", "trl"), ("trainer", "transformers"), ("mode", "prefill"),
    ("mode", "training"), ("method", "qlora"), ("method", "full"), ("policy", "full"), ("policy", "none"),
    ("micro_batch", "2"), ("global_batch_tokens", "64k"), ("context_parallel", "2"), ("model", "gpt2"), ("zero_stage", "2"),
];
/// Each takes a number that is typed nowhere else, by which it can be found again.
const MARKED: [&str; 5] = ["price_per_gpu_hour", "limit", "latency_budget_ms", "population", "forward_flops_tflops"];
/// How the notices begin that tell what an action has taken away.
const OWNING_UP: [&str; 4] =
    ["The file takes the place of", "Cleared, since", "Recent is cleared", "The row is removed"];

#[derive(Debug, Clone)]
enum Action {
    Edit((&'static str, &'static str)),
    Mark(&'static str),
    Adopt(Offers, Index),
    Paste(usize),
    RemoveFile(Index),
    Show(Tab),
    AuditRun,
    ExploreRecord,
    CheckClaim,
    Pin,
    AddRecord,
    OpenRow(Index),
    RemoveRow(Index),
    OpenRecent(Index),
    OpenEarlierLink(Index),
    ClearRecent,
    Go(Way),
    Reload,
    CloseAndReturn,
    FillStorage(bool),
}

fn action() -> impl Strategy<Value = Action> {
    use Action::*;
    let by_index = select(&[RemoveFile as fn(Index) -> Action, OpenRow, RemoveRow, OpenRecent, OpenEarlierLink]);
    let views = select(&[Offers::Policies, Offers::Gpus, Offers::Lengths, Offers::Layouts]);
    prop_oneof![
        5 => select(&EDITS).prop_map(Edit),
        6 => select(&MARKED).prop_map(Mark),
        1 => (views, any::<Index>()).prop_map(|(view, index)| Adopt(view, index)),
        4 => (0..TEXTS.len()).prop_map(Paste),
        5 => (by_index, any::<Index>()).prop_map(|(action, index)| action(index)),
        1 => select(Tab::ALL).prop_map(Show),
        6 => select(vec![AuditRun, ExploreRecord, CheckClaim, Pin, Pin, AddRecord, ClearRecent, Go(Way::Undo), Go(Way::Redo)]),
        4 => select(vec![Reload, Reload, CloseAndReturn, FillStorage(true), FillStorage(false)]),
    ]
}

fn pick<T: Clone>(items: &[T], index: &Index) -> Option<T> {
    (!items.is_empty()).then(|| index.get(items).clone())
}

fn perform(page: &mut Page, action: &Action, mark: &str, links: &[String]) {
    match action {
        Action::Edit(edit) => page.set(&[*edit]),
        Action::Mark(name) => page.set(&[(name, mark)]),
        Action::Adopt(view, index) => {
            pick(&page.offers(*view), index).into_iter().for_each(|(_, patch)| page.adopt(&patch))
        }
        Action::Paste(text) => _ = page.paste(TEXTS[*text]),
        Action::RemoveFile(index) => {
            pick(&page.what_if().run.files, index).into_iter().for_each(|file| page.remove_file(&file))
        }
        Action::Show(tab) => page.show(*tab),
        Action::AuditRun => page.audit_run(),
        Action::ExploreRecord => page.explore_record(),
        Action::CheckClaim => {
            (page.unsent.memory_percent, page.unsent.flops_percent) = ("73".into(), "25".into());
            _ = page.check_claim();
        }
        Action::Pin => page.pin(&Patch::default()),
        Action::AddRecord => page.add_record(),
        Action::OpenRow(index) => pick(&page.comparison().rows, index).into_iter().for_each(|row| page.open_row(&row)),
        Action::RemoveRow(index) => {
            pick(&page.comparison().rows, index).into_iter().for_each(|row| page.remove_row(&row.name))
        }
        Action::OpenRecent(index) => {
            pick(&page.recent(), index).into_iter().for_each(|recent| page.open(recent.latest.item().unwrap()))
        }
        Action::OpenEarlierLink(index) => pick(links, index).into_iter().for_each(|link| page.open_link(&link)),
        Action::ClearRecent => page.clear_recent(),
        Action::Go(way) => {
            page.go(*way);
            // A row that follows the run takes the step once the layout is found.
            page.settle();
        }
        Action::Reload => page.reload(),
        Action::CloseAndReturn => *page = page.other_tab(),
        Action::FillStorage(is_full) => page.storage.is_full.store(*is_full, Relaxed),
    }
}

fn open_text(page: &Page) -> String {
    page.items().iter().map(Item::to_text).collect()
}

/// The files and the keys, in no order.
fn inputs(page: &Page) -> String {
    let run = &page.what_if().run;
    let keys = run.keys.members().iter().map(|(key, value)| format!("{key}: {}", value.compact()));
    keys.chain(run.files.iter().map(|file| file.to_json().compact())).sorted().join("\n")
}

/// The marks that have been typed, and that the user has neither taken back nor been told the loss of.
#[derive(Default)]
struct Marks(Vec<String>);

impl Marks {
    /// Performs an action, and panics if that loses a mark in silence or a notice says what is not so.
    fn watch(&mut self, page: &mut Page, action: &Action, mark: String, links: &[String]) {
        let (was_stored, before) = (page.store(), open_text(page));
        let typed_over = if let Action::Mark(name) = action { page.text(name) } else { String::new() };
        page.notice = None;
        perform(page, action, &mark, links);
        let Notice { text: said, tone, followup, .. } = page.notice.clone().unwrap_or_default();
        if let Some((_, Followup::Open(earlier))) = followup.filter(|_| said.contains("kept under Recent")) {
            assert!(tone == Tone::Bad || page.storage.text().contains(&earlier.to_text()), "{said}");
        }
        page.store();
        let (open, stored) = (open_text(page), page.storage.text());
        match action {
            Action::Mark(_) => {
                self.0 = [&self.0[..], &[mark]].concat().into_iter().filter(|old| *old != typed_over).collect()
            }
            Action::Go(_) => self.0.retain(|mark| open.contains(mark) || !before.contains(mark)),
            // The banner has warned of this.
            Action::CloseAndReturn if !was_stored => self.0.retain(|mark| !before.contains(mark)),
            Action::Reload => assert_eq!(open, before),
            _ => {}
        }
        // After a notice, a mark may live on in something that was only opened, which is not kept for ever.
        if tone == Tone::Bad || OWNING_UP.iter().any(|words| said.contains(words)) {
            let work: String = page.items().iter().filter(|item| item.is_work()).map(Item::to_text).collect();
            self.0.retain(|mark| work.contains(mark) || tone == Tone::Bad && stored.contains(mark));
        }
        for mark in &self.0 {
            assert!(open.contains(mark) || stored.contains(mark), "{action:?} lost {mark}, and said {said:?}");
        }
    }
}

fn assert_one_answer(page: &mut Page, answers: &mut HashMap<String, Option<f64>>) {
    let (peak, run) = (page.peak(), page.what_if().run.clone());
    assert_eq!(peak, run.resolve().ok().map(|run| run.candidate().estimate().peak_bytes()), "the command's");
    assert_eq!(peak, *answers.entry(inputs(page)).or_insert(peak), "an earlier step's");
    let link = links::fragment(&page.item(ItemKind::Run), Showing::default());
    assert!(peak.is_none() || peak == Page::of_link(&link).peak(), "the link's");
}

fn config() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(300, |cases| cases.parse().unwrap());
    ProptestConfig { cases, failure_persistence: None, rng_seed: RngSeed::Fixed(cases.into()), ..Default::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_same_inputs_give_the_same_answer_and_nothing_typed_is_lost_in_silence(
        actions in prop::collection::vec((action(), any::<bool>()), 1..50),
    ) {
        let mut page = Page::pasted(&[SMALL_RUN]);
        let (mut marks, mut links, mut answers) = (Marks::default(), Vec::new(), HashMap::new());
        for (step, (action, waits)) in actions.iter().enumerate() {
            marks.watch(&mut page, action, format!("7.{step:02}0707"), &links);
            links.push(page.fragment());
            // Otherwise the next action comes before the worker's answer.
            if *waits {
                assert_one_answer(&mut page, &mut answers);
            }
        }
    }
}
