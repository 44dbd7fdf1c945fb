//! One question has one answer, however it was come to.

use super::*;
use crate::estimator::scenario::Policy;

#[test]
fn a_gpu_from_its_row_fits_where_the_same_plan_would_not() {
    let (mut clicked, mut chosen) = (Page::new(), Page::new());
    clicked.click(Offers::Gpus, "RTX 4090");
    chosen.set(&[("gpu", "rtx-4090")]);
    assert_eq!([&mut clicked, &mut chosen].map(|page| page.scenario().gpu.name), ["rtx-4090"; 2]);
    assert_eq!([clicked.verdict(), chosen.verdict()], ["Fits:", "Does not fit:"]);
}

#[test]
fn a_length_from_a_chart_is_the_length_as_typed_and_keeps_the_global_batch() {
    let mut clicked = Page::typed(&[("global_batch_tokens", "4M")]);
    clicked.click(Offers::Lengths, "every layer, at 131,072 tokens");
    let mut typed = Page::typed(&[("global_batch_tokens", "4M"), ("sequence_length", "128k")]);
    assert_eq!(clicked.scenario(), typed.scenario());
    assert_eq!(clicked.scenario().tokens_per_step(), 4_194_304.0);
}

#[test]
fn a_price_and_rates_stay_with_their_gpu() {
    let mut page = Page::typed(&Key::OF_ONE_GPU.map(|key| (key.name(), "300")));
    let first = page.scenario();
    page.click(Offers::Gpus, "A100-80");
    assert!(page.said().starts_with("Kept with the GPU that you left"), "{}", page.said());
    assert_eq!(page.scenario().price_per_gpu_hour, None);
    page.set(&[("price_per_gpu_hour", "1.5")]);
    page.set(&[("gpu", "h100-sxm")]);
    assert_eq!(
        (page.scenario().price_per_gpu_hour, page.scenario().product_tflops),
        (Some(300.0), first.product_tflops)
    );
    page.set(&[("gpu", "a100-80")]);
    assert_eq!(page.scenario().price_per_gpu_hour, Some(1.5));
}

#[test]
fn a_choice_outlives_a_trainer_whose_default_it_is() {
    let mut page = Page::typed(&[("trainer", "trl")]);
    page.paste(QWEN2);
    page.set(&[("trainer", "transformers")]);
    assert_eq!(page.scenario().uniform_policy(), Some(Policy::Full));
}

#[test]
fn nothing_derived_is_written_into_the_run() {
    let mut page = Page::typed(&[("trainer", "megatron"), ("gpus", "16"), ("global_batch_tokens", "4M")]);
    assert!(page.scenario().gradient_accumulation > 1.0);
    assert_eq!(
        page.what_if().run.keys.compact(),
        r#"{"model":"llama-3.1-8b","sequence_length":32768,"trainer":"megatron","policy":"full","gpus":16,"global_batch_tokens":"4M"}"#
    );
}

#[test]
fn the_default_reserve_follows_the_gpu_and_a_typed_one_stays() {
    let mut page = Page::typed(&[("gpu", "t4")]);
    assert_eq!(page.text("reserve_gib"), "");
    page.set(&[("mode", "prefill")]);
    assert_eq!(page.text("reserve_gib"), "1.5824");
    page.set(&[("reserve_gib", "2"), ("gpu", "h200")]);
    assert_eq!(page.scenario().reserve_gib, Some(2.0));
}

