//! Lines, areas, dots and names between two axes. It takes values, and turns them into pixels.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use super::labels::{self, LINE_HEIGHT, Rectangle, text_width};
use super::scale::Axis;
use super::shapes::{Anchor, Chart, Colour, Label, Paint, Path, Point, Readout, Size};

/// Below this width the names of lines go under the chart, not beside it.
const LEAST_WIDTH_FOR_MARGIN: f64 = 560.0;
const MARGIN: f64 = 185.0;

type Place = (f64, f64);

/// The name of a line or an area.
struct SeriesName {
    height: f64,
    colour: Colour,
    text: String,
}

pub struct Canvas {
    chart: Chart,
    x: Axis,
    y: Axis,
    plot: Rectangle,
    series_names: Vec<SeriesName>,
    dot_names: Vec<(Place, String)>,
    /// What a dot's name must not cover.
    taken: Vec<Rectangle>,
}

fn polyline(places: &[Place]) -> String {
    format!("M{}", places.iter().map(|(x, y)| format!("{x:.1} {y:.1}")).collect::<Vec<_>>().join("L"))
}

impl Canvas {
    /// For lines or areas, which are named at their right.
    pub fn with_margin(title: &str, size: Size, x: Axis, y: Axis) -> Self {
        Self::of_plot(title, size, if size.width < LEAST_WIDTH_FOR_MARGIN { 16.0 } else { MARGIN }, x, y)
    }

    pub fn new(title: &str, size: Size, x: Axis, y: Axis) -> Self {
        Self::of_plot(title, size, 16.0, x, y)
    }

    fn of_plot(title: &str, Size { width, height }: Size, margin: f64, x: Axis, y: Axis) -> Self {
        let left = 16.0 + y.ticks.iter().map(|(_, text)| text_width(text)).fold(14.0, f64::max);
        let plot = Rectangle { left, top: 24.0, right: width - margin, bottom: height - 40.0 };
        let chart = Chart { title: title.into(), width, height, ..Chart::default() };
        let mut canvas = Self { chart, x, y, plot, series_names: Vec::new(), dot_names: Vec::new(), taken: Vec::new() };
        canvas.axes();
        canvas
    }

    fn axes(&mut self) {
        let Rectangle { left, top, right, bottom } = self.plot;
        let mut grid = polyline(&[(left, top), (left, bottom), (right, bottom)]);
        for (value, text) in std::mem::take(&mut self.y.ticks) {
            let y = self.height_of(value);
            grid += &polyline(&[(left, y), (right, y)]);
            self.label((left - 10.0, y), Anchor::End, Colour::Quiet, &text);
        }
        let mut free_from = f64::MIN;
        for (value, text) in std::mem::take(&mut self.x.ticks) {
            let (x, half) = (self.width_of(value), text_width(&text) / 2.0);
            if x - half >= free_from {
                self.label((x.min(self.chart.width - half), bottom + 15.0), Anchor::Middle, Colour::Quiet, &text);
                free_from = x + half + 6.0;
            }
        }
        self.path(grid, Colour::Line, Paint::Stroke(1.0));
        let [across, up] = [self.x.label.clone(), self.y.label.clone()];
        self.label(((left + right) / 2.0, bottom + 32.0), Anchor::Middle, Colour::Quiet, &across);
        self.label((0.0, 9.0), Anchor::Start, Colour::Quiet, &up);
    }

    fn width_of(&self, value: f64) -> f64 {
        self.plot.left + self.x.share(value) * (self.plot.right - self.plot.left)
    }

    fn height_of(&self, value: f64) -> f64 {
        self.plot.bottom - self.y.share(value) * (self.plot.bottom - self.plot.top)
    }

    fn place(&self, (x, y): Place) -> Place {
        (self.width_of(x), self.height_of(y))
    }

    fn placed(&self, values: &[Place]) -> Vec<Place> {
        values.iter().map(|&value| self.place(value)).collect()
    }

    fn path(&mut self, data: String, colour: Colour, paint: Paint) {
        self.chart.paths.push(Path { data, colour, paint });
    }

