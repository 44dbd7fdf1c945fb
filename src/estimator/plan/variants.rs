//! The settings beside the policies that the planner may change, within what the trainer's text can say.

use itertools::Itertools;
use ordered_float::OrderedFloat;

use crate::estimator::scenario::{KernelLibrary, Loss, Policy, Scenario, Trainer};
use crate::estimator::trainers::StartedRun;

/// The scenario with each loss and each choice of offload that is allowed, the simplest first.
pub fn variants(scenario: &Scenario) -> Vec<Scenario> {
    let may_offload = scenario.allow_offload || scenario.offload || scenario.offload_activations;
    let offloads: &[bool] = if may_offload { &[false, true] } else { &[false] };
    // Recomputing from offloaded inputs takes about as little as offloading everything, and moves far less.
    let with_losses = with_each_loss(&scenario.changed(|s| s.offload_activations = false));
    let all = offloads
        .iter()
        .flat_map(|&offload| with_losses.iter().map(move |variant| variant.changed(|s| s.offload = offload)));
    let expressed: Vec<Scenario> = all.filter(|variant| !variant.offload || as_run(variant).offload).collect();
    // Sharding the gradients every time costs no FLOPs, but does cost communication, so it comes last.
    let deferring = expressed.iter().filter(|variant| variant.defers_sharding_gradients());
    let synced = deferring.map(|variant| variant.changed(|s| s.sync_each_batch = true));
    let synced: Vec<Scenario> = synced.filter(|variant| as_run(variant).sync_each_batch).collect();
    [expressed, synced].concat()
}

fn with_each_loss(scenario: &Scenario) -> Vec<Scenario> {
    let is_one_setting =
        scenario.trainer != Trainer::Loop && scenario.trainer.framework().loss_settings.contains(&Loss::Fused);
    let may_fuse = scenario.allow_fused_loss || scenario.loss == Loss::Fused || is_one_setting;
    let losses = Loss::ALL.iter().copied().filter(|&loss| loss != Loss::Fused || may_fuse);
    let expressed = losses.filter_map(|loss| {
        let variant = scenario.with_loss(loss);
        let run = as_run(&variant);
        // A trainer may have the fused loss only with Liger's other kernels. The user's own choice of them stays.
        let kernels = if run.kernels == KernelLibrary::Liger { run.kernels } else { variant.kernels };
        let keeps_kernels = run.kernels == kernels || as_run(scenario).kernels != scenario.kernels;
        (run.loss == loss && keeps_kernels).then(|| variant.changed(|s| s.kernels = kernels))
    });
    let mut expressed: Vec<Scenario> = expressed.collect();
    if is_one_setting && scenario.loss == Loss::Fused {
        // It costs no FLOPs, so nothing is gained by taking it away.
        expressed = expressed
            .into_iter()
            .sorted_by_cached_key(|variant| OrderedFloat(f64::from(variant.loss != Loss::Fused)))
            .collect::<Vec<_>>();
    }
    if expressed.is_empty() { vec![scenario.clone()] } else { expressed }
}

/// Without a trainer, the loop is the user's to write, and may do anything.
fn as_run(scenario: &Scenario) -> Scenario {
    match scenario.trainer {
        Trainer::Loop => scenario.clone(),
        trainer => StartedRun::of(&scenario.with_policy(Policy::Full), trainer).scenario,
    }
}
