//! The one list of trainers. Each has a folder of that name in `estimator/trainers`.

use crate::common::choice::choices;

/// Hands the list to a macro. An entry is `folder: Variant = "name" | "synonym", "Title";`.
macro_rules! with_trainers {
    ($user:ident) => {
        $user! {
            hand_written: Loop = "loop" | "pytorch", "Your own PyTorch loop";
            transformers: Transformers = "transformers" | "trainer" | "hf" | "huggingface", "Hugging Face transformers";
            trl: Trl = "trl" | "SFTTrainer", "TRL";
            axolotl: Axolotl = "axolotl", "Axolotl";
            llama_factory: LlamaFactory = "llama-factory", "LLaMA-Factory";
            unsloth: Unsloth = "unsloth", "Unsloth";
            swift: Swift = "swift" | "ms-swift", "ms-swift";
            torchtitan: Torchtitan = "torchtitan", "torchtitan";
            megatron: Megatron = "megatron" | "megatron-lm" | "megatron-core", "Megatron-LM";
            vllm: Vllm = "vllm", "vLLM";
            sglang: Sglang = "sglang", "SGLang";
        }
    };
}

pub(in crate::estimator) use with_trainers;

macro_rules! declare_names {
    ($($folder:ident: $variant:ident = $name:literal $(| $synonym:literal)*, $title:literal;)+) => {
        choices! {
            pub enum Trainer {
                $($variant = $name $(| $synonym)*,)+
            }
        }

        impl Trainer {
            pub(crate) fn title(self) -> &'static str {
                match self {
                    $(Self::$variant => $title,)+
                }
            }
        }
    };
}

with_trainers!(declare_names);
