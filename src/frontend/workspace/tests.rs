use super::inputs::Input;
use super::*;
use crate::audit::record::fields::{self, FORWARD, LIMIT, SAVED};
use crate::audit::{Audit, Status};
use crate::common::json::{Document, Json};
use crate::common::repair::Repair;
use crate::estimator::reading;
use crate::estimator::scenario::{Group, Key, Policy, Scenario};
use crate::frontend::explore::layout;

const TODAY: &str = "2026-10-08";

fn import(text: &str) -> Draft {
    Draft::blank().importing("file", Document::read(text.as_bytes()).unwrap(), TODAY).unwrap().0
}

fn type_into(draft: &mut Draft, name: &str, text: &str) {
    let terms = [Input::Gpus, Input::Method, Input::Runs].into_iter().find(|input| input.name() == name);
    let input = terms.or(fields::find(name).map(Input::Field)).or(Key::named(name).map(Input::Scenario));
    input.unwrap_or(Input::Other(name.into())).write(draft, text);
}

fn figure(draft: &Draft, key: &str) -> f64 {
    draft.record().get(key).unwrap().as_f64().unwrap()
}

#[test]
fn an_edit_keeps_order_spelling_and_unknown_keys() {
    let mut draft = import(r#"{"z": [1.50], "Forward FLOPs TFLOPs": 1e2, "total_vram_gb": 80.0}"#);
    for text in ["", "1", "1e"] {
        type_into(&mut draft, FORWARD, text);
    }
    assert_eq!(draft.record().compact(), r#"{"z":[1.50],"Forward FLOPs TFLOPs":"1e","total_vram_gb":80.0}"#);
}

#[test]
fn figures_follow_the_scenario_until_one_is_typed() {
    let mut draft = import(r#"{"model": "llama-3.1-8b", "sequence_length": 1024}"#);
    let short = figure(&draft, FORWARD);
    type_into(&mut draft, LIMIT, "20");
    type_into(&mut draft, "sequence_length", "2k");
    let long = figure(&draft, FORWARD);
    assert!(long > 2.0 * short);
    assert_eq!(Audit::of(&draft.document).status(), Status::Pass);

    type_into(&mut draft, SAVED, "5");
    type_into(&mut draft, "sequence_length", "4k");
    assert_eq!((figure(&draft, FORWARD), figure(&draft, SAVED)), (long, 5.0));
    draft.follow(TODAY);
    assert!(figure(&draft, FORWARD) > 2.0 * long);
}

#[test]
fn an_imported_estimate_is_not_overwritten() {
    let mut draft = import(&examples::SCENARIOS[1].open(TODAY).document.text);
    let forward = figure(&draft, FORWARD);
    type_into(&mut draft, "sequence_length", "1k");
    assert_eq!(figure(&draft, FORWARD), forward);
}

#[test]
fn the_default_reserve_follows_the_gpu_and_a_typed_one_stays() {
    let mut draft = examples::SCENARIOS[1].open(TODAY);
    let reserve = |draft: &Draft| draft.scenario_json().get("reserve_gib").unwrap().compact();
    type_into(&mut draft, "gpu", "t4");
    assert_eq!(reserve(&draft), "1.5824");
    type_into(&mut draft, "reserve_gib", "2");
    type_into(&mut draft, "gpu", "h200");
    assert_eq!(reserve(&draft), "2");
}

#[test]
fn a_scenario_in_words_survives_exploring() {
    let mut draft = import(r#"{"population": "x", "scenario": "my long prompt"}"#);
    type_into(&mut draft, "sequence_length", "1k");
    assert_eq!(draft.record().get("scenario_text"), Some(&Json::from("my long prompt")));
}

#[test]
fn other_values_read_back_as_what_they_are() {
    let draft = import(r#"{"population": "x", "a": "12", "b": "two words", "c": "a\nb", "d": {"e": [1.0]}, "f": ""}"#);
    for key in ["a", "b", "c", "d", "f"] {
        let (input, mut copy) = (Input::Other(key.into()), draft.clone());
        input.write(&mut copy, &input.read(&draft));
        assert_eq!(copy.record(), draft.record(), "{key}");
    }
}

#[test]
fn keys_in_one_field_are_one_step_to_undo() {
    let mut history = History::new(Draft::blank());
    for text in ["1", "12", "125"] {
        let mut next = history.now.clone();
        type_into(&mut next, FORWARD, text);
        history.step(next, Some(FORWARD));
    }
    history.undo();
    assert_eq!(history.now, Draft::blank());
    history.redo();
    assert_eq!(figure(&history.now, FORWARD), 125.0);
}

#[test]
fn storage_keeps_unfinished_text_and_what_was_imported() {
    let mut draft = import(r#"{"population": "x"}"#);
    type_into(&mut draft, FORWARD, "3");
    type_into(&mut draft, "mode", "prefill");
    draft.set_text("{\"half\u{1E}");
    let back = Saved::from_text(&Saved { draft: draft.clone(), at: 5.0 }.to_text()).unwrap().draft;
    assert_eq!((&back.document.text, &back.imported.text), (&draft.document.text, &draft.imported.text));
    assert_eq!((back.unfinished, back.other_mode), (draft.unfinished, draft.other_mode));
}

#[test]
fn storage_of_version_1_opens() {
    let saved = Saved::from_text(include_str!("../../../fixtures/storage/version-1.txt")).unwrap();
    assert_eq!((saved.draft.name.as_str(), saved.draft.follows), ("synthetic.json", false));
    assert_eq!(figure(&saved.draft, FORWARD), 500.0);
    assert_eq!(saved.draft.imported.text, include_str!("../../../fixtures/pass/synthetic.json"));
}

#[test]
fn every_example_opens_and_only_the_broken_one_is_invalid() {
    for example in examples::SCENARIOS.iter().chain(&examples::RECORDS) {
        let mut draft = example.open(TODAY);
        if draft.follows {
            assert_eq!(draft.limit(), None, "nobody has set a limit");
            type_into(&mut draft, LIMIT, "70");
        }
        let status = Audit::of(&draft.document).status();
        assert_eq!(status == Status::Invalid, example.label.contains("broken"), "{}", example.label);
    }
}

#[test]
fn an_edit_does_not_indent_a_record_past_the_size_limit() {
    let nested = format!("{}{}", "[".repeat(60), "]".repeat(60));
    let mut draft = import(&format!(r#"{{"population": "x", "deep": [{}]}}"#, vec![nested; 1500].join(",")));
    type_into(&mut draft, FORWARD, "3");
    assert_eq!(Document::read(draft.document.text.as_bytes()).unwrap().value, *draft.record());
}

/// The labels of the one-click repairs for a scenario with these keys, each of which must mend it.
fn fixes_for(key: &str, value: &str) -> Vec<String> {
    let mut scenario = Json::object([("model", "gpt2".into()), ("sequence_length", 64u32.into())]);
    scenario.set(key, Document::read(format!("[{value}]").as_bytes()).unwrap().value.items()[0].clone());
    let repairs = reading::read(&scenario).expect_err(value).into_iter().flat_map(|problem| problem.repairs);
    let label = |repair: Repair| {
        let mut mended = scenario.clone();
        repair.apply(&mut mended);
        assert!(reading::read(&mended).is_ok(), "{}", mended.compact());
        repair.label()
    };
    repairs.map(label).collect()
}

#[test]
fn a_fix_is_offered_only_for_the_same_thing() {
    for (key, value, repairs) in [
        ("model", r#""lama-3.1-8b""#, &["Use llama-3.1-8b"][..]),
        ("model", r#""llama-2-70b""#, &[]),
        ("model", r#""qwen3-vl-4b""#, &[]),
        ("gpu", r#""A100""#, &["Use a100-80", "Use a100-40"]),
        ("gpu", r#""l40""#, &[]),
        ("gpu", r#""gb200""#, &[]),
        ("gpu", r#""h800""#, &[]),
        ("policy", r#""keep-atention""#, &["Use keep-attention"]),
        ("precision", r#""fp8""#, &[]),
        ("weight_dtype", r#""fp4""#, &[]),
        ("sequence_length", "32.000", &["Use 32000", "Use 32"]),
        ("sequence_length", r#""32.768""#, &["Use 32768"]),
        ("micro_batch", r#""4""#, &["Use 4"]),
        ("micro_batch", r#""0.5""#, &[]),
        ("batch_size", "4", &["Rename to micro_batch", "Remove it"]),
        ("gradient_checkpointing", "true", &["Use policy full", "Remove it"]),
        ("learning_rate", "1", &["Remove it"]),
    ] {
        assert_eq!(fixes_for(key, value), repairs, "{key}: {value}");
    }
}

#[test]
fn a_name_is_saved_in_its_standard_spelling() {
    let draft = import(r#"{"model": "gpt2", "sequence_length": 64, "precision": "BF16", "offload": "True"}"#);
    let saved = ["precision", "offload"].map(|key| draft.scenario_json().get(key).unwrap().compact());
    assert_eq!(saved, [r#""bf16""#, "true"]);
}

const QWEN2: &str = r#"{"model_type": "qwen2", "hidden_size": 2048, "intermediate_size": 11008, "num_hidden_layers": 36,
    "num_attention_heads": 16, "num_key_value_heads": 2, "vocab_size": 151936, "tie_word_embeddings": true}"#;

fn start() -> Draft {
    examples::SCENARIOS[0].open(TODAY)
}

fn typed(edits: &[(&str, &str)]) -> Draft {
    let mut draft = start();
    edits.iter().for_each(|(name, text)| type_into(&mut draft, name, text));
    draft
}

fn scenario(draft: &Draft) -> Scenario {
    reading::read(&draft.scenario_json()).unwrap().scenario
}

fn dropped(draft: &Draft, name: &str, text: &str) -> Draft {
    draft.importing(name, Document::read(text.as_bytes()).unwrap(), TODAY).unwrap().0
}

#[test]
fn the_one_estimate_of_an_edit_is_that_of_the_saved_scenario() {
    let mut draft = start();
    #[rustfmt::skip]
    let edits = [
        ("trainer", "trl"), ("method", "qlora"), ("loss", "fused"), ("gpus", "1"), ("policy_runs", "full 3, mlp 2"),
        ("gpu", "t4"), ("mode", "prefill"), ("model", "Qwen3 8B"), ("trainer", "axolotl"), ("method", "full"),
    ];
    for (name, text) in edits {
        type_into(&mut draft, name, text);
        let (kept, fresh) = (draft.explored(), Explored::of(draft.scenario_json()));
        assert_eq!((&kept.json, &kept.given), (&fresh.json, &fresh.given), "{name}");
        assert_eq!(kept.run.as_ref().unwrap().scenario, fresh.run.unwrap().scenario, "{name}");
    }
}

#[test]
fn figures_do_not_outlive_the_run_that_they_describe() {
    let passing = [typed(&[(LIMIT, "200"), ("sequence_length", "1k")]), examples::RECORDS[4].open(TODAY)];
    for draft in &passing {
        assert_eq!(Audit::of(&draft.document).status(), Status::Pass);
        let unsupported = dropped(draft, "config.json", &QWEN2.replace("qwen2", "novel"));
        assert_eq!(Audit::of(&unsupported.document).status(), Status::Invalid);
        assert_eq!(unsupported.record().get(FORWARD), None);
        assert!(!unsupported.document.text.contains("llama"));
    }
    let mut half_typed = typed(&[("sequence_length", "1e")]);
    assert_eq!(half_typed.record().get(SAVED), None);
    type_into(&mut half_typed, "sequence_length", "32k");
    assert_eq!(half_typed.document.text, start().document.text);
}

#[test]
fn a_dropped_config_is_named_for_its_file_or_its_size() {
    let name = |file: &str| Input::Scenario(Key::Model).read(&dropped(&start(), file, QWEN2));
    assert_eq!(name("config (1).json"), "qwen2 3.09B (your config)");
    assert_eq!(name("my-coder.json"), "my-coder (your config)");
}

#[test]
fn nothing_changes_the_record_under_unfinished_text() {
    let mut draft = Draft::of_text("pasted", r#"{"total_vram_gb": 80 GB}"#);
    let before = draft.clone();
    type_into(&mut draft, FORWARD, "3");
    type_into(&mut draft, "sequence_length", "1k");
    draft.apply(&Repair::Remove(SAVED.into()));
    assert_eq!(draft, before);
}

#[test]
fn a_new_policy_goes_to_every_layer() {
    let draft = typed(&[("every_n_layers", "2"), ("policy", "mlp")]);
    assert_eq!(scenario(&draft).uniform_policy(), Some(Policy::Mlp));
}

#[test]
fn each_mode_has_its_own_settings_and_gets_them_back() {
    let training = typed(&[("method", "qlora"), ("loss", "fused"), ("gradient_accumulation", "4")]);
    let mut draft = training.clone();
    type_into(&mut draft, "mode", "prefill");
    let reading = reading::read(&draft.scenario_json()).unwrap();
    assert_eq!((reading.scenario.tensor_parallel, reading.scenario.weight_dtype), (8.0, None));
    assert!(!reading.notes().concat().contains("effect"), "{:?}", reading.notes());
    assert_eq!(draft.explored().keys_of(Group::Kernels), [Key::Attention]);
    type_into(&mut draft, "mode", "training");
    assert_eq!(scenario(&draft), scenario(&training));
    // Eight GPUs do not divide its 28 heads.
    let served = scenario(&laid_out(typed(&[("model", "qwen2.5-7b"), ("trainer", "vllm")])));
    assert_eq!((served.world_size(), served.tensor_parallel), (8.0, 4.0));
}

/// With the answer that a worker would give.
fn laid_out(mut draft: Draft) -> Draft {
    let answer = layout::answer(&draft.layout_request().unwrap()).unwrap();
    draft.take_layout(answer.ok().map(|patch| patch.changes()));
    draft
}

#[test]
fn the_layout_follows_the_run_until_a_size_is_fixed() {
    let mut draft = laid_out(typed(&[("trainer", "megatron"), ("gpus", "16"), ("sequence_length", "2k")]));
    let short = scenario(&draft);
    assert!(draft.explored().chooses_layout() && !draft.awaits_layout());
    // Policies are compared in one layout.
    type_into(&mut draft, "policy", "full");
    assert!(!draft.awaits_layout());

    type_into(&mut draft, "sequence_length", "256k");
    let mut draft = laid_out(draft);
    let long = scenario(&draft);
    assert_eq!((short.world_size(), long.world_size()), (16.0, 16.0));
    assert!(long.gpus_per_micro_batch() > short.gpus_per_micro_batch());

    type_into(&mut draft, "tensor_parallel", "2");
    type_into(&mut draft, "sequence_length", "4k");
    assert!(!draft.explored().chooses_layout() && !draft.awaits_layout());
    assert_eq!((scenario(&draft).tensor_parallel, scenario(&draft).context_parallel), (2.0, long.context_parallel));
}

#[test]
fn a_parallel_size_is_taken_from_the_gpus_that_are_there() {
    let sizes = |edits: &[(&str, &str)]| {
        let run = scenario(&typed(edits));
        (run.world_size(), run.data_parallel)
    };
    assert_eq!(sizes(&[("tensor_parallel", "2"), ("context_parallel", "2")]), (8.0, 2.0));
    // On the way to 32, 3 divides nothing.
    assert_eq!(sizes(&[("gpus", "64"), ("context_parallel", "3"), ("context_parallel", "32")]), (64.0, 2.0));
    assert_eq!(sizes(&[("context_parallel", "16")]), (16.0, 1.0));
}

#[test]
fn the_global_batch_outlives_the_search() {
    let mut draft = laid_out(typed(&[("global_batch_tokens", "4M")]));
    for (name, text) in [("micro_batch", "2"), ("gpus", "16"), ("sequence_length", "8k"), ("context_parallel", "2")] {
        type_into(&mut draft, name, text);
        assert_eq!((scenario(&draft).tokens_per_step(), scenario(&draft).micro_batch), (4_194_304.0, 2.0), "{name}");
    }
    type_into(&mut draft, "gradient_accumulation", "1");
    assert!(reading::warnings(&scenario(&draft))[0].to_string().contains("not the global batch of 4,194,304"));
}

#[test]
fn a_files_gpus_are_laid_out_around_the_sizes_that_it_gives() {
    let draft = import(r#"{"model": "llama-3.1-70b", "sequence_length": "8k", "gpus": 32, "tensor_parallel": 2}"#);
    let found = scenario(&laid_out(draft));
    assert_eq!((found.world_size(), found.tensor_parallel), (32.0, 2.0));
}

#[test]
fn a_number_of_gpus_keeps_the_layout_that_divides_it() {
    let layout = |edits: &[(&str, &str)]| {
        let scenario = scenario(&typed(edits));
        (scenario.data_parallel, scenario.tensor_parallel, scenario.zero_stage)
    };
    assert_eq!(layout(&[("tensor_parallel", "4"), ("gpus", "16")]), (4.0, 4.0, 3));
    assert_eq!(layout(&[("tensor_parallel", "4"), ("gpus", "6")]), (6.0, 1.0, 3));
    assert_eq!(layout(&[("gpus", "1")]), (1.0, 1.0, 0));
    assert_eq!(layout(&[("gpus", "1"), ("gpus", "4")]), (4.0, 1.0, 3));
    assert_eq!(layout(&[("zero_stage", "2"), ("gpus", "4")]), (4.0, 1.0, 2));
    assert_eq!(Input::Gpus.read(&typed(&[("gpus", "eight")])), "eight");
}

#[test]
fn leaving_lora_leaves_none_of_its_keys_behind() {
    let draft = typed(&[("method", "qlora"), ("lora_dropout", "0.1"), ("kbit_upcast", "true"), ("method", "full")]);
    assert_eq!(draft.document.text, start().document.text);
}

#[test]
fn a_closed_fold_tells_every_key_that_is_set() {
    let explored = typed(&[("every_n_layers", "2"), ("offload", "true"), ("tensor_parallel", "2")]).explored();
    assert_eq!(explored.summary(Group::Recomputation), ["Every n layers: 2", "Offload layer inputs"]);
    assert_eq!(explored.summary(Group::Parallel), ["FSDP over 4", "Tensor parallel: 2"]);
    assert_eq!(explored.summary(Group::Assumptions), [""; 0]);
}

#[test]
fn a_choice_outlives_a_trainer_whose_default_it_is() {
    let draft = typed(&[("trainer", "trl"), ("trainer", "transformers")]);
    assert_eq!(scenario(&draft), scenario(&start()));
}

#[test]
fn a_half_typed_value_changes_no_other() {
    let draft = typed(&[("sequence_length", "")]);
    assert_eq!(Input::Scenario(Key::Attention).read(&draft), "sdpa");
    let draft = typed(&[("sequence_length", ""), ("attention", "flash"), ("sequence_length", "32k")]);
    assert_eq!(scenario(&draft), scenario(&typed(&[("attention", "flash")])));
    assert_eq!(Input::Method.read(&typed(&[("method", "qlora"), ("lora_rank", "")])), "qlora");
}

#[test]
fn the_adapters_come_back_with_their_method() {
    let draft = typed(&[("method", "qlora"), ("lora_rank", "64"), ("method", "full"), ("method", "lora")]);
    assert_eq!(scenario(&draft).lora_rank, Some(64.0));
}

#[test]
fn a_price_and_rates_stay_with_their_gpu() {
    let mut draft = typed(&terms::OF_ONE_GPU.map(|key| (key.name(), "300")));
    let first = scenario(&draft);
    assert_eq!(first.price_per_gpu_hour, Some(300.0));
    type_into(&mut draft, "gpu", "a100-80");
    let second = scenario(&draft);
    assert_eq!(second, first.on_gpu(&second.gpu));
    type_into(&mut draft, "price_per_gpu_hour", "1.5");
    type_into(&mut draft, "gpu", &first.gpu.name);
    assert_eq!(scenario(&draft), first);
    type_into(&mut draft, "gpu", "a100-80");
    assert_eq!(scenario(&draft).price_per_gpu_hour, Some(1.5));
}

#[test]
fn a_claims_figures_follow_its_run_until_one_is_typed_over() {
    use crate::audit::record::derive::{Base, Claim};
    let mut draft = import(r#"{"model": "llama-3.1-8b", "sequence_length": 8192}"#);
    let run = draft.explored().run.clone().unwrap();
    draft.claim(&run, Claim { memory_percent: 60.0, flops_percent: 8.0 }, Base::ForwardPass, TODAY);
    let long = figure(&draft, FORWARD);
    type_into(&mut draft, "sequence_length", "2048");
    assert!(figure(&draft, FORWARD) < long / 4.0);
    assert!((figure(&draft, fields::RECOMPUTE) / figure(&draft, FORWARD) - 0.08).abs() < 1e-6);
    type_into(&mut draft, SAVED, "5");
    type_into(&mut draft, "sequence_length", "4096");
    assert_eq!(figure(&draft, SAVED), 5.0);
}
