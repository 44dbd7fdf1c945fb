//! A policy for each layer, from one name or from runs of layers.

use super::choices::Policy;
use super::kinds::{Domain, GivenValue, ValueKind, choose};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::spelling::alike;
use crate::common::words::shortened;

#[derive(Debug, Clone, PartialEq)]
pub enum Policies {
    /// For layers 0, n, 2n and so on, where n is `every_n_layers`.
    Named(Policy),
    /// Each policy with its number of layers, from the first layer on. The remaining layers recompute nothing.
    Runs(Vec<(Policy, f64)>),
}

impl Policies {
    /// The shortest way to write these policies, with its `every_n_layers`.
    pub fn of_layers(policies: &[Policy]) -> (Self, u32) {
        let first = policies[0];
        let every = policies.iter().skip(1).position(|policy| *policy == first).map_or(policies.len(), |gap| gap + 1);
        if Self::Named(first).per_layer(policies.len(), every as u32) == policies {
            return (Self::Named(first), every as u32);
        }
        (Self::Runs(policies.chunk_by(|one, next| one == next).map(|run| (run[0], run.len() as f64)).collect()), 1)
    }

    pub fn per_layer(&self, layers: usize, every: u32) -> Vec<Policy> {
        match self {
            Self::Named(policy) => {
                (0..layers).map(|layer| if layer % every as usize == 0 { *policy } else { Policy::None }).collect()
            }
            Self::Runs(runs) => {
                let listed = runs.iter().flat_map(|&(policy, count)| std::iter::repeat_n(policy, count as usize));
                listed.chain(std::iter::repeat(Policy::None)).take(layers).collect()
            }
        }
    }
}

pub struct NameOrRuns;

impl ValueKind<Policies> for NameOrRuns {
    fn read(&self, entry: &GivenValue) -> Result<Policies, Vec<Problem>> {
        match entry.value {
            Json::Array(runs) => runs.iter().map(read_run).collect::<Result<_, _>>().map(Policies::Runs),
            name => read_name(name).map(Policies::Named),
        }
        .map_err(|problem| vec![problem])
    }

    fn write(&self, policies: &Policies) -> Json {
        let run = |&(policy, layers): &(Policy, f64)| {
            Json::object([("policy", policy.name().into()), ("layers", layers.into())])
        };
        match policies {
            Policies::Named(policy) => policy.name().into(),
            Policies::Runs(runs) => Json::array(runs.iter().map(run)),
        }
    }

    fn domain(&self) -> Domain {
        Domain::Policy
    }
}

fn read_name(name: &Json) -> Result<Policy, Problem> {
    if alike(&name.plain(), "selective") {
        let message = "policy \"selective\" has two meanings: core-attention in Megatron-LM, and keep-attention in \
                       Axolotl. Name one.";
        return Err(Problem::new(Code::UnknownValue, "policy", message.into()));
    }
    choose("policy", name)
}

fn read_run(run: &Json) -> Result<(Policy, f64), Problem> {
    match (run.get("policy"), run.get("layers").and_then(Json::as_f64), run.members().len()) {
        (Some(name), Some(layers @ 0.0..), 2) if layers.fract() == 0.0 => {
            // A repair would put one name in place of the whole list.
            Ok((read_name(name).map_err(|problem| Problem { repairs: Vec::new(), ..problem })?, layers))
        }
        _ => {
            let found = shortened(&run.compact(), 60);
            let message =
                format!("Each run in policy must be like {{\"policy\": \"full\", \"layers\": 24}}, not {found}.");
            Err(Problem::new(Code::WrongType, "policy", message))
        }
    }
}
