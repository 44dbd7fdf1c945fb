//! The user's own files, as one run.

use itertools::Itertools;

use super::*;
use crate::frontend::explore::options::{Card, Typed};
use crate::frontend::link;

const DEEPSPEED: &str = include_str!("../../../../fixtures/trainers/deepspeed.json");
const VLLM: &str = include_str!("../../../../fixtures/trainers/vllm.txt");

fn rewritten(card: &Card) -> &[(String, String)] {
    let Typed::Files(rewrite) = &card.typed else { panic!("{}", card.title) };
    &rewrite.files
}

fn names(page: &Page) -> Vec<&str> {
    page.what_if().run.files.iter().map(|file| file.name()).sorted().collect()
}

#[test]
fn files_add_up_to_the_commands_run_in_any_order() {
    let texts = [AXOLOTL, ERROR, QWEN2];
    let expected = crate::load(&texts.map(|text| File::new("file", text))).unwrap().resolve().unwrap().scenario;
    for order in texts.into_iter().permutations(3) {
        let mut pasted = Page::pasted(&order);
        assert_eq!(names(&pasted), ["axolotl.yaml", "config.json", "error"]);
        assert_eq!(pasted.scenario(), expected);
        let mut dropped = Page::new();
        dropped.drop_files(&["a", "b", "c"].into_iter().zip(order).collect_vec());
        assert_eq!(dropped.scenario(), expected);
    }
}

#[test]
fn a_config_and_its_error_can_come_in_one_paste_among_lines_of_a_log() {
    let apart = Page::pasted(&[AXOLOTL, ERROR]).options();
    let stamped = "[2026-10-08 10:00:01,123] [INFO] Starting: trainer\n";
    for text in
        [[AXOLOTL, ERROR, ""], [AXOLOTL, stamped, ERROR], [ERROR, "\n", AXOLOTL], ["My config:\n", AXOLOTL, ERROR]]
    {
        let together = Page::pasted(&[&text.concat()]).options();
        assert_eq!(together.failure, apart.failure);
        assert_eq!(rewritten(&together.cards[0]), rewritten(&apart.cards[0]));
    }
}

#[test]
fn a_revised_config_keeps_its_deepspeed_file_only_while_it_names_that() {
    let config = include_str!("../../../../fixtures/trainers/llama-factory.yaml");
    for (old, new, files) in [
        ("cutoff_len", "# more\ncutoff_len", 2),
        ("deepspeed.json", "other.json", 1),
        ("deepspeed:", "# deepspeed:", 1),
    ] {
        assert_eq!(names(&Page::pasted(&[config, DEEPSPEED, &config.replace(old, new)])).len(), files, "{new}");
    }
}

#[test]
fn files_that_disagree_say_so() {
    let warnings = |texts: &[&str]| {
        let mut page = Page::pasted(texts);
        page.set(&[("gpus", "2")]);
        page.explored().gathered.conflicts.concat()
    };
    assert!(
        warnings(&[QWEN2, AXOLOTL])
            .contains("\"Qwen/Qwen3-8B\", but these figures are for a config with other dimensions")
    );
    assert!(warnings(&[AXOLOTL, DEEPSPEED]).contains("names no DeepSpeed file"));
    assert_eq!(warnings(&[&QWEN2.replace("2048", "4096"), AXOLOTL]), "");
}

#[test]
fn a_diff_owns_up_to_the_model_and_the_gpus_that_it_leaves() {
    let mut page = Page::pasted(&[VLLM]);
    let by_hand = |page: &mut Page| {
        let scenario = page.scenario();
        page.explored().resolved().unwrap().rewrite(&scenario).unwrap().by_hand.concat()
    };
    assert_eq!(by_hand(&mut page), "");
    page.set(&[("gpus", "2"), ("model", "qwen3-8b")]);
    let said = by_hand(&mut page);
    assert!(said.contains("Change the model") && said.contains("start 1 GPU, and this run takes 2 GPUs"), "{said}");
    page.paste("vllm serve Qwen/Qwen3-8B --max-model-len 8192 --tensor-parallel-size 4");
    assert_eq!(page.scenario().world_size(), 4.0);
}

#[test]
fn a_setting_that_is_put_back_brings_the_fixes_back() {
    let mut page = Page::pasted(&[AXOLOTL, ERROR]);
    let before = page.options();
    page.set(&[("mode", "prefill"), ("mode", "training"), ("loss", "fused"), ("loss", "plain")]);
    assert!(page.explored().run.has_failed());
    assert_eq!(page.options().lead, before.lead);
}

#[test]
fn another_process_on_the_gpu_is_said_before_the_fixes() {
    let crowded = ERROR.replace("26.87", "9.50").replace("25.52", "8.90");
    let Options { failure, lead, .. } = Page::pasted(&[AXOLOTL, &crowded]).options();
    assert!(
        failure.unwrap().other_cause.unwrap().starts_with("Another process")
            && lead.unwrap().starts_with("Try what is said above")
    );
}