    /// `y` is the middle of the text.
    fn label(&mut self, (x, y): Place, anchor: Anchor, colour: Colour, text: &str) {
        self.chart.labels.push(Label { x: x.round(), y: (y + 4.0).round(), anchor, colour, text: text.into() });
    }

    fn stroke(&mut self, places: &[Place], colour: Colour, paint: Paint) {
        for pair in places.windows(2) {
            let (from, across, down) = (pair[0], pair[1].0 - pair[0].0, pair[1].1 - pair[0].1);
            let steps = (across.hypot(down) / 6.0).ceil().min(400.0);
            let along = (0..steps as u32).map(|step| f64::from(step) / steps);
            self.taken.extend(
                along.map(|share| Rectangle::around((from.0 + share * across, from.1 + share * down), 2.0, 2.0)),
            );
        }
        self.path(polyline(places), colour, paint);
    }

    pub fn line(&mut self, colour: Colour, values: &[Place]) {
        self.stroke(&self.placed(values), colour, Paint::Stroke(2.0));
    }

    pub fn dashed(&mut self, values: &[Place]) {
        self.stroke(&self.placed(values), Colour::Quiet, Paint::Dashes);
    }

    /// Areas on top of each other, each with its name and a depth between each two edges. An empty one is left out.
    pub fn stack(&mut self, edges: &[f64], series: impl Iterator<Item = (Colour, String, Vec<f64>)>) {
        let steps = |heights: &[f64]| -> Vec<Place> {
            let corners = |(index, &height): (usize, &f64)| [(edges[index], height), (edges[index + 1], height)];
            heights.iter().enumerate().flat_map(corners).collect()
        };
        let mut floor = vec![0.0; edges.len() - 1];
        for (colour, name, depths) in series {
            let top: Vec<f64> = floor.iter().zip(&depths).map(|(below, depth)| below + depth).collect();
            if let Some(deepest) =
                depths.iter().position_max_by(|one, other| one.total_cmp(other)).filter(|&at| depths[at] > 0.0)
            {
                let outline: Vec<_> = steps(&top).into_iter().chain(steps(&floor).into_iter().rev()).collect();
                self.path(polyline(&self.placed(&outline)) + "Z", colour, Paint::Fill);
                self.name_series(colour, top[deepest].midpoint(floor[deepest]), &name);
            }
            floor = top;
        }
    }

    pub fn dots(&mut self, colour: Colour, size: f64, values: &[Place]) {
        let places = self.placed(values);
        self.taken.extend(places.iter().map(|&place| Rectangle::around(place, size + 2.0, size + 2.0)));
        self.path(places.iter().map(|&place| polyline(&[place]) + "h0").collect(), colour, Paint::Stroke(size));
    }

    /// Dots in the same place share one name.
    pub fn name_dot(&mut self, value: Place, name: &str) {
        let place = self.place(value);
        match self.dot_names.iter_mut().find(|(other, _)| (other.0 - place.0).hypot(other.1 - place.1) < 1.0) {
            Some((_, names)) if text_width(names) + text_width(name) < (self.plot.right - self.plot.left) / 2.0 => {
                *names += &format!(", {name}");
            }
            _ => self.dot_names.push((place, name.into())),
        }
    }

    pub fn name_series(&mut self, colour: Colour, y: f64, name: &str) {
        self.series_names.push(SeriesName { height: self.height_of(y), colour, text: name.into() });
    }

    /// Tints what lies between `y` and the top, or the bottom.
    pub fn shade(&mut self, y: f64, above: bool) {
        let Rectangle { left, top, right, bottom } = self.plot;
        let (from, to) = (self.height_of(y).clamp(top, bottom), if above { top } else { bottom });
        let data = polyline(&[(left, from), (right, from), (right, to), (left, to)]) + "Z";
        self.chart.paths.insert(0, Path { data, colour: Colour::BadTint, paint: Paint::Fill });
    }

