//! Any one thing that can be open, and its text in storage. No secret gets into that text.

use std::sync::Arc;

use super::comparison::Comparison;
use super::draft::Draft;
use super::examples::OPENING_RECORD;
use super::what_if::WhatIf;
use crate::audit::record::fields::{self, FORWARD, POPULATION, RECOMPUTE, SAVED};
use crate::common::choice::{Choice, choices};
use crate::common::digest::sha256;
use crate::common::json::{Document, Json};
use crate::common::secrets::masked;
use crate::common::words::shortened;
use crate::frontend::link::SEPARATOR;

/// The name of what was pasted. No file holds it, so it is kept as work.
pub const PASTED: &str = "Pasted text";

choices! {
    pub enum ItemKind {
        Run = "run",
        Record = "record",
        Comparison = "comparison",
    }
}

#[derive(Debug, Clone, PartialEq, derive_more::From)]
pub enum Item {
    Run(Arc<WhatIf>),
    Record(Arc<Draft>),
    Comparison(Arc<Comparison>),
}

/// What Recent shows of an item. It comes first in the item's text, so that a list need read no further.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub kind: ItemKind,
    pub source: String,
    pub about: String,
    /// Whether it holds anything that exists nowhere else.
    pub is_work: bool,
    /// An id that all edits of one run or record share.
    pub lineage: String,
}

impl Item {
    pub fn kind(&self) -> ItemKind {
        match self {
            Self::Run(_) => ItemKind::Run,
            Self::Record(_) => ItemKind::Record,
            Self::Comparison(_) => ItemKind::Comparison,
        }
    }

    pub fn is_work(&self) -> bool {
        match self {
            Self::Run(what_if) => what_if.is_changed() || what_if.name == PASTED,
            Self::Record(draft) => draft.is_changed() || draft.has_no_file,
            Self::Comparison(comparison) => !comparison.rows.is_empty(),
        }
    }

    /// Whether it is what a first visit has open, which needs no keeping.
    pub fn is_pristine(&self) -> bool {
        !self.is_work()
            && match self {
                Self::Run(what_if) => **what_if == super::examples::RUNS[0].what_if(),
                Self::Record(draft) => draft.name == OPENING_RECORD && !draft.came_edited,
                Self::Comparison(_) => true,
            }
    }

    fn summary(&self) -> Summary {
        let (source, about, origin) = match self {
            Self::Run(what_if) => {
                // Pasted files share a few names.
                let file = what_if.run.files.iter().find(|file| file.is_trainers_own());
                let file = file.map(|file| file.to_json().compact()).unwrap_or_default();
                let origin = [what_if.name.clone(), what_if.opened_with.masked().compact(), file].concat();
                (what_if.source(), about_run(what_if), origin)
            }
            Self::Record(draft) => {
                let population = fields::get(draft.record(), POPULATION).map(Json::plain).unwrap_or_default();
                let figure =
                    |key| fields::get(draft.record(), key).map_or("?".into(), |figure| shortened(&figure.plain(), 12));
                let [recompute, forward, saved] = [RECOMPUTE, FORWARD, SAVED].map(figure);
                let about = format!("{recompute} of {forward} TFLOP for {saved} GB. {population}");
                (draft.source(), about, draft.name.clone() + &draft.imported.masked().text)
            }
            Self::Comparison(comparison) => {
                let names = comparison.rows.iter().map(|row| row.name.as_str()).collect::<Vec<_>>().join(", ");
                ("Comparison".into(), names.clone(), names)
            }
        };
        let lineage = sha256(origin.as_bytes())[..16].into();
        Summary { kind: self.kind(), source, about: shortened(&about, 220), is_work: self.is_work(), lineage }
    }

    /// A header, and then its parts. They are not quoted, since that would take a record near the size limit past it.
    pub fn to_text(&self) -> String {
        let mut header = self.summary().to_json();
        let parts = match self {
            Self::Run(what_if) => {
                header.set("name", what_if.name.as_str().into());
                vec![what_if.to_json().compact()]
            }
            Self::Record(draft) => {
                header.set("name", draft.name.as_str().into());
                header.set("edited", draft.came_edited.into());
                header.set("no_file", draft.has_no_file.into());
                let [document, imported] =
                    [&draft.document, &draft.imported].map(|document| document.masked().text.clone());
                let imported = if imported == document { String::new() } else { imported };
                [document, imported]
                    .into_iter()
                    .chain(draft.unfinished.as_deref().map(|text| masked(text).into()))
                    .collect()
            }
            Self::Comparison(comparison) => vec![comparison.exported(None).text],
        };
        [vec![header.compact()], parts].concat().join(&SEPARATOR.to_string())
    }

    pub fn of_text(text: &str) -> Option<Self> {
        let (header, parts) = text.split_once(SEPARATOR)?;
        let header = Document::read(header.as_bytes()).ok()?.value;
        let name = header.get("name").map(Json::plain).unwrap_or_default();
        let json = || Some(Document::read(parts.as_bytes()).ok()?.value);
        Some(match Summary::of_json(&header)?.kind {
            ItemKind::Run => Self::Run(WhatIf::of_json(&name, &json()?)?.into()),
            ItemKind::Record => Self::Record(draft_of(&header, parts)?.into()),
            ItemKind::Comparison => Self::Comparison(Comparison::of_json(&json()?).ok()?.into()),
        })
    }
}

/// `parts` are the document, the document as it was imported if that differs, and any unfinished text.
pub(super) fn draft_of(header: &Json, parts: &str) -> Option<Draft> {
    let mut parts = parts.splitn(3, SEPARATOR);
    let mut next = || Document::read(parts.next()?.as_bytes()).ok().map(Arc::new);
    let (draft, imported) = (Draft::of(&header.get("name")?.plain(), next()?), next());
    let is_on = |key| header.get(key) == Some(&true.into());
    Some(Draft {
        imported: imported.unwrap_or(draft.imported.clone()),
        came_edited: is_on("edited"),
        has_no_file: is_on("no_file"),
        unfinished: parts.next().map(Arc::from),
        ..draft
    })
}

/// It takes no search, so it names the GPUs as they were asked for.
fn about_run(what_if: &WhatIf) -> String {
    let reading = what_if.run.gather().reading;
    reading.map_or("An incomplete run".into(), |reading| {
        let gpus = reading.scenario.gpus.map_or(1.0, |gpus| gpus / reading.scenario.world_size());
        let title = reading.scenario.changed(|s| s.data_parallel *= gpus).title();
        format!("{title}. {}", reading.scenario.explain_plan())
    })
}

impl Summary {
    pub fn of_text(text: &str) -> Option<Self> {
        Self::of_json(&Document::read(text.split(SEPARATOR).next()?.as_bytes()).ok()?.value)
    }

    fn to_json(&self) -> Json {
        Json::object([
            ("kind", self.kind.name().into()),
            ("source", self.source.as_str().into()),
            ("about", self.about.as_str().into()),
            ("work", self.is_work.into()),
            ("lineage", self.lineage.as_str().into()),
        ])
    }

    fn of_json(header: &Json) -> Option<Self> {
        let text = |key| header.get(key).map(Json::plain);
        Some(Self {
            kind: ItemKind::spelt(&text("kind")?)?,
            source: text("source")?,
            about: text("about")?,
            is_work: header.get("work") == Some(&true.into()),
            lineage: text("lineage")?,
        })
    }
}
