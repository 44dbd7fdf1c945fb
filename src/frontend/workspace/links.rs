//! What a link carries: one item, and what it takes for whoever opens it to see what the sender saw.

use std::sync::Arc;

use super::comparison::{Column, Comparison, Order};
use super::draft::{Draft, require_object};
use super::item::Item;
use super::migration;
use super::showing::{Form, Showing, Tab};
use super::what_if::WhatIf;
use crate::api::Run;
use crate::audit::record::{self, DocumentKind, derive};
use crate::common::choice::Choice;
use crate::common::code::Code;
use crate::common::json::{Document, Json};
use crate::common::problem::Problem;
use crate::common::quantity::Unit;
use crate::estimator::scenario::Key;
use crate::frontend::explore::panel::View;
use crate::frontend::link::{self, Opened};

pub struct Linked {
    /// An older link to a what-if gives both its record and its run.
    pub items: Vec<Item>,
    pub showing: Showing,
}

/// What was imported stays behind, since the sender may have taken something out of it. So does every file's text.
pub fn fragment(item: &Item, Showing { tab, unit, view, order, .. }: Showing) -> String {
    let (own, document) = match item {
        Item::Run(what_if) => {
            let flat = what_if.flattened();
            (vec![("name", what_if.name.as_str().into()), ("run", flat.to_shared_json())], flat.run.keys.pretty())
        }
        Item::Record(draft) => {
            let own = vec![("name", draft.name.as_str().into()), ("edited", draft.is_edited().into())];
            (own, draft.document.masked().text.clone())
        }
        Item::Comparison(comparison) => (Vec::new(), comparison.exported(None).text),
    };
    let shown = [
        ("tab", tab.name().into()),
        ("unit", unit.name().into()),
        ("view", view.name().into()),
        ("sort", order.map(|order| order.column.name()).into()),
        ("descending", order.map(|order| order.descending).into()),
    ];
    let header = Json::object(own.into_iter().chain(shown).filter(|(_, value)| *value != Json::Null));
    link::fragment(Some(&header), &document)
}

/// A name in the header that this release does not know takes its default.
pub fn open(link: &str) -> Result<Linked, Problem> {
    let Opened { version, header, document } = link::open(link)?;
    let (header, document) = (header.unwrap_or_default(), Document::read(&document)?);
    require_object(&document)?;
    let text = |key| header.get(key).and_then(Json::as_text);
    let tab = text("tab").and_then(Tab::spelt);
    let items = items_in(version, &header, document, tab)?;
    let (form, own_tab) = match items[items.len() - 1] {
        Item::Run(_) => (Form::Run, Tab::Explore),
        Item::Record(_) => (Form::Record, Tab::Audit),
        Item::Comparison(_) => (Form::Run, Tab::Compare),
    };
    let descending = header.get("descending") == Some(&true.into());
    let is_others = |tab: &Tab| [Tab::Explore, Tab::Audit].contains(tab) && *tab != own_tab;
    let showing = Showing {
        tab: tab.filter(|tab| !is_others(tab)).unwrap_or(own_tab),
        form,
        unit: if text("unit") == Some(Unit::Gb.name()) { Unit::Gb } else { Unit::Gib },
        view: text("view").and_then(View::named).unwrap_or_default(),
        order: text("sort").and_then(Column::spelt).map(|column| Order { column, descending }),
    };
    Ok(Linked { items, showing })
}

/// The one to show comes last.
fn items_in(version: u32, header: &Json, document: Document, tab: Option<Tab>) -> Result<Vec<Item>, Problem> {
    let name = header.get("name").and_then(Json::as_text).unwrap_or("Shared link");
    let run = |scenario: &Json| Item::Run(WhatIf::of(name, Run::of_scenario(&scenario.masked())).into());
    if let Some(shared) = header.get("run") {
        let damaged = || Problem::new(Code::DamagedLink, "", "The link's run cannot be read.".into());
        return Ok(vec![Item::Run(
            WhatIf::of_shared_json(name, Some(shared), document.value).ok_or_else(damaged)?.into(),
        )]);
    }
    Ok(match record::kind_of(&document.value) {
        DocumentKind::Scenario => vec![run(&document.value)],
        DocumentKind::Config => vec![run(&Json::object([(Key::Model.name(), document.value)]))],
        DocumentKind::Record if record::is_comparison(&document.value) => {
            let places = ["from", "to"].map(|key| header.get(key).and_then(Json::as_f64).map(|place| place as usize));
            vec![Item::Comparison(Comparison::of_json(&document.value)?.with_pair_at(places).into())]
        }
        DocumentKind::Record => {
            let came_edited = header.get("edited") == Some(&true.into());
            let draft = Draft { came_edited, ..Draft::of(name, document) };
            let follows =
                header.get("follows") == Some(&true.into()) || version == 1 && derive::is_what_if(draft.record());
            let shows_run = version < 3 && tab.map_or(follows, |tab| tab == Tab::Explore);
            let what_if =
                (follows || shows_run).then(|| migration::what_if_of(&draft, header.get("other_mode"))).flatten();
            let mut items: Vec<Item> = what_if.map(Arc::new).map(Item::Run).into_iter().collect();
            items.insert(if shows_run { 0 } else { items.len() }, Item::Record(draft.into()));
            items
        }
    })
}
