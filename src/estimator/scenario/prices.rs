//! The user's price for an hour of each type of GPU.

use std::sync::Arc;

use super::kinds::{Domain, GivenValue, Number, ValueKind};
use crate::common::code::Code;
use crate::common::json::Json;
use crate::common::problem::Problem;
use crate::common::quantity::typed_for;
use crate::common::words::quoted;
use crate::estimator::gpu::{self, Gpu};

pub const PRICE: Number = Number(0.0, 1e9);

/// By the names of presets.
#[derive(Debug, Clone, PartialEq)]
pub struct Prices(Arc<[(String, f64)]>);

impl Prices {
    pub fn of(&self, gpu: &str) -> Option<f64> {
        self.0.iter().find(|(name, _)| name == gpu).map(|(_, price)| *price)
    }

    pub fn gpus(&self) -> impl Iterator<Item = Gpu> {
        self.0.iter().filter_map(|(name, _)| Gpu::preset(name))
    }
}

/// An object, or text like `h100-sxm=2.5, h200=3.5`.
pub struct PriceList;

impl ValueKind<Prices> for PriceList {
    fn read(&self, entry: &GivenValue) -> Result<Prices, Vec<Problem>> {
        let refusal = || vec![Problem::wrong_type(entry.name, &self.domain().described(), entry.value)];
        let pair =
            |pair: &str| pair.split_once('=').map(|(name, price)| (name.trim().into(), typed_for("price", price)));
        let members: Vec<(String, Json)> = match entry.value {
            Json::Object(members) => members.clone(),
            Json::Text(text) => text.split(',').map(pair).collect::<Option<_>>().ok_or_else(refusal)?,
            _ => return Err(refusal()),
        };
        let mut prices: Vec<(String, f64)> = Vec::new();
        for (name, value) in members.iter().filter(|(_, value)| *value != Json::Null) {
            let problem = |code, message| vec![Problem::new(code, &format!("{}.{name}", entry.name), message)];
            let unknown =
                || problem(Code::UnknownValue, format!("{} in {} is no GPU's name.", quoted(name), entry.name));
            let gpu = Gpu::preset(name).ok_or_else(unknown)?.name;
            let title = gpu::title(&gpu);
            if prices.iter().any(|(known, _)| *known == gpu) {
                return Err(problem(Code::DuplicateKey, format!("The {title} has two prices. Keep one.")));
            }
            let price = PRICE.read(&entry.with(value)).map_err(|_| {
                problem(
                    Code::WrongType,
                    format!("The price of the {title} must be like 2.50, but is {}.", value.described()),
                )
            })?;
            prices.push((gpu, price));
        }
        Ok(Prices(prices.into()))
    }

    fn write(&self, prices: &Prices) -> Json {
        Json::object(prices.0.iter().map(|(name, price)| (name.as_str(), (*price).into())))
    }

    fn domain(&self) -> Domain {
        Domain::Prices
    }
}
