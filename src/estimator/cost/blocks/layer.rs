use super::tiles::tiled_mlp;
use crate::estimator::cost::bodies::{Output, described};
use crate::estimator::cost::graph::{Builder, Graph, Place, Role, TensorId, TokenSpan};
use crate::estimator::cost::operators::Cache;
use crate::estimator::kernels::Kernel;
use crate::estimator::model::{Body, Branch, Dropout, Layer, Matrices, Residual};
use crate::estimator::scenario::Scenario;

const STREAM: &str = "residual stream";

/// One layer. Its input needs no gradient if nothing before it trains.
pub fn layer(scenario: &Scenario, span: TokenSpan, layer: &Layer, input_needs_gradient: bool) -> Graph {
    let mut builder = Builder::new(scenario, span);
    (builder.module, builder.stored_bits) = (STREAM, layer.bits);
    let input = builder.given(
        "layer input",
        builder.all_streams_shape(),
        builder.numerics.stream,
        Role::Activation,
        input_needs_gradient,
    );
    let (mut stream, mut results, mut alive, mut shared_input) = (input, Vec::new(), vec![input], None);
    for (index, branch) in layer.branches.iter().enumerate() {
        let mixed = (layer.residual == Residual::HyperConnections).then(|| builder.read_streams(stream));
        let normed = shared_input.unwrap_or_else(|| normed(&mut builder, branch, mixed.map_or(stream, |(mix, _)| mix)));
        shared_input = (layer.residual == Residual::SharedNorm).then_some(normed);
        let Output { result, extra } = run_branch(&mut builder, branch, normed, stream);
        alive.extend(extra.into_iter().chain(branch.keep_alive.then_some(result)));
        let name = if index + 1 == layer.branches.len() { "layer output" } else { names(branch).sum };
        match mixed {
            Some((_, weights)) => stream = builder.write_streams(stream, result, weights),
            None if layer.residual == Residual::Sequential => stream = builder.add(name, stream, result),
            None => results.push(result),
        }
    }
    alive.extend(shared_input);
    if let Some(sum) = results.into_iter().reduce(|sum, result| builder.add("sum of the branches", result, sum)) {
        stream = builder.add("layer output", sum, input);
    }
    builder.keep_alive(&alive);
    builder.finish(stream)
}

/// What a layer's bodies keep for later tokens.
pub fn caches(scenario: &Scenario, layer: &Layer) -> Vec<Cache> {
    let builder = Builder::new(scenario, TokenSpan { generates: true, ..TokenSpan::whole(scenario) });
    layer.bodies().flat_map(|body| described(body).caches(&builder)).collect()
}

fn normed(builder: &mut Builder, branch: &Branch, x: TensorId) -> TensorId {
    branch.norm_before.map_or(x, |norm| builder.norm(names(branch).norm_before, x, norm, builder.model.hidden))
}

fn normed_after(builder: &mut Builder, branch: &Branch, x: TensorId) -> TensorId {
    branch.norm_after.map_or(x, |norm| builder.norm(names(branch).norm_after, x, norm, builder.model.hidden))
}

/// The second is a module of its own, which the policy `mlp` leaves out.
fn with_second_body(
    builder: &mut Builder,
    branch: &Branch,
    beside: &Body,
    [result, stream]: [TensorId; 2],
) -> TensorId {
    let first = normed_after(builder, branch, result);
    (builder.module, builder.matrices) = (described(beside).site().1, None);
    let second = described(beside).graph(builder, stream).result;
    let second = normed_after(builder, branch, second);
    let sum = builder.add("sum of the two", first, second);
    builder.keep_alive(&[result]);
    sum
}

fn run_branch(builder: &mut Builder, branch: &Branch, input: TensorId, stream: TensorId) -> Output {
    let body = described(&branch.body);
    (builder.place, builder.module) = body.site();
    builder.matrices = match builder.place {
        Place::Attention => Some(Matrices::AttentionIn),
        _ => matches!(branch.body, Body::Mlp(_)).then_some(Matrices::MlpIn),
    };
    let input = if builder.place == Place::Between { input } else { builder.gathered(input) };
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
    if let Some(beside) = &branch.beside {
        result = builder.without_liger(|builder| with_second_body(builder, branch, beside, [result, stream]));
    }
    result = match branch.body {
        Body::PerLayerInput(_) => builder.without_liger(|builder| normed_after(builder, branch, result)),
        _ => normed_after(builder, branch, result),
    };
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
        Place::Between => Names { norm_before: "", norm_after: "norm after the per-layer input", sum: "" },
        _ => Names { norm_before: "norm before attention", norm_after: "norm after attention", sum: "after attention" },
    }
}
