//! Hardware and cost: the job and the user's prices go in, and each type of GPU comes out with its time and cost.

use itertools::Itertools;
use leptos::prelude::*;
use ordered_float::OrderedFloat;

use super::form::KeyControl;
use super::results::use_results;
use crate::api::Patch;
use crate::common::quantity::print::figure;
use crate::estimator::cost::Fit;
use crate::estimator::gpu;
use crate::estimator::scenario::{Key, Mode};
use crate::frontend::chart::{Size, budget};
use crate::frontend::explore::hardware::GpuRequest;
use crate::frontend::report::hardware::{self, BREAK_EVEN, GpuQuotes, ON_BREAK_EVEN, PRICE, Terms};
use crate::frontend::report::summary;
use crate::frontend::web::app::use_app;
use crate::frontend::web::components::{Blocks, Button, ChartView, Field, Keyed, Look, TextInput, aria};
use crate::frontend::web::workers::{self, GpuAnswers};
use crate::frontend::workspace::inputs::{Input, RunInput};
use crate::frontend::workspace::{ItemKind, Tab};

/// Beside the run's own GPU and those with a price, so many are shown at first.
const AT_FIRST: usize = 7;

/// What the table's rows and the chart share.
#[derive(Clone, Copy)]
struct Sheet {
    terms: Memo<Terms>,
    answers: ReadSignal<GpuAnswers>,
    /// The best first.
    rows: Memo<Vec<GpuQuotes>>,
    /// Whether the requests are for the run on screen.
    is_current: Memo<bool>,
}

impl Sheet {
    fn is_stale(self, gpu: &str) -> bool {
        !self.is_current.get() || self.answers.with(|all| all.rows[..all.done].iter().all(|row| row.gpu != gpu))
    }

    fn has_break_even(self) -> bool {
        self.rows.with(|rows| rows.iter().any(|row| self.terms.read().break_even(row, rows).is_some()))
    }
}

#[component]
pub fn Hardware(size: Memo<Size>) -> impl IntoView {
    let app = use_app();
    let opening = app.opening(ItemKind::Run);
    Effect::new(move || {
        opening.track();
        app.workspace.write().recall_prices();
    });
    // While a price is half typed, the table stays as it was.
    let terms = Memo::new(move |last: Option<&Option<Terms>>| {
        app.explored.read().scenario().map(Terms::of).or(last.cloned().flatten())
    });
    let is_known = Memo::new(move |_| terms.read().is_some());
    view! {
        <Show when=move || app.explored.read().mode() == Mode::Training>
            <Job />
        </Show>
        <Show when=move || is_known.get()>
            <Quotes terms=Memo::new(move |_| terms.get().expect("it stays once it is known")) size />
        </Show>
    }
}

#[component]
fn Job() -> impl IntoView {
    let app = use_app();
    let cost = move || {
        let explored = app.explored.read();
        let run = explored.candidate()?;
        if run.estimate().certain_fit() == Some(Fit::DoesNotFit) {
            return Some("The run does not fit as it is. Use a row that does, and then send its report.".into());
        }
        Some(format!("On {}, {}", run.scenario.describe_gpus(), summary::cost(run)?))
    };
    view! {
        <div class="job">
            <Field input=Input::from(Key::TrainingTokens) label="Tokens to train" remark="such as 2B">
                <KeyControl key=Key::TrainingTokens />
            </Field>
            <Field input=Input::from(Key::DeadlineDays) label="Deadline, days" remark="optional">
                <KeyControl key=Key::DeadlineDays />
            </Field>
            <Button on_press=move || app.show(Tab::Report)>"Report to send"</Button>
        </div>
        <p class="job-cost">{cost}</p>
    }
}

#[component]
fn Quotes(terms: Memo<Terms>, size: Memo<Size>) -> impl IntoView {
    let (app, results) = (use_app(), use_results());
    let is_current = Memo::new(move |_| results.query.read().is_some());
    let requests = Memo::new(move |last: Option<&Vec<GpuRequest>>| {
        let now = app.explored.read().resolved().filter(|_| is_current.get()).map(GpuRequest::all);
        now.or(last.cloned()).unwrap_or_default()
    });
    let answers = workers::each_gpu(requests);
    // A row that moves loses the focus, so the order waits while that is in the table.
    let has_focus = RwSignal::new(false);
    let rows = Memo::new(move |last: Option<&Vec<GpuQuotes>>| {
        let held = last.filter(|_| has_focus.get());
        let place =
            |row: &GpuQuotes| held.map(|held| held.iter().position(|other| other.gpu == row.gpu).unwrap_or(usize::MAX));
        let by_pace = |row: &GpuQuotes| OrderedFloat(-row.pace().unwrap_or(0.0));
        answers.get().rows.into_iter().sorted_by_key(|row| (place(row), by_pace(row))).collect_vec()
    });
    let sheet = Sheet { terms, answers, rows, is_current };
    let (done, total) = (move || answers.read().done, move || requests.read().len());
    let is_working = Memo::new(move |_| done() < total());
    let chart = Memo::new(move |_| {
        let subject = app.explored.read_untracked().scenario().map(|scenario| scenario.title()).unwrap_or_default();
        terms.with(|terms| {
            terms.tokens.and_then(|_| budget::cost_against_time(terms, &rows.read(), size.get(), subject))
        })
    });
    let adopt = Callback::new(move |patch: Patch| {
        if is_current.get_untracked() && !is_working.get_untracked() {
            results.adopt(&patch);
        }
    });
    view! {
        <div class="quotes" aria-busy=move || aria(is_working.get())>
            <div class="lead">
                <h3>{move || terms.read().title()}</h3>
                <Show when=move || is_working.get()>
                    <label class="help">
                        {move || format!("{} of {} GPU types ", done(), total())} <progress max=total value=done></progress>
                    </label>
                </Show>
            </div>
            <div on:focusin=move |_| _ = has_focus.try_set(true) on:focusout=move |_| _ = has_focus.try_set(false)>
                <QuoteTable sheet />
            </div>
            <p class="help">
                {move || terms.read().pick_rule()} " " {move || sheet.has_break_even().then_some(ON_BREAK_EVEN)}
                " Prices are yours, in any one currency, and this browser remembers them."
            </p>
            <Show when=move || chart.read().is_some()>
                <ChartView chart=Signal::derive(move || chart.get().unwrap_or_default()) on_adopt=adopt />
            </Show>
            <Blocks blocks=Memo::new(move |_| hardware::obstacles(&rows.read())) />
        </div>
    }
}

