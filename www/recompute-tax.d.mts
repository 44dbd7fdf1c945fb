/**
 * Recompute Tax for programs. The module is ready on import, touches no DOM and makes no request.
 * Each result is what the command of the same name prints with `--json`.
 *
 * Generated from the structs in src/api.
 */

/** Audits a record. Bad input gives the status `invalid`, not an exception. */
export function check(record: Input): Report;

/** The memory and FLOPs of one run. In prefill it has the keys of `PromptReach` too. */
export function estimate(run: Input | File[], keys?: Keys): (EstimateResult & Partial<PromptReach> & NotRefused) | Refusal;

/** Compares the policies for a run and finds the fastest that fits. */
export function plan(run: Input | File[], keys?: Keys): Plan | Refusal;

/** Explains the out-of-memory error among some files. The others describe the run. */
export function diagnose(run: Input | File[], keys?: Keys): (Diagnosis & NotRefused) | Refusal;

/** The scenario that some files add up to, and where each setting came from. */
export function load(run: Input | File[], keys?: Keys): (Loaded & NotRefused) | Refusal;

/** One of several files that describe a run. Its name is only for messages and diffs. */
export type File = { name: string; content: Input };

/** Scenario keys, which override the files. */
export type Keys = Record<string, unknown>;

/**
 * A file's text or bytes, or a plain object.
 * Text and bytes keep the digits as written and reveal a key that stands twice; an object cannot.
 */
export type Input = string | Uint8Array | object;

/** Only a refusal has a status, so testing it tells the two apart. */
export type NotRefused = { status?: undefined };

export type Estimate = Figures & NotRefused;

export type Plan = PlanResult & NotRefused;

export type Report = { status: Status,
/**
 * Recomputed work in percent of the forward pass, if that is known.
 */
flop_tax: number | null, population: string | null, observedAt: string | null, basis: Basis | null,
/**
 * What a pass does and does not say.
 */
scope: string, issues: Array<Issue>,
/**
 * What was interpreted or assumed.
 */
notes: Array<string>,
/**
 * Every check, also those that passed or lacked an input.
 */
checks: Array<Check>,
/**
 * What the record's scenario gives, under the record's own keys.
 */
derived: { [key in string]: number } | null,
/**
 * Of Recompute Tax.
 */
version: string,
/**
 * In the command, where it checks several.
 */
file?: string, };

export type Check = { code: Code | (string & {}), outcome: Outcome,
/**
 * With its numbers filled in, unless an input is lacking.
 */
formula: string | null, detail: string, };

export type Issue = {
/**
 * Later releases may add codes.
 */
code: Code | (string & {}),
/**
 * The key at fault, where there is one.
 */
field: string | null, message: string,
/**
 * Where the fault stands in the text, if that is known.
 */
line?: number, column?: number, };

/**
 * An input that cannot be used, with every reason.
 */
export type Refusal = { status: "invalid", issues: Array<Issue>, };

export type EstimateResult = {
/**
 * With every value spelt out.
 */
scenario: JsonObject, files?: FilesRead,
/**
 * With a log or a snapshot among the files.
 */
measured?: Measured,
/**
 * Always `estimated`.
 */
basis: Basis,
/**
 * Of the whole language model, without adapters.
 */
parameters: number,
/**
 * Those that one token passes through.
 */
active_parameters: number,
/**
 * Recomputed work in percent of the forward pass.
 */
flop_tax: number,
/**
 * Recomputed work in percent of forward and backward together.
 */
extra_step_flops_percent: number,
/**
 * Whether the peak plus the reserve is within the GPU's capacity.
 */
fits: boolean, fit: Fit, memory: Memory, flops: Flops, rough_time: RoughTime & Record<string, number | null>,
/**
 * Null without the GPU's rates.
 */
speed: Speed | null,
/**
 * What a real run might reject.
 */
warnings: Array<string>,
/**
 * What was assumed, or has no effect.
 */
notes: Array<string>, advice: Array<string>,
/**
 * Whether a measurement, a published formula or only reasoning stands behind the figures.
 */
evidence: Array<string>, };

