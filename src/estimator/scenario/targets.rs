//! The linear layers that get adapters: a named set, or a list of modules as PEFT takes it.

use std::fmt;

use itertools::Itertools;

use super::kinds::{Domain, GivenValue, ValueKind};
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::spelling::alike;

#[rustfmt::skip]
const OF_ATTENTION: [&str; 11] = [
    "q_proj", "k_proj", "v_proj", "o_proj", "qkv_proj", "c_attn", "query_key_value", "q_a_proj", "q_b_proj",
    "kv_a_proj_with_mqa", "kv_b_proj",
];
const OF_MLP: [&str; 4] = ["gate_proj", "up_proj", "down_proj", "gate_up_proj"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LoraTargets {
    AllLinear,
    Attention,
    Listed(Modules),
}

/// A set of modules, with a bit for each of the known names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Modules(u32);

impl Modules {
    pub fn known() -> impl Iterator<Item = &'static str> {
        OF_ATTENTION.into_iter().chain(OF_MLP)
    }

    /// None if there is no name, or one that is not known.
    pub fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let mut places = names.into_iter().map(|name| Self::known().position(|known| alike(known, name)));
        places.try_fold(0, |bits, place| Some(bits | 1 << place?)).filter(|&bits| bits != 0).map(Self)
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        Self::known().enumerate().filter(move |(place, _)| self.0 & 1 << place != 0).map(|(_, name)| name)
    }

    pub fn has_any(self, names: &[&str]) -> bool {
        self.names().any(|name| names.contains(&name))
    }
}

impl LoraTargets {
    pub const NAMES: &[&str] = &["all-linear", "attention"];

    /// Whether an MLP has any. Experts are then counted as having them on all their matrices.
    pub fn reach_mlps(self) -> bool {
        match self {
            Self::AllLinear => true,
            Self::Attention => false,
            Self::Listed(modules) => modules.has_any(&OF_MLP),
        }
    }

    pub fn to_json(self) -> Json {
        match self {
            Self::AllLinear | Self::Attention => self.to_string().into(),
            Self::Listed(modules) => Json::array(modules.names()),
        }
    }
}

impl fmt::Display for LoraTargets {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AllLinear => write!(out, "all-linear"),
            Self::Attention => write!(out, "attention"),
            Self::Listed(modules) => write!(out, "{}", modules.names().join(", ")),
        }
    }
}

/// A list may also be text, with commas between its names.
pub struct NameOrModules;

impl ValueKind<LoraTargets> for NameOrModules {
    fn read(&self, entry: &GivenValue) -> Result<LoraTargets, Vec<Problem>> {
        let text = match entry.value {
            Json::Array(items) => items.iter().map(Json::plain).join(","),
            other => other.plain(),
        };
        let is_any = |spellings: [&str; 2]| spellings.iter().any(|spelling| alike(spelling, &text));
        if is_any(["all-linear", "all"]) {
            return Ok(LoraTargets::AllLinear);
        }
        if is_any(["attention", "attn"]) {
            return Ok(LoraTargets::Attention);
        }
        let names = text.split([',', ' ']).filter(|name| !name.is_empty());
        Modules::named(names.clone()).map(LoraTargets::Listed).ok_or_else(|| {
            let unknown = names.clone().find(|&name| Modules::named([name]).is_none());
            let choices = LoraTargets::NAMES.iter().copied().chain(Modules::known()).collect_vec();
            let problem = Problem::not_a_choice(entry.name, &unknown.map_or(entry.value.clone(), Json::from), &choices);
            // A repair would take the place of the whole list.
            vec![if names.count() > 1 { Problem { repairs: Vec::new(), ..problem } } else { problem }]
        })
    }

    fn write(&self, targets: &LoraTargets) -> Json {
        targets.to_json()
    }

    fn domain(&self) -> Domain {
        Domain::Targets
    }
}
