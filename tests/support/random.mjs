/** Seeded choices (mulberry32), so that a failure can be run again. */
export function seeded(seed) {
  let state = seed;
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  return (choices) => choices[Math.floor(next() * choices.length)];
}

const MODELS = [
  "llama-3.1-8b",
  "llama-3.1-405b",
  "gemma-3-27b-it",
  "gpt2",
  "qwen3-30b-a3b",
  "gpt-oss-20b",
  "deepseek-v3",
];

/** Most are valid; some are refused; some reach the largest length and batch. */
export function randomScenario(pick) {
  const training = {
    stack: pick(["transformers", "transformers", "megatron"]),
    policy: pick(["none", "core-attention", "attention", "mlp", "keep-matmuls", "keep-attention", "full"]),
    loss: pick(["plain", "chunked", "fused"]),
    lora_rank: pick([null, null, 16]),
    zero_stage: pick([0, 1, 3]),
    data_parallel: pick([1, 8, 64]),
    gradient_accumulation: pick([1, 16]),
    offload: pick([false, true]),
  };
  const prefill = {
    mode: "prefill",
    stack: pick(["transformers", "vllm"]),
    chunk_tokens: pick([null, 1, 1000, 8192]),
    evicted_fraction: pick([0, 0.3]),
  };
  return {
    model: pick(MODELS),
    sequence_length: pick([2, 1000, 4096, 32768, 2 ** 20, 2 ** 27]),
    micro_batch: pick([1, 1, 3, 2 ** 20]),
    attention: pick(["flash", "sdpa", "eager"]),
    precision: pick(["bf16", "bf16", "bf16-autocast", "fp32"]),
    tensor_parallel: pick([1, 1, 2]),
    pipeline_parallel: pick([1, 1, 1, 2]),
    ...pick([training, training, prefill]),
  };
}
