use super::text::Settings;
use crate::estimator::scenario::{Attention, LoraTargets, Loss, Policy, Scenario, WeightType};

pub fn write(scenario: &Scenario, out: &mut Settings) {
    let (length, batch) = (scenario.sequence_length, scenario.micro_batch);
    match scenario.uniform_policy() {
        Some(Policy::None) => out.line("gradient_checkpointing: false"),
        Some(policy @ (Policy::Full | Policy::KeepAttention)) => {
            let reentrant = scenario.reentrant && policy == Policy::Full;
            out.line(&format!(
                "gradient_checkpointing: true\ngradient_checkpointing_kwargs:\n  use_reentrant: {reentrant}"
            ));
            match (policy, scenario.layers().iter().any(|layer| layer.window().is_some())) {
                (Policy::Full, _) => {}
                (_, false) => out.line("selective_checkpointing: true"),
                (_, true) => out.line("selective_checkpointing:\n  save: [attention]\n  save_sliding_window: true"),
            }
            if scenario.offload {
                out.line("activation_offloading: hidden_states");
            }
        }
        _ => out.lacks_policies(scenario),
    }
    let accumulation = scenario.gradient_accumulation;
    out.line(&format!(
        "sequence_len: {length}\nmicro_batch_size: {batch}\ngradient_accumulation_steps: {accumulation}"
    ));
    let kernel = if scenario.attention == Attention::Flash { "flash_attention_2" } else { scenario.attention.name() };
    out.line(&format!("attn_implementation: {kernel}"));
    match scenario.loss {
        Loss::Plain => {}
        Loss::Chunked => {
            out.lacks("the chunked loss");
            out.note(
                "Its chunked_cross_entropy still builds all the logits. The fused loss is the nearest that it has.",
            );
        }
        Loss::Fused if scenario.tensor_parallel > 1.0 => out.lacks("the fused loss with tensor parallel"),
        Loss::Fused => {
            out.line("plugins:\n  - axolotl.integrations.liger.LigerPlugin\nliger_fused_linear_cross_entropy: true")
        }
    }
    if let Some(rank) = scenario.lora_rank {
        out.line(match scenario.weight_dtype {
            Some(WeightType::Nf4) => "adapter: qlora\nload_in_4bit: true",
            Some(WeightType::Int8) => "adapter: lora\nload_in_8bit: true",
            _ => "adapter: lora",
        });
        out.line(&format!("lora_r: {0}\nlora_alpha: {0}\nlora_dropout: {1}", rank, scenario.lora_dropout));
        out.line(if scenario.lora_targets == LoraTargets::Attention {
            "lora_target_modules: [q_proj, k_proj, v_proj, o_proj]"
        } else {
            "lora_target_linear: true"
        });
    }
    if scenario.weight_dtype == Some(WeightType::Fp8) {
        out.lacks("frozen fp8 weights");
    }
    match scenario.zero_stage {
        _ if scenario.replicas() == 1.0 => {}
        0 => {}
        3 => out.line(
            "fsdp_version: 2\nfsdp_config:\n  auto_wrap_policy: TRANSFORMER_BASED_WRAP\n  reshard_after_forward: true",
        ),
        stage => out.note(&format!("For ZeRO {stage}, set deepspeed to a DeepSpeed configuration of that stage.")),
    }
    let expert = if scenario.tensor_parallel > 1.0 { 1.0 } else { scenario.expert_parallel };
    if expert < scenario.expert_parallel {
        out.lacks("expert with tensor parallel");
    }
    let sizes = [("tensor", scenario.tensor_parallel), ("context", scenario.context_parallel), ("expert", expert)];
    sizes
        .iter()
        .filter(|(_, size)| *size > 1.0)
        .for_each(|(name, size)| out.line(&format!("{name}_parallel_size: {size}")));
    if scenario.pipeline_parallel > 1.0 {
        out.lacks("a pipeline");
    }
    if scenario.sequence_parallel {
        out.lacks("sequence parallel");
    }
}
