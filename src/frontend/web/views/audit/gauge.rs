use leptos::prelude::*;

use crate::frontend::report::verdict::Gauge;
use crate::frontend::web::components::css_percent;

/// A figure against its bound.
#[component]
pub fn GaugeView(label: &'static str, key: &'static str, gauge: Memo<Gauge>) -> impl IntoView {
    let is_over = move || gauge.read().is_over;
    view! {
        <div class="gauge">
            <p class="stat-label">{label}</p>
            <p class="gauge-figures">
                <strong data-figure=key data-value=move || gauge.read().exact.clone()>
                    {move || gauge.read().value.clone()}
                </strong>
                <span class:caution=is_over>{move || gauge.read().bound.clone()}</span>
            </p>
            <div class="mini-bar" aria-hidden="true">
                <div class="filled" class:beyond=is_over style:width=move || css_percent(gauge.read().share)></div>
                <div class="mark" style:left=css_percent(Gauge::MARK)></div>
            </div>
        </div>
    }
}
