//! What the numbers say that a user may not expect.

use super::Candidate;
use crate::cost::{self, Moment, Share};
use crate::quantity::Unit;
use crate::quantity::print::percent;
use crate::scenario::{Attention, Loss, Mode, Policy};

pub fn advice(current: &Candidate, unit: Unit) -> Vec<String> {
    let (scenario, estimate) = (&current.scenario, current.estimate());
    let (training, peak) = (&scenario.training, estimate.memory().peak);
    let mut advice = Vec::new();
    let state = peak[Share::Weights] + peak[Share::Optimizer];
    if peak[Share::Weights] > estimate.budget {
        let weights = unit.bytes(peak[Share::Weights]);
        advice.push(format!("The weights alone, {weights}, do not fit. No policy can help: shard or quantise them."));
    } else if state > estimate.budget {
        let state = unit.bytes(state);
        advice.push(format!(
            "The weights and optimizer state, {state}, do not fit. No policy can help: shard them, or use LoRA."
        ));
    }
    if scenario.mode == Mode::Prefill {
        if scenario.prefill.evicted > 0.0 {
            advice.push(
                "Eviction frees memory for other requests while this one waits. It does not help a single prompt fit."
                    .into(),
            );
        }
        if peak[Share::Loss] > peak[Share::Cache] && scenario.prefill.all_logits {
            advice
                .push(format!("The logits of every position, {}, outweigh the cache.", unit.bytes(peak[Share::Loss])));
        }
        return advice;
    }

    advice.extend(workspace_warning(current, unit));
    if scenario.attention != Attention::Eager && training.policies.contains(&Policy::CoreAttention) {
        let without = scenario.changed(&|s| {
            s.training
                .policies
                .iter_mut()
                .filter(|policy| **policy == Policy::CoreAttention)
                .for_each(|policy| *policy = Policy::None);
        });
        let without = cost::estimate(&without);
        let saved = 100.0 * (1.0 - estimate.memory().held / without.memory().held);
        if saved < 5.0 {
            advice.push(format!(
                "Nothing is broken: a fused kernel never stores the scores, so core-attention (\"selective\" in \
                 Megatron-LM) saves almost nothing by itself, {} of the held memory, and still costs a tax of {}. The \
                 well-known 70 % is for eager attention. Try keep-matmuls, mlp or keep-attention.",
                percent(saved),
                percent(estimate.tax() - without.tax())
            ));
        }
    }
    let moving = [Share::Activations, Share::Working, Share::Gradients];
    if training.loss == Loss::Plain && moving.iter().all(|&share| peak[Share::Loss] > peak[share]) {
        let rank = if peak.largest() == Share::Loss {
            "the largest term"
        } else {
            "the largest term after the model's own state"
        };
        let loss = unit.bytes(peak[Share::Loss]);
        advice.push(format!(
            "The loss, {loss}, is {rank} at the peak, and no layer policy touches it. Use the chunked loss."
        ));
    }
    if scenario.uniform_policy() == Some(Policy::Full) && !training.offload && peak.largest() == Share::Activations {
        let held = unit.bytes(estimate.memory().layers_held);
        advice.push(format!("full still holds every layer's input, {held}. Offload or context parallel removes that."));
    }
    if matches!(estimate.memory().moment, Moment::EndOfBackward | Moment::Optimizer)
        && current.comparison.saving() > 0.0
    {
        let moment = estimate.memory().moment.described();
        advice
            .push(format!("The peak falls {moment}, when the activations are gone, so holding less cannot lower it."));
    }
    if training.lora.is_some() && estimate.recompute.total() > 0.0 {
        advice.push(format!(
            "LoRA shrinks gradients and optimizer state, but its adapters keep more activations. With frozen weights \
             the backward pass is shorter, so the tax is a larger share of a step: {}.",
            percent(estimate.extra_step_flops())
        ));
    }
    advice
}

pub fn workspace_warning(candidate: &Candidate, unit: Unit) -> Option<String> {
    let estimate = candidate.estimate();
    let higher = cost::peak_with_workspace(&candidate.scenario, estimate.peak())?;
    let outcome = if estimate.fits() && higher > estimate.budget { ", which would not fit" } else { "" };
    let higher = unit.bytes(higher);
    Some(format!(
        "On CUDA, eager attention's softmax kernel takes a workspace that the peak leaves out. Expect {higher}{outcome}."
    ))
}
