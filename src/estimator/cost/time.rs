//! Rough time: arithmetic at a share of the GPU's rate, and memory traffic at its bandwidth.

use crate::common::quantity::{GB, TERA};
use crate::estimator::scenario::{Precision, Scenario};

/// About what a PCIe 4.0 x16 link delivers. PyTorch's `save_on_cpu` does not overlap the copies with other work.
pub const HOST_LINK_GB_PER_S: f64 = 25.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct Time {
    /// Only these scale with the utilisation.
    pub arithmetic_seconds: f64,
    pub traffic_seconds: f64,
}

impl Time {
    pub fn seconds(&self) -> f64 {
        self.arithmetic_seconds + self.traffic_seconds
    }

    /// The utilisation that would give `measured` seconds, if any can.
    pub fn utilisation_for(&self, measured: f64, assumed: f64) -> Option<f64> {
        Some(assumed * self.arithmetic_seconds / (measured - self.traffic_seconds))
            .filter(|share| (0.001..=1.0).contains(share))
    }

    /// Adds a kernel that is as slow as the slower of its arithmetic and its reading.
    pub fn add_roofline(&mut self, arithmetic: f64, reading: f64) {
        if arithmetic >= reading { self.arithmetic_seconds += arithmetic } else { self.traffic_seconds += reading }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { arithmetic_seconds: self.arithmetic_seconds * factor, traffic_seconds: self.traffic_seconds * factor }
    }
}

#[derive(Clone, Copy)]
pub struct Rates {
    pub flops_per_second: f64,
    pub bytes_per_second: f64,
}

impl Rates {
    /// A GPU's rate is for 16-bit products, and says nothing about fp32.
    pub fn of(scenario: &Scenario) -> Option<Self> {
        let tflops = scenario.gpu.tflops.filter(|_| scenario.precision != Precision::Fp32)?;
        Some(Self {
            flops_per_second: tflops * TERA * scenario.utilisation,
            bytes_per_second: scenario.gpu.bandwidth_gb_per_s? * GB,
        })
    }
}
