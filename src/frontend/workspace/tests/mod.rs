//! The workspace as a person uses it, over a storage that can fill up.

mod comparing;
mod files;
mod keeping;
mod records;
mod releases;
mod runs;
mod wandering;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::inputs::{Input, RecordInput, RunInput};
use super::*;
use crate::api::{File, Patch};
use crate::audit::Status;
use crate::audit::record::fields;
use crate::common::json::Json;
use crate::common::quantity::Unit;
use crate::estimator::scenario::{Key, Scenario};
use crate::frontend::chart::Size;
use crate::frontend::explore::RunQuery;
use crate::frontend::explore::hardware::GpuRequest;
use crate::frontend::explore::options::{self, Options};
use crate::frontend::explore::panel::{self, PanelRequest, Plot, View};

const TODAY: &str = "2026-10-08";
const AXOLOTL: &str = include_str!("../../../../fixtures/trainers/axolotl.yaml");
const ERROR: &str = include_str!("../../../../fixtures/errors/logits.log");
const RECORD: &str = include_str!("../../../../fixtures/pass/synthetic.json");
const EIGHT_GPUS: &str = include_str!("../../../../fixtures/scenarios/trainer-32k.json");
const QWEN2: &str = r#"{"model_type": "qwen2", "hidden_size": 2048, "intermediate_size": 11008, "num_hidden_layers": 36,
    "num_attention_heads": 16, "num_key_value_heads": 2, "vocab_size": 151936, "tie_word_embeddings": true}"#;

#[derive(Default)]
struct Storage {
    entries: Mutex<BTreeMap<String, String>>,
    /// It then takes nothing that would make it larger.
    is_full: AtomicBool,
    ticks: AtomicU32,
}

impl Storage {
    fn text(&self) -> String {
        self.entries.lock().unwrap().values().cloned().collect()
    }
}

impl Surroundings for Storage {
    fn keys(&self) -> Vec<String> {
        self.entries.lock().unwrap().keys().cloned().collect()
    }

    fn get(&self, key: &str) -> Option<String> {
        self.entries.lock().unwrap().get(key).cloned()
    }

    fn set(&self, key: &str, text: &str) -> bool {
        let has_room = !self.is_full.load(Relaxed) || self.get(key).is_some_and(|old| old.len() >= text.len());
        if has_room {
            self.entries.lock().unwrap().insert(key.into(), text.into());
        }
        has_room
    }

    fn remove(&self, key: &str) {
        self.entries.lock().unwrap().remove(key);
    }

    fn unique(&self) -> String {
        self.now().to_string()
    }

    fn now(&self) -> f64 {
        2e12 + f64::from(self.ticks.fetch_add(1, Relaxed))
    }

    fn today(&self) -> String {
        TODAY.into()
    }
}

/// Where the page has rows or points that change the run.
#[derive(Debug, Clone, Copy)]
enum Offers {
    Policies,
    Lengths,
    Gpus,
    Layouts,
}

/// A browser's tab.
struct Page {
    storage: Arc<Storage>,
    workspace: Workspace,
}

impl Deref for Page {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl DerefMut for Page {
    fn deref_mut(&mut self) -> &mut Workspace {
        &mut self.workspace
    }
}

fn input(name: &str) -> Input {
    match name {
        "method" => RunInput::Method.into(),
        "policy_runs" => RunInput::LayerRuns.into(),
        "limit" => Input::Limit,
        "json" => RecordInput::Text.into(),
        _ if name.starts_with("model.") => RunInput::Model(name["model.".len()..].into()).into(),
        _ if name.starts_with("gpu_prices.") => RunInput::Price(name["gpu_prices.".len()..].into()).into(),
        "gpu.vram_gib" => RunInput::Gpu("vram_gib").into(),
        _ => Key::named(name)
            .map(Input::from)
            .unwrap_or_else(|| fields::find(name).map_or(RecordInput::Other(name.into()), RecordInput::Field).into()),
    }
}

impl Page {
    fn new() -> Self {
        Self::visit(Arc::default(), Visit::default())
    }

    fn visit(storage: Arc<Storage>, visit: Visit) -> Self {
        Self { workspace: Workspace::start(storage.clone(), visit), storage }
    }

