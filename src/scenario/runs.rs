//! A policy for each layer, from one name or from runs of layers.

use super::Policy;
use super::values::choose;
use crate::json::Json;
use crate::problem::Problem;
use crate::quantity::print;

pub enum Runs {
    All(Policy),
    Listed(Vec<(Policy, f64)>),
}

pub fn read_runs(given: &Json) -> Result<Runs, Problem> {
    let policy = |name: &Json| match name.as_text() {
        Some("selective") => {
            let message = "policy \"selective\" has two meanings: core-attention in Megatron-LM, and keep-attention in \
                           Axolotl. Name one.";
            Err(Problem::new("unknown-value", "policy", message.into()))
        }
        _ => choose("policy", name, Policy::NAMES).map(|index| Policy::ALL[index]),
    };
    let Json::Array(runs) = given else { return policy(given).map(Runs::All) };
    let run = |run: &Json| match (run.get("policy"), run.get("layers").and_then(Json::as_f64), run.members().len()) {
        (Some(name), Some(layers @ 0.0..), 2) if layers.fract() == 0.0 => {
            Ok((policy(name).map_err(|problem| Problem { fixes: Vec::new(), ..problem })?, layers))
        }
        _ => {
            let found = crate::words::shortened(&run.compact(), 60);
            let message =
                format!("Each run in policy must be like {{\"policy\": \"full\", \"layers\": 24}}, not {found}.");
            Err(Problem::new("wrong-type", "policy", message))
        }
    };
    runs.iter().map(run).collect::<Result<_, _>>().map(Runs::Listed)
}

impl Runs {
    pub fn per_layer(&self, layers: usize, every: usize) -> Result<Vec<Policy>, Problem> {
        match self {
            Self::All(policy) => {
                Ok((0..layers).map(|index| if index % every == 0 { *policy } else { Policy::None }).collect())
            }
            Self::Listed(runs) => {
                let total: f64 = runs.iter().map(|run| run.1).sum();
                if total > layers as f64 {
                    let message = format!(
                        "The runs in policy cover {} layers, but the model has {layers}. Shorten them to {layers}.",
                        print::count(total)
                    );
                    return Err(Problem::new("out-of-range", "policy", message));
                }
                let listed = runs.iter().flat_map(|&(policy, count)| std::iter::repeat_n(policy, count as usize));
                Ok(listed.chain(std::iter::repeat(Policy::None)).take(layers).collect())
            }
        }
    }
}
