//! The rates of one run: the GPU's measured ones, or those that the scenario gives.

use super::links::{Collective, ProcessGroup, Topology};
use crate::common::quantity::{GB, TERA};
use crate::estimator::gpu::{Rate, Source};
use crate::estimator::kernels::{CacheLayout, Dequantising, Kernels};
use crate::estimator::scenario::{Attention, Key, LAUNCH_US, Precision, SUSTAINED_SHARE, Scenario, WeightType};

/// A small all-gather takes 10 µs over 8 H100s, which is 7 steps.
const HOP_US: Rate =
    Rate { value: 1.4, source: Source::Measured("NVIDIA's aiconfigurator, on H100s; taken for every link") };
/// torchrun gives each process one thread.
const HOST_UPDATE: Rate =
    Rate { value: 34.0, source: Source::Measured("PyTorch's fused AdamW on one thread of an idle EPYC") };
/// For the few fp32 products in a 16-bit run, where the GPU's own rate is unknown. It is the A100's.
const FP32_SHARE: f64 = 1.0 / 16.0;

/// The kernels that have a rate of their own.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Half,
    Fp32,
    Fp8,
    Fp4,
    Attention,
    /// A fused kernel that is given a mask as a tensor.
    MaskedAttention,
}

#[derive(Debug, Clone, Copy)]
pub struct Rates {
    /// In TFLOP/s as they are sustained, in the order of `Arithmetic`.
    arithmetic: [Rate; 6],
    /// What the layers' products use.
    pub of_layers: Arithmetic,
    pub sustained_share: Rate,
    /// In GB/s.
    pub memory: Rate,
    pub link: Rate,
    pub network: Rate,
    pub host_link: Rate,
    pub host_update: Rate,
    /// In microseconds.
    pub launch: Rate,
    pub hop: Rate,
    topology: Topology,
}

impl Rates {
    /// None if the GPU has no rate for the run's precision, or no bandwidth.
    pub fn of(scenario: &Scenario, kernels: &Kernels) -> Option<Self> {
        let (speeds, tflops) = scenario.gpu.speeds().zip(scenario.gpu.tflops)?;
        let given = |key: Key, value: Option<f64>| value.map(|value| Rate { value, source: Source::Given(key.name()) });
        let calibrated = |key: Key, value: f64, default: f64, runs| Rate {
            value,
            source: if value == default { Source::Calibrated(runs) } else { Source::Given(key.name()) },
        };
        let of_layers = match (scenario.weight_dtype, kernels.dequantising) {
            _ if scenario.precision == Precision::Fp32 => Arithmetic::Fp32,
            (Some(WeightType::Nvfp4), Dequantising::InKernel) if speeds.fp4.is_some() => Arithmetic::Fp4,
            (Some(WeightType::Fp8), Dequantising::InKernel) if speeds.fp8.is_some() => Arithmetic::Fp8,
            _ => Arithmetic::Half,
        };
        let own_products = given(Key::ProductTflops, scenario.product_tflops);
        if of_layers == Arithmetic::Fp32 && speeds.fp32.or(own_products).is_none() {
            return None;
        }

        let sustained = |rate: Rate| Rate { value: rate.value * scenario.sustained_share, ..rate };
        // A narrower type keeps its ratio to the 16-bit rate.
        let utilised = |ratio: f64| given(Key::Utilisation, scenario.utilisation.map(|share| share * tflops * ratio));
        let product = |kind: Arithmetic, rate: Rate| {
            let own = own_products.filter(|_| kind == of_layers).map(sustained);
            own.or(utilised(rate.value / speeds.products.value)).unwrap_or(sustained(rate))
        };
        let fp32 = speeds.fp32.unwrap_or(Rate { value: speeds.products.value * FP32_SHARE, ..speeds.products });
        let fp32 = product(Arithmetic::Fp32, fp32);
        let attention = |rate: Rate| match given(Key::AttentionTflops, scenario.attention_tflops) {
            Some(own) => sustained(own),
            None if of_layers == Arithmetic::Fp32 => fp32,
            None => utilised(1.0).unwrap_or(sustained(rate)),
        };
        let kernel = match (kernels.cache, scenario.attention) {
            (CacheLayout::Paged, _) => speeds.served,
            (CacheLayout::Concatenated, Attention::Sdpa) => speeds.sdpa,
            (CacheLayout::Concatenated, Attention::Flash | Attention::Eager) => speeds.flash,
        };
        let half = product(Arithmetic::Half, speeds.products);
        let fp8 = speeds.fp8.map_or(half, |rate| product(Arithmetic::Fp8, rate));
        Some(Self {
            arithmetic: [
                half,
                fp32,
                fp8,
                speeds.fp4.map_or(half, |rate| product(Arithmetic::Fp4, rate)),
                attention(kernel),
                attention(speeds.flash),
            ],
            of_layers,
            sustained_share: calibrated(
                Key::SustainedShare,
                scenario.sustained_share,
                SUSTAINED_SHARE,
                "published A100 runs",
            ),
            memory: given(Key::MemoryGbPerS, scenario.memory_gb_per_s).unwrap_or(speeds.memory),
            link: given(Key::LinkGbPerS, scenario.link_gb_per_s).unwrap_or(speeds.link),
            network: given(Key::NetworkGbPerS, scenario.network_gb_per_s).unwrap_or(speeds.network),
            host_link: given(Key::HostGbPerS, scenario.host_gb_per_s).unwrap_or(speeds.host_link),
            host_update: given(Key::HostUpdateGbPerS, scenario.host_update_gb_per_s).unwrap_or(HOST_UPDATE),
            launch: calibrated(Key::LaunchUs, scenario.launch_us, LAUNCH_US, "our short H100 runs"),
            hop: given(Key::HopUs, scenario.hop_us).unwrap_or(HOP_US),
            topology: Topology::of(scenario),
        })
    }

