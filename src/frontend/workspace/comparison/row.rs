//! One record or what-if of a comparison, with its judgement.

use std::sync::Arc;

use itertools::Itertools;

use crate::api::Resolved;
use crate::audit::record::fields::{self, FORWARD, LIMIT, OBSERVED_AT, SAVED, SCENARIO};
use crate::audit::record::{Record, derive};
use crate::audit::{Audit, Status};
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::words::shortened;
use crate::estimator::cost::Fit;
use crate::estimator::plan::Candidate;
use crate::estimator::reading::{Evidence, Warning, warnings};
use crate::frontend::report::Tone;
use crate::frontend::workspace::draft::Draft;
use crate::frontend::workspace::migration;
use crate::frontend::workspace::what_if::WhatIf;

/// A what-if is judged by whether it fits, and a record by its audit. From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Judgement {
    Pass,
    Fits,
    Tight,
    Unknown,
    Review,
    DoesNotFit,
    Invalid,
}

impl Judgement {
    pub fn look(self) -> (&'static str, Tone) {
        match self {
            Self::Pass => ("pass", Tone::Good),
            Self::Fits => ("fits", Tone::Good),
            Self::Tight => ("fits, tight", Tone::Caution),
            Self::Unknown => ("unknown", Tone::Caution),
            Self::Review => ("review", Tone::Caution),
            Self::DoesNotFit => ("does not fit", Tone::Bad),
            Self::Invalid => ("invalid", Tone::Bad),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
enum Held {
    /// A run, with the record of our estimate.
    Run(Box<WhatIf>, Arc<Document>),
    Record {
        document: Arc<Document>,
        is_edited: bool,
    },
    /// A file that could not be read, with the reason.
    Unread(String),
}

#[derive(Debug, Clone)]
pub struct Row {
    pub name: String,
    held: Held,
    pub judgement: Judgement,
    /// Its population, its findings and what its estimate rests on; or why it could not be read.
    pub remarks: Vec<String>,
    pub run: Option<Candidate>,
    /// The record's own tax, as a number and as text. The text has enough digits to differ from the limit.
    pub tax: Option<(f64, String)>,
    pub saved_gb: Option<f64>,
    pub observed: Option<String>,
}

impl PartialEq for Row {
    /// All else follows from these.
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.held) == (&other.name, &other.held)
    }
}

impl Row {
    pub fn unread(name: &str, reason: String) -> Self {
        Self::new(name, Held::Unread(reason))
    }

    /// `resolved` is the what-if's run, if that has an estimate.
    pub fn of_run(what_if: &WhatIf, resolved: Option<&Resolved>, today: &str) -> Self {
        let record = Document::of(what_if.record(resolved, today));
        Self::new(&what_if.name, Held::Run(what_if.flattened().into(), record.into()))
    }

    pub fn of_record(draft: &Draft) -> Self {
        let document = Arc::new(draft.document.masked().into_owned());
        Self::new(&draft.name, Held::Record { document, is_edited: draft.is_edited() })
    }

    fn new(name: &str, held: Held) -> Self {
        let audit = match &held {
            Held::Run(_, document) if !has_estimate(document) => Audit::default(),
            Held::Run(_, document) | Held::Record { document, .. } => Audit::of(document),
            Held::Unread(_) => Audit::default(),
        };
        let run = audit.scenario().cloned().zip(audit.tradeoff.clone());
        let run = run.map(|(scenario, tradeoff)| Candidate { scenario, tradeoff });
        let judgement = match (&held, run.as_ref().map(|run| run.estimate().fit()), audit.status()) {
            (Held::Run(..), Some(Fit::Fits), _) => Judgement::Fits,
            (Held::Run(..), Some(Fit::Tight), _) => Judgement::Tight,
            (Held::Run(..), Some(Fit::Unknown), _) => Judgement::Unknown,
            (Held::Run(..), Some(Fit::DoesNotFit), _) => Judgement::DoesNotFit,
            (Held::Record { .. }, _, Status::Review) => Judgement::Review,
            (Held::Record { .. }, _, Status::Pass) => Judgement::Pass,
            (Held::Run(..), None, _) | (Held::Record { .. }, _, Status::Invalid) | (Held::Unread(_), ..) => {
                Judgement::Invalid
            }
        };
        let is_record = matches!(held, Held::Record { .. });
        let row = Self {
            name: String::new(),
            judgement,
            remarks: remarks(&held, &audit),
            held,
            run,
            tax: audit.tax.as_ref().map(|tax| tax.to_f64()).zip(audit.tax_text(3)),
            saved_gb: audit.record.figure(SAVED).map(|saved| saved.exact.to_f64()),
            observed: audit.record.observed_at.filter(|_| is_record),
        };
        row.renamed(shortened(name, 200))
    }

    pub fn renamed(mut self, name: String) -> Self {
        if let Held::Run(what_if, _) = &mut self.held {
            what_if.name.clone_from(&name);
        }
        Self { name, ..self }
    }

    pub fn what_if(&self) -> Option<&WhatIf> {
        if let Held::Run(what_if, _) = &self.held { Some(what_if) } else { None }
    }

    pub fn draft(&self) -> Option<Draft> {
        let Held::Record { document, is_edited } = &self.held else { return None };
        Some(Draft { came_edited: *is_edited, ..Draft::of(&self.name, document.clone()) })
    }

    pub fn document(&self) -> Option<&Document> {
        match &self.held {
            Held::Run(_, document) | Held::Record { document, .. } => Some(document),
            Held::Unread(_) => None,
        }
    }

