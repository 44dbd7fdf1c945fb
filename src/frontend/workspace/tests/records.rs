//! Only the user changes a record.

use super::*;
use crate::audit::record::fields::{FORWARD, LIMIT, RECOMPUTE, SAVED, VRAM};
use crate::common::json::Document;
use crate::common::repair::Repair;
use crate::frontend::explore::claim::ClaimRequest;
use crate::frontend::report::markdown;

#[test]
fn an_edit_keeps_order_spelling_and_unknown_keys() {
    let mut page = Page::pasted(&[r#"{"z": [1.50], "Forward FLOPs TFLOPs": 1e2, "total_vram_gb": 80.0}"#]);
    page.set(&[(FORWARD, ""), (FORWARD, "1"), (FORWARD, "1e")]);
    assert_eq!(page.draft().record().compact(), r#"{"z":[1.50],"Forward FLOPs TFLOPs":"1e","total_vram_gb":80.0}"#);
}

#[test]
fn figures_typed_over_the_opening_record_pass_as_the_users_own() {
    let mut page = Page::new();
    page.show(Tab::Audit);
    page.set(&[(FORWARD, "480"), (RECOMPUTE, "96"), (LIMIT, "25"), (SAVED, "38.5"), (VRAM, "80")]);
    assert_eq!(page.status(), Status::Pass);
    let subject = page.subject();
    let exported = page.exported(&subject).text;
    assert!(!["llama", "estimated", "scenario"].iter().any(|word| exported.contains(word)), "{exported}");
}

#[test]
fn a_figure_typed_over_our_estimate_is_no_longer_called_ours() {
    let mut page = Page::new();
    page.audit_run();
    assert!(page.draft().document.text.contains("estimated by Recompute Tax"));
    page.set(&[(SAVED, "5")]);
    assert!(!page.draft().document.text.contains("estimated") && page.said().starts_with("The figures are now yours"));
}

#[test]
fn exploring_leaves_the_record_as_it_is() {
    let mut page = Page::typed(&[("limit", "200"), ("sequence_length", "1k")]);
    let peak = page.peak();
    page.audit_run();
    let record = page.draft().clone();
    assert_eq!(page.status(), Status::Pass);
    page.set(&[("sequence_length", "2k")]);
    page.explore_record();
    assert_eq!(page.peak(), peak);
    page.paste(QWEN2);
    page.set(&[("limit", "1"), ("gpu", "t4")]);
    assert_eq!(*page.draft(), record);
}

fn checked(page: &mut Page, memory: &str, flops: &str) -> String {
    (page.unsent.memory_percent, page.unsent.flops_percent) = (memory.into(), flops.into());
    page.check_claim().unwrap();
    markdown::render(&ClaimRequest::of(page.draft().record()).unwrap().answer().comment)
}

#[test]
fn a_checked_claim_is_a_new_record() {
    let mut page = Page::new();
    page.show(Tab::Audit);
    page.set(&[(FORWARD, "481"), ("population", "my own run"), ("basis", "measured")]);
    let mine = page.draft().document.text.clone();
    checked(&mut page, "73", "25");
    page.reload();
    assert!(page.draft().document.text.contains("Claim: 73 %"));
    let is_mine =
        |recent: &Recent| matches!(recent.latest.item(), Some(Item::Record(draft)) if draft.document.text == mine);
    assert!(page.recent().iter().any(is_mine));
}

#[test]
fn a_claim_holds_exactly_when_its_audit_finds_no_mismatch() {
    let (mut page, mut held) = (Page::typed(&[("limit", "500"), ("sequence_length", "4k"), ("gpus", "1")]), 0);
    let claims = ["20", "40", "42", "73", "88", "89", "95", "100"]
        .map(|memory| ["3", "25", "26", "76"].map(|flops| (memory, flops)));
    for (memory, flops) in claims.concat() {
        let holds = checked(&mut page, memory, flops).contains("it holds");
        let mismatch = page.draft().audit().findings().any(|finding| finding.code.name() == "scenario-mismatch");
        assert_eq!(holds, !mismatch, "{memory} and {flops}");
        assert!(!holds || memory != "100");
        held += usize::from(holds);
    }
    assert!(held > 1, "{held}");
}

#[test]
fn a_scenario_in_words_survives_one_that_is_attached() {
    let mut page = Page::pasted(&[r#"{"population": "x", "scenario": "my long prompt"}"#]);
    page.attach_run();
    assert!(page.draft().has_scenario());
    assert_eq!(page.draft().record().get("scenario_text"), Some(&Json::from("my long prompt")));
}

#[test]
fn other_values_read_back_as_what_they_are() {
    let mut page =
        Page::pasted(&[r#"{"population": "x", "a": "12", "b": "two words", "c": "a\nb", "d": {"e": [1.0]}, "f": ""}"#]);
    let before = page.draft().clone();
    for key in ["a", "b", "c", "d", "f"] {
        let text = page.text(key);
        page.set(&[(key, &text)]);
        assert_eq!(page.draft().record(), before.record(), "{key}");
    }
}

#[test]
fn keys_in_one_field_are_one_step_to_undo() {
    let mut page = Page::pasted(&[RECORD]);
    for text in ["1", "12", "125"] {
        page.type_into(&input(FORWARD), text);
    }
    page.go(Way::Undo);
    assert_eq!(page.draft().document.text, RECORD);
    page.go(Way::Redo);
    assert_eq!(page.text(FORWARD), "125");
}

#[test]
fn only_the_broken_example_is_invalid() {
    for example in &examples::RECORDS {
        assert_eq!(
            example.draft().audit().status() == Status::Invalid,
            example.label.contains("broken"),
            "{}",
            example.label
        );
    }
}

#[test]
fn an_edit_does_not_indent_a_record_past_the_size_limit() {
    let nested = format!("{}{}", "[".repeat(60), "]".repeat(60));
    let mut page = Page::pasted(&[&format!(r#"{{"population": "x", "deep": [{}]}}"#, vec![nested; 1500].join(","))]);
    page.set(&[(FORWARD, "3")]);
    assert_eq!(Document::read(page.draft().document.text.as_bytes()).unwrap().value, *page.draft().record());
}

#[test]
fn nothing_changes_the_record_under_unfinished_text() {
    let mut page = Page::pasted(&[RECORD]);
    page.set(&[("json", r#"{"total_vram_gb": 80 GB}"#)]);
    let before = page.draft().clone();
    page.set(&[(FORWARD, "3")]);
    page.change_record(|draft| draft.repair(&Repair::Remove(SAVED.into())));
    assert_eq!(*page.draft(), before);
}

#[test]
fn a_broken_record_with_the_words_of_our_field_is_offered_its_repair() {
    let mut page = Page::new();
    assert!(!page.paste(r#"{"population": "forward pass: one layer", "pad_token": "eos", "total_vram_gb": 80,}"#));
    assert!(page.refused.as_ref().unwrap().repaired.as_ref().unwrap().text.contains("forward pass: one layer"));
}
