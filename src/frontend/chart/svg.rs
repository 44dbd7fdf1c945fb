//! A chart as a file of its own, under its title and the run that it is about.

use super::labels::text_width;
use super::shapes::{Chart, Colour, Label};
use crate::common::spelling::words;
use crate::common::words::printable;

const PADDING: f64 = 16.0;
const HEADING: f64 = 50.0;

pub fn file_name(chart: &Chart) -> String {
    let model = chart.subject.split(' ').next().unwrap_or_default();
    let safe = model.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c.to_ascii_lowercase() } else { '-' });
    format!("{}-{}.svg", words(&chart.title).join("-"), String::from_iter(safe.take(60)).trim_matches(['-', '.']))
}

/// `css` gives a colour's present value, since the file has no style sheet.
pub fn standalone(chart: &Chart, css: impl Fn(Colour) -> String) -> String {
    let subject = format!("{}. Estimated by Recompute Tax.", chart.subject);
    let (width, height) =
        (chart.width.max(text_width(&subject)) + 2.0 * PADDING, chart.height + HEADING + 2.0 * PADDING);
    let (title, subject) = (escaped(&chart.title), escaped(&subject));
    let [panel, ink, quiet] = [Colour::Panel, Colour::Ink, Colour::Quiet].map(&css);
    let paths = chart.paths.iter().map(|path| {
        let (fill, stroke, width, dashes) = path.attributes(css(path.colour));
        format!(
            r#"<path d="{}" fill="{fill}" stroke="{stroke}" stroke-width="{width}" stroke-dasharray="{dashes}"/>"#,
            path.data
        )
    });
    let labels = chart.labels.iter().map(|Label { x, y, anchor, colour, text }| {
        format!(
            r#"<text x="{x}" y="{y}" text-anchor="{}" fill="{}">{}</text>"#,
            anchor.name(),
            css(*colour),
            escaped(text)
        )
    });
    let shapes = paths.chain(labels).collect::<Vec<_>>().join("\n");
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="12" stroke-linecap="round">
<title>{title}</title>
<rect width="100%" height="100%" fill="{panel}"/>
<g transform="translate({PADDING} {PADDING})">
<text y="14" font-size="16" font-weight="bold" fill="{ink}">{title}</text>
<text y="34" fill="{quiet}">{subject}</text>
<g transform="translate(0 {HEADING})">
{shapes}
</g>
</g>
</svg>
"#
    )
}

/// A model's or a GPU's name is the user's text.
fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