export type Figures = {
/**
 * Always `estimated`.
 */
basis: Basis,
/**
 * Of the whole language model, without adapters.
 */
parameters: number,
/**
 * Those that one token passes through.
 */
active_parameters: number,
/**
 * Recomputed work in percent of the forward pass.
 */
flop_tax: number,
/**
 * Recomputed work in percent of forward and backward together.
 */
extra_step_flops_percent: number,
/**
 * Whether the peak plus the reserve is within the GPU's capacity.
 */
fits: boolean, fit: Fit, memory: Memory, flops: Flops, rough_time: RoughTime & Record<string, number | null>,
/**
 * Null without the GPU's rates.
 */
speed: Speed | null, };

/**
 * On the fullest GPU.
 */
export type Memory = {
/**
 * Tensors made by the forward pass that are alive when it ends.
 */
held_bytes: number,
/**
 * The most bytes of live tensors at any moment of a step.
 */
peak_bytes: number,
/**
 * The part of `held_bytes` that the transformer layers keep.
 */
layer_activation_bytes: number,
/**
 * The cache that decoding needs; 0 in training.
 */
kv_cache_bytes: number,
/**
 * In prefill, the largest `micro_batch` that fits: the users at this length. Null in training, and where not all is counted.
 */
most_sequences: number | null,
/**
 * Against the same scenario with no recomputation.
 */
saved_bytes: number, capacity_bytes: number,
/**
 * What the run needs beyond its tensors.
 */
reserve_bytes: number,
/**
 * The part of that which the allocator cannot reuse. It is 0 where the reserve is not derived.
 */
allocator_bytes: number,
/**
 * The capacity less the reserve and the peak.
 */
headroom_bytes: number,
/**
 * Written again by recomputation, for one micro-batch.
 */
rebuilt_bytes: number,
/**
 * Sent to the host, for one micro-batch.
 */
offloaded_bytes: number,
/**
 * What this GPU needs on the host: offloaded inputs, weights, gradients and optimizer state.
 */
host_bytes: number,
/**
 * In words.
 */
peak_moment: string, peak_parts: Record<MemoryPart, number> & Record<string, number>,
/**
 * For each pipeline stage.
 */
stage_peak_bytes: Array<number>, };

/**
 * Matrix products of one micro-batch, divided by the GPUs that share it.
 */
export type Flops = { forward: number, recompute: number, backward: number, forward_parts: ForwardParts, convention: Counting, };

export type ForwardParts = { attention: number, mlp: number, head: number, };

/**
 * A time is unknown without the GPU's rates.
 */
export type RoughTime = { step_ms: number | null, } | { first_token_ms: number | null, per_token_ms: number | null, resume_ms: number | null, };

export type Remarks = {
/**
 * What a real run might reject.
 */
warnings: Array<string>,
/**
 * What was assumed, or has no effect.
 */
notes: Array<string>, advice: Array<string>,
/**
 * Whether a measurement, a published formula or only reasoning stands behind the figures.
 */
evidence: Array<string>, };

export type PromptReach = {
/**
 * The longest that fits with the margin of plans, if any does.
 */
longest_prompt_tokens: number | null,
/**
 * As many as the cache holds.
 */
prompts_at_once: number,
/**
 * As many as get their first token within `latency_budget_ms`; null without that.
 */
prompts_within_latency_budget: number | null, eviction_freed_bytes: number, };

