//! Two records side by side: which fields changed, and which findings came or went.

use std::collections::BTreeMap;

use super::record::fields;
use super::verdict::{Audit, Status};
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::words::shortened;

pub struct Diff {
    pub statuses: [Status; 2],
    /// Each by its dotted path, with its value as JSON before and after.
    pub fields: Vec<(String, [Option<String>; 2])>,
    pub came: Vec<Problem>,
    pub went: Vec<Problem>,
}

impl Diff {
    pub fn of(documents: [&Document; 2]) -> Self {
        let [before, after] = documents.map(Audit::of);
        Self {
            statuses: [before.status(), after.status()],
            fields: changed_fields(documents),
            came: findings_only_in(&after, &before),
            went: findings_only_in(&before, &after),
        }
    }
}

fn findings_only_in(one: &Audit, other: &Audit) -> Vec<Problem> {
    let has_twin =
        |finding: &Problem| other.findings().any(|twin| (twin.code, &twin.field) == (finding.code, &finding.field));
    one.findings().filter(|finding| !has_twin(finding)).cloned().collect()
}

fn changed_fields(documents: [&Document; 2]) -> Vec<(String, [Option<String>; 2])> {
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
    rows
}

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
