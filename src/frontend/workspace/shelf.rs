//! Many records at once, for a table of verdicts.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::audit::{Audit, Status};
use crate::common::json::Document;
use crate::common::problem::Problem;
use crate::common::words::shortened;

pub const COLUMNS: [&str; 6] = ["File", "Verdict", "Tax", "Observed", "Population", "Findings"];

#[derive(Debug, Clone)]
pub struct Entry {
    pub document: Option<Arc<Document>>,
    pub cells: [String; COLUMNS.len()],
    pub status: Status,
    tax: Option<f64>,
}

impl Entry {
    pub fn new(name: &str, read: Result<Document, Problem>) -> Self {
        let audit = read.as_ref().map_or_else(|problem| Audit::refusing(problem.clone()), Audit::of);
        let findings = match &read {
            Ok(_) => audit.findings().map(|finding| finding.code.name()).take(6).collect::<Vec<_>>().join(", "),
            Err(problem) => problem.located(),
        };
        let known = |text: &Option<String>| text.as_ref().map_or("unknown".into(), |text| shortened(text, 120));
        let tax = known(&audit.tax_text(4).map(|tax| tax + " %"));
        let (observed, population) = (known(&audit.record.observed_at), known(&audit.record.population));
        Self {
            document: read.ok().filter(|document| document.value.is_object()).map(Arc::new),
            cells: [name.into(), audit.status().name().into(), tax, observed, population, findings],
            status: audit.status(),
            tax: audit.tax.map(|tax| tax.to_f64()),
        }
    }

    pub fn name(&self) -> &str {
        &self.cells[0]
    }

    fn order(&self, other: &Self, column: usize) -> Ordering {
        match column {
            1 => self.status.cmp(&other.status),
            2 => self.tax.partial_cmp(&other.tax).unwrap_or(Ordering::Equal),
            _ => self.cells[column].cmp(&other.cells[column]),
        }
    }
}

/// The entries' indices, in the order of a column.
pub fn sorted(entries: &[Entry], column: usize, descending: bool) -> Vec<usize> {
    let mut order: Vec<usize> = (0..entries.len()).collect();
    order.sort_by(|&one, &other| {
        let ascending = entries[one].order(&entries[other], column);
        if descending { ascending.reverse() } else { ascending }
    });
    order
}
