//! A draft as browser storage holds it. Entries of version 1 must open for ever.

use std::sync::Arc;

use super::Draft;
use crate::audit::record::fields::{self, POPULATION};
use crate::common::json::{Document, Json};

#[derive(Debug, Clone, PartialEq)]
pub struct Saved {
    pub draft: Draft,
    /// Milliseconds since 1970.
    pub at: f64,
}

impl Saved {
    /// Texts are parted by U+001E, which JSON cannot hold raw: a header, the record, what was imported if that
    /// differs, and any unfinished text. Quoting them would take a record near the size limit past it.
    pub fn to_text(&self) -> String {
        let Draft { name, document, imported, follows, unfinished, other_mode, .. } = &self.draft;
        let header = [
            ("version", 1u32.into()),
            ("name", name.as_str().into()),
            ("at", self.at.into()),
            ("follows", (*follows).into()),
            ("other_mode", other_mode.clone().into()),
        ];
        let imported = if imported.text == document.text { "" } else { &imported.text };
        let parts = [Json::object(header).compact(), document.text.clone(), imported.into()];
        parts.into_iter().chain(unfinished.as_deref().map(String::from)).collect::<Vec<_>>().join("\u{1E}")
    }

    pub fn from_text(text: &str) -> Option<Self> {
        let mut parts = text.splitn(4, '\u{1E}');
        let mut next = || Document::read(parts.next()?.as_bytes()).ok();
        let (header, document, imported) = (next()?.value, Arc::new(next()?), next().map(Arc::new));
        let mut draft = Draft::of_record(&header.get("name")?.plain(), document);
        draft.imported = imported.unwrap_or(draft.imported);
        draft.follows = header.get("follows") == Some(&Json::Bool(true));
        draft.unfinished = parts.next().map(Arc::from);
        draft.other_mode = header.get("other_mode").cloned();
        Some(Self { draft, at: header.get("at")?.as_f64()? })
    }

    pub fn population(&self) -> String {
        fields::get(self.draft.record(), POPULATION).map(Json::plain).unwrap_or_default()
    }
}