    /// Whether the two differ only in their names, or in the day on which a run was pinned.
    pub fn holds_same(&self, other: &Self) -> bool {
        match (&self.held, &other.held) {
            (Held::Run(_, one), Held::Run(_, another)) => {
                [SCENARIO, LIMIT].iter().all(|key| one.value.get(key) == another.value.get(key))
            }
            _ => {
                self.document().map(|own| &own.text) == other.document().map(|own| &own.text)
                    && self.remarks == other.remarks
            }
        }
    }

    pub fn is_of_run(&self, open: &WhatIf) -> bool {
        self.what_if().is_some_and(|own| own.run == open.run.flattened() && own.limit == open.limit)
    }

    pub fn is_of_record(&self, open: &Draft) -> bool {
        self.document().is_some_and(|own| own.text == open.document.masked().text)
    }

    /// A record that we would not write back byte for byte is kept as text, so that its SHA-256 stays.
    pub(super) fn to_json(&self) -> Json {
        let (follows, is_edited, content) = match &self.held {
            Held::Run(what_if, document) => {
                let mut run = what_if.to_shared_json();
                run.set("keys", what_if.run.keys.clone());
                (true, false, vec![("record", document.value.clone()), ("run", run)])
            }
            Held::Record { document, is_edited } if Document::of(document.value.clone()).text == document.text => {
                (false, *is_edited, vec![("record", document.value.clone())])
            }
            Held::Record { document, is_edited } => (false, *is_edited, vec![("text", document.text.as_str().into())]),
            Held::Unread(reason) => (false, false, vec![("problem", reason.as_str().into())]),
        };
        let heading = [("name", self.name.as_str().into()), ("follows", follows.into()), ("edited", is_edited.into())];
        Json::object(heading.into_iter().chain(content))
    }

    pub(super) fn of_json(json: &Json) -> Result<Self, Problem> {
        let text = |key| json.get(key).and_then(Json::as_text);
        let message = "Each row of a comparison needs a name, and a record, a text or a problem.";
        let lacking = || Problem::new(Code::MissingKey, "rows", message.into());
        let name = text("name").ok_or_else(lacking)?;
        let document = match (json.get("record"), text("text")) {
            (Some(record), _) => Document::of(record.clone()),
            (None, Some(text)) => Document::read(text.as_bytes())?,
            (None, None) => return Ok(Self::unread(name, shortened(text("problem").ok_or_else(lacking)?, 2000))),
        };
        let is_on = |key| json.get(key) == Some(&Json::Bool(true));
        let document = Some(document).filter(|document| document.value.is_object()).ok_or_else(lacking)?;
        let draft = Draft { came_edited: is_on("edited"), ..Draft::of(name, document) };
        let what_if = match json.get("run") {
            Some(run) => run.get("keys").and_then(|keys| WhatIf::of_shared_json(name, Some(run), keys.clone())),
            None if is_on("follows") && migration::is_only_a_what_if(&draft) => migration::what_if_of(&draft, None),
            None => None,
        };
        Ok(what_if.map_or_else(|| Self::of_record(&draft), |what_if| Self::estimated_afresh(what_if, &draft)))
    }

    /// A what-if's figures are never taken from a file. The record's scenario has its layout, so this takes no search.
    fn estimated_afresh(what_if: WhatIf, pinned: &Draft) -> Self {
        let day = fields::get(pinned.record(), OBSERVED_AT).map(Json::plain).unwrap_or_default();
        let record = match Record::read(&pinned.document).scenario().filter(|_| has_estimate(&pinned.document)) {
            Some(scenario) => derive::record(&Candidate::of(scenario.clone()), &day, what_if.limit.clone()),
            None => what_if.record(None, &day),
        };
        let what_if = WhatIf { opened_with: what_if.run.keys.clone(), ..what_if };
        Self::new(&pinned.name, Held::Run(what_if.into(), Document::of(record).into()))
    }
}

/// A run that is refused has a record too, with its keys and no figures.
fn has_estimate(record: &Document) -> bool {
    fields::get(&record.value, FORWARD).is_some()
}

fn remarks(held: &Held, audit: &Audit) -> Vec<String> {
    let (about, codes): (Vec<String>, Vec<Code>) = match held {
        Held::Unread(reason) => return vec![reason.clone()],
        Held::Run(what_if, _) => {
            let problem =
                audit.scenario().is_none().then(|| what_if.run.resolve().err()?.first().map(Problem::located));
            let over_limit =
                audit.findings().map(|finding| finding.code).filter(|&code| code == Code::FlopTaxOverLimit);
            (problem.flatten().into_iter().chain(what_if.caveats.clone()).collect(), over_limit.collect())
        }
        Held::Record { is_edited, .. } => {
            let edited = is_edited.then(|| "Edited, so it is not the original file".into());
            let population = audit.record.population.as_deref().map(|text| shortened(text, 240));
            (
                edited.into_iter().chain(population).collect(),
                audit.findings().map(|finding| finding.code).unique().collect(),
            )
        }
    };
    let limit = audit.record.figure(LIMIT).map(|limit| format!("Tax limit {} %", shortened(&limit.text, 20)));
    let findings = (!codes.is_empty()).then(|| format!("Findings: {}", codes.iter().join(", ")));
    let reasoning = audit.evidence.iter().find(|evidence| matches!(evidence, Evidence::OnlyReasoning(_)));
    let warnings = audit.scenario().map(warnings).unwrap_or_default();
    let others = [limit, findings, reasoning.map(Evidence::to_string)].into_iter().flatten();
    about.into_iter().chain(others).chain(warnings.iter().map(Warning::to_string)).collect()
}
