//! Two records side by side: which fields changed, and which findings came or went.

use std::collections::BTreeMap;

use super::record::{derive, fields};
use super::verdict::{Audit, Status};
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::quantity::Exact;
use crate::common::words::shortened;

pub struct Diff {
    /// None for a what-if, which makes no claim to be audited.
    pub statuses: [Option<Status>; 2],
    /// Each by its dotted path, with its value as JSON before and after.
    pub fields: Vec<(String, [Option<String>; 2])>,
    pub came: Vec<Problem>,
    pub went: Vec<Problem>,
}

impl Diff {
    pub fn of(documents: [&Document; 2]) -> Self {
        let [before, after] =
            documents.map(|document| (!derive::is_what_if(&document.value)).then(|| Audit::of(document)));
        let both = before.as_ref().zip(after.as_ref());
        Self {
            statuses: [&before, &after].map(|audit| audit.as_ref().map(Audit::status)),
            fields: changed_fields(documents),
            came: both.map(|(before, after)| findings_only_in(after, before)).unwrap_or_default(),
            went: both.map(|(before, after)| findings_only_in(before, after)).unwrap_or_default(),
        }
    }
}

fn findings_only_in(one: &Audit, other: &Audit) -> Vec<Problem> {
    let has_twin =
        |finding: &Problem| other.findings().any(|twin| (twin.code, &twin.field) == (finding.code, &finding.field));
    one.findings().filter(|finding| !has_twin(finding)).cloned().collect()
}

fn changed_fields(documents: [&Document; 2]) -> Vec<(String, [Option<String>; 2])> {
    let documents = documents.map(Document::masked);
    let (mut index_of, mut rows) = (BTreeMap::new(), Vec::<(String, [Option<&Json>; 2])>::new());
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
    rows.retain(|(_, [before, after])| !before.zip(*after).is_some_and(|(before, after)| is_same(before, after)));
    rows.into_iter().map(|(path, values)| (path, values.map(|value| value.map(Json::compact)))).collect()
}

/// Whatever the spelling of its numbers and the order of its keys.
fn is_same(one: &Json, other: &Json) -> bool {
    match (one, other) {
        (Json::Number(one), Json::Number(other)) => {
            one == other
                || Exact::parse(one).ok().zip(Exact::parse(other).ok()).is_some_and(|(one, other)| one == other)
        }
        (Json::Array(one), Json::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        (Json::Object(members), Json::Object(others)) => {
            let has_twin = |(key, value): &(String, Json)| other.member(key).is_some_and(|twin| is_same(value, twin));
            members == others || members.len() == others.len() && members.iter().all(has_twin)
        }
        _ => one == other,
    }
}

/// The values inside nested objects, by their dotted paths.
fn leaves<'a>(json: &'a Json, path: &str, out: &mut Vec<(String, &'a Json)>) {
    if json.members().is_empty() {
        return out.push((path.into(), json));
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
