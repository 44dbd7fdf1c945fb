//! The tensors that the model makes once for all its layers.

use crate::common::distinct;
use crate::estimator::cost::graph::{Builder, TokenSpan};
use crate::estimator::model::{Body, Layer, Mask};
use crate::estimator::scenario::Scenario;

/// The masks that the attention kernel needs a tensor for, with its bytes.
pub fn masks(scenario: &Scenario, span: TokenSpan) -> Vec<(Mask, f64)> {
    let mut builder = Builder::new(scenario, span);
    let masks = distinct(scenario.layers().kinds().iter().filter_map(Layer::mask));
    masks.into_iter().filter_map(|mask| builder.mask_tensor(mask).map(|tensor| (mask, builder.bytes(tensor)))).collect()
}

/// The sines and cosines.
pub fn position_table_bytes(scenario: &Scenario, span: TokenSpan) -> f64 {
    let builder = Builder::new(scenario, span);
    let rotaries = scenario.layers().kinds().iter().flat_map(Layer::bodies).filter_map(Body::rotary);
    let tables = distinct(rotaries.map(|rotary| (rotary.frequencies, rotary.table_columns)));
    tables.iter().map(|(_, columns)| builder.rows() * columns * builder.numerics.stream.bytes()).sum()
}
