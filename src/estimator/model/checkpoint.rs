//! What the published checkpoint is beyond its language model's shape. Code that loads it must know.

use crate::common::choice::{Choice, choices};
use crate::common::json::Json;

const MULTIMODAL: &str = "checkpoint_is_multimodal";
const QUANTISATION: &str = "checkpoint_quantisation";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Checkpoint {
    pub multimodal: bool,
    pub quantisation: Option<Quantisation>,
}

choices! {
    pub enum Quantisation {
        Fp8 = "fp8",
        Mxfp4 = "mxfp4",
        Other = "other",
    }
}

impl Checkpoint {
    /// From a published config, or from one that `save` has written to.
    pub(super) fn read(config: &Json) -> Self {
        let parts = [Some(config), config.get("text_config")];
        let published = parts.iter().flatten().find_map(|part| part.get("quantization_config"));
        let method = published.map(|about| about.get("quant_method").unwrap_or(about)).or(config.get(QUANTISATION));
        let multimodal = config.get("text_config").or(config.get("vision_config")).is_some();
        Self {
            multimodal: multimodal || config.get(MULTIMODAL) == Some(&Json::Bool(true)),
            quantisation: method
                .map(|name| name.as_text().and_then(Quantisation::spelt).unwrap_or(Quantisation::Other)),
        }
    }

    pub(super) fn save(self, config: &mut Json) {
        if self.multimodal {
            config.set(MULTIMODAL, true.into());
        }
        if let Some(quantisation) = self.quantisation {
            config.set(QUANTISATION, quantisation.name().into());
        }
    }
}
