//! A chart is one stop for the keyboard. The pointer or the arrow keys pick a point, and a click or Enter adopts it.
//! A finger cannot hover, so its first tap only picks.

use leptos::prelude::*;
use leptos::{ev, html};
use web_sys::{KeyboardEvent, MouseEvent, PointerEvent};

use super::{Button, Look};
use crate::api::Patch;
use crate::frontend::chart::{Chart, Point, Size, svg};
use crate::frontend::web::browser::{self, transfer};

/// The size for a chart inside this element: its width, and what the window has left under the headline.
pub fn chart_size(node: NodeRef<html::Div>) -> Memo<Size> {
    const LEAST: Size = Size { width: 240.0, height: 280.0 };
    const MOST_HEIGHT: f64 = 460.0;
    const ABOVE: f64 = 490.0;
    let resized = Trigger::new();
    let listener = window_event_listener(ev::resize, move |_| resized.notify());
    on_cleanup(move || listener.remove());
    let size = RwSignal::new(LEAST);
    // In an effect, since the element has no width until it is on the page.
    Effect::new(move || {
        resized.track();
        let width = node.get().map_or(0.0, |element| f64::from(element.client_width())).max(LEAST.width);
        let room = window().inner_height().ok().and_then(|height| height.as_f64()).unwrap_or(0.0) - ABOVE;
        size.set(Size { width, height: room.min(width).clamp(LEAST.height, MOST_HEIGHT) });
    });
    Memo::new(move |_| size.get())
}

#[component]
pub fn ChartView(
    #[prop(into)] chart: Signal<Chart>,
    #[prop(optional)] on_adopt: Option<Callback<Patch>>,
) -> impl IntoView {
    let (frame, picked, by_touch) =
        (NodeRef::<html::Div>::new(), RwSignal::new(None::<Point>), StoredValue::new(false));
    // A pick lasts only while the chart has that very point. Otherwise the one in use is shown.
    let point = Memo::new(move |_| {
        let chart = chart.read();
        picked.get().filter(|point| chart.points.contains(point)).or_else(|| chart.in_use().cloned())
    });
    let patch = Memo::new(move |_| point.get().and_then(|point| point.readout.patch));
    let can_adopt = move || patch.get().is_some_and(|patch| !patch.is_empty());
    let adopt = move || {
        if let Some((on_adopt, patch)) = on_adopt.zip(patch.get_untracked().filter(|patch| !patch.is_empty())) {
            on_adopt.run(patch);
        }
    };
    let under = move |event: &MouseEvent| {
        let (frame, chart) = (frame.get_untracked()?.get_bounding_client_rect(), chart.read_untracked());
        let scale = chart.width / frame.width().min(chart.width);
        let (x, y) = (f64::from(event.client_x()) - frame.left(), f64::from(event.client_y()) - frame.top());
        chart.nearest(x * scale, y * scale).cloned()
    };
    let hover = move |event: PointerEvent| {
        if event.pointer_type() == "mouse" && event.buttons() == 0 {
            picked.set(under(&event));
        }
    };
    let click = move |event: MouseEvent| {
        let target = under(&event);
        let is_meant = target.is_some() && (!by_touch.get_value() || target == picked.get_untracked());
        picked.set(target);
        if is_meant {
            adopt();
        }
    };
    let step = move |forwards: bool| {
        let (chart, now) = (chart.read_untracked(), point.get_untracked());
        let (count, index) = (chart.points.len(), chart.points.iter().position(|point| Some(point) == now.as_ref()));
        let next = index.map_or(0, |index| (index + if forwards { 1 } else { count - 1 }) % count);
        picked.set(chart.points.get(next).cloned());
    };
    let key = move |event: KeyboardEvent| {
        match event.key().as_str() {
            "ArrowRight" | "ArrowDown" => step(true),
            "ArrowLeft" | "ArrowUp" => step(false),
            "Enter" | " " => adopt(),
            _ => return,
        }
        event.prevent_default();
    };
    let download = move || {
        let chart = chart.read_untracked();
        let file = svg::standalone(&chart, |colour| browser::css_token(colour.token()));
        transfer::download(&svg::file_name(&chart), "image/svg+xml", &file);
    };
    let readout = move || {
        point.get().map_or("Point at the chart, or use the arrow keys, to read it.".into(), |point| point.readout.text)
    };
    view! {
        <div class="chart">
            <div
                class="chart-frame"
                tabindex="0"
                role="application"
                aria-label=move || format!("{}. The arrow keys read its points.", chart.read().title)
                node_ref=frame
                on:pointerdown=move |event| by_touch.set_value(event.pointer_type() != "mouse")
                on:pointermove=hover
                on:click=click
                on:keydown=key
            >
                <Shapes chart ring=Signal::derive(move || point.get().map(|point| (point.x, point.y))) />
            </div>
            <div class="chart-foot">
                <p class="readout" aria-live="polite">
                    {readout}
                </p>
                <Show when=move || patch.read().is_some()>
                    <Button look=Look::Small disabled=Signal::derive(move || !can_adopt()) on_press=adopt>
                        {move || if can_adopt() { "Use this point" } else { "In use" }}
                    </Button>
                </Show>
                <Button look=Look::Link on_press=download>
                    "Download SVG"
                </Button>
            </div>
        </div>
    }
}

#[component]
fn Shapes(chart: Signal<Chart>, ring: Signal<Option<(f64, f64)>>) -> impl IntoView {
    let paths = move || {
        let paths = chart.read().paths.clone().into_iter().map(|path| {
            let (fill, stroke, width, dashes) = path.attributes(path.colour.css());
            view! { <path d=path.data fill=fill stroke=stroke stroke-width=width stroke-dasharray=dashes /> }
        });
        paths.collect_view()
    };
    let labels = move || {
        let labels = chart.read().labels.clone().into_iter().map(|label| {
            view! {
                <text x=label.x y=label.y text-anchor=label.anchor.name() fill=label.colour.css()>
                    {label.text}
                </text>
            }
        });
        labels.collect_view()
    };
    view! {
        <svg
            width=move || chart.read().width
            viewBox=move || chart.with(|chart| format!("0 0 {} {}", chart.width, chart.height))
            aria-hidden="true"
        >
            <g>{paths}</g>
            <g>{labels}</g>
            {move || ring.get().map(|(x, y)| view! { <circle class="ring" cx=x cy=y r="9" /> })}
        </svg>
    }
}