    /// In another person's browser.
    fn of_link(link: &str) -> Self {
        Self::visit(Arc::default(), Visit { link: Some(link.into()), ..Visit::default() })
    }

    /// On the example of full training on eight GPUs.
    fn typed(edits: &[(&str, &str)]) -> Self {
        let mut page = Self::pasted(&[EIGHT_GPUS]);
        page.set(edits);
        page
    }

    fn pasted(texts: &[&str]) -> Self {
        let mut page = Self::new();
        texts.iter().for_each(|text| assert!(page.paste(text), "{:?}", page.refused));
        page
    }

    fn set(&mut self, edits: &[(&str, &str)]) {
        for (name, text) in edits {
            self.type_into(&input(name), text);
            self.stop_typing();
        }
    }

    fn text(&self, name: &str) -> String {
        self.text_of(&input(name))
    }

    fn drop_files(&mut self, files: &[(&str, &str)]) {
        self.import(files.iter().map(|(name, text)| File::new(name, *text).into()).collect());
    }

    fn reload(&mut self) {
        self.store();
        let (link, state) = (Some(self.fragment()), Some(self.tab_state()));
        *self = Self::visit(
            self.storage.clone(),
            Visit { history_state: None, session_state: state, link, is_reload: true },
        );
    }

    fn other_tab(&mut self) -> Self {
        self.store();
        Self::visit(self.storage.clone(), Visit::default())
    }

    fn scenario(&mut self) -> Scenario {
        self.settle();
        self.explored().scenario().unwrap_or_else(|| panic!("{:?}", self.explored().estimated)).clone()
    }

    fn peak(&mut self) -> Option<f64> {
        self.settle();
        self.explored().candidate().map(|candidate| candidate.estimate().peak_bytes())
    }

    /// As it stands, with the worker's replay.
    fn verdict(&self) -> &'static str {
        let explored = self.explored();
        explored.verdict(explored.candidate().map(|run| run.estimate().allocator_loss())).0
    }

    fn query(&mut self) -> Option<RunQuery> {
        self.settle();
        Some(RunQuery::about(self.explored().resolved()?, Unit::Gib, None))
    }

    fn options(&mut self) -> Options {
        options::answer(&self.query().unwrap()).unwrap()
    }

    /// Each by its words.
    fn offers(&mut self, offers: Offers) -> Vec<(String, Patch)> {
        let Some(query) = self.query() else { return Vec::new() };
        let panel = |view| {
            panel::answer(&PanelRequest { query, view, chart_size: Size { width: 900.0, height: 240.0 } }).unwrap()
        };
        let rows =
            |panel: panel::Panel| panel.alternatives.rows.into_iter().map(|row| (row.title, row.patch)).collect();
        match offers {
            Offers::Policies => rows(panel(View::TradeOffs(Plot::TradeOff))),
            Offers::Layouts => rows(panel(View::Hardware)),
            Offers::Lengths => {
                let points =
                    panel(View::TradeOffs(Plot::MemoryByLength)).chart.into_iter().flat_map(|chart| chart.points);
                points.filter_map(|point| Some((point.readout.text, point.readout.patch?))).collect()
            }
            Offers::Gpus => {
                let requests = GpuRequest::all(self.explored().resolved().unwrap());
                let picks = requests.iter().filter_map(|request| request.answer()?.pick.ok());
                picks.map(|pick| (pick.title, pick.patch)).collect()
            }
        }
    }

    fn click(&mut self, view: Offers, words: &str) {
        let offers = self.offers(view);
        let (_, patch) =
            offers.iter().find(|(own, _)| own.contains(words)).unwrap_or_else(|| panic!("{words} in {offers:?}"));
        self.adopt(patch);
    }

    fn status(&self) -> Status {
        self.draft().audit().status()
    }

    fn said(&self) -> String {
        self.notice.as_ref().map(|notice| notice.text.clone()).unwrap_or_default()
    }

    fn row_names(&self) -> Vec<&str> {
        self.comparison().rows.iter().map(|row| row.name.as_str()).collect()
    }

    fn pair_names(&self) -> Option<[&str; 2]> {
        self.comparison().pair().map(|pair| pair.map(|row| row.name.as_str()))
    }
}
