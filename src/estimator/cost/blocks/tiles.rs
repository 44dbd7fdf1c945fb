//! An MLP that runs in slices of the sequence, each under a checkpoint of its own.

use crate::estimator::cost::bodies::Describe;
use crate::estimator::cost::graph::{Builder, Dtype, Graph, OpKind, Parameter, Role, TensorId, TokenSpan};
use crate::estimator::cost::time::Rates;
use crate::estimator::cost::walk::{self, Region};
use crate::estimator::model::Mlp;

/// One tile is walked alone. In the layer, one operator then stands for the last tile and one for all the others,
/// because a checkpoint around the layer replays the others to get to the last one's input.
pub fn tiled_mlp(builder: &mut Builder, mlp: &Mlp, x: TensorId) -> TensorId {
    let [sequences, rows, hidden] = builder.shape(x);
    let tile_rows = (rows / builder.scenario.mlp_tiles).ceil();
    let tile = one_tile(builder, mlp, x, tile_rows);
    let region = Region::whole(&tile);
    let profile = walk::profile(&tile, &region, false, Rates::of(builder.scenario, &builder.kernels).as_ref());
    let gradient_bytes = walk::profile(&tile, &region, true, None).gradient_bytes;
    builder.graph.weights += tile.weights;
    for parameter in &tile.parameters {
        let weight = tile[parameter.tensor];
        let tensor = builder.weight_tensor(weight.shape[2], weight.dtype, false);
        builder.graph.parameters.push(Parameter { tensor, ..*parameter });
    }
    let weights = builder.weight_tensor(gradient_bytes, Dtype::Byte, gradient_bytes > 0.0);

    let last_rows = rows - tile_rows * ((rows / tile_rows).ceil() - 1.0);
    let parts = [("earlier tiles", rows - last_rows), ("last tile", last_rows)];
    let [earlier, last] = builder.split(x, parts.map(|(name, rows)| (name, [sequences, rows, hidden])));
    // The weights' gradients appear with the first tile to go back.
    let results = [vec![earlier], vec![last, weights]].map(|inputs| {
        let [_, rows, _] = builder.shape(inputs[0]);
        let (tiles, [_, result_rows, _]) = (rows / tile_rows, tile[tile.output].shape);
        builder.op(OpKind::Batched, &inputs).saves(&inputs[..1]);
        builder.scratch(profile.forward_peak_bytes, profile.backward_peak.total());
        let op = builder.last();
        (op.flops, op.backward_flops) = (tiles * profile.forward.total(), tiles * profile.backward_flops);
        op.own_recompute_flops = tiles * profile.recompute.total();
        op.timing.forward.inner = Some(Box::new(profile.forward_time * tiles));
        op.timing.backward.inner = Some(Box::new(profile.backward_time * tiles));
        builder.output("tiles' results", [sequences, (tiles * result_rows).ceil(), hidden], tile[tile.output].dtype)
    });
    builder.join("joined tiles", &results, builder.stream_shape())
}

fn one_tile(outer: &Builder, mlp: &Mlp, x: TensorId, rows: f64) -> Graph {
    let [sequences, all_rows, hidden] = outer.shape(x);
    let span = TokenSpan { queries: outer.span.queries * rows / all_rows, ..outer.span };
    let mut builder = Builder::new(outer.scenario, span);
    (builder.place, builder.module) = mlp.site();
    (builder.matrices, builder.stored_bits) = (outer.matrices, outer.stored_bits);
    // It is a view of the whole input, so it takes nothing more.
    let input = builder.given("tile", [sequences, rows, hidden], outer.dtype(x), Role::Shared, true);
    let result = mlp.graph(&mut builder, input).result;
    builder.finish(result)
}
