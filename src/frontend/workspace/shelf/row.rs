//! One record or what-if of a comparison, with its verdict.

use std::sync::Arc;

use itertools::Itertools;

use crate::audit::record::derive;
use crate::audit::record::fields::{LIMIT, SAVED};
use crate::audit::{Audit, Status};
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::words::shortened;
use crate::estimator::cost::Fit;
use crate::estimator::plan::Candidate;
use crate::estimator::reading::{Evidence, Warning, warnings};
use crate::frontend::report::Tone;
use crate::frontend::workspace::Draft;

/// A what-if is judged by whether it fits, and a record by its audit. From the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Pass,
    Fits,
    Tight,
    Review,
    DoesNotFit,
    Invalid,
}

impl Verdict {
    pub fn look(self) -> (&'static str, Tone) {
        match self {
            Self::Pass => ("pass", Tone::Good),
            Self::Fits => ("fits", Tone::Good),
            Self::Tight => ("fits, tight", Tone::Caution),
            Self::Review => ("review", Tone::Caution),
            Self::DoesNotFit => ("does not fit", Tone::Bad),
            Self::Invalid => ("invalid", Tone::Bad),
        }
    }
}

#[derive(Debug)]
pub struct Row {
    pub name: String,
    /// None for a file that could not be read.
    pub document: Option<Arc<Document>>,
    /// Whether it is a what-if, whose figures follow its scenario.
    pub follows: bool,
    pub is_edited: bool,
    pub verdict: Verdict,
    /// Its population, its findings and what its estimate rests on; or why it could not be read.
    pub remarks: Vec<String>,
    pub run: Option<Candidate>,
    /// As the record has them. The text of the tax never looks equal to a limit that it passes.
    pub tax: Option<(f64, String)>,
    pub saved_gb: Option<f64>,
    pub observed: Option<String>,
}

impl Row {
    pub fn unread(name: &str, reason: String) -> Self {
        Self {
            name: name.into(),
            document: None,
            follows: false,
            is_edited: false,
            verdict: Verdict::Invalid,
            remarks: vec![reason],
            run: None,
            tax: None,
            saved_gb: None,
            observed: None,
        }
    }

    pub fn of(mut draft: Draft) -> Self {
        draft.settle_layout();
        let (audit, follows) = (Audit::of(&draft.document), draft.follows);
        let run = audit.scenario().cloned().zip(audit.tradeoff.clone());
        let run = run.map(|(scenario, tradeoff)| Candidate { scenario, tradeoff });
        let verdict = match (follows, run.as_ref().map(|run| run.estimate().fit()), audit.status()) {
            (true, Some(Fit::Fits), _) => Verdict::Fits,
            (true, Some(Fit::Tight), _) => Verdict::Tight,
            (true, Some(Fit::DoesNotFit), _) => Verdict::DoesNotFit,
            (true, None, _) | (false, _, Status::Invalid) => Verdict::Invalid,
            (false, _, Status::Review) => Verdict::Review,
            (false, _, Status::Pass) => Verdict::Pass,
        };
        let of_interest = |code: &Code| !follows || *code == Code::FlopTaxOverLimit;
        let codes = audit
            .findings()
            .map(|finding| finding.code)
            .filter(of_interest)
            .map(Code::name)
            .unique()
            .collect::<Vec<_>>();
        let about = match follows {
            true => draft.explored().problems().first().map(Problem::located),
            false => audit.record.population.as_deref().map(|text| shortened(text, 240)),
        };
        let is_edited = draft.is_edited();
        let limit = audit.record.figure(LIMIT).map(|limit| format!("Tax limit {} %", shortened(&limit.text, 20)));
        let findings = (!codes.is_empty()).then(|| format!("Findings: {}", codes.join(", ")));
        let reasoning = audit.evidence.iter().find(|evidence| matches!(evidence, Evidence::OnlyReasoning(_)));
        let edited = (is_edited && !follows).then(|| "Edited, so it is not the original file".into());
        let remarks = [edited, about, limit, findings, reasoning.map(Evidence::to_string)].into_iter().flatten();
        let warnings = audit.scenario().map(warnings).unwrap_or_default();
        Self {
            name: draft.name,
            document: Some(draft.document),
            follows,
            is_edited,
            verdict,
            remarks: remarks.chain(warnings.iter().map(Warning::to_string)).collect(),
            run,
            tax: audit.tax.as_ref().map(|tax| tax.to_f64()).zip(audit.tax_text(3)),
            saved_gb: audit.record.figure(SAVED).map(|saved| saved.exact.to_f64()),
            observed: audit.record.observed_at.filter(|_| !follows),
        }
    }

    fn said_to_follow(mut draft: Draft, follows: bool) -> Self {
        if follows {
            draft.resume_following();
        }
        Self::of(draft)
    }

    /// The row as it was when the draft was opened from it.
    pub fn as_opened(edited: &Draft) -> Self {
        let mut draft = Draft::of_record(&edited.name, edited.imported.clone());
        draft.came_edited = edited.came_edited;
        Self::said_to_follow(draft, edited.follows || derive::is_what_if(&edited.imported.value))
    }

    pub fn draft(&self) -> Option<Draft> {
        let mut draft = Draft::of_record(&self.name, self.document.clone()?);
        (draft.follows, draft.came_edited) = (self.follows, self.is_edited);
        Some(draft)
    }

    pub(super) fn has_text_of(&self, draft: &Draft) -> bool {
        self.document.as_ref().is_some_and(|document| document.text == draft.document.text)
    }

    /// A record that we would not write back byte for byte is kept as text, so that its SHA-256 stays.
    pub(super) fn to_json(&self) -> Json {
        let content = match &self.document {
            None => ("problem", self.remarks.concat().into()),
            Some(document) if Document::of(document.value.clone()).text == document.text => {
                ("record", document.value.clone())
            }
            Some(document) => ("text", document.text.as_str().into()),
        };
        Json::object([
            ("name", self.name.as_str().into()),
            ("follows", self.follows.into()),
            ("edited", self.is_edited.into()),
            content,
        ])
    }

    pub(super) fn of_json(json: &Json) -> Result<Self, Problem> {
        let text = |key| json.get(key).and_then(Json::as_text);
        let message = "Each row of a comparison needs a name, and a record, a text or a problem.";
        let lacking = || Problem::new(Code::MissingKey, "rows", message.into());
        let name = text("name").ok_or_else(lacking)?;
        let document = match (json.get("record"), text("text")) {
            (Some(record), _) => Document::of(record.clone()),
            (None, Some(text)) => Document::read(text.as_bytes())?,
            (None, None) => return Ok(Self::unread(name, text("problem").ok_or_else(lacking)?.into())),
        };
        let is_on = |key| json.get(key) == Some(&Json::Bool(true));
        let mut draft =
            Draft::of_record(name, Some(document).filter(|document| document.value.is_object()).ok_or_else(lacking)?);
        draft.came_edited = is_on("edited");
        Ok(Self::said_to_follow(draft, is_on("follows")))
    }
}
