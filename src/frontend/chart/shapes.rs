//! What a finished chart is made of. Places are in pixels.

use serde::{Deserialize, Serialize};

use crate::api::Patch;
use crate::estimator::cost::MemoryPart;

/// How far the pointer may be from a point.
const REACH: f64 = 40.0;

/// A chart is drawn at the size that it is shown at, so that its text stays legible. A legend adds to the height.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub width: f64,
    pub height: f64,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Chart {
    pub title: String,
    /// The run that it is about, for when it is seen apart from the page.
    pub subject: String,
    pub width: f64,
    pub height: f64,
    pub paths: Vec<Path>,
    pub labels: Vec<Label>,
    pub points: Vec<Point>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Path {
    pub data: String,
    pub colour: Colour,
    pub paint: Paint,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Paint {
    Fill,
    /// Of this width. A stroke of no length is a dot.
    Stroke(f64),
    Dashes,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub x: f64,
    pub y: f64,
    pub anchor: Anchor,
    pub colour: Colour,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// What a pointer or the arrow keys can pick.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// Along a timeline only the moment matters, so the pointer may be at any height.
    pub spans_height: bool,
    pub readout: Readout,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Readout {
    pub text: String,
    /// What adopting the point would change, if it stands for a setting.
    pub patch: Option<Patch>,
}

/// The page's colours, which differ between light and dark.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Colour {
    Panel,
    Ink,
    Quiet,
    Line,
    Bad,
    BadTint,
    Slate,
    Grey,
    Teal,
    Purple,
    Green,
    Blue,
    Pink,
    Orange,
}

impl Colour {
    /// Its name in www/styles/tokens.css.
    pub fn token(self) -> &'static str {
        match self {
            Self::Panel => "--panel",
            Self::Ink => "--ink",
            Self::Quiet => "--quiet",
            Self::Line => "--line",
            Self::Bad => "--bad",
            Self::BadTint => "--bad-tint",
            Self::Slate => "--slate",
            Self::Grey => "--grey",
            Self::Teal => "--teal",
            Self::Purple => "--purple",
            Self::Green => "--green",
            Self::Blue => "--blue",
            Self::Pink => "--pink",
            Self::Orange => "--orange",
        }
    }

    pub fn css(self) -> String {
        format!("var({})", self.token())
    }

    pub fn of_part(part: MemoryPart) -> Self {
        match part {
            MemoryPart::Weights => Self::Slate,
            MemoryPart::Optimizer => Self::Grey,
            MemoryPart::Gradients => Self::Teal,
            MemoryPart::Buffers => Self::Purple,
            MemoryPart::Cache => Self::Green,
            MemoryPart::Activations => Self::Blue,
            MemoryPart::Working => Self::Pink,
            MemoryPart::Loss => Self::Orange,
        }
    }
}

impl Path {
    /// SVG's `fill`, `stroke`, `stroke-width` and `stroke-dasharray`, given how its colour is written.
    pub fn attributes(&self, colour: String) -> (String, String, f64, &'static str) {
        match self.paint {
            Paint::Fill => (colour, "none".into(), 0.0, "none"),
            Paint::Stroke(width) => ("none".into(), colour, width, "none"),
            Paint::Dashes => ("none".into(), colour, 1.0, "5 4"),
        }
    }
}

impl Anchor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Middle => "middle",
            Self::End => "end",
        }
    }
}

impl Chart {
    pub fn nearest(&self, x: f64, y: f64) -> Option<&Point> {
        let distance = |point: &Point| (point.x - x).hypot(if point.spans_height { 0.0 } else { point.y - y });
        let nearest = self.points.iter().min_by(|one, other| distance(one).total_cmp(&distance(other)));
        nearest.filter(|point| distance(point) < REACH)
    }

    /// The point for the scenario as it stands.
    pub fn in_use(&self) -> Option<&Point> {
        self.points.iter().find(|point| point.readout.patch.as_ref().is_some_and(Patch::is_empty))
    }
}
