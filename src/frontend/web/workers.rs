//! Work that takes many estimates runs in Web Workers, so that it never holds up a key. www/host/workers.js starts
//! them.

use js_sys::{Function, Uint8Array};
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_wasm_bindgen::{from_value, to_value};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use super::app::{App, use_app};
use crate::common::choice::{Choice, choices};
use crate::common::code::Code;
use crate::common::problem::Problem;
use crate::estimator::measured::Measurement;
use crate::frontend::explore::claim::{ClaimAnswer, ClaimRequest};
use crate::frontend::explore::hardware::GpuRequest;
use crate::frontend::explore::measured::{MeasuredAnswer, MeasuredRequest};
use crate::frontend::explore::options::{self, Options};
use crate::frontend::explore::outlook::{self, Outlook};
use crate::frontend::explore::panel::{self, Panel, PanelRequest};
use crate::frontend::explore::report::ReportRequest;
use crate::frontend::explore::{RunQuery, RunText, Searched};
use crate::frontend::report::Block;
use crate::frontend::report::hardware::GpuQuotes;
use crate::frontend::workspace::{ItemKind, Notice};

choices! {
    /// Each has a worker of its own.
    pub enum Job {
        Search = "search",
        Replay = "replay",
        Outlook = "outlook",
        Options = "options",
        Panel = "panel",
        Hardware = "hardware",
        Report = "report",
        Claim = "claim",
        Measured = "measured",
        Snapshot = "snapshot",
    }
}

/// What a worker does with a request. A long job calls `progress` with the share that is done.
pub fn work(job: &str, request: JsValue, progress: &Function) -> Result<JsValue, JsError> {
    Ok(match Job::spelt(job).ok_or_else(|| JsError::new("no such job"))? {
        Job::Search => to_value(&from_value::<RunText>(request)?.search())?,
        Job::Replay => to_value(&from_value::<RunQuery>(request)?.replay())?,
        Job::Outlook => to_value(&outlook::answer(&from_value(request)?))?,
        Job::Options => to_value(&options::answer(&from_value(request)?))?,
        Job::Panel => to_value(&panel::answer(&from_value(request)?))?,
        Job::Hardware => to_value(&from_value::<GpuRequest>(request)?.answer())?,
        Job::Report => to_value(&from_value::<ReportRequest>(request)?.answer())?,
        Job::Measured => to_value(&from_value::<MeasuredRequest>(request)?.answer())?,
        Job::Snapshot => {
            let report = |share: f64| _ = progress.call1(&JsValue::NULL, &share.into());
            let read = Measurement::of_snapshot(&Uint8Array::new(&request).to_vec(), &report);
            to_value(&read.map_err(|problem| (problem.code, problem.message)))?
        }
        Job::Claim => to_value(&from_value::<ClaimRequest>(request)?.answer())?,
    })
}

/// An answer, with what it is the answer to.
pub struct Answered<Request, Answer> {
    pub request: Request,
    pub answer: Answer,
}

/// The latest that has come, which may be for an earlier request.
pub type Latest<Request, Answer> = ReadSignal<Option<Answered<Request, Answer>>>;

pub fn latest_panel(request: Memo<Option<PanelRequest>>) -> Latest<PanelRequest, Panel> {
    latest(Job::Panel, ItemKind::Run, request)
}

pub fn latest_outlook(query: Memo<Option<RunQuery>>) -> Latest<RunQuery, Outlook> {
    latest(Job::Outlook, ItemKind::Run, query)
}

pub fn latest_report(request: Memo<Option<ReportRequest>>) -> Latest<ReportRequest, Vec<Block>> {
    latest(Job::Report, ItemKind::Run, request)
}

pub fn latest_replay(query: Memo<Option<RunQuery>>) -> Latest<RunQuery, f64> {
    latest(Job::Replay, ItemKind::Run, query)
}

pub fn latest_options(query: Memo<Option<RunQuery>>) -> Latest<RunQuery, Options> {
    latest(Job::Options, ItemKind::Run, query)
}

pub fn latest_measured(request: Memo<Option<MeasuredRequest>>) -> Latest<MeasuredRequest, MeasuredAnswer> {
    latest(Job::Measured, ItemKind::Run, request)
}

