//! The prices that the user has typed outlast the run that they were typed into.

use super::keeper::PRICES;
use super::notice::Notice;
use super::state::Workspace;
use super::what_if::WhatIf;
use crate::common::json::{Document, Json};
use crate::estimator::scenario::{Given, Key};

impl Workspace {
    fn remembered_prices(&self) -> Json {
        let stored = self.keeper.surroundings.get(PRICES).and_then(|text| Document::read(text.as_bytes()).ok());
        stored.map_or(Json::Null, |document| Given::of(&document.value).spelling(Key::GpuPrices))
    }

    /// Only the price that was typed is kept, and none that came with a link or a file.
    pub(super) fn remember_price(&self, preset: &str, price: Option<f64>) {
        let mut prices = Json::Object(self.remembered_prices().members().to_vec());
        match price.filter(|price| (0.0..=1e9).contains(price)) {
            Some(price) => prices.set(preset, price.into()),
            None => prices.remove(preset),
        }
        self.keeper.surroundings.set(PRICES, &Json::object([(Key::GpuPrices.name(), prices)]).compact());
    }

    /// Gives them to a run that has none. It is called only where they are in view, so no link carries them unseen.
    pub fn recall_prices(&mut self) {
        let (prices, run) = (self.remembered_prices(), &self.what_if().run);
        let has_own = [Key::GpuPrices, Key::PricePerGpuHour].iter().any(|key| run.keys.member(key.name()).is_some());
        if !has_own && !prices.members().is_empty() {
            let run = run.with(Key::GpuPrices, prices);
            self.set_what_if(WhatIf { run, ..WhatIf::clone(self.what_if()) }, None);
            self.say(Notice::new(
                "Your prices from earlier are filled in. A link or a file of this run will hold them.",
            ));
        }
    }
}
