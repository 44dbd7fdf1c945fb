//! How close our estimates are to every reference case. tests/accuracy_page.rs writes the data, as www/accuracy.json.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Block, Table};
use crate::common::quantity::print::count;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Accuracy {
    /// What else has been held against a reference, in sentences.
    pub remarks: Vec<String>,
    pub misses: Vec<String>,
    pub kinds: Vec<Evidence>,
}

/// One kind of evidence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// Short enough for a chart's axis.
    pub name: String,
    pub about: String,
    pub cases: Vec<Case>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// Its file in fixtures/reference.
    pub set: String,
    pub label: String,
    /// Such as `peak_bytes`. It has the unit of the next two.
    pub figure: String,
    pub reference: f64,
    pub estimate: f64,
    /// Of a figure that others have published.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Case {
    /// Below zero, the real run took more.
    pub fn error_percent(&self) -> f64 {
        100.0 * (self.estimate / self.reference - 1.0)
    }
}

pub fn signed_percent(error: f64) -> String {
    if error.abs() < 0.05 { "0.0 %".into() } else { format!("{error:+.1} %").replace('-', "−") }
}

impl Evidence {
    /// The least first.
    fn errors(&self) -> Vec<f64> {
        self.cases.iter().map(Case::error_percent).sorted_by(|one, other| one.abs().total_cmp(&other.abs())).collect()
    }

    /// Without their signs.
    pub fn median_error_percent(&self) -> Option<f64> {
        let errors = self.errors();
        let at = |index: usize| errors.get(index).map(|error| error.abs());
        Some(at(errors.len().checked_sub(1)? / 2)?.midpoint(at(errors.len() / 2)?))
    }

    pub fn worst_error_percent(&self) -> Option<f64> {
        self.errors().pop()
    }
}

impl Accuracy {
    pub fn table(&self) -> Table {
        let mut table =
            Table::new("The error of our estimates", &["Evidence", "What is compared", "Cases", "Median", "Worst"], 2);
        for kind in &self.kinds {
            let median = kind.median_error_percent().map_or("–".into(), |error| format!("{error:.1} %"));
            let worst = kind.worst_error_percent().map_or("–".into(), signed_percent);
            table.row(&[&kind.name, &kind.about, &count(kind.cases.len() as f64), &median, &worst]);
        }
        table
    }

    pub fn misses(&self) -> Vec<Block> {
        super::section("Known misses", &self.misses)
    }

    pub fn csv(&self) -> String {
        let text = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
        let line = |kind: &Evidence, case: &Case| {
            let Case { set, label, figure, reference, estimate, source } = case;
            let [name, label, source] = [&kind.name[..], label, source.as_deref().unwrap_or_default()].map(text);
            format!("{name},{set},{label},{figure},{reference},{estimate},{:.2},{source}\n", case.error_percent())
        };
        let lines = self.kinds.iter().flat_map(|kind| kind.cases.iter().map(move |case| line(kind, case)));
        format!("evidence,set,case,figure,reference,estimate,error_percent,source\n{}", lines.format(""))
    }
}
