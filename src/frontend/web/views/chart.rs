//! A chart is one stop for the keyboard: the pointer or the arrow keys pick a point, and a click or Enter adopts it.

use std::sync::Arc;

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent, MouseEvent};

use super::controls::{Button, group, live, paragraph};
use crate::estimator::reading::changes_between;
use crate::frontend::chart::{self, Chart, HEIGHT, Lengthwise, Subject, WIDTH};
use crate::frontend::web::actions::Action;
use crate::frontend::web::derived::Derived;
use crate::frontend::web::planned::{Planned, Results};
use crate::frontend::web::state::App;

/// The most charts at one length, and the most against length.
const PER_SET: usize = 2;
/// How far the pointer may be from a point, in the chart's own units.
const REACH: f64 = 40.0;

pub fn charts(app: App, planned: Results) -> AnyView {
    let unit = move || app.choices.read().unit;
    let at_one_length = Derived::always(move || {
        let draw = |planned: Arc<Planned>| {
            chart::at_one_length(
                &planned.plan.current.candidate,
                planned.plan.best().map(|best| &best.candidate),
                planned.limit,
                unit(),
            )
        };
        planned.get().map(draw).unwrap_or_default()
    });
    let lengthwise = Derived::new(move || {
        planned.get().map(|planned| Lengthwise::of(&planned.reading.scenario, planned.limit, unit()))
    });
    let over_lengths = Derived::always(move || lengthwise.read().iter().flat_map(Lengthwise::charts).collect());
    let slot = |number: usize| {
        let (charts, index) = ([at_one_length, over_lengths][number / PER_SET], number % PER_SET);
        let exists = Derived::new(move || usize::from(index < charts.read().len()));
        live(move || (exists.get() == 1).then(|| figure(app, charts, index, number)).into_any())
    };
    group("charts", (0..2 * PER_SET).map(slot).collect())
}

fn figure(app: App, charts: Derived<Vec<Chart>>, index: usize, number: usize) -> AnyView {
    // One more than the picked point's index, or 0.
    let picked = RwSignal::new(0u32);
    let point = move || charts.read().get(index)?.points.get(picked.get().checked_sub(1)? as usize).cloned();
    let adopt = move || {
        let current = app.scenario.read_untracked().reading.clone().ok();
        if let Some((Subject::Setting(target), current)) = untrack(point).map(|point| point.subject).zip(current) {
            app.run(&Action::Adopt(changes_between(&current.scenario, &target)));
        }
    };
    let aim = move |event: &MouseEvent| {
        picked.set(charts.read_untracked().get(index).and_then(|chart| nearest(chart, event)).map_or(0, |at| at + 1))
    };
    let key = move |event: KeyboardEvent| {
        let points = charts.read_untracked().get(index).map_or(1, |chart| chart.points.len() as u32);
        match event.key().as_str() {
            "ArrowRight" | "ArrowDown" => picked.set(picked.get_untracked() % points + 1),
            "ArrowLeft" | "ArrowUp" => picked.set((picked.get_untracked().max(1) + points - 2) % points + 1),
            "Enter" | " " => adopt(),
            _ => return,
        }
        event.prevent_default();
    };
    let title = move || charts.read().get(index).map_or("", |chart| chart.title);
    let caption = live(move || {
        let save = Button { name: Some(format!("Download SVG of {}", title())), ..Button::new("Download SVG", "link") };
        vec![paragraph("title", title()), save.doing(app, Action::SaveChart(number))].into_any()
    });
    let shapes = live(move || charts.read().get(index).map(shapes).into_any());
    let ring = live(move || {
        let ring =
            point().map(|point| format!("M{} {}m-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0", point.x as i32, point.y as i32));
        ring.map(|ring| path(ring, "currentColor", "none", "1.5", "none")).into_any()
    });
    let readout = live(move || {
        let text = point().map(|point| point.subject.described(app.choices.read().unit));
        text.unwrap_or("Point at the chart, or use the arrow keys, for values.".into()).into_any()
    });
    view! {
        <div class="chart">
            {group("lead", vec![caption])}
            <div
                tabindex="0"
                role="application"
                aria-label=move || Some(format!("{}. Arrow keys read the points.", title()))
                on:mousemove=move |event| aim(&event)
                on:mouseleave=move |_| picked.set(0)
                on:click=move |event| { aim(&event); adopt() }
                on:keydown=key
            >
                <svg id=format!("chart-{number}") xmlns="http://www.w3.org/2000/svg" viewBox=format!("0 0 {WIDTH} {HEIGHT}")
                    font-size="11" font-family="system-ui, sans-serif" fill="currentColor" stroke-linecap="round" aria-hidden="true">
                    {shapes} {ring}
                </svg>
            </div>
            <p class="help readout" aria-live="polite">{readout}</p>
        </div>
    }
    .into_any()
}

fn nearest(chart: &Chart, event: &MouseEvent) -> Option<u32> {
    let frame = event.current_target()?.unchecked_into::<Element>().get_bounding_client_rect();
    let scale = WIDTH / frame.width();
    let (x, y) =
        ((f64::from(event.client_x()) - frame.left()) * scale, (f64::from(event.client_y()) - frame.top()) * scale);
    // Along a timeline only the moment matters, not the height.
    let squared = |point: &crate::frontend::chart::Point| {
        (point.x - x).powi(2) + if matches!(point.subject, Subject::Setting(_)) { (point.y - y).powi(2) } else { 0.0 }
    };
    let distances = (0..).zip(chart.points.iter().map(squared));
    distances.filter(|&(_, squared)| squared < REACH * REACH).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

fn path(data: String, stroke: &'static str, fill: &'static str, width: &'static str, dashes: &'static str) -> AnyView {
    view! { <path d=data stroke=stroke fill=fill stroke-width=width stroke-dasharray=dashes /> }.into_any()
}

fn shapes(chart: &Chart) -> AnyView {
    let paths = chart.paths.iter().map(|one| path(one.data.clone(), one.stroke, one.fill, one.width, one.dashes));
    let labels = chart.labels.iter().map(|label| {
        view! { <text x=label.x.to_string() y=label.y.to_string() text-anchor=label.anchor>{label.text.clone()}</text> }.into_any()
    });
    vec![paths.collect::<Vec<_>>().into_any(), labels.collect::<Vec<_>>().into_any()].into_any()
}
