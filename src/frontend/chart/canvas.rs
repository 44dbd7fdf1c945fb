//! Lines, areas, dots and labels between two axes.

use super::point::{Point, Subject};
use super::scale::Axis;

pub const WIDTH: f64 = 420.0;
pub const HEIGHT: f64 = 270.0;
const LEFT: f64 = 50.0;
const TOP: f64 = 22.0;
const BOTTOM: f64 = HEIGHT - 38.0;
const LINE_HEIGHT: f64 = 12.0;

/// Mid-tones that show on light and dark pages. Direct labels, not colours, tell the series apart.
pub const COLOURS: [&str; 8] = ["#8a8f98", "#b07aa1", "#d99a2b", "#7f9c3a", "#3aa6a6", "#3f7fd9", "#d1604d", "#9c755f"];
pub const INK: &str = "currentColor";

#[derive(Debug, Clone, Default)]
pub struct Chart {
    pub title: &'static str,
    pub paths: Vec<Path>,
    pub labels: Vec<Label>,
    pub points: Vec<Point>,
}

#[derive(Debug, Clone)]
pub struct Path {
    pub data: String,
    pub stroke: &'static str,
    pub fill: &'static str,
    pub width: &'static str,
    pub dashes: &'static str,
}

#[derive(Debug, Clone)]
pub struct Label {
    pub x: i32,
    pub y: i32,
    pub anchor: &'static str,
    pub text: String,
}

pub struct Canvas {
    chart: Chart,
    x: Axis,
    y: Axis,
    right: f64,
    /// Names for the margin on the right, with the heights that they belong at.
    margin: Vec<(f64, &'static str, String)>,
}

fn polyline(points: &[(f64, f64)]) -> String {
    format!("M{}", points.iter().map(|(x, y)| format!("{x:.1} {y:.1}")).collect::<Vec<_>>().join("L"))
}

impl Canvas {
    pub fn new(title: &'static str, x: Axis, y: Axis) -> Self {
        let mut canvas =
            Self { chart: Chart { title, ..Chart::default() }, x, y, right: WIDTH - 104.0, margin: Vec::new() };
        let mut grid = polyline(&[(LEFT, TOP), (LEFT, BOTTOM), (canvas.right, BOTTOM)]);
        for (value, text) in std::mem::take(&mut canvas.y.ticks) {
            let y = canvas.height_of(value);
            grid += &polyline(&[(LEFT, y), (canvas.right, y)]);
            canvas.label((LEFT - 5.0, y + 4.0), "end", &text);
        }
        for (value, text) in std::mem::take(&mut canvas.x.ticks) {
            canvas.label((canvas.width_of(value), BOTTOM + 15.0), "middle", &text);
        }
        canvas.path(grid, "#8884", "none", "1", "none");
        let titles = [canvas.x.label.clone(), canvas.y.label.clone()];
        canvas.label(((LEFT + canvas.right) / 2.0, HEIGHT - 6.0), "middle", &titles[0]);
        canvas.label((4.0, 11.0), "start", &titles[1]);
        canvas
    }

    fn width_of(&self, value: f64) -> f64 {
        LEFT + self.x.share(value) * (self.right - LEFT)
    }

    fn height_of(&self, value: f64) -> f64 {
        BOTTOM - self.y.share(value) * (BOTTOM - TOP)
    }

    fn placed(&self, values: &[(f64, f64)]) -> Vec<(f64, f64)> {
        values.iter().map(|&(x, y)| (self.width_of(x), self.height_of(y))).collect()
    }

    fn path(
        &mut self,
        data: String,
        stroke: &'static str,
        fill: &'static str,
        width: &'static str,
        dashes: &'static str,
    ) {
        self.chart.paths.push(Path { data, stroke, fill, width, dashes });
    }

    fn label(&mut self, (x, y): (f64, f64), anchor: &'static str, text: &str) {
        self.chart.labels.push(Label { x: x as i32, y: y as i32, anchor, text: text.into() });
    }

    pub fn line(&mut self, colour: &'static str, values: &[(f64, f64)]) {
        self.path(polyline(&self.placed(values)), colour, "none", "1.6", "none");
    }

    pub fn area(&mut self, colour: &'static str, outline: &[(f64, f64)]) {
        self.path(polyline(&self.placed(outline)) + "Z", "none", colour, "0", "none");
    }

    /// A stroke of no length with round ends is a dot.
    pub fn dots(&mut self, colour: &'static str, size: &'static str, values: &[(f64, f64)]) {
        let data = self.placed(values).into_iter().map(|point| polyline(&[point]) + "h0").collect();
        self.path(data, colour, "none", size, "none");
    }

    /// A thin line from a dot to the margin, where its name stands.
    pub fn name_dot(&mut self, colour: &'static str, (x, y): (f64, f64), name: &str) {
        let (from, height) = (self.width_of(x), self.height_of(y));
        self.path(polyline(&[(from, height), (self.right, height)]), colour, "none", "0.6", "1 3");
        self.name(colour, y, name);
    }

    pub fn name(&mut self, colour: &'static str, y: f64, name: &str) {
        self.margin.push((self.height_of(y), colour, name.into()));
    }

    pub fn level(&mut self, y: f64, name: &str) {
        let height = self.height_of(y);
        self.path(polyline(&[(LEFT, height), (self.right, height)]), INK, "none", "1", "5 4");
        self.name(INK, y, name);
    }

    pub fn bound(&mut self, x: f64, name: &str) {
        let x = self.width_of(x);
        self.path(polyline(&[(x, TOP), (x, BOTTOM)]), INK, "none", "1", "5 4");
        let (offset, anchor) = if x > LEFT + 70.0 { (-4.0, "end") } else { (4.0, "start") };
        self.label((x + offset, TOP + 10.0), anchor, name);
    }

    pub fn point(&mut self, (x, y): (f64, f64), subject: Subject) {
        self.chart.points.push(Point { x: self.width_of(x), y: self.height_of(y), subject });
    }

    /// Spreads the margin's names so that none covers another.
    pub fn finish(mut self) -> Chart {
        let mut margin = std::mem::take(&mut self.margin);
        margin.sort_by(|one, other| one.0.total_cmp(&other.0));
        let mut floor = TOP - LINE_HEIGHT;
        for (index, (wanted, colour, name)) in margin.iter().enumerate() {
            let ceiling = BOTTOM - (margin.len() - 1 - index) as f64 * LINE_HEIGHT;
            floor = wanted.max(floor + LINE_HEIGHT).min(ceiling);
            self.path(polyline(&[(self.right, *wanted), (self.right + 10.0, floor)]), colour, "none", "1.6", "none");
            self.label((self.right + 13.0, floor + 4.0), "start", name);
        }
        self.chart
    }
}