export type PlanResult = {
/**
 * The scenario with each policy on every layer. With `gpus`, each is in the layout that is chosen for it.
 */
policies: Array<PolicyRow>,
/**
 * Likewise with a policy that only one trainer has.
 */
trainer_policies?: Array<Omit<PolicyRow, "policy"> & { policy: string }>,
/**
 * The fastest or cheapest setting that fits, and in prefill meets the latency budget, if any does.
 */
best: Best | null,
/**
 * Up to three plans that fit: the simplest, the one with the least tax or the fastest, and the roomiest.
 */
plans: Array<PlanPick>,
/**
 * When nothing fits: changes after which something does.
 */
suggestions: Array<Suggestion>,
/**
 * When nothing fits: the fewest GPUs on which some layout does, if that is at most 4,096.
 */
fewest_gpus: number | null,
/**
 * With `gpus`: the best few layouts on so many, each with its best recomputation. `best` is in the first.
 */
layouts: Array<LayoutRow>,
/**
 * In prefill.
 */
levers?: Array<LeverRow>,
/**
 * With a trainer's files: the change to them for `best`, or null if they cannot say it. Each of `plans` has its own.
 */
diff?: string | null, files?: FilesRead,
/**
 * What a real run might reject.
 */
warnings: Array<string>,
/**
 * What was assumed, or has no effect.
 */
notes: Array<string>, advice: Array<string>,
/**
 * Whether a measurement, a published formula or only reasoning stands behind the figures.
 */
evidence: Array<string>, };

export type PolicyRow = { policy: Policy, longest_context_tokens: number | null,
/**
 * This policy is known to fail here, or the trainer has no setting for it, so no plan uses it.
 */
refused: boolean,
/**
 * Always `estimated`.
 */
basis: Basis,
/**
 * Of the whole language model, without adapters.
 */
parameters: number,
/**
 * Those that one token passes through.
 */
active_parameters: number,
/**
 * Recomputed work in percent of the forward pass.
 */
flop_tax: number,
/**
 * Recomputed work in percent of forward and backward together.
 */
extra_step_flops_percent: number,
/**
 * Whether the peak plus the reserve is within the GPU's capacity.
 */
fits: boolean, fit: Fit, memory: Memory, flops: Flops, rough_time: RoughTime & Record<string, number | null>,
/**
 * Null without the GPU's rates.
 */
speed: Speed | null, };

export type LeverRow = { lever: string, longest_context_tokens: number | null,
/**
 * Always `estimated`.
 */
basis: Basis,
/**
 * Of the whole language model, without adapters.
 */
parameters: number,
/**
 * Those that one token passes through.
 */
active_parameters: number,
/**
 * Recomputed work in percent of the forward pass.
 */
flop_tax: number,
/**
 * Recomputed work in percent of forward and backward together.
 */
extra_step_flops_percent: number,
/**
 * Whether the peak plus the reserve is within the GPU's capacity.
 */
fits: boolean, fit: Fit, memory: Memory, flops: Flops, rough_time: RoughTime & Record<string, number | null>,
/**
 * Null without the GPU's rates.
 */
speed: Speed | null, };

export type Best = { scenario: JsonObject, estimate: Figures, };

export type Suggestion = { label: string,
/**
 * With the recomputation that the run then needs. Null removes a key.
 */
changes: JsonObject, estimate: Figures,
/**
 * Of the trainer's files. Null without any, or where they cannot say it.
 */
diff: string | null, };

/**
 * A scenario, or changes to one. `to_string` gives its text, and it serialises with serde.
 */
export type JsonObject = Record<string, unknown>;

/**
 * From the best to the worst.
 */
export type Status = "pass" | "review" | "invalid";

export type Outcome = "pass" | "review" | "unknown";

/**
 * Where a record's figures come from.
 */
export type Basis = "measured" | "traced" | "estimated" | "synthetic";

/**
 * The kind of a problem or a finding. A code keeps its name in every later release.
 */
export type Code = "unreadable" | "bad-encoding" | "not-json" | "bad-syntax" | "unsupported-file" | "too-large" | "too-deep" | "number-too-large" | "damaged-link" | "unsupported-version" | "bad-usage" | "not-an-object" | "missing-key" | "unknown-key" | "duplicate-key" | "wrong-type" | "unknown-value" | "out-of-range" | "blank" | "negative" | "not-positive" | "bad-date" | "bad-model" | "unsupported-model" | "bad-layout" | "wrong-mode" | "flop-tax-over-limit" | "recompute-exceeds-forward" | "saving-exceeds-vram" | "flop-tax-mismatch" | "scenario-mismatch" | "measurement-mismatch" | "scenario-does-not-fit";

