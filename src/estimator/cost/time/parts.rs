//! Where time goes.

use crate::common::choice::choices;

choices! {
    /// Communication counts only as far as other work does not hide it.
    pub enum TimePart {
        Products = "products",
        Attention = "attention",
        Traffic = "traffic",
        Dequantising = "dequantising",
        Launches = "launches",
        TensorParallel = "tensor_parallel",
        ContextParallel = "context_parallel",
        ExpertParallel = "expert_parallel",
        DataParallel = "data_parallel",
        Pipeline = "pipeline",
        Offloading = "offloading",
        Optimizer = "optimizer",
        Generation = "generation",
    }
}

impl TimePart {
    pub(crate) fn described(self) -> &'static str {
        match self {
            Self::Products => "matrix products",
            Self::Attention => "the attention kernel",
            Self::Traffic => "memory-bound operators",
            Self::Dequantising => "dequantising",
            Self::Launches => "waiting for the host",
            Self::TensorParallel => "tensor-parallel communication",
            Self::ContextParallel => "context-parallel communication",
            Self::ExpertParallel => "expert-parallel communication",
            Self::DataParallel => "data-parallel communication",
            Self::Pipeline => "pipeline bubbles and sends",
            Self::Offloading => "offloading",
            Self::Optimizer => "the optimizer",
            Self::Generation => "generation",
        }
    }
}

/// Seconds, by part.
#[derive(Debug, Clone, Copy, Default)]
pub struct Time([f64; TimePart::ALL.len()]);

impl Time {
    pub fn seconds(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn with(mut self, part: TimePart, seconds: f64) -> Self {
        self[part] += seconds;
        self
    }

    /// With other work that runs at the same time, and so adds only what outlasts this.
    pub fn beside(self, other: Self) -> Self {
        let exposed = other.seconds() - self.seconds();
        if exposed > 0.0 { self + other * (exposed / other.seconds()) } else { self }
    }
}

impl std::ops::Index<TimePart> for Time {
    type Output = f64;

    fn index(&self, part: TimePart) -> &f64 {
        &self.0[part as usize]
    }
}

impl std::ops::IndexMut<TimePart> for Time {
    fn index_mut(&mut self, part: TimePart) -> &mut f64 {
        &mut self.0[part as usize]
    }
}

impl std::ops::Add for Time {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for index in 0..self.0.len() {
            self.0[index] += other.0[index];
        }
        self
    }
}

impl std::ops::Mul<f64> for Time {
    type Output = Self;

    fn mul(mut self, factor: f64) -> Self {
        for seconds in &mut self.0 {
            *seconds *= factor;
        }
        self
    }
}
