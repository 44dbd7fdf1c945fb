//! The verdict with its scope, and the two gauges. It is in view on every tab.

use leptos::prelude::*;

use super::controls::{group, live, paragraph};
use crate::audit::record::Figure;
use crate::audit::record::fields::{LIMIT, SAVED, VRAM};
use crate::audit::{Audit, SCOPE, Status};
use crate::common::quantity::Exact;
use crate::common::words::shortened;
use crate::frontend::report::audit::summary;
use crate::frontend::web::state::App;

pub fn view(app: App) -> AnyView {
    let content = live(move || {
        let (audit, draft) = (app.audit.read(), app.draft());
        let edited = if draft.document.text == draft.imported.text { "" } else { "edited from " };
        let name = edited.to_owned() + &shortened(&draft.name, 60);
        // Whether the run fits is another question than whether its saving does, and is easily taken for it.
        let fit = audit.comparison.as_ref().map_or(String::new(), |comparison| {
            let (estimate, unit) = (&comparison.estimate, app.choices.read().unit);
            let verb = if estimate.fits() { "fits" } else { "does not fit" };
            format!(
                "The run {verb}: an estimated peak of {}, where {} are usable.",
                unit.bytes(estimate.peak_bytes()),
                unit.bytes(estimate.usable_bytes)
            )
        });
        let record = &audit.record;
        let known = |text: Option<&str>| shortened(text.unwrap_or("unknown"), 240);
        let dated = format!(
            "Observed {} · basis {} · {name}",
            known(record.observed_at.as_deref()),
            known(record.basis.map(|basis| basis.name()))
        );
        let population = record.population.as_deref().map_or("Population unknown".into(), |text| shortened(text, 240));
        let saved = record.figure(SAVED);
        let parts = vec![
            group("judgement", vec![status(&audit), paragraph("population", &population), paragraph("help", &dated)]),
            gauge(
                "FLOP tax",
                "flop_tax",
                audit.tax.as_ref().zip(audit.tax_text(4)),
                ("limit", record.figure(LIMIT)),
                "%",
            ),
            gauge(
                "Memory saved",
                "saved_gb",
                saved.map(|saved| (&saved.exact, rounded(saved, record.figure(VRAM)))),
                ("GPU", record.figure(VRAM)),
                "GB",
            ),
            paragraph("help scope", SCOPE),
            paragraph("help fit", &fit),
        ];
        parts.into_any()
    });
    view! { <section class="verdict" aria-label="Verdict">{content}</section> }.into_any()
}

/// A few digits, but never so few that it looks equal to `bound` when it is not.
fn rounded(figure: &Figure, bound: Option<&Figure>) -> String {
    figure.exact.text_apart_from(bound.map_or(&Exact::whole(0), |bound| &bound.exact), 4)
}

fn status(audit: &Audit) -> AnyView {
    let word = match audit.status() {
        Status::Pass => "Pass",
        Status::Review => "Review",
        Status::Invalid => "Invalid",
    };
    // A lone finding is named here, since other tabs do not list them.
    let lone = audit.findings().next().filter(|_| audit.findings().count() == 1);
    let lone = lone.map_or(String::new(), |finding| match audit.status() {
        Status::Invalid if !finding.field.is_empty() => format!(": {}", shortened(&finding.field, 40)),
        _ => format!(": {}", finding.code),
    });
    view! {
        <p class="status" aria-live="polite">
            <strong data-status=audit.status().name()>{word}</strong>
            {format!(" {}{lone}", summary(audit))}
        </p>
    }
    .into_any()
}

fn gauge(
    label: &'static str,
    key: &'static str,
    value: Option<(&Exact, String)>,
    (bound_name, bound): (&str, Option<&Figure>),
    unit: &str,
) -> AnyView {
    /// The bound stands here, out of 100, so that there is room to show how far a value is past it.
    const MARK: f64 = 75.0;
    let both = value.as_ref().map(|value| value.0).zip(bound.map(|bound| &bound.exact));
    let over = both.is_some_and(|(value, bound)| value > bound);
    let filled =
        both.map_or(
            0.0,
            |(value, bound)| if value.is_zero() { 0.0 } else { (MARK * value.to_f64() / bound.to_f64()).min(100.0) },
        );
    let against = match bound {
        Some(bound) => {
            let shown = value.as_ref().and_then(|value| Exact::parse(&value.1).ok()).unwrap_or(Exact::whole(0));
            format!("{}{bound_name} {} {unit}", if over { "over " } else { "" }, bound.exact.text_apart_from(&shown, 4))
        }
        None => format!("{bound_name} unknown"),
    };
    let exact = value.map(|value| value.1);
    let shown = exact.as_ref().map_or("unknown".into(), |text| format!("{text} {unit}"));
    view! {
        <div class=if over { "gauge over" } else { "gauge" }>
            {paragraph("help", label)}
            <p><strong data-figure=key data-value=exact>{shown}</strong> " " <span>{against}</span></p>
            <svg viewBox="0 0 100 10" preserveAspectRatio="none" aria-hidden="true">
                <path class="track" d="M0 5H100" />
                <path class="filled" d=format!("M0 5H{}", filled.round() as u32) />
                <path class="mark" d="M75 0V10" />
            </svg>
        </div>
    }
    .into_any()
}