export type Fit = "fits" | "tight" | "does not fit" | "unknown";

export type MemoryPart = "weights" | "optimizer" | "gradients" | "buffers" | "cache" | "activations" | "working" | "loss";

/**
 * Which of attention's query-key pairs count as FLOPs.
 */
export type Counting = "causal" | "dense";

/**
 * What runs again in the backward pass.
 */
export type Policy = "none" | "core-attention" | "attention" | "mlp" | "keep-matmuls" | "keep-attention" | "full";

export type PlanPick = {
/**
 * What it is best at: `simplest`, `least-tax`, `fastest` or `most-headroom`. Later releases may add more.
 */
merits: Array<string>,
/**
 * To the scenario as it was given. Null removes a key.
 */
changes: JsonObject, estimate: Figures,
/**
 * Of the trainer's files. Null without any, or where they cannot say it.
 */
diff: string | null, };

/**
 * Of a step, or in prefill of the wait for the first token.
 */
export type Speed = {
/**
 * Of all the GPUs together.
 */
tokens_per_second: number,
/**
 * The FLOPs of the passes with nothing computed twice, against the GPU's 16-bit rate.
 */
mfu_percent: number,
/**
 * How much longer it takes than with no recomputation.
 */
time_tax_percent: number, gpu_hours_per_billion_tokens: number,
/**
 * In the currency of `price_per_gpu_hour`; null without that.
 */
cost_per_billion_tokens: number | null,
/**
 * On the clock, for all of `training_tokens`; null without those.
 */
total_hours: number | null,
/**
 * Null without a price too.
 */
total_cost: number | null,
/**
 * Null without `deadline_days`.
 */
within_deadline: boolean | null,
/**
 * In prefill: the later tokens that each user gets in a second. It is rough.
 */
decoded_tokens_per_second: number | null,
/**
 * Null without a `latency_budget_ms`.
 */
within_latency_budget: boolean | null,
/**
 * Where the time goes. Later releases may add parts.
 */
parts_ms: Record<string, number>, };

export type LayoutRow = { label: string,
/**
 * To the scenario as it was given, with every size that it left open. Null removes a key.
 */
changes: JsonObject, estimate: Figures,
/**
 * What costs it the most time against the first: `recomputation`, or a key of `speed.parts_ms`.
 */
loses_to: string | null, };

export type Loaded = {
/**
 * With every value spelt out.
 */
scenario: JsonObject,
/**
 * What was assumed, is left out, or has no effect.
 */
notes: Array<string>, files?: FilesRead, };

/**
 * What a trainer's files gave.
 */
export type FilesRead = { read: Array<FileRead>, settings: Array<SettingRead>,
/**
 * Settings that affect memory and that the figures leave out.
 */
unmodelled: Array<string>,
/**
 * What the figures assume until it is answered.
 */
questions: Array<string>, };

export type FileRead = { name: string, format: string, };

export type SettingRead = { key: string, value: unknown,
/**
 * The file's own key, its name and the line. Null for the trainer's default.
 */
from: string | null, };

export type Diagnosis = { error: ErrorFigures, cause: Cause,
/**
 * The likeliest first.
 */
candidates: Array<FailedTensor>,
/**
 * From a replay of the run through the allocator. Null if that completes.
 */
first_failure: FirstFailure | null,
/**
 * The least slowdown first.
 */
fixes: Array<Fix>,
/**
 * For a server that did not start: flags that are each enough, by the figures in its log.
 */
flags: Array<string>,
/**
 * Of the run that failed. Null for an error alone.
 */
scenario: JsonObject | null, estimate: Figures | null, notes: Array<string>, files?: FilesRead, };

