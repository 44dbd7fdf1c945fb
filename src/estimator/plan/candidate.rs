use crate::common::quantity::TERA;
use crate::estimator::cost::{Estimate, Tradeoff};
use crate::estimator::scenario::{Mode, Scenario, Trainer};

/// A scenario, and what it would save and cost.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub scenario: Scenario,
    pub tradeoff: Tradeoff,
}

impl Candidate {
    pub fn of(scenario: Scenario) -> Self {
        Self { tradeoff: Tradeoff::of(&scenario), scenario }
    }

    /// With a loss that was found elsewhere, or that stands in, in place of a replay.
    pub fn with_allocator_loss(&self, share: f64) -> Self {
        let tradeoff = Tradeoff { estimate: self.estimate().with_allocator_loss(share), ..self.tradeoff.clone() };
        Self { scenario: self.scenario.clone(), tradeoff }
    }

    pub fn estimate(&self) -> &Estimate {
        &self.tradeoff.estimate
    }
}

/// What follows from a run's time.
#[derive(Debug, Clone, Copy)]
pub struct Throughput {
    /// Of all the GPUs together.
    pub tokens_per_second: f64,
    /// The FLOPs that one GPU needs for a step or a prompt if nothing is computed twice.
    pub model_flops: f64,
    /// Their share of what its 16-bit rate would give.
    pub mfu_percent: f64,
    pub gpu_hours_per_billion_tokens: f64,
    pub cost_per_billion_tokens: Option<f64>,
}

impl Candidate {
    /// Higher is better: tokens a second in training, and in prefill the inverse of the wait.
    pub fn pace(&self) -> Option<f64> {
        match self.scenario.mode {
            Mode::Training => self.throughput().map(|speed| speed.tokens_per_second),
            Mode::Prefill => self.estimate().seconds().map(f64::recip),
        }
    }

    /// On the clock, for all of `training_tokens`.
    pub fn total_hours(&self) -> Option<f64> {
        Some(self.scenario.training_tokens? / self.throughput()?.tokens_per_second / 3600.0)
    }

    pub fn total_cost(&self) -> Option<f64> {
        Some(self.total_hours()? * self.scenario.world_size() * self.scenario.price_per_gpu_hour?)
    }

    pub fn meets_deadline(&self) -> Option<bool> {
        Some(self.total_hours()? <= self.scenario.deadline_hours()?)
    }

    /// What each user gets, with all of them at their full length.
    pub fn decoded_tokens_per_second(&self) -> Option<f64> {
        self.estimate().serving.decoding_seconds.map(f64::recip)
    }

    /// Whether its text has Python of ours in it, beside the trainer's settings.
    pub fn needs_code(&self) -> bool {
        let scenario = &self.scenario;
        let (framework, policies) = (Trainer::of(scenario).framework(), scenario.policies());
        let is_a_setting = (framework.policy_settings)(scenario).iter().flatten().any(|setting| *setting == policies);
        let is_settings_only = is_a_setting && framework.loss_settings.contains(&scenario.loss);
        scenario.mode == Mode::Training && framework.takes_code && !is_settings_only
    }

    pub fn throughput(&self) -> Option<Throughput> {
        let (scenario, estimate, seconds) = (&self.scenario, self.estimate(), self.estimate().seconds()?);
        let tokens_per_second = scenario.tokens_per_step() / seconds;
        let passes = estimate.forward.total() + estimate.backward_flops - estimate.rescoring_flops;
        let model_flops = scenario.gradient_accumulation * passes;
        let gpu_hours = scenario.world_size() * 1e9 / tokens_per_second / 3600.0;
        Some(Throughput {
            tokens_per_second,
            model_flops,
            mfu_percent: 100.0 * model_flops / seconds / (scenario.gpu.tflops? * TERA),
            gpu_hours_per_billion_tokens: gpu_hours,
            cost_per_billion_tokens: scenario.price_per_gpu_hour.map(|price| price * gpu_hours),
        })
    }
}