#[test]
fn a_removed_file_takes_its_settings_with_it() {
    let mut page = Page::pasted(&[AXOLOTL, ERROR]);
    assert_eq!(page.scenario().gpu.name, "a100-40");
    let error = page.what_if().run.files[1].clone();
    page.remove_file(&error);
    assert_eq!(page.scenario(), Page::pasted(&[AXOLOTL]).scenario());
}

#[test]
fn an_input_tells_what_set_it() {
    let mut page = Page::pasted(&[AXOLOTL, ERROR]);
    let line = |page: &Page, key| match page.explored().provenance(key) {
        Some(Provenance::File { origin, .. }) => origin.line,
        _ => None,
    };
    assert_eq!(
        [Key::Model, Key::MicroBatch].map(|key| line(&page, key)),
        [Some("line 2".into()), Some("line 15".into())]
    );
    assert_eq!(page.explored().provenance(Key::Gpu), Some(Provenance::Error));
    page.set(&[("micro_batch", "2")]);
    assert_eq!(page.explored().provenance(Key::MicroBatch), Some(Provenance::Override));
    page.revert(Key::MicroBatch);
    assert_eq!((page.text("micro_batch"), line(&page, Key::MicroBatch)), ("16".into(), Some("line 15".into())));
}

#[test]
fn what_is_missing_is_asked_and_its_field_answers_it() {
    let mut page = Page::pasted(&[&AXOLOTL.replace("Qwen/Qwen3-8B", "./my-model"), DEEPSPEED]);
    assert_eq!(page.explored().questions().map(|question| question.key).collect_vec(), [Key::Model, Key::Gpus]);
    assert_eq!((page.peak(), page.explored().problems(), page.text("model")), (None, Vec::new(), String::new()));
    page.set(&[("gpus", "4")]);
    page.paste(QWEN2);
    assert_eq!(page.scenario().data_parallel, 4.0);
    assert_eq!(page.explored().questions().map(|question| question.key).collect_vec(), [Key::Gpu]);
}

#[test]
fn an_error_names_its_tensor_and_each_fix_has_a_file_that_fits() {
    let mut page = Page::pasted(&[AXOLOTL, ERROR]);
    let Options { failure, cards, .. } = page.options();
    assert!(failure.unwrap().sentence.contains("logits"));
    assert!(cards.len() > 2);
    for card in cards.iter().filter(|card| !card.patch.is_empty()) {
        let [(_, text)] = rewritten(card) else { panic!("{}", card.title) };
        let mut fixed = Page::pasted(&[text]);
        fixed.set(&[("gpu", "a100-40")]);
        let mut adopted = Page::pasted(&[AXOLOTL, ERROR]);
        adopted.adopt(&card.patch);
        assert_eq!(fixed.peak(), adopted.peak(), "{}", card.title);
        assert_eq!([fixed, adopted].map(|page| page.verdict()), ["Fits:"; 2], "{}", card.title);
    }
}

#[test]
fn a_run_that_failed_is_never_said_to_fit() {
    let page = Page::pasted(&[&AXOLOTL.replace("micro_batch_size: 16", "micro_batch_size: 1"), ERROR]);
    assert_eq!(page.verdict(), "It failed, though by our estimate it");
}

#[test]
fn a_run_that_was_measured_to_be_too_large_is_not_said_to_fit_until_it_is_changed() {
    let config = "base_model: Qwen/Qwen3-0.6B\nsequence_len: 2048\nmicro_batch_size: 1\n";
    let mut page = Page::pasted(&[config, "{'loss': 1.2, 'memory/max_allocated (GiB)': 60.5}\n"]);
    assert_eq!(page.verdict(), "Fits:");
    page.set(&[("gpu", "a100-40")]);
    assert_eq!(page.verdict(), "Too large as measured. As stated, it");
    page.set(&[("sequence_length", "1024")]);
    assert_eq!(page.verdict(), "Fits:");
}

#[test]
fn a_measured_peak_that_is_too_large_counts_even_within_our_error() {
    let verdict = |gib: f64| {
        let config = "base_model: Qwen/Qwen3-0.6B\nsequence_len: 8448\nmicro_batch_size: 1\n";
        let mut page = Page::pasted(&[config, &format!("{{'loss': 1.2, 'memory/max_allocated (GiB)': {gib}}}\n")]);
        page.set(&[("gpu", "a100-40")]);
        page.verdict()
    };
    assert_eq!(verdict(38.8), "Too large as measured. As stated, it");
    assert_eq!(verdict(37.0), "Fits, but only just:");
}

#[test]
fn a_server_that_fills_its_share_is_not_too_large() {
    let mut page = Page::pasted(&["vllm serve Qwen/Qwen3-0.6B --max-model-len 2048", "max_memory_allocated: 39 GiB\n"]);
    page.set(&[("gpu", "a100-40")]);
    assert!(page.explored().resolved().unwrap().measurement().is_some());
    assert_eq!(page.verdict(), "Fits:");
}