/// In a worker of its own, which gives its memory back when it is done. None if that fails.
pub async fn read_snapshot(
    app: App,
    bytes: Uint8Array,
    progress: impl Fn(f64) + 'static,
) -> Option<Result<Measurement, Problem>> {
    let progress = Closure::<dyn Fn(f64)>::new(progress);
    let asked = app.host.with_value(|host| host.ask_once(Job::Snapshot.name(), bytes.into(), &progress));
    let read: Result<Measurement, (Code, String)> = from_value(JsFuture::from(asked).await.ok()?).ok()?;
    Some(read.map_err(|(code, message)| Problem::new(code, "", message)))
}

pub fn latest_claim(request: Memo<Option<ClaimRequest>>) -> Latest<ClaimRequest, ClaimAnswer> {
    latest(Job::Claim, ItemKind::Record, request)
}

/// Finds the layout or the length of each run that leaves it open.
pub fn complete_runs() {
    let app = use_app();
    let request =
        Memo::new(move |_| app.explored.with(|explored| explored.awaits_search.then(|| RunText::of(&explored.run))));
    let latest: Latest<RunText, Searched> = latest(Job::Search, ItemKind::Run, request);
    Effect::new(move || {
        let (request, last) = (request.get(), latest.read());
        if let Some(last) = last.as_ref().filter(|last| request.as_ref() == Some(&last.request)) {
            app.workspace.write().take_found(last.answer.found.clone());
        }
    });
}

fn latest<Request, Answer>(job: Job, about: ItemKind, request: Memo<Option<Request>>) -> Latest<Request, Answer>
where
    Request: Serialize + Clone + PartialEq + Send + Sync + 'static,
    Answer: DeserializeOwned + Send + Sync + 'static,
{
    let (app, (latest, set_latest)) = (use_app(), signal(None));
    let opening = app.opening(about);
    // Another file's results must not stand in for this one's.
    Effect::watch(move || opening.get(), move |_, _, _| set_latest.set(None), false);
    Effect::new(move || {
        let (_, Some(request)) = (opening.get(), request.get()) else { return };
        spawn_local(async move {
            if let Some(answer) = ask(app, job, &request).await {
                set_latest.try_set(Some(Answered { request, answer }));
            }
        });
    });
    latest
}

/// None if a later request has overtaken this one, or it has failed.
async fn ask<Answer: DeserializeOwned>(app: App, job: Job, request: &impl Serialize) -> Option<Answer> {
    let asked = app.host.with_value(|host| host.ask(job.name(), to_value(request).unwrap_or_default()));
    let answer = JsFuture::from(asked).await.ok().and_then(|answer| from_value::<Option<Answer>>(answer).ok());
    if answer.is_none() {
        app.say(Notice::failure("An internal error has left the greyed results out of date."));
    }
    answer.flatten()
}

/// The answers for the types of GPU so far.
#[derive(Clone, Default, PartialEq)]
pub struct GpuAnswers {
    /// The first `done` are for the latest requests, and the others for earlier ones.
    pub rows: Vec<GpuQuotes>,
    pub done: usize,
}

/// Asks for one type of GPU after another, until the requests change.
pub fn each_gpu(requests: Memo<Vec<GpuRequest>>) -> ReadSignal<GpuAnswers> {
    let (app, (answers, set_answers)) = (use_app(), signal(GpuAnswers::default()));
    let (opening, round) = (app.opening(ItemKind::Run), StoredValue::new(0u32));
    Effect::watch(move || opening.get(), move |_, _, _| set_answers.set(GpuAnswers::default()), false);
    Effect::new(move || {
        let (_, requests) = (opening.get(), requests.get());
        round.update_value(|round| *round += 1);
        let own = round.try_get_value();
        set_answers.write().done = 0;
        spawn_local(async move {
            for (index, request) in requests.iter().enumerate() {
                let answer = ask::<GpuQuotes>(app, Job::Hardware, request).await;
                let Some(row) = answer.filter(|_| round.try_get_value() == own) else { return };
                set_answers.update(|GpuAnswers { rows, done }| {
                    rows.retain(|earlier| earlier.gpu != row.gpu);
                    rows.insert(index, row);
                    *done = index + 1;
                    rows.truncate(if *done == requests.len() { *done } else { usize::MAX });
                });
            }
        });
    });
    answers
}
