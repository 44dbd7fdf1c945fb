//! The peak, part by part, against the GPU. A part opens to its tensors.

use leptos::prelude::*;

use super::results::use_results;
use super::stale::MaybeStale;
use crate::common::words::capitalised;
use crate::estimator::cost::MemoryPart;
use crate::frontend::chart::Colour;
use crate::frontend::explore::headline::{Bar, Segment};
use crate::frontend::web::components::{Blocks, Keyed, aria, css_percent};

/// As much as it has room for before the mark, in a bar of this many pixels.
fn label(bar: &Bar, Segment { part, share, size }: &Segment, bar_width: f64) -> String {
    let start: f64 = bar.segments.iter().take_while(|earlier| earlier.part != *part).map(|earlier| earlier.share).sum();
    let room = bar_width * if start < bar.usable { share.min(bar.usable - start) } else { *share };
    let labels = [format!("{} {size}", capitalised(part.described())), size.clone()];
    labels.into_iter().find(|label| 16.0 + 8.0 * label.len() as f64 <= room).unwrap_or_default()
}

#[component]
pub fn MemoryBar(bar: Memo<Bar>) -> impl IntoView {
    let results = use_results();
    let width = Memo::new(move |_| results.chart_size.get().width);
    let segments = Memo::new(move |_| bar.read().segments.clone());
    let toggle = move |part: MemoryPart| results.part.update(|open| *open = (*open != Some(part)).then_some(part));
    let length = move |of: fn(&Bar) -> f64| move || css_percent(of(&bar.read()).max(0.0));
    let piece = move |segment: Memo<Segment>| {
        let part = segment.read_untracked().part;
        view! {
            <div
                class="segment"
                class:dimmed=move || results.part.get().is_some_and(|open| open != part)
                title=capitalised(part.described())
                style:background=Colour::of_part(part).css()
                style:width=move || css_percent(segment.read().share)
                on:click=move |_| toggle(part)
            >
                {move || label(&bar.read(), &segment.read(), width.get())}
            </div>
        }
    };
    let legend = move |segment: Memo<Segment>| {
        let part = segment.read_untracked().part;
        view! {
            <button
                type="button"
                aria-expanded=move || aria(results.part.get() == Some(part))
                on:click=move |_| toggle(part)
            >
                <span class="swatch" style:background=Colour::of_part(part).css()></span>
                {capitalised(part.described())}
                " "
                <b>{move || segment.read().size.clone()}</b>
            </button>
        }
    };
    let tensors = Memo::new(move |_| {
        let (details, open) = (results.details.read(), results.part.get());
        let answered = details.as_ref().filter(|last| last.request.part == open);
        Vec::from_iter(answered.and_then(|last| last.answer.tensors.clone()))
    });
    let key = |segment: &Segment| segment.part.name();
    view! {
        <div class="memory-bar" aria-hidden="true">
            <div class="capacity" style:width=length(|bar| bar.capacity)></div>
            <div class="allocator" style:left=length(|bar| bar.usable) style:width=length(|bar| bar.allocator)></div>
            <div class="segments">
                <Keyed items=segments key=key children=piece />
            </div>
            <div
                class="overflow"
                style:left=length(|bar| bar.usable)
                style:width=length(|bar| bar.peak - bar.usable)
            ></div>
            <div class="usable" class:early=move || bar.read().usable < 0.3 style:left=length(|bar| bar.usable)>
                <span>"usable"</span>
            </div>
        </div>
        <div class="legend" role="group" aria-label="Parts of the peak. Each opens to its tensors.">
            <Keyed items=segments key=key children=legend />
            <Show when=move || bar.read().allocator_size.is_some()>
                <span class="allocator-key" title="What PyTorch's allocator leaves unused between the tensors">
                    <span class="swatch allocator"></span>
                    "Allocator "
                    <b>{move || bar.read().allocator_size.clone()}</b>
                </span>
            </Show>
        </div>
        <Show when=move || !tensors.read().is_empty()>
            <MaybeStale when=results.details_are_stale>
                <div class="tensors">
                    <Blocks blocks=tensors />
                </div>
            </MaybeStale>
        </Show>
    }
}
