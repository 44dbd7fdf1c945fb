//! How close the estimates are to measurements, and how to make one's own.

use crate::frontend::workspace::Tab;
use leptos::html;
use leptos::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::frontend::chart::{self, Size};
use crate::frontend::report::Block;
use crate::frontend::report::accuracy::Accuracy;
use crate::frontend::report::measured::HOW_TO_RECORD;
use crate::frontend::web::app::use_app;
use crate::frontend::web::browser::{address, transfer};
use crate::frontend::web::components::{Blocks, Button, ChartView, Fold, Look, chart_size};

const CHART_HEIGHT: f64 = 320.0;

const FILES: [(&str, &str); 3] = [
    ("Download measure.py", "measure.py"),
    ("Record schema", "schema/record.schema.json"),
    ("Scenario schema", "schema/scenario.schema.json"),
];

#[component]
pub fn AccuracyView() -> impl IntoView {
    let app = use_app();
    let data = LocalResource::new(move || async move {
        let text = JsFuture::from(app.host.with_value(|host| host.accuracy())).await.ok()?.as_string()?;
        serde_json::from_str::<Accuracy>(&text).ok()
    });
    let content = move || match data.get() {
        None => view! { <p>"Loading the figures…"</p> }.into_any(),
        Some(None) => view! { <p>"The figures could not be fetched from this page's host."</p> }.into_any(),
        Some(Some(accuracy)) => view! { <Summary accuracy /> }.into_any(),
    };
    view! {
        <section class="card accuracy">
            {content} <Fold title="Measure your own run" lazy=true>
                <MeasureIt />
            </Fold>
        </section>
    }
}

#[component]
fn Summary(accuracy: Accuracy) -> impl IntoView {
    let app = use_app();
    let (table, remarks, misses) =
        (vec![Block::Table(accuracy.table())], accuracy.remarks.join(" "), accuracy.misses());
    let (accuracy, frame) = (StoredValue::new(accuracy), NodeRef::<html::Div>::new());
    let size = chart_size(frame);
    let chart = Memo::new(move |_| {
        chart::accuracy::errors(&accuracy.read_value(), Size { height: CHART_HEIGHT, ..size.get() })
    });
    let download = move || transfer::download("recompute-tax-cases.csv", "text/csv", &accuracy.read_value().csv());
    view! {
        <div class="lead">
            <h2>"How accurate are the estimates?"</h2>
            <Button look=Look::Link on_press=move || app.show(Tab::Explore)>
                "Back to Explore"
            </Button>
            <Button look=Look::Small on_press=download>
                "Download the cases"
            </Button>
        </div>
        <div class="evidence-and-plot">
            <Blocks blocks=table />
            <div node_ref=frame>
                <ChartView chart />
            </div>
        </div>
        <p>{remarks}</p>
        <Blocks blocks=misses />
    }
}

#[component]
fn MeasureIt() -> impl IntoView {
    let app = use_app();
    let of_run =
        "Drop a training log or a PyTorch memory snapshot on Explore, beside the run's config. To record a snapshot:";
    let of_record = "Or let measure.py run a record's scenario in PyTorch, from its config alone. Export the JSON, run the \
                     script, and drop its result on this page.";
    let blocks = vec![
        Block::Paragraph(of_run.into()),
        Block::Code(HOW_TO_RECORD.into()),
        Block::Paragraph(of_record.into()),
        Block::Code("uv run measure.py record.json --output measured.json\n".into()),
    ];
    let download = move |(label, path)| view! { <Button on_press=move || app.save_hosted_file(path)>{label}</Button> };
    view! {
        <Blocks blocks />
        <Show
            when=|| !address::is_on_disk()
            fallback=|| view! { <p class="help">"The script comes with the hosted page."</p> }
        >
            <div class="buttons">{FILES.map(download)}</div>
        </Show>
    }
}