#[test]
fn a_name_is_shown_in_its_standard_spelling() {
    let page = Page::pasted(&[r#"{"model": "gpt2", "sequence_length": 64, "precision": "BF16", "offload": "True"}"#]);
    assert_eq!(["precision", "offload"].map(|key| page.text(key)), ["bf16", "true"]);
}

#[test]
fn a_new_policy_goes_to_every_layer_and_says_what_it_cleared() {
    let mut page = Page::typed(&[("every_n_layers", "2"), ("policy", "mlp")]);
    assert_eq!(page.said(), "Cleared, since it went with the earlier value: Every n layers.");
    assert_eq!(page.scenario().uniform_policy(), Some(Policy::Mlp));
}

#[test]
fn each_mode_has_its_own_settings_and_gets_them_back() {
    let mut page = Page::typed(&[("method", "qlora"), ("loss", "fused"), ("gradient_accumulation", "4")]);
    let training = page.scenario();
    page.set(&[("mode", "prefill")]);
    assert_eq!((page.scenario().world_size(), page.scenario().weight_dtype), (8.0, None));
    assert!(!page.explored().resolved().unwrap().notes().concat().contains("effect"));
    let listed = page.explored().settings();
    assert!(
        listed.contains(&Key::KvDtype)
            && ![Key::Loss, Key::LoraRank, Key::LoraDropout].iter().any(|key| listed.contains(key))
    );
    page.set(&[("mode", "training")]);
    assert_eq!(page.scenario(), training);
}

#[test]
fn the_layout_follows_the_run_around_the_sizes_that_are_set() {
    let mut page = Page::typed(&[("trainer", "megatron"), ("gpus", "16"), ("sequence_length", "2k")]);
    let short = page.scenario();
    page.set(&[("sequence_length", "256k")]);
    assert!(page.explored().awaits_search);
    let long = page.scenario();
    assert_eq!((short.world_size(), long.world_size()), (16.0, 16.0));
    assert!(long.gpus_per_micro_batch() > short.gpus_per_micro_batch());

    page.set(&[("tensor_parallel", "2"), ("sequence_length", "2k")]);
    assert_eq!((page.scenario().tensor_parallel, page.scenario().world_size()), (2.0, 16.0));
    assert!(page.explored().has_own_layout());
    page.free_layout();
    assert_eq!(page.scenario(), short);
}

#[test]
fn no_verdict_is_shown_that_the_replay_could_take_back() {
    let at = |length: &str| {
        let keys =
            r#""model": "llama-3.2-3b", "gpu": "a100-40", "micro_batch": 2, "policy": "full", "loss": "chunked""#;
        let page = Page::pasted(&[&format!(r#"{{{keys}, "loss_chunk_tokens": 4096, "sequence_length": {length}}}"#)]);
        (page.explored().verdict(None).0, page.verdict())
    };
    assert_eq!(at("25000"), ("Checking:", "Does not fit:"));
    assert_eq!(at("100000"), ("Does not fit:", "Does not fit:"));
    let small = Page::pasted(&[r#"{"model": "gpt2", "sequence_length": 1024}"#]);
    assert_eq!(small.explored().verdict(None).0, "Fits:");
}

#[test]
fn a_stand_in_that_does_not_fit_is_no_verdict() {
    let mut page = Page::typed(&[("sequence_length", "1M")]);
    assert_eq!(page.verdict(), "Trying layouts:");
    page.settle();
    assert_eq!(page.verdict(), "Does not fit:");
}

#[test]
fn a_value_on_the_way_to_another_changes_nothing_else() {
    let mut page = Page::typed(&[("gpus", "64"), ("data_parallel", "2")]);
    for text in ["3", "32"] {
        page.type_into(&input("context_parallel"), text);
    }
    assert_eq!((page.scenario().world_size(), page.scenario().context_parallel), (64.0, 32.0));
    assert_eq!(Page::typed(&[("sequence_length", "")]).text("attention"), "sdpa");
    assert_eq!(Page::typed(&[("method", "qlora"), ("lora_rank", "")]).text("method"), "qlora");
    assert_eq!(Page::typed(&[("gpus", "eight")]).text("gpus"), "eight");
}

#[test]
fn the_global_batch_outlives_the_search() {
    let mut page = Page::typed(&[("global_batch_tokens", "4M")]);
    for edit in [("micro_batch", "2"), ("gpus", "16"), ("sequence_length", "8k"), ("context_parallel", "2")] {
        page.set(&[edit]);
        assert_eq!((page.scenario().tokens_per_step(), page.scenario().micro_batch), (4_194_304.0, 2.0), "{edit:?}");
    }
    page.set(&[("gradient_accumulation", "1")]);
    page.settle();
    assert!(page.explored().problems()[0].message.contains("gradient_accumulation 1 and global_batch_tokens 4194304"));
}

#[test]
fn a_run_that_the_search_refuses_keeps_no_stand_in() {
    let mut page = Page::typed(&[("gpus", "2"), ("context_parallel", "2"), ("global_batch_tokens", "8k")]);
    assert_eq!(page.peak(), None);
    assert_eq!(page.explored().problems(), page.what_if().run.resolve().unwrap_err());
}

#[test]
fn the_adapters_leave_with_their_method_and_come_back_with_it() {
    let mut page =
        Page::typed(&[("method", "qlora"), ("lora_rank", "64"), ("lora_dropout", "0.1"), ("method", "full")]);
    assert_eq!(page.what_if().run.keys, Page::typed(&[]).what_if().run.keys);
    page.set(&[("method", "lora")]);
    assert_eq!((page.scenario().lora_rank, page.scenario().lora_dropout), (Some(64.0), 0.1));
}

#[test]
fn closed_settings_tell_how_many_are_changed() {
    assert_eq!(Page::new().explored().settings_in_words(), "");
    let page = Page::typed(&[("gpus", "1"), ("every_n_layers", "2"), ("offload", "true")]);
    assert_eq!(page.explored().settings_in_words(), "2 defaults changed");
}

#[test]
fn a_setting_is_found_by_what_other_tools_call_it() {
    assert!(settings::finds("grad accum", Key::GradientAccumulation) && settings::finds("fp8", Key::KvDtype));
    assert!(!settings::finds("grad accum", Key::KvDtype));
}

#[test]
fn typed_prices_come_back_in_another_run_and_a_links_prices_do_not() {
    let mut page = Page::typed(&[("gpu_prices.h200", "$3.50"), ("price_per_gpu_hour", "2.5")]);
    let mut later = page.other_tab();
    later.paste(r#"{"model": "gpt2", "sequence_length": 64, "gpu": "h200"}"#);
    assert_eq!(later.scenario().price_per_gpu_hour, None);
    later.recall_prices();
    assert_eq!((later.scenario().price_per_gpu_hour, later.text("gpu_prices.h100-sxm")), (Some(3.5), "2.5".into()));

    let mut reviewer = Page::of_link(&page.fragment());
    assert_eq!(reviewer.scenario().price_per_gpu_hour, Some(2.5));
    reviewer.paste(r#"{"model": "gpt2", "sequence_length": 64}"#);
    reviewer.recall_prices();
    assert_eq!(reviewer.scenario().price_per_gpu_hour, None);
}

#[test]
fn every_example_has_an_estimate() {
    for example in &examples::RUNS {
        assert!(example.what_if().run.resolve().is_ok(), "{}", example.label);
    }
}
