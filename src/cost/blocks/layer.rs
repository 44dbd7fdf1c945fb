use crate::cost::builder::{Builder, Span};
use crate::cost::graph::{Graph, Id, Place, Role};
use crate::model::LayerKind;
use crate::scenario::Scenario;

/// One transformer layer. Its input needs no gradient if nothing before it trains.
pub fn layer(scenario: &Scenario, span: Span, kind: LayerKind, input_needs_gradient: bool) -> Graph {
    let mut builder = Builder::new(scenario, span);
    builder.module = "residual stream";
    let input =
        builder.given("layer input", builder.stream_shape(), builder.stream, Role::Activation, input_needs_gradient);
    let (attended, probabilities) = builder.attention_branch(input, kind);
    let output = if scenario.model.parallel_residual {
        let fed = builder.mlp_branch(input, kind);
        let branches = builder.add("sum of the branches", fed, attended);
        builder.add("layer output", branches, input)
    } else {
        let middle = builder.add("after attention", input, attended);
        let fed = builder.mlp_branch(middle, kind);
        builder.add("layer output", middle, fed)
    };
    builder.still_named(&[input]);
    builder.still_named(probabilities.as_slice());
    if !scenario.model.family.gated {
        builder.still_named(&[attended]);
    }
    builder.finish(output)
}

impl Builder<'_> {
    fn attention_branch(&mut self, x: Id, kind: LayerKind) -> (Id, Option<Id>) {
        let normed = self.norm("norm before attention", x, self.model.hidden);
        (self.place, self.module) = (Place::Attention, "attention");
        let normed = self.gathered(normed);
        let (y, probabilities) = self.attention(normed, kind.window);
        (self.leave_module(normed, y, "norm after attention"), probabilities)
    }

    fn mlp_branch(&mut self, x: Id, kind: LayerKind) -> Id {
        let normed = self.norm("norm before the MLP", x, self.model.hidden);
        self.place = Place::Mlp;
        self.module = if kind.sparse { "experts" } else { "MLP" };
        let normed = self.gathered(normed);
        let y = match self.model.experts.filter(|_| kind.sparse) {
            Some(experts) => self.experts(normed, experts),
            None => self.mlp(normed, self.model.mlp_width),
        };
        self.leave_module(normed, y, "norm after the MLP")
    }

    fn leave_module(&mut self, input: Id, mut y: Id, norm: &'static str) -> Id {
        self.still_named(&[input]);
        // Only GPT-2 in transformers has the dropout inside the module, where a checkpoint on it takes it in.
        if self.fused || self.model.family.name != "gpt2" {
            self.place = Place::Between;
        }
        y = self.dropout(self.model.residual_dropout, y);
        self.place = Place::Between;
        if self.model.family.sandwich_norms {
            y = self.norm(norm, y, self.model.hidden);
        }
        self.module = "residual stream";
        y
    }
}
