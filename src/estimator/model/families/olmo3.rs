//! OLMo 3: OLMo 2 with a window on three layers of four.

use super::{Family, olmo2};
use crate::estimator::model::Architecture;
use crate::estimator::model::config::Config;
use crate::estimator::model::decoder::{Decoder, Windows};

pub const FAMILY: Family = Family { name: "olmo3", aliases: &[], defaults: &[("sliding_window", 4096.0)], read };

fn read(config: &mut Config) -> Architecture {
    let decoder = Decoder::read(config);
    let masks = decoder.masks(config, |_| Windows::ExceptEvery(4));
    olmo2::architecture(&decoder, config, &masks)
}
