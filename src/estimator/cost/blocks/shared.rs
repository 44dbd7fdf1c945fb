//! The tensors that the model makes once for all its layers.

use crate::estimator::cost::graph::{Builder, Dtype, TokenSpan};
use crate::estimator::model::{Body, Layer, Mask, Rotary};
use crate::estimator::scenario::Scenario;

/// The masks that the attention kernel needs a tensor for, with its bytes.
pub fn masks(scenario: &Scenario, span: TokenSpan) -> Vec<(Mask, f64)> {
    let mut builder = Builder::new(scenario, span);
    let mut masks: Vec<(Mask, f64)> = Vec::new();
    for mask in scenario.layers().kinds().iter().filter_map(Layer::shared_mask) {
        if masks.iter().all(|(known, _)| *known != mask) {
            masks.extend(builder.mask_tensor(mask).map(|tensor| (mask, builder.bytes(tensor))));
        }
    }
    masks
}

/// The sines and cosines.
pub fn position_table_bytes(scenario: &Scenario, span: TokenSpan) -> f64 {
    let builder = Builder::new(scenario, span);
    let table = |rotary: Rotary| {
        (
            rotary.frequencies,
            rotary.table_columns * if rotary.fp32_table { Dtype::Fp32 } else { builder.numerics.stream }.bytes(),
        )
    };
    let mut tables = Vec::new();
    for table in scenario.layers().bodies().filter_map(Body::rotary).map(table) {
        if !tables.contains(&table) {
            tables.push(table);
        }
    }
    tables.iter().map(|(_, row_bytes)| builder.rows() * row_bytes).sum()
}
