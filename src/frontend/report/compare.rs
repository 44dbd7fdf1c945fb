//! How two records differ.

use super::{Block, Table, section};
use crate::audit::diff::Diff;
use crate::common::problem::Problem;
use crate::common::words::shortened;

const MAX_ROWS: usize = 200;

pub fn compare(names: [&str; 2], diff: &Diff) -> Vec<Block> {
    let rows = &diff.fields;
    let shown =
        if rows.len() > MAX_ROWS { format!(" (the first {MAX_ROWS} of {})", rows.len()) } else { String::new() };
    let mut table = Table::new(&format!("Fields that differ{shown}"), &["Field", names[0], names[1]], 3);
    for (path, values) in rows.iter().take(MAX_ROWS) {
        let [before, after] =
            values.each_ref().map(|value| value.as_ref().map_or("absent".into(), |value| shortened(value, 120)));
        table.row(&[&shortened(path, 120), &before, &after]);
    }

    let listed = |findings: &[Problem]| {
        findings.iter().map(|finding| format!("{}: {}", finding.code, finding.message)).collect::<Vec<_>>()
    };
    let verdicts = format!("Verdicts: {} for {}; {} for {}.", diff.statuses[0], names[0], diff.statuses[1], names[1]);
    let fields = if table.rows.is_empty() { Block::Paragraph("No field differs.".into()) } else { Block::Table(table) };
    [
        vec![Block::Paragraph(verdicts), fields],
        section("Findings that came", listed(&diff.came)),
        section("Findings that went", listed(&diff.went)),
    ]
    .concat()
}
