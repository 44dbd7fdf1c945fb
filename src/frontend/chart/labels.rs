//! Finds each dot's name a place where it covers nothing else.

pub const LINE_HEIGHT: f64 = 15.0;

/// Wide enough for the widest of the system fonts.
pub fn text_width(text: &str) -> f64 {
    6.9 * text.chars().count() as f64
}

#[derive(Debug, Clone, Copy)]
pub struct Rectangle {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rectangle {
    pub fn around((x, y): (f64, f64), width: f64, height: f64) -> Self {
        Self { left: x - width / 2.0, top: y - height / 2.0, right: x + width / 2.0, bottom: y + height / 2.0 }
    }

    pub fn overlap(&self, other: &Self) -> f64 {
        let width = self.right.min(other.right) - self.left.max(other.left);
        width.max(0.0) * (self.bottom.min(other.bottom) - self.top.max(other.top)).max(0.0)
    }

    pub fn distance(&self, (x, y): (f64, f64)) -> f64 {
        let nearest = self.nearest_to((x, y));
        (nearest.0 - x).hypot(nearest.1 - y)
    }

    pub fn nearest_to(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (x.clamp(self.left, self.right), y.clamp(self.top, self.bottom))
    }
}

/// Tries places all round the dot and ever further from it, and takes the nearest of those that cover the least.
/// A name that is nearer to one of the `others` would be taken for that dot's.
pub fn place(dot: (f64, f64), others: &[(f64, f64)], text: &str, within: &Rectangle, taken: &[Rectangle]) -> Rectangle {
    const DIRECTIONS: [(f64, f64); 8] =
        [(1.0, 0.0), (-1.0, 0.0), (0.0, -1.0), (0.0, 1.0), (1.0, -1.0), (-1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)];
    let width = text_width(text);
    let at = |gap: f64, (across, down): (f64, f64)| {
        let centre = (dot.0 + across * (gap + width / 2.0), dot.1 + down * (gap + LINE_HEIGHT / 2.0));
        Rectangle::around(centre, width, LINE_HEIGHT)
    };
    let covered = |place: &Rectangle| {
        let outside = width * LINE_HEIGHT - place.overlap(within);
        let misleads = others.iter().any(|&other| place.distance(other) + 1.0 < place.distance(dot));
        (10.0 * outside
            + if misleads { 30.0 } else { 0.0 }
            + taken.iter().map(|other| place.overlap(other)).sum::<f64>())
        .round()
    };
    let places =
        [11.0, 22.0, 38.0, 54.0, 70.0].into_iter().flat_map(|gap| DIRECTIONS.map(|direction| at(gap, direction)));
    places.min_by(|one, other| covered(one).total_cmp(&covered(other))).expect("there are places to try")
}
