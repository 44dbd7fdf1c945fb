//! No row replaces another, and a reviewer sees what the sender saw.

use super::comparison::{Column, Order};
use super::*;
use crate::audit::record::fields::FORWARD;
use crate::frontend::report::markdown;

fn pinned(runs: &[&[(&str, &str)]]) -> Page {
    let mut page = Page::typed(&[]);
    for edits in runs {
        page.set(edits);
        page.pin(&Patch::default());
    }
    page.show(Tab::Compare);
    page
}

#[test]
fn rows_of_one_name_are_both_kept() {
    let mut page = pinned(&[&[]]);
    page.paste(RECORD);
    page.paste(&RECORD.replace("600", "601").replace("480", "481"));
    page.paste(RECORD);
    let theirs = pinned(&[&[("gpu", "h200")]]).comparison().exported(None).text;
    page.drop_files(&[("theirs.json", &theirs), ("b.json", RECORD)]);
    assert_eq!(page.row_names(), ["Pin 1", "Pasted text", "Pasted text (2)", "Pin 1 (2)", "b.json"]);
}

#[test]
fn opening_a_rows_original_leaves_the_edited_row() {
    let mut page = Page::new();
    page.drop_files(&[("a.json", RECORD)]);
    page.store();
    let original = page.recent()[0].latest.item().unwrap();
    page.add_record();
    let row = page.comparison().rows[0].clone();
    page.open_row(&row);
    page.set(&[(FORWARD, "777")]);
    page.open(original);
    assert!(page.comparison().rows[0].document().unwrap().text.contains("777"));
}

#[test]
fn an_opened_pin_follows_its_edits_until_they_are_pinned() {
    let mut page = pinned(&[&[]]);
    let row = page.comparison().rows[0].clone();
    page.open_row(&row);
    page.set(&[("sequence_length", "1k")]);
    page.settle();
    let lengths = |page: &Page| {
        Vec::from_iter(page.comparison().rows.iter().map(|row| row.run.as_ref().unwrap().scenario.sequence_length))
    };
    assert_eq!(lengths(&page), [1024.0]);
    page.pin(&Patch::default());
    assert_eq!(lengths(&page), [32768.0, 1024.0]);
}

#[test]
fn the_pair_survives_sorting_a_link_and_new_rows() {
    let mut page = pinned(&[&[], &[("sequence_length", "2k")], &[("sequence_length", "1k")]]);
    page.showing.order = Some(Order { column: Column::Name, descending: true });
    assert_eq!(Page::of_link(&page.fragment()).pair_names(), Some(["Pin 1", "Pin 2"]));
    page.choose_side(1, "Pin 3");
    page.drop_files(&[("a.json", RECORD), ("b.json", "not JSON")]);
    page.remove_row("Pin 2");
    assert_eq!(page.pair_names(), Some(["Pin 1", "Pin 3"]));
    assert_eq!(Page::of_link(&page.fragment()).pair_names(), Some(["Pin 1", "Pin 3"]));
    let exported = page.comparison().exported(page.showing.order).text;
    assert_eq!(Page::pasted(&[&exported]).pair_names(), Some(["Pin 1", "Pin 3"]));
}

#[test]
fn different_custom_gpus_and_edited_models_are_not_said_to_be_shared() {
    let page = pinned(&[
        &[("gpu.vram_gib", "90"), ("model.vocab_size", "1000")],
        &[("gpu.vram_gib", "91"), ("model.vocab_size", "1001")],
    ]);
    let shared = markdown::render(&page.comparison().notes());
    assert!(!shared.contains("custom GPU") && !shared.contains("edited"), "{shared}");
    let about = page.comparison().lines(None)[1].about.concat();
    assert!(about.contains("vram_gib 91") && about.contains("vocab_size 1001"), "{about}");
}

#[test]
fn a_row_whose_run_is_refused_is_invalid_and_says_why() {
    let mut page = pinned(&[&[]]);
    page.paste(r#"{"model": "gpt2", "sequence_length": 64, "gpus": 1, "context_parallel": 2}"#);
    page.reload();
    let row = &page.comparison().rows[1];
    assert_eq!((row.judgement.look().0, row.remarks[0].contains("No layout")), ("invalid", true), "{:?}", row.remarks);
}

#[test]
fn a_renamed_row_keeps_its_place_in_the_pair_and_takes_no_other_rows_name() {
    let mut page = pinned(&[&[], &[("sequence_length", "2k")], &[("sequence_length", "1k")]]);
    page.choose_side(1, "Pin 3");
    let row = page.comparison().rows[2].clone();
    assert!(["Pin 1", " "].iter().all(|name| page.rename_row(&row, name).is_err()));
    page.rename_row(&row, " Short ").unwrap();
    page.reload();
    assert_eq!((page.row_names(), page.pair_names()), (vec!["Pin 1", "Pin 2", "Short"], Some(["Pin 1", "Short"])));
}
