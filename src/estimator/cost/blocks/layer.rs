use super::tiles::tiled_mlp;
use crate::estimator::cost::bodies::{Output, described};
use crate::estimator::cost::graph::{Builder, Graph, Place, Role, TensorId, TokenSpan};
use crate::estimator::cost::operators::Cache;
use crate::estimator::kernels::Kernel;
use crate::estimator::model::{Body, Branch, Dropout, Layer, Residual};
use crate::estimator::scenario::Scenario;

const STREAM: &str = "residual stream";

/// One layer. Its input needs no gradient if nothing before it trains.
pub fn layer(scenario: &Scenario, span: TokenSpan, layer: &Layer, input_needs_gradient: bool) -> Graph {
    let mut builder = Builder::new(scenario, span);
    builder.module = STREAM;
    let input = builder.given(
        "layer input",
        builder.stream_shape(),
        builder.numerics.stream,
        Role::Activation,
        input_needs_gradient,
    );
    let (mut stream, mut results, mut alive) = (input, Vec::new(), vec![input]);
    for (index, branch) in layer.branches.iter().enumerate() {
        let Output { result, extra } = run_branch(&mut builder, branch, stream);
        alive.extend(extra.into_iter().chain(branch.keep_alive.then_some(result)));
        match layer.residual {
            Residual::Parallel => results.push(result),
            Residual::Sequential if index + 1 == layer.branches.len() => {
                stream = builder.add("layer output", stream, result)
            }
            Residual::Sequential => stream = builder.add(names(branch).sum, stream, result),
        }
    }
    if let Some(sum) = results.into_iter().reduce(|sum, result| builder.add("sum of the branches", result, sum)) {
        stream = builder.add("layer output", sum, input);
    }
    builder.keep_alive(&alive);
    builder.finish(stream)
}

/// What a layer's bodies keep for later tokens.
pub fn caches(scenario: &Scenario, layer: &Layer) -> Vec<Cache> {
    let builder = Builder::new(scenario, TokenSpan::whole(scenario));
    layer.bodies().filter_map(|body| described(body).cache(&builder)).collect()
}

fn run_branch(builder: &mut Builder, branch: &Branch, stream: TensorId) -> Output {
    let (body, names, hidden) = (described(&branch.body), names(branch), builder.model.hidden);
    let input = branch.norm_before.map_or(stream, |norm| builder.norm(names.norm_before, stream, norm, hidden));
    (builder.place, builder.module) = body.site();
    let input = builder.gathered(input);
    let Output { mut result, extra } = match &branch.body {
        Body::Mlp(mlp) if builder.scenario.mlp_tiles > 1.0 => {
            Output { result: tiled_mlp(builder, mlp, input), extra: None }
        }
        _ => body.graph(builder, input),
    };
    builder.keep_alive(&[input]);

    let eager = builder.kernels.residual == Kernel::Eager;
    if !(eager && branch.dropout == Some(Dropout::InsideBody)) {
        builder.place = Place::Between;
    }
    result = builder.dropout(branch.dropout.is_some(), result);
    builder.place = Place::Between;
    if let Some(norm) = branch.norm_after {
        result = builder.norm(names.norm_after, result, norm, hidden);
    }
    builder.module = STREAM;
    if branch.scaled && eager {
        result = builder.map("scaled result", result);
    }
    Output { result, extra }
}

/// For the list of kept tensors.
struct Names {
    norm_before: &'static str,
    norm_after: &'static str,
    sum: &'static str,
}

fn names(branch: &Branch) -> Names {
    match described(&branch.body).site().0 {
        Place::Mlp => {
            Names { norm_before: "norm before the MLP", norm_after: "norm after the MLP", sum: "after the MLP" }
        }
        _ => Names { norm_before: "norm before attention", norm_after: "norm after attention", sum: "after attention" },
    }
}