    pub fn tflops(&self, arithmetic: Arithmetic) -> Rate {
        self.arithmetic[arithmetic as usize]
    }

    /// What a key sets, or stands for while it is blank. The kernels' rates are those that they reach alone.
    pub fn of_key(&self, key: Key) -> Option<Rate> {
        let alone = |arithmetic: Arithmetic| match self.tflops(arithmetic) {
            rate if rate.source == Source::Given(Key::Utilisation.name()) => rate,
            rate => Rate { value: rate.value / self.sustained_share.value, ..rate },
        };
        Some(match key {
            Key::ProductTflops => alone(self.of_layers),
            Key::AttentionTflops => alone(Arithmetic::Attention),
            Key::SustainedShare => self.sustained_share,
            Key::MemoryGbPerS => self.memory,
            Key::LaunchUs => self.launch,
            Key::LinkGbPerS => self.link,
            Key::NetworkGbPerS => self.network,
            Key::HopUs => self.hop,
            Key::HostGbPerS => self.host_link,
            Key::HostUpdateGbPerS => self.host_update,
            _ => return None,
        })
    }

    pub fn computing(&self, arithmetic: Arithmetic, flops: f64) -> f64 {
        flops / (self.tflops(arithmetic).value * TERA)
    }

    pub fn moving(&self, bytes: f64) -> f64 {
        bytes / (self.memory.value * GB)
    }

    pub fn offloading(&self, bytes: f64) -> f64 {
        bytes / (self.host_link.value * GB)
    }

    pub fn updating_on_host(&self, bytes: f64) -> f64 {
        bytes / (self.host_update.value * GB)
    }

    pub fn launching(&self, operators: f64) -> f64 {
        operators * self.launch.value * 1e-6
    }
}

impl Rates {
    pub fn exchanging(&self, group: ProcessGroup, collective: Collective, bytes: f64) -> f64 {
        let (size, on_node) = self.topology.members(group);
        if size == 1.0 || bytes == 0.0 {
            return 0.0;
        }
        let (link, hop) = (self.link.value * GB, self.hop.value * 1e-6);
        let network = if on_node < size { self.network.value * GB } else { f64::INFINITY };
        // NCCL runs a ring through each member's network card, so a node's members add their cards up.
        let gathering = (size - 1.0) * (hop + bytes / size / link.min(on_node * network));
        let sending = hop + bytes / link.min(network);
        match collective {
            Collective::AllGather => gathering,
            Collective::AllReduce => 2.0 * gathering,
            Collective::AllToAll => {
                (size - 1.0) * hop + bytes / size * ((size - 1.0) / link).max((size - on_node) / network)
            }
            Collective::Ring => (size - 1.0) * sending,
            Collective::Send => sending,
        }
    }
}
