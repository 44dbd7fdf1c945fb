//! Two records side by side: which fields changed, and which findings came or went.

use std::collections::BTreeMap;

use super::{Block, Table, section};
use crate::audit::Audit;
use crate::json::{Document, Json};
use crate::record::fields;
use crate::words::shortened;

const MAX_ROWS: usize = 200;

/// The values inside nested objects, by their dotted paths.
fn leaves(json: &Json, path: &str, out: &mut Vec<(String, String)>) {
    if json.members().is_empty() {
        return out.push((path.into(), json.compact()));
    }
    for (key, value) in json.members() {
        let path = if path.is_empty() {
            fields::find(key).map_or(key.as_str(), |field| field.key).into()
        } else {
            format!("{}.{key}", shortened(path, 200))
        };
        leaves(value, &path, out);
    }
}

pub fn compare(names: [&str; 2], documents: [&Document; 2]) -> Vec<Block> {
    let (mut index_of, mut rows) = (BTreeMap::new(), Vec::<(String, [Option<String>; 2])>::new());
    for (side, document) in documents.iter().enumerate() {
        let mut values = Vec::new();
        leaves(&document.value, "", &mut values);
        for (path, value) in values {
            let index = *index_of.entry(path.clone()).or_insert(rows.len());
            if index == rows.len() {
                rows.push((path, [None, None]));
            }
            rows[index].1[side] = Some(value);
        }
    }
    rows.retain(|(_, [before, after])| before != after);
    let shown =
        if rows.len() > MAX_ROWS { format!(" (the first {MAX_ROWS} of {})", rows.len()) } else { String::new() };
    let mut table = Table::new(&format!("Fields that differ{shown}"), &["Field", names[0], names[1]], 3);
    for (path, values) in rows.iter().take(MAX_ROWS) {
        let [before, after] =
            values.each_ref().map(|value| value.as_ref().map_or("absent".into(), |value| shortened(value, 120)));
        table.row(&[&shortened(path, 120), &before, &after]);
    }

    let [before, after] = documents.map(Audit::of);
    let only_in = |one: &Audit, other: &Audit| {
        let lone = one
            .findings()
            .filter(|finding| !other.findings().any(|twin| (twin.code, &twin.field) == (finding.code, &finding.field)));
        lone.map(|finding| format!("{}: {}", finding.code, finding.message)).collect()
    };
    let verdicts =
        format!("Verdicts: {} for {}; {} for {}.", before.status().name(), names[0], after.status().name(), names[1]);
    let fields = if table.rows.is_empty() { Block::Paragraph("No field differs.".into()) } else { Block::Table(table) };
    [
        vec![Block::Paragraph(verdicts), fields],
        section("Findings that came", only_in(&after, &before)),
        section("Findings that went", only_in(&before, &after)),
    ]
    .concat()
}