#[component]
fn QuoteTable(sheet: Sheet) -> impl IntoView {
    let (app, terms, shows_all) = (use_app(), sheet.terms, RwSignal::new(false));
    let running = Memo::new(move |_| Vec::from_iter(sheet.rows.get().into_iter().filter(|row| row.pick.is_ok())));
    let shown = Memo::new(move |_| {
        let is_yours =
            |row: &GpuQuotes| terms.with(|terms| row.gpu == terms.own_gpu || terms.price(&row.gpu).is_some());
        let is_typed_in =
            |row: &GpuQuotes| app.typing.read().as_ref().is_some_and(|(input, _)| *input == price_input(row));
        let all = running.get().into_iter().enumerate();
        let shown =
            all.filter(|(place, row)| shows_all.get() || *place < AT_FIRST || is_yours(row) || is_typed_in(row));
        Vec::from_iter(shown.map(|(_, row)| row))
    });
    let head = |name: &'static str| view! { <th scope="col" class="number">{name}</th> };
    view! {
        <table class="table alternatives" aria-label="GPUs">
            <thead>
                <tr>
                    <th scope="col">"GPUs"</th>
                    {move || terms.read().columns().map(head)}
                    {head(PRICE)}
                    {move || head(terms.read().cost_column())}
                    {move || sheet.has_break_even().then(|| head(BREAK_EVEN))}
                    <td></td>
                </tr>
            </thead>
            <tbody>
                <Keyed items=shown key=|row: &GpuQuotes| row.gpu.clone() let:row>
                    <QuoteRow row sheet />
                </Keyed>
            </tbody>
        </table>
        <Show when={move || shows_all.get() || running.read().len() > shown.read().len()}>
            <Button look=Look::Link on_press=move || shows_all.update(|all| *all = !*all)>
                {move || if shows_all.get() { "Show fewer".into() } else { format!("Show all {} GPUs", running.read().len()) }}
            </Button>
        </Show>
    }
}

fn price_input(row: &GpuQuotes) -> Input {
    RunInput::Price(row.gpu.clone()).into()
}

#[component]
fn QuoteRow(row: Memo<GpuQuotes>, sheet: Sheet) -> impl IntoView {
    let (results, Sheet { terms, rows, .. }) = (use_results(), sheet);
    let (gpu, input) = row.with_untracked(|row| (StoredValue::new(row.gpu.clone()), price_input(row)));
    let pick = Memo::new(move |_| row.read().pick.clone().ok());
    let is_stale = Memo::new(move |_| sheet.is_stale(&gpu.read_value()));
    let is_in_use = move || pick.get().is_some_and(|pick| pick.patch.is_empty());
    let figure_at = move |index: usize| {
        view! {
            <td class="number" class:greyed=is_stale data-label=move || terms.read().columns()[index]>
                {move || pick.get().map(|pick| terms.read().figures(&pick)[index].clone())}
            </td>
        }
    };
    let break_even = move || {
        let price = terms.read().break_even(&row.read(), &rows.read()).map_or("–".into(), figure);
        sheet.has_break_even().then(|| view! { <td class="number" data-label=BREAK_EVEN>{price}</td> })
    };
    let is_cheapest = move || terms.read().cheapest(&rows.read()) == Some(&gpu.read_value());
    let title = move || pick.get().map(|pick| pick.title).unwrap_or_default();
    view! {
        <tr class:in-use=is_in_use>
            <th scope="row" class:greyed=is_stale>
                {title}
                <Show when=is_cheapest>
                    <span class="badge">"cheapest"</span>
                </Show>
                <p class="help">{move || pick.get().map(|pick| pick.how)}</p>
            </th>
            {[0, 1, 2].map(figure_at)}
            <td class="number price" data-label=PRICE>
                <Field input label=format!("{PRICE}: {}", gpu::title(&gpu.read_value()))>
                    <TextInput numeric=true />
                </Field>
            </td>
            <td class="number cost" class:greyed=is_stale data-label=move || terms.read().cost_column()>
                {move || pick.get().map(|pick| terms.read().cost_text(&gpu.read_value(), &pick))}
            </td>
            {break_even}
            <td class="number">
                <Button
                    look=Look::Small
                    name=Signal::derive(move || Some(format!("{}: {}", if is_in_use() { "In use" } else { "Use" }, title())))
                    disabled=Signal::derive(move || is_stale.get() || is_in_use())
                    on_press=move || pick.get_untracked().into_iter().for_each(|pick| results.adopt(&pick.patch))
                >
                    {move || if is_in_use() { "In use" } else { "Use" }}
                </Button>
            </td>
        </tr>
    }
}
