//! Work that takes many estimates runs in Web Workers, so that it never holds up a key. www/host/workers.js starts
//! them.

use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_wasm_bindgen::{from_value, to_value};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use super::app::use_app;
use crate::common::choice::{Choice, choices};
use crate::frontend::explore::claim::{ClaimAnswer, ClaimRequest};
use crate::frontend::explore::details::{self, Details, DetailsRequest};
use crate::frontend::explore::plans::{self, Cards};
use crate::frontend::explore::{RunQuery, RunText, Searched};
use crate::frontend::workspace::{ItemKind, Notice};

choices! {
    /// Each has a worker of its own.
    pub enum Job {
        Search = "search",
        Replay = "replay",
        Details = "details",
        Plans = "plans",
        Claim = "claim",
    }
}

/// What a worker does with a request.
pub fn work(job: &str, request: JsValue) -> Result<JsValue, JsError> {
    Ok(match Job::spelt(job).ok_or_else(|| JsError::new("no such job"))? {
        Job::Search => to_value(&from_value::<RunText>(request)?.search())?,
        Job::Replay => to_value(&from_value::<RunQuery>(request)?.replay())?,
        Job::Details => to_value(&details::answer(&from_value(request)?))?,
        Job::Plans => to_value(&plans::answer(&from_value(request)?))?,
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

pub fn latest_details(request: Memo<Option<DetailsRequest>>) -> Latest<DetailsRequest, Details> {
    latest(Job::Details, ItemKind::Run, request)
}

pub fn latest_replay(query: Memo<Option<RunQuery>>) -> Latest<RunQuery, f64> {
    latest(Job::Replay, ItemKind::Run, query)
}

pub fn latest_plans(query: Memo<Option<RunQuery>>) -> Latest<RunQuery, Cards> {
    latest(Job::Plans, ItemKind::Run, query)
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
        let asked = app.host.with_value(|host| host.ask(job.name(), to_value(&request).unwrap_or_default()));
        spawn_local(async move {
            match JsFuture::from(asked).await.map(from_value::<Option<Answer>>) {
                Ok(Ok(Some(answer))) => drop(set_latest.try_set(Some(Answered { request, answer }))),
                Ok(Ok(None)) => {}
                Ok(Err(_)) | Err(_) => {
                    app.say(Notice::failure("An internal error has left the greyed results out of date."))
                }
            }
        });
    });
    latest
}
