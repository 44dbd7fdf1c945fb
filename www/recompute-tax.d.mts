/**
 * Recompute Tax for programs. The module is ready on import, touches no DOM and makes no request.
 * Each result is what the command of the same name prints with `--json`.
 */

/**
 * JSON text, the bytes of a JSON file, or a plain object.
 * Text and bytes keep the digits as written and reveal a key that stands twice; an object cannot.
 */
export type Input = string | Uint8Array | object;

export interface Issue {
  /** Stable, such as `flop-tax-over-limit`. */
  code: string;
  /** The key at fault, where there is one. */
  field: string | null;
  message: string;
  /** Where the fault stands in the text, if that is known. */
  line?: number;
  column?: number;
}

export interface Report {
  status: "pass" | "review" | "invalid";
  /** Recomputed work in percent of the forward pass; null if unknown. */
  flop_tax: number | null;
  population: string | null;
  observedAt: string | null;
  /** What a pass does and does not say. */
  scope: string;
  issues: Issue[];
  /** What was interpreted or assumed. */
  notes: string[];
  basis: "measured" | "traced" | "estimated" | "synthetic" | null;
  /** Every check, also those that passed or lacked an input. */
  checks: { code: string; outcome: "pass" | "review" | "unknown"; formula: string | null; detail: string }[];
  /** What the record's scenario gives, under the record's own keys. */
  derived: Record<string, number> | null;
  version: string;
}

/** A scenario that cannot be estimated, with every reason. */
export interface Refusal {
  status: "invalid";
  issues: Issue[];
}

export interface Estimate {
  /** Only a refusal has one, so testing it tells the two apart. */
  status?: undefined;
  /** Of the whole language model, without adapters. */
  parameters: number;
  /** Recomputed work in percent of the forward pass. */
  flop_tax: number;
  /** Recomputed work in percent of forward and backward together. */
  extra_step_flops_percent: number;
  fit: "fits" | "tight" | "does not fit";
  /** `step_ms` in training; `first_token_ms`, `per_token_ms` and `resume_ms` in prefill. Null without the GPU's rates. */
  rough_time: Record<string, number | null>;
  /** Whether the peak plus the reserve is within the GPU's capacity. */
  fits: boolean;
  /** On the fullest GPU. */
  memory: {
    /** Tensors made by the forward pass that are alive when it ends. */
    held_bytes: number;
    /** The most bytes of live tensors at any moment of a step. */
    peak_bytes: number;
    /** The part of `held_bytes` that the transformer layers keep. */
    layer_activation_bytes: number;
    /** The cache that decoding needs; 0 in training. */
    kv_cache_bytes: number;
    /** Above `peak_bytes` under eager attention, whose softmax takes a workspace on CUDA. */
    peak_with_workspace_bytes: number;
    /** Against the same scenario with no recomputation. */
    saved_bytes: number;
    /** The capacity less the reserve and the peak. */
    headroom_bytes: number;
    peak_moment: string;
    peak_parts: Record<string, number>;
  };
  /** Matrix products of one micro-batch, divided by the GPUs that share it. */
  flops: { forward: number; recompute: number; backward: number };
}

export interface Remarks {
  /** What a real run might reject. */
  warnings: string[];
  notes: string[];
  advice: string[];
  /** Whether a measurement, a published formula or only reasoning stands behind the figures. */
  evidence: string[];
}

export type Policy = "none" | "core-attention" | "attention" | "mlp" | "keep-matmuls" | "keep-attention" | "full";

export interface Plan extends Remarks {
  /** Only a refusal has one, so testing it tells the two apart. */
  status?: undefined;
  policies: (Estimate & { policy: Policy; longest_context_tokens: number | null })[];
  /** In prefill. */
  levers?: (Estimate & { lever: string; longest_context_tokens: number | null })[];
  /** When nothing fits: changes to the scenario after which something does. Null removes a key. */
  suggestions: { label: string; changes: Record<string, unknown> }[];
  /** The cheapest setting that fits; null if none does. */
  best: { scenario: Record<string, unknown>; estimate: Estimate } | null;
}

/** Audits a record. Bad input gives the status `invalid`, not an exception. */
export function check(record: Input): Report;

/** The memory and FLOPs of one scenario. */
export function estimate(scenario: Input): (Estimate & Remarks & { scenario: Record<string, unknown> }) | Refusal;

/** Compares the policies for a scenario and finds the cheapest that fits. */
export function plan(scenario: Input): Plan | Refusal;
