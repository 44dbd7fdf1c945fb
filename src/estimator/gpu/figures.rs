//! A GPU as a scenario describes it.

use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::GIB;
use crate::common::words::shortened;

#[derive(Debug, Clone, PartialEq)]
pub struct Gpu {
    pub name: String,
    pub vram_gib: f64,
    /// Without both rates, no time is estimated.
    pub tflops: Option<f64>,
    pub bandwidth_gb_per_s: Option<f64>,
    pub bf16: bool,
}

pub const KEYS: [&str; 5] = ["vram_gib", "tflops", "bandwidth_gb_per_s", "name", "bf16"];

impl Gpu {
    /// For the CUDA context, CUDA graphs and the allocator: 1 GiB and 4 % of the capacity, rounded so that it can be typed in
    /// full.
    pub fn prefill_reserve_gib(&self) -> f64 {
        (1e6 + 4e4 * self.vram_gib).round() / 1e6
    }

    /// FlashAttention 2 needs Ampere or later, which is also where bf16 starts.
    pub fn runs_flash_attention(&self) -> bool {
        self.bf16
    }

    pub fn of_capacity(bytes: f64) -> Self {
        Self { name: "custom GPU".into(), vram_gib: bytes / GIB, tflops: None, bandwidth_gb_per_s: None, bf16: true }
    }

    pub fn capacity(&self) -> f64 {
        self.vram_gib * GIB
    }

    pub(super) fn of_figures(value: &Json) -> Result<Self, Problem> {
        if let Some((key, _)) = value.members().iter().find(|(key, _)| !KEYS.contains(&key.as_str())) {
            let problem = Problem::not_a_choice("A key of gpu", &key.as_str().into(), &KEYS);
            return Err(Problem::new(Code::UnknownKey, "gpu", problem.message));
        }
        let size = |key: &str| match value.get(key) {
            None => Ok(None),
            Some(given) => match given.as_f64() {
                Some(size @ 1e-6..=1e9) => Ok(Some(size)),
                _ => Err(Problem::wrong_type(key, "a number above 0, and at most 1e9", given).under("gpu")),
            },
        };
        let missing =
            || Problem::new(Code::MissingKey, "gpu.vram_gib", "gpu has no vram_gib. Add its capacity.".into());
        Ok(Self {
            name: shortened(value.get("name").and_then(Json::as_text).unwrap_or("custom GPU"), 80),
            vram_gib: size("vram_gib")?.ok_or_else(missing)?,
            tflops: size("tflops")?,
            bandwidth_gb_per_s: size("bandwidth_gb_per_s")?,
            bf16: match value.get("bf16") {
                None => true,
                Some(Json::Bool(bf16)) => *bf16,
                Some(other) => return Err(Problem::wrong_type("bf16", "true or false", other).under("gpu")),
            },
        })
    }

    pub fn to_json(&self) -> Json {
        Json::object([
            ("name", self.name.as_str().into()),
            ("vram_gib", self.vram_gib.into()),
            ("tflops", self.tflops.into()),
            ("bandwidth_gb_per_s", self.bandwidth_gb_per_s.into()),
            ("bf16", self.bf16.into()),
        ])
    }
}
