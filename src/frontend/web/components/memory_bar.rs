//! The peak, part by part, against the GPU.

use leptos::prelude::*;

use super::{Keyed, css_percent};
use crate::common::words::capitalised;
use crate::frontend::chart::Colour;
use crate::frontend::report::bar::{Bar, Segment};

#[component]
pub fn MemoryBar(#[prop(into)] bar: Signal<Bar>) -> impl IntoView {
    let segments = Memo::new(move |_| bar.read().segments.clone());
    let length = move |of: fn(&Bar) -> f64| move || css_percent(of(&bar.read()).max(0.0));
    let piece = move |segment: Memo<Segment>| {
        let part = segment.read_untracked().part;
        view! {
            <div
                class="segment"
                title=move || format!("{} {} {}", capitalised(part.described()), segment.read().size, bar.read().unit.name())
                style:background=Colour::of_part(part).css()
                style:width=move || css_percent(segment.read().share)
            >
                <span>{move || segment.read().size.clone()}</span>
                <span>{capitalised(part.described())}</span>
            </div>
        }
    };
    let legend = move |segment: Memo<Segment>| {
        let part = segment.read_untracked().part;
        view! {
            <span>
                <span class="swatch" style:background=Colour::of_part(part).css()></span>
                {capitalised(part.described())}
                <b>" " {move || segment.read().size.clone()}</b>
            </span>
        }
    };
    let measured = move || {
        bar.read().measured.clone().map(|(share, words)| {
            view! {
                <div class="measured" class:early={share < 0.5} style:left=css_percent(share)>
                    <span>{words}</span>
                </div>
            }
        })
    };
    let key = |segment: &Segment| segment.part.name();
    view! {
        <div class="memory" class:has-measured=move || bar.read().measured.is_some() role="img" aria-label=move || bar.read().in_words()>
            <div class="memory-bar">
                <div class="capacity" style:width=length(|bar| bar.capacity)></div>
                <div class="segments">
                    <Keyed items=segments key=key children=piece />
                </div>
                <div
                    class="overflow"
                    style:left=length(|bar| bar.usable)
                    style:width=length(|bar| bar.peak - bar.usable)
                ></div>
                <div class="usable" class:early={move || bar.read().usable < 0.5} style:left=length(|bar| bar.usable)>
                    <span>{move || bar.read().mark.clone()}</span>
                </div>
                {measured}
            </div>
            <div class="legend">
                <Keyed items=segments key=key children=legend />
            </div>
        </div>
    }
}
