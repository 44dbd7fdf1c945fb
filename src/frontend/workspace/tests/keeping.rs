//! Work is not lost, and what is said of storage is true.

use super::*;
use crate::audit::record::fields::FORWARD;
use crate::frontend::report::Tone;

fn sources(page: &Page) -> Vec<String> {
    page.recent().into_iter().map(|recent| recent.latest.summary.source).collect()
}

#[test]
fn one_record_is_one_entry_however_often_it_is_edited() {
    let mut page = Page::new();
    page.drop_files(&[("a.json", RECORD)]);
    page.set(&[(FORWARD, "777")]);
    for round in 0..25 {
        page.drop_files(&[("b.json", RECORD)]);
        page.set(&[(FORWARD, &format!("80{round}"))]);
        page.store();
    }
    assert_eq!(sources(&page), ["edited from b.json", "edited from a.json"]);
    let first = page.recent()[1].latest.item().unwrap();
    page.open(first);
    assert_eq!(page.text(FORWARD), "777");
}

#[test]
fn only_what_was_merely_opened_makes_room() {
    let mut page = Page::pasted(&[RECORD]);
    for number in 0..30 {
        page.drop_files(&[(&format!("{number}.json"), RECORD)]);
    }
    page.store();
    let sources = sources(&page);
    assert_eq!((sources.len(), sources[0].as_str(), sources[20].as_str()), (21, "29.json", "Pasted text"));
}

#[test]
fn with_storage_full_earlier_work_is_said_to_be_lost_and_can_be_exported() {
    let mut page = Page::pasted(&[RECORD]);
    page.storage.is_full.store(true, Relaxed);
    page.set(&[(FORWARD, "777")]);
    assert!(!page.store());
    page.drop_files(&[("b.json", RECORD)]);
    let Notice { text, tone, followup, .. } = page.notice.clone().unwrap();
    assert!(text.contains("is not kept") && tone == Tone::Bad, "{text}");
    let Some((_, Followup::Export(item))) = followup else { panic!("{followup:?}") };
    assert!(page.exported(&item).text.contains("777"));
}

#[test]
fn a_reload_has_all_that_was_open_even_with_storage_full() {
    let mut page = Page::pasted(&[AXOLOTL, RECORD]);
    page.storage.is_full.store(true, Relaxed);
    page.set(&[("micro_batch", "3"), ("mode", "prefill"), (FORWARD, "3"), ("json", "{\"half\u{1E}")]);
    page.add_record();
    let before = (page.items(), page.showing);
    page.reload();
    assert_eq!((page.items(), page.showing), before);
}

#[test]
fn clearing_recent_keeps_what_is_open_and_can_be_undone() {
    let mut page = Page::pasted(&[RECORD]);
    page.drop_files(&[("b.json", RECORD)]);
    page.add_record();
    page.clear_recent();
    assert_eq!(page.other_tab().row_names(), ["b.json"]);
    assert_eq!(sources(&page), ["Comparison", "b.json"]);
    let Some((_, Followup::PutBack(held))) = page.notice.clone().unwrap().followup else { panic!() };
    page.put_back(&held);
    assert_eq!(sources(&page), ["Comparison", "b.json", "Pasted text"]);
}

#[test]
fn two_tabs_never_overwrite_each_other() {
    let mut one = Page::pasted(&[RECORD]);
    let mut other = one.other_tab();
    one.set(&[(FORWARD, "7771")]);
    one.store();
    other.set(&[(FORWARD, "7772")]);
    other.store();
    one.store();
    assert!(["7771", "7772"].iter().all(|figure| one.storage.text().contains(figure)));
    assert_eq!(one.recent().iter().map(|recent| recent.earlier.len()).collect::<Vec<_>>(), [1]);
}

#[test]
fn a_first_visit_stores_nothing_and_the_next_opens_on_the_last_work() {
    let mut page = Page::new();
    assert!(page.store() && page.storage.text().is_empty() && page.shows_opening_page());
    page.paste(AXOLOTL);
    assert_eq!(page.other_tab().what_if(), page.what_if());
}

#[test]
fn back_from_another_site_has_that_steps_view_and_the_latest_work() {
    let mut page = Page::pasted(&[RECORD]);
    let history_state = Some(page.tab_state());
    page.set(&[(FORWARD, "777")]);
    page.show(Tab::Report);
    let back = Page::visit(
        page.storage.clone(),
        Visit { history_state, session_state: Some(page.tab_state()), ..Visit::default() },
    );
    assert_eq!((back.showing.tab, back.text(FORWARD).as_str()), (Tab::Audit, "777"));
}
