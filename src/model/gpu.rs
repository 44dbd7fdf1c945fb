//! GPUs. Capacities are what PyTorch reports in public logs. Rates are dense 16-bit figures from third-party tables
//! (stas00/ml-engineering, torchtitan, Lightning), and are least certain for the L40S, L4 and A10G.

use crate::json::Json;
use crate::problem::Problem;
use crate::quantity::GIB;
use crate::words::{folded, shortened};

#[derive(Debug, Clone, PartialEq)]
pub struct Gpu {
    pub name: String,
    pub vram_gib: f64,
    /// Without both rates, no time is estimated.
    pub tflops: Option<f64>,
    pub bandwidth_gb_per_s: Option<f64>,
    pub bf16: bool,
}

pub const DEFAULT: &str = "h100-sxm";
pub const KEYS: [&str; 5] = ["vram_gib", "tflops", "bandwidth_gb_per_s", "name", "bf16"];

/// Name, GiB, TFLOP/s, GB/s.
pub const PRESETS: [(&str, f64, f64, f64); 16] = [
    ("h100-sxm", 79.18, 989.0, 3350.0),
    ("h100-pcie", 79.11, 756.0, 2000.0),
    ("h200", 139.8, 989.0, 4800.0),
    ("b200", 178.35, 2250.0, 8000.0),
    ("a100-80", 79.15, 312.0, 2039.0),
    ("a100-40", 39.49, 312.0, 1555.0),
    ("l40s", 44.39, 362.0, 864.0),
    ("l4", 22.03, 121.0, 300.0),
    ("a10g", 22.06, 70.0, 600.0),
    ("rtx-3090", 23.68, 71.0, 936.0),
    ("rtx-4090", 23.53, 165.2, 1008.0),
    ("rtx-5090", 31.34, 209.5, 1792.0),
    ("rtx-a6000", 47.43, 154.8, 768.0),
    ("t4", 14.56, 65.0, 320.0),
    ("v100-32", 31.73, 125.0, 900.0),
    ("mi300x", 191.98, 1307.0, 5300.0),
];

pub fn names() -> Vec<&'static str> {
    PRESETS.iter().map(|preset| preset.0).collect()
}

impl Gpu {
    pub fn preset(name: &str) -> Option<Self> {
        let bare = |name: &str| folded(name).replace("sxm", "").replace("gb", "");
        let wanted = bare(name);
        let &(name, vram_gib, tflops, bandwidth) = PRESETS.iter().find(|preset| bare(preset.0) == wanted)?;
        let bf16 = !matches!(name, "t4" | "v100-32");
        Some(Self { name: name.into(), vram_gib, tflops: Some(tflops), bandwidth_gb_per_s: Some(bandwidth), bf16 })
    }

    pub fn of_capacity(bytes: f64) -> Self {
        Self { name: "custom GPU".into(), vram_gib: bytes / GIB, tflops: None, bandwidth_gb_per_s: None, bf16: true }
    }

    pub fn capacity(&self) -> f64 {
        self.vram_gib * GIB
    }

    pub fn read(value: &Json) -> Result<Self, Problem> {
        if !value.is_object() {
            return value.as_text().and_then(Self::preset).ok_or_else(|| Problem::not_a_choice("gpu", value, &names()));
        }
        if let Some((key, _)) = value.members().iter().find(|(key, _)| !KEYS.contains(&key.as_str())) {
            let problem = Problem::not_a_choice("A key of gpu", &key.as_str().into(), &KEYS);
            return Err(Problem::new("unknown-key", "gpu", problem.message));
        }
        let size = |key: &str| match value.get(key) {
            None => Ok(None),
            Some(given) => match given.as_f64() {
                Some(size @ 1e-6..=1e9) => Ok(Some(size)),
                _ => Err(Problem::wrong_type(key, "a number above 0, and at most 1e9", given).under("gpu")),
            },
        };
        let missing = || Problem::new("missing-key", "gpu.vram_gib", "gpu has no vram_gib. Add its capacity.".into());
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