#[test]
fn a_link_carries_the_run_and_none_of_its_text() {
    let mut page = Page::pasted(&[AXOLOTL, ERROR]);
    let opened = link::open(&page.fragment()).unwrap();
    let held = opened.header.unwrap().compact() + &String::from_utf8(opened.document).unwrap();
    assert!(!["data.jsonl", "as many as", "loss_utils"].iter().any(|text| held.contains(text)), "{held}");
    let mut linked = Page::of_link(&page.fragment());
    assert_eq!(linked.scenario(), page.scenario());
    assert_eq!(linked.options().failure.unwrap().sentence, page.options().failure.unwrap().sentence);
}

#[test]
fn no_secret_is_shown_stored_or_linked() {
    let config = QWEN2.replace('{', r#"{"token": "xyzzy1", "_name_or_path": "https://me:xyzzy2@host/m","#);
    let texts = [
        format!("{AXOLOTL}hub_token: xyzzy3\n"),
        config,
        "vllm serve Qwen/Qwen3-8B --api-key \\\n xyzzy4 --max-model-len 4096".into(),
        "HF_TOKEN=hf_xyzzy0123456789abc".into(),
        r#"{"population": "HF_TOKEN=xyzzy5", "total_vram_gb": 80,}"#.into(),
        r#"{"api_key": "xyzzy6"}"#.into(),
    ];
    let mut page = Page::new();
    for text in texts {
        page.unsent.text = text;
        page.send_pasted();
        page.pin(&Patch::default());
        page.store();
        let opened = link::open(&page.fragment()).unwrap();
        let run = page.item(ItemKind::Run);
        let all = [
            format!("{:?} {:?} {:?} {:?}", page.refused, page.notice, opened.header, page.report()),
            String::from_utf8(opened.document).unwrap(),
            page.storage.text(),
            page.tab_state(),
            page.exported(&run).text,
        ];
        assert_eq!(all.iter().find(|text| text.contains("xyzzy")), None);
    }
}

#[test]
fn the_paste_box_keeps_what_is_refused() {
    let mut page = Page::new();
    page.unsent.text = "some words".into();
    assert!(!page.send_pasted());
    page.reload();
    assert_eq!(page.unsent.text, "some words");
}

#[test]
fn a_second_trainers_file_starts_a_new_run_on_the_same_gpus() {
    let mut page = Page::pasted(&[AXOLOTL]);
    page.set(&[("gpu", "rtx-4090"), ("micro_batch", "2")]);
    page.paste(include_str!("../../../../fixtures/trainers/trl.yaml"));
    assert_eq!((names(&page), page.text("gpu")), (vec!["trl.yaml"], "rtx-4090".into()));
    assert!(page.said().contains("is kept under Recent"));
}

#[test]
fn any_trainer_answers_which_is_the_nearest_to_another_program() {
    let mut page = Page::pasted(&["python -m openrlhf.cli.train_sft --pretrain Qwen/Qwen3-8B --max_len 4096"]);
    page.set(&[("trainer", "transformers")]);
    assert_eq!(page.scenario().sequence_length, 4096.0);
}

#[test]
fn a_server_that_did_not_start_shows_its_logs_flags_and_no_plan_for_a_guessed_gpu() {
    let log = include_str!("../../../../fixtures/errors/vllm-cache.log");
    let cards = Page::pasted(&["vllm serve meta-llama/Llama-3.1-8B", log]).options();
    assert!(
        cards.cards.iter().all(|card| card.patch.is_empty())
            && cards.failure.unwrap().other_cause.unwrap().contains("--max-model-len 33744")
    );
}

#[test]
fn pasted_files_do_not_mix_with_those_of_an_example() {
    let mut page = Page::new();
    page.open(Item::Run(examples::RUNS[2].what_if().into()));
    assert!(page.explored().run.has_failed());
    page.paste(include_str!("../../../../fixtures/trainers/trl.yaml"));
    assert_eq!(names(&page), ["trl.yaml"]);
}

#[test]
fn a_log_and_its_config_add_up_in_any_order_and_a_revised_config_leaves_the_log_behind() {
    let config = "base_model: Qwen/Qwen3-8B\nsequence_len: 2048\nmicro_batch_size: 2\n";
    let log = "[INFO] config:\n{\n  \"base_model\": \"Qwen/Qwen3-8B\",\n  \"micro_batch_size\": 3,\n  \"sequence_len\": 2048\n}\n\
               {'loss': 1.2, 'memory/max_allocated (GiB)': 60.5}\n";
    let mut dropped = Page::new();
    dropped.drop_files(&[("train.log", log), ("run.yaml", config)]);
    for mut page in [Page::pasted(&[config, log]), Page::pasted(&[log, config]), dropped] {
        page.reload();
        assert_eq!((page.text("micro_batch").as_str(), page.what_if().run.measurements().count()), ("2", 1));
        page.paste(&config.replace("2048", "4096"));
        assert_eq!(page.what_if().run.measurements().count(), 0);
    }
}
