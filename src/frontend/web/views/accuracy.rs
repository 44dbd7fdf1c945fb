//! How close the estimates are to measurements, and how to make one's own.

use itertools::Itertools;
use leptos::html;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use crate::frontend::chart::Size;
use crate::frontend::chart::accuracy::estimate_against_reference;
use crate::frontend::report::Block;
use crate::frontend::report::accuracy::{self, Case};
use crate::frontend::web::app::use_app;
use crate::frontend::web::browser::address;
use crate::frontend::web::components::{Blocks, Button, ChartView, Select, chart_size, unique_id};
use crate::frontend::workspace::options::SelectOption;

const FILES: [(&str, &str); 3] = [
    ("Download measure.py", "measure.py"),
    ("Record schema", "schema/record.schema.json"),
    ("Scenario schema", "schema/scenario.schema.json"),
];

#[component]
pub fn Accuracy() -> impl IntoView {
    let (app, blocks) = (use_app(), RwSignal::new(vec![Block::Paragraph("Loading the figures…".into())]));
    spawn_local(async move {
        let text =
            JsFuture::from(app.host.with_value(|host| host.accuracy())).await.ok().and_then(|text| text.as_string());
        let text = text.filter(|text| !text.is_empty());
        blocks.try_set(accuracy::blocks(
            text.as_deref().unwrap_or("The figures could not be fetched from this page's host."),
        ));
    });
    let cases = Memo::new(move |_| accuracy::cases(&blocks.read()));
    view! {
        <Show when=move || !cases.read().is_empty()>
            <Plot cases />
        </Show>
        <section class="card accuracy">
            <Blocks blocks />
        </section>
        <MeasureIt />
    }
}

#[component]
fn Plot(cases: Memo<Vec<Case>>) -> impl IntoView {
    let (id, frame) = (unique_id(), NodeRef::<html::Div>::new());
    let size = chart_size(frame);
    let kinds =
        cases.with_untracked(|cases| cases.iter().map(|case| case.evidence.clone()).unique().collect::<Vec<_>>());
    let chosen = RwSignal::new(kinds[0].clone());
    let choices: Vec<SelectOption> =
        kinds.iter().map(|kind| SelectOption::new(kind, kind)).chain([SelectOption::new("", "All of them")]).collect();
    let chart = Memo::new(move |_| {
        let (cases, chosen) = (cases.read(), chosen.get());
        let shown: Vec<&Case> = cases.iter().filter(|case| chosen.is_empty() || case.evidence == chosen).collect();
        estimate_against_reference(
            &shown,
            if chosen.is_empty() { "All reference cases" } else { &chosen },
            Size { height: 360.0, ..size.get() },
        )
    });
    view! {
        <section class="card">
            <div class="lead">
                <h2>"Estimate against measurement"</h2>
                <div class="inline-field">
                    <label for=id.clone()>"Evidence"</label>
                    <Select id choices value=chosen on_choose=Callback::new(move |kind| chosen.set(kind)) />
                </div>
            </div>
            <div node_ref=frame>
                <ChartView chart />
            </div>
        </section>
    }
}

#[component]
fn MeasureIt() -> impl IntoView {
    let app = use_app();
    let how = "measure.py runs a record's scenario in PyTorch, from its config alone, and writes a measured record. Export \
               the JSON, run the script, and drop its result on this page to see it beside the estimate.";
    let blocks = vec![
        Block::Heading("Measure it yourself".into()),
        Block::Paragraph(how.into()),
        Block::Code("uv run measure.py record.json --output measured.json\n".into()),
    ];
    let download = move |(label, path)| view! { <Button on_press=move || app.save_hosted_file(path)>{label}</Button> };
    view! {
        <section class="card">
            <Blocks blocks />
            <Show
                when=|| !address::is_on_disk()
                fallback=|| view! { <p class="help">"The script comes with the hosted page."</p> }
            >
                <div class="buttons">{FILES.map(download)}</div>
            </Show>
        </section>
    }
}
