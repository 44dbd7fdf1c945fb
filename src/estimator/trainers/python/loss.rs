//! The chunked loss, as the model's own forward pass.

use crate::estimator::model::LogitScaling;
use crate::estimator::scenario::{LOSS_CHUNK_TOKENS, Loss, Scenario};
use crate::estimator::trainers::text::Text;

const CHUNKED_LOSS: &str = r#"
import types
import torch
from torch.utils.checkpoint import checkpoint
from transformers.modeling_outputs import CausalLMOutput

# It must be the model's forward pass, or DDP and FSDP would not see it run.
def chunked_loss(model, input_ids, labels, attention_mask=None, position_ids=None, shift_labels=None,
                 num_items_in_batch=None, **unused):
    decoded = model.get_decoder()(input_ids, attention_mask=attention_mask, position_ids=position_ids, use_cache=False)
    if shift_labels is None:
        shift_labels = torch.nn.functional.pad(labels[:, 1:], (0, 1), value=-100)
    def loss_of(states, wanted):
        logits = model.get_output_embeddings()(states)SCALING
        return torch.nn.functional.cross_entropy(logits.float(), wanted, reduction="sum")
    chunks = zip(decoded.last_hidden_state.flatten(0, 1).split(CHUNK), shift_labels.flatten().split(CHUNK))
    total = sum(checkpoint(loss_of, *chunk, use_reentrant=False) for chunk in chunks)
    count = (shift_labels != -100).sum() if num_items_in_batch is None else num_items_in_batch
    return CausalLMOutput(loss=total / count)

OWNER.forward = types.MethodType(chunked_loss, OWNER)"#;

pub fn write(scenario: &Scenario, out: &mut Text) {
    let chunk = scenario.loss_chunk_tokens.unwrap_or(LOSS_CHUNK_TOKENS).to_string();
    let scaling = scenario.model.architecture.head.scaling.map_or(String::new(), scaled_logits);
    let owner = if scenario.lora_rank.is_some() { "model.get_base_model()" } else { "model" };
    let code = CHUNKED_LOSS.replace("CHUNK", &chunk).replace("SCALING", &scaling).replace("OWNER", owner);
    out.line_if(scenario.loss == Loss::Chunked, &code);
}

fn scaled_logits(scaling: LogitScaling) -> String {
    match scaling {
        LogitScaling::SoftCap(key) => {
            format!(
                "\n        cap = model.config.get_text_config().{key}\n        logits = torch.tanh(logits / cap) * cap"
            )
        }
        LogitScaling::Multiply(key) => format!(" * model.config.get_text_config().{key}"),
        LogitScaling::Divide(key) => format!(" / model.config.get_text_config().{key}"),
    }
}