    /// A limit across the chart.
    pub fn level(&mut self, y: f64, name: &str) {
        let (height, Rectangle { left, right, .. }) = (self.height_of(y), self.plot);
        self.stroke(&[(left, height), (right, height)], Colour::Bad, Paint::Dashes);
        self.name_limit((left + 6.0, height - 9.0), name);
    }

    /// A limit down the chart.
    pub fn bound(&mut self, x: f64, name: &str) {
        let (x, Rectangle { top, right, bottom, .. }) = (self.width_of(x), self.plot);
        self.stroke(&[(x, top), (x, bottom)], Colour::Bad, Paint::Dashes);
        let left = if x + 6.0 + text_width(name) < right { x + 6.0 } else { x - 6.0 - text_width(name) };
        self.name_limit((left, top + 9.0), name);
    }

    fn name_limit(&mut self, (left, y): Place, name: &str) {
        self.label((left, y), Anchor::Start, Colour::Bad, name);
        self.taken.push(Rectangle::around((left + text_width(name) / 2.0, y), text_width(name), LINE_HEIGHT));
    }

    pub fn point(&mut self, value: Place, readout: Readout) {
        let (x, y) = self.place(value);
        self.chart.points.push(Point { x, y, spans_height: false, readout });
    }

    pub fn moment(&mut self, value: Place, text: String) {
        let (x, y) = self.place(value);
        self.chart.points.push(Point { x, y, spans_height: true, readout: Readout { text, patch: None } });
    }

    pub fn finish(mut self, subject: String) -> Chart {
        self.name_dots();
        self.series_names =
            self.series_names.drain(..).sorted_by_cached_key(|name| OrderedFloat(name.height)).collect::<Vec<_>>();
        if self.chart.width - self.plot.right < MARGIN {
            self.name_series_below()
        } else {
            self.name_series_beside()
        }
        Chart { subject, ..self.chart }
    }

    fn name_dots(&mut self) {
        let within = Rectangle { top: self.plot.top - 10.0, right: self.chart.width, ..self.plot };
        let dots: Vec<Place> = self.dot_names.iter().map(|(dot, _)| *dot).collect();
        for (dot, name) in std::mem::take(&mut self.dot_names) {
            let place = labels::place(dot, &dots, &name, &within, &self.taken);
            if place.distance(dot) > 16.0 {
                self.stroke(&[dot, place.nearest_to(dot)], Colour::Quiet, Paint::Stroke(0.7));
            }
            // The text is narrower than its place, and must keep to the dot's side of it.
            let (x, anchor) = match dot.0 {
                x if x <= place.left => (place.left, Anchor::Start),
                x if x >= place.right => (place.right, Anchor::End),
                x => (x, Anchor::Middle),
            };
            self.label((x, (place.top + place.bottom) / 2.0), anchor, Colour::Ink, &name);
            self.taken.push(place);
        }
    }

    /// Spreads the names so that none covers another.
    fn name_series_beside(&mut self) {
        let (names, Rectangle { top, right, bottom, .. }) = (std::mem::take(&mut self.series_names), self.plot);
        let mut y = top - LINE_HEIGHT;
        for (index, SeriesName { height, colour, text }) in names.iter().enumerate() {
            y = height.max(y + LINE_HEIGHT).min(bottom - (names.len() - 1 - index) as f64 * LINE_HEIGHT);
            self.path(polyline(&[(right, *height), (right + 14.0, y), (right + 20.0, y)]), *colour, Paint::Stroke(2.0));
            self.label((right + 24.0, y), Anchor::Start, Colour::Ink, text);
        }
    }

    fn name_series_below(&mut self) {
        let mut x = f64::MAX;
        for SeriesName { colour, text, .. } in std::mem::take(&mut self.series_names) {
            if x + 16.0 + text_width(&text) > self.chart.width {
                (x, self.chart.height) = (0.0, self.chart.height + LINE_HEIGHT + 3.0);
            }
            let y = self.chart.height - 8.0;
            self.path(polyline(&[(x + 6.0, y)]) + "h0", colour, Paint::Stroke(10.0));
            self.label((x + 16.0, y), Anchor::Start, Colour::Ink, &text);
            x += 26.0 + text_width(&text);
        }
    }
}
