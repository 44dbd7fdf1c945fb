//! What kernels and links have been measured to reach on each GPU.
//!
//! - Products: NVIDIA's aiconfigurator at 095f58a5, the median of those with every side from 4,096. For AMD,
//!   stas00/ml-engineering at 744d01e. The H200 has the H100's rates, since it is the same chip.
//! - Causal attention from 8k tokens: aiconfigurator for vLLM's kernel, and the FlashAttention-3 paper for
//!   FlashAttention 2 and cuDNN on Hopper.
//! - Links and hops: aiconfigurator's largest and smallest all-gathers. The network is assumed: a card for each GPU.
//! - The host's link: our offloading runs on an H100, and older PCIe in proportion. The host's own costs are from
//!   tests/pytorch/host_costs.py on an EPYC.

use super::figures::Gpu;
use crate::common::choice::choices;

const NVIDIA: &str = "NVIDIA's aiconfigurator";
const ML_ENGINEERING: &str = "stas00/ml-engineering";
const FLASH_PAPER: &str = "the FlashAttention-3 paper";

/// aiconfigurator takes this share of the bandwidth. Its products with one row reach 71 to 92 %.
const BANDWIDTH_SHARE: f64 = 0.8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rate {
    pub value: f64,
    pub source: Source,
}

#[derive(Debug, Clone, Copy, PartialEq, derive_more::Display)]
pub enum Source {
    #[display("measured: {_0}")]
    Measured(&'static str),
    #[display("assumed: the same share of the GPU's rate as on the {_0}")]
    Like(&'static str),
    #[display("assumed: {_0}")]
    Assumed(&'static str),
    #[display("calibrated on {_0}")]
    Calibrated(&'static str),
    #[display("your {_0}")]
    Given(&'static str),
}

/// Arithmetic is in TFLOP/s, for a kernel that runs alone on large tensors. The rest is in GB/s.
pub struct Speeds {
    pub products: Rate,
    /// None where the GPU has no such arithmetic, or its rate is unknown.
    pub fp8: Option<Rate>,
    pub fp4: Option<Rate>,
    pub fp32: Option<Rate>,
    /// Causal attention in FlashAttention 2, in the kernel that PyTorch's sdpa chooses, and in vLLM's.
    pub flash: Rate,
    pub sdpa: Rate,
    pub served: Rate,
    pub memory: Rate,
    /// What one GPU sends in a collective within a node, and to other nodes.
    pub link: Rate,
    pub network: Rate,
    pub host_link: Rate,
}

choices! {
    /// The GPUs whose kernels have been measured.
    pub enum Benchmark {
        A100 = "a100",
        /// Also for the H200, which is the same chip, and whose own figures differ by 5 % at most either way.
        H100 = "h100",
        B200 = "b200",
        B300 = "b300",
        L40s = "l40s",
        RtxPro6000 = "rtx-pro-6000",
        Mi300x = "mi300x",
        Mi325x = "mi325x",
    }
}

choices! {
    pub enum Link {
        Nvlink2 = "nvlink-2",
        Nvlink3 = "nvlink-3",
        Nvlink4 = "nvlink-4",
        Nvlink5 = "nvlink-5",
        Pcie3 = "pcie-3",
        Pcie4 = "pcie-4",
        Pcie5 = "pcie-5",
        InfinityFabric = "infinity-fabric",
    }
}

choices! {
    pub enum HostLink {
        Pcie3 = "pcie-3",
        Pcie4 = "pcie-4",
        Pcie5 = "pcie-5",
    }
}

/// One GPU's measurements.
struct Measurements {
    title: &'static str,
    /// The rate that its maker states.
    tflops: f64,
    products: Rate,
    fp8: Option<Rate>,
    fp4: Option<Rate>,
    /// FlashAttention 2, sdpa's kernel and vLLM's.
    attention: [Rate; 3],
}

fn measured(value: f64, source: &'static str) -> Rate {
    Rate { value, source: Source::Measured(source) }
}

fn assumed(value: f64, reason: &'static str) -> Rate {
    Rate { value, source: Source::Assumed(reason) }
}

impl Benchmark {
    fn measurements(self) -> Measurements {
        // On these GPUs, vLLM's kernel and sdpa's are FlashAttention 2.
        let all_flash = |rate| [measured(rate, NVIDIA); 3];
        let hopper = [measured(335.0, FLASH_PAPER), measured(539.0, FLASH_PAPER), measured(599.0, NVIDIA)];
        let blackwell = |served| {
            let flash = measured(379.0, "Dao-AILab/flash-attention, report 1589, on a B200");
            [flash, assumed(served, "cuDNN's kernel is as fast as vLLM's"), measured(served, NVIDIA)]
        };
        let nvidia = |title, tflops, products, [fp8, fp4]: [Option<f64>; 2], attention| Measurements {
            title,
            tflops,
            products: measured(products, NVIDIA),
            fp8: fp8.map(|rate| measured(rate, NVIDIA)),
            fp4: fp4.map(|rate| measured(rate, NVIDIA)),
            attention,
        };
        let amd = |title, products: f64| {
            let as_on_h100 =
                |rate: f64| assumed(products * rate / 787.0, "the same ratio to the products as on the H100");
            Measurements {
                title,
                tflops: 1307.0,
                products: measured(products, ML_ENGINEERING),
                fp8: Some(as_on_h100(1118.0)),
                fp4: None,
                attention: [335.0, 335.0, 599.0].map(as_on_h100),
            }
        };
        // An fp8 rate is the mean of those with one scale for the tensor and with one for each block.
        match self {
            Self::A100 => nvidia("A100", 312.0, 284.0, [None, None], all_flash(175.0)),
            Self::H100 => nvidia("H100 SXM", 989.0, 787.0, [Some(1118.0), None], hopper),
            Self::B200 => nvidia("B200", 2250.0, 1552.0, [Some(2213.0), Some(3920.0)], blackwell(1197.0)),
            Self::B300 => nvidia("B300", 2250.0, 1652.0, [Some(2364.0), Some(4238.0)], blackwell(1395.0)),
            Self::L40s => nvidia("L40S", 362.0, 223.0, [Some(309.0), None], all_flash(178.0)),
            Self::RtxPro6000 => {
                nvidia("RTX PRO 6000 Server", 467.8, 401.0, [Some(725.0), Some(1187.0)], all_flash(292.0))
            }
            Self::Mi300x => amd("MI300X", 668.0),
            Self::Mi325x => amd("MI325X", 785.0),
        }
    }
}

impl Link {
    /// The bus bandwidth of a large all-gather.
    fn rate(self) -> Rate {
        match self {
            Self::Nvlink2 => assumed(102.0, "half of the A100's NVLink"),
            Self::Nvlink3 => measured(205.0, "NVIDIA's aiconfigurator, NVLink between 8 A100s"),
            Self::Nvlink4 => measured(335.0, "NVIDIA's aiconfigurator, NVLink between 8 H100s"),
            Self::Nvlink5 => measured(618.0, "NVIDIA's aiconfigurator, NVLink between 8 B200s"),
            Self::Pcie3 => assumed(10.0, "half of PCIe 4"),
            Self::Pcie4 => {
                measured(20.0, "NVIDIA's aiconfigurator, PCIe 4 between 2 L40S; 8 of them reached only 1.2 GB/s")
            }
            Self::Pcie5 => measured(23.0, "NVIDIA's aiconfigurator, PCIe 5 between 8 RTX PRO 6000s"),
            Self::InfinityFabric => measured(313.0, "stas00/ml-engineering, 8 MI300X; 2 of them reached only 48 GB/s"),
        }
    }
}

impl HostLink {
    fn rate(self) -> Rate {
        match self {
            Self::Pcie3 => assumed(12.5, "a quarter of PCIe 5"),
            Self::Pcie4 => assumed(25.0, "half of PCIe 5"),
            Self::Pcie5 => measured(50.0, "our offloading runs on an H100, over PCIe 5"),
        }
    }
}

/// What a preset's speeds follow from, beside its rate and bandwidth.
pub struct Hardware {
    /// NVIDIA's.
    pub compute_capability: Option<f64>,
    /// Without tensor cores, as PyTorch multiplies fp32 by default.
    pub fp32_tflops: Option<f64>,
    pub kernels: Benchmark,
    pub link: Link,
    pub host_link: HostLink,
    pub network_gb_per_s: f64,
}

impl Speeds {
    /// `preset` is the nearest one, and `like` its hardware.
    pub(super) fn of(tflops: f64, bandwidth: f64, preset: &Gpu, like: &Hardware) -> Self {
        let known = like.kernels.measurements();
        let is_preset = (preset.tflops, preset.bandwidth_gb_per_s) == (Some(tflops), Some(bandwidth));
        let scaled = |rate: Rate| Rate {
            value: rate.value * tflops / known.tflops,
            source: if is_preset && tflops == known.tflops { rate.source } else { Source::Like(known.title) },
        };
        let linked = |rate: Rate| if is_preset { rate } else { assumed(rate.value, "as on the nearest preset") };
        let has_since = |capability: f64| like.compute_capability.is_none_or(|own| own >= capability);
        let fp32_share = known.products.value / known.tflops;
        let [flash, sdpa, served] = known.attention.map(scaled);
        Self {
            products: scaled(known.products),
            fp8: known.fp8.filter(|_| has_since(8.9)).map(scaled),
            fp4: known.fp4.filter(|_| has_since(10.0)).map(scaled),
            fp32: (like.fp32_tflops.filter(|_| is_preset))
                .map(|rate| assumed(rate * fp32_share, "the same share of the fp32 rate as in 16 bits, without TF32")),
            flash,
            sdpa,
            served,
            memory: assumed(BANDWIDTH_SHARE * bandwidth, "80 % of the bandwidth, as in NVIDIA's aiconfigurator"),
            link: linked(like.link.rate()),
            network: assumed(like.network_gb_per_s, "a network card for each GPU, as is usual in a cluster"),
            host_link: linked(like.host_link.rate()),
        }
    }
}