export type Cause = "too-large" | "fragmentation" | "another-process" | "process-cap" | "outside-allocator" | "host-memory" | "cache-too-small" | "no-room-for-cache" | "no-room-beside-cache" | "unknown";

/**
 * Null where the message does not say.
 */
export type ErrorFigures = { requested_bytes: number | null, capacity_bytes: number | null, free_bytes: number | null, allocated_bytes: number | null, reserved_bytes: number | null, };

export type FailedTensor = { name: string,
/**
 * Without leading sides of 1, and empty for an operator's temporaries.
 */
shape: Array<number>, dtype: string | null, bytes: number, moment: string,
/**
 * Where the length was solved for: the roundest that gives this size.
 */
sequence_length: number | null,
/**
 * How the run would have to differ from the one that was given.
 */
condition: string | null, };

export type FirstFailure = { name: string, bytes: number, moment: string,
/**
 * What the other tensors take then, and what the allocator holds beside them in gaps.
 */
live_bytes: number, gap_bytes: number, };

export type Fix = { label: string, scenario: JsonObject,
/**
 * To the run as it was given. Null removes a key.
 */
changes: JsonObject, estimate: Figures, slowdown_percent: number | null,
/**
 * Of the trainer's files. Null without any, or where they cannot say this fix.
 */
diff: string | null,
/**
 * What the fix takes beside the diff, such as another way to start the run.
 */
by_hand: Array<string>, };

/**
 * A figure that the files do not hold is null.
 */
export type Measured = {
/**
 * As `torch.cuda.max_memory_allocated()` gives it.
 */
peak_bytes: number | null,
/**
 * As `torch.cuda.max_memory_reserved()` gives it.
 */
peak_reserved_bytes: number | null,
/**
 * From nvidia-smi: all that was used of the GPU at one moment.
 */
process_bytes: number | null,
/**
 * These three are from vLLM's start.
 */
weight_bytes: number | null, activation_peak_bytes: number | null, kv_cache_bytes: number | null, step_time_ms: number | null, growth_bytes_per_step: number | null, verdict: Agreement,
/**
 * Each measured figure that has an estimate.
 */
comparisons: Array<FigureCompared>,
/**
 * Other settings that would give what was measured, the likeliest first.
 */
explanations: Array<GapExplained>,
/**
 * Where nothing explains the gap: a snapshot's largest blocks that the estimate does not have.
 */
unexpected_blocks: Array<UnexpectedBlocks>,
/**
 * Those that are taken to be of this run.
 */
files: Array<FileMeasured>, };

export type FigureCompared = {
/**
 * The measured figure's key.
 */
figure: Quantity,
/**
 * The estimate is a range where it depends on the allocator's cache.
 */
least_estimated_bytes: number, most_estimated_bytes: number,
/**
 * Whether the measured figure is within our error of that.
 */
agrees: boolean, };

export type GapExplained = {
/**
 * Such as "checkpointing off".
 */
label: string, changes: JsonObject,
/**
 * Our estimate with those changes.
 */
peak_bytes: number, };

export type UnexpectedBlocks = { block_bytes: number, total_bytes: number,
/**
 * The part that they live like.
 */
part: MemoryPart,
/**
 * The line of Python that made one of them. Null without stacks.
 */
origin: string | null, };

export type FileMeasured = { name: string, sources: Array<Source>, sha256: string, };

export type Agreement = "agrees" | "explained" | "grows" | "unexplained" | "unknown";

/**
 * What a figure in bytes counts. Its name is its key in JSON. The first that a file has tells the most.
 */
export type Quantity = "peak_bytes" | "peak_reserved_bytes" | "weight_bytes" | "activation_peak_bytes" | "kv_cache_bytes" | "process_bytes";

export type Source = "snapshot" | "axolotl" | "torchtitan" | "megatron" | "unsloth" | "swift" | "transformers" | "memory_summary" | "nvidia-smi" | "vllm" | "printed";
