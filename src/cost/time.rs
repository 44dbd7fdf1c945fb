//! Rough time: arithmetic at a share of the GPU's rate, and memory traffic at its bandwidth.

use crate::quantity::{GB, TERA};
use crate::scenario::{Precision, Scenario};

/// About what a PCIe 4.0 x16 link delivers. PyTorch's `save_on_cpu` does not overlap the copies with other work.
pub const HOST_LINK_GB_PER_S: f64 = 25.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct Time {
    /// The seconds that scale with the utilisation, and those that do not.
    pub arithmetic: f64,
    pub traffic: f64,
}

impl Time {
    pub fn seconds(&self) -> f64 {
        self.arithmetic + self.traffic
    }

    /// The utilisation that would give `measured` seconds, if any can.
    pub fn utilisation_for(&self, measured: f64, assumed: f64) -> Option<f64> {
        Some(assumed * self.arithmetic / (measured - self.traffic)).filter(|share| (0.001..=1.0).contains(share))
    }

    /// Adds a kernel that is as slow as the slower of its arithmetic and its reading.
    pub fn add_roofline(&mut self, arithmetic: f64, reading: f64) {
        if arithmetic >= reading { self.arithmetic += arithmetic } else { self.traffic += reading }
    }

    pub fn times(self, factor: f64) -> Self {
        Self { arithmetic: self.arithmetic * factor, traffic: self.traffic * factor }
    }
}

#[derive(Clone, Copy)]
pub struct Rates {
    pub flops: f64,
    pub bytes: f64,
}

impl Rates {
    /// A GPU's rate is for 16-bit products, and says nothing about fp32.
    pub fn of(scenario: &Scenario) -> Option<Self> {
        let tflops = scenario.gpu.tflops.filter(|_| scenario.precision != Precision::Fp32)?;
        Some(Self { flops: tflops * TERA * scenario.utilisation, bytes: scenario.gpu.bandwidth_gb_per_s? * GB })
    }
}
