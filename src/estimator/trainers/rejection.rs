//! What one trainer is known to refuse, though its text can say it.

use crate::common::quantity::print::count;

#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Rejection {
    #[display("{trainer} needs a sequence_length that {multiple} divides.")]
    LengthNotDivided { trainer: &'static str, multiple: f64 },
    #[display("{trainer}'s schedule needs at least {} micro-batches. Raise gradient_accumulation.", count(*least))]
    TooFewMicroBatches { trainer: &'static str, least: f64 },
    #[display("{trainer}'s interleaved schedule needs a gradient_accumulation that {multiple} divides.")]
    MicroBatchesNotDivided { trainer: &'static str, multiple: f64 },
    #[display(
        "GRPO generates {} completions at once, which is no multiple of the {generations} for each prompt. Change micro_batch, generation_steps or generations.",
        count(*completions)
    )]
    GroupsNotWhole { completions: f64, generations: f64 },
    #[display("vllm_tensor_parallel must divide the number of GPUs.")]
    VllmGroupsNotWhole,
    #[display("KTO needs a micro_batch of at least 2, for its KL term.")]
    KtoWithOneSample,
    #[display("The images of a sample make {} tokens, which is more than its length.", count(*tokens))]
    ImagesPassLength { tokens: f64 },
    #[display("torchtitan has no implementation of this model.")]
    NotInTorchtitan,
    #[display("torchtitan refuses data parallel without FSDP beside tensor or pipeline parallel. Set zero_stage to 3.")]
    DdpWithOtherLayouts,
    #[display("accelerate refuses context parallel for a model with sliding windows.")]
    ContextParallelWithWindows,
    #[display(
        "accelerate's context parallel does not carry a recurrent layer's state from GPU to GPU. Use Axolotl or Megatron-LM."
    )]
    ContextParallelWithLinearAttention,
    #[display("PyTorch's gradient scaler refuses fp16 weights that train. Use bf16, LoRA or DeepSpeed.")]
    Fp16Gradients,
    #[display("Megatron-LM refuses experts under tensor parallel without sequence_parallel.")]
    ExpertsWithoutSequenceParallel,
    #[display("vLLM refuses fp16 for this model, which overflows in it. Use bf16.")]
    OverflowsFp16,
    #[display("vLLM refuses to quantise a checkpoint that is quantised already in another way.")]
    QuantisedTwice,
}

/// Those whose condition holds.
pub(super) fn those_that_hold<const N: usize>(refusals: [(bool, Rejection); N]) -> Vec<Rejection> {
    refusals.into_iter().filter(|(holds, _)| *holds).map(|(_, refusal)| refusal).collect()
}
